//! Finds families whose parents tell nothing one at a time, as in a parity check.

use rayon::prelude::*;

use crate::family::{Scorer, fold_families};
use crate::graph::{Family, NodeSet};
use crate::monitor::Clock;

/// The most parents of a family that is scored outright, and of one that is screened for parity.
const DEEPEST: (usize, usize) = (4, 5);
const MOST_FOR_A_NODE: usize = 8;
/// A family may be this much worse than having no parents, in logs, and still be worth a chain's visit.
const LEAST_GAIN: f64 = -3.0;

/// The good families to which no path of gains leads. About `work` goes on scoring all small
/// families, and `screened` tests on the parities of each larger size.
pub(crate) fn interactions(scorer: &dyn Scorer, work: f64, screened: f64, clock: Clock) -> Vec<Family> {
    let (nodes, required) = (scorer.nodes(), &scorer.structure().required);
    let passes = work / (scorer.pass_cost() + 25.0 * nodes as f64);
    let depth = (2..=DEEPEST.0).rev().find(|&depth| scorer.passes_to_enumerate(depth, passes).is_some());
    let score_all = |depth: usize| {
        let alone: Vec<_> =
            (0..nodes).into_par_iter().map(|node| scorer.neighbourhood(node, &required[node])).collect();
        let note = |found: &mut Vec<(f64, NodeSet)>, child: usize, parents: &NodeSet, log_weight: f64| {
            let gain = log_weight - alone[child].log_weight;
            let is_silent = |parent: usize| alone[child].gains[parent] < 0.0;
            if parents.len() >= 2 && gain > LEAST_GAIN && parents.iter().all(is_silent) {
                found.push((gain / parents.len() as f64, parents.clone()));
            }
        };
        fold_families(scorer, depth, clock, note)
    };
    let mut found = depth.and_then(score_all).unwrap_or_else(|| vec![Vec::new(); nodes]);
    let sizes = depth.unwrap_or(1) + 2..=DEEPEST.1.min(scorer.structure().most_parents) + 1;
    let sets = scorer.tied_sets(sizes, screened, clock);
    found.par_iter_mut().enumerate().for_each(|(child, found)| {
        let own = sets.iter().filter(|set| set.contains(child));
        for set in own.take_while(|_| !clock.expired()).take(2 * MOST_FOR_A_NODE) {
            let parents = set.toggled(child).union(&required[child]);
            let gain = scorer.log_weight(child, &parents) - scorer.log_weight(child, &required[child]);
            found.extend((gain > LEAST_GAIN).then(|| (gain / parents.len() as f64, parents)));
        }
    });
    let strongest = |(child, mut found): (usize, Vec<(f64, NodeSet)>)| {
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.into_iter().take(MOST_FOR_A_NODE).map(move |(_, parents)| (child, parents))
    };
    let families = found.into_iter().enumerate().flat_map(strongest);
    families.filter(|(child, parents)| scorer.log_weight(*child, parents).is_finite()).collect()
}
