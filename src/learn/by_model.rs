//! Weighs a short list of graphs one by one, each by the marginal likelihood of the observed cells.
//! No chain has to cross between them, so models that rule out each other's imputations are safe.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Outcome, why_stopped};
use crate::dataset::Dataset;
use crate::diagnostics::LARGEST_R_HAT;
use crate::error::{Error, Result};
use crate::evidence::{Evidence, Reference};
use crate::graph::{Class, NodeSet, Orienter, arcs};
use crate::impute::impossible_row;
use crate::math::{argmax, log_sum_exp, normalise_logs};
use crate::mcmc::{ArcEstimate, ChainRecord, Problem};
use crate::monitor::Clock;
use crate::posterior::{Builder, Candidate, Convergence, Method, Ranked, Settings, Weighted};
use crate::score::Likelihood;

const DEFAULT_TOLERANCE: f64 = 0.002;
/// A search is done graph by graph if there are at most this many: with a latent variable, and with gaps alone.
const MOST_WITH_LATENT: usize = 600;
const MOST_WITH_GAPS: usize = 30;
/// And none has more cells than this, since each cell is a dimension to integrate over.
const MOST_CELLS: f64 = 50_000.0;
/// The standard error aimed at in the log marginal likelihood of every model that is shown.
const LOG_ERROR: f64 = 0.012;
/// The steps of each chain in a model that matters, which set the precision of its quantities.
const STEPS: usize = 3000;
/// Roughly the nanoseconds allowed.
const BUDGET: f64 = 4e10;

pub(super) struct Entry {
    name: Option<String>,
    dag: Vec<NodeSet>,
    /// The number of its prior on tables.
    prior: usize,
    log_prior: f64,
}

fn listed(problem: Problem, settings: &Settings, index: usize, model: &Candidate) -> Result<Entry> {
    let variables = &problem.data.variables;
    let dag = model.graph(problem.structure, variables)?;
    model.priors.iter().try_for_each(|prior| Candidate::check_prior(&prior.arcs(variables)?, &dag, variables))?;
    let log_prior = model.weight.ln() - log_sum_exp(settings.models.iter().map(|model| model.weight.ln()));
    Ok(Entry { name: Some(model.name.clone()), dag, prior: index + 1, log_prior })
}

/// Whether imputed cells would hold a chain in place: very many of them, or most of a column.
fn has_heavy_gaps(data: &Dataset) -> bool {
    20 * data.missing_cells() > data.row_count().max(20_000)
        || (0..data.variables.len()).any(|node| 2 * data.rows.missing_in(node) > data.row_count())
}

/// The graphs to weigh, if this is the way to do the job.
pub(super) fn entries(problem: Problem, settings: &Settings) -> Result<Option<Vec<Entry>>> {
    if !settings.models.is_empty() {
        let entry = |(index, model): (usize, &Candidate)| {
            listed(problem, settings, index, model).map_err(|error| error.at(format!("model '{}'", model.name)))
        };
        return settings.models.iter().enumerate().map(entry).collect::<Result<_>>().map(Some);
    }
    let most = match problem.data.variables.iter().any(|variable| variable.latent) {
        true => MOST_WITH_LATENT,
        false if settings.method == Method::Auto && has_heavy_gaps(problem.data) => MOST_WITH_GAPS,
        false => return Ok(None),
    };
    let entry = |dag: Vec<NodeSet>| {
        let log_prior =
            dag.iter().enumerate().map(|(child, parents)| problem.structure.log_weight(child, parents)).sum();
        Entry { name: None, dag, prior: 0, log_prior }
    };
    let is_small = |dag: &Vec<NodeSet>| {
        dag.iter().enumerate().map(|(child, parents)| problem.structure.cells(&parents.toggled(child))).sum::<f64>()
            <= MOST_CELLS
    };
    Ok(problem
        .structure
        .few_dags(most)
        .filter(|dags| dags.iter().all(is_small))
        .map(|dags| dags.into_iter().map(entry).collect()))
}

/// Names a row of a complete table that the priors rule out in every graph.
pub(super) fn check_possible(problem: Problem) -> Result<()> {
    let (rows, prior) = (&problem.data.rows, &problem.likelihood.prior);
    for child in (0..rows.arities.len()).filter(|&child| !prior.is_default(child)) {
        let is_ruled_out = |&row: &usize| {
            prior.always_rules_out(child, &problem.structure.required[child], |node| rows.columns[node][row].into())
        };
        if let Some(row) = (0..rows.len()).find(is_ruled_out) {
            return Err(impossible(problem.data, row));
        }
    }
    Ok(())
}

fn impossible(data: &Dataset, row: usize) -> Error {
    impossible_row(data, &data.rows.row(row).collect::<Vec<_>>())
}

/// The graphs' probabilities, and the log of their total weight.
fn probabilities(weighed: &[(Entry, Evidence)]) -> (Vec<f64>, f64) {
    let mut weights: Vec<f64> =
        weighed.iter().map(|(entry, evidence)| entry.log_prior + evidence.log_marginal_likelihood).collect();
    let log_total = normalise_logs(&mut weights);
    (weights, log_total)
}

/// The probability of a set of the graphs, and its standard error by the delta method.
fn total(weighed: &[(Entry, Evidence)], shares: &[f64], is_in: impl Fn(usize) -> bool) -> (f64, f64) {
    let sum = |inside: bool| {
        (0..shares.len()).filter(|&index| is_in(index) == inside).map(|index| shares[index]).sum::<f64>()
    };
    let (inside, outside) = (sum(true), sum(false));
    let term =
        |index: usize| (shares[index] * weighed[index].1.error * if is_in(index) { outside } else { inside }).powi(2);
    (inside / (inside + outside), (0..shares.len()).map(term).sum::<f64>().sqrt())
}

/// Samples until every model's probability is within the tolerance, or the budget ends. Returns the largest error.
fn refine(weighed: &mut [(Entry, Evidence)], groups: &[Vec<usize>], tolerance: f64, budget: f64, clock: Clock) -> f64 {
    loop {
        let shares = probabilities(weighed).0;
        let largest =
            groups.iter().map(|group| total(weighed, &shares, |index| group.contains(&index)).1).fold(0.0, f64::max);
        let influence = |index: usize| shares[index] * (1.0 - shares[index]) * weighed[index].1.error;
        let strongest = (0..shares.len()).map(influence).fold(0.0, f64::max);
        let work: f64 = weighed.iter().map(|model| model.1.work).sum();
        let more_steps = |index: usize| {
            let (entry, evidence) = &weighed[index];
            let is_shown = entry.name.is_some() || shares[index] > 1e-3;
            let affordable = (2e9 / evidence.step_cost()) as usize;
            let least = if is_shown {
                (STEPS as f64 * (shares[index] * 30.0).clamp(if weighed.len() > 16 { 0.05 } else { 0.5 }, 1.0)) as usize
            } else {
                16
            }
            .min(affordable)
            .max(16);
            let is_rough =
                (is_shown && evidence.error > LOG_ERROR && evidence.steps < affordable && weighed.len() <= 16)
                    || (shares[index] > 0.01 && evidence.r_hat > LARGEST_R_HAT);
            match evidence.steps {
                0 => least,
                _ if work > budget || clock.expired() || evidence.is_closed() => 0,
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
            .filter(|model| model.1 > 0)
            .for_each(|((_, evidence), steps)| evidence.extend(steps, clock));
    }
}

/// Prepares each possible graph's sampler, with latent labels that agree across graphs.
fn prepare<'a>(
    data: &'a Dataset,
    settings: &Settings,
    entries: Vec<Entry>,
    clock: Clock,
) -> Result<Vec<(Entry, Evidence<'a>)>> {
    clock.monitor.progress("Weighing models", 0.0);
    let starting = clock.share(0.3).in_turn(entries.len());
    let start = |(index, entry): (usize, &Entry)| {
        let prior = settings.parameter_prior(&data.variables, entry.prior)?;
        Evidence::new(
            data,
            &entry.dag,
            &Likelihood::new(prior, data.rows.arities.clone()),
            settings.seed,
            index,
            starting(),
        )
    };
    let started: Vec<_> = entries.par_iter().enumerate().map(start).collect::<Result<_>>()?;
    let anchoring = clock.share(0.1);
    let (mut weighed, mut reference, mut refusal) = (Vec::<(Entry, Evidence)>::new(), Reference::new(), None);
    for (entry, started) in entries.into_iter().zip(started) {
        match started {
            Ok(mut evidence) => {
                evidence.anchor(&mut reference, anchoring);
                weighed.push((entry, evidence));
            }
            Err(row) => refusal = refusal.or(Some(row)),
        }
    }
    if let Some(row) = refusal.filter(|_| weighed.is_empty()) {
        return Err(impossible(data, row));
    }
    // In rounds, so that graphs far below the best so far can be given up early.
    let (mut log_best, warming) = (f64::NEG_INFINITY, clock.share(0.5).in_turn(weighed.len()));
    for round in weighed.chunks_mut(16) {
        round.par_iter_mut().for_each(|(entry, evidence)| {
            evidence.warm_up(
                if entry.name.is_some() { f64::NEG_INFINITY } else { log_best - entry.log_prior - 8.0 },
                warming(),
            )
        });
        log_best = round
            .iter()
            .map(|(entry, evidence)| entry.log_prior + evidence.log_marginal_likelihood)
            .fold(log_best, f64::max);
    }
    Ok(weighed)
}

pub(super) fn weigh(problem: Problem, settings: &Settings, entries: Vec<Entry>, clock: Clock) -> Result<Outcome> {
    let (clock, tolerance) = (clock.share(0.8), settings.tolerance.unwrap_or(DEFAULT_TOLERANCE));
    let names: Vec<(Option<String>, Vec<NodeSet>, usize)> =
        entries.iter().map(|entry| (entry.name.clone(), entry.dag.clone(), entry.prior)).collect();
    let mut weighed: Vec<(Entry, Evidence)> = prepare(problem.data, settings, entries, clock)?;
    let key = |entry: &Entry| if entry.name.is_some() { entry.prior as u64 } else { Class::of(&entry.dag).key() };
    let mut groups: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
    weighed.iter().enumerate().for_each(|(index, model)| groups.entry(key(&model.0)).or_default().push(index));
    let (keys, groups): (Vec<u64>, Vec<Vec<usize>>) = groups.into_iter().unzip();
    let goal = if settings.seconds.is_some() && settings.tolerance.is_none() { 1e-5 } else { tolerance };
    let largest_error =
        refine(&mut weighed, &groups, goal, if settings.seconds.is_some() { f64::INFINITY } else { BUDGET }, clock);
    let (shares, log_total) = probabilities(&weighed);
    let (mut builder, mut orienter) = (Builder::default(), Orienter::new(problem.structure));
    let (mut models, mut draws) = (Vec::<Ranked>::new(), Weighted::new());
    let (mut batches, mut sample_size) = (Vec::new(), 0.0);
    let log_weight = |index: usize| weighed[index].0.log_prior + weighed[index].1.log_marginal_likelihood;
    for (&key, group) in keys.iter().zip(&groups) {
        let (log_group, top) = (
            log_sum_exp(group.iter().map(|&index| log_weight(index))),
            group[argmax(group.iter().map(|&index| log_weight(index)))],
        );
        let (mut members, mut best) = (Weighted::new(), 0);
        for &index in group {
            let (entry, evidence) = &weighed[index];
            let most = (4000.0 * (16.0 * shares[index]).max(4.0 / shares.len() as f64).min(1.0)) as usize;
            let graphs: Vec<u32> = evidence
                .draws(most.max(8))
                .map(|(batch, counts)| {
                    batches.push_mut((batch, builder.counted_graph(key, &entry.dag, entry.prior, counts), 1.0)).1
                })
                .collect();
            sample_size += graphs.len() as f64;
            best = if index == top { graphs[0] } else { best };
            members.extend(
                graphs.iter().map(|&graph| (graph, (log_weight(index) - log_group).exp() / graphs.len() as f64)),
            );
        }
        let ((probability, error), members) =
            (total(&weighed, &shares, |index| group.contains(&index)), Builder::merged(members));
        draws.extend(members.iter().map(|&(graph, share)| (graph, share * probability)));
        let (entry, evidence) = &weighed[top];
        let model = match entry.name {
            Some(_) => Ranked::listed(entry.name.clone(), best, members),
            None => Ranked::of_class(&orienter.members(&Class::of(&entry.dag)), &entry.dag, best, members),
        };
        models.push(Ranked {
            log_weight: log_group,
            probability: Some(probability),
            error: Some(error),
            log_marginal_likelihood: Some(evidence.log_marginal_likelihood),
            ..model
        });
    }
    // A listed model that the data rule out is still shown, with its prior tables.
    for (name, dag, prior) in names.into_iter().filter(|model| model.0.is_some() && !keys.contains(&(model.2 as u64))) {
        let graph = builder.counted_graph(prior as u64, &dag, prior, vec![Default::default(); dag.len()]);
        models.push(Ranked {
            log_weight: f64::MIN,
            probability: Some(0.0),
            error: Some(0.0),
            ..Ranked::listed(name, graph, vec![(graph, 1.0)])
        });
    }
    models.sort_by(|a, b| b.log_weight.total_cmp(&a.log_weight));
    let all_arcs: std::collections::BTreeSet<(usize, usize)> =
        weighed.iter().flat_map(|model| arcs(&model.0.dag)).collect();
    let estimate = |(from, to): (usize, usize)| {
        let (probability, error) = total(&weighed, &shares, |index| weighed[index].0.dag[to].contains(from));
        ArcEstimate { from, to, probability, error }
    };
    let r_hat =
        weighed.iter().zip(&shares).filter(|model| *model.1 > 0.01).map(|model| model.0.1.r_hat).fold(1.0, f64::max);
    let (converged, is_exact) =
        (largest_error <= tolerance && r_hat <= LARGEST_R_HAT, weighed.iter().all(|model| model.1.is_closed()));
    let sweeps = weighed.iter().map(|model| model.1.steps as u64).max().unwrap_or(0);
    let r_hat = Some(r_hat).filter(|r_hat| r_hat.is_finite() && !is_exact);
    let convergence = Convergence {
        converged,
        stop: why_stopped(converged, clock),
        by_model: true,
        largest_error,
        tolerance,
        r_hat,
        sweeps,
        effective_sample: None,
    };
    let (arcs, method) =
        (all_arcs.into_iter().map(estimate).collect(), if is_exact { Method::Exact } else { Method::Mcmc });
    let traces = if is_exact { Vec::new() } else { weighed[argmax(shares.iter().copied())].1.traces() };
    let chains = traces.into_iter().map(|trace| ChainRecord { trace, arcs: Vec::new() }).collect();
    let outcome = Outcome {
        chains,
        method,
        convergence,
        log_normaliser: Some(log_total),
        arcs,
        models,
        complete_to: f64::MAX,
        sample_size: if is_exact { 1e12 } else { sample_size },
        batches: if is_exact { Vec::new() } else { Builder::batches(batches) },
        draws: Builder::merged(draws),
        builder,
    };
    Ok(if settings.method == Method::Best { keep_best(outcome) } else { outcome })
}

fn keep_best(mut outcome: Outcome) -> Outcome {
    let best = Ranked { probability: None, error: None, ..outcome.models.swap_remove(0) };
    Outcome {
        method: Method::Best,
        log_normaliser: None,
        arcs: Vec::new(),
        draws: best.members.clone(),
        models: vec![best],
        ..outcome
    }
}
