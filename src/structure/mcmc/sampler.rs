//! Independent chains that run until they agree.

use std::sync::Arc;

use rayon::prelude::*;

use super::adapt::Adaptation;
use super::chain::Chain;
use super::class_errors::use_class_errors;
use super::proposals::Proposals;
use super::record::{ArcEstimate, Batches, ChainRecord, MOST_BATCHES, Sample, Snapshot, largest_error, score_traces};
use super::runner::{Runner, take_turns};
use super::start::{Start, Target, starts};
use crate::error::Result;
use crate::family::Scorer;
use crate::graph::NodeSet;
use crate::math::{Diagnosis, r_hat, stream};
use crate::missing::{Filling, MissingData};
use crate::monitor::Clock;
use crate::structure::search::Effort;

/// Before a run may stop, each chain makes this many sweeps.
const LEAST_SWEEPS: u64 = 4 * MOST_BATCHES as u64;
/// It also visits this many nodes in all, unless that would be more work than this.
const LEAST_STEPS: u64 = 40_000;
const LEAST_WORK: f64 = 2e9;
const BATCHES_PER_CHECK: usize = 4;
/// The proposals are revised early if the largest error grows by this factor between two checks.
const SURPRISE: f64 = 1.6;

#[derive(Clone, Copy)]
pub(crate) struct ChainOptions {
    pub chains: usize,
    pub seed: u64,
    /// The standard error at which a run counts as converged.
    pub tolerance: f64,
    /// Whether to go on after that, until the clock or the budget ends the run.
    pub spend_all: bool,
    /// The work allowed, in the unit of [`Scorer::pass_cost`].
    pub budget: f64,
    /// The share of the usual least work after which the chains may be said to agree.
    pub patience: f64,
    /// Whether to stop if the chains settle in different modes.
    pub gives_up: bool,
    /// Whether the arcs will be directed afresh within each class.
    pub is_redirected: bool,
}

pub(crate) struct Sampled<'a> {
    /// Exact for a complete table, and otherwise a surrogate.
    pub scorer: Arc<dyn Scorer + 'a>,
    /// The chains' latest values for any gaps.
    pub fillings: Vec<Filling>,
    pub starts: Vec<Vec<NodeSet>>,
    pub arcs: Vec<ArcEstimate>,
    /// The same number of samples from each chain.
    pub chains: Vec<Vec<Sample>>,
    pub records: Vec<ChainRecord>,
    pub sweeps: u64,
    pub diagnosis: Diagnosis,
}

struct Sampler<'a> {
    gaps: Option<&'a dyn MissingData>,
    scorer: Arc<dyn Scorer + 'a>,
    runners: Vec<Runner<'a>>,
    adaptation: Adaptation,
    proposals: Proposals,
    batches: Batches,
    /// The sweeps in a batch.
    length: u64,
    fillings: Vec<Filling>,
}

fn least_sweeps(patience: f64) -> u64 {
    ((patience * LEAST_SWEEPS as f64) as u64).max(MOST_BATCHES as u64)
}

impl<'a> Sampler<'a> {
    fn new(target: &Target<'a>, given: &[Vec<NodeSet>], options: ChainOptions, clock: Clock) -> Result<Self> {
        let (gaps, nodes) = match target {
            Target::Complete(scorer) => (None, scorer.nodes() as f64),
            Target::Incomplete(gaps) => (Some(*gaps), gaps.structure().nodes() as f64),
        };
        let (work, parities) = (4e8 + 2e6 * nodes, (1e6 * nodes).clamp(5e7, 2e8));
        let effort = Effort { patience: 0.5, work, stall: 5e7, interactions: 30.0, parities, wander: 0.0 };
        let (scorer, mut starts) = starts(target, given, options.chains, effort, options.seed, clock.share(0.4))?;
        let adaptation = Adaptation::new(options.seed, starts.iter().map(|start| &start.found));
        if let Start { found, completion: Some(imputed) } = &mut starts[0] {
            imputed.values.anchor_labels(&found.graph);
        }
        let chain = |(index, start): (u64, Start<'a>)| {
            Chain::new(start.found.graph, start.completion, stream(options.seed, "chain", index))
        };
        let (runners, batches) =
            ((0..).zip(starts).map(chain).map(Runner::new).collect(), Batches::new(options.chains));
        let proposals = adaptation.first_proposals(&*scorer, clock.share(0.3));
        Ok(Self { gaps, scorer, runners, adaptation, proposals, batches, length: 1, fillings: Vec::new() })
    }

    /// Runs every chain as far as the next check.
    fn advance(&mut self, clock: Clock) -> Result<()> {
        let Self { scorer, runners, proposals, batches, fillings, .. } = self;
        let snapshots = match self.gaps {
            Some(gaps) => (120_000 / scorer.nodes()).clamp(600, 24_000).min(gaps.most_statistics()),
            None => (400_000 / scorer.nodes()).clamp(2000, 32_000),
        };
        let extent = (self.length, (snapshots / runners.len()).max(16));
        let run = |runner: &mut Runner<'a>| runner.batch(&**scorer, proposals, extent, clock);
        for reports in take_turns(runners, BATCHES_PER_CHECK - batches.count % BATCHES_PER_CHECK, run) {
            let (finished, means): (Vec<bool>, _) = reports.into_iter().collect::<Result<_>>()?;
            if batches.count == 0 || !finished.contains(&false) {
                batches.push(means);
            }
        }
        let filling = |Runner { chain, .. }: &mut Runner| Some(chain.completion.as_mut()?.values.filling(&chain.graph));
        fillings.extend(runners.iter_mut().filter_map(filling));
        let wanted = runners.len().max(self.gaps.map_or(0, |gaps| gaps.surrogate_copies()));
        fillings.drain(..fillings.len().saturating_sub(wanted));
        Ok(())
    }

    fn sweeps(&self) -> u64 {
        self.batches.count as u64 * self.length
    }

    fn work(&self) -> f64 {
        self.runners.iter().map(Runner::work).sum::<f64>() + self.adaptation.restarts.work
    }

    /// Each chain's snapshots after warm-up.
    fn kept(&self) -> Vec<&[Snapshot]> {
        self.runners.iter().map(|runner| runner.kept(self.batches.warm_up() as u64 * self.length)).collect()
    }

    fn diagnosis(&self, arcs: &[ArcEstimate], patience: f64) -> Diagnosis {
        let steps = self.sweeps() * (self.scorer.nodes() * self.gaps.map_or(1, |gaps| gaps.graph_rounds() + 1)) as u64;
        Diagnosis {
            error: largest_error(arcs),
            r_hat: Some(r_hat(&score_traces(&self.kept()))),
            is_long_enough: self.sweeps() >= least_sweeps(patience)
                && (steps >= LEAST_STEPS || self.work() >= patience * LEAST_WORK),
        }
    }

    /// The `arcs`, with the errors that they will be reported with.
    fn reported(&mut self, mut arcs: Vec<ArcEstimate>, options: ChainOptions) -> Vec<ArcEstimate> {
        if options.is_redirected {
            let warm_up = self.batches.warm_up() as u64 * self.length;
            use_class_errors(&mut arcs, &mut self.runners, self.scorer.structure(), warm_up, options.tolerance);
        }
        arcs
    }

    /// Doubles the length of a batch, and renews any surrogate scores.
    fn lengthen(&mut self) -> Result<()> {
        self.batches.merge_neighbours();
        self.length *= 2;
        if self.adaptation.is_rugged {
            self.batches.lengthen_warm_up();
        }
        if let Some(gaps) = self.gaps {
            self.scorer = gaps.surrogate(&std::mem::take(&mut self.fillings))?;
            self.runners.iter_mut().for_each(|runner| runner.chain.registry.forget_scores());
        }
        Ok(())
    }

    fn finish(mut self, starts: Vec<Vec<NodeSet>>, diagnosis: Diagnosis, options: ChainOptions) -> Sampled<'a> {
        let arcs = self.reported(self.batches.estimates(0.0), options);
        let (kept, sweeps) = (self.kept(), self.sweeps());
        let record = |(chain, trace)| ChainRecord { trace, arcs: self.batches.of_chain(chain, &arcs) };
        let records = score_traces(&kept).into_iter().enumerate().map(record).collect();
        let (count, warm_up) =
            (kept.iter().map(|kept| kept.len()).min().unwrap_or(0), self.batches.warm_up() as u64 * self.length);
        let fillings = self.fillings.drain(..).rev().take(self.runners.len()).collect();
        let chains = self.runners.into_par_iter().map(|runner| runner.into_samples(warm_up, count)).collect();
        let diagnosis = Diagnosis { error: largest_error(&arcs), ..diagnosis };
        Sampled { scorer: self.scorer, fillings, starts, arcs, chains, records, sweeps, diagnosis }
    }
}

/// Runs the chains, the first of them from searches that begin at the `given` graphs.
pub(crate) fn run_chains<'a>(
    target: &Target<'a>,
    given: &[Vec<NodeSet>],
    options: ChainOptions,
    clock: Clock,
) -> Result<Sampled<'a>> {
    let (mut sampler, mut last_error) = (Sampler::new(target, given, options, clock)?, f64::INFINITY);
    let starts = sampler.runners.iter().map(|runner| runner.chain.graph.clone()).collect();
    loop {
        sampler.advance(clock)?;
        let (spent, is_full) = (sampler.work() / options.budget, sampler.batches.count == MOST_BATCHES);
        let must_stop = clock.expired() || (spent > 1.0 && sampler.sweeps() >= MOST_BATCHES as u64);
        if !must_stop && sampler.sweeps() < least_sweeps(options.patience) && !is_full {
            continue;
        }
        let least = options.tolerance.min(0.01) / 4.0;
        let arcs = sampler.batches.estimates(least);
        let diagnosis = sampler.diagnosis(&arcs, options.patience);
        let progress = (options.tolerance / diagnosis.error).powi(2).min(0.99).max(spent);
        clock.monitor.progress("Sampling", if options.spend_all { 0.0 } else { progress });
        if is_full {
            sampler.adaptation.diagnose(&sampler.runners, diagnosis);
        }
        let may_stop = diagnosis.is_long_enough && !options.spend_all;
        let mut reported = || Diagnosis { error: largest_error(&sampler.reported(arcs.clone(), options)), ..diagnosis };
        let is_done = may_stop && reported().has_converged(options.tolerance);
        if must_stop || is_done || (options.gives_up && sampler.adaptation.is_rugged) {
            return Ok(sampler.finish(starts, diagnosis, options));
        } else if is_full {
            sampler.lengthen()?;
        } else if sampler.scorer.structure().forms.is_some() && diagnosis.is_long_enough {
            sampler.batches.outgrow_start(&arcs, least);
        }
        // A chain that has found something new may not leave it until that is listed.
        if is_full || diagnosis.error > SURPRISE * last_error.max(options.tolerance) {
            sampler.proposals = sampler.adaptation.revise(&*sampler.scorer, &mut sampler.runners, &arcs, clock);
        }
        last_error = diagnosis.error;
        if sampler.gaps.is_some() {
            sampler.proposals.note_doubts(&arcs);
        }
    }
}
