//! What every kind of table file gives.

use csv::ByteRecord;

use crate::data::Typed;
use crate::error::Result;

pub(super) trait Records {
    /// Reads the next record, and returns the number of its line.
    fn next(&mut self, record: &mut ByteRecord) -> Result<Option<u64>>;

    fn separator(&self) -> Option<u8> {
        None
    }

    /// What the file declares of each column. If it does, the first record is the header.
    fn types(&self) -> Option<&[Typed]> {
        None
    }
}
