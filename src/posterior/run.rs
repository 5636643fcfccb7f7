//! A posterior with where it came from, and the choice of that or a fixed network.

use super::findings::Posterior;
use super::merge::merge;
use crate::data::{Conventions, Description, Frame, Kind, Table, TableOptions};
use crate::error::Result;
use crate::inference::Network;

/// A posterior, and where it came from.
#[derive(Clone, Debug)]
pub struct Run {
    /// The command that made it, if one did.
    pub command: Option<String>,
    /// How the table was read, if it came from files.
    pub table: Option<Description>,
    /// What was learned.
    pub posterior: Posterior,
}

impl From<Posterior> for Run {
    fn from(posterior: Posterior) -> Self {
        Self { command: None, table: None, posterior }
    }
}

impl Run {
    /// Options that read new rows as the run's own table was read. Any other field that is then set overrules that.
    pub fn table_options(&self) -> TableOptions {
        TableOptions { usual: self.table.as_ref().map(Conventions::of).unwrap_or_default(), ..TableOptions::default() }
    }

    /// New rows in memory, read as the run's own table was, for [`impute`](crate::impute) to fill.
    pub fn frame_rows(&self, frame: &Frame, options: &TableOptions, unknown_as_missing: bool) -> Result<Table> {
        let options = TableOptions { usual: self.table_options().usual, ..options.clone() };
        Table::of_new_rows(&self.posterior.variables, &mut frame.rows(), &options, unknown_as_missing)
    }

    /// Runs of one table, pooled as by [`merge`](crate::merge).
    pub fn merged(runs: &[&Self]) -> Result<Self> {
        let table = runs.iter().min_by_key(|run| run.posterior.settings().seed).and_then(|run| run.table.clone());
        Ok(Self { posterior: merge(&Vec::from_iter(runs.iter().map(|run| &run.posterior)))?, table, command: None })
    }

    /// The column that counted the rows of its table, if one did.
    pub fn count_column(&self) -> Option<String> {
        self.table
            .iter()
            .flat_map(|table| &table.columns)
            .find(|column| column.kind == Kind::Count)
            .map(|column| column.name.clone())
    }
}

/// A file that can answer questions.
pub enum Saved {
    /// A run saved by `learn`.
    Run(Box<Run>),
    /// A network with fixed tables.
    Network(Network),
}
