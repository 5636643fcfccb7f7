//! A graph with one draw of every family's parameters.

use rand::RngExt;

use crate::data::VariableKind;
use crate::family::{Case, Conditional, Local};
use crate::graph::{NodeSet, children, topological_order};
use crate::math::Random;

#[derive(Clone)]
pub(crate) struct DrawnNetwork {
    pub graph: Vec<NodeSet>,
    pub children: Vec<NodeSet>,
    pub order: Vec<usize>,
    /// Empty for a variable that was not drawn.
    pub conditionals: Vec<Conditional>,
}

impl DrawnNetwork {
    /// With no parameters yet.
    pub fn new(graph: Vec<NodeSet>) -> Self {
        let order = topological_order(&graph).expect("graphs are kept acyclic");
        Self {
            order,
            children: children(&graph),
            conditionals: vec![Conditional::Table(Vec::new()); graph.len()],
            graph,
        }
    }

    #[inline]
    pub fn local<'a>(&self, node: usize, case: &Case<'a>) -> Local<'a> {
        self.conditionals[node].at(node, &self.graph[node], case)
    }

    /// The log density of these variables' values, each given its parents'.
    #[inline]
    pub fn log_density(&self, nodes: impl Iterator<Item = usize>, case: &Case) -> f64 {
        nodes.map(|node| self.local(node, case).log_density(case.values[node])).sum()
    }

    /// The same, apart from terms that the parents' values cannot change.
    #[inline]
    pub fn log_kernel(&self, nodes: impl Iterator<Item = usize>, case: &Case) -> f64 {
        nodes.map(|node| self.conditionals[node].log_kernel(node, &self.graph[node], case)).sum()
    }

    /// Fills the case with a new row, as its columns would record it.
    pub fn simulate(&self, case: &mut Case, random: &mut Random) {
        for &node in &self.order {
            let value = self.local(node, case).quantile(random.random());
            let numeric = case.schema.numeric(node).filter(|_| {
                case.schema.variables[node].whole && case.schema.variables[node].kind == VariableKind::Measurement
            });
            case.set(node, numeric.map_or(value, |numeric| numeric.recorded(value)));
        }
    }
}
