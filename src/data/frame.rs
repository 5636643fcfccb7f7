//! Named columns in memory.

use csv::ByteRecord;

use super::labels::{format_number, parse_number};
use super::numbers::{Decimal, shown_decimal};
use super::records::{Emit, Place, RowSink, RowSource, as_text};
use crate::error::Result;

/// The cells of one column, with `None` where one is missing.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Text, which is read as a file's cells are.
    Labels(Vec<Option<String>>),
    /// Numbers.
    Numbers(Vec<Option<f64>>),
}

/// Named columns of one length. In a frame of results, a column that holds only plain numbers has [`Values::Numbers`].
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    names: Vec<String>,
    columns: Vec<Values>,
}

impl Values {
    fn len(&self) -> usize {
        match self {
            Self::Labels(labels) => labels.len(),
            Self::Numbers(numbers) => numbers.len(),
        }
    }
}

impl Frame {
    /// Makes a frame from at least one column.
    pub fn new(columns: impl IntoIterator<Item = (impl Into<String>, Values)>) -> Result<Self> {
        let (names, columns): (_, Vec<Values>) = columns.into_iter().map(|(name, cells)| (name.into(), cells)).unzip();
        if columns.is_empty() || columns.iter().any(|column| column.len() != columns[0].len()) {
            bail!(Input, "a frame needs at least one column, and columns of one length");
        }
        Ok(Self { names, columns })
    }

    /// The columns' names and cells, in order.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Values)> {
        self.names.iter().map(String::as_str).zip(&self.columns)
    }

    /// The first column with this name.
    pub fn column(&self, name: &str) -> Option<&Values> {
        self.columns().find_map(|(own, cells)| (own == name).then_some(cells))
    }

    pub(crate) fn rows(&self) -> impl RowSource {
        FrameRows { frame: self, done: 0 }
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
            let plain = |label: &String| parse_number(label).filter(|&value| format_number(value) == *label).map(Some);
            let numbers = labels.iter().map(|label| label.as_ref().map_or(Some(None), plain)).collect::<Option<_>>();
            (name, numbers.map_or(Values::Labels(labels), Values::Numbers))
        };
        Ok((Self::new(columns.into_iter().map(typed))?, result))
    }
}

struct FrameRows<'a> {
    frame: &'a Frame,
    done: usize,
}

impl RowSource for FrameRows<'_> {
    fn header(&self) -> &[String] {
        &self.frame.names
    }

    fn files(&self) -> Vec<String> {
        vec!["the frame".into()]
    }

    fn decimal(&self, column: usize) -> Option<Decimal> {
        match &self.frame.columns[column] {
            Values::Labels(labels) => shown_decimal(labels.iter().flatten().map(String::as_str)),
            Values::Numbers(_) => Some(Decimal::Point),
        }
    }

    fn next(&mut self, record: &mut ByteRecord) -> Result<Option<Place>> {
        if self.done == self.frame.columns[0].len() {
            return Ok(None);
        }
        let cell = |column: &Values| match column {
            Values::Labels(labels) => labels[self.done].clone(),
            Values::Numbers(numbers) => numbers[self.done].map(format_number),
        };
        *record = self.frame.columns.iter().map(|column| cell(column).unwrap_or_default()).collect();
        self.done += 1;
        Ok(Some(Place { part: 0, line: self.done as u64 }))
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
