//! The exact method, from its sums to ranked models.

use rayon::prelude::*;

use super::{Outcome, SPARE_MODELS, SPARE_RATIO};
use crate::error::{Error, Result};
use crate::exact::{self, Enumerator, MOST_EXACT_VARIABLES};
use crate::graph::Class;
use crate::mcmc::ArcEstimate;
use crate::monitor::Clock;
use crate::posterior::{Builder, Classes, Convergence, Method, Settings};
use crate::score::Scorer;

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
    let bytes = exact::bytes_needed(nodes, passes);
    if nodes <= MOST_EXACT_VARIABLES && bytes <= MOST_BYTES {
        return Ok(());
    }
    let mend = if nodes <= MOST_EXACT_VARIABLES { ", or set --max-parents" } else { "" };
    Err(Error::TooLarge(format!(
        "--method exact on {nodes} variables would need {} of memory, and its limits are {MOST_EXACT_VARIABLES} variables and {}; use --method mcmc{mend}",
        size_text(bytes),
        size_text(MOST_BYTES)
    )))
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

pub(super) fn solve(scorer: &Scorer, settings: &Settings, clock: Clock) -> Result<Outcome> {
    let mut classes = Classes::new(scorer, settings.seed, settings.window.max(SPARE_RATIO));
    let (mut size, mut is_complete, mut complete_to) = (0.0, false, 1.0);
    let solved = exact::solve(scorer, (settings.seed, settings.window), clock, |enumerator| {
        enumerator.above(enumerator.log_best(), &mut |dag| {
            classes.add(&dag);
            false
        });
        classes.explore(settings.window, 5 * MOST_MODELS, clock);
        is_complete = complete(&mut classes, enumerator, settings.window, &mut size, clock);
    })?;
    clock.monitor.progress("Collecting Occam's window", 0.0);
    let mut builder = Builder::new(vec![scorer.rows.clone()]);
    let keys: Vec<u64> = solved.draws.par_iter().map(|draw| Class::of(&draw.1).key()).collect();
    let store =
        || solved.draws.iter().zip(keys).map(|((weight, dag), key)| (builder.graph(key, dag, 0), *weight)).collect();
    // The draws may show a larger class, or a mode that the search did not reach.
    let add_draws = || {
        solved.draws.iter().filter(|draw| draw.0 > 5e-5).for_each(|draw| classes.add(&draw.1));
        complete_to = classes.explore(settings.window, 5 * MOST_MODELS, clock);
        if is_complete && complete(&mut classes, &solved.enumerator, settings.window, &mut size, clock) {
            complete_to = settings.window;
        }
    };
    let draws = rayon::join(store, add_draws).0;
    complete_to = complete_to.max(classes.explore(SPARE_RATIO, 20 * SPARE_MODELS, clock));
    let most = classes.count_within(settings.window).clamp(SPARE_MODELS, MOST_MODELS);
    let (mut models, reach) = classes.ranked(settings.window.max(SPARE_RATIO), most, &mut builder);
    for model in &mut models {
        (model.probability, model.error) = (Some((model.log_weight - solved.log_total).exp().min(1.0)), Some(0.0));
    }
    let estimate = |((from, to), &probability)| ArcEstimate {
        from,
        to,
        probability: if scorer.structure.required[to].contains(from) { 1.0 } else { probability },
        error: 0.0,
    };
    Ok(Outcome {
        method: Method::Exact,
        convergence: Convergence {
            converged: solved.rounding < MOST_ROUNDING,
            largest_error: solved.rounding,
            ..Convergence::finished()
        },
        log_normaliser: Some(solved.log_total),
        arcs: solved
            .arcs
            .indexed_iter()
            .map(estimate)
            .filter(|arc| arc.probability > 0.0 && scorer.structure.may_link(arc.from, arc.to))
            .collect(),
        chains: Vec::new(),
        models,
        complete_to: complete_to.min(reach),
        draws,
        sample_size: exact::DRAWS as f64,
        batches: Vec::new(),
        builder,
    })
}
