//! What is kept of the chains: batch means of every arc, and a thinned sample of graphs.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::family::RULED_OUT;
use crate::graph::NodeSet;
use crate::math::standard_error;
use crate::missing::Statistics;

/// When there are this many batches, neighbours merge and later batches are twice as long.
pub(super) const MOST_BATCHES: usize = 48;

/// With no change in the chains, the later half alone would have 1.3 times the usual error.
const OUTGROWN: f64 = 0.6;

/// The share of a batch that a chain spent with each arc, by (parent, child).
pub(super) type ArcMeans = FxHashMap<(u16, u16), f64>;

/// An arc's posterior probability.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ArcEstimate {
    pub from: usize,
    pub to: usize,
    pub probability: f64,
    /// The Monte Carlo standard error.
    pub error: f64,
}

/// What a run keeps of one chain, for plots and for pooling runs.
#[derive(Clone, Debug)]
pub(crate) struct ChainRecord {
    pub trace: Vec<f64>,
    /// Its own estimate of each of the run's arcs.
    pub arcs: Vec<f32>,
}

/// One chain's state at the end of a sweep.
pub(super) struct Snapshot {
    pub sweep: u64,
    pub log_weight: f64,
    pub families: Vec<u32>,
    /// Once they are needed: the arcs of its class's reversible links, each with its share of the members.
    pub open_arcs: Option<Vec<([u16; 2], f32)>>,
    pub statistics: Option<Statistics>,
}

/// A graph from a chain, with the statistics of its completed table if there are gaps.
pub(crate) struct Sample {
    pub graph: Vec<NodeSet>,
    pub log_weight: f64,
    pub statistics: Option<Statistics>,
}

/// Each arc's mean in each batch of each chain.
pub(super) struct Batches {
    chains: usize,
    pub count: usize,
    /// One batch in this many is warm-up.
    per_warm_up: usize,
    means: FxHashMap<(u16, u16), Vec<f32>>,
}

impl Batches {
    pub fn new(chains: usize) -> Self {
        Self { chains, count: 0, per_warm_up: 6, means: FxHashMap::default() }
    }

    pub fn push(&mut self, reports: Vec<ArcMeans>) {
        for (chain, report) in reports.into_iter().enumerate() {
            for (arc, mean) in report {
                let means = self.means.entry(arc).or_insert_with(|| vec![0.0; self.chains * MOST_BATCHES]);
                means[chain * MOST_BATCHES + self.count] = mean as f32;
            }
        }
        self.count += 1;
    }

    pub fn merge_neighbours(&mut self) {
        for means in self.means.values_mut().flat_map(|means| means.chunks_exact_mut(MOST_BATCHES)) {
            (0..MOST_BATCHES).for_each(|batch| {
                means[batch] = means.get(2 * batch..2 * batch + 2).map_or(0.0, |pair| (pair[0] + pair[1]) / 2.0)
            });
        }
        self.count /= 2;
    }

    /// The batches that are discarded as warm-up.
    pub fn warm_up(&self) -> usize {
        self.count.div_ceil(self.per_warm_up).min(self.count - 1)
    }

    /// Discards half of the run, so that a mode found late can take its true share.
    pub fn lengthen_warm_up(&mut self) {
        self.per_warm_up = 2;
    }

    /// Does so if the earlier half is what keeps the `arcs`' errors high, as when a mode has since been found.
    pub fn outgrow_start(&mut self, arcs: &[ArcEstimate], least: f64) {
        let usual = std::mem::replace(&mut self.per_warm_up, 2);
        if largest_error(&self.estimates(least)) > OUTGROWN * largest_error(arcs) {
            self.per_warm_up = usual;
        }
    }

    pub fn of_chain(&self, chain: usize, arcs: &[ArcEstimate]) -> Vec<f32> {
        let mean = |arc: &ArcEstimate| {
            let means = &self.means[&(arc.from as u16, arc.to as u16)];
            let kept = &means[chain * MOST_BATCHES..][self.warm_up()..self.count];
            (1e4 * kept.iter().sum::<f32>() / kept.len() as f32).round() / 1e4
        };
        arcs.iter().map(mean).collect()
    }

    /// The arcs that have been seen, in order. Those below `least` are left out.
    pub fn estimates(&self, least: f64) -> Vec<ArcEstimate> {
        let estimate = |(&(from, to), means): (&(u16, u16), &Vec<f32>)| {
            let chains = || means.chunks_exact(MOST_BATCHES).map(|means| &means[self.warm_up()..self.count]);
            let kept = || chains().map(|means| means.iter().map(|&mean| f64::from(mean)));
            let probability = kept().flatten().sum::<f64>() / (self.chains * (self.count - self.warm_up())) as f64;
            let error = || standard_error(&kept().map(Iterator::collect).collect::<Vec<_>>());
            (probability > least).then(|| ArcEstimate { from: from.into(), to: to.into(), probability, error: error() })
        };
        let mut arcs: Vec<ArcEstimate> = self.means.par_iter().filter_map(estimate).collect();
        arcs.sort_by_key(|arc| (arc.from, arc.to));
        arcs
    }
}

/// The log weights of at most a few hundred snapshots of each chain.
pub(super) fn score_traces(chains: &[&[Snapshot]]) -> Vec<Vec<f64>> {
    let length = chains.iter().map(|chain| chain.len()).min().unwrap_or(0);
    // Rounding makes equivalent graphs tie, as they would in exact arithmetic.
    let rounded = |snapshot: &Snapshot| (snapshot.log_weight.max(RULED_OUT) * 10.0).round() / 10.0;
    let stride = length.div_ceil(500).max(1);
    chains.iter().map(|chain| chain[..length].iter().step_by(stride).map(rounded).collect()).collect()
}

pub(crate) fn largest_error(arcs: &[ArcEstimate]) -> f64 {
    arcs.iter().map(|arc| arc.error).fold(0.0, f64::max)
}
