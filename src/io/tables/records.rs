//! What every kind of table file gives.

use csv::ByteRecord;

use crate::error::Result;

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
