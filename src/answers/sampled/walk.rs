//! Likelihood weighting (Fung and Chang 1990) over the part of a network that bears on a question.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::family::{Case, Local};
use crate::graph::{NodeSet, reached};
use crate::inference::DrawnNetwork;
use crate::math::Random;

/// What a question says of a variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Known {
    Nothing,
    Seen(f64),
    Set(f64),
    /// From the first value up to the second.
    Within(f64, f64),
}

impl Known {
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

/// A Latin hypercube: for each of the `nodes`, one level in each of `count` equal strata.
pub(crate) fn stratified(
    size: usize,
    nodes: impl Iterator<Item = usize>,
    count: usize,
    random: &mut Random,
) -> Vec<Vec<f64>> {
    let mut levels = vec![Vec::new(); size];
    for node in nodes {
        levels[node] = (0..count).map(|stratum| (stratum as f64 + random.random::<f64>()) / count as f64).collect();
        levels[node].shuffle(random);
    }
    levels
}
