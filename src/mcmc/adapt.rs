//! Revises the [`Guide`] as a run goes on, and brings in dearer moves if the chains need them.

use rustc_hash::FxHashMap;

use super::guide::Guide;
use super::leap::Archive;
use super::record::ArcEstimate;
use super::runner::Runner;
use super::scout::Scouts;
use crate::diagnostics::LARGEST_R_HAT;
use crate::graph::Family;
use crate::math::stream;
use crate::monitor::Clock;
use crate::score::Scorer;
use crate::search::Found;

/// Leaps begin if, after this many sweeps, some arc still keeps its state for this many on end.
const STICKY: (u64, f64) = (96, 10.0);
/// Scouts go out if, after this many sweeps, some arc still has this standard error.
const RUGGED: (u64, f64) = (192, 0.12);
/// The least work of one outing of the scouts.
const SCOUTING: f64 = 8e8;
/// The orders that an archive takes from the chains. It takes a third as many from the scouts.
const ARCHIVED: usize = 768;

pub(super) struct Adaptation {
    seed: u64,
    /// The batches that the chains have spent in each family, and a little for those that searches liked.
    visits: FxHashMap<Family, f32>,
    pub scouts: Scouts,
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

/// The passes that each node's list may make.
fn passes(work: f64, scorer: &Scorer) -> usize {
    ((work / scorer.pass_cost()) as usize / scorer.nodes()).clamp(8, 600)
}

impl Adaptation {
    pub fn new<'f>(seed: u64, starts: impl Iterator<Item = &'f Found>) -> Self {
        let (mut visits, mut scouts) = (FxHashMap::default(), Scouts::new(seed));
        for found in starts {
            scouts.good_families.extend(found.good_families.iter().cloned());
            found.good_families.iter().for_each(|family| *visits.entry(family.clone()).or_default() += 0.01);
            found.graph.iter().cloned().enumerate().for_each(|family| *visits.entry(family).or_default() += 1.0);
        }
        Self { seed, visits, scouts, is_sticky: false, is_rugged: false }
    }

    pub fn first_guide(&self, scorer: &Scorer, clock: Clock) -> Guide {
        let nodes = scorer.nodes();
        Guide::new(scorer, &self.visits, &[], &vec![0.0; nodes], passes(2e5 * nodes as f64, scorer), clock)
    }

    /// Takes note of the largest standard error and the R-hat of the chains' scores, before a revision.
    pub fn diagnose(&mut self, runners: &[Runner], error: f64, r_hat: f64) {
        let sweeps = runners[0].sweeps;
        // The autocorrelation time of an arc with this error and a probability of a half.
        let memory = 4.0 * error * error * (runners.len() as u64 * sweeps) as f64;
        self.is_sticky |= sweeps >= STICKY.0 && memory > STICKY.1;
        // Imputed values can hold an arc as long as a mode does, but they leave the chains' scores alike.
        let may_be_modes = runners[0].chain.completion.is_none() || r_hat > LARGEST_R_HAT;
        self.is_rugged |= sweeps >= RUGGED.0 && error > RUGGED.1 && may_be_modes;
    }

    pub fn revise(&mut self, scorer: &Scorer, runners: &mut [Runner], arcs: &[ArcEstimate], clock: Clock) -> Guide {
        for runner in &mut *runners {
            runner.visits.drain().for_each(|(family, share)| *self.visits.entry(family).or_default() += share);
        }
        let (sweeps, work) = (runners[0].sweeps, runners.iter().map(|runner| runner.work(scorer)).sum::<f64>());
        if self.is_rugged {
            let current: Vec<_> = runners.iter().map(|runner| runner.chain.graph.as_slice()).collect();
            self.scouts.search(scorer, &current, (work / 4.0).max(SCOUTING), clock.share(0.4));
            self.scouts.good_families.iter().for_each(|family| _ = self.visits.entry(family.clone()).or_insert(0.01));
        }
        let finds = self.scouts.finds();
        let found_families = finds.iter().flat_map(|graph| graph.iter().cloned().enumerate());
        found_families.for_each(|family| *self.visits.entry(family).or_default() += 0.1);
        let mut guide =
            Guide::new(scorer, &self.visits, &finds, &need(scorer.nodes(), arcs), passes(work / 4.0, scorer), clock);
        if !self.is_sticky {
            return guide;
        }
        let sampled: Vec<_> =
            runners.iter().flat_map(|runner| runner.recent_graphs(ARCHIVED.div_ceil(runners.len()))).collect();
        let graphs: Vec<_> =
            sampled.iter().map(Vec::as_slice).chain(finds.into_iter().cycle().take(ARCHIVED / 3)).collect();
        guide.archive = Archive::new(&graphs, &mut stream(self.seed, "archive", sweeps));
        guide
    }
}
