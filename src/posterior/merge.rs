//! Pools runs of one table that were made with different seeds.

use std::collections::BTreeMap;

use super::builder::{Builder, Draw, Spare};
use super::convergence::Convergence;
use super::findings::{Findings, Posterior};
use super::outcome::Outcome;
use super::ranking::{Ranked, Ranking};
use crate::data::Variable;
use crate::error::Result;
use crate::family::Fitted;
use crate::math::{Diagnosis, log_sum_exp, normalise, r_hat};
use crate::monitor::Clock;
use crate::spec::{Method, Settings};
use crate::structure::{ArcEstimate, ChainRecord, largest_error};

fn check(runs: &[&Posterior]) -> Result<()> {
    let refuse = |index: usize, cause: &str| Err(fault!(Input, "run {} cannot be merged: {cause}", index + 1));
    let model = |run: &Posterior| Settings {
        seed: 0,
        seconds: None,
        tolerance: None,
        chains: 1,
        method: run.method,
        ..run.settings.clone()
    };
    let coding = |variable: &Variable| Variable { decimal: None, unit: None, ..variable.clone() };
    let mut seeds = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        if !run.variables.iter().map(coding).eq(runs[0].variables.iter().map(coding))
            || run.fingerprint != runs[0].fingerprint
            || run.collection != runs[0].collection
        {
            return refuse(index, "it is of another table than the first, or of one read differently");
        } else if model(run) != model(runs[0]) {
            return refuse(
                index,
                "its settings differ from the first's in more than the seed, chains, time limit and tolerance",
            );
        } else if run.method == Method::Best || run.convergence.effective_sample.is_some() || run.population.is_some() {
            return refuse(
                index,
                "it was made by the search for the best network, from lists or by update, and has no chains to pool",
            );
        } else if let Some(seed) = run.seeds.iter().find(|seed| seeds.contains(*seed)) {
            return refuse(
                index,
                &format!("it repeats the seed {seed}, so it would count the same draws twice; give each run its own"),
            );
        }
        seeds.extend(&run.seeds);
    }
    if runs.len() < 2 { Err(fault!(Settings, "give at least two runs to merge")) } else { Ok(()) }
}

/// The weighted mean of (weight, estimate, error) from each run. Its error is the larger of what
/// the runs' own errors imply and what their disagreement does.
fn pooled(estimates: impl Iterator<Item = [f64; 3]> + Clone) -> (f64, f64) {
    let mean: f64 = estimates.clone().map(|[weight, value, _]| weight * value).sum();
    let squares: f64 = estimates.clone().map(|estimate| estimate[0].powi(2)).sum();
    let within: f64 = estimates.clone().map(|[weight, _, error]| (weight * error).powi(2)).sum();
    let between = estimates.map(|[weight, value, _]| weight * (value - mean).powi(2)).sum::<f64>() * squares
        / (1.0 - squares).max(1e-9);
    // Two or three runs measure their own spread poorly, so it counts only beyond what chance explains.
    (mean.min(1.0), if between > 4.0 * within { between } else { within }.sqrt())
}

fn pool_arcs(runs: &[&Posterior], weights: &[f64]) -> (Vec<ArcEstimate>, Vec<ChainRecord>) {
    let mut places: BTreeMap<(usize, usize), Vec<Option<usize>>> = BTreeMap::new();
    for (index, run) in runs.iter().enumerate() {
        run.arcs.iter().enumerate().for_each(|(place, arc)| {
            places.entry((arc.from, arc.to)).or_insert(vec![None; runs.len()])[index] = Some(place)
        });
    }
    let estimate = |(&(from, to), places): (&(usize, usize), &Vec<Option<usize>>)| {
        let own = |((run, &weight), place): ((&&Posterior, &f64), &Option<usize>)| {
            place.map_or([weight, 0.0, 0.0], |place| [weight, run.arcs[place].probability, run.arcs[place].error])
        };
        let (probability, error) = pooled(runs.iter().zip(weights).zip(places).map(own));
        ArcEstimate { from, to, probability, error }
    };
    let length = runs.iter().flat_map(|run| &run.chains).map(|chain| chain.trace.len()).min().unwrap_or(0);
    let record = |index: usize, chain: &ChainRecord| ChainRecord {
        trace: (0..length).map(|step| chain.trace[step * chain.trace.len() / length]).collect(),
        arcs: places
            .values()
            .filter(|_| !chain.arcs.is_empty())
            .map(|places| places[index].and_then(|place| chain.arcs.get(place).copied()).unwrap_or(0.0))
            .collect(),
    };
    let chains = runs.iter().enumerate().flat_map(|(index, run)| run.chains.iter().map(move |chain| (index, chain)));
    (places.iter().map(estimate).collect(), chains.map(|(index, chain)| record(index, chain)).collect())
}

/// One model from its versions in the runs, which are `None` where a run did not list it.
fn pool_model(runs: &[&Posterior], weights: &[f64], versions: &[Option<Ranked>]) -> Ranked {
    let (listed, is_resolved) = (|| versions.iter().flatten(), runs.iter().all(|run| run.has_model_weights()));
    let (first, by_score) = (listed().next().expect("some run lists it"), runs[0].is_complete());
    let own = |((run, &weight), version): ((&&Posterior, &f64), &Option<Ranked>)| {
        // Each run's surrogate scores have a scale of their own, so only a model's share of that run's list can be pooled.
        let share =
            |model: &Ranked| (model.log_weight - log_sum_exp(run.models.iter().map(|model| model.log_weight))).exp();
        let probability = match version {
            _ if by_score => run.log_normaliser.map(|total| (first.log_weight - total).exp()),
            Some(model) if is_resolved => model.probability.or(Some(model.log_weight.exp())),
            version => version.as_ref().map(share),
        };
        [weight, probability.unwrap_or(0.0), version.as_ref().and_then(|model| model.error).unwrap_or(0.0)]
    };
    let (probability, error) = pooled(runs.iter().zip(weights).zip(versions).map(own));
    let is_known = match by_score {
        true => runs.iter().all(|run| run.log_normaliser.is_some()),
        false => is_resolved && listed().any(|model| model.probability.is_some()),
    };
    let scores: Option<f64> = listed().map(|model| model.log_marginal_likelihood).sum();
    Ranked {
        log_weight: if by_score { first.log_weight } else { probability.ln() },
        log_marginal_likelihood: scores.map(|sum| sum / listed().count() as f64),
        members: Draw::merged(listed().flat_map(|model| model.members.iter().copied())),
        ..first.clone().estimated(is_known.then_some((probability, error)))
    }
}

fn pool_convergence(
    runs: &[&Posterior],
    models: &[Ranked],
    arcs: &[ArcEstimate],
    chains: &[ChainRecord],
) -> Convergence {
    let (all, by_model) = (|| runs.iter().map(|run| &run.convergence), runs[0].convergence.by_model);
    let traces = Vec::from_iter(chains.iter().map(|chain| chain.trace.clone()));
    // Graph by graph, each run traces along an axis of its own, so only its own R-hat has a meaning.
    let (error, r_hat) = match by_model {
        true => (
            models.iter().filter_map(|model| model.error).fold(0.0, f64::max),
            all().filter_map(|own| own.r_hat).reduce(f64::max),
        ),
        false => (largest_error(arcs), (!chains.is_empty()).then(|| r_hat(&traces))),
    };
    let (tolerance, sweeps) =
        (all().map(|own| own.tolerance).fold(f64::MAX, f64::min), all().map(|own| own.sweeps).min().unwrap_or(0));
    let diagnosis = Diagnosis { error, r_hat, is_long_enough: sweeps >= 100 };
    match runs[0].method {
        Method::Exact => runs[0].convergence.clone(),
        _ => Convergence { by_model, ..Convergence::sampled(diagnosis, tolerance, sweeps, Clock::unlimited()) },
    }
}

/// Pools runs of the same table and settings, and recomputes the diagnostics across them.
pub fn merge(runs: &[&Posterior]) -> Result<Posterior> {
    check(runs)?;
    // Ties and rounding then cannot depend on the order given.
    let mut runs = runs.to_vec();
    runs.sort_by_key(|run| run.seeds.iter().min());
    let effort = |run: &&Posterior| (run.convergence.sweeps.max(1) * run.chains.len().max(1) as u64) as f64;
    let (first, mut weights) = (runs[0], Vec::from_iter(runs.iter().map(effort)));
    normalise(&mut weights);
    let (mut builder, mut draws, mut batches, mut found) =
        (Builder::default(), Vec::new(), Vec::new(), BTreeMap::new());
    let (mut directions, mut spares) = (BTreeMap::<u64, Vec<Draw>>::new(), Vec::new());
    for (index, (run, &weight)) in runs.iter().zip(&weights).enumerate() {
        let copy = |graph: u32| builder.copied_graph(run.model_key(graph), &Vec::from_iter(run.families_of(graph)));
        let numbers: Vec<u32> = (0..run.graphs.len() as u32).map(copy).collect();
        let renumbered = |draw: &Draw| Draw { graph: numbers[draw.graph as usize], weight: draw.weight * weight };
        draws.extend(run.draws.iter().map(renumbered));
        spares.extend(
            run.spares.iter().filter(|_| index == 0).map(|own| Spare { graph: numbers[own.graph as usize], ..*own }),
        );
        for members in &run.directions {
            directions.entry(run.model_key(members[0].graph)).or_default().extend(members.iter().map(renumbered));
        }
        let renumber = |&(graph, share): &(u32, f32)| (numbers[graph as usize], share * weight as f32);
        batches.extend(run.batches.iter().map(|batch| batch.iter().map(renumber).collect()));
        for model in &run.models {
            let (best, members) = (numbers[model.best as usize], model.members.iter().map(renumbered).collect());
            let versions = found.entry(run.model_key(model.best)).or_insert(vec![None; runs.len()]);
            versions[index] = Some(Ranked { best, members, ..model.clone() });
        }
    }
    let models =
        found.values().map(|versions| pool_model(&runs, &weights, versions)).map(|model| (model.log_weight, model));
    let searched_to = runs.iter().map(|run| run.complete_to).fold(f64::MAX, f64::min);
    let (ranking, (arcs, chains)) =
        (Ranking::new(models.collect(), usize::MAX, searched_to, |model| model), pool_arcs(&runs, &weights));
    let convergence = pool_convergence(&runs, &ranking.models, &arcs, &chains);
    // Each run's estimate of 1/Z is unbiased. With exact scores, it gives a probability to models that the run did not list.
    let inverses: Option<Vec<f64>> =
        runs.iter().zip(&weights).map(|(run, weight)| Some(weight.ln() - run.log_normaliser?)).collect();
    let outcome = Outcome {
        log_normaliser: inverses.map(|inverses| -log_sum_exp(inverses.into_iter())),
        sample_size: runs.iter().map(|run| run.sample_size).sum(),
        batches: if runs.iter().any(|run| run.batches.is_empty()) { Vec::new() } else { batches },
        arcs,
        chains,
        spares,
        ..Outcome::new(first.method, convergence, builder, ranking, Draw::merged(draws))
    };
    let chains = runs.iter().map(|run| run.settings.chains).sum::<usize>().min(256);
    let mut findings = outcome.findings(&first.variables, &Settings { chains, ..first.settings.clone() });
    let name = |family: &Fitted| (family.child, family.parents.clone(), family.prior, family.completion);
    let fitted = runs.iter().flat_map(|run| &run.families).filter(|family| family.regression.is_some());
    let regressions = BTreeMap::from_iter(fitted.map(|family| (name(family), &family.regression)));
    findings
        .families
        .iter_mut()
        .for_each(|family| family.regression = regressions.get(&name(family)).and_then(|&own| own.clone()));
    (findings.encodings, findings.directions) =
        (first.encodings.clone(), directions.into_values().map(Draw::merged).collect());
    findings.directions.sort_by_key(|members| findings.graphs[members[0].graph as usize].group);
    findings.thinned_weight =
        runs.iter().zip(&weights).map(|(run, weight)| weight * run.thinned_weight).fold(0.0, f64::max);
    (findings.collection, findings.crude) = (first.collection.clone(), first.crude.clone());
    let Findings { rows, missing_cells, fingerprint, .. } = **first;
    let seeds = runs.iter().flat_map(|run| run.seeds.clone()).collect();
    Ok(Posterior::new(Findings { rows, missing_cells, fingerprint, seeds, ..findings }, first.spec.clone()))
}
