//! The probability of whole rows: new ones, and the table's own rows, each left out in turn.

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::batch_plan::{Networks, Results};
use super::ensemble::{Ensemble, Member};
use super::predict::BatchPlans;
use crate::data::Rows;
use crate::error::Result;
use crate::family::{Counts, Dirichlets, FamilyPosterior, Fitted};
use crate::inference::{Eliminator, FactorGraph, Splitter};
use crate::math::{Random, log_sum_exp, stream};
use crate::spec::Form;

/// The most products of rows and networks, for a complete table.
const WORK: usize = 20_000_000;

/// For each row, ln Σ weight × p(row)^`power`, over `power`: an arithmetic mean for 1, and a harmonic mean for −1.
fn log_means(networks: Networks, rows: &Rows, power: f64) -> Vec<f64> {
    let networks = networks.with_logs(true);
    let of_row = |(plans, splitter, results): &mut (BatchPlans, Splitter, Results), index: usize| {
        let row: Vec<u16> = rows.row(index).collect();
        let plan = plans.get(&networks, &row, |_| false, splitter);
        plan.run(&networks, &row, || index as u64, results);
        plan.log_likelihoods(&networks, &row, results);
        log_sum_exp(results.weights.iter().zip(&networks.entries).map(|(log, entry)| power * log + entry.weight.ln()))
            / power
    };
    (0..rows.len()).into_par_iter().with_min_len(64).map_init(Default::default, of_row).collect()
}

impl Ensemble {
    fn affordable(&self, rows: &Rows, is_complete: bool) -> usize {
        let cost = rows.len().max(1) * if is_complete { 1 } else { 30 };
        let in_time = self.deadline.work_left() / (cost * (20 + 2 * self.arities.len())) as f64;
        (WORK / cost).clamp(50, 2000).min(in_time as usize).max(1)
    }

    /// Completes the table under drawn `tables`, and gives each row's log probability given the other completed rows.
    /// A table that is not Dirichlet has no closed form, and stays as it was drawn.
    fn left_out_of_completion(
        &self,
        member: &Member,
        mut tables: Vec<Vec<f64>>,
        rows: &Rows,
        random: &mut Random,
    ) -> Result<Vec<f64>> {
        let (factors, mut eliminator) = (FactorGraph::new(&self.graph(member), &self.arities), Eliminator::default());
        let run = self.run().expect("only a run has rows of its own");
        let prior = |Fitted { child, parents, prior, .. }: &Fitted| {
            let prior = &run.spec.priors[*prior];
            (prior.form(*child) != Form::Pooled)
                .then(|| Dirichlets::new(prior, &run.variables, *child, parents, &Counts::default()))
        };
        let mut counts =
            run.families_of(member.graph).map(|family| prior(family).transpose()).collect::<Result<Vec<_>>>()?;
        let mut own_copies = Vec::with_capacity(rows.len() * tables.len());
        for (index, &copies) in rows.weights.iter().enumerate() {
            let (row, mut filled) = (Vec::from_iter(rows.row(index)), Vec::from_iter(rows.row(index)));
            let mut add = |child: usize, row: &[u16], copies: u64| {
                counts[child].iter_mut().for_each(|table| table.counts[factors.offset(child, row)] += copies as f64)
            };
            eliminator.solve_pieces(
                (&factors, &row),
                |_| true,
                |child| &tables[child],
                random,
                |solution, random| {
                    let mut add = |values: &[u16], copies| {
                        solution.piece.families.iter().for_each(|&child| add(child.into(), values, copies))
                    };
                    solution.draw_many(random, &mut filled, copies - 1, &mut add);
                    solution.draw(random, &mut filled);
                    add(&filled, 1);
                },
            );
            (0..row.len()).filter(|&child| factors.is_observed(child, &row)).for_each(|child| add(child, &row, copies));
            own_copies.extend(filled);
        }
        let closed = || counts.iter().enumerate().filter_map(|(child, table)| Some((child, table.as_ref()?)));
        closed().for_each(|(child, table)| tables[child] = table.clone().mean());
        let left_out = |(index, own): (usize, &[u16])| {
            closed().for_each(|(child, table)| table.refresh_row(&mut tables[child], factors.offset(child, own), 1.0));
            let (_, log) = eliminator.complete(
                (&factors, &Vec::from_iter(rows.row(index))),
                false,
                |child| &tables[child],
                random,
            );
            closed().for_each(|(child, table)| table.refresh_row(&mut tables[child], factors.offset(child, own), 0.0));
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
        if !rows.is_complete() || self.has(Form::Pooled) {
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
            let FamilyPosterior::Dirichlet(mut table) = self.posterior(family)? else { return self.mean_table(family) };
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
