//! The sampler, from its chains to a posterior.

use rayon::prelude::*;

use super::{Outcome, no_possible_graph, ranking, why_stopped};
use crate::error::Result;
use crate::graph::Class;
use crate::mcmc::{self, Options, Problem, Sample};
use crate::monitor::Clock;
use crate::posterior::{BATCHES_PER_CHAIN, Builder, Convergence, Method, Settings, Weighted};

pub(super) const DEFAULT_TOLERANCE: f64 = 0.01;

/// The work allowed by default: about a minute on one core, and more for wide tables and tight tolerances.
/// A table with very many gaps gets less, since its sweeps are so slow that the rest would seldom settle it.
fn budget(problem: Problem, settings: &Settings, tolerance: f64) -> f64 {
    let nodes = problem.structure.nodes() as f64;
    let usual = if problem.data.missing_cells() > 10_000 { 1e10 + 1e6 * nodes * nodes } else { 4e10 + 3e8 * nodes };
    if settings.seconds.is_some() {
        f64::INFINITY
    } else {
        usual * (DEFAULT_TOLERANCE / tolerance).powi(2).clamp(1.0, 100.0) * (settings.chains as f64 / 4.0).max(1.0)
    }
}

/// With `gives_up`, it ends without converging as soon as the chains are seen to be in different modes.
pub(super) fn sample(problem: Problem, settings: &Settings, gives_up: bool, clock: Clock) -> Result<Outcome> {
    let tolerance = settings.tolerance.unwrap_or(DEFAULT_TOLERANCE);
    let spend_all = settings.seconds.is_some() && settings.tolerance.is_none();
    let options = Options {
        chains: settings.chains,
        seed: settings.seed,
        tolerance,
        spend_all,
        gives_up,
        budget: budget(problem, settings, tolerance),
    };
    // The rest of the time is for the window, the counts and the caller's output.
    let sampling_clock = clock.share(clock.seconds_left().map_or(1.0, |left| (1.0 - 0.25 / left).clamp(0.75, 0.97)));
    let mut sampled = mcmc::sample(problem, options, sampling_clock)?;
    let convergence = Convergence {
        converged: sampled.converged,
        stop: why_stopped(sampled.converged, sampling_clock),
        largest_error: sampled.arcs.iter().map(|arc| arc.error).fold(0.0, f64::max),
        tolerance,
        r_hat: Some(sampled.r_hat).filter(|r_hat| r_hat.is_finite()),
        sweeps: sampled.sweeps,
        ..Convergence::finished()
    };
    clock.monitor.progress("Collecting Occam's window", 0.0);
    let keys: Vec<Vec<u64>> = sampled
        .chains
        .par_iter()
        .map(|chain| chain.iter().map(|sample| Class::of(&sample.graph).key()).collect())
        .collect();
    let keys: Vec<&[u64]> = keys.iter().map(Vec::as_slice).collect();
    let chains = std::mem::take(&mut sampled.records);
    let mut builder = Builder::new(sampled.tables.clone());
    let counts: Vec<_> = sampled.chains.iter_mut().flatten().map(|sample| std::mem::take(&mut sample.counts)).collect();
    let store = |((sample, &key), counts): ((&Sample, &u64), _)| match problem.gaps {
        Some(_) => (builder.counted_graph(key, &sample.graph, 0, counts), 1.0),
        None => (builder.graph(key, &sample.graph, 0), 1.0),
    };
    let samples = sampled.chains.iter().flatten().zip(keys.iter().copied().flatten()).zip(counts);
    let by_score = || ranking::by_score(problem, &sampled, &keys, settings, clock.share(0.3));
    let (draws, searched): (Weighted, _) =
        rayon::join(|| samples.map(store).collect(), || problem.gaps.is_none().then(by_score));
    let (models, complete_to, log_normaliser) = problem
        .gaps
        .and_then(|_| ranking::by_visits(&sampled, &keys, &draws, settings))
        .unwrap_or_else(|| searched.unwrap_or_else(by_score)(&mut builder));
    if models.is_empty() {
        return Err(no_possible_graph());
    }
    Ok(Outcome {
        method: Method::Mcmc,
        convergence,
        log_normaliser,
        arcs: sampled.arcs,
        chains,
        models,
        complete_to,
        sample_size: draws.len() as f64,
        batches: Builder::batches(
            draws
                .iter()
                .enumerate()
                .map(|(index, &(graph, weight))| (index * BATCHES_PER_CHAIN / keys[0].len(), graph, weight))
                .collect(),
        ),
        draws: Builder::merged(draws),
        builder,
    })
}
