//! Records from Parquet and Feather files.

use std::io::Cursor;

use arrow_ipc::reader::{FileReader, StreamReader};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::batches::{batch_records, unreadable};
use super::records::Records;
use crate::error::Result;

pub(super) fn parquet_records(bytes: Vec<u8>) -> Result<Box<dyn Records>> {
    let fail = |error| unreadable("a Parquet file", error);
    let builder = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(bytes)).map_err(fail)?;
    Ok(batch_records(builder.schema().clone(), Box::new(builder.with_batch_size(8192).build().map_err(fail)?)))
}

pub(super) fn feather_records(bytes: Vec<u8>) -> Result<Box<dyn Records>> {
    let fail = |error| unreadable("a Feather file", error);
    if bytes.starts_with(b"ARROW1") {
        FileReader::try_new(Cursor::new(bytes), None)
            .map(|reader| batch_records(reader.schema(), Box::new(reader)))
            .map_err(fail)
    } else {
        StreamReader::try_new(Cursor::new(bytes), None)
            .map(|reader| batch_records(reader.schema(), Box::new(reader)))
            .map_err(fail)
    }
}
