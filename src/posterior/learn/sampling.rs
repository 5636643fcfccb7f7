//! The sampler, from its chains to a posterior.

use rayon::prelude::*;

use super::{Job, no_possible_graph, visits};
use crate::error::Result;
use crate::math::BATCHES_PER_CHAIN;
use crate::monitor::Clock;
use crate::posterior::builder::Draw;
use crate::posterior::convergence::Convergence;
use crate::posterior::outcome::Outcome;
use crate::spec::Method;
use crate::structure::{ChainOptions, Sample, run_chains};

pub(crate) const DEFAULT_TOLERANCE: f64 = 0.01;
/// With regressions, a looser tolerance than this also lowers the budget.
const ROUGH_TOLERANCE: f64 = 0.05;

/// The work allowed by default: about a minute on one core, and more for wide tables and tight tolerances.
/// A table with very many gaps gets less, since its sweeps are so slow that the rest would seldom settle it.
fn budget(Job { data, settings, schema, .. }: Job, tolerance: f64) -> f64 {
    let nodes = data.variables.len() as f64;
    let usual = if data.missing_cells() > 10_000 { 1e10 + 1e6 * nodes * nodes } else { 4e10 + 3e8 * nodes };
    let usual = if schema.is_some() { usual * (ROUGH_TOLERANCE / tolerance).powi(2).min(1.0) } else { usual };
    if settings.seconds.is_some() {
        f64::INFINITY
    } else {
        usual * (DEFAULT_TOLERANCE / tolerance).powi(2).clamp(1.0, 100.0) * (settings.chains as f64 / 4.0).max(1.0)
    }
}

/// With `gives_up`, it ends without converging as soon as the chains are seen to be in different modes.
pub(super) fn sample(job: Job, gives_up: bool, clock: Clock) -> Result<Outcome> {
    let (settings, tolerance) = (job.settings, job.settings.tolerance.unwrap_or(DEFAULT_TOLERANCE));
    let spend_all = settings.seconds.is_some() && settings.tolerance.is_none();
    let options = ChainOptions {
        chains: settings.chains,
        seed: settings.seed,
        tolerance,
        spend_all,
        gives_up,
        is_redirected: job.is_redirected(),
        patience: if job.schema.is_some() { (DEFAULT_TOLERANCE / tolerance).powi(2).min(1.0) } else { 1.0 },
        budget: budget(job, tolerance),
    };
    // The rest of the time is for the window, the counts and the caller's output.
    let sampling_clock = clock.share(clock.seconds_left().map_or(1.0, |left| (1.0 - 0.25 / left).clamp(0.75, 0.97)));
    let mut sampled = run_chains(&job.target(), job.starts, options, sampling_clock)?;
    let convergence = Convergence::sampled(sampled.diagnosis, tolerance, sampled.sweeps, sampling_clock);
    clock.monitor.progress("Collecting Occam's window", 0.0);
    let keys: Vec<Vec<u64>> = sampled
        .chains
        .par_iter()
        .map(|chain| chain.iter().map(|sample| job.spec.structure.class_of(&sample.graph).key()).collect())
        .collect();
    let keys: Vec<&[u64]> = keys.iter().map(Vec::as_slice).collect();
    let mut builder = job.builder(&sampled.fillings);
    let statistics = Vec::from_iter(sampled.chains.iter_mut().flatten().map(|sample| sample.statistics.take()));
    let store = |((sample, &key), statistics): ((&Sample, &u64), _)| match statistics {
        Some(statistics) => builder.drawn_graph(key, &sample.graph, 0, statistics),
        None => builder.graph(key, &sample.graph, 0),
    };
    let samples = sampled.chains.iter().flatten().zip(keys.iter().copied().flatten()).zip(statistics);
    let by_score = || visits::by_score(job, &sampled, &keys, clock.share(0.3));
    let (graphs, searched): (Vec<u32>, _) =
        rayon::join(|| samples.map(store).collect(), || job.gaps.is_none().then(by_score));
    let by_visits = job.gaps.and_then(|_| visits::by_visits(job, &sampled, &keys, &graphs));
    let (ranking, log_normaliser) =
        by_visits.map_or_else(|| searched.unwrap_or_else(by_score)(&mut builder), |ranking| (ranking, None));
    if ranking.models.is_empty() {
        return Err(no_possible_graph());
    }
    let batches = graphs.iter().enumerate().map(|(index, &graph)| (index * BATCHES_PER_CHAIN / keys[0].len(), graph));
    let draws = Draw::merged(graphs.iter().map(|&graph| Draw { graph, weight: 1.0 }));
    Ok(Outcome {
        log_normaliser,
        arcs: sampled.arcs,
        chains: sampled.records,
        sample_size: graphs.len() as f64,
        batches: Draw::batches(batches.collect()),
        ..Outcome::new(Method::Mcmc, convergence, builder, ranking, draws)
    })
}
