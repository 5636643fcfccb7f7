//! The marginal likelihood of the observed cells under one graph, and draws of its imputed counts.
//!
//! Chains alternate a Gibbs step with an independent proposal from a mixture that is refitted
//! during warm-up. The same draws and proposals then give a bridge estimate.

mod logit_beta;
mod observed;
mod proposal;

use rand::RngExt;
use rayon::prelude::*;

use logit_beta::draw_logit;
use observed::{Observed, Scratch};
use proposal::{Point, Proposal};

use super::labels::{Cells, Labels, Reference};
use crate::data::Dataset;
use crate::error::Result;
use crate::family::Likelihood;
use crate::graph::NodeSet;
use crate::math::{BATCHES_PER_CHAIN, Random, argmax, log_sum_exp, r_hat, stream};
use crate::missing::bridge::bridge_estimate;
use crate::missing::{Estimate, GraphEvidence, Statistics};
use crate::monitor::Clock;

const CHAINS: usize = 8;
const MOST_REFITS: usize = 14;
/// One in this many steps leaves its imputed counts.
const THINNING: usize = 8;

struct Walker {
    random: Random,
    logits: Vec<f64>,
    scratch: Scratch,
}

/// Where a walker starts.
#[derive(Clone, Default)]
struct Mode {
    height: f64,
    counts: Cells,
    tables: Cells,
}

/// What one walker saw in a stage.
#[derive(Default)]
struct Trace {
    points: Vec<Point>,
    /// Log ratios of posterior to proposal density, at the walker's states and at its proposals.
    visited: Vec<f64>,
    proposed: Vec<f64>,
    accepted: usize,
    positions: Vec<f64>,
    imputed: Vec<Cells>,
    log_multiplicities: Vec<f64>,
}

fn positions(traces: &[Trace]) -> Vec<Vec<f64>> {
    let length = traces.iter().map(|trace| trace.positions.len()).min().unwrap_or(0);
    let rounded = |position: &f64| (position * 1e4).round() / 1e4;
    let thinned = |trace: &Trace| trace.positions[..length].iter().step_by(length.div_ceil(250)).map(rounded).collect();
    traces.iter().map(thinned).collect()
}

pub(crate) struct Evidence<'a> {
    observed: Observed<'a>,
    labels: Vec<Labels>,
    /// The counts of the best start, which fix the meaning of the latent labels.
    pivot: Cells,
    walkers: Vec<Walker>,
    proposal: Option<Proposal>,
    traces: Vec<Trace>,
    /// Each with the number of its batch.
    imputed: Vec<(usize, Cells)>,
    log_marginal_likelihood: f64,
    error: f64,
    r_hat: f64,
    steps: usize,
    work: f64,
}

impl<'a> Evidence<'a> {
    /// Finds the posterior's mode. Fails with [`Error::Impossible`] if the graph rules out a row.
    pub fn new(
        data: &'a Dataset,
        dag: &[NodeSet],
        likelihood: &Likelihood,
        seed: u64,
        index: usize,
        clock: Clock,
    ) -> Result<Self> {
        let observed = Observed::new(data, dag, likelihood)?;
        let labels = |latent| Labels::new(&observed.factors, &observed.spans, &observed.prior, &data.variables, latent);
        let labels = (0..dag.len()).filter(|&node| data.variables[node].latent).map(labels).collect();
        let stream_of = |chain| stream(seed, "evidence", (index * CHAINS + chain) as u64);
        let start = |chain| Walker::annealed(&observed, data.row_count(), stream_of(chain), clock);
        Ok(Self {
            walkers: (0..CHAINS).into_par_iter().map(start).collect(),
            observed,
            labels,
            pivot: Cells::new(),
            proposal: None,
            traces: Vec::new(),
            imputed: Vec::new(),
            log_marginal_likelihood: 0.0,
            error: 0.0,
            r_hat: 1.0,
            steps: 0,
            work: 0.0,
        })
    }

    /// Whether the marginal likelihood is known without sampling.
    fn is_closed(&self) -> bool {
        self.observed.dimension() == 0
    }

    fn bridge(&mut self, traces: &[Trace]) {
        let length = traces.iter().map(|trace| trace.visited.len()).min().unwrap_or(0);
        let visited: Vec<Vec<f64>> = traces.iter().map(|trace| trace.visited[..length].to_vec()).collect();
        let proposed: Vec<f64> = traces.iter().flat_map(|trace| trace.proposed.iter().copied()).collect();
        let (log_constant, error) = bridge_estimate(&visited, &proposed);
        let multiplicities = traces.iter().flat_map(|trace| trace.log_multiplicities.iter().copied());
        let log_multiplicity = log_sum_exp(multiplicities.clone()) - (multiplicities.count() as f64).ln();
        self.log_marginal_likelihood = self.observed.log_closed + log_constant + log_multiplicity;
        (self.error, self.r_hat) = (error, r_hat(&positions(traces)));
    }

    fn stage(&mut self, steps: usize, is_warm_up: bool, clock: Clock) -> Vec<Trace> {
        let steps = if self.is_closed() { 4 } else { steps };
        self.work += steps as f64 * self.step_cost();
        let mut walkers = std::mem::take(&mut self.walkers);
        let Self { observed, labels, pivot, proposal, .. } = &*self;
        let is_inside = |scratch: &Scratch| labels.iter().all(|own| own.nearest(&scratch.tables, pivot).is_sorted());
        let walk = |Walker { random, logits, scratch }: &mut Walker| {
            let mut trace = Trace::default();
            for _ in (0..steps).take_while(|&step| step < 4 || !clock.expired()) {
                observed.set_tables(logits, scratch);
                let imputed = observed.draw_counts(scratch, random);
                let shapes: Vec<(f64, f64)> = observed.shapes(|cell| observed.base[cell] + imputed[cell]).collect();
                let redrawn: Vec<f64> = shapes.iter().map(|&shapes| draw_logit(random, shapes)).collect();
                let mut log_density = observed.set_tables(&redrawn, scratch);
                if is_inside(scratch) {
                    *logits = redrawn;
                } else {
                    log_density = observed.set_tables(logits, scratch);
                }
                if is_warm_up {
                    trace.points.push(Point { logits: logits.clone(), shapes });
                } else {
                    trace.imputed.push(imputed);
                }
                let Some(proposal) = proposal else { continue };
                trace.positions.push(proposal.position(logits));
                let multiplicity = |labels: &Labels| labels.log_multiplicity(&scratch.tables, &observed.prior);
                trace.log_multiplicities.push(labels.iter().map(multiplicity).sum());
                let here = log_density + observed.log_likelihood(scratch) - proposal.log_density(logits);
                let offered = proposal.draw(random);
                let log_density = observed.set_tables(&offered, scratch);
                let there = match is_inside(scratch) {
                    true => log_density + observed.log_likelihood(scratch) - proposal.log_density(&offered),
                    false => f64::NEG_INFINITY,
                };
                trace.visited.push(here);
                trace.proposed.push(there);
                if random.random::<f64>().ln() < there - here {
                    (*logits, trace.accepted) = (offered, trace.accepted + 1);
                }
            }
            trace
        };
        let traces = walkers.par_iter_mut().map(walk).collect();
        self.walkers = walkers;
        traces
    }
}

impl GraphEvidence for Evidence<'_> {
    fn estimate(&self) -> Estimate {
        let Self { log_marginal_likelihood, error, steps, work, .. } = *self;
        Estimate { log_marginal_likelihood, error, r_hat: (!self.is_closed()).then_some(self.r_hat), steps, work }
    }

    fn anchor(&mut self, reference: &mut Reference, clock: Clock) {
        // Two chains are enough to show that a run which is out of time has not converged.
        self.walkers.truncate(if clock.expired() { 2 } else { CHAINS });
        let observed = &self.observed;
        let fit = |walker: &mut Walker| {
            let log_density = observed.set_tables(&walker.logits, &mut walker.scratch);
            let (log_likelihood, counts) = observed.expected_counts(&mut walker.scratch);
            Mode { height: log_likelihood + log_density, counts, tables: walker.scratch.tables.clone() }
        };
        let mut fits: Vec<Mode> = self.walkers.par_iter_mut().map(fit).collect();
        let best = fits[argmax(fits.iter().map(|fit| fit.height))].clone();
        let scratch = &mut self.walkers[0].scratch;
        (self.pivot, scratch.tables) = (best.counts.clone(), best.tables.clone());
        for (index, labels) in self.labels.iter().enumerate() {
            let own = observed.memberships(labels.latent, &scratch.tables);
            let reported = labels.reported(&scratch.tables, &observed.prior, &own, reference.get(index));
            labels.relabel(&mut self.pivot, &reported);
            labels.relabel(&mut scratch.tables, &reported);
            reference.extend((index == reference.len()).then(|| observed.memberships(labels.latent, &scratch.tables)));
        }
        self.labels.retain(Labels::can_switch);
        // A start far below the best is in a minor mode, and is replaced.
        let floor = best.height - 15.0 - 2.0 * observed.dimension() as f64;
        for (walker, fit) in self.walkers.iter_mut().zip(&mut fits) {
            let Mode { mut counts, tables, .. } = if fit.height > floor { std::mem::take(fit) } else { best.clone() };
            self.labels.iter().for_each(|labels| labels.relabel(&mut counts, &labels.nearest(&tables, &self.pivot)));
            walker.logits =
                observed.shapes(|cell| observed.base[cell] + counts[cell]).map(|(a, b)| (a / b).ln()).collect();
        }
    }

    fn step_cost(&self) -> f64 {
        CHAINS as f64 * (4.0 * self.observed.cost() + 2.0 * self.proposal.as_ref().map_or(0.0, Proposal::cost))
    }

    fn warm_up(&mut self, log_hopeless: f64, clock: Clock) {
        let dimension = self.observed.dimension();
        let length = ((2e8 / self.step_cost()) as usize).clamp(40, 100 + 6 * dimension);
        let (mut traces, mut rate_before) = (self.stage(length, true, clock), 0.0);
        for refit in 0..MOST_REFITS {
            let per_dropped = if refit == 0 { 3 } else { 8 };
            let later = |trace: &mut Trace| trace.points.split_off(trace.points.len() / per_dropped);
            self.proposal = Some(Proposal::fit(&Vec::from_iter(traces.iter_mut().flat_map(later))));
            if clock.expired() {
                return;
            }
            let before = self.log_marginal_likelihood;
            traces = self.stage(length + refit * length / 4, true, clock);
            self.bridge(&traces);
            let rates = traces.iter().map(|trace| trace.accepted as f64 / trace.visited.len() as f64);
            let (rate, shift) = (rates.sum::<f64>() / traces.len() as f64, self.log_marginal_likelihood - before);
            let steady = shift.abs() < 3.0 * self.error && rate < 1.1 * rate_before && self.r_hat < 1.03;
            let hopeless = refit > 0 && self.log_marginal_likelihood + 5.0 * self.error < log_hopeless;
            if steady || hopeless || rate > 0.85 || clock.expired() || self.work > 3e9 {
                break;
            }
            rate_before = rate;
        }
    }

    fn extend(&mut self, steps: usize, clock: Clock) {
        let mut fresh = self.stage(steps, false, clock);
        // Thinning in order along the main axis keeps most of the precision of the full sample.
        let mut draws = Vec::new();
        for (chain, Trace { positions, imputed, .. }) in fresh.iter_mut().enumerate() {
            let batch = |step: usize| chain * BATCHES_PER_CHAIN + step * BATCHES_PER_CHAIN / positions.len();
            draws.extend(positions.iter().copied().zip((0..positions.len()).map(batch).zip(std::mem::take(imputed))));
        }
        draws.sort_by(|a, b| a.0.total_cmp(&b.0));
        let first = self.walkers[0].random.random_range(0..THINNING.min(draws.len()));
        self.imputed.extend(draws.into_iter().skip(first).step_by(THINNING).map(|draw| draw.1));
        let mut traces = std::mem::take(&mut self.traces);
        traces.resize_with(fresh.len(), Trace::default);
        for (trace, more) in traces.iter_mut().zip(fresh) {
            trace.visited.extend(more.visited);
            trace.proposed.extend(more.proposed);
            trace.positions.extend(more.positions);
            trace.log_multiplicities.extend(more.log_multiplicities);
        }
        self.bridge(&traces);
        (self.steps, self.traces) = (traces[0].visited.len(), traces);
    }

    fn draws(&self, most: usize) -> Vec<(usize, Statistics)> {
        let spaced = self.imputed.iter().step_by(self.imputed.len().div_ceil(most));
        spaced.map(|(batch, imputed)| (*batch, Statistics::Counts(self.observed.completed(imputed)))).collect()
    }

    fn traces(&self) -> Vec<Vec<f64>> {
        positions(&self.traces)
    }
}

impl Walker {
    /// Stochastic EM on a growing fraction of the counts. The prior steers the early steps, and
    /// their noise spreads the chains along whatever the data leave open.
    fn annealed(observed: &Observed, rows: u64, mut random: Random, clock: Clock) -> Self {
        const STEPS_AT_FULL_SIZE: usize = 40;
        let (mut counts, mut scratch) = (vec![0.0; observed.base.len()], Scratch::default());
        let (mut fraction, mut steps_left) = (5.0 / rows.max(5) as f64, STEPS_AT_FULL_SIZE);
        let Observed { prior, base, .. } = observed;
        loop {
            // The extra half keeps a rare state from dying before the data can speak for it.
            let count = |cell: usize| prior[cell] + 0.5 + fraction * (base[cell] - prior[cell] + counts[cell]);
            let logits: Vec<f64> = observed.shapes(count).map(|shapes| draw_logit(&mut random, shapes)).collect();
            if steps_left == 0 || logits.is_empty() || clock.expired() {
                return Self { random, logits, scratch };
            }
            observed.set_tables(&logits, &mut scratch);
            (_, counts) = observed.expected_counts(&mut scratch);
            fraction = (fraction * 1.07).min(1.0);
            steps_left -= usize::from(fraction == 1.0);
        }
    }
}
