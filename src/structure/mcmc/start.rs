//! Good and different networks for the chains to start from.

use std::sync::Arc;

use rayon::prelude::*;

use super::chain::Imputed;
use crate::error::Result;
use crate::family::Scorer;
use crate::graph::{Cpdag, Family, NodeSet};
use crate::math::{Random, stream};
use crate::missing::{Augmentation, MissingData};
use crate::monitor::Clock;
use crate::structure::search::{Effort, Found, interactions, search};

/// The least and the most work allowed for looking for parents that matter only together.
const INTERACTION_WORK: (f64, f64) = (1e7, 6e8);

/// The most rounds of imputing and searching, for one chain and for a search that they all share.
const MOST_ROUNDS: usize = 9;
const PILOT_ROUNDS: usize = 2;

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
    let search_all = |scorer: &dyn Scorer, first: Option<&[NodeSet]>| {
        let job = |(index, (given, random)): (usize, (Option<&[NodeSet]>, Random))| {
            (given.or(first.filter(|_| index == 0)).map(<[_]>::to_vec), random)
        };
        let found = search_from(
            scorer,
            &mut jobs.clone().enumerate().map(job).collect::<Vec<_>>(),
            &hints(scorer, effort, clock),
            effort,
            clock,
        );
        Vec::from_iter(found.into_iter().map(|found| Start { found, completion: None }))
    };
    match *target {
        Target::Complete(ref scorer) => Ok((scorer.clone(), search_all(&**scorer, None))),
        Target::Incomplete(gaps) if gaps.shares_search() => {
            let (_, mut random) = job(count);
            let (graph, scorer) = pilot(gaps, given.first().map(Vec::as_slice), effort, &mut random, clock.share(0.5))?;
            let complete = |(index, Start { found, .. }): (usize, Start)| {
                Ok(Start { completion: Some(first_values(gaps, &found.graph, seed, index)?), found })
            };
            let starts =
                search_all(&*scorer, Some(&graph)).into_par_iter().enumerate().map(complete).collect::<Result<_>>()?;
            Ok((scorer, starts))
        }
        Target::Incomplete(gaps) => {
            let start = |(given, mut random)| {
                let (found, values) = alternate(gaps, given, effort, MOST_ROUNDS, &mut random, clock)?;
                Ok(Start { found, completion: Some(Imputed { gaps, values }) })
            };
            let mut starts: Vec<Start> = jobs.clone().map(start).collect::<Result<_>>()?;
            for (index, graph) in stand_ins(starts.iter().map(|start| &start.found)) {
                starts[index].completion = Some(first_values(gaps, &graph, seed, index)?);
                starts[index].found.graph = graph;
            }
            let filling = |start: &mut Start| Some(start.completion.as_mut()?.values.filling(&start.found.graph));
            Ok((gaps.surrogate(&Vec::from_iter(starts.iter_mut().filter_map(filling)))?, starts))
        }
    }
}

fn first_values<'a>(gaps: &'a dyn MissingData, graph: &[NodeSet], seed: u64, chain: usize) -> Result<Imputed<'a>> {
    let mut random = stream(seed, "first values", chain as u64);
    let mut values = gaps.augment(graph, &mut random)?;
    values.redraw(graph, &mut random)?;
    Ok(Imputed { gaps, values })
}

/// Better graphs for the searches that time cut short, by their places. On few cores the later ones may not even have
/// begun, and their chains would have no time to catch up.
fn stand_ins<'f>(found: impl Iterator<Item = &'f Found> + Clone) -> Vec<(usize, Vec<NodeSet>)> {
    let Some(furthest) = found.clone().min_by_key(|own| !own.is_local_optimum) else { return Vec::new() };
    let behind = found.enumerate().filter(|(_, own)| !own.is_local_optimum && own.graph != furthest.graph);
    behind.map(|(index, _)| (index, furthest.graph.clone())).collect()
}

/// A search from each graph that is given, and otherwise from what the scorer's drafts find.
fn search_from(
    scorer: &dyn Scorer,
    starts: &mut [(Option<Vec<NodeSet>>, Random)],
    hints: &[Family],
    effort: Effort,
    clock: Clock,
) -> Vec<Found> {
    let given = Vec::from_iter(starts.iter().map(|(start, _)| start.clone()));
    let rough = scorer.draft().map(|draft| search_from(&*draft, starts, hints, effort, clock.share(0.3)));

    for (((start, _), given), found) in starts.iter_mut().zip(given).zip(rough.into_iter().flatten()) {
        *start = given.or(Some(found.graph));
    }
    let mut found: Vec<Found> = starts
        .par_iter_mut()
        .with_max_len(1)
        .map(|(start, random)| search(scorer, start.as_deref(), hints, effort, random, clock))
        .collect();
    stand_ins(found.iter()).into_iter().for_each(|(index, graph)| found[index].graph = graph);
    found
}

/// One short search on behalf of all the chains, and the surrogate scores that come of it.
fn pilot<'a>(
    gaps: &'a dyn MissingData,
    given: Option<&[NodeSet]>,
    effort: Effort,
    random: &mut Random,
    clock: Clock,
) -> Result<(Vec<NodeSet>, Arc<dyn Scorer + 'a>)> {
    let brief = Effort { patience: 0.0, interactions: 0.0, parities: 0.0, ..effort };
    let (Found { graph, .. }, mut values) = alternate(gaps, given, brief, PILOT_ROUNDS, random, clock)?;
    values.anchor_labels(&graph);
    let filling = |_| (0..4).try_for_each(|_| values.redraw(&graph, random)).map(|()| values.filling(&graph));
    let fillings = (0..gaps.surrogate_copies()).map(filling).collect::<Result<Vec<_>>>()?;
    Ok((graph, gaps.surrogate(&fillings)?))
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
    most_rounds: usize,
    random: &mut Random,
    clock: Clock,
) -> Result<(Found, Box<dyn Augmentation + 'a>)> {
    let mut graph = given.map_or_else(|| gaps.first_graph(), <[_]>::to_vec);
    let mut completion = gaps.augment(&graph, random)?;
    let emptiest = gaps.largest_share();
    let rounds = most_rounds.min(1 + (25.0 * emptiest.sqrt()) as usize);
    let work = effort.work / rounds as f64;
    let effort = Effort { patience: effort.patience / 2.0, work, stall: effort.stall / 2.0, ..effort };
    let mut known = Vec::new();
    for round in 1.. {
        // A shared search starts from guesses that keep the strongest ties, which the first graph would undo.
        for _ in 0..if round == 1 && gaps.shares_search() { 0 } else { 2 + (20.0 * emptiest) as usize } {
            completion.redraw(&graph, random)?;
            if clock.expired() {
                break;
            }
        }
        let scorer = gaps.scorer(&completion.filling(&graph))?;
        if round == 1 && effort.interactions > 0.0 {
            let brief = Effort { interactions: effort.interactions / 4.0, parities: effort.parities / 4.0, ..effort };
            known = hints(&*scorer, brief, clock);
        }
        let found = search(&*scorer, (round > 1).then_some(&graph), &known, effort, random, clock);
        let settled = Cpdag::of(&found.graph) == Cpdag::of(&graph) && round > 1;
        graph.clone_from(&found.graph);
        if settled || round == rounds || clock.expired() {
            completion.redraw(&graph, random)?;
            return Ok((found, completion));
        }
    }
    unreachable!("the last round returns")
}
