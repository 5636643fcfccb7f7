//! Weighs the classes that chains have visited: by their exact scores or, with gaps, by their visits.

use rustc_hash::FxHashMap;

use super::{Job, SPARE_MODELS, SPARE_RATIO};
use crate::math::{argmax, standard_error};
use crate::monitor::Clock;
use crate::posterior::builder::{Builder, Draw};
use crate::posterior::classes::Classes;
use crate::posterior::ranking::{Ranked, Ranking};
use crate::structure::Sampled;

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

/// Searches for the window. What it returns stores the models, so that the builder is free meanwhile, and also gives
/// the log of the normalising constant.
pub(super) fn by_score<'a>(
    job: Job<'a>,
    sampled: &'a Sampled,
    keys: &[&[u64]],
    clock: Clock,
) -> impl FnOnce(&mut Builder) -> (Ranking, Option<f64>) + use<'a> {
    let (settings, nodes) = (job.settings, job.data.variables.len());
    let steps = (400_000 / nodes).clamp(300, 30_000);
    let mut classes = Classes::new(&*sampled.scorer, settings.seed, settings.window.max(SPARE_RATIO));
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
                0 if !classes.contains(*key) && job.gaps.is_none() => classes.suggest(&sample.graph, sample.log_weight),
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
        (job.gaps.is_none() && resolved(&later, (held, error))).then(|| classes.log_total() - held.ln());
    let mut complete_to = search_from(&mut classes, early..keys[0].len());
    if complete_to >= settings.window {
        complete_to = complete_to.max(classes.explore(SPARE_RATIO, steps / 5, clock));
    }
    let log_normaliser = log_normaliser.map(|estimate| estimate.max(classes.log_total()));
    let most =
        classes.count_within(settings.window).max(SPARE_MODELS * 12 / nodes.max(12)).min((20_000 / nodes).max(30));
    move |builder| {
        let mut ranking = classes.ranked(settings.window.max(SPARE_RATIO), most, complete_to, builder);
        for model in &mut ranking.models {
            model.probability = log_normaliser.map(|total| (model.log_weight - total).exp());
            model.error = model.probability.map(|probability| probability * error / held);
            model.log_marginal_likelihood.take_if(|_| job.gaps.is_some());
        }
        (ranking, log_normaliser)
    }
}

/// With missing cells a class has no exact score, so visits weigh the classes if they can resolve the best.
pub(super) fn by_visits(job: Job, sampled: &Sampled, keys: &[&[u64]], graphs: &[u32]) -> Option<Ranking> {
    let (all, samples) = (keys.concat(), Vec::from_iter(sampled.chains.iter().flatten()));
    let mut visits = Vec::from_iter(0..all.len());
    visits.sort_by_key(|&visit| all[visit]);
    let classes: Vec<&[usize]> = visits.chunk_by(|&a, &b| all[a] == all[b]).collect();
    let top = classes.iter().map(|visits| visits.len()).max()? as f64;
    let least = (top / job.settings.window.max(SPARE_RATIO)).max(3.0);
    let most = classes.iter().filter(|visits| visits.len() as f64 >= least).count().clamp(1, 1000);
    let weighed = classes.into_iter().map(|visits| ((visits.len() as f64 / all.len() as f64).ln(), visits));
    let ranking = Ranking::new(weighed.collect(), most, top / least, |visits| {
        let best = visits[argmax(visits.iter().map(|&visit| samples[visit].log_weight))];
        let members = Draw::merged(visits.iter().map(|&visit| Draw { graph: graphs[visit], weight: 1.0 }));
        let estimate = Some(share(keys, |key| key == all[best])).filter(|&estimate| resolved(keys, estimate));
        Ranked::new(job.spec, 0, &samples[best].graph, graphs[best], members).estimated(estimate)
    });
    ranking.models[0].probability.is_some().then_some(ranking)
}
