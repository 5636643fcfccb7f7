//! Ranks the classes that chains have visited: by their exact scores or, with gaps, by their visits.

use rustc_hash::FxHashMap;

use super::{SPARE_MODELS, SPARE_RATIO};
use crate::diagnostics::standard_error;
use crate::graph::{Class, Orienter};
use crate::math::argmax;
use crate::mcmc::{Problem, Sample, Sampled};
use crate::monitor::Clock;
use crate::posterior::{Builder, Classes, Ranked, Settings, Weighted};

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

/// The models, the ratio to which their list is complete, and the log of the normalising constant.
pub(super) type Ranking = (Vec<Ranked>, f64, Option<f64>);

/// Searches for the window. What it returns stores the models, so that the builder is free meanwhile.
pub(super) fn by_score<'a>(
    problem: Problem<'a>,
    sampled: &'a Sampled,
    keys: &[&[u64]],
    settings: &'a Settings,
    clock: Clock,
) -> impl FnOnce(&mut Builder) -> Ranking + use<'a> {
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
    move |builder| {
        let (mut models, reach) = classes.ranked(settings.window.max(SPARE_RATIO), most, builder);
        for model in &mut models {
            model.probability = log_normaliser.map(|total| (model.log_weight - total).exp());
            model.error = model.probability.map(|probability| probability * error / held);
            model.log_marginal_likelihood.take_if(|_| problem.gaps.is_some());
        }
        (models, complete_to.min(reach), log_normaliser)
    }
}

/// With missing cells a class has no exact score, so visits rank the classes if they can resolve the best.
pub(super) fn by_visits(sampled: &Sampled, keys: &[&[u64]], draws: &Weighted, settings: &Settings) -> Option<Ranking> {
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
