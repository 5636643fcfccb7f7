//! The search for the best network: iterated local search over orders of the variables,
//! in which each node takes the best parents that it can find among those before it.

mod interactions;
mod order;
mod parents;

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::IndexedRandom;

pub(crate) use interactions::interactions;
use order::Layout;
use parents::Fitter;

use crate::family::Scorer;
use crate::graph::{Family, NodeSet, topological_order};
use crate::math::{Random, argmax};
use crate::monitor::Clock;

/// The least and the most that an arc costs, in logs, in the first stage of a search.
const ARC_COST: (f64, f64) = (3.0, 6.0);

/// A local optimum this far below the best, in logs, may still hold some of the posterior.
const RIVAL_DEPTH: f64 = 12.0;
pub(crate) const MOST_RIVALS: usize = 256;

/// A smaller gain than this, in logs, is no reason to search for longer.
const NOTABLE_GAIN: f64 = 5.0;

/// The most neighbours that a perturbation passes on its walk, and the chance that it raises a hub instead.
const MOST_FORCED: usize = 10;
const HUB_CHANCE: f64 = 0.4;

/// When to give up.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// Perturbations in a row that fail, for each variable.
    pub patience: f64,
    /// Work, in the unit of [`Scorer::pass_cost`], after which no more perturbations start.
    pub work: f64,
    /// The same, counted from the last notable gain.
    pub stall: f64,
    /// Passes for each variable that may go on parents that matter only together.
    pub interactions: f64,
    /// The tests that may go on each size of parity beyond that.
    pub parities: f64,
    /// The loss, in logs, that is typically accepted from a perturbation. If above 0, other good optima are kept.
    pub wander: f64,
}

pub(crate) struct Found {
    pub graph: Vec<NodeSet>,
    /// Whether there was time to reach an order that no single move improves.
    pub is_local_optimum: bool,
    /// Families that were the best for their child under some order.
    pub good_families: Vec<Family>,
    /// Other local optima that are nearly as good, if the search wandered.
    pub rivals: Vec<Vec<NodeSet>>,
    /// In the unit of [`Scorer::pass_cost`].
    pub work: f64,
}

/// Searches from `start`, or else from a random tree. `hints` are families worth trying
/// that adding one parent at a time might not reach.
pub(crate) fn search(
    scorer: &dyn Scorer,
    start: Option<&[NodeSet]>,
    hints: &[Family],
    effort: Effort,
    random: &mut Random,
    clock: Clock,
) -> Found {
    // Where the prior lets arcs in cheaply, weak ones pin the order and waste passes. So a first stage keeps them out.
    let toll = ((scorer.nodes() as f64).ln() - 1.5).clamp(ARC_COST.0, ARC_COST.1) - scorer.structure().arc_cost();
    if start.is_some() || toll < 1.0 {
        return climb(Fitter::new(scorer, hints, 0.0, clock), start, effort, random, clock);
    }
    let first = Effort { work: 0.7 * effort.work, ..effort };
    let sparse = climb(Fitter::new(scorer, hints, toll, clock), None, first, random, clock.share(0.6));
    let rest = Effort { work: 0.3 * effort.work, patience: 0.5 * effort.patience, stall: 0.3 * effort.stall, ..effort };
    let found = climb(Fitter::new(scorer, &sparse.good_families, 0.0, clock), Some(&sparse.graph), rest, random, clock);
    Found { work: sparse.work + found.work, ..found }
}

fn climb(mut fitter: Fitter, start: Option<&[NodeSet]>, effort: Effort, random: &mut Random, clock: Clock) -> Found {
    let scorer = fitter.scorer;
    let order = match start {
        Some(graph) => topological_order(graph).expect("graphs are kept acyclic"),
        None => tree_order(scorer, random, clock),
    };
    let mut best = fitter.lay_out(order, start.unwrap_or(&scorer.structure().required), clock);
    settle(&mut fitter, &mut best, effort.work / 2.0, random, clock);
    let is_local_optimum = !clock.expired();
    let (patience, mut failures) = ((effort.patience * (scorer.nodes() + 20) as f64) as usize, 0);
    let (mut current, mut rivals) = (best.clone(), BTreeMap::new());
    let (mut milestone, mut patient_until) = (best.log_weight, fitter.work() + effort.stall);
    while failures < patience && fitter.work() < effort.work.min(patient_until) && !clock.expired() {
        let mut trial = current.clone();
        let moved = perturb(&mut fitter, &mut trial, random);
        fitter.descend(&mut trial, moved, random, clock);
        let gain = trial.log_weight - best.log_weight;
        failures = if gain > fitter.slack { 0 } else { failures + 1 };
        if effort.wander > 0.0 && gain > -RIVAL_DEPTH {
            rivals.entry(rank_key(trial.log_weight)).or_insert_with(|| trial.families.clone());
            if rivals.len() > MOST_RIVALS {
                rivals.pop_last();
            }
        }
        if gain > -fitter.slack {
            best.clone_from(&trial);
        }
        if best.log_weight > milestone + NOTABLE_GAIN {
            // A large gain shows that the optima differ widely, so that more of them are worth seeing.
            let promise = ((best.log_weight - milestone) / NOTABLE_GAIN).min(40.0);
            (milestone, patient_until) = (best.log_weight, patient_until.max(fitter.work() + promise * effort.stall));
        }
        let threshold = effort.wander * random.random::<f64>().max(1e-9).ln() - fitter.slack;
        if trial.log_weight - current.log_weight > threshold {
            current = trial;
        }
    }
    settle(&mut fitter, &mut best, effort.work, random, clock);
    Found {
        graph: fitter.registry.graph(&best.families),
        is_local_optimum,
        good_families: fitter.good_families(),
        rivals: rivals.values().map(|families| fitter.registry.graph(families)).collect(),
        work: fitter.work(),
    }
}

/// Sorts graphs best first. Graphs that tie count as one, so that the variants of one optimum cannot crowd out the others.
pub(crate) fn rank_key(log_weight: f64) -> i64 {
    (-1e3 * log_weight).round() as i64
}

/// Goes over all the nodes until neither a move nor a swap of parents helps, or the work is spent.
fn settle(fitter: &mut Fitter, layout: &mut Layout, work: f64, random: &mut Random, clock: Clock) {
    loop {
        let before = layout.log_weight;
        fitter.descend(layout, (0..layout.families.len()).collect(), random, clock);
        for node in 0..layout.families.len() {
            for neighbour in fitter.neighbours(layout, node) {
                fitter.try_past(layout, node, neighbour, random, clock);
            }
        }
        let mut swapped = fitter.swap_parents(layout, clock);
        swapped.extend(fitter.look_past_weak_parents(layout, clock));
        fitter.descend(layout, swapped, random, clock);
        if layout.log_weight < before + fitter.slack.max(NOTABLE_GAIN / 2.0) || fitter.work() > work {
            return;
        }
    }
}

/// The order in which Prim's algorithm grows a tree of strong links from a random node.
fn tree_order(scorer: &dyn Scorer, random: &mut Random, clock: Clock) -> Vec<usize> {
    let required = &scorer.structure().required;
    let mut pull: Vec<f64> = (0..scorer.nodes()).map(|_| random.random::<f64>() * 1e-3).collect();
    let mut placed = vec![false; scorer.nodes()];
    let in_time = (0..scorer.nodes()).take_while(|_| !clock.expired());
    let neighbourhoods: Vec<_> = in_time.map(|node| scorer.neighbourhood(node, &required[node])).collect();
    let mut order = Vec::new();
    while order.len() < scorer.nodes() {
        if order.len() % 64 == 0 && clock.expired() {
            return topological_order(required).expect("the required arcs are acyclic");
        }
        let ready = |node: usize| !placed[node] && required[node].iter().all(|parent| placed[parent]);
        let next = argmax((0..scorer.nodes()).map(|node| if ready(node) { pull[node] } else { f64::NEG_INFINITY }));
        placed[next] = true;
        order.push(next);
        pull.iter_mut().zip(&neighbourhoods).for_each(|(pull, near)| *pull = pull.max(near.gains[next]));
    }
    order
}

/// Forces a few linked nodes to the far side of their neighbours, and returns the nodes affected.
fn perturb(fitter: &mut Fitter, layout: &mut Layout, random: &mut Random) -> Vec<usize> {
    let mut node = random.random_range(0..layout.families.len());
    let mut affected = Vec::new();
    if random.random_bool(HUB_CHANCE) {
        // A hub that began with its arcs turned inwards must turn them all at once. The end of a random arc is often one.
        node = fitter.neighbours(layout, node).choose(random).copied().unwrap_or(node);
        for parent in fitter.registry.parents(layout.families[node]).clone().iter() {
            if layout.precedes(parent, node) {
                fitter.force_past(layout, node, parent, &mut affected);
            }
        }
        return affected;
    }
    for _ in 0..random.random_range(1..=MOST_FORCED) {
        let Some(&neighbour) = fitter.neighbours(layout, node).choose(random) else { break };
        fitter.force_past(layout, node, neighbour, &mut affected);
        if random.random() {
            node = neighbour;
        }
    }
    affected
}
