//! The posterior of a table with a Dirichlet prior on each row.

use super::counts::Counts;
use crate::data::{Variable, table_cells};
use crate::error::Result;
use crate::graph::NodeSet;
use crate::math::{Random, dirichlet, normalise};
use crate::spec::ParameterPrior;

#[derive(Clone)]
pub(crate) struct Dirichlets {
    pub states: usize,
    /// Prior counts plus counts, with the child changing fastest.
    pub counts: Vec<f64>,
}

impl Dirichlets {
    pub fn new(
        prior: &ParameterPrior,
        variables: &[Variable],
        child: usize,
        parents: &NodeSet,
        seen: &Counts,
    ) -> Result<Self> {
        let (states, cells) = (prior.arities[child], table_cells(variables, child, parents)?);
        let (unit, prior, mut counts) = (prior.unit as f64, prior.family(child, parents), Vec::with_capacity(cells));
        (0..cells / states).for_each(|row| counts.extend(prior.row(row as u64)));
        seen.cells.iter().for_each(|cell| counts[cell.number as usize] += cell.count as f64 / unit);
        Ok(Self { states, counts })
    }

    pub fn mean(mut self) -> Vec<f64> {
        self.counts.chunks_exact_mut(self.states).for_each(normalise);
        self.counts
    }

    pub fn draw(mut self, random: &mut Random) -> Vec<f64> {
        self.counts.chunks_exact_mut(self.states).for_each(|row| dirichlet(random, row));
        self.counts
    }

    /// Sets the row of `means` that holds `cell` to its posterior mean, as if that cell held `less` rows fewer.
    pub fn refresh_row(&self, means: &mut [f64], cell: usize, less: f64) {
        let row = cell - cell % self.states..cell - cell % self.states + self.states;
        means[row.clone()].copy_from_slice(&self.counts[row.clone()]);
        means[cell] -= less;
        normalise(&mut means[row]);
    }
}
