//! Finds families whose parents tell nothing one at a time, as in a parity check.

use rayon::prelude::*;

use crate::graph::{Family, FamilyWeights, NodeSet};
use crate::monitor::Clock;
use crate::score::Scorer;

const DEEPEST: usize = 4;
const MOST_FOR_A_NODE: usize = 8;

/// Scores all families with as many parents as `work` pays for, and returns those that beat
/// having no parents although no path of gains leads to them.
pub(crate) fn interactions(scorer: &Scorer, work: f64, clock: Clock) -> Vec<Family> {
    let nodes = scorer.nodes();
    let passes = work / (scorer.pass_cost() + 25.0 * nodes as f64);
    let Some(depth) = (2..=DEEPEST).rev().find(|&depth| scorer.passes_to_enumerate(depth, passes).is_some()) else {
        return Vec::new();
    };
    let alone: Vec<_> =
        (0..nodes).into_par_iter().map(|node| scorer.neighbourhood(node, &scorer.structure.required[node])).collect();
    let note = |found: &mut Vec<(f64, NodeSet)>, child: usize, parents: &NodeSet, log_weight: f64| {
        let alone = &alone[child];
        let gain = log_weight - alone.log_weight;
        if parents.len() >= 2 && gain > -3.0 && parents.iter().all(|parent| alone.gains[parent] < 0.0) {
            found.push((gain / parents.len() as f64, parents.clone()));
        }
    };
    let found = scorer.for_each_family(depth, clock, note).unwrap_or_default();
    let strongest = |(child, mut found): (usize, Vec<(f64, NodeSet)>)| {
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.into_iter().take(MOST_FOR_A_NODE).map(move |(_, parents)| (child, parents))
    };
    found
        .into_iter()
        .enumerate()
        .flat_map(strongest)
        .filter(|(child, parents)| scorer.log_weight(*child, parents).is_finite())
        .collect()
}
