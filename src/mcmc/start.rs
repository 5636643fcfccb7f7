//! Good and different networks for the chains to start from.

use rayon::prelude::*;

use super::Problem;
use crate::dataset::Rows;
use crate::error::Result;
use crate::graph::{Class, Family, NodeSet, reached};
use crate::impute::{Completion, Gaps};
use crate::math::{Random, stream};
use crate::monitor::Clock;
use crate::score::Scorer;
use crate::search::{Effort, Found, interactions, search};

/// The least and the most work allowed for looking for parents that matter only together.
const INTERACTION_WORK: (f64, f64) = (1e7, 6e8);

/// A search of a much longer table starts from the result on this many of its rows.
const THINNED_ROWS: usize = 16_000;

pub(crate) struct Start<'a> {
    pub found: Found,
    pub completion: Option<Completion<'a>>,
}

/// Runs `count` independent searches, and returns them with a scorer.
pub(crate) fn starts<'a>(
    problem: Problem<'a>,
    count: usize,
    effort: Effort,
    seed: u64,
    clock: Clock,
) -> Result<(Scorer<'a>, Vec<Start<'a>>)> {
    clock.monitor.progress("Searching for good networks", 0.0);
    let random = |index: usize| stream(seed, "search", index as u64);
    let Some(gaps) = problem.gaps else {
        let scorer = Scorer::new(problem.data.rows.clone(), problem.structure, problem.likelihood);
        let hints = hints(&scorer, effort, clock);
        let thinned = (scorer.rows.len() > 4 * THINNED_ROWS).then(|| {
            let chosen = scorer.rows.spread(THINNED_ROWS);
            let rows = Rows { weights: vec![1; chosen.len()], ..scorer.rows.select(&chosen) };
            Scorer::new(rows.merged().into(), problem.structure, problem.likelihood)
        });
        let start = |index: usize| {
            let (mut random, given) = (random(index), problem.starts.get(index).map(Vec::as_slice));
            let rough = thinned
                .as_ref()
                .map(|thinned| search(thinned, given, &hints, effort, &mut random, clock.share(0.3)).graph);
            Start {
                found: search(&scorer, rough.as_deref().or(given), &hints, effort, &mut random, clock),
                completion: None,
            }
        };
        let starts = (0..count).into_par_iter().with_max_len(1).map(start).collect();
        return Ok((scorer, starts));
    };
    let starts: Vec<Start> = (0..count)
        .into_par_iter()
        .map(|index| {
            alternate(
                Problem { starts: problem.starts.get(index..).unwrap_or_default(), ..problem },
                gaps,
                effort,
                &mut random(index),
                clock,
            )
        })
        .collect::<Result<_>>()?;
    let fillings: Vec<_> =
        starts.iter().flat_map(|start| &start.completion).map(|completion| &completion.rows).collect();
    Ok((gaps.guiding_scorer(&fillings), starts))
}

fn hints(scorer: &Scorer, effort: Effort, clock: Clock) -> Vec<Family> {
    let most = clock.seconds_left().map_or(f64::INFINITY, |seconds| 2e8 * seconds);
    let work = (effort.interactions * scorer.pass_cost() * scorer.nodes() as f64)
        .clamp(INTERACTION_WORK.0, INTERACTION_WORK.1);
    interactions(scorer, work.min(most), effort.parities.min(most / 2.0), clock.share(0.5))
}

/// The required arcs, and arcs from the latent variables to all the others that they may reach.
/// A latent variable that began with no children would be imputed as noise, and never gain any.
fn latent_causes(problem: Problem) -> Vec<NodeSet> {
    let (variables, mut graph) = (&problem.data.variables, problem.structure.required.clone());
    let has_children = |node: usize| problem.structure.required.iter().any(|parents| parents.contains(node));
    for latent in (0..graph.len()).filter(|&node| variables[node].latent && !has_children(node)) {
        let ancestors = reached(graph.len(), |node| &graph[node], [latent]);
        for child in (0..graph.len()).filter(|&child| !variables[child].latent && !ancestors[child]) {
            // With the arc, an expert's prior might make some row impossible.
            let is_plain = problem.likelihood.prior.is_default(child);
            if is_plain && problem.structure.allows(child, &graph[child].toggled(latent)) {
                graph[child].insert(latent);
            }
        }
    }
    graph
}

/// Alternates imputing with searching the completed table (stochastic structural EM).
fn alternate<'a>(
    problem: Problem<'a>,
    gaps: &'a Gaps<'a>,
    effort: Effort,
    random: &mut Random,
    clock: Clock,
) -> Result<Start<'a>> {
    let mut graph: Vec<NodeSet> = problem.starts.first().cloned().unwrap_or_else(|| latent_causes(problem));
    let mut completion = Completion::new(gaps, &graph, random)?;
    let emptiest = gaps.largest_share();
    let rounds = 1 + (25.0 * emptiest.sqrt()).min(8.0) as usize;
    let effort = Effort {
        patience: effort.patience / 2.0,
        work: effort.work / rounds as f64,
        stall: effort.stall / 2.0,
        ..effort
    };
    let mut known = Vec::new();
    for round in 1.. {
        for _ in 0..2 + (20.0 * emptiest) as usize {
            completion.redraw(&graph, random)?;
            if clock.expired() {
                break;
            }
        }
        let scorer = Scorer::new(gaps.completed(&completion.rows), problem.structure, problem.likelihood);
        if round == 1 {
            known = hints(
                &scorer,
                Effort { interactions: effort.interactions / 4.0, parities: effort.parities / 4.0, ..effort },
                clock,
            );
        }
        let found = search(&scorer, (round > 1).then_some(&graph), &known, effort, random, clock);
        let settled = Class::of(&found.graph) == Class::of(&graph) && round > 1;
        graph.clone_from(&found.graph);
        if settled || round == rounds || clock.expired() {
            completion.redraw(&graph, random)?;
            return Ok(Start { found, completion: Some(completion) });
        }
    }
    unreachable!("the last round returns")
}
