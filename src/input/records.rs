//! Opens a file of any supported kind as a stream of records.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use calamine::{Data, Reader};
use csv::ByteRecord;

use super::TableOptions;
use super::delimited::Delimited;
use crate::error::{Error, Result, find_name, suggestion};

pub(super) trait Records {
    /// Reads the next record, and returns the number of its line.
    fn next(&mut self, record: &mut ByteRecord) -> Result<Option<u64>>;

    fn separator(&self) -> Option<u8> {
        None
    }

    /// Whether the first record is sure to be the header.
    fn has_schema(&self) -> bool {
        false
    }
}

/// A file's first bytes, and a reader of all its bytes. `-` is standard input, and gzip is undone.
pub(crate) fn open_bytes(path: &Path) -> Result<(Vec<u8>, Box<dyn Read>)> {
    let peek = |mut bytes: Box<dyn Read>| -> std::io::Result<(Vec<u8>, Box<dyn Read>)> {
        let mut start = Vec::new();
        bytes.by_ref().take(4).read_to_end(&mut start)?;
        Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
    };
    let open =
        || match peek(if path == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) })? {
            (start, bytes) if start.starts_with(&[0x1f, 0x8b]) => {
                peek(Box::new(flate2::read::MultiGzDecoder::new(bytes)))
            }
            plain => Ok(plain),
        };
    open().map_err(Error::io(path))
}

pub(super) fn open(path: &Path, options: &TableOptions) -> Result<Box<dyn Records>> {
    let (start, mut bytes) = open_bytes(path)?;
    let is_parquet =
        start == b"PAR1" && path.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("csv"));
    if !is_parquet && ![b"PK\x03\x04", b"\xd0\xcf\x11\xe0"].iter().any(|magic| start == *magic) {
        return Ok(Box::new(Delimited::new(bytes, options)?));
    }
    let mut whole = Vec::new();
    bytes.read_to_end(&mut whole).map_err(Error::io(path))?;
    if is_parquet { parquet_records(whole) } else { Ok(Box::new(Sheet::new(&whole, options)?)) }
}

struct Sheet {
    cells: calamine::Range<Data>,
    next: usize,
}

impl Sheet {
    fn new(bytes: &[u8], options: &TableOptions) -> Result<Self> {
        let unreadable = |error| {
            Error::Input(format!("it is not a workbook that can be read ({error}); save it as xlsx, ods or CSV"))
        };
        let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(unreadable)?;
        let names = book.sheet_names();
        let listed = || names.iter().map(String::as_str);
        let find = |wanted: &str| {
            find_name(wanted, listed())
                .or_else(|| wanted.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < names.len()))
        };
        let usual = options.usual.dialect.sheet.as_deref().filter(|&usual| find(usual).is_some());
        if let Some(wanted) = options.sheet.as_deref().or(usual) {
            let unknown = || Error::Settings(format!("there is no sheet '{wanted}'; {}", suggestion(wanted, listed())));
            let index = find(wanted).ok_or_else(unknown)?;
            return Ok(Self { cells: book.worksheet_range(&names[index]).map_err(unreadable)?, next: 0 });
        }
        let mut tables: Vec<(String, calamine::Range<Data>)> = book.worksheets();
        tables.retain(|sheet| !sheet.1.is_empty());
        // A cover or a note is a sheet too, but not a table.
        if tables.iter().any(|sheet| sheet.1.height() > 1 && sheet.1.width() > 1) {
            tables.retain(|sheet| sheet.1.height() > 1 && sheet.1.width() > 1);
        }
        if tables.len() > 1 {
            let names: Vec<&String> = tables.iter().map(|sheet| &sheet.0).collect();
            return Err(Error::Input(format!(
                "it has several sheets with tables, {}; choose one with --sheet",
                crate::error::quoted_list(&names, 12)
            )));
        }
        Ok(Self { cells: tables.pop().map(|sheet| sheet.1).unwrap_or_default(), next: 0 })
    }
}

impl Records for Sheet {
    fn next(&mut self, record: &mut ByteRecord) -> Result<Option<u64>> {
        if self.next >= self.cells.height() {
            return Ok(None);
        }
        record.clear();
        for cell in &self.cells[self.next] {
            let text = match cell {
                Data::DateTime(time) if time.is_datetime() => {
                    let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
                    format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
                        .trim_end_matches(" 00:00:00")
                        .to_owned()
                }
                Data::Error(_) => String::new(),
                other => other.to_string(),
            };
            record.push_field(text.as_bytes());
        }
        self.next += 1;
        Ok(Some(self.next as u64 + self.cells.start().map_or(0, |start| u64::from(start.0))))
    }
}

#[cfg(feature = "parquet")]
use super::parquet::parquet_records;

#[cfg(not(feature = "parquet"))]
fn parquet_records(_: Vec<u8>) -> Result<Box<dyn Records>> {
    Err(Error::Input(
        "this build cannot read Parquet; build with the `parquet` feature, or save the table as CSV".into(),
    ))
}
