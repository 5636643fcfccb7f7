//! Records from an SPSS file.

use ambers::{MissingSpec, Value};
use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;

use super::batches::{column_records, labelled, unreadable};
use super::records::Records;
use crate::data::Values;
use crate::error::Result;

pub(super) fn spss_records(bytes: Vec<u8>) -> Result<Box<dyn Records>> {
    let (batch, about) =
        ambers::read_sav_from_reader(std::io::Cursor::new(bytes)).map_err(|error| unreadable("an SPSS file", error))?;
    let column = |(name, cells): (&String, &ArrayRef)| {
        let codes = about.variable_missing_values.get(name).map_or(&[][..], Vec::as_slice);
        let label_of = |value: Value| about.value_labels(name)?.get(&value).cloned();
        let is_value = |number: &f64| {
            !codes.iter().any(|code| match code {
                MissingSpec::Value(own) => own == number,
                MissingSpec::Range { lo, hi } => (lo..=hi).contains(&number),
                MissingSpec::StringValue(_) => false,
            })
        };
        let text = |cell: Option<&str>| {
            let is_code = |code: &MissingSpec| matches!(code, MissingSpec::StringValue(own) if Some(own.trim()) == cell.map(str::trim));
            cell.filter(|_| !codes.iter().any(is_code))
                .map(|cell| label_of(Value::String(cell.into())).unwrap_or(cell.into()))
        };
        let cells = if let Some(numbers) = cells.as_primitive_opt::<Float64Type>() {
            labelled(numbers.iter().map(|number| number.filter(is_value)).collect(), |code| {
                label_of(Value::Numeric(code))
            })
        } else {
            cells
                .as_string_view_opt()
                .map_or(cells.clone(), |texts| Values::Labels(texts.iter().map(text).collect()).into_array())
        };
        (name.clone(), cells)
    };
    column_records(batch.schema().fields().iter().map(|field| field.name()).zip(batch.columns()).map(column).collect())
}
