//! The Dirichlet marginal likelihood of a family's counts.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::counts::{Counts, Occupied};
use crate::data::Rows;
use crate::family::pooled::PooledStrata;
use crate::graph::NodeSet;
use crate::math::{Rising, log_rising, mix};
use crate::spec::{Form, ParameterPrior};

/// The tables that are kept, and the slots in which each is looked for.
const SLOTS: usize = 4096;
const PROBES: usize = 8;

pub(crate) struct Likelihood {
    pub prior: ParameterPrior,

    /// Counts are divided by this: the unit of weighted rows, times the completions of a table that are averaged.
    pub copies: usize,
    /// Written once, so that threads read them without touching a lock or a counter.
    tables: Vec<OnceLock<Box<Rising>>>,
}

impl Likelihood {
    pub fn new(prior: ParameterPrior) -> Self {
        Self { copies: prior.unit as usize, prior, tables: vec![OnceLock::new(); SLOTS] }
    }

    /// For this many completions of `rows` at once, which may have been drawn under any graph.
    pub fn surrogate(&self, rows: &Rows, copies: usize) -> Self {
        Self { copies: copies * self.copies, ..Self::new(self.prior.softened(rows)) }
    }

    /// The log marginal likelihood of a child's column given its parents' columns.
    pub fn of(&self, child: usize, parents: &NodeSet, counts: &Counts) -> f64 {
        let states = self.prior.arities[child];
        let total = |cells: &[Occupied]| cells.iter().map(|cell| cell.count).sum();
        if self.prior.is_default(child) {
            let combinations: f64 = parents.iter().map(|parent| self.prior.arities[parent] as f64).product();
            let (of_cell, of_row) = (self.rising(combinations * states as f64, 1), self.rising(combinations, states));
            return counts
                .by_row(states)
                .map(|cells| cells.iter().map(|cell| of_cell.at(cell.count)).sum::<f64>() - of_row.at(total(cells)))
                .sum();
        }
        if self.prior.form(child) == Form::Pooled {
            return PooledStrata::log_evidence(counts);
        }
        let prior = self.prior.family(child, parents);
        let mean = |count: u64| count as f64 / self.copies as f64;
        let of_row = |cells: &[Occupied]| {
            let row = prior.row(cells[0].number / states as u64);
            cells
                .iter()
                .map(|cell| log_rising(row[(cell.number % states as u64) as usize], mean(cell.count)))
                .sum::<f64>()
                - log_rising(row.iter().sum(), mean(total(cells)))
        };
        counts.by_row(states).map(of_row).sum()
    }

    /// The terms for one of `groups` groups of `states` cells, under the default prior.
    pub(super) fn rising(&self, groups: f64, states: usize) -> Cow<'_, Rising> {
        let prior_count = self.prior.default_count(groups, states);
        let (first, make) = (mix(prior_count.to_bits()) as usize % SLOTS, || Rising::new(prior_count, self.copies));
        (first..first + PROBES)
            .map(|slot| self.tables[slot % SLOTS].get_or_init(|| Box::new(make())))
            .find(|kept| kept.prior_count == prior_count)
            .map_or_else(|| Cow::Owned(make()), |kept| Cow::Borrowed(&**kept))
    }

    pub(super) fn cell_sum(&self, totals: &[u64], groups: f64, states: usize) -> f64 {
        let rising = self.rising(groups, states);
        match rising.table_to(totals.iter().fold(0, |bits, total| bits | total)) {
            Some(table) => totals.iter().map(|&total| table[total as usize]).sum(),
            None => totals.iter().map(|&total| rising.at(total)).sum(),
        }
    }

    /// Under BDeu a set's sum does not depend on the child, so all children share it.
    pub(super) fn kind_of_sum(&self, states: usize) -> usize {
        if self.prior.is_score_equivalent() { 1 } else { states }
    }
}
