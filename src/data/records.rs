//! Rows of cells as text, on their way in and out. Files and frames in memory both pass through here.

use csv::ByteRecord;

use super::numbers::Decimal;
use super::typed::Typed;
use crate::error::Result;

/// Where a row came from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Place {
    pub part: usize,
    pub line: u64,
}

/// The rows of one table, each with exactly the header's cells.
pub(crate) trait RowSource {
    fn header(&self) -> &[String];
    /// The names of its parts, for messages.
    fn files(&self) -> Vec<String>;
    /// Whether every row is data, as in memory, where there are no blank lines or footnotes.
    fn is_tidy(&self) -> bool {
        false
    }

    /// What the source declares of a column, as far as it has been read.
    fn typed(&self, column: usize) -> Typed;

    /// The decimal mark that a column's first rows show, if they do.
    fn decimal(&self, column: usize) -> Option<Decimal>;
    /// Reads the next row. A row of empty cells is returned; an empty line is not, unless the table has one column.
    fn next(&mut self, record: &mut ByteRecord) -> Result<Option<Place>>;
}

/// Gathers rows of results. Each thread fills its own.
pub(crate) trait RowSink: Default + Send {
    fn label(&mut self, label: &str);
    /// A cell of the user's own table, as it was typed.
    fn typed(&mut self, cell: &[u8]);
    fn number(&mut self, value: f64);
    fn end_row(&mut self);

    fn of_row(labels: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut sink = Self::default();
        labels.into_iter().for_each(|label| sink.label(label.as_ref()));
        sink.end_row();
        sink
    }
}

/// The name by which a column is known, given its header cell and its place.
pub(crate) fn column_name((column, header): (usize, &String)) -> String {
    if header.is_empty() { format!("V{}", column + 1) } else { header.replace('\n', " ") }
}

/// A cell of a record that the stream has checked.
pub(crate) fn as_text(cell: &[u8]) -> &str {
    std::str::from_utf8(cell).unwrap_or_default()
}

/// Takes each block of results, in order.
pub(crate) type Emit<'a, Sink> = &'a mut dyn FnMut(Sink) -> Result<()>;
