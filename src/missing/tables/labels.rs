//! The labelling of a latent variable's states: which one is reported, and how many others there are.
//!
//! Graph by graph, sampling is confined to the tables that match a pivot better than any relabelling of them
//! does. Relabelling changes only the prior density, so the marginal likelihood over all
//! labellings is that of the confined region times the mean ratio of the priors' sum.

use crate::data::Variable;
use crate::inference::FactorGraph;
use crate::math::{best_assignment, log_permanent};

/// The numbers of some families' cells, one table after another.
pub(super) type Cells = Vec<f64>;
/// Where each family's table lies in [`Cells`].
type Spans = [std::ops::Range<usize>];

/// For each row, its probability of each state of a latent variable, times the root of its count, so that the
/// product of two such tables counts each row in full.
pub(super) type Memberships = Vec<Vec<f64>>;

/// For each latent variable, the memberships that reported labels should agree with.
pub(crate) type Reference = Vec<Memberships>;

/// One latent variable's cells: `columns[i][s]` is the same cell with the variable in state s.
pub(super) struct Labels {
    pub latent: usize,
    columns: Vec<Vec<usize>>,
    /// Which columns are in tables that involve no other latent variable.
    is_plain: Vec<bool>,
    /// 0 where a state may take another's label, and −∞ where their fixed probabilities differ.
    allowed: Vec<Vec<f64>>,
}

impl Labels {
    pub fn new(factors: &FactorGraph, spans: &Spans, prior: &[f64], variables: &[Variable], latent: usize) -> Self {
        let states = variables[latent].states.len();
        let (mut columns, mut is_plain) = (Vec::<Vec<usize>>::new(), Vec::new());
        for (child, span) in spans.iter().enumerate() {
            let axes = factors.axes(child);
            let Some(own) = axes.iter().find(|axis| usize::from(axis.node) == latent) else { continue };
            let stride = own.stride as usize;
            let firsts = span.clone().filter(|cell| ((cell - span.start) / stride).is_multiple_of(states));
            columns.extend(firsts.map(|first| (0..states).map(|state| first + state * stride).collect()));
            let latent_axes = axes.iter().filter(|axis| variables[usize::from(axis.node)].latent).count();
            is_plain.resize(columns.len(), latent_axes == 1);
        }
        let alike =
            |a: usize, b: usize| columns.iter().all(|cells| (prior[cells[a]] == 0.0) == (prior[cells[b]] == 0.0));
        // A state that can never occur has no other labelling to count.
        let own = spans[latent].clone();
        let can_occur = |state: usize| own.clone().skip(state).step_by(states).any(|cell| prior[cell] > 0.0);
        let entry = |a: usize, b: usize| if a == b || (can_occur(a) && alike(a, b)) { 0.0 } else { f64::NEG_INFINITY };
        let allowed = (0..states).map(|a| (0..states).map(|b| entry(a, b)).collect()).collect();
        Self { latent, columns, is_plain, allowed }
    }

    /// Whether any relabelling is possible, and could be told from the original.
    pub fn can_switch(&self) -> bool {
        self.is_plain.contains(&true) && log_permanent(&self.allowed) > 0.0
    }

    /// Entry (a, b) is Σ `counts` of state b × ln `tables` of state a.
    fn agreement(&self, tables: &Cells, counts: &Cells, plain_only: bool) -> Vec<Vec<f64>> {
        let mut scores = self.allowed.clone();
        for (cells, _) in self.columns.iter().zip(&self.is_plain).filter(|&(_, &is_plain)| is_plain || !plain_only) {
            for (scores, &own) in scores.iter_mut().zip(cells).filter(|&(_, &own)| tables[own] > 0.0) {
                let log = tables[own].ln();
                scores.iter_mut().zip(cells).for_each(|(score, &other)| *score += counts[other] * log);
            }
        }
        scores
    }

    /// The label for each state that brings these tables closest to the pivot's counts.
    pub fn nearest(&self, tables: &Cells, pivot: &Cells) -> Vec<usize> {
        best_assignment(&self.agreement(tables, pivot, true))
    }

    /// The labels to report: those that the priors prefer and, among equals, those that agree with the `goal`
    /// or, without one, that put the commonest state first.
    pub fn reported(&self, tables: &Cells, prior: &Cells, own: &Memberships, goal: Option<&Memberships>) -> Vec<usize> {
        let mut ties = vec![vec![0.0; self.allowed.len()]; self.allowed.len()];
        for (row, shares) in own.iter().enumerate() {
            let size: f64 = shares.iter().sum();
            let wanted = |label: usize| goal.map_or(-(label as f64) * size, |goal| goal[row][label]);
            for (sums, share) in ties.iter_mut().zip(shares) {
                sums.iter_mut().enumerate().for_each(|(label, sum)| *sum += share * wanted(label));
            }
        }
        let mut scores = self.agreement(tables, prior, false);
        let scale = 1e-4 / ties.iter().flatten().fold(f64::MIN_POSITIVE, |largest, tie| tie.abs().max(largest));
        scores.iter_mut().flatten().zip(ties.iter().flatten()).for_each(|(score, tie)| *score += scale * tie);
        best_assignment(&scores)
    }

    /// The log of the prior density summed over all relabellings, relative to that of the tables as they are.
    pub fn log_multiplicity(&self, tables: &Cells, prior: &Cells) -> f64 {
        let scores = self.agreement(tables, prior, false);
        log_permanent(&scores) - (0..scores.len()).map(|state| scores[state][state]).sum::<f64>()
    }

    pub fn relabel(&self, cells: &mut Cells, labels: &[usize]) {
        let old = cells.clone();
        for column in &self.columns {
            column.iter().zip(labels).for_each(|(&cell, &label)| cells[column[label]] = old[cell]);
        }
    }
}
