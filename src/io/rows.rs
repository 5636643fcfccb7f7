//! Answers that read their rows from files, or write them as CSV.

use std::path::Path;

use super::output::Output;
use super::tables::RowStream;
use crate::answers::{
    Ensemble, ImputationSummary, ImputeOptions, PredictionSummary, Predictor, impute_rows, predict_rows, simulate_rows,
};
use crate::data::{Emit, Frame, Table, TableOptions};
use crate::error::Result;
use crate::monitor::Monitor;
use crate::posterior::Run;
use crate::report::RowWriter;

/// Writes `rows` independent rows drawn from the networks, as CSV, in constant memory.
pub fn write_simulated(ensemble: &Ensemble, rows: usize, output: Output) -> Result<()> {
    as_csv(output, |emit| simulate_rows(ensemble, rows, emit))
}

impl Predictor {
    /// [`Predictor::predict_frame`] on the rows of files.
    pub fn predict_files(
        &self,
        paths: &[impl AsRef<Path>],
        options: &TableOptions,
        unknown_as_missing: bool,
    ) -> Result<(Frame, PredictionSummary)> {
        let mut stream = RowStream::of_variables(paths, options, self.variables())?;
        Frame::gather(|emit| predict_rows(self, &mut stream, options, unknown_as_missing, emit))
    }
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
