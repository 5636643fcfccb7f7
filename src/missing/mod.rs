//! Completing rows with gaps, and latent variables. The rest of the library sees them through the traits here.

mod bridge;
mod first_graph;
mod regressions;
mod tables;

use std::sync::Arc;

pub(crate) use regressions::{GappedTable, RegressionEvidence, RegressionGaps};
#[cfg(test)]
pub(crate) use tables::Completion;
pub(crate) use tables::{Evidence, Gaps, Reference, impossible_row};

use crate::data::Rows;
use crate::error::Result;
use crate::family::{Counts, Scorer};
use crate::graph::{Family, NodeSet};
use crate::math::{Diagnosis, Random};
use crate::monitor::Clock;
use crate::spec::StructurePrior;

/// Where families may be regressions, one completion: the value of each gap, and the count of each row that shares its copies.
pub(crate) type GapValues = Arc<[f64]>;

/// What a stored graph keeps of one completion of the table.
pub(crate) enum Statistics {
    Counts(Vec<Counts>),
    Values(GapValues),
}

/// One completion of the table. Tables use its rows with gaps, filled, and regressions its values.
#[derive(Default)]
pub(crate) struct Filling {
    pub rows: Rows,
    pub values: GapValues,
}

/// A table with gaps, which all chains share.
pub(crate) trait MissingData: Sync {
    fn structure(&self) -> &StructurePrior;
    /// The share of each variable's cells that are missing.
    fn shares(&self) -> &[f64];
    /// The rounds of graph moves between two imputations, so that neither takes nearly all the time.
    fn graph_rounds(&self) -> usize;
    /// The graph under which to impute first.
    fn first_graph(&self) -> Vec<NodeSet>;
    /// Fills the gaps under `graph`.
    fn augment(&self, graph: &[NodeSet], random: &mut Random) -> Result<Box<dyn Augmentation + '_>>;
    /// The scores of the table under one filling.
    fn scorer(&self, filling: &Filling) -> Result<Box<dyn Scorer + '_>>;
    /// Surrogate scores, which average over several fillings so that they favour no chain's graph.
    fn surrogate(&self, fillings: &[Filling]) -> Result<Arc<dyn Scorer + '_>>;
    /// The fillings that surrogate scores can use.
    fn surrogate_copies(&self) -> usize;

    /// The most [`Statistics`] that there is room for.
    fn most_statistics(&self) -> usize;

    /// Whether fits are so slow that the chains should search the surrogate scores, and not each its own completions.
    fn shares_search(&self) -> bool;

    /// The table under one filling, if that is all that a family needs.
    fn completed(&self, filling: &Filling) -> Option<Arc<Rows>>;

    /// Whether a much repeated row has a gap, among so few variables that every family can be weighed.
    fn has_heavy_row(&self) -> bool {
        false
    }

    fn largest_share(&self) -> f64 {
        self.shares().iter().copied().fold(0.0, f64::max)
    }
}

/// One chain's values for the gaps (data augmentation; Tanner and Wong 1987).
pub(crate) trait Augmentation: Send {
    /// The log weight of an allowed family on the completed table.
    fn log_weight(&mut self, child: usize, parents: &NodeSet) -> f64;
    /// To be called when a node's parents change.
    fn forget(&mut self, child: usize);
    /// Redraws every gap given the graph, leaving the posterior unchanged.
    fn redraw(&mut self, graph: &[NodeSet], random: &mut Random) -> Result<()>;
    /// Tries `changed` families in place of those of `graph`, with new values for gaps of the `redrawn` variables.
    /// The values are kept if the log Metropolis–Hastings ratio exceeds `log_threshold`.
    fn try_with_graph(
        &mut self,
        redrawn: &[usize],
        graph: &[NodeSet],
        changed: &[Family],
        log_threshold: f64,
        random: &mut Random,
    ) -> bool;
    /// Proposes other fillings for a heavy row's copies. Returns the log Metropolis–Hastings ratio apart from the families.
    fn split_afresh(&mut self, _: &mut Random) -> f64 {
        0.0
    }
    fn undo_split(&mut self) {}
    /// Makes these values the ones whose latent labels every chain's statistics and fillings follow.
    fn anchor_labels(&mut self, graph: &[NodeSet]);
    fn statistics(&mut self, graph: &[NodeSet]) -> Statistics;
    fn filling(&mut self, graph: &[NodeSet]) -> Filling;
    /// Roughly the nanoseconds spent so far.
    fn work(&self) -> u64;
}

/// How far a [`GraphEvidence`] has come.
#[derive(Clone, Copy, Default)]
pub(crate) struct Estimate {
    pub log_marginal_likelihood: f64,
    pub error: f64,
    /// `None` if the figure is known without sampling.
    pub r_hat: Option<f64>,
    /// The steps of each chain since warm-up.
    pub steps: usize,
    /// Roughly the nanoseconds spent.
    pub work: f64,
}

impl Estimate {
    pub fn has_converged(self) -> bool {
        Diagnosis { error: self.error, r_hat: self.r_hat, is_long_enough: true }.has_converged(f64::INFINITY)
    }
}

/// The marginal likelihood of the observed cells under one graph, and draws of its completions.
pub(crate) trait GraphEvidence: Send + Sync {
    fn estimate(&self) -> Estimate;

    /// Roughly the nanoseconds of one step of every chain.
    fn step_cost(&self) -> f64;

    /// Fixes the latent labels: as the priors prefer, then to agree with `reference`. Where that is empty the
    /// commonest state comes first, and this model may fill it in.
    fn anchor(&mut self, reference: &mut Reference, clock: Clock);

    /// Prepares its proposals, unless the model proves to be below `log_hopeless`.
    fn warm_up(&mut self, log_hopeless: f64, clock: Clock);

    /// Runs each chain for this many more steps, and updates the estimate.
    fn extend(&mut self, steps: usize, clock: Clock);

    /// At most `most` completions, each with the number of its batch.
    fn draws(&self, most: usize) -> Vec<(usize, Statistics)>;

    /// Each chain's path along some telling direction.
    fn traces(&self) -> Vec<Vec<f64>>;
}
