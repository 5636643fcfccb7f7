//! Checks a posterior that came from a file, so that nothing later can index out of range.

use super::builder::{Draw, Graph};
use super::findings::{Findings, Posterior};
use crate::data::{Collection, MOST_ROWS, Variable, display_order};
use crate::error::Result;
use crate::family::{Fitted, RegressionPosterior};
use crate::graph::topological_order;
use crate::spec::Specification;

impl Findings {
    pub(crate) fn checked(self) -> Result<Posterior> {
        Variable::check_all(&self.variables)?;
        let Collection { unit, targets, .. } = &self.collection;
        if !(1..=1024).contains(unit)
            || !targets.iter().all(|set| {
                set.as_slice().is_sorted_by(|a, b| a < b) && set.iter().all(|node| node < self.variables.len())
            })
        {
            bail!(Input, "its weights or experiments are damaged");
        }
        let spec = Specification::new(&self.variables, self.rows, &self.collection, &self.settings)?;
        self.check(&spec)?;
        let run = Posterior::new(self, spec.into());
        let is_sound = |Fitted { child, parents, regression, .. }: &Fitted| match regression {
            Some(own) => {
                run.has_regressions() && RegressionPosterior::new(own.clone(), &run.schema, *child, parents).is_some()
            }
            None => !run.variables[*child].whole,
        };
        if run.families.iter().all(is_sound) { Ok(run) } else { Err(fault!(Input, "its regressions are damaged")) }
    }

    fn check(&self, spec: &Specification) -> Result<()> {
        let nodes = self.variables.len();
        let need = |holds: bool, part: &str| if holds { Ok(()) } else { Err(fault!(Input, "its {part} are damaged")) };
        need(
            display_order(&self.variables)
                .iter()
                .enumerate()
                .all(|(place, &node)| self.variables[node].position == place),
            "variables",
        )?;
        for family in &self.families {
            let members = family.parents.as_slice();
            need(
                family.child < nodes
                    && members.is_sorted_by(|a, b| a < b)
                    && family.parents.iter().all(|parent| parent < nodes),
                "families",
            )?;
            let cells: f64 = family
                .parents
                .iter()
                .chain([family.child])
                .map(|node| self.variables[node].states.len() as f64)
                .product();
            let in_range =
                family.counts.cells.iter().all(|cell| (cell.number as f64) < cells && cell.count <= MOST_ROWS);
            need(
                in_range
                    && family.counts.cells.is_sorted_by(|a, b| a.number < b.number)
                    && family.prior < spec.priors.len(),
                "counts",
            )?;
        }
        for (index, graph) in self.graphs.iter().enumerate() {
            let own = |(child, &family): (usize, &u32)| {
                self.families.get(family as usize).is_some_and(|family| family.child == child)
            };
            need(
                graph.families.len() == nodes
                    && graph.families.iter().enumerate().all(own)
                    && topological_order(&self.parents(index as u32)).is_ok(),
                "graphs",
            )?;
        }
        let is_sound = |graphs: &[Draw]| {
            let in_range =
                graphs.iter().all(|&Draw { graph, weight }| (graph as usize) < self.graphs.len() && weight >= 0.0);
            in_range && (graphs.iter().map(|draw| draw.weight).sum::<f64>() - 1.0).abs() < 1e-3
        };
        need(is_sound(&self.draws) && self.rows <= MOST_ROWS && self.missing_cells < 1 << 60, "draws")?;
        let is_in_range = |&(graph, share): &(u32, f32)| (graph as usize) < self.graphs.len() && share > 0.0;
        let is_counted = |counts: &[f64]| counts.len() == self.draws.len() && counts.iter().all(|&count| count > 0.0);
        need(
            self.batches.iter().flatten().all(is_in_range)
                && self.reweighting.as_ref().is_none_or(|known| is_counted(&known.effective_draws)),
            "draws",
        )?;
        let is_encoded = self.encodings.len() == nodes
            && self.encodings.iter().zip(&self.variables).all(|(own, variable)| own.suits(variable));
        need(
            if self.settings.score.has_regressions() { is_encoded } else { self.encodings.is_empty() },
            "regressions",
        )?;
        let has_directions =
            |graph: &Graph| self.directions.get(graph.group as usize).is_some_and(|members| is_sound(members));
        need(self.directions.is_empty() || self.graphs.iter().all(has_directions), "directions")?;
        need(self.arcs.iter().all(|arc| arc.from.max(arc.to) < nodes && arc.from != arc.to), "arcs")?;
        need(self.spares.iter().all(|spare| (spare.graph as usize) < self.graphs.len()), "graphs")?;
        need(self.population.as_ref().is_none_or(|own| own.suits(self.models.len())), "sizes")?;
        let in_order = !self.models.is_empty() && self.models.is_sorted_by(|a, b| a.log_weight >= b.log_weight);
        need(
            in_order
                && self
                    .models
                    .iter()
                    .all(|model| is_sound(&model.members) && (model.best as usize) < self.graphs.len()),
            "models",
        )
    }
}
