//! The rows of Arrow record batches. Every typed source, in a file or in memory, comes through here.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType, Field, SchemaRef};
use csv::ByteRecord;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::typed::Typed;
use crate::error::Result;

/// The key that marks a field, or a whole schema, whose dictionaries are in an order that somebody chose.
pub(crate) const KEEPS_ORDER: &str = "pandas";
/// The rows that are spelled at a time.
const BLOCK: usize = 8192;

/// A longer float keeps its `.0`, or it would be taken for a code.
const LONGEST_WHOLE: usize = 17;

pub(crate) type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>>>;

pub(crate) struct ArrowRows {
    pub header: Vec<String>,
    pub types: Vec<Typed>,
    batches: Batches,
    /// What is left of the current batch.
    rest: RecordBatch,
    /// Each column's cells in the current block, and the rows of it that are still to read.
    block: Vec<Spelled>,
    rows: std::ops::Range<usize>,
}

/// Cells one after another, and where each starts.
struct Spelled(String, Vec<usize>);

fn typed(field: &Field, keeps_order: bool) -> Typed {
    match field.data_type() {
        DataType::Dictionary(_, values)
            if !values.is_temporal()
                && (keeps_order || matches!(**values, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)) =>
        {
            Typed::Category { states: Vec::new(), is_ordered: field.dict_is_ordered() == Some(true) }
        }
        DataType::Dictionary(_, values) => typed(&Field::new("", (**values).clone(), true), false),
        own if own.is_numeric() => Typed::Number,
        own if own.is_temporal() => Typed::Date,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Boolean | DataType::Null => Typed::Text,
        _ => Typed::Nested,
    }
}

/// Each cell in the shortest spelling that reads back as it. A null is empty.
fn spelled(column: &ArrayRef) -> Result<Spelled, ArrowError> {
    let column = match column.data_type() {
        DataType::Timestamp(unit, Some(_)) => {
            arrow_cast::cast(column, &DataType::Timestamp(*unit, Some("+00:00".into())))?
        }
        _ => Arc::clone(column),
    };
    let (formatter, mut cells) =
        (ArrayFormatter::try_new(&column, &FormatOptions::new())?, Spelled(String::new(), vec![0]));
    for row in 0..column.len() {
        _ = write!(cells.0, "{}", formatter.value(row));
        if column.data_type().is_floating()
            && cells.0[cells.1[row]..].ends_with(".0")
            && cells.0.len() - cells.1[row] <= LONGEST_WHOLE
        {
            cells.0.truncate(cells.0.len() - 2);
        }
        cells.1.push(cells.0.len());
    }
    Ok(cells)
}

impl ArrowRows {
    pub fn new(schema: SchemaRef, batches: Batches) -> Self {
        let keeps_order = |field: &Field| Self::keeps_order(&schema, field);
        Self {
            header: schema.fields().iter().map(|field| field.name().clone()).collect(),
            types: schema.fields().iter().map(|field| typed(field, keeps_order(field))).collect(),
            batches,
            rest: RecordBatch::new_empty(schema.clone()),
            block: Vec::new(),
            rows: 0..0,
        }
    }

    fn keeps_order(schema: &SchemaRef, field: &Field) -> bool {
        field.dict_is_ordered() == Some(true)
            || [schema.metadata(), field.metadata()].iter().any(|own| own.contains_key(KEEPS_ORDER))
    }

    /// Adds the states that a batch is the first to declare.
    fn learn_states(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        let schema = self.rest.schema();
        for ((own, column), field) in self.types.iter_mut().zip(batch.columns()).zip(schema.fields()) {
            if let (Typed::Category { states, .. }, Some(dictionary)) = (own, column.as_any_dictionary_opt())
                && Self::keeps_order(&schema, field)
            {
                let (Spelled(text, starts), known) =
                    (spelled(dictionary.values())?, FxHashSet::from_iter(states.clone()));
                states.extend(
                    starts
                        .windows(2)
                        .map(|ends| text[ends[0]..ends[1]].to_owned())
                        .filter(|state| !known.contains(state)),
                );
            }
        }
        Ok(())
    }

    fn next_block(&mut self) -> Result<bool, ArrowError> {
        while self.rest.num_rows() == 0 {
            let Some(batch) = self.batches.next().transpose()? else { return Ok(false) };
            self.learn_states(&batch)?;
            self.rest = RecordBatch::try_new(self.rest.schema(), batch.columns().to_vec())?;
        }
        let rows = self.rest.num_rows().min(BLOCK);
        let (block, at_a_time) = (self.rest.slice(0, rows), BLOCK / rows);
        self.block = block.columns().par_iter().with_min_len(at_a_time).map(spelled).collect::<Result<_, _>>()?;
        (self.rows, self.rest) = (0..rows, self.rest.slice(rows, self.rest.num_rows() - rows));
        Ok(true)
    }

    /// Reads the next row, if there is one.
    pub fn read(&mut self, record: &mut ByteRecord) -> Result<bool> {
        if self.rows.is_empty() {
            self.next_block().map_err(|error| fault!(Input, "its rows cannot be read ({error})"))?;
        }
        let Some(row) = self.rows.next() else { return Ok(false) };
        record.clear();
        self.block
            .iter()
            .for_each(|Spelled(text, starts)| record.push_field(&text.as_bytes()[starts[row]..starts[row + 1]]));
        Ok(true)
    }
}
