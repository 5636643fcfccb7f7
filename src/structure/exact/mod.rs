//! Exact posteriors by dynamic programming over subsets of the variables.

mod draws;
mod enumerate;
mod recurrence;
mod subsets;

use ndarray::Array2;

use rayon::prelude::*;

pub(crate) use enumerate::Enumerator;

use crate::error::{Error, Result};
use crate::family::{Scorer, fold_families};
use crate::graph::NodeSet;
use crate::math::{Wide, bits};
use crate::monitor::Clock;

/// The most variables for which exact answers are offered.
pub const MOST_EXACT_VARIABLES: usize = 25;
pub(crate) const EXACT_DRAWS: usize = 50_000;

/// A parent set, with a bit for each parent.
#[derive(Clone, Copy)]
struct Choice {
    mask: u32,
    log_weight: f64,
}

/// A node's parent sets, heaviest first.
type Choices = Vec<Choice>;

pub(crate) struct Exact {
    /// The log of the sum of all graphs' weights.
    pub log_total: f64,
    /// The probability of the arc from the row's variable to the column's.
    pub arcs: Array2<f64>,
    /// The largest departure from sums that should be 1, which measures rounding error.
    pub rounding: f64,
    /// Independent draws, merged into weights that add up to 1.
    pub draws: Vec<(f64, Vec<NodeSet>)>,
    pub enumerator: Enumerator,
}

fn graph_of(masks: &[u32]) -> Vec<NodeSet> {
    masks.iter().map(|&mask| bits(mask as usize).collect()).collect()
}

/// The bytes needed for the tables of subsets, and for the scores of `sets` parent sets a node.
pub(crate) fn exact_bytes(nodes: usize, sets: f64) -> f64 {
    let nodes = nodes as f64;
    nodes.exp2() * (8.0 * nodes + 64.0) + sets * (8.0 * nodes + 120.0)
}

/// Roughly the most nanoseconds that a run can take, if scoring makes this many passes.
pub(crate) fn exact_cost(scorer: &dyn Scorer, passes: f64) -> f64 {
    let nodes = scorer.nodes() as f64;
    passes * (scorer.pass_cost() + 100.0 * nodes) + 4.0 * 3f64.powf(nodes)
}

/// Sums over every graph, and draws from the posterior. `meanwhile` runs beside that, for work on the enumerator
/// that cannot be shared among threads.
pub(crate) fn sum_exactly(
    scorer: &dyn Scorer,
    (seed, window): (u64, f64),
    clock: Clock,
    meanwhile: impl FnOnce(&Enumerator) + Send,
) -> Result<Exact> {
    clock.monitor.progress("Scoring families", 0.0);
    let note = |choices: &mut Choices, _, parents: &NodeSet, log_weight: f64| {
        if log_weight.is_finite() {
            choices.push(Choice { mask: parents.iter().fold(0, |mask, parent| mask | 1 << parent), log_weight });
        }
    };
    let mut choices = fold_families(scorer, scorer.nodes(), clock, note).ok_or(Error::Interrupted)?;
    // Scores are taken relative to each node's best, which keeps their digits in later sums.
    choices.par_iter_mut().for_each(|choices| {
        choices.sort_unstable_by(|a, b| b.log_weight.total_cmp(&a.log_weight).then(a.mask.cmp(&b.mask)))
    });
    let mut offset = 0.0;
    for choices in &mut choices {
        let best = choices.first().map_or(0.0, |best| best.log_weight);
        choices.iter_mut().for_each(|choice| choice.log_weight -= best);
        offset += best;
    }
    clock.monitor.progress("Summing over parent sets", 0.0);
    let best = enumerate::best_completions(&choices);
    if !best[0].is_finite() {
        bail!(Input, "every allowed graph makes the table impossible; relax the probabilities fixed at 0 or 1");
    }
    let sums = subsets::Tables::of(&choices, Wide::ZERO, Wide::from_log, |a, b| a + b);
    draws::drop_negligible(&mut choices, &sums, best[0], window);
    let enumerator = Enumerator { choices, best, offset };
    let sum_and_draw = || -> Result<_> {
        let completions = recurrence::Completions::of(&sums, enumerator.best[0], clock)?;
        let (arcs, rounding) = completions.arcs(clock)?;
        clock.monitor.progress("Drawing graphs", 0.0);
        let draws = draws::draw(&completions, &enumerator.choices, EXACT_DRAWS, seed);
        Ok((completions.total().log() + offset, arcs, rounding, draws))
    };
    let (log_total, arcs, rounding, draws) = rayon::join(sum_and_draw, || meanwhile(&enumerator)).0?;
    Ok(Exact { log_total, arcs, rounding, draws, enumerator })
}
