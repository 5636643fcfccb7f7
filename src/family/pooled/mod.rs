//! Pooled strata: the table of a child with two states, whose rows are exchangeable.

mod hierarchy;

use hierarchy::Hierarchy;

use super::table::{Counts, Occupied};
use crate::math::Random;

pub(crate) struct PooledStrata {
    /// The counts, with the child changing fastest.
    counts: Vec<f64>,
    hierarchy: Hierarchy,
}

fn hierarchy(counts: &Counts) -> Hierarchy {
    let pair = |cells: &[Occupied]| {
        [0, 1].map(|state| cells.iter().filter(|cell| cell.number % 2 == state).map(|cell| cell.count as f64).sum())
    };
    Hierarchy::new(&counts.by_row(2).map(pair).collect::<Vec<_>>())
}

impl PooledStrata {
    pub fn log_evidence(counts: &Counts) -> f64 {
        hierarchy(counts).log_marginal_likelihood
    }

    pub fn new(seen: &Counts, cells: usize) -> Self {
        let mut counts = vec![0.0; cells];
        seen.add_to(&mut counts);
        Self { counts, hierarchy: hierarchy(seen) }
    }

    pub fn cells(&self) -> usize {
        self.counts.len()
    }

    pub fn mean(&self) -> Vec<f64> {
        let (rows, _) = self.counts.as_chunks();
        rows.iter().map(|&row| self.hierarchy.mean(row)).flat_map(|rate| [1.0 - rate, rate]).collect()
    }

    pub fn draw_rows(&self, firsts: impl Iterator<Item = usize>, random: &mut Random, table: &mut [f64]) {
        let shared = self.hierarchy.draw_shared(random);
        for first in firsts {
            let row = Hierarchy::draw_row([self.counts[first], self.counts[first + 1]], shared, random);
            table[first..first + 2].copy_from_slice(&row);
        }
    }
}
