//! Each node's list of promising parent sets. Lists only propose: a poor one slows
//! mixing, and never changes what the chain converges to.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::family::Scorer;
use crate::graph::NodeSet;
use crate::math::Wide;

/// A set is listed if it is at most this far below the best subset known, in logs.
const KEPT: f64 = -6.0;
/// A set's own neighbours are looked at if it is at most this far below its best subset.
const EXPANDED: f64 = -2.0;

/// The least and the most sets that are so expanded, if any work is allowed.
const PASSES: Range<usize> = 8..600;

/// Parents, padded with the number of nodes so that reading them needs no branch.
pub(super) type Four = [u16; 4];

pub(super) struct Entry {
    /// Neighbouring entries mostly share an exponent, which makes them quick to add.
    pub weight: Wide,
    pub log_weight: f64,
    pub first: Four,
    /// Its other parents, by their places in [`List::further`].
    pub further: Range<u32>,
}

/// Parent sets, heaviest first.
#[derive(Default)]
pub(super) struct List {
    pub sets: Vec<NodeSet>,
    pub entries: Vec<Entry>,
    pub further: Vec<Four>,
    places: FxHashMap<NodeSet, usize>,
}

impl List {
    pub fn new(weights: impl IntoIterator<Item = (NodeSet, f64)>, nodes: usize) -> Self {
        let mut weights: Vec<(NodeSet, f64)> = weights.into_iter().filter(|entry| entry.1.is_finite()).collect();
        weights.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        let padded = |parents: &[u16]| std::array::from_fn(|place| parents.get(place).copied().unwrap_or(nodes as u16));
        let mut further = Vec::new();
        let entry = |&(ref set, log_weight): &(NodeSet, f64)| {
            let (weight, start) = (Wide::from_log(log_weight).coarse(), further.len() as u32);
            further.extend(set.as_slice().chunks(4).skip(1).map(padded));
            Entry { weight, log_weight, first: padded(set.as_slice()), further: start..further.len() as u32 }
        };
        let entries = weights.iter().map(entry).collect();
        let sets: Vec<NodeSet> = weights.into_iter().map(|entry| entry.0).collect();
        Self { places: sets.iter().cloned().zip(0..).collect(), sets, entries, further }
    }

    #[inline]
    pub fn find(&self, set: &NodeSet) -> Option<usize> {
        self.places.get(set).copied()
    }

    /// Lists the `seeds`, and grows the list from the first of them by single steps, for about
    /// this much `work`. Parents are added only from among the `candidates`.
    pub fn grow(scorer: &dyn Scorer, child: usize, seeds: &[NodeSet], candidates: &NodeSet, mut work: f64) -> Self {
        let mut weights: FxHashMap<NodeSet, f64> = FxHashMap::default();
        let mut queued: FxHashSet<NodeSet> = seeds.iter().cloned().collect();
        let mut queue: std::collections::VecDeque<NodeSet> = seeds.iter().cloned().collect();
        let pass_cost = scorer.pass_cost();
        let (mut passes, least) = (0, if work > 0.0 { PASSES.start } else { 0 });
        while passes < PASSES.end
            && (work >= pass_cost || passes < least)
            && let Some(set) = queue.pop_front()
        {
            let near = scorer.neighbourhood(child, &set);
            (passes, work) = (passes + 1, work - near.cost);
            let excess = set.iter().map(|parent| near.gains[parent]).fold(0.0, f64::max);
            for node in set.iter().chain(candidates.iter()).filter(|&node| near.gains[node].is_finite()) {
                let (next, gain) = (set.toggled(node), near.gains[node]);
                let log_weight = near.log_weight + gain;
                let best_subset = || {
                    next.iter()
                        .filter_map(|parent| weights.get(&next.toggled(parent)))
                        .fold(near.log_weight + excess, |a, &b| a.max(b))
                };
                let standing = if set.contains(node) {
                    0.0
                } else if gain - excess < KEPT {
                    KEPT
                } else {
                    log_weight - best_subset()
                };
                if standing > EXPANDED && queued.insert(next.clone()) {
                    queue.push_back(next.clone());
                }
                if standing > KEPT {
                    weights.entry(next).or_insert(log_weight);
                }
            }
            weights.insert(set, near.log_weight);
        }
        seeds.iter().for_each(|set| _ = weights.entry(set.clone()).or_insert_with(|| scorer.log_weight(child, set)));
        Self::new(weights, scorer.nodes())
    }
}
