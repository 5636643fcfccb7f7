//! Reads tables as people have them. One reader serves every command.

mod delimited;
mod layout;
#[cfg(feature = "parquet")]
mod parquet;
mod records;
mod sheet;
mod stream;

use std::path::Path;

pub use stream::MOST_CELL_BYTES;
pub(crate) use stream::{RowStream, files_of};

use crate::data::{Raw, Table, TableOptions};
use crate::error::{Result, Setting};

impl Table {
    /// Reads delimited text (gzipped or not), a workbook or Parquet. Several files, or a folder of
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
