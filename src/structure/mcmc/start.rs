//! Good and different networks for the chains to start from.

use std::sync::Arc;

use rayon::prelude::*;

use super::chain::Imputed;
use crate::error::Result;
use crate::family::Scorer;
use crate::graph::{Cpdag, Family, NodeSet};
use crate::math::{Random, stream};
use crate::missing::MissingData;
use crate::monitor::Clock;
use crate::structure::search::{Effort, Found, interactions, search};

/// The least and the most work allowed for looking for parents that matter only together.
const INTERACTION_WORK: (f64, f64) = (1e7, 6e8);

/// A search of a much longer table starts from the result on this many of its rows.
const THINNED_ROWS: usize = 16_000;

/// What the chains draw from.
#[derive(Clone)]
pub(crate) enum Target<'a> {
    Complete(Arc<dyn Scorer + 'a>),
    Incomplete(&'a dyn MissingData),
}

pub(crate) struct Start<'a> {
    pub found: Found,
    pub completion: Option<Imputed<'a>>,
}

/// Runs `count` independent searches, the first of them from the `given` graphs. The scorer that comes with them is
/// exact for a complete table, and otherwise a surrogate.
pub(crate) fn starts<'a>(
    target: &Target<'a>,
    given: &[Vec<NodeSet>],
    count: usize,
    effort: Effort,
    seed: u64,
    clock: Clock,
) -> Result<(Arc<dyn Scorer + 'a>, Vec<Start<'a>>)> {
    clock.monitor.progress("Searching for good networks", 0.0);
    let job = |index: usize| (given.get(index).map(Vec::as_slice), stream(seed, "search", index as u64));
    let jobs = (0..count).into_par_iter().with_max_len(1).map(job);
    match target {
        Target::Complete(scorer) => {
            let (hints, thinned) = (hints(&**scorer, effort, clock), scorer.subsampled(THINNED_ROWS));
            let start = |(given, mut random): (Option<&[NodeSet]>, Random)| {
                let draft = |thinned| search(thinned, given, &hints, effort, &mut random, clock.share(0.3)).graph;
                let rough = thinned.as_deref().map(draft);
                let found = search(&**scorer, rough.as_deref().or(given), &hints, effort, &mut random, clock);
                Start { found, completion: None }
            };
            Ok((scorer.clone(), jobs.map(start).collect()))
        }
        Target::Incomplete(gaps) => {
            let start = |(given, mut random)| alternate(*gaps, given, effort, &mut random, clock);
            let mut starts: Vec<Start> = jobs.map(start).collect::<Result<_>>()?;
            let filling = |start: &mut Start| Some(start.completion.as_mut()?.values.filling(&start.found.graph));
            Ok((gaps.surrogate(&Vec::from_iter(starts.iter_mut().filter_map(filling))).into(), starts))
        }
    }
}

fn hints(scorer: &dyn Scorer, effort: Effort, clock: Clock) -> Vec<Family> {
    let most = clock.seconds_left().map_or(f64::INFINITY, |seconds| 2e8 * seconds);
    let wanted = effort.interactions * scorer.pass_cost() * scorer.nodes() as f64;
    let work = wanted.clamp(INTERACTION_WORK.0, INTERACTION_WORK.1);
    interactions(scorer, work.min(most), effort.parities.min(most / 2.0), clock.share(0.5))
}

/// Alternates imputing with searching the completed table (stochastic structural EM).
fn alternate<'a>(
    gaps: &'a dyn MissingData,
    given: Option<&[NodeSet]>,
    effort: Effort,
    random: &mut Random,
    clock: Clock,
) -> Result<Start<'a>> {
    let mut graph = given.map_or_else(|| gaps.first_graph(), <[_]>::to_vec);
    let mut completion = gaps.augment(&graph, random)?;
    let emptiest = gaps.largest_share();
    let rounds = 1 + (25.0 * emptiest.sqrt()).min(8.0) as usize;
    let work = effort.work / rounds as f64;
    let effort = Effort { patience: effort.patience / 2.0, work, stall: effort.stall / 2.0, ..effort };
    let mut known = Vec::new();
    for round in 1.. {
        for _ in 0..2 + (20.0 * emptiest) as usize {
            completion.redraw(&graph, random)?;
            if clock.expired() {
                break;
            }
        }
        let scorer = gaps.scorer(&completion.filling(&graph));
        if round == 1 {
            let brief = Effort { interactions: effort.interactions / 4.0, parities: effort.parities / 4.0, ..effort };
            known = hints(&*scorer, brief, clock);
        }
        let found = search(&*scorer, (round > 1).then_some(&graph), &known, effort, random, clock);
        let settled = Cpdag::of(&found.graph) == Cpdag::of(&graph) && round > 1;
        graph.clone_from(&found.graph);
        if settled || round == rounds || clock.expired() {
            completion.redraw(&graph, random)?;
            return Ok(Start { found, completion: Some(Imputed { gaps, values: completion }) });
        }
    }
    unreachable!("the last round returns")
}
