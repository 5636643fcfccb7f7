//! A graph with one draw of every family's parameters.

use rand::RngExt;
use rayon::prelude::*;

use crate::answers::ensemble::{Ensemble, Member};
use crate::data::VariableKind;
use crate::error::Result;
use crate::family::{Case, Conditional, Local};
use crate::graph::{NodeSet, topological_order};
use crate::math::Random;

/// The most cells of drawn tables that are held at once.
const MOST_CELLS_HELD: f64 = 5e7;

pub(crate) struct DrawnNetwork {
    pub graph: Vec<NodeSet>,
    pub order: Vec<usize>,
    /// Empty for a variable that was not drawn.
    pub conditionals: Vec<Conditional>,
}

impl DrawnNetwork {
    /// With no parameters yet.
    pub fn new(graph: Vec<NodeSet>) -> Self {
        let order = topological_order(&graph).expect("graphs are kept acyclic");
        Self { order, conditionals: vec![Conditional::Table(Vec::new()); graph.len()], graph }
    }

    #[inline]
    pub fn local<'a>(&self, node: usize, case: &Case<'a>) -> Local<'a> {
        self.conditionals[node].at(node, &self.graph[node], case)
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

    pub fn log_density(&self, case: &Case) -> f64 {
        (0..self.graph.len()).map(|node| self.local(node, case).log_density(case.values[node])).sum()
    }
}

impl Ensemble {
    /// Equally weighted networks: `count` of them, or as many as there is memory for.
    pub(crate) fn drawn_networks(&self, count: usize) -> Result<Vec<DrawnNetwork>> {
        let cells = |member: &Member| {
            member.weight * member.families.iter().map(|&family| self.held_cells(family)).sum::<f64>()
        };
        let count = count.min((MOST_CELLS_HELD / self.members.iter().map(cells).sum::<f64>()) as usize).max(1);
        let pick = self.picker(count);
        let draw = |index: usize| {
            let (member, mut random) = pick(index);
            let conditionals = member
                .families
                .iter()
                .map(|&family| Ok(self.posterior(family)?.draw(&mut random)))
                .collect::<Result<_>>()?;
            Ok(DrawnNetwork { conditionals, ..DrawnNetwork::new(self.graph(member)) })
        };
        (0..count).into_par_iter().map(draw).collect()
    }
}
