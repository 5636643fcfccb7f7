//! Draws rows from the posterior predictive distribution.

use rand::RngExt;

use super::batch_plan::Networks;
use super::ensemble::Ensemble;
use crate::data::{Dataset, MISSING, Variable, display_order};
use crate::error::Result;
use crate::math::{running_sums, stream};

/// Rows come in blocks of this many, each from its own random stream.
const BLOCK: usize = 4096;

pub(crate) struct Simulator {
    networks: Networks,
    ends: Vec<f64>,
    /// The observable variables, in the order of their columns.
    pub columns: Vec<usize>,
    seed: u64,
}

impl Simulator {
    pub fn blocks(rows: usize) -> usize {
        rows.div_ceil(BLOCK)
    }

    /// The codes of one block of a table with this many rows, row by row.
    pub fn block(&self, block: usize, rows: usize) -> Vec<u16> {
        let (mut random, mut codes) = (stream(self.seed, "simulate", block as u64), Vec::new());
        let mut row = vec![MISSING; self.networks.entries[0].tables.len()];
        for _ in 0..BLOCK.min(rows - block * BLOCK) {
            let point = random.random::<f64>() * self.ends[self.ends.len() - 1];
            let entry = &self.networks.entries[self.ends.partition_point(|&end| end < point)];
            row.fill(MISSING);
            entry.factors.fill_forwards(
                &entry.factors.order,
                |child| &self.networks.tables[entry.tables[child] as usize],
                &mut row,
                &mut random,
            );
            codes.extend(self.columns.iter().map(|&node| row[node]));
        }
        codes
    }
}

impl Ensemble {
    pub(crate) fn simulator(&self) -> Result<Simulator> {
        let networks = self.with_mean_tables(2000)?;
        let ends = running_sums(networks.entries.iter().map(|entry| entry.weight));
        let columns =
            display_order(self.variables()).into_iter().filter(|&node| !self.variables()[node].latent).collect();
        Ok(Simulator { networks, ends, columns, seed: self.seed })
    }

    /// Draws independent rows of the observable variables.
    pub fn simulate(&self, rows: usize) -> Result<Dataset> {
        let simulator = self.simulator()?;
        let mut columns = vec![Vec::with_capacity(rows); simulator.columns.len()];
        for block in 0..Simulator::blocks(rows) {
            simulator
                .block(block, rows)
                .into_iter()
                .zip((0..columns.len()).cycle())
                .for_each(|(code, column)| columns[column].push(code));
        }
        let variables: Vec<Variable> = simulator.columns.iter().map(|&node| self.variables()[node].clone()).collect();
        Dataset::from_codes(variables, |column| columns[column].as_slice().into(), &vec![1; rows])
    }
}
