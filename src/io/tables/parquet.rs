//! Records from a Parquet file.

use csv::ByteRecord;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;

use super::records::Records;
use crate::error::{Error, Result};

struct Parquet {
    header: Vec<String>,
    rows: RowIter<'static>,
    /// The header counts as line 1.
    line: u64,
}

fn unreadable(error: parquet::errors::ParquetError) -> Error {
    fault!(Input, "it is not a Parquet file that can be read ({error})")
}

pub(super) fn parquet_records(bytes: Vec<u8>) -> Result<Box<dyn Records>> {
    let reader = SerializedFileReader::new(bytes::Bytes::from(bytes)).map_err(unreadable)?;
    let header =
        reader.metadata().file_metadata().schema().get_fields().iter().map(|field| field.name().to_owned()).collect();
    Ok(Box::new(Parquet { header, rows: RowIter::from_file_into(Box::new(reader)), line: 0 }))
}

impl Records for Parquet {
    fn next(&mut self, record: &mut ByteRecord) -> Result<Option<u64>> {
        record.clear();
        self.line += 1;
        if self.line == 1 {
            record.extend(&self.header);
            return Ok(Some(1));
        }
        let Some(row) = self.rows.next().transpose().map_err(unreadable)? else { return Ok(None) };
        for (_, field) in row.get_column_iter() {
            match field {
                Field::Null => record.push_field(b""),
                Field::Str(text) => record.push_field(text.as_bytes()),
                Field::Bytes(bytes) => record.push_field(String::from_utf8_lossy(bytes.data()).as_bytes()),
                Field::Float(value) => record.push_field(value.to_string().as_bytes()),
                Field::Double(value) => record.push_field(value.to_string().as_bytes()),
                other => record.push_field(other.to_string().as_bytes()),
            }
        }
        Ok(Some(self.line))
    }

    fn has_schema(&self) -> bool {
        true
    }
}
