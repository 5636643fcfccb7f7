//! Answers that read their rows from files, or write them as CSV.

use std::path::Path;

use rayon::prelude::*;

use super::output::Output;
use super::tables::RowStream;
use crate::answers::{
    Ensemble, ImputationSummary, ImputeOptions, PredictionSummary, Predictor, Simulator, impute_rows, predict_rows,
};
use crate::data::{Emit, RowSink, Table, TableOptions, guarded};
use crate::error::Result;
use crate::monitor::Monitor;
use crate::posterior::Run;
use crate::report::RowWriter;

/// Writes `rows` independent rows drawn from the networks, as CSV, in constant memory.
pub fn write_simulated(ensemble: &Ensemble, rows: usize, mut output: Output) -> Result<()> {
    let simulator = ensemble.simulator()?;
    let variables: Vec<_> = simulator.columns.iter().map(|&node| &ensemble.variables()[node]).collect();
    // Counts are drawn at their mean exposure.
    let exposure = |&node: &usize| {
        Some((ensemble.variables()[node].exposure.as_ref()?, ensemble.schema().encodings[node].exposure))
    };
    let exposures = std::collections::BTreeMap::from_iter(simulator.columns.iter().filter_map(exposure));
    output.put(
        RowWriter::of_row(variables.iter().map(|variable| &variable.name).chain(exposures.keys().copied()))
            .into_bytes(),
    )?;
    let labels: Vec<Vec<_>> =
        variables.iter().map(|variable| variable.states.iter().map(|state| guarded(state)).collect()).collect();
    let text = |block: usize| {
        let mut writer = RowWriter::default();
        for row in simulator.block(block, rows).chunks_exact(labels.len()) {
            for ((variable, labels), &value) in variables.iter().zip(&labels).zip(row) {
                if variable.whole {
                    writer.number(value)
                } else {
                    writer.record.push_field(labels[value as usize].as_bytes())
                }
            }
            exposures.values().for_each(|&exposure| writer.number(exposure));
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

fn as_csv<T>(mut output: Output, job: impl FnOnce(Emit<RowWriter>) -> Result<T>) -> Result<T> {
    let result = job(&mut |rows| output.put(rows.into_bytes()))?;
    output.finish().map(|()| result)
}

/// [`Predictor::predict_frame`] from files to CSV, in constant memory.
pub fn write_predictions(
    predictor: &Predictor,
    paths: &[impl AsRef<Path>],
    options: &TableOptions,
    unknown_as_missing: bool,
    output: Output,
) -> Result<PredictionSummary> {
    let mut stream = RowStream::of_variables(paths, options, predictor.variables())?;
    as_csv(output, |emit| predict_rows(predictor, &mut stream, options, unknown_as_missing, emit))
}

/// [`impute`](crate::impute), written as CSV.
pub fn write_imputations(
    table: &Table,
    ensemble: &Ensemble,
    options: &ImputeOptions,
    output: Output,
) -> Result<ImputationSummary> {
    as_csv(output, |emit| {
        impute_rows(table, ensemble, options, table.description().dialect.has_header == Some(true), emit)
    })
}

impl Run {
    /// New rows from files, read as the run's own table was, for [`impute`](crate::impute) to fill.
    pub fn read_rows(
        &self,
        paths: &[impl AsRef<Path>],
        options: &TableOptions,
        unknown_as_missing: bool,
    ) -> Result<Table> {
        let (options, variables) =
            (TableOptions { usual: self.table_options().usual, ..options.clone() }, &self.posterior.variables);
        Table::of_new_rows(
            variables,
            &mut RowStream::of_variables(paths, &options, variables)?,
            &options,
            unknown_as_missing,
        )
    }

    /// [`Run::update_frame`] with rows from files, in bounded memory unless there are `earlier` ones.
    pub fn update<P: AsRef<Path>>(
        &self,
        new: &[P],
        earlier: &[P],
        options: &TableOptions,
        unknown_as_missing: bool,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let options = TableOptions { usual: self.table_options().usual, ..options.clone() };
        let open = |paths| RowStream::of_variables(paths, &options, &self.posterior.variables);
        self.update_from(
            open(new)?,
            (!earlier.is_empty()).then(|| open(earlier)).transpose()?,
            &options,
            unknown_as_missing,
            monitor,
        )
    }
}
