//! The sampler and the best-network search, from their graphs to ranked models.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Outcome, SPARE_MODELS, SPARE_RATIO, why_stopped};
use crate::diagnostics::standard_error;
use crate::error::{Error, Result};
use crate::graph::{Class, Orienter};
use crate::math::{argmax, stream};
use crate::mcmc::{self, Options, Problem, Sample, Sampled};
use crate::monitor::Clock;
use crate::posterior::{Builder, Classes, Convergence, Method, Ranked, Settings, Weighted};
use crate::search::Effort;

const DEFAULT_TOLERANCE: f64 = 0.01;
/// A share of the posterior is resolved if it has this many visits, and an error below a third of it.
const LEAST_VISITS: usize = 20;

/// The share of the samples that pass a test, and its standard error.
fn share(keys: &[&[u64]], test: impl Fn(u64) -> bool) -> (f64, f64) {
    let size = keys[0].len().div_ceil(64);
    let mean = |batch: &[u64]| batch.iter().filter(|&&key| test(key)).count() as f64 / batch.len() as f64;
    let batches: Vec<Vec<f64>> = keys.iter().map(|chain| chain.chunks_exact(size).map(mean).collect()).collect();
    (keys.iter().map(|chain| mean(chain)).sum::<f64>() / keys.len() as f64, standard_error(&batches))
}

fn resolved(keys: &[&[u64]], (share, error): (f64, f64)) -> bool {
    share * (keys.len() * keys[0].len()) as f64 >= LEAST_VISITS as f64 && 3.0 * error < share
}

/// The work allowed by default: about a minute on one core, and more for wide tables and tight tolerances.
/// With very many gaps sweeps are so slow that a minute seldom settles what a third of one does not.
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
    let store = |(sample, &key): (&mut Sample, &u64)| match problem.gaps {
        Some(_) => (builder.counted_graph(key, &sample.graph, 0, std::mem::take(&mut sample.counts)), 1.0),
        None => (builder.graph(key, &sample.graph, 0), 1.0),
    };
    let draws: Weighted = sampled.chains.iter_mut().flatten().zip(keys.iter().copied().flatten()).map(store).collect();
    let by_visits = problem.gaps.and_then(|_| rank_by_visits(&sampled, &keys, &draws, settings));
    let (models, complete_to, log_normaliser) =
        by_visits.unwrap_or_else(|| rank_by_score(problem, &sampled, &keys, settings, &mut builder, clock.share(0.3)));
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
        draws: Builder::merged(draws),
        builder,
    })
}

fn no_possible_graph() -> Error {
    Error::Input(
        "the search found no graph under which the table is possible; relax the probabilities fixed at 0 or 1".into(),
    )
}

type Ranking = (Vec<Ranked>, f64, Option<f64>);

fn rank_by_score(
    problem: Problem,
    sampled: &Sampled,
    keys: &[&[u64]],
    settings: &Settings,
    builder: &mut Builder,
    clock: Clock,
) -> Ranking {
    let nodes = problem.structure.nodes();
    let steps = (400_000 / nodes).clamp(300, 30_000);
    let mut classes = Classes::new(&sampled.scorer, settings.seed, settings.window.max(SPARE_RATIO));
    sampled.starts.iter().for_each(|dag| classes.add(dag));
    let search_from = |classes: &mut Classes, part: std::ops::Range<usize>| {
        let mut visits: FxHashMap<u64, usize> = FxHashMap::default();
        for (sample, key) in sampled
            .chains
            .iter()
            .zip(keys)
            .flat_map(|(chain, keys)| chain[part.clone()].iter().zip(&keys[part.clone()]))
        {
            match *visits.entry(*key).and_modify(|visits| *visits += 1).or_default() {
                0 if !classes.contains(*key) && problem.gaps.is_none() => {
                    classes.suggest(&sample.graph, sample.log_weight)
                }
                4 => classes.add(&sample.graph),
                _ => {}
            }
        }
        classes.explore(settings.window, steps, clock)
    };
    // The classes whose share of the visits gives the normalising constant are chosen without those visits.
    let early = keys[0].len() / 4;
    search_from(&mut classes, 0..early);
    let later: Vec<&[u64]> = keys.iter().map(|keys| &keys[early..]).collect();
    let (held, error) = share(&later, |key| classes.contains(key));
    let log_normaliser =
        (problem.gaps.is_none() && resolved(&later, (held, error))).then(|| classes.log_total() - held.ln());
    let mut complete_to = search_from(&mut classes, early..keys[0].len());
    if complete_to >= settings.window {
        complete_to = complete_to.max(classes.explore(SPARE_RATIO, steps / 5, clock));
    }
    let log_normaliser = log_normaliser.map(|estimate| estimate.max(classes.log_total()));
    let most =
        classes.count_within(settings.window).max(SPARE_MODELS * 12 / nodes.max(12)).min((20_000 / nodes).max(30));
    let (mut models, reach) = classes.ranked(settings.window.max(SPARE_RATIO), most, builder);
    for model in &mut models {
        model.probability = log_normaliser.map(|total| (model.log_weight - total).exp());
        model.error = model.probability.map(|probability| probability * error / held);
        model.log_marginal_likelihood.take_if(|_| problem.gaps.is_some());
    }
    (models, complete_to.min(reach), log_normaliser)
}

/// With missing cells a class has no exact score, so visits rank the classes if they can resolve the best.
fn rank_by_visits(sampled: &Sampled, keys: &[&[u64]], draws: &Weighted, settings: &Settings) -> Option<Ranking> {
    let mut visits: Vec<(u64, usize)> = keys.iter().copied().flatten().copied().zip(0..).collect();
    visits.sort_unstable();
    let mut classes: Vec<&[(u64, usize)]> = visits.chunk_by(|a, b| a.0 == b.0).collect();
    classes.sort_by_key(|visits| std::cmp::Reverse(visits.len()));
    let top = classes[0].len() as f64;
    let kept = classes
        .iter()
        .take_while(|visits| visits.len() as f64 >= (top / settings.window.max(SPARE_RATIO)).max(3.0))
        .count()
        .clamp(1, 1000);
    let samples: Vec<&Sample> = sampled.chains.iter().flatten().collect();
    let mut orienter = Orienter::new(sampled.scorer.structure);
    let rank = |visits: &&[(u64, usize)]| {
        let best = visits[argmax(visits.iter().map(|visit| samples[visit.1].log_weight))].1;
        let members = Builder::merged(visits.iter().map(|visit| draws[visit.1]).collect());
        let (probability, error) = share(keys, |key| key == visits[0].0);
        let known = resolved(keys, (probability, error));
        let model = Ranked::of_class(
            &orienter.members(&Class::of(&samples[best].graph)),
            &samples[best].graph,
            draws[best].0,
            members,
        );
        Ranked {
            log_weight: probability.ln(),
            probability: known.then_some(probability),
            error: known.then_some(error),
            ..model
        }
    };
    let mut models: Vec<Ranked> = classes[..kept].iter().map(rank).collect();
    models.sort_by(|a, b| b.log_weight.total_cmp(&a.log_weight));
    let complete_to = top / classes.get(kept).map_or(1.0, |visits| visits.len() as f64 + 1.0);
    models[0].probability.is_some().then_some((models, complete_to, None))
}

pub(super) fn best(problem: Problem, settings: &Settings, clock: Clock) -> Result<Outcome> {
    let nodes = problem.structure.nodes() as f64;
    let effort = match settings.seconds {
        Some(_) => {
            Effort { patience: 200.0, work: f64::INFINITY, stall: f64::INFINITY, interactions: 100.0, wander: 3.0 }
        }
        None => Effort {
            patience: 6.0,
            work: 4e8 + 3.5e6 * nodes,
            stall: 1.5e7 + 1e5 * nodes,
            interactions: 5.0,
            wander: 0.0,
        },
    };
    let search_clock = clock.share(0.9);
    let (scorer, mut starts) = mcmc::starts(problem, 1, effort, settings.seed, search_clock)?;
    let (start, mut tables) = (&mut starts[0], vec![scorer.rows.clone()]);
    if let Some(completion) = &mut start.completion {
        let mut random = stream(settings.seed, "best", 0);
        tables = vec![completion.gaps.completed(&completion.rows)];
        for _ in (0..16).take_while(|_| !clock.expired()) {
            (0..3).try_for_each(|_| completion.redraw(&start.found.graph, &mut random))?;
            tables.push(completion.gaps.completed(&completion.rows));
        }
    }
    let (mut builder, mut classes) = (Builder::new(tables), Classes::new(&scorer, settings.seed, 1.0));
    classes.add(&start.found.graph);
    let mut models = classes.ranked(1.0, 1, &mut builder).0;
    let model = models.first_mut().ok_or_else(no_possible_graph)?;
    model.log_marginal_likelihood.take_if(|_| problem.gaps.is_some());
    let converged = !clock.monitor.interrupted() && start.found.is_local_optimum;
    let convergence = Convergence { converged, stop: why_stopped(converged, search_clock), ..Convergence::finished() };
    Ok(Outcome {
        method: Method::Best,
        convergence,
        log_normaliser: None,
        arcs: Vec::new(),
        chains: Vec::new(),
        draws: model.members.clone(),
        sample_size: 1.0,
        models,
        complete_to: 1.0,
        builder,
    })
}
