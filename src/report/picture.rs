//! A graph to draw or export.

use std::collections::BTreeMap;

use super::figures::probability;
use crate::data::Variable;
use crate::graph::{arcs, topological_order};
use crate::posterior::{Model, Posterior};

/// An averaged link gets an arrowhead if one direction holds at least this share of it.
pub(super) const SUPPORTED: f64 = 0.8;

/// How a model's link differs from the best model's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    None,
    /// Added, or directed differently.
    New,
    Dropped,
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub from: usize,
    pub to: usize,
    pub is_directed: bool,
    /// Whether the user put it in every graph.
    pub(super) is_required: bool,
    /// In an averaged graph, the probability of a link either way.
    pub probability: Option<f64>,
    /// The probabilities of the arc from `from` to `to`, and of the one back.
    pub(super) forward: f64,
    pub(super) back: f64,
    pub(super) change: Change,
}

impl Edge {
    /// One of its probabilities. Only knowledge makes a link certain; otherwise 1 is a matter of rounding.
    pub(super) fn figure(&self, share: f64) -> String {
        probability(if self.is_required { (share * 1e6).round() / 1e6 } else { share.min(0.9999) })
    }
    pub(super) fn ends(&self) -> (usize, usize) {
        (self.from.min(self.to), self.from.max(self.to))
    }
}

impl Posterior {
    /// Whether knowledge, or every listed model, has this arc.
    pub(super) fn requires(&self, from: usize, to: usize) -> bool {
        let listed = &self.spec.listed;
        self.spec.structure.required[to].contains(from)
            || !listed.is_empty() && listed.iter().all(|model| model.dag[to].contains(from))
    }
}

pub(crate) struct Picture<'a> {
    pub variables: &'a [Variable],
    pub edges: Vec<Edge>,
    /// The variables with the best DAG's parents first, which sets what is drawn above what.
    pub(super) order: Vec<usize>,
}

impl<'a> Picture<'a> {
    pub fn of_model(model: &'a Model) -> Self {
        let dag = model.best_dag();
        let edge = |(from, to)| {
            let is_directed = !model.ranked().reversible.contains(&(from, to));
            Edge {
                from,
                to,
                is_directed,
                is_required: model.posterior.requires(from, to),
                probability: None,
                forward: 1.0,
                back: 0.0,
                change: Change::None,
            }
        };
        let order = topological_order(&dag).expect("a model is acyclic");
        Self { variables: &model.posterior.variables, edges: arcs(&dag).map(edge).collect(), order }
    }

    /// The links of at least this probability, most probable first.
    pub fn of_average(posterior: &'a Posterior, threshold: f64) -> Self {
        let mut pairs: BTreeMap<(usize, usize), [f64; 2]> = BTreeMap::new();
        for arc in &posterior.arcs {
            let both_ways = pairs.entry((arc.from.min(arc.to), arc.from.max(arc.to))).or_default();
            both_ways[usize::from(arc.from > arc.to)] = arc.probability;
        }
        let edge = |((a, b), [up, down]): ((usize, usize), [f64; 2])| {
            let ((from, to), forward) = if down > up + 1e-9 { ((b, a), down) } else { ((a, b), up) };
            let (is_directed, probability) = (forward >= SUPPORTED * (up + down), Some((up + down).min(1.0)));
            Edge {
                from,
                to,
                is_directed,
                is_required: posterior.requires(from, to),
                probability,
                forward,
                back: up.min(down),
                change: Change::None,
            }
        };
        let mut edges: Vec<Edge> =
            pairs.into_iter().filter(|(_, [up, down])| up + down >= threshold - 1e-12).map(edge).collect();
        edges.sort_by_key(|edge| -(edge.probability.unwrap_or(0.0) * 1e6).round() as i64);
        let order = topological_order(&posterior.parents(posterior.models[0].best)).expect("a model is acyclic");
        Self { variables: &posterior.variables, edges, order }
    }

    /// Marks what differs from `best`, and adds the links that only `best` has.
    pub(super) fn against(mut self, best: &Self) -> Self {
        let mut others: BTreeMap<(usize, usize), &Edge> = best.edges.iter().map(|edge| (edge.ends(), edge)).collect();
        for edge in &mut self.edges {
            let tail = |edge: &Edge| edge.is_directed.then_some(edge.from);
            let is_same = others.remove(&edge.ends()).is_some_and(|other| tail(other) == tail(edge));
            edge.change = if is_same { Change::None } else { Change::New };
        }
        let dropped = |edge: &Edge| Edge { change: Change::Dropped, is_directed: false, ..edge.clone() };
        self.edges.extend(others.into_values().map(dropped));
        self
    }
}
