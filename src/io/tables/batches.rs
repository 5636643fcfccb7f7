//! Records from Arrow batches, and batches from the columns of statistical packages.

use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int32Array, RecordBatch, StringArray, TimestampSecondArray};
use arrow_schema::{Field, Schema, SchemaRef};
use csv::ByteRecord;

use super::records::Records;
use crate::data::{ArrowRows, Batches, KEEPS_ORDER, Typed, Values};
use crate::error::{Error, Result};

/// The seconds from 1960, where Stata and SAS start, to 1970.
const SECONDS_BEFORE_UNIX: f64 = 315_619_200.0;

struct BatchRecords {
    rows: ArrowRows,
    /// The header counts as line 1.
    line: u64,
}

pub(super) fn batch_records(schema: SchemaRef, batches: Batches) -> Box<dyn Records> {
    Box::new(BatchRecords { rows: ArrowRows::new(schema, batches), line: 0 })
}

impl Records for BatchRecords {
    fn next(&mut self, record: &mut ByteRecord) -> Result<Option<u64>> {
        self.line += 1;
        if self.line == 1 {
            *record = self.rows.header.iter().collect();
        }
        Ok((self.line == 1 || self.rows.read(record)?).then_some(self.line))
    }

    fn types(&self) -> Option<&[Typed]> {
        Some(&self.rows.types)
    }
}

pub(super) fn unreadable(format: &str, error: impl std::fmt::Display) -> Error {
    fault!(Input, "it starts like {format}, but cannot be read ({error}); save it again, or as CSV")
}

/// The cells as a category with these `states`, of which each cell gives the place.
pub(super) fn category(places: impl Iterator<Item = Option<usize>>, states: Vec<String>) -> ArrayRef {
    Arc::new(DictionaryArray::new(
        Int32Array::from_iter(places.map(|place| Some(place? as i32))),
        Arc::new(StringArray::from(states)),
    ))
}

/// Numbers as a category in the order of their codes, if most of their distinct values have a label. Labels on a few
/// values of a measurement, or on the ends of a scale, leave it numbers.
pub(super) fn labelled(numbers: Vec<Option<f64>>, label_of: impl Fn(f64) -> Option<String>) -> ArrayRef {
    let mut codes = Vec::from_iter(numbers.iter().flatten().copied());
    codes.sort_by(f64::total_cmp);
    codes.dedup();
    let labels = Vec::from_iter(codes.iter().map(|&code| label_of(code)));
    if 3 * labels.iter().flatten().count() <= 2 * codes.len() {
        return Values::Numbers(numbers).into_array();
    }
    let states =
        labels.into_iter().zip(&codes).map(|(label, code)| label.unwrap_or_else(|| code.to_string())).collect();
    category(numbers.iter().map(|&number| number.map(|number| codes.partition_point(|&code| code < number))), states)
}

/// Times since 1960, in units of this many `seconds`.
pub(super) fn times(numbers: Vec<Option<f64>>, seconds: f64) -> ArrayRef {
    Arc::new(TimestampSecondArray::from_iter(
        numbers.into_iter().map(|time| Some((time? * seconds - SECONDS_BEFORE_UNIX) as i64)),
    ))
}

pub(super) fn column_records(columns: Vec<(String, ArrayRef)>) -> Result<Box<dyn Records>> {
    let fields = Vec::from_iter(columns.iter().map(|(name, cells)| Field::new(name, cells.data_type().clone(), true)));
    let schema = Arc::new(Schema::new_with_metadata(fields, [(KEEPS_ORDER.to_owned(), String::new())].into()));
    let batch = RecordBatch::try_new(schema.clone(), columns.into_iter().map(|(_, cells)| cells).collect());
    Ok(batch_records(schema, Box::new([Ok(batch.map_err(|_| fault!(Input, "it has no columns"))?)].into_iter())))
}
