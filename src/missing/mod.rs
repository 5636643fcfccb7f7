//! Completing rows with gaps, and latent variables. Chains see only the two traits here.

mod completion;
mod evidence;
mod gaps;
mod gibbs;
mod labels;
mod relabel;
mod sequential;
mod slots;

#[cfg(test)]
pub(crate) use completion::Completion;
pub(crate) use evidence::Evidence;
pub(crate) use gaps::{Gaps, impossible_row};
pub(crate) use labels::Reference;

use crate::data::Rows;
use crate::error::Result;
use crate::family::{Counts, Scorer};
use crate::graph::{Family, NodeSet};
use crate::math::Random;
use crate::spec::StructurePrior;

/// What a stored graph keeps of one completion of the table.
pub(crate) type Statistics = Vec<Counts>;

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
    fn scorer(&self, filling: &Rows) -> Box<dyn Scorer + '_>;
    /// Surrogate scores, which average over several fillings so that they favour no chain's graph.
    fn surrogate(&self, fillings: &[Rows]) -> Box<dyn Scorer + '_>;
    /// The fillings that surrogate scores can use.
    fn surrogate_copies(&self) -> usize;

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
    /// Makes these values the ones whose latent labels every chain's statistics and fillings follow.
    fn anchor_labels(&mut self, graph: &[NodeSet]);
    fn statistics(&mut self, graph: &[NodeSet]) -> Statistics;
    /// The rows that have gaps, filled.
    fn filling(&mut self, graph: &[NodeSet]) -> Rows;
    /// Roughly the nanoseconds spent so far.
    fn work(&self) -> u64;
}
