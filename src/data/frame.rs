//! Named columns in memory.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Float64Array, LargeStringArray, RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, SchemaRef};
use csv::ByteRecord;

use super::arrow::ArrowRows;
use super::labels::{format_number, parse_number};
use super::numbers::Decimal;
use super::records::{Emit, Place, RowSink, RowSource, as_text};
use super::typed::Typed;
use crate::error::Result;

/// The cells of one column, with `None` where one is missing.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Text.
    Labels(Vec<Option<String>>),
    /// Numbers.
    Numbers(Vec<Option<f64>>),
}

/// Named columns of one length, held as Arrow record batches. In a frame of results, a column that holds only plain
/// numbers has [`Values::Numbers`].
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl Values {
    pub(crate) fn into_array(self) -> ArrayRef {
        match self {
            Self::Labels(labels) => Arc::new(LargeStringArray::from(labels)),
            Self::Numbers(numbers) => Arc::new(Float64Array::from(numbers)),
        }
    }
}

impl Frame {
    /// Makes a frame from at least one column.
    pub fn new(columns: impl IntoIterator<Item = (impl Into<String>, Values)>) -> Result<Self> {
        let columns = columns.into_iter().map(|(name, cells)| (name.into(), cells.into_array(), true));
        let batch = RecordBatch::try_from_iter_with_nullable(columns)
            .map_err(|_| fault!(Input, "a frame needs at least one column, and columns of one length"))?;
        Ok(Self { schema: batch.schema(), batches: vec![batch] })
    }

    /// Takes an Arrow stream, with its types, its nulls and the order of its categories.
    pub fn from_arrow(stream: impl RecordBatchReader) -> Result<Self> {
        let schema = Some(stream.schema())
            .filter(|schema| !schema.fields().is_empty())
            .ok_or_else(|| fault!(Input, "the frame has no columns"))?;
        Ok(Self {
            schema,
            batches: stream
                .collect::<Result<_, _>>()
                .map_err(|error| fault!(Input, "the frame cannot be read ({error})"))?,
        })
    }

    /// The same columns as an Arrow stream.
    pub fn to_arrow(&self) -> impl RecordBatchReader + Send + 'static {
        arrow_array::RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), self.schema.clone())
    }

    /// The first column with this name, if its cells are numbers or can be spelled.
    pub fn column(&self, name: &str) -> Option<Values> {
        let (place, field) = self.schema.column_with_name(name)?;
        let cast = |to: DataType| {
            self.batches.iter().map(|batch| arrow_cast::cast(batch.column(place), &to).ok()).collect::<Option<Vec<_>>>()
        };
        Some(if field.data_type().is_numeric() {
            Values::Numbers(
                cast(DataType::Float64)?.iter().flat_map(|part| part.as_primitive::<Float64Type>()).collect(),
            )
        } else {
            Values::Labels(
                cast(DataType::LargeUtf8)?
                    .iter()
                    .flat_map(|part| part.as_string::<i64>())
                    .map(|cell| cell.map(str::to_owned))
                    .collect(),
            )
        })
    }

    pub(crate) fn rows(&self) -> impl RowSource {
        FrameRows { rows: ArrowRows::new(self.schema.clone(), Box::new(self.to_arrow())), done: 0 }
    }

    /// The rows that a `job` emits, of which the first names the columns.
    pub(crate) fn gather<T>(job: impl FnOnce(Emit<FrameCells>) -> Result<T>) -> Result<(Self, T)> {
        let mut columns: Vec<Vec<String>> = Vec::new();
        let result = job(&mut |FrameCells { cells, width }| {
            columns.resize(columns.len().max(width), Vec::new());
            cells.into_iter().zip((0..width).cycle()).for_each(|(cell, column)| columns[column].push(cell));
            Ok(())
        })?;
        let typed = |mut cells: Vec<String>| {
            let name = cells.remove(0);
            let labels: Vec<_> = cells.into_iter().map(|cell| (!cell.is_empty()).then_some(cell)).collect();
            let plain = |label: &String| {
                parse_number(label)
                    .filter(|&value| format_number(value) == label.strip_suffix(".0").unwrap_or(label))
                    .map(Some)
            };
            let numbers = labels.iter().map(|label| label.as_ref().map_or(Some(None), plain)).collect::<Option<_>>();
            (name, numbers.map_or(Values::Labels(labels), Values::Numbers))
        };
        Ok((Self::new(columns.into_iter().map(typed))?, result))
    }
}

struct FrameRows {
    rows: ArrowRows,
    done: u64,
}

impl RowSource for FrameRows {
    fn header(&self) -> &[String] {
        &self.rows.header
    }

    fn files(&self) -> Vec<String> {
        vec!["the frame".into()]
    }

    fn is_tidy(&self) -> bool {
        true
    }

    fn typed(&self, column: usize) -> Typed {
        self.rows.types[column].clone()
    }

    fn decimal(&self, column: usize) -> Option<Decimal> {
        (self.rows.types[column] == Typed::Number).then_some(Decimal::Point)
    }

    fn next(&mut self, record: &mut ByteRecord) -> Result<Option<Place>> {
        self.done += 1;
        Ok(self.rows.read(record)?.then_some(Place { part: 0, line: self.done }))
    }
}

/// Rows of results, one after another.
#[derive(Default)]
pub(crate) struct FrameCells {
    cells: Vec<String>,
    width: usize,
}

impl RowSink for FrameCells {
    fn label(&mut self, label: &str) {
        self.cells.push(label.into());
    }

    fn typed(&mut self, cell: &[u8]) {
        self.label(as_text(cell));
    }

    fn number(&mut self, value: f64) {
        self.cells.push(format_number(value));
    }

    fn end_row(&mut self) {
        self.width = if self.width == 0 { self.cells.len() } else { self.width };
    }
}
