//! Finds families whose parents tell nothing one at a time, as in a parity check.

use rayon::prelude::*;

use super::parity::parities;
use crate::graph::{Family, FamilyWeights, NodeSet};
use crate::monitor::Clock;
use crate::score::Scorer;

const DEEPEST: usize = 4;
const MOST_FOR_A_NODE: usize = 8;

/// The families that beat having no parents although no path of gains leads to them. About
/// `work` goes on scoring all small families, and up to `screened` larger sets are screened for parity.
pub(crate) fn interactions(scorer: &Scorer, work: f64, screened: f64, clock: Clock) -> Vec<Family> {
    let nodes = scorer.nodes();
    let alone: Vec<_> =
        (0..nodes).into_par_iter().map(|node| scorer.neighbourhood(node, &scorer.structure.required[node])).collect();
    let note = |found: &mut Vec<(f64, NodeSet)>, child: usize, parents: &NodeSet, log_weight: f64| {
        let alone = &alone[child];
        let gain = log_weight - alone.log_weight;
        if parents.len() >= 2 && gain > -3.0 && parents.iter().all(|parent| alone.gains[parent] < 0.0) {
            found.push((gain / parents.len() as f64, parents.clone()));
        }
    };
    let passes = work / (scorer.pass_cost() + 25.0 * nodes as f64);
    let depth = (2..=DEEPEST).rev().find(|&depth| scorer.passes_to_enumerate(depth, passes).is_some());
    let mut found = depth.and_then(|depth| scorer.for_each_family(depth, clock, note)).unwrap_or_default();
    found.resize(nodes, Vec::new());
    for set in parities(&scorer.rows, screened, clock).iter().filter(|set| set.len() > depth.unwrap_or(0) + 1) {
        for child in set.iter() {
            let parents = set.toggled(child).union(&scorer.structure.required[child]);
            let gain = scorer.log_weight(child, &parents) - alone[child].log_weight;
            found[child].extend((gain > -3.0).then(|| (gain / parents.len() as f64, parents)));
        }
    }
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
