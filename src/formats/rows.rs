//! CSV rows that open safely in a spreadsheet, and simulated tables.

use rayon::prelude::*;

use super::Output;
use crate::average::{Ensemble, Simulator};
use crate::dataset::format_number;
use crate::error::Result;
use crate::input::cell::{guarded, passed_through};

/// Builds CSV text in memory, so that threads can format their own rows.
pub(crate) struct RowWriter {
    writer: csv::Writer<Vec<u8>>,
    record: csv::ByteRecord,
}

impl RowWriter {
    pub fn new() -> Self {
        Self {
            writer: csv::WriterBuilder::new().flexible(true).from_writer(Vec::new()),
            record: csv::ByteRecord::new(),
        }
    }

    pub fn label(&mut self, label: &str) {
        self.record.push_field(guarded(label).as_bytes());
    }

    /// A cell of the user's own table, as it was typed.
    #[inline]
    pub fn typed(&mut self, cell: &[u8]) {
        match cell.first() {
            Some(first) if !first.is_ascii_alphanumeric() => {
                self.record.push_field(passed_through(crate::input::as_text(cell)).as_bytes())
            }
            _ => self.record.push_field(cell),
        }
    }

    pub fn number(&mut self, value: f64) {
        self.record.push_field(format_number(value).as_bytes());
    }

    pub fn end_row(&mut self) {
        self.writer.write_byte_record(&self.record).expect("writing to memory cannot fail");
        self.record.clear();
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.writer.into_inner().expect("writing to memory cannot fail")
    }

    pub fn row<'a>(labels: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
        let mut writer = Self::new();
        labels.into_iter().for_each(|label| writer.label(label));
        writer.end_row();
        writer.into_bytes()
    }
}

/// Writes `rows` independent rows drawn from the networks, as CSV, in constant memory.
pub fn write_simulated(ensemble: &Ensemble, rows: usize, mut output: Output) -> Result<()> {
    let simulator = ensemble.simulator()?;
    let variables: Vec<_> = simulator.columns.iter().map(|&node| &ensemble.variables[node]).collect();
    output.put(RowWriter::row(variables.iter().map(|variable| variable.name.as_str())))?;
    let labels: Vec<Vec<_>> =
        variables.iter().map(|variable| variable.states.iter().map(|state| guarded(state)).collect()).collect();
    let text = |block: usize| {
        let mut writer = RowWriter::new();
        for row in simulator.block(block, rows).chunks_exact(labels.len()) {
            writer.record.extend(labels.iter().zip(row).map(|(labels, &code)| labels[usize::from(code)].as_bytes()));
            writer.end_row();
        }
        writer.into_bytes()
    };
    let (blocks, at_once) = (Simulator::blocks(rows), 2 * rayon::current_num_threads());
    for first in (0..blocks).step_by(at_once) {
        (first..blocks.min(first + at_once))
            .into_par_iter()
            .map(text)
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|bytes| output.put(bytes))?;
    }
    output.finish()
}
