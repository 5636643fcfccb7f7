//! Pools runs of one table that were made with different seeds.

use std::collections::BTreeMap;

use crate::dataset::Variable;
use crate::diagnostics::{LARGEST_R_HAT, r_hat};
use crate::error::{Error, Result};
use crate::math::log_sum_exp;
use crate::mcmc::{ArcEstimate, ChainRecord};
use crate::posterior::{Builder, Convergence, Method, Posterior, Ranked, Settings, Stop, Weighted};

fn check(runs: &[&Posterior]) -> Result<()> {
    let refuse = |index: usize, cause: &str| Err(Error::Input(format!("run {} cannot be merged: {cause}", index + 1)));
    let model = |run: &Posterior| Settings {
        seed: 0,
        seconds: None,
        tolerance: None,
        chains: 1,
        method: run.method,
        ..run.settings.clone()
    };
    let coding = |variable: &Variable| Variable { decimal: None, ..variable.clone() };
    let mut seeds = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        if !run.variables.iter().map(coding).eq(runs[0].variables.iter().map(coding))
            || run.fingerprint != runs[0].fingerprint
        {
            return refuse(index, "it is of another table than the first, or of one read differently");
        } else if model(run) != model(runs[0]) {
            return refuse(
                index,
                "its settings differ from the first's; only --seed, --chains, --seconds and --tolerance may",
            );
        } else if run.method == Method::Best || run.convergence.effective_sample.is_some() {
            return refuse(index, "it was made by --method best or by update, and has no chains to pool");
        } else if let Some(seed) = run.seeds.iter().find(|seed| seeds.contains(*seed)) {
            return refuse(
                index,
                &format!(
                    "it repeats the seed {seed}, so it would count the same draws twice; give each run its own --seed"
                ),
            );
        }
        seeds.extend(&run.seeds);
    }
    if runs.len() < 2 { Err(Error::Settings("give at least two runs to merge".into())) } else { Ok(()) }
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

/// Pools runs of the same table and settings, and recomputes the diagnostics across them.
pub fn merge(runs: &[&Posterior]) -> Result<Posterior> {
    check(runs)?;
    // Ties and rounding then cannot depend on the order given.
    let mut runs = runs.to_vec();
    runs.sort_by_key(|run| run.seeds.iter().min());
    let (runs, first, mut batches) = (runs.as_slice(), runs[0], Vec::new());
    let effort = |run: &&Posterior| (run.convergence.sweeps.max(1) * run.chains.len().max(1) as u64) as f64;
    let weights: Vec<f64> = runs.iter().map(|run| effort(run) / runs.iter().map(effort).sum::<f64>()).collect();
    let (mut builder, mut draws, mut found) =
        (Builder::default(), Weighted::new(), BTreeMap::<u64, Vec<(usize, Ranked)>>::new());
    for (index, run) in runs.iter().enumerate() {
        let copy = |graph: u32| {
            let families = run.graphs[graph as usize].families.iter().map(|&family| &run.families[family as usize]);
            builder.counted_graph(
                run.model_key(graph),
                &run.parents(graph),
                families.clone().map(|family| family.prior).max().unwrap_or(0),
                families.map(|family| family.counts.clone()).collect(),
            )
        };
        let numbers: Vec<u32> = (0..run.graphs.len() as u32).map(copy).collect();
        let renumbered = |graphs: &Weighted| {
            graphs
                .iter()
                .map(|&(graph, weight)| (numbers[graph as usize], weight * weights[index]))
                .collect::<Weighted>()
        };
        draws.extend(renumbered(&run.draws));
        let renumber = |&(graph, share): &(u32, f32)| (numbers[graph as usize], share * weights[index] as f32);
        batches.extend(run.batches.iter().map(|batch| batch.iter().map(renumber).collect()));
        for model in &run.models {
            found.entry(run.model_key(model.best)).or_default().push((
                index,
                Ranked { best: numbers[model.best as usize], members: renumbered(&model.members), ..model.clone() },
            ));
        }
    }
    // Each run's estimate of 1/Z is unbiased. With exact scores, it gives a probability to models that the run did not list.
    let inverses: Option<Vec<f64>> =
        runs.iter().zip(&weights).map(|(run, weight)| Some(weight.ln() - run.log_normaliser?)).collect();
    let log_normaliser = inverses.map(|inverses| -log_sum_exp(inverses.into_iter()));
    // Each run's surrogate scores have a scale of their own, so only a model's share of that run's list can be pooled.
    let (by_score, is_resolved) = (first.is_complete(), runs.iter().all(|run| run.has_model_weights()));
    let log_listed =
        |run: &&Posterior| if is_resolved { 0.0 } else { log_sum_exp(run.models.iter().map(|model| model.log_weight)) };
    let log_listed: Vec<f64> = runs.iter().map(log_listed).collect();
    let pool = |versions: Vec<(usize, Ranked)>| {
        let own = |index: usize| {
            let (run, listed) =
                (runs[index], versions.iter().find(|version| version.0 == index).map(|version| &version.1));
            let probability = if by_score {
                run.log_normaliser.map(|total| (versions[0].1.log_weight - total).exp())
            } else {
                listed.map(|model| {
                    model.probability.filter(|_| is_resolved).unwrap_or((model.log_weight - log_listed[index]).exp())
                })
            };
            [weights[index], probability.unwrap_or(0.0), listed.and_then(|model| model.error).unwrap_or(0.0)]
        };
        let (probability, error) = pooled((0..runs.len()).map(own));
        let is_known = if by_score {
            log_normaliser.is_some()
        } else {
            is_resolved && versions.iter().any(|version| version.1.probability.is_some())
        };
        let scores: Option<Vec<f64>> = versions.iter().map(|version| version.1.log_marginal_likelihood).collect();
        let members = Builder::merged(versions.iter().flat_map(|version| version.1.members.iter().copied()).collect());
        let log_weight = if by_score { versions[0].1.log_weight } else { probability.ln().max(f64::MIN) };
        let log_marginal_likelihood = scores.map(|scores| scores.iter().sum::<f64>() / scores.len() as f64);
        Ranked {
            log_weight,
            probability: is_known.then_some(probability),
            error: is_known.then_some(error),
            log_marginal_likelihood,
            members,
            ..versions[0].1.clone()
        }
    };
    let mut models: Vec<Ranked> = found.into_values().map(pool).collect();
    models.sort_by(|a, b| b.log_weight.total_cmp(&a.log_weight));
    let ((arcs, chains), (graphs, families)) = (pool_arcs(runs, &weights), builder.finish());
    let Convergence { by_model, .. } = first.convergence;
    let errors = if by_model {
        models.iter().filter_map(|model| model.error).collect()
    } else {
        arcs.iter().map(|arc| arc.error).collect::<Vec<_>>()
    };
    // Graph by graph, each run traces along an axis of its own, so only its own R-hat has a meaning.
    let across =
        || (!chains.is_empty()).then(|| r_hat(&chains.iter().map(|chain| chain.trace.clone()).collect::<Vec<_>>()));
    let r_hat = if by_model { runs.iter().filter_map(|run| run.convergence.r_hat).reduce(f64::max) } else { across() };
    let (largest_error, tolerance) = (
        errors.into_iter().fold(0.0, f64::max),
        runs.iter().map(|run| run.convergence.tolerance).fold(f64::MAX, f64::min),
    );
    let sweeps = runs.iter().map(|run| run.convergence.sweeps).min().unwrap_or(0);
    let converged = if first.method == Method::Exact {
        first.convergence.converged
    } else {
        largest_error <= tolerance && r_hat.is_none_or(|r_hat| r_hat <= LARGEST_R_HAT) && sweeps >= 100
    };
    let stop = if converged { Stop::Done } else { Stop::Budget };
    Ok(Posterior {
        settings: Settings {
            chains: runs.iter().map(|run| run.settings.chains).sum::<usize>().min(256),
            ..first.settings.clone()
        },
        convergence: Convergence {
            converged,
            stop,
            by_model,
            largest_error,
            tolerance,
            r_hat: r_hat.filter(|r_hat| r_hat.is_finite()),
            sweeps,
            effective_sample: None,
        },
        seeds: runs.iter().flat_map(|run| run.seeds.iter().copied()).collect(),
        sample_size: runs.iter().map(|run| run.sample_size).sum(),
        complete_to: runs.iter().map(|run| run.complete_to).fold(f64::MAX, f64::min),
        draws: Builder::merged(draws),
        variables: first.variables.clone(),
        log_normaliser,
        arcs,
        chains,
        models,
        graphs,
        families,
        batches: if runs.iter().any(|run| run.batches.is_empty()) { Vec::new() } else { batches },
        reweighting: None,
        ..*first
    })
}
