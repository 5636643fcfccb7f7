//! Records from SAS data sets and transport files.

use std::ops::ControlFlow;

use arrow_array::ArrayRef;
use sas_xport::sas::xport::{XportReader, XportValue};
use sas7bdat::{CellValue, Dataset as SasDataset};

use super::batches::{column_records, times, unreadable};
use super::records::Records;
use crate::data::Values;
use crate::error::Result;

const DAY: f64 = 86_400.0;

/// A column's cells, of which only one kind is filled.
#[derive(Clone, Default)]
struct Cells {
    numbers: Vec<Option<f64>>,
    texts: Vec<Option<String>>,
    /// For dates and times, the seconds in one unit.
    seconds: Option<f64>,
}

impl Cells {
    fn push(&mut self, number: Option<f64>, text: Option<String>) {
        self.numbers.push(number.filter(|number| number.is_finite()));
        self.texts.push(text);
    }

    fn push_time(&mut self, time: f64, seconds: f64) {
        self.seconds = Some(seconds);
        self.push(Some(time), None);
    }

    fn into_array(self) -> ArrayRef {
        match self.seconds {
            _ if self.texts.iter().any(Option::is_some) => Values::Labels(self.texts).into_array(),
            Some(seconds) => times(self.numbers, seconds),
            None => Values::Numbers(self.numbers).into_array(),
        }
    }
}

pub(super) fn sas_records(bytes: Vec<u8>) -> Result<Box<dyn Records>> {
    let fail = |error| unreadable("a SAS data set", error);
    let file = SasDataset::from_bytes(bytes).map_err(fail)?;
    let mut columns = vec![Cells::default(); file.columns().len()];
    file.visit_rows(|row| {
        for (index, column) in columns.iter_mut().enumerate() {
            match row.get(index) {
                Some(&CellValue::Int32(value)) => column.push(Some(value.into()), None),
                Some(&CellValue::Int64(value)) => column.push(Some(value as f64), None),
                Some(&CellValue::Float64(value)) => column.push(Some(value), None),
                Some(&CellValue::Str(text)) => column.push(None, Some(text.into())),
                Some(CellValue::Bytes(bytes)) => column.push(None, Some(bytes.escape_ascii().to_string())),
                Some(CellValue::Date(date)) => column.push_time(date.days_since_sas_epoch.into(), DAY),
                Some(CellValue::DateTime(time)) => column.push_time(time.seconds_since_sas_epoch as f64, 1.0),
                Some(CellValue::Time(time)) => column.push_time(time.seconds_since_midnight.into(), 1.0),
                Some(CellValue::Null) | None => column.push(None, None),
            }
        }
        Ok(ControlFlow::Continue(()))
    })
    .map_err(fail)?;
    column_records(
        file.columns().iter().zip(columns).map(|(column, cells)| (column.name.clone(), cells.into_array())).collect(),
    )
}

/// The seconds in one unit of a number with this format, if it is one of dates or times.
fn seconds_in(format: &str) -> Option<f64> {
    let starts = |names: &[&str]| names.iter().any(|name| format.to_uppercase().starts_with(name));
    (starts(&["DATETIME", "TIME", "E8601DT"]).then_some(1.0))
        .or(starts(&["DATE", "YYMMDD", "MMDDYY", "DDMMYY", "E8601DA"]).then_some(DAY))
}

pub(super) fn transport_records(bytes: Vec<u8>) -> Result<Box<dyn Records>> {
    let fail = |error| unreadable("a SAS transport file", error);
    let first = XportReader::from_reader(&bytes[..]).and_then(XportReader::next_dataset).map_err(fail)?;
    let mut file = first.ok_or_else(|| fault!(Input, "it holds no data set"))?;
    let variables = file.schema().variables().to_vec();
    let mut columns = Vec::from_iter(
        variables.iter().map(|own| Cells { seconds: seconds_in(own.full_format()), ..Cells::default() }),
    );
    while let Some(record) = file.next_record().map_err(fail)? {
        for (column, value) in columns.iter_mut().zip(record.iter()) {
            match value {
                XportValue::Number(number) => column.push(Some(*number), None),
                XportValue::Character(text) => column.push(None, Some(text.to_string())),
            }
        }
    }
    if file.next_dataset().map_err(fail)?.is_some() {
        bail!(Input, "it holds several data sets; save the one that you want on its own");
    }
    column_records(
        variables.iter().zip(columns).map(|(own, cells)| (own.full_name().to_owned(), cells.into_array())).collect(),
    )
}
