//! A stored family, and its posterior in any form.

use std::sync::Arc;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::conditional::{Case, Conditional, Local};
use super::pooled::PooledStrata;
use super::regression::{Regression, RegressionPosterior, Schema};
use super::table::{Counts, Dirichlets, Likelihood};
use crate::data::{Rows, Variable, table_cells};
use crate::error::Result;
use crate::graph::NodeSet;
use crate::math::{Random, dirichlet, stream};
use crate::spec::{Form, Specification};

/// A family with the statistics from which its posterior follows.
#[derive(Clone, Debug)]
pub(crate) struct Fitted {
    pub child: usize,
    pub parents: NodeSet,
    /// With missing cells, these are the counts of one completion.
    pub counts: Counts,
    /// The number of its prior in the [`Specification`].
    pub prior: usize,
    /// With regressions and missing cells, a name for the completion that it was fitted on. Otherwise 0.
    pub completion: u64,
    /// `None` if the family is a table alone.
    pub regression: Option<Arc<Regression>>,
}

/// The draws over which a regression's table is averaged.
const MEAN_DRAWS: usize = 256;

/// A family that may be a regression.
pub(crate) struct Mixed {
    schema: Arc<Schema>,
    child: usize,
    parents: NodeSet,
    table: Option<Dirichlets>,
    regression: RegressionPosterior,
}

impl Mixed {
    fn draw(&self, random: &mut Random) -> Conditional {
        match self.table.as_ref().filter(|_| random.random::<f64>() < self.regression.table_weight()) {
            Some(table) => Conditional::Table(table.clone().draw(random)),
            None => Conditional::Regression(self.regression.draw(random)),
        }
    }

    /// Adds `weight` times a draw to the rows of a table that start at these cells. A measurement is cut into its bins
    /// and, as a parent, takes one of the values seen in its bin.
    fn add_rows(
        &self,
        drawn: &Conditional,
        weight: f64,
        firsts: impl Iterator<Item = usize>,
        random: &mut Random,
        table: &mut [f64],
    ) {
        let (Schema { variables, encodings, .. }, mut case) = (&*self.schema, Case::new(&self.schema));
        let Variable { states, cuts, .. } = &variables[self.child];
        let edges = Vec::from_iter(cuts.iter().map(|&cut| self.schema.edge(self.child, cut)));
        for first in firsts {
            let mut rest = first / states.len();
            for parent in self.parents.iter().rev() {
                let state = rest % variables[parent].states.len();
                case.set(
                    parent,
                    encodings[parent]
                        .donors
                        .get(state)
                        .and_then(|donors| donors.choose(random).copied())
                        .unwrap_or(state as f64),
                );
                rest /= variables[parent].states.len();
            }
            let row = &mut table[first..first + states.len()];
            match drawn.at(self.child, &self.parents, &case) {
                Local::States(shares) => row.iter_mut().zip(shares).for_each(|(cell, share)| *cell += weight * share),
                local => {
                    let below = Vec::from_iter(
                        [0.0].into_iter().chain(edges.iter().map(|&edge| local.below(edge))).chain([1.0]),
                    );
                    row.iter_mut()
                        .zip(below.array_windows())
                        .for_each(|(cell, [low, high])| *cell += weight * (high - low).max(0.0));
                }
            }
        }
    }

    fn mean(&self) -> Result<Vec<f64>> {
        let (cells, states) = (
            table_cells(&self.schema.variables, self.child, &self.parents)?,
            self.schema.variables[self.child].states.len(),
        );
        let (mut table, share) =
            (self.table.clone().map_or_else(|| vec![0.0; cells], Dirichlets::mean), self.regression.table_weight());
        table.iter_mut().for_each(|cell| *cell *= share);
        let (draws, mut random) =
            ((64 * MEAN_DRAWS / cells).clamp(16, MEAN_DRAWS), stream(0, "mean table", self.child as u64));
        for _ in 0..draws {
            let drawn = Conditional::Regression(self.regression.draw(&mut random));
            self.add_rows(&drawn, (1.0 - share) / draws as f64, (0..cells).step_by(states), &mut random, &mut table);
        }
        Ok(table)
    }
}

/// The posterior of a family's parameters.
#[derive(Clone)]
pub(crate) enum FamilyPosterior {
    Dirichlet(Dirichlets),
    Pooled(Arc<PooledStrata>),
    Mixed(Arc<Mixed>),
    /// A table that was given, not learned.
    Fixed(Vec<f64>),
}

impl Fitted {
    /// Its table with more rows counted, and the log of their probability given the earlier ones.
    pub fn with_rows(&self, likelihood: &Likelihood, rows: &Rows) -> (Self, f64) {
        let counts = self.counts.plus(&Counts::of(rows, self.child, &self.parents));
        let [before, after] = [&self.counts, &counts].map(|counts| likelihood.of(self.child, &self.parents, counts));
        (Self { counts, ..self.clone() }, if after.is_finite() { after - before } else { f64::NEG_INFINITY })
    }

    pub fn posterior(&self, spec: &Specification, schema: &Arc<Schema>) -> Result<FamilyPosterior> {
        let (Self { child, parents, counts, .. }, prior) = (self, &spec.priors[self.prior]);
        let variables = &schema.variables;
        if let Some(regression) = &self.regression {
            let table = (regression.table_weight > 0.0)
                .then(|| Dirichlets::new(prior, variables, *child, parents, counts))
                .transpose()?;
            let regression = RegressionPosterior::new(regression.clone(), schema, *child, parents)
                .ok_or_else(|| fault!(Input, "its regressions are damaged"))?;
            return Ok(FamilyPosterior::Mixed(
                Mixed { schema: schema.clone(), child: *child, parents: parents.clone(), table, regression }.into(),
            ));
        }
        Ok(match prior.form(*child) {
            Form::Pooled => {
                FamilyPosterior::Pooled(PooledStrata::new(counts, table_cells(variables, *child, parents)?).into())
            }
            _ => FamilyPosterior::Dirichlet(Dirichlets::new(prior, variables, *child, parents, counts)?),
        })
    }
}

impl FamilyPosterior {
    /// The form that has closed forms for tails, moments and rows left out.
    pub fn dirichlets(&self) -> Option<&Dirichlets> {
        if let Self::Dirichlet(table) = self { Some(table) } else { None }
    }

    /// The posterior mean, as a table.
    pub fn mean(self) -> Result<Vec<f64>> {
        match self {
            Self::Dirichlet(table) => Ok(table.mean()),
            Self::Pooled(strata) => Ok(strata.mean()),
            Self::Mixed(mixed) => mixed.mean(),
            Self::Fixed(table) => Ok(table),
        }
    }

    pub fn draw(&self, random: &mut Random) -> Conditional {
        Conditional::Table(match self {
            Self::Dirichlet(table) => table.clone().draw(random),
            Self::Pooled(strata) => {
                let mut table = vec![0.0; strata.cells()];
                strata.draw_rows((0..table.len()).step_by(2), random, &mut table);
                table
            }
            Self::Mixed(mixed) => return mixed.draw(random),
            Self::Fixed(table) => table.clone(),
        })
    }

    /// Jointly draws the rows that start at these cells.
    pub fn draw_rows(&self, firsts: impl Iterator<Item = usize>, random: &mut Random, table: &mut [f64]) {
        match self {
            Self::Dirichlet(Dirichlets { states, counts }) => {
                for first in firsts {
                    let row = &mut table[first..first + states];
                    row.copy_from_slice(&counts[first..first + states]);
                    dirichlet(random, row);
                }
            }
            Self::Pooled(strata) => strata.draw_rows(firsts, random, table),
            Self::Mixed(mixed) => {
                table.fill(0.0);
                mixed.add_rows(&mixed.draw(random), 1.0, firsts, random, table)
            }
            Self::Fixed(fixed) => table.copy_from_slice(fixed),
        }
    }
}
