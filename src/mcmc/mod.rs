//! Markov chain Monte Carlo over DAGs: independent chains that run until they agree.

mod block;
mod chain;
mod guide;
mod joint;
mod lists;
mod record;
mod reverse;
mod start;
#[cfg(test)]
mod tests;
mod toggle;

use std::sync::Arc;

use chain::Chain;
use guide::Guide;
use rayon::prelude::*;
pub(crate) use record::{ArcEstimate, ChainRecord};
use record::{ArcMeans, Batches, MOST_BATCHES, Snapshot, score_traces};
use rustc_hash::FxHashMap;
pub(crate) use start::starts;

use crate::counts::Counts;
use crate::dataset::{Dataset, Rows};
use crate::diagnostics::{LARGEST_R_HAT, r_hat};
use crate::error::Result;
use crate::graph::{Family, NodeSet};
use crate::impute::Gaps;
use crate::math::stream;
use crate::monitor::Clock;
use crate::prior::StructurePrior;
use crate::score::{Likelihood, Scorer};
use crate::search::Effort;

/// The least sweeps of each chain before a run may stop, times the number of variables.
const LEAST_STEPS: u64 = 40_000;

/// A table, and the priors on its graphs and tables.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub data: &'a Dataset,
    pub structure: &'a StructurePrior,
    pub likelihood: &'a Likelihood,
    pub gaps: Option<&'a Gaps<'a>>,
    /// Graphs for the first chains to start their searches from.
    pub starts: &'a [Vec<NodeSet>],
}

#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub chains: usize,
    pub seed: u64,
    /// The standard error at which a run counts as converged.
    pub tolerance: f64,
    /// Whether to go on after that, until the clock or the budget ends the run.
    pub spend_all: bool,
    /// The work allowed, in the unit of [`Scorer::pass_cost`].
    pub budget: f64,
}

/// A graph from a chain, with each family's completed counts if the table has gaps.
pub(crate) struct Sample {
    pub graph: Vec<NodeSet>,
    pub log_weight: f64,
    pub counts: Vec<Counts>,
}

pub(crate) struct Sampled<'a> {
    /// Exact for a complete table, and otherwise for a typical completion.
    pub scorer: Scorer<'a>,
    /// The table, or each chain's last completion of it.
    pub tables: Vec<Arc<Rows>>,
    pub starts: Vec<Vec<NodeSet>>,
    pub arcs: Vec<ArcEstimate>,
    /// The same number of samples from each chain.
    pub chains: Vec<Vec<Sample>>,
    pub records: Vec<ChainRecord>,
    pub sweeps: u64,
    pub r_hat: f64,
    pub converged: bool,
}

/// A chain, and what has been kept of it.
struct Runner<'a> {
    chain: Chain<'a>,
    sweeps: u64,
    snapshots: Vec<Snapshot>,
    /// The sweeps between snapshots, which doubles whenever there are too many.
    stride: u64,
    visits: FxHashMap<Family, f32>,
}

/// The memberships to which each latent variable's labels are held.
type Anchors = Vec<(usize, Vec<Vec<f64>>)>;

impl Runner<'_> {
    /// Runs one batch. Returns whether it finished, and its arcs' means.
    fn batch(
        &mut self,
        scorer: &Scorer,
        guide: &Guide,
        anchors: &Anchors,
        (sweeps, most_snapshots): (u64, usize),
        clock: Clock,
    ) -> Result<(bool, ArcMeans)> {
        let end = self.sweeps + sweeps;
        while self.sweeps < end {
            if !clock.expired() {
                self.chain.sweep(scorer, guide)?;
            } else if !self.snapshots.is_empty() {
                break;
            }
            self.sweeps += 1;
            if self.sweeps.is_multiple_of(self.stride) {
                self.snapshot(scorer, anchors);
                if self.snapshots.len() >= most_snapshots {
                    self.stride *= 2;
                    self.snapshots.retain(|snapshot| snapshot.sweep % self.stride == 0);
                }
            }
        }
        Ok((self.sweeps == end, self.chain.report(&mut self.visits)))
    }

    fn snapshot(&mut self, scorer: &Scorer, anchors: &Anchors) {
        let chain = &mut self.chain;
        let mut counts = Vec::new();
        if let Some(completion) = &mut chain.completion {
            anchors.iter().for_each(|(latent, reference)| completion.anchor(&chain.graph, *latent, Some(reference)));
            counts = chain.graph.iter().enumerate().map(|(child, parents)| completion.counts(child, parents)).collect();
        }
        self.snapshots.push(Snapshot {
            sweep: self.sweeps,
            log_weight: chain.log_weight(scorer),
            families: chain.families.clone(),
            counts,
        });
    }

    fn kept(&self, warm_up: u64) -> &[Snapshot] {
        &self.snapshots
            [self.snapshots.partition_point(|snapshot| snapshot.sweep <= warm_up).min(self.snapshots.len() - 1)..]
    }

    fn work(&self, scorer: &Scorer) -> f64 {
        let imputing = self.chain.completion.as_ref().map_or(0, |completion| completion.work);
        (self.chain.work + imputing) as f64 + self.chain.notebook.requests as f64 * scorer.pass_cost() / 2.0
    }
}

/// How much each node's arcs still need sampling, from 0 to 1.
fn need(nodes: usize, arcs: &[ArcEstimate]) -> Vec<f64> {
    let mut variances = vec![0.0f64; nodes];
    for arc in arcs {
        [arc.from, arc.to].into_iter().for_each(|node| variances[node] = variances[node].max(arc.error.powi(2)));
    }
    let largest = variances.iter().copied().fold(1e-12, f64::max);
    variances.iter().map(|variance| (variance / largest).sqrt()).collect()
}

pub(crate) fn sample<'a>(problem: Problem<'a>, options: Options, clock: Clock) -> Result<Sampled<'a>> {
    let nodes = problem.structure.nodes();
    let effort = Effort { patience: 0.5, work: 4e8 + 2e6 * nodes as f64, interactions: 30.0 };
    let (mut scorer, starts) = starts(problem, options.chains, effort, options.seed, clock.share(0.4))?;
    let mut visits: FxHashMap<Family, f32> = FxHashMap::default();
    let (mut runners, mut graphs) = (Vec::new(), Vec::new());
    for (index, start) in starts.into_iter().enumerate() {
        start.found.good_families.into_iter().for_each(|family| *visits.entry(family).or_default() += 0.01);
        start.found.graph.iter().cloned().enumerate().for_each(|family| *visits.entry(family).or_default() += 1.0);
        graphs.push(start.found.graph.clone());
        let chain = Chain::new(start.found.graph, start.completion, stream(options.seed, "chain", index as u64));
        runners.push(Runner { chain, sweeps: 0, snapshots: Vec::new(), stride: 1, visits: FxHashMap::default() });
    }
    let mut anchors = Anchors::new();
    if let Chain { completion: Some(completion), graph, .. } = &mut runners[0].chain {
        for latent in (0..nodes).filter(|&node| problem.data.variables[node].latent) {
            completion.anchor(graph, latent, None);
            anchors.push((latent, completion.memberships(latent)));
        }
    }
    let total_snapshots = if problem.gaps.is_some() {
        (120_000 / nodes).clamp(600, 24_000)
    } else {
        (400_000 / nodes).clamp(2000, 32_000)
    };
    let most_snapshots = (total_snapshots / options.chains).max(16);
    let passes = |work: f64, scorer: &Scorer| ((work / scorer.pass_cost()) as usize / nodes).clamp(8, 600);
    let mut guide =
        Guide::new(&scorer, &visits, &vec![0.0; nodes], passes(2e5 * nodes as f64, &scorer), clock.share(0.3));
    let (mut batches, mut length) = (Batches::new(options.chains), 1);
    let mut fillings: Vec<Rows> = Vec::new();
    loop {
        let run = |runner: &mut Runner| runner.batch(&scorer, &guide, &anchors, (length, most_snapshots), clock);
        let (finished, reports): (Vec<bool>, _) =
            runners.par_iter_mut().with_max_len(1).map(run).collect::<Result<_>>()?;
        if batches.count == 0 || !finished.contains(&false) {
            batches.push(reports);
        }
        if batches.count % 4 == 0 {
            fillings.extend(
                runners.iter().flat_map(|runner| &runner.chain.completion).map(|completion| completion.rows.clone()),
            );
            fillings.drain(..fillings.len().saturating_sub(options.chains.max(scorer.likelihood.copies)));
        }
        let (sweeps, work) =
            (batches.count as u64 * length, runners.iter().map(|runner| runner.work(&scorer)).sum::<f64>());
        let long_enough = sweeps * (nodes * problem.gaps.map_or(1, Gaps::graph_rounds)) as u64 >= LEAST_STEPS
            && sweeps >= 4 * MOST_BATCHES as u64;
        let must_stop = clock.expired() || (work > options.budget && sweeps >= MOST_BATCHES as u64);
        if !must_stop && batches.count % 4 != 0 || (!long_enough && !must_stop && batches.count < MOST_BATCHES) {
            continue;
        }
        let arcs = batches.estimates(options.tolerance.min(0.01) / 4.0);
        let error = arcs.iter().map(|arc| arc.error).fold(0.0, f64::max);
        let kept: Vec<&[Snapshot]> =
            runners.iter().map(|runner| runner.kept(batches.warm_up() as u64 * length)).collect();
        let traces = score_traces(&kept);
        let r_hat = r_hat(&traces);
        let converged = long_enough && error <= options.tolerance && r_hat <= LARGEST_R_HAT;
        clock.monitor.progress(
            "Sampling",
            if options.spend_all {
                0.0
            } else {
                (options.tolerance / error).powi(2).min(0.99).max(work / options.budget)
            },
        );
        if must_stop || (converged && !options.spend_all) {
            let arcs = batches.estimates(0.0);
            let record = |(chain, trace)| ChainRecord { trace, arcs: batches.of_chain(chain, &arcs) };
            let records = traces.into_iter().enumerate().map(record).collect();
            let (kept, warm_up) =
                (kept.iter().map(|kept| kept.len()).min().unwrap_or(0), batches.warm_up() as u64 * length);
            let completed = runners
                .iter()
                .flat_map(|runner| &runner.chain.completion)
                .map(|completion| completion.gaps.completed(&completion.rows));
            let tables = if problem.gaps.is_some() { completed.collect() } else { vec![scorer.rows.clone()] };
            let samples = |runner: Runner| {
                let first = runner.snapshots.len() - runner.kept(warm_up).len();
                let sample = |snapshot: Snapshot| Sample {
                    graph: runner.chain.notebook.graph(&snapshot.families),
                    log_weight: snapshot.log_weight,
                    counts: snapshot.counts,
                };
                runner.snapshots.into_iter().skip(first).take(kept).map(sample).collect()
            };
            return Ok(Sampled {
                scorer,
                tables,
                starts: graphs,
                arcs,
                chains: runners.into_iter().map(samples).collect(),
                records,
                sweeps,
                r_hat,
                converged,
            });
        }
        if batches.count == MOST_BATCHES {
            batches.merge_neighbours();
            length *= 2;
            for runner in &mut runners {
                runner.visits.drain().for_each(|(family, share)| *visits.entry(family).or_default() += share);
            }
            if let Some(gaps) = problem.gaps {
                scorer = gaps.guiding_scorer(&std::mem::take(&mut fillings).iter().collect::<Vec<_>>());
                runners.iter_mut().for_each(|runner| runner.chain.notebook.forget_scores());
            }
            guide = Guide::new(&scorer, &visits, &need(nodes, &arcs), passes(work / 4.0, &scorer), clock);
        }
    }
}
