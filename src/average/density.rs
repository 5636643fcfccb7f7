//! The probability of whole rows: new ones, and the table's own rows, each left out in turn.

use rayon::prelude::*;

use super::Ensemble;
use super::predict::Programs;
use super::program::{Networks, Results};
use crate::dataset::Rows;
use crate::error::Result;
use crate::math::{log_sum_exp, stream};
use crate::network::Splitter;

/// The most products of rows and networks, for a complete table.
const WORK: usize = 20_000_000;

/// For each row, ln Σ weight × p(row)^`power`, over `power`: an arithmetic mean for 1, and a harmonic mean for −1.
fn log_means(networks: Networks, rows: &Rows, power: f64) -> Vec<f64> {
    let networks = networks.with_logs(true);
    let of_row = |(programs, splitter, results): &mut (Programs, Splitter, Results), index: usize| {
        let row: Vec<u16> = rows.row(index).collect();
        let program = programs.get(&networks, &row, |_| false, splitter);
        program.run(&networks, &row, || stream(0, "particles", index as u64), results);
        program.log_likelihoods(&networks, &row, results);
        log_sum_exp(results.weights.iter().zip(&networks.entries).map(|(log, entry)| power * log + entry.weight.ln()))
            / power
    };
    (0..rows.len()).into_par_iter().with_min_len(64).map_init(Default::default, of_row).collect()
}

impl Ensemble<'_> {
    fn affordable(rows: &Rows, is_complete: bool) -> usize {
        (WORK / rows.len().max(1) / if is_complete { 1 } else { 30 }).clamp(50, 2000)
    }

    /// The log posterior predictive probability of each row's observed cells.
    pub(crate) fn log_predictive(&self, rows: &Rows) -> Result<Vec<f64>> {
        Ok(log_means(self.with_mean_tables(Self::affordable(rows, rows.is_complete()).min(300))?, rows, 1.0))
    }

    /// The log probability of each of the table's own rows given all the others, by 1/p = E[1/p(row | network)].
    /// For a complete table the tables are integrated out in closed form, and otherwise they are drawn.
    pub(crate) fn log_left_out(&self, rows: &Rows) -> Result<Vec<f64>> {
        if !rows.is_complete()
            || self.priors.iter().any(|prior| (0..self.arities.len()).any(|node| prior.is_pooled(node)))
        {
            return Ok(log_means(self.with_drawn_tables(Self::affordable(rows, false))?, rows, -1.0));
        }
        let left_out = |family: u32| {
            let Some(mut table) = self.dirichlets(family)? else { return self.mean_table(family) };
            // Only cells that hold a row are ever read.
            for row in table.counts.chunks_exact_mut(table.states) {
                let total: f64 = row.iter().sum();
                row.iter_mut()
                    .for_each(|count| *count = if *count > 1.0 { (*count - 1.0) / (total - 1.0) } else { 1.0 });
            }
            Ok(table.counts)
        };
        Ok(log_means(self.with_tables(Self::affordable(rows, true), left_out)?, rows, -1.0))
    }
}
