//! A learned model against a known graph.

use std::collections::BTreeMap;

use crate::data::match_variables;
use crate::error::Result;
use crate::graph::{Cpdag, NodeSet, arcs};
use crate::inference::Network;
use crate::posterior::Model;

/// How a model's equivalence class differs from that of a known graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The structural Hamming distance: the pairs of variables that are joined differently.
    pub shd: usize,
    /// The share of the model's links that the known class has with the same direction, or lack of one.
    pub precision: Option<f64>,
    /// The share of the known links that the model has in that way.
    pub recall: Option<f64>,
    /// Precision, whatever the directions.
    pub link_precision: Option<f64>,
    /// Recall, whatever the directions.
    pub link_recall: Option<f64>,
}

/// Each linked pair, with the head of its arc if that is compelled.
fn marks(dag: &[NodeSet], number: impl Fn(usize) -> usize) -> BTreeMap<(usize, usize), Option<usize>> {
    let class = Cpdag::of(dag);
    let pair = |from: usize, to: usize| (number(from).min(number(to)), number(from).max(number(to)));
    arcs(dag).map(|(from, to)| (pair(from, to), class.compelled[to].contains(from).then(|| number(to)))).collect()
}

impl Model {
    /// Compares with a network that has all this model's variables, and perhaps more.
    pub fn compare(&self, known: &Network) -> Result<Comparison> {
        let places = match_variables(&self.posterior.variables, &known.variables)
            .map_err(|error| error.at("in the known network"))?;
        let (own, truth) = (marks(&self.best_dag(), |node| places[node]), marks(&known.graph, |node| node));
        let linked = own.keys().filter(|pair| truth.contains_key(pair)).count();
        let same = own.iter().filter(|(pair, head)| truth.get(pair) == Some(head)).count();
        let share = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
        Ok(Comparison {
            shd: own.len() + truth.len() - linked - same,
            precision: share(same, own.len()),
            recall: share(same, truth.len()),
            link_precision: share(linked, own.len()),
            link_recall: share(linked, truth.len()),
        })
    }
}

impl Comparison {
    pub(super) fn sentence(&self) -> String {
        let shares = [self.precision, self.recall, self.link_precision, self.link_recall];
        let [precision, recall, link_precision, link_recall] =
            shares.map(|share| share.map_or("n/a".into(), |share| format!("{share:.3}")));
        format!(
            "Against the known graph, the best model has SHD {}, arc precision {precision} and recall {recall}; ignoring directions, precision {link_precision} and recall {link_recall}.",
            self.shd
        )
    }
}
