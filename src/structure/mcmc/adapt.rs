//! Revises the [`Proposals`] as a run goes on, and brings in dearer moves if the chains need them.

use rustc_hash::FxHashMap;

use super::archive::Archive;
use super::proposals::Proposals;
use super::record::ArcEstimate;
use super::restarts::Restarts;
use super::runner::Runner;
use crate::family::Scorer;
use crate::graph::Family;
use crate::math::{Diagnosis, LARGEST_R_HAT, stream};
use crate::monitor::Clock;
use crate::structure::search::Found;

/// Mode jumps begin if, after this many sweeps, some arc still keeps its state for this many on end.
const STICKY_AFTER: u64 = 96;
const STICKY_MEMORY: f64 = 10.0;
/// Restarts begin if, after this many sweeps, some arc still has this standard error.
const RUGGED_AFTER: u64 = 192;
const RUGGED_ERROR: f64 = 0.12;
/// The least work of one round of restarts.
const RESTART_WORK: f64 = 8e8;
/// Few variables have few modes, so with regressions a round takes at most this times their number to the fourth.
const RESTART_WORK_OF_ONE: f64 = 2e4;
/// The share of the work so far that may go on new lists. Regressions have many weak parents, and longer lists of
/// those would slow every block move.
const LIST_SHARE: f64 = 1.0 / 4.0;
const REGRESSION_LIST_SHARE: f64 = 1.0 / 16.0;
/// The orders that an archive takes from the chains. It takes a third as many from the restarts.
const ARCHIVED: usize = 768;

pub(super) struct Adaptation {
    seed: u64,
    /// The batches that the chains have spent in each family, and a little for those that searches liked.
    visits: FxHashMap<Family, f32>,
    pub restarts: Restarts,
    is_sticky: bool,
    /// Whether the chains had settled in different modes.
    pub is_rugged: bool,
}

/// How much each node's arcs still need sampling, from 0 to 1.
fn need(nodes: usize, arcs: &[ArcEstimate]) -> Vec<f64> {
    let mut variances = vec![0.0f64; nodes];
    for arc in arcs {
        [arc.from, arc.to].into_iter().for_each(|node| variances[node] = variances[node].max(arc.error.powi(2)));
    }
    let largest = variances.iter().copied().fold(1e-12, f64::max);
    variances.iter().map(|variance| variance / largest).collect()
}

impl Adaptation {
    pub fn new<'f>(seed: u64, starts: impl Iterator<Item = &'f Found>) -> Self {
        let (mut visits, mut restarts) = (FxHashMap::default(), Restarts::new(seed));
        for found in starts {
            restarts.good_families.extend(found.good_families.iter().cloned());
            found.good_families.iter().for_each(|family| *visits.entry(family.clone()).or_default() += 0.01);
            found.graph.iter().cloned().enumerate().for_each(|family| *visits.entry(family).or_default() += 1.0);
        }
        Self { seed, visits, restarts, is_sticky: false, is_rugged: false }
    }

    pub fn first_proposals(&self, scorer: &dyn Scorer, clock: Clock) -> Proposals {
        let nodes = scorer.nodes();
        Proposals::new(scorer, &self.visits, &[], &vec![0.0; nodes], 2e5 * nodes as f64, clock)
    }

    /// Takes note of the largest standard error and the R-hat of the chains' scores, before a revision.
    pub fn diagnose(&mut self, runners: &[Runner], Diagnosis { error, r_hat, .. }: Diagnosis) {
        let sweeps = runners[0].sweeps;
        // The autocorrelation time of an arc with this error and a probability of a half.
        let memory = 4.0 * error * error * (runners.len() as u64 * sweeps) as f64;
        self.is_sticky |= sweeps >= STICKY_AFTER && memory > STICKY_MEMORY;
        // Imputed values can hold an arc as long as a mode does, but they leave the chains' scores alike.
        let may_be_modes = runners[0].chain.completion.is_none() || r_hat > Some(LARGEST_R_HAT);
        self.is_rugged |= sweeps >= RUGGED_AFTER && error > RUGGED_ERROR && may_be_modes;
    }

    pub fn revise(
        &mut self,
        scorer: &dyn Scorer,
        runners: &mut [Runner],
        arcs: &[ArcEstimate],
        clock: Clock,
    ) -> Proposals {
        for runner in &mut *runners {
            runner.visits.drain().for_each(|(family, share)| *self.visits.entry(family).or_default() += share);
        }
        let (sweeps, work) = (runners[0].sweeps, runners.iter().map(Runner::work).sum::<f64>());
        let has_regressions = scorer.structure().forms.is_some();
        if self.is_rugged {
            let current: Vec<_> = runners.iter().map(|runner| runner.chain.graph.as_slice()).collect();
            let most =
                if has_regressions { RESTART_WORK_OF_ONE * (scorer.nodes() as f64).powi(4) } else { f64::INFINITY };
            self.restarts.search(scorer, &current, (work / 4.0).max(RESTART_WORK).min(most), clock.share(0.4));
            self.restarts.good_families.iter().for_each(|family| _ = self.visits.entry(family.clone()).or_insert(0.01));
        }
        let finds: Vec<_> = self.restarts.finds.iter().map(Vec::as_slice).collect();
        let found_families = finds.iter().flat_map(|graph| graph.iter().cloned().enumerate());
        found_families.for_each(|family| *self.visits.entry(family).or_default() += 0.1);
        let share = if has_regressions { REGRESSION_LIST_SHARE } else { LIST_SHARE };
        let mut proposals =
            Proposals::new(scorer, &self.visits, &finds, &need(scorer.nodes(), arcs), share * work, clock);
        if !self.is_sticky {
            return proposals;
        }
        let each = ARCHIVED.div_ceil(runners.len());
        let sampled: Vec<_> = runners.iter().flat_map(|runner| runner.recent_graphs(each)).collect();
        let found = finds.into_iter().cycle().take(ARCHIVED / 3);
        let graphs: Vec<_> = sampled.iter().map(Vec::as_slice).chain(found).collect();
        proposals.archive = Archive::new(&graphs, &mut stream(self.seed, "archive", sweeps));
        proposals
    }
}
