//! The search for the best network: iterated local search over orders of the variables,
//! in which each node takes the best parents that it can find among those before it.

mod interactions;
mod order;

pub(crate) use interactions::interactions;
use order::{Climber, Layout};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::graph::{Family, NodeSet, topological_order};
use crate::math::{Random, argmax};
use crate::monitor::Clock;
use crate::score::Scorer;

/// The least and the most that an arc costs, in logs, in the first stage of a search.
const ARC_COST: (f64, f64) = (3.0, 6.0);

/// When to give up.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// Perturbations in a row that fail, for each variable.
    pub patience: f64,
    /// Work, in the unit of [`Scorer::pass_cost`], after which no more perturbations start.
    pub work: f64,
    /// Passes for each variable that may go on parents that matter only together.
    pub interactions: f64,
}

pub(crate) struct Found {
    pub graph: Vec<NodeSet>,
    /// Whether there was time to reach an order that no single move improves.
    pub is_local_optimum: bool,
    /// Families that were the best for their child under some order.
    pub good_families: Vec<Family>,
}

/// Searches from `start`, or else from a random tree. `hints` are families worth trying
/// that adding one parent at a time might not reach.
pub(crate) fn search(
    scorer: &Scorer,
    start: Option<&[NodeSet]>,
    hints: &[Family],
    effort: Effort,
    random: &mut Random,
    clock: Clock,
) -> Found {
    // Where the prior lets arcs in cheaply, weak ones pin the order and waste passes. So a first stage keeps them out.
    let toll = (scorer.nodes() as f64).ln().clamp(ARC_COST.0, ARC_COST.1) - scorer.structure.arc_cost();
    if start.is_some() || toll < 1.0 {
        return climb(Climber::new(scorer, hints, 0.0), start, effort, random, clock);
    }
    let sparse = climb(
        Climber::new(scorer, hints, toll),
        None,
        Effort { work: 0.7 * effort.work, ..effort },
        random,
        clock.share(0.6),
    );
    let effort = Effort { work: 0.3 * effort.work, patience: 0.5 * effort.patience, ..effort };
    climb(Climber::new(scorer, &sparse.good_families, 0.0), Some(&sparse.graph), effort, random, clock)
}

fn climb(mut climber: Climber, start: Option<&[NodeSet]>, effort: Effort, random: &mut Random, clock: Clock) -> Found {
    let scorer = climber.scorer;
    let order = match start {
        Some(graph) => topological_order(graph).expect("graphs are kept acyclic"),
        None => tree_order(scorer, random, clock),
    };
    let mut best = climber.lay_out(order, start.unwrap_or(&scorer.structure.required), clock);
    settle(&mut climber, &mut best, effort.work / 2.0, random, clock);
    let is_local_optimum = !clock.expired();
    let (patience, mut failures) = ((effort.patience * (scorer.nodes() + 20) as f64) as usize, 0);
    while failures < patience && climber.work() < effort.work && !clock.expired() {
        let mut trial = best.clone();
        let moved = perturb(&mut climber, &mut trial, random);
        climber.descend(&mut trial, moved, random, clock);
        let gain = trial.log_weight - best.log_weight;
        failures = if gain > climber.slack { 0 } else { failures + 1 };
        if gain > -climber.slack {
            best = trial;
        }
    }
    settle(&mut climber, &mut best, effort.work, random, clock);
    Found { graph: climber.notebook.graph(&best.families), is_local_optimum, good_families: climber.good_families() }
}

/// Goes over all the nodes until neither a move nor a swap of parents helps, or the work is spent.
fn settle(climber: &mut Climber, layout: &mut Layout, work: f64, random: &mut Random, clock: Clock) {
    loop {
        let before = layout.log_weight;
        climber.descend(layout, (0..layout.families.len()).collect(), random, clock);
        for node in 0..layout.families.len() {
            for neighbour in climber.neighbours(layout, node) {
                climber.try_past(layout, node, neighbour, random, clock);
            }
        }
        let swapped = climber.swap_parents(layout, clock);
        climber.descend(layout, swapped, random, clock);
        if layout.log_weight < before + climber.slack.max(0.01) || climber.work() > work {
            return;
        }
    }
}

/// The order in which Prim's algorithm grows a tree of strong links from a random node.
fn tree_order(scorer: &Scorer, random: &mut Random, clock: Clock) -> Vec<usize> {
    let required = &scorer.structure.required;
    let mut pull: Vec<f64> = (0..scorer.nodes()).map(|_| random.random::<f64>() * 1e-3).collect();
    let mut placed = vec![false; scorer.nodes()];
    let neighbourhoods: Vec<_> = (0..scorer.nodes())
        .take_while(|_| !clock.expired())
        .map(|node| scorer.neighbourhood(node, &required[node]))
        .collect();
    let mut order = Vec::new();
    while order.len() < scorer.nodes() {
        let ready = |node: usize| !placed[node] && required[node].iter().all(|parent| placed[parent]);
        let next = argmax((0..scorer.nodes()).map(|node| if ready(node) { pull[node] } else { f64::NEG_INFINITY }));
        placed[next] = true;
        order.push(next);
        pull.iter_mut().zip(&neighbourhoods).for_each(|(pull, near)| *pull = pull.max(near.gains[next]));
    }
    order
}

/// Forces a few linked nodes to the far side of their neighbours, and returns the nodes affected.
fn perturb(climber: &mut Climber, layout: &mut Layout, random: &mut Random) -> Vec<usize> {
    let mut node = random.random_range(0..layout.families.len());
    let mut affected = Vec::new();
    for _ in 0..random.random_range(1..=3) {
        let Some(&neighbour) = climber.neighbours(layout, node).choose(random) else { break };
        climber.bring_together(layout, node, neighbour);
        climber.force_past(layout, node, neighbour, &mut affected);
        if random.random() {
            node = neighbour;
        }
    }
    affected
}
