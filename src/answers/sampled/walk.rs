//! Likelihood weighting (Fung and Chang 1990) over the part of a network that bears on a question.

use crate::family::{Case, Local};
use crate::graph::{NodeSet, reached};
use crate::inference::DrawnNetwork;
use crate::math::bits;

/// What a question says of a variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Known {
    Nothing,
    Seen(f64),
    Set(f64),
    /// From the first value up to the second.
    Within(f64, f64),
    /// Several states, with a bit for each.
    Among(u128),
}

impl Known {
    /// The probability of a range or a set.
    pub fn chance(self, local: &Local) -> f64 {
        match self {
            Self::Within(low, high) => local.between(low, high).1,
            Self::Among(states) => bits(states).map(|state| local.log_density(state as f64).exp()).sum(),
            _ => 1.0,
        }
    }

    pub fn admits(self, value: f64) -> bool {
        match self {
            Self::Within(low, high) => (low..high).contains(&value),
            Self::Among(states) => states >> value as u32 & 1 == 1,
            _ => true,
        }
    }

    pub fn value(self) -> Option<f64> {
        if let Self::Seen(value) | Self::Set(value) = self { Some(value) } else { None }
    }
}

/// The variables whose families tie the `asked` ones to what is known, in the network's order. Every other family cancels.
pub(crate) fn requisite(network: &DrawnNetwork, known: &[Known], asked: &[usize]) -> Vec<usize> {
    let (graph, none, nodes) = (&network.graph, NodeSet::default(), known.len());
    let is_set = |node: usize| matches!(known[node], Known::Set(_));
    let evidence = (0..nodes).filter(|&node| known[node] != Known::Nothing).chain(asked.iter().copied());
    let ancestors = reached(nodes, |node| if is_set(node) { &none } else { &graph[node] }, evidence);
    let (mut is_tied, mut is_taken, mut has_grown) = (vec![false; nodes], vec![false; nodes], true);
    asked.iter().for_each(|&node| is_tied[node] = true);
    while std::mem::take(&mut has_grown) {
        for &child in network.order.iter().rev().filter(|&&child| ancestors[child] && !is_set(child)) {
            let open = || graph[child].iter().chain([child]).filter(|&node| known[node].value().is_none());
            if !is_taken[child] && open().any(|node| is_tied[node]) {
                (is_taken[child], has_grown) = (true, true);
                open().for_each(|node| is_tied[node] = true);
            }
        }
    }
    network.order.iter().copied().filter(|&node| is_taken[node]).collect()
}

/// Draws each of these `nodes` that is not known, at its `level`, and returns the log probability of those that are.
#[inline]
pub(crate) fn walk(
    network: &DrawnNetwork,
    nodes: &[usize],
    known: &[Known],
    case: &mut Case,
    level: impl Fn(usize) -> f64,
) -> f64 {
    let mut log_weight = 0.0;
    for &node in nodes {
        let local = network.local(node, case);
        match known[node] {
            Known::Nothing => case.set(node, local.quantile(level(node))),
            Known::Seen(value) | Known::Set(value) => log_weight += local.log_density(value),
            Known::Among(states) => {
                let mass = known[node].chance(&local);
                let mut left = mass * level(node);
                let is_reached = |&state: &usize| {
                    left -= local.log_density(state as f64).exp();
                    left < 0.0
                };
                log_weight += mass.ln();
                case.set(node, bits(states).find(is_reached).unwrap_or(states.ilog2() as usize) as f64);
            }
            Known::Within(low, high) => {
                let (before, mass) = local.between(low, high);
                log_weight += mass.ln();
                case.set(
                    node,
                    if high == low + 1.0 && matches!(local, Local::States(_)) {
                        low
                    } else {
                        local.quantile(before + mass * level(node))
                    },
                );
            }
        }
    }
    log_weight
}
