//! One network with fixed probabilities: exact inference, and simulation.

use ndarray::{Array2, ArrayView2};

use crate::data::{Variable, find_variable, in_display_order};
use crate::error::Result;
use crate::graph::{Dag, NodeSet, topological_order};

/// A Bayesian network with fixed probabilities.
#[derive(Clone, Debug)]
pub struct Network {
    pub(crate) variables: Vec<Variable>,
    pub(crate) graph: Vec<NodeSet>,
    /// One row for each combination of parents, the last parent changing fastest.
    pub(crate) tables: Vec<Array2<f64>>,
}

impl Network {
    pub(crate) fn new(variables: Vec<Variable>, graph: Vec<NodeSet>, tables: Vec<Vec<f64>>) -> Result<Self> {
        Variable::check_all(&variables)?;
        if let Err(cycle) = topological_order(&graph) {
            bail!(Input, "the arcs form a cycle through '{}'", variables[cycle[0]].name);
        }
        let shaped = |(table, variable): (Vec<f64>, &Variable)| {
            Array2::from_shape_vec((table.len() / variable.states.len(), variable.states.len()), table)
                .expect("tables have whole rows")
        };
        let tables = tables.into_iter().zip(&variables).map(shaped).collect();
        Ok(Self { variables, graph, tables })
    }

    /// The variables, in the order in which they were given.
    pub fn variables(&self) -> Vec<&Variable> {
        in_display_order(&self.variables)
    }

    /// The graph.
    pub fn dag(&self) -> Dag {
        Dag::new(self.variables.iter().map(|variable| variable.name.as_str()), &self.graph)
    }

    /// A variable's parents and its table, which has a column for each state and a row
    /// for each combination of parents, the last parent changing fastest.
    pub fn table(&self, variable: &str) -> Result<(Vec<&Variable>, ArrayView2<'_, f64>)> {
        let child = find_variable(&self.variables, variable)?;
        Ok((self.graph[child].iter().map(|parent| &self.variables[parent]).collect(), self.tables[child].view()))
    }

    pub(crate) fn values(&self, child: usize) -> &[f64] {
        self.tables[child].as_slice().expect("tables are in standard layout")
    }
}
