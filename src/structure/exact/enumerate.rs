//! Lists every DAG above a weight, by branch and bound over topological orders.

use super::subsets::{Tables, over_orders};
use super::{Choice, Choices, MOST_EXACT_VARIABLES, graph_of};
use crate::graph::NodeSet;
use crate::math::bits;

/// For each set of placed nodes, the best log weight that the other nodes can add.
pub(super) fn best_completions(choices: &[Choices]) -> Vec<f64> {
    let tables = Tables::of(choices, f64::NEG_INFINITY, |log_weight| log_weight, |a, b| if a > b { a } else { b });
    let everything = tables.everything();
    let gather = |best: f64, of_rest: f64, rest: usize, next: usize| {
        best.max(of_rest + tables.within(next, everything ^ rest ^ 1 << next))
    };
    let mut best = over_orders(choices.len(), 0.0, f64::NEG_INFINITY, gather);
    // It was indexed by the nodes left to place.
    best.reverse();
    best
}

pub(crate) struct Enumerator {
    pub(super) choices: Vec<Choices>,
    pub(super) best: Vec<f64>,
    pub(super) offset: f64,
}

struct Walk<'a> {
    enumerator: &'a Enumerator,
    floor: f64,
    parents: Vec<u32>,
    steps_left: i64,
    visit: &'a mut dyn FnMut(Vec<NodeSet>) -> bool,
}

impl Enumerator {
    pub fn log_best(&self) -> f64 {
        self.best[0] + self.offset
    }

    /// Visits each DAG of at least this log weight once, until `visit` declines more.
    /// Returns whether it reached the end.
    pub fn above(&self, log_floor: f64, visit: &mut dyn FnMut(Vec<NodeSet>) -> bool) -> bool {
        let (floor, parents) = (log_floor - self.offset - 1e-7, vec![0; self.choices.len()]);
        let mut walk = Walk { enumerator: self, floor, parents, steps_left: 200_000_000, visit };
        walk.place(0, 0.0, [0; MOST_EXACT_VARIABLES])
    }
}

impl Walk<'_> {
    /// Only a DAG's lexicographically first order is followed. So a node that was passed over
    /// for a later one must take a parent from `owed[node]`, the nodes not placed at that time.
    fn place(&mut self, placed: usize, log_weight: f64, owed: [u32; MOST_EXACT_VARIABLES]) -> bool {
        let Enumerator { choices, best, .. } = self.enumerator;
        let left = (best.len() - 1) ^ placed;
        if left == 0 {
            return (self.visit)(graph_of(&self.parents));
        }
        let pays = |node: usize, mask: u32| owed[node] == 0 || mask & owed[node] != 0;
        // Nodes that cannot have their best parents give a second bound, which ends dead branches early.
        let (mut demoted, mut their_best) = (0, 0.0);
        for node in bits(left).filter(|&node| !pays(node, choices[node][0].mask)) {
            demoted |= 1 << node;
            let paying = choices[node].iter().find(|choice| pays(node, choice.mask));
            their_best += paying.map_or(f64::NEG_INFINITY, |choice| choice.log_weight);
        }
        if log_weight + their_best + best[placed | demoted] < self.floor {
            return true;
        }
        let mut next_owed = owed;
        for node in bits(left) {
            let least = self.floor - log_weight - best[placed | 1 << node];
            self.steps_left -= 10;
            let heavy = choices[node].iter().take_while(|choice| choice.log_weight >= least);
            for &Choice { mask, log_weight: own } in heavy {
                self.steps_left -= 1;
                if mask as usize & left == 0 && pays(node, mask) {
                    self.parents[node] = mask;
                    if self.steps_left < 0 || !self.place(placed | 1 << node, log_weight + own, next_owed) {
                        return false;
                    }
                }
            }
            next_owed[node] = left as u32;
        }
        true
    }
}
