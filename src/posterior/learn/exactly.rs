//! The exact method, from its sums to ranked models.

use rayon::prelude::*;

use super::{Job, SPARE_MODELS, SPARE_RATIO};
use crate::error::Result;
use crate::family::Scorer;
use crate::monitor::Clock;
use crate::posterior::builder::Draw;
use crate::posterior::classes::Classes;
use crate::posterior::convergence::Convergence;
use crate::posterior::outcome::Outcome;
use crate::spec::Method;
use crate::structure::{ArcEstimate, EXACT_DRAWS, Enumerator, MOST_EXACT_VARIABLES, exact_bytes, sum_exactly};

const MOST_BYTES: f64 = 16e9;
const MOST_MODELS: usize = 10_000;
/// The most DAGs listed to prove that the window is complete.
const MOST_LISTED: usize = 300_000;
/// More rounding error than this would show in the sixth decimal.
const MOST_ROUNDING: f64 = 1e-7;

pub(super) fn size_text(bytes: f64) -> String {
    match bytes {
        ..1e9 => format!("{:.0} MB", (bytes / 1e6).ceil()),
        ..1e15 => format!("{:.1} GB", bytes / 1e9),
        ..1e100 => format!("{:.0e} GB", bytes / 1e9),
        _ => "more than 1e90 GB".into(),
    }
}

pub(super) fn check_size(nodes: usize, passes: f64) -> Result<()> {
    let bytes = exact_bytes(nodes, passes);
    if nodes <= MOST_EXACT_VARIABLES && bytes <= MOST_BYTES {
        return Ok(());
    }
    let [needed, most] = [bytes, MOST_BYTES].map(size_text);
    let error = fault!(TooLarge, "the exact method on {nodes} variables would need {needed} of memory, and its limits are {MOST_EXACT_VARIABLES} variables and {most}").remedy("method", "mcmc");
    Err(if nodes <= MOST_EXACT_VARIABLES { error.remedy("max_parents", "") } else { error })
}

/// Lists DAGs until the window is seen to be complete, and returns whether it is. A class in the window has a DAG no
/// lighter than the window's floor divided by the class's size. `size` is the largest that has been allowed for.
fn complete(classes: &mut Classes, enumerator: &Enumerator, window: f64, size: &mut f64, clock: Clock) -> bool {
    while *size < classes.largest {
        *size = classes.largest;
        let mut listed = 0;
        let finished = enumerator.above(classes.log_best - (window * *size).ln(), &mut |dag| {
            classes.add(&dag);
            listed += 1;
            listed < MOST_LISTED && classes.len() < 5 * MOST_MODELS && (listed % 1024 != 1 || !clock.expired())
        });
        if !finished {
            return false;
        }
    }
    true
}

pub(super) fn solve(job: Job, scorer: &dyn Scorer, clock: Clock) -> Result<Outcome> {
    let settings = job.settings;
    let mut classes = Classes::new(scorer, settings.seed, settings.window.max(SPARE_RATIO));
    let (mut size, mut is_complete, mut complete_to) = (0.0, false, 1.0);
    let solved = sum_exactly(scorer, (settings.seed, settings.window), clock, |enumerator| {
        enumerator.above(enumerator.log_best(), &mut |dag| {
            classes.add(&dag);
            false
        });
        classes.explore(settings.window, 5 * MOST_MODELS, clock);
        is_complete = complete(&mut classes, enumerator, settings.window, &mut size, clock);
    })?;
    clock.monitor.progress("Collecting Occam's window", 0.0);
    let mut builder = job.builder(&[]);
    let keys: Vec<u64> = solved.draws.par_iter().map(|(_, dag)| job.spec.structure.class_of(dag).key()).collect();
    let store = || {
        solved
            .draws
            .iter()
            .zip(keys)
            .map(|(&(weight, ref dag), key)| Draw { graph: builder.graph(key, dag, 0), weight })
            .collect()
    };
    // The draws may show a larger class, or a mode that the search did not reach.
    let add_draws = || {
        solved.draws.iter().filter(|(weight, _)| *weight > 5e-5).for_each(|(_, dag)| classes.add(dag));
        complete_to = classes.explore(settings.window, 5 * MOST_MODELS, clock);
        if is_complete && complete(&mut classes, &solved.enumerator, settings.window, &mut size, clock) {
            complete_to = settings.window;
        }
    };
    let (draws, ()) = rayon::join(store, add_draws);
    complete_to = complete_to.max(classes.explore(SPARE_RATIO, 20 * SPARE_MODELS, clock));
    let most = classes.count_within(settings.window).clamp(SPARE_MODELS, MOST_MODELS);
    let mut ranking = classes.ranked(settings.window.max(SPARE_RATIO), most, complete_to, &mut builder);
    for model in &mut ranking.models {
        (model.probability, model.error) = (Some((model.log_weight - solved.log_total).exp().min(1.0)), Some(0.0));
    }
    let estimate = |((from, to), &probability)| ArcEstimate {
        from,
        to,
        probability: if scorer.structure().required[to].contains(from) { 1.0 } else { probability },
        error: 0.0,
    };
    let is_allowed = |arc: &ArcEstimate| arc.probability > 0.0 && scorer.structure().may_link(arc.from, arc.to);
    let convergence = Convergence {
        largest_error: solved.rounding,
        ..Convergence::reached(solved.rounding < MOST_ROUNDING, Clock::unlimited())
    };
    Ok(Outcome {
        log_normaliser: Some(solved.log_total),
        arcs: solved.arcs.indexed_iter().map(estimate).filter(is_allowed).collect(),
        sample_size: EXACT_DRAWS as f64,
        ..Outcome::new(Method::Exact, convergence, builder, ranking, draws)
    })
}
