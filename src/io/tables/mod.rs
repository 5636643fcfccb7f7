//! Reads tables as people have them. One reader serves every command.

mod arff;
// Stata is the one format that needs all of it.
#[cfg_attr(not(feature = "stata"), allow(dead_code))]
mod batches;
#[cfg(feature = "parquet")]
mod columnar;
mod delimited;
mod formats;
mod layout;
mod parts;
mod records;
#[cfg(feature = "sas")]
mod sas;
mod sheet;
#[cfg(feature = "spss")]
mod spss;
#[cfg(feature = "stata")]
mod stata;
mod stream;

use std::path::Path;

pub(crate) use parts::files_of;
pub use stream::MOST_CELL_BYTES;
pub(crate) use stream::RowStream;

use crate::data::{Raw, Table, TableOptions};
use crate::error::{Result, Setting};

impl Table {
    /// Reads delimited text, a workbook, Parquet, Feather, ARFF, or a Stata, SPSS or SAS file. Several files, or a folder of
    /// them, make one table, and `-` is standard input.
    pub fn read(paths: &[impl AsRef<Path>], options: &TableOptions) -> Result<Self> {
        let declared = options.declared.iter().map(|variable| &variable.name);
        let expected = options.count_column.iter().chain(declared).filter(|name| !name.starts_with('V'));
        let mut stream = RowStream::open(paths, options, expected.cloned().collect())?;
        let raw = Raw::read(&mut stream)?;
        let mut notes = std::mem::take(&mut stream.notes);
        notes.truncate(3);
        if stream.repeated_headers > 0 {
            notes.push(format!("Lines skipped because they repeat the header: {}.", stream.repeated_headers));
        }
        if !stream.has_header {
            let advice = format!("Use {} if the first line is one.", Setting("header"));
            notes.push(format!("Found no header, so the columns are V1 to V{}. {advice}", raw.columns.len()));
        }
        Self::from_raw(raw, stream.has_header, options, stream.separator() == Some(b';'), notes)
    }
}
