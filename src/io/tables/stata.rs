//! Records from a Stata file.

use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::long_string_table::LongStringTable;
use dta::stata::dta::value::Value;
use dta::stata::dta::value_label_table::ValueLabelTable;

use super::batches::{column_records, labelled, times, unreadable};
use super::records::Records;
use crate::data::Values;
use crate::error::Result;

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Byte(own) => own.present().map(f64::from),
        Value::Int(own) => own.present().map(f64::from),
        Value::Long(own) => own.present().map(f64::from),
        // By way of its digits, so that 0.1 stays 0.1.
        Value::Float(own) => own.present().and_then(|value| value.to_string().parse().ok()),
        Value::Double(own) => own.present(),
        Value::String(_) | Value::LongStringRef(_) => None,
    }
}

fn read(bytes: &[u8]) -> dta::stata::dta::dta_error::Result<Vec<(String, arrow_array::ArrayRef)>> {
    let mut notes = DtaReader::new().from_reader(bytes).read_header()?.read_schema()?;
    notes.skip_to_end()?;
    let mut records = notes.into_record_reader()?;
    let variables = records.schema().variables().to_vec();
    let (mut numbers, mut texts, mut references) =
        (vec![Vec::new(); variables.len()], vec![Vec::new(); variables.len()], vec![Vec::new(); variables.len()]);
    while let Some(record) = records.read_record()? {
        for (column, value) in record.values().iter().enumerate() {
            match value {
                Value::String(text) => texts[column].push(Some(text.to_string())),
                Value::LongStringRef(reference) => references[column].push(*reference),
                _ => numbers[column].push(number(value)),
            }
        }
    }
    let (mut reader, mut long, mut labels) =
        (records.into_long_string_reader()?, LongStringTable::for_reading(), ValueLabelTable::new());
    reader.read_remaining_into(&mut long)?;
    let encoding = reader.encoding();
    reader.into_value_label_reader()?.read_remaining_into(&mut labels)?;
    let mut columns = Vec::new();
    for (((variable, numbers), mut texts), references) in variables.iter().zip(numbers).zip(texts).zip(references) {
        texts.extend(references.iter().map(|own| Some(long.get(own)?.data_str(encoding)?.into_owned())));
        let label_of =
            |code: f64| labels.label_for(variable, code as i32).filter(|_| code.fract() == 0.0).map(str::to_owned);
        let cells = match variable.format().trim_start_matches(['%', '-']).as_bytes() {
            _ if !texts.is_empty() => Values::Labels(texts).into_array(),
            [b't', b'c' | b'C', ..] => times(numbers, 1e-3),
            [b'd', ..] | [b't', b'd', ..] => times(numbers, 86_400.0),
            _ => labelled(numbers, label_of),
        };
        columns.push((variable.name().to_owned(), cells));
    }
    Ok(columns)
}

pub(super) fn stata_records(bytes: Vec<u8>) -> Result<Box<dyn Records>> {
    column_records(read(&bytes).map_err(|error| unreadable("a Stata file", error))?)
}
