//! Markov chain Monte Carlo over DAGs: independent chains that run until they agree.

mod adapt;
mod block;
mod chain;
mod confirm;
mod guide;
mod joint;
mod leap;
mod lists;
mod record;
mod reverse;
mod runner;
mod scout;
mod start;
#[cfg(test)]
mod tests;
mod toggle;

use std::sync::Arc;

use adapt::Adaptation;
use chain::Chain;
pub(crate) use record::{ArcEstimate, ChainRecord};
use record::{Batches, MOST_BATCHES, Snapshot, score_traces};
use runner::{Runner, take_turns};
use start::Start;
pub(crate) use start::starts;

use crate::counts::Counts;
use crate::dataset::{Dataset, Rows};
use crate::diagnostics::{LARGEST_R_HAT, r_hat};
use crate::error::Result;
use crate::graph::NodeSet;
use crate::impute::{Anchor, Gaps};
use crate::math::stream;
use crate::monitor::Clock;
use crate::prior::StructurePrior;
use crate::score::{Likelihood, Scorer};
use crate::search::Effort;

/// Before a run may stop, each chain makes this many sweeps.
const LEAST_SWEEPS: u64 = 4 * MOST_BATCHES as u64;
/// It also visits this many nodes in all, unless that would be more work than this.
const LEAST_STEPS: u64 = 40_000;
const LEAST_WORK: f64 = 2e9;
const BATCHES_PER_CHECK: usize = 4;
/// The guide is revised early if the largest error grows by this factor between two checks.
const SURPRISE: f64 = 1.6;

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
    /// Whether to stop if the chains settle in different modes.
    pub gives_up: bool,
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

pub(crate) fn sample<'a>(problem: Problem<'a>, options: Options, clock: Clock) -> Result<Sampled<'a>> {
    let nodes = problem.structure.nodes();
    let effort = Effort {
        patience: 0.5,
        work: 4e8 + 2e6 * nodes as f64,
        stall: 5e7,
        interactions: 30.0,
        parities: (1e6 * nodes as f64).clamp(5e7, 2e8),
        wander: 0.0,
    };
    let (mut scorer, starts) = starts(problem, options.chains, effort, options.seed, clock.share(0.4))?;
    let mut adaptation = Adaptation::new(options.seed, starts.iter().map(|start| &start.found));
    let graphs = starts.iter().map(|start| start.found.graph.clone()).collect();
    let runner = |(index, start): (u64, Start<'a>)| {
        Runner::new(Chain::new(start.found.graph, start.completion, stream(options.seed, "chain", index)))
    };
    let mut runners: Vec<Runner> = (0..).zip(starts).map(runner).collect();
    let mut anchors = Vec::new();
    if let Chain { completion: Some(completion), graph, .. } = &mut runners[0].chain {
        for latent in (0..nodes).filter(|&node| problem.data.variables[node].latent) {
            completion.anchor(graph, latent, None);
            anchors.push(Anchor { latent, memberships: completion.memberships(latent) });
        }
    }
    let total_snapshots = if problem.gaps.is_some() {
        (120_000 / nodes).clamp(600, 24_000)
    } else {
        (400_000 / nodes).clamp(2000, 32_000)
    };
    let most_snapshots = (total_snapshots / options.chains).max(16);
    let mut guide = adaptation.first_guide(&scorer, clock.share(0.3));
    let (mut batches, mut length) = (Batches::new(options.chains), 1);
    let (mut fillings, mut last_error) = (Vec::<Rows>::new(), f64::INFINITY);
    loop {
        let run = |runner: &mut Runner<'a>| runner.batch(&scorer, &guide, &anchors, (length, most_snapshots), clock);
        for reports in take_turns(&mut runners, BATCHES_PER_CHECK - batches.count % BATCHES_PER_CHECK, run) {
            let (finished, means): (Vec<bool>, _) = reports.into_iter().collect::<Result<_>>()?;
            if batches.count == 0 || !finished.contains(&false) {
                batches.push(means);
            }
        }
        fillings.extend(runners.iter_mut().filter_map(|runner| runner.filling(&anchors)));
        fillings.drain(..fillings.len().saturating_sub(options.chains.max(scorer.likelihood.copies)));
        let (sweeps, work) = (
            batches.count as u64 * length,
            runners.iter().map(|runner| runner.work(&scorer)).sum::<f64>() + adaptation.scouts.work,
        );
        let steps = sweeps * (nodes * problem.gaps.map_or(1, |gaps| gaps.graph_rounds() + 1)) as u64;
        let long_enough = sweeps >= LEAST_SWEEPS && (steps >= LEAST_STEPS || work >= LEAST_WORK);
        let must_stop = clock.expired() || (work > options.budget && sweeps >= MOST_BATCHES as u64);
        if !must_stop && sweeps < LEAST_SWEEPS && batches.count < MOST_BATCHES {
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
        if batches.count == MOST_BATCHES {
            adaptation.diagnose(&runners, error, r_hat);
        }
        if must_stop || (converged && !options.spend_all) || (options.gives_up && adaptation.is_rugged) {
            let arcs = batches.estimates(0.0);
            let record = |(chain, trace)| ChainRecord { trace, arcs: batches.of_chain(chain, &arcs) };
            let records = traces.into_iter().enumerate().map(record).collect();
            let (kept, warm_up) =
                (kept.iter().map(|kept| kept.len()).min().unwrap_or(0), batches.warm_up() as u64 * length);
            let completed = |gaps: &Gaps| {
                fillings.iter().rev().take(options.chains).map(|filling| gaps.completed(filling)).collect()
            };
            let tables = problem.gaps.map_or_else(|| vec![scorer.rows.clone()], completed);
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
            if let Some(gaps) = problem.gaps {
                scorer = gaps.guiding_scorer(&std::mem::take(&mut fillings).iter().collect::<Vec<_>>());
                runners.iter_mut().for_each(|runner| runner.chain.notebook.forget_scores());
            }
            guide = adaptation.revise(&scorer, &mut runners, &arcs, clock);
            if adaptation.is_rugged {
                batches.lengthen_warm_up();
            }
        } else if error > SURPRISE * last_error.max(options.tolerance) {
            // A chain has found something new, and may not leave it until that is listed.
            guide = adaptation.revise(&scorer, &mut runners, &arcs, clock);
        }
        last_error = error;
        if problem.gaps.is_some() {
            guide.note_doubts(&arcs);
        }
    }
}
