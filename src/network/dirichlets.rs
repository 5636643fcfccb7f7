//! The posterior of one probability table.

use std::sync::Arc;

use crate::counts::Counts;
use crate::math::{Hierarchy, Random, dirichlet};
use crate::prior::FamilyPrior;

/// An independent Dirichlet for each row, unless the rows are pooled.
#[derive(Clone)]
pub(crate) struct Dirichlets {
    pub states: usize,
    /// Prior counts plus counts, with the child changing fastest; for pooled rows, the counts alone.
    pub counts: Vec<f64>,
    hierarchy: Option<Arc<Hierarchy>>,
}

impl Dirichlets {
    pub fn new(prior: &FamilyPrior, seen: &Counts, states: usize, cells: usize) -> Self {
        let mut counts = Vec::with_capacity(cells);
        (0..cells / states)
            .for_each(|row| counts.extend(if prior.is_pooled { &[0.0; 2] } else { prior.row(row as u64) }));
        seen.0.iter().for_each(|&(cell, count)| counts[cell as usize] += count as f64);
        Self { states, counts, hierarchy: prior.is_pooled.then(|| Hierarchy::new(&seen.pairs()).into()) }
    }

    pub fn is_pooled(&self) -> bool {
        self.hierarchy.is_some()
    }

    pub fn mean(mut self) -> Vec<f64> {
        for row in self.counts.chunks_exact_mut(self.states) {
            if let Some(rate) = self.hierarchy.as_ref().map(|hierarchy| hierarchy.mean([row[0], row[1]])) {
                row.copy_from_slice(&[1.0 - rate, rate]);
            }
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|count| *count /= total);
        }
        self.counts
    }

    pub fn draw(&self, random: &mut Random, table: &mut Vec<f64>) {
        table.resize(self.counts.len(), 0.0);
        self.draw_rows((0..table.len()).step_by(self.states), random, table);
    }

    /// Jointly draws the rows that start at these cells.
    pub fn draw_rows(&self, firsts: impl Iterator<Item = usize>, random: &mut Random, table: &mut [f64]) {
        let shared = self.hierarchy.as_ref().map(|hierarchy| hierarchy.draw_shared(random));
        for first in firsts {
            let row = &mut table[first..first + self.states];
            row.copy_from_slice(&self.counts[first..first + self.states]);
            match shared {
                Some(shared) => row.copy_from_slice(&Hierarchy::draw_row([row[0], row[1]], shared, random)),
                None => dirichlet(random, row),
            }
        }
    }
}
