//! Weighs a short list of graphs one by one, each by the marginal likelihood of the observed cells.
//! No chain has to cross between them, so models that rule out each other's imputations are safe.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::Job;
use super::sampling::DEFAULT_TOLERANCE;
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::family::Counts;
use crate::graph::{NodeSet, arcs};
use crate::math::{Diagnosis, LARGEST_R_HAT, argmax, log_sum_exp, normalise_logs};
use crate::missing::{GappedTable, GraphEvidence, Reference, impossible_row};
use crate::monitor::Clock;
use crate::posterior::builder::{Builder, Draw};
use crate::posterior::convergence::Convergence;
use crate::posterior::outcome::Outcome;
use crate::posterior::ranking::{Ranked, Ranking};
use crate::spec::{Listed, Method, Settings, Specification};
use crate::structure::{ArcEstimate, ChainRecord};

const MODEL_TOLERANCE: f64 = 0.002;
/// A search is done graph by graph if there are at most this many: with a latent variable, and with gaps alone.
const MOST_WITH_LATENT: usize = 600;
const MOST_WITH_GAPS: usize = 30;
/// And none has more cells than this, since each cell is a dimension to integrate over.
const MOST_CELLS: f64 = 50_000.0;
/// The standard error aimed at in the log marginal likelihood of every model that is shown, at that tolerance.
const LOG_ERROR: f64 = 0.012;
/// The steps of each chain in a model that matters, which set the precision of its quantities.
const STEPS: usize = 3000;
/// Roughly the nanoseconds allowed.
const BUDGET: f64 = 4e10;

/// A graph to weigh.
pub(super) struct Entry {
    dag: Vec<NodeSet>,
    /// The number of its prior on tables, which is 0 unless it is listed.
    prior: usize,
    log_prior: f64,
}

struct Weighed<'a> {
    entry: &'a Entry,
    evidence: Box<dyn GraphEvidence + 'a>,
}

impl Weighed<'_> {
    fn log_weight(&self) -> f64 {
        self.entry.log_prior + self.evidence.estimate().log_marginal_likelihood
    }
}

/// Whether imputed cells would hold a chain in place: most of a column or, among tables, very many of them.
fn has_heavy_gaps(data: &Dataset, has_regressions: bool) -> bool {
    (!has_regressions && 20 * data.missing_cells() > data.row_count().max(20_000))
        || (0..data.variables.len()).any(|node| 2 * data.rows.missing_in(node) > data.row_count())
}

/// The graphs to weigh, if this is the way to do the job.
pub(super) fn entries(
    Job { data, settings, schema, spec: Specification { structure, listed, .. }, .. }: Job,
) -> Option<Vec<Entry>> {
    let of_listed =
        |(model, prior): (&Listed, usize)| Entry { dag: model.dag.clone(), prior, log_prior: model.log_prior };
    let most = match data.variables.iter().any(|variable| variable.latent) {
        _ if !listed.is_empty() => return Some(listed.iter().zip(1..).map(of_listed).collect()),
        true if schema.is_some() => return None,
        true => MOST_WITH_LATENT,
        false
            if settings.method == Method::Auto
                && data.collection.unit == 1
                && has_heavy_gaps(data, schema.is_some()) =>
        {
            MOST_WITH_GAPS
        }
        false => return None,
    };
    let cells = |dag: &[NodeSet]| (0..dag.len()).map(|child| structure.cells(&dag[child].toggled(child))).sum::<f64>();
    let dags = structure.few_dags(most).filter(|dags| dags.iter().all(|dag| cells(dag) <= MOST_CELLS))?;
    Some(dags.into_iter().map(|dag| Entry { log_prior: structure.graph_weight(&dag), dag, prior: 0 }).collect())
}

/// Names a row of a complete table that the priors rule out in every graph.
pub(super) fn check_possible(job: Job) -> Result<()> {
    let prior = &job.likelihood.prior;
    for child in (0..prior.arities.len()).filter(|&child| !prior.is_default(child)) {
        let rows = job.data.rows_of(child);
        let is_ruled_out = |&row: &usize| {
            prior.always_rules_out(child, &job.spec.structure.required[child], |node| rows.columns[node][row].into())
        };
        if let Some(row) = (0..rows.len()).find(is_ruled_out) {
            return Err(impossible_row(job.data, &Vec::from_iter(rows.row(row))));
        }
    }
    Ok(())
}

/// The graphs' probabilities, and the log of their total weight.
fn probabilities(weighed: &[Weighed]) -> (Vec<f64>, f64) {
    let mut weights: Vec<f64> = weighed.iter().map(Weighed::log_weight).collect();
    let log_total = normalise_logs(&mut weights);
    (weights, log_total)
}

/// The probability of a set of the graphs, and its standard error by the delta method.
fn total(weighed: &[Weighed], shares: &[f64], is_in: impl Fn(usize) -> bool) -> (f64, f64) {
    let sum = |inside: bool| {
        (0..shares.len()).filter(|&index| is_in(index) == inside).map(|index| shares[index]).sum::<f64>()
    };
    let (inside, outside) = (sum(true), sum(false));
    let term = |index: usize| {
        (shares[index] * weighed[index].evidence.estimate().error * if is_in(index) { outside } else { inside }).powi(2)
    };
    (inside / (inside + outside), (0..shares.len()).map(term).sum::<f64>().sqrt())
}

/// Samples until every model's probability is within the tolerance, or the budget ends. Returns the largest error.
fn refine(
    weighed: &mut [Weighed],
    groups: &BTreeMap<u64, Vec<usize>>,
    tolerance: f64,
    budget: f64,
    clock: Clock,
) -> f64 {
    loop {
        let (shares, _) = probabilities(weighed);
        let largest = groups
            .values()
            .map(|group| total(weighed, &shares, |index| group.contains(&index)))
            .map(|(_, error)| error)
            .fold(0.0, f64::max);
        let influence = |index: usize| shares[index] * (1.0 - shares[index]) * weighed[index].evidence.estimate().error;
        let strongest = (0..shares.len()).map(influence).fold(0.0, f64::max);
        let work: f64 = weighed.iter().map(|model| model.evidence.estimate().work).sum();
        let more_steps = |index: usize| {
            let Weighed { entry, evidence } = &weighed[index];
            let (cost, evidence) = (evidence.step_cost(), evidence.estimate());
            let is_shown = entry.prior > 0 || shares[index] > 1e-3;
            let affordable = (2e9 * (MODEL_TOLERANCE / tolerance).min(1.0) / cost) as usize;
            let least = if is_shown {
                (STEPS as f64 * (shares[index] * 30.0).clamp(if weighed.len() > 16 { 0.05 } else { 0.5 }, 1.0)) as usize
            } else {
                16
            }
            .min(affordable)
            .max(16);
            let is_rough = (is_shown
                && evidence.error > LOG_ERROR * (tolerance / MODEL_TOLERANCE).max(1.0)
                && evidence.steps < affordable
                && weighed.len() <= 16)
                || (shares[index] > 0.01 && evidence.r_hat > Some(LARGEST_R_HAT));
            match evidence.steps {
                0 => least,
                _ if work > budget || clock.expired() || evidence.r_hat.is_none() => 0,
                steps if is_rough || (largest > tolerance && influence(index) > strongest / 2.0) => {
                    steps.max(100).min(4 * affordable + 16)
                }
                _ => 0,
            }
        };
        let plan: Vec<usize> = (0..shares.len()).map(more_steps).collect();
        if plan.iter().all(|&steps| steps == 0) {
            return largest;
        }
        clock.monitor.progress("Weighing models", (tolerance / largest).powi(2).min(0.95));
        weighed
            .par_iter_mut()
            .zip(plan)
            .filter(|&(_, steps)| steps > 0)
            .for_each(|(model, steps)| model.evidence.extend(steps, clock));
    }
}

/// Prepares each possible graph's sampler, with latent labels that agree across graphs.
fn start_all<'a>(
    job: Job<'a>,
    tables: &'a [Option<GappedTable<'a>>],
    entries: &'a [Entry],
    clock: Clock,
) -> Result<Vec<Weighed<'a>>> {
    clock.monitor.progress("Weighing models", 0.0);
    let starting = clock.share(0.3).in_turn(entries.len());
    let start = |(index, entry): (usize, &'a Entry)| {
        Ok(Weighed {
            entry,
            evidence: job.evidence(tables[entry.prior].as_ref(), (&entry.dag, entry.prior), index, starting())?,
        })
    };
    let mut started: Vec<Result<Weighed>> = entries.par_iter().enumerate().map(start).collect();
    if started.iter().any(Result::is_ok) {
        started.retain(|model| !matches!(model, Err(Error::Impossible { .. })));
    }
    let (mut weighed, mut reference) = (started.into_iter().collect::<Result<Vec<_>>>()?, Reference::new());
    let anchoring = clock.share(0.1);
    weighed.iter_mut().for_each(|model| model.evidence.anchor(&mut reference, anchoring));
    // In rounds, so that graphs far below the best so far can be given up early.
    let (mut log_best, warming) = (f64::NEG_INFINITY, clock.share(0.5).in_turn(weighed.len()));
    for round in weighed.chunks_mut(16) {
        round.par_iter_mut().for_each(|Weighed { entry, evidence }| {
            evidence
                .warm_up(if entry.prior > 0 { f64::NEG_INFINITY } else { log_best - entry.log_prior - 8.0 }, warming())
        });
        log_best = round.iter().map(Weighed::log_weight).fold(log_best, f64::max);
    }
    Ok(weighed)
}

/// Ranks the models and stores their draws, which it also returns with their batches.
fn rank(
    job: Job,
    weighed: &[Weighed],
    groups: &BTreeMap<u64, Vec<usize>>,
    builder: &mut Builder,
) -> (Ranking, Vec<(usize, u32)>) {
    let ((shares, _), mut batches) = (probabilities(weighed), Vec::new());
    let log_weights = |group: &[usize]| Vec::from_iter(group.iter().map(|&index| weighed[index].log_weight()));
    let candidates = groups.iter().map(|(&key, group)| (log_sum_exp(log_weights(group).into_iter()), (key, group)));
    let ranking = Ranking::new(candidates.collect(), usize::MAX, f64::MAX, |(key, group)| {
        let (mut within, mut members, mut best) = (log_weights(group), Vec::new(), 0);
        // A listed model that the data rule out is still shown, with its prior tables.
        let Some(&top) = group.get(argmax(within.iter().copied())) else {
            let (prior, dag) = (key as usize, &job.spec.listed[key as usize - 1].dag);
            let graph = builder.counted_graph(key, dag, prior, vec![Counts::default(); dag.len()]);
            return Ranked::new(job.spec, prior, dag, graph, vec![Draw { graph, weight: 1.0 }])
                .estimated(Some((0.0, 0.0)));
        };
        normalise_logs(&mut within);
        for (&index, share) in group.iter().zip(within) {
            let (Weighed { entry, evidence }, first) = (&weighed[index], batches.len());
            let most = (4000.0 * (16.0 * shares[index]).max(4.0 / shares.len() as f64).min(1.0)) as usize;
            let store = |(batch, statistics)| (batch, builder.drawn_graph(key, &entry.dag, entry.prior, statistics));
            batches.extend(evidence.draws(most.max(8)).into_iter().map(store));
            let weight = share / (batches.len() - first) as f64;
            best = if index == top { members.len() } else { best };
            members.extend(batches[first..].iter().map(|&(_, graph)| Draw { graph, weight }));
        }
        let (Weighed { entry, evidence }, estimate) =
            (&weighed[top], total(weighed, &shares, |index| group.contains(&index)));
        let model = Ranked::new(job.spec, entry.prior, &entry.dag, members[best].graph, Draw::merged(members));
        Ranked {
            log_marginal_likelihood: Some(evidence.estimate().log_marginal_likelihood),
            ..model.estimated(Some(estimate))
        }
    });
    (ranking, batches)
}

pub(super) fn weigh(job: Job, entries: Vec<Entry>, clock: Clock) -> Result<Outcome> {
    let Settings { tolerance, seconds, method, .. } = *job.settings;
    let usual =
        if job.schema.is_some() || job.settings.classes.is_some() { DEFAULT_TOLERANCE } else { MODEL_TOLERANCE };
    let goal = tolerance.unwrap_or(if seconds.is_some() { 1e-5 } else { usual });
    let (clock, tolerance) = (clock.share(0.8), tolerance.unwrap_or(usual));
    let is_used = |prior: usize| entries.iter().any(|entry| entry.prior == prior);
    let tables = (0..job.spec.priors.len())
        .map(|prior| if is_used(prior) { job.gapped(prior) } else { Ok(None) })
        .collect::<Result<Vec<_>>>()?;
    let mut weighed = start_all(job, &tables, &entries, clock)?;
    let key = |entry: &Entry| {
        if entry.prior > 0 { entry.prior as u64 } else { job.spec.structure.class_of(&entry.dag).key() }
    };
    let mut groups = BTreeMap::from_iter((1..=job.spec.listed.len() as u64).map(|key| (key, Vec::new())));
    weighed.iter().enumerate().for_each(|(index, model)| groups.entry(key(model.entry)).or_default().push(index));
    let error = refine(&mut weighed, &groups, goal, seconds.map_or(BUDGET, |_| f64::INFINITY), clock);
    let ((shares, log_total), mut builder) = (probabilities(&weighed), Builder::default());
    let (mut ranking, batches) = rank(job, &weighed, &groups, &mut builder);
    let likely = weighed.iter().zip(&shares).filter(|&(_, &share)| share > 0.01);
    let r_hat = likely.filter_map(|(model, _)| model.evidence.estimate().r_hat).reduce(f64::max);
    let sweeps = weighed.iter().map(|model| model.evidence.estimate().steps as u64).max().unwrap_or(0);
    let convergence = Convergence::sampled(Diagnosis { error, r_hat, is_long_enough: true }, tolerance, sweeps, clock);
    let (convergence, is_exact) = (
        Convergence { by_model: true, ..convergence },
        weighed.iter().all(|model| model.evidence.estimate().r_hat.is_none()),
    );
    let share = |model: &Ranked| model.probability.unwrap_or(0.0);
    ranking.models.truncate(if method == Method::Best { 1 } else { usize::MAX });
    let possible = ranking.models.iter().filter(|model| model.log_weight.is_finite());
    let draws = Draw::merged(possible.flat_map(|model| model.members.iter().map(move |draw| draw.times(share(model)))));
    let mut outcome =
        Outcome { sample_size: 1e12, ..Outcome::new(Method::Exact, convergence, builder, ranking, draws) };
    if !is_exact {
        let traces = weighed[argmax(shares.iter().copied())].evidence.traces();
        outcome.chains = traces.into_iter().map(|trace| ChainRecord { trace, arcs: Vec::new() }).collect();
        (outcome.method, outcome.sample_size, outcome.batches) =
            (Method::Mcmc, batches.len() as f64, Draw::batches(batches));
    }
    if method == Method::Best {
        outcome.ranking.models[0] = outcome.ranking.models[0].clone().estimated(None);
        return Ok(Outcome { method, ..outcome });
    }
    let estimate = |(from, to): (usize, usize)| {
        let (probability, error) = total(&weighed, &shares, |index| weighed[index].entry.dag[to].contains(from));
        ArcEstimate { from, to, probability, error }
    };
    let all_arcs = BTreeSet::from_iter(weighed.iter().flat_map(|model| arcs(&model.entry.dag)));
    Ok(Outcome { log_normaliser: Some(log_total), arcs: all_arcs.into_iter().map(estimate).collect(), ..outcome })
}
