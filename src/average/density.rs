//! The probability of whole rows: new ones, and the table's own rows, each left out in turn.

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::predict::Programs;
use super::program::{Networks, Results};
use super::{Ensemble, Member};
use crate::dataset::Rows;
use crate::error::Result;
use crate::math::{Random, log_sum_exp, stream};
use crate::network::{Splitter, Wiring, Work};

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
    fn affordable(&self, rows: &Rows, is_complete: bool) -> usize {
        let cost = rows.len().max(1) * if is_complete { 1 } else { 30 };
        let in_time = self.deadline.work_left() / (cost * (20 + 2 * self.arities.len())) as f64;
        (WORK / cost).clamp(50, 2000).min(in_time as usize).max(1)
    }

    /// Completes the table under drawn `tables`, and gives each row's log probability given the other completed rows.
    /// A pooled table has no closed form, and stays as it was drawn.
    fn left_out_of_completion(
        &self,
        member: &Member,
        mut tables: Vec<Vec<f64>>,
        rows: &Rows,
        random: &mut Random,
    ) -> Result<Vec<f64>> {
        let (wiring, mut splitter, mut work) =
            (Wiring::new(&self.graph(member), &self.arities), Splitter::default(), Work::default());
        let mut counts = member.families.iter().map(|&family| self.prior_counts(family)).collect::<Result<Vec<_>>>()?;
        let mut own_copies = Vec::with_capacity(rows.len() * tables.len());
        for (index, &copies) in rows.weights.iter().enumerate() {
            let row: Vec<u16> = rows.row(index).collect();
            let mut filled = row.clone();
            let mut add = |child: usize, row: &[u16], copies: u64| {
                counts[child].iter_mut().for_each(|counts| counts[wiring.offset(child, row)] += copies as f64)
            };
            for piece in splitter.pieces(&wiring, &row, |_| true) {
                let mut add_piece =
                    |values: &[u16], copies| piece.families.iter().for_each(|&child| add(child.into(), values, copies));
                splitter.fill(&wiring, &row, &piece, |child| &tables[child], (&mut work, random), &mut filled);
                add_piece(&filled, 1);
                match splitter.plan(&wiring, &row, &piece) {
                    Some(plan) if copies > 1 => {
                        plan.draw_many(&work, random, &mut filled.clone(), copies - 1, &mut add_piece)
                    }
                    _ => add_piece(&filled, copies - 1),
                }
            }
            (0..row.len()).filter(|&child| wiring.is_observed(child, &row)).for_each(|child| add(child, &row, copies));
            own_copies.extend(filled);
        }
        // Sets the row of a table that holds `cell` to its posterior mean, with that cell's count lowered.
        let set_row = |tables: &mut [Vec<f64>], child: usize, cell: usize, less: f64| {
            let Some(counts) = &counts[child] else { return };
            let cells = cell - cell % self.arities[child]..cell - cell % self.arities[child] + self.arities[child];
            let total = (counts[cells.clone()].iter().sum::<f64>() - less).max(f64::MIN_POSITIVE);
            cells.for_each(|other| {
                tables[child][other] = (counts[other] - if other == cell { less } else { 0.0 }) / total
            });
        };
        for child in 0..tables.len() {
            (0..tables[child].len())
                .step_by(self.arities[child])
                .for_each(|cell| set_row(&mut tables, child, cell, 0.0));
        }
        let left_out = |(index, own): (usize, &[u16])| {
            let row: Vec<u16> = rows.row(index).collect();
            (0..row.len()).for_each(|child| set_row(&mut tables, child, wiring.offset(child, own), 1.0));
            let shown = (0..row.len()).filter(|&child| wiring.is_observed(child, &row));
            let mut log: f64 = shown.map(|child| tables[child][wiring.offset(child, &row)].ln()).sum();
            for piece in splitter.pieces(&wiring, &row, |_| false) {
                log += splitter
                    .fill(&wiring, &row, &piece, |child| &tables[child], (&mut work, random), &mut row.clone())
                    .log();
            }
            (0..row.len()).for_each(|child| set_row(&mut tables, child, wiring.offset(child, own), 0.0));
            log
        };
        Ok(own_copies.chunks_exact(self.arities.len()).enumerate().map(left_out).collect())
    }

    /// The log posterior predictive probability of each row's observed cells.
    pub(crate) fn log_predictive(&self, rows: &Rows) -> Result<Vec<f64>> {
        Ok(log_means(self.with_mean_tables(self.affordable(rows, rows.is_complete()).min(300))?, rows, 1.0))
    }

    /// The log probability of each of the table's own rows given all the others, by 1/p = E[1/p(row | network)].
    /// The tables are integrated out, in closed form; under a plain draw of them, 1/p may have no finite variance.
    pub(crate) fn log_left_out(&self, rows: &Rows) -> Result<Vec<f64>> {
        if !rows.is_complete()
            || self.priors.iter().any(|prior| (0..self.arities.len()).any(|node| prior.is_pooled(node)))
        {
            let (count, mut sums) =
                (self.room_for(self.affordable(rows, false)).max(1), vec![f64::NEG_INFINITY; rows.len()]);
            let (drawer, mut done) = (self.drawer(count), Vec::from_iter(0..count));
            // In a random order, so that running out of time favours no graph.
            done.shuffle(&mut stream(self.seed, "left out", 0));
            let of_draw = |&index: &usize| {
                let (member, tables) = drawer(index)?;
                self.left_out_of_completion(member, tables, rows, &mut stream(self.seed, "left out", 1 + index as u64))
            };
            let mut taken = 0;
            for draws in done.chunks(2 * rayon::current_num_threads()) {
                for logs in draws.par_iter().map(of_draw).collect::<Result<Vec<_>>>()? {
                    sums.iter_mut().zip(logs).for_each(|(sum, log)| *sum = log_sum_exp([*sum, -log].into_iter()));
                }
                taken += draws.len();
                if self.deadline.has_passed() {
                    break;
                }
            }
            return Ok(sums.into_iter().map(|sum| (taken as f64).ln() - sum).collect());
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
        Ok(log_means(self.with_tables(self.affordable(rows, true), left_out)?, rows, -1.0))
    }
}
