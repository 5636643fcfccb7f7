//! CSV rows that open safely in a spreadsheet.

use crate::data::{RowSink, as_text, format_number, guarded, passed_through};

/// Builds CSV text in memory, so that threads can format their own rows.
pub(crate) struct RowWriter {
    writer: csv::Writer<Vec<u8>>,
    pub record: csv::ByteRecord,
}

impl Default for RowWriter {
    fn default() -> Self {
        Self {
            writer: csv::WriterBuilder::new().flexible(true).from_writer(Vec::new()),
            record: csv::ByteRecord::new(),
        }
    }
}

impl RowSink for RowWriter {
    fn label(&mut self, label: &str) {
        self.record.push_field(guarded(label).as_bytes());
    }

    #[inline]
    fn typed(&mut self, cell: &[u8]) {
        match cell.first() {
            Some(first) if !first.is_ascii_alphanumeric() => {
                self.record.push_field(passed_through(as_text(cell)).as_bytes())
            }
            _ => self.record.push_field(cell),
        }
    }

    fn number(&mut self, value: f64) {
        self.record.push_field(format_number(value).as_bytes());
    }

    fn end_row(&mut self) {
        self.writer.write_byte_record(&self.record).expect("writing to memory cannot fail");
        self.record.clear();
    }
}

impl RowWriter {
    pub fn into_bytes(self) -> Vec<u8> {
        self.writer.into_inner().expect("writing to memory cannot fail")
    }
}
