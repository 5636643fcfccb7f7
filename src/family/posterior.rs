//! A stored family, and its posterior in any form.

use std::sync::Arc;

use super::pooled::PooledStrata;
use super::table::{Counts, Dirichlets};
use crate::data::{Variable, table_cells};
use crate::error::Result;
use crate::graph::NodeSet;
use crate::math::{Random, dirichlet};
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
}

/// The posterior of a family's table, whose cells are the densities of the child given its parents.
#[derive(Clone)]
pub(crate) enum FamilyPosterior {
    Dirichlet(Dirichlets),
    Pooled(Arc<PooledStrata>),
    /// A table that was given, not learned.
    Fixed(Vec<f64>),
}

impl Fitted {
    pub fn posterior(&self, spec: &Specification, variables: &[Variable]) -> Result<FamilyPosterior> {
        let (Self { child, parents, counts, .. }, prior) = (self, &spec.priors[self.prior]);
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

    pub fn mean(self) -> Vec<f64> {
        match self {
            Self::Dirichlet(table) => table.mean(),
            Self::Pooled(strata) => strata.mean(),
            Self::Fixed(table) => table,
        }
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
            Self::Fixed(fixed) => table.copy_from_slice(fixed),
        }
    }
}
