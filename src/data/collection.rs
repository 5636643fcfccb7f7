//! How a table's rows were collected: with sampling weights, or in experiments.

use crate::error::Result;
use crate::graph::NodeSet;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Collection {
    /// The weight of one observation, which is 1 unless there are sampling weights.
    pub unit: u64,
    /// With sampling weights, the effective sample size (Kish 1965).
    pub effective_rows: Option<f64>,
    /// Each set of variables that was set together in some rows.
    pub targets: Vec<NodeSet>,
}

impl Default for Collection {
    fn default() -> Self {
        Self { unit: 1, effective_rows: None, targets: Vec::new() }
    }
}

impl Collection {
    /// Refuses a `job` that takes every row to be one plain observation.
    pub fn check_plain(&self, job: &str) -> Result<()> {
        match (self.effective_rows, self.targets.is_empty()) {
            (None, true) => Ok(()),
            (Some(_), _) => Err(fault!(Settings, "{job} cannot take sampling weights").about("weights")),
            _ => Err(fault!(Settings, "{job} cannot take rows from experiments").about("intervened")),
        }
    }
}
