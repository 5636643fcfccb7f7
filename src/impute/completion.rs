//! One filling of the gaps: its counts and scores, and the Gibbs step that redraws it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Gaps, Unit, impossible_row};
use crate::counts::Counts;
use crate::dataset::Rows;
use crate::error::Result;
use crate::graph::{Family, NodeSet};
use crate::math::{Random, best_assignment, mix, multinomial, normalise_logs, pick};
use crate::network::{Dirichlets, Piece, Plan, Splitter, Wiring, Work, table_cells};

/// Remembered scores are dropped when there are this many.
const MOST_SCORES: usize = 1 << 18;

pub(crate) struct Completion<'a> {
    pub gaps: &'a Gaps<'a>,
    pub rows: Rows,
    /// A hash of each column's imputed values. With few gaps the same values recur, and so do scores.
    versions: Vec<u64>,
    scores: FxHashMap<(Family, u64), f64>,
    splitter: Splitter,
    /// Roughly the nanoseconds spent so far.
    pub work: u64,
}

impl<'a> Completion<'a> {
    /// Fills the gaps under `graph`, with tables drawn from what the complete rows say.
    pub fn new(gaps: &'a Gaps<'a>, graph: &[NodeSet], random: &mut Random) -> Result<Self> {
        let mut this = Self {
            gaps,
            rows: gaps.blank.clone(),
            versions: vec![0; graph.len()],
            scores: FxHashMap::default(),
            splitter: Splitter::default(),
            work: 0,
        };
        // A count of one in each possible cell keeps the first tables away from the corners.
        let mut tables = vec![Vec::new(); graph.len()];
        for (child, table) in tables.iter_mut().enumerate() {
            let mut posterior =
                this.posterior(child, &graph[child], &Counts::of(&gaps.complete, child, &graph[child]))?;
            posterior.counts.iter_mut().filter(|count| **count > 0.0).for_each(|count| *count += 1.0);
            posterior.draw(random, table);
        }
        this.fill(graph, &tables, random)?;
        Ok(this)
    }

    /// Only the rows with gaps are counted afresh.
    pub fn counts(&mut self, child: usize, parents: &NodeSet) -> Counts {
        self.work += 300 + self.rows.len() as u64;
        let fixed = self
            .gaps
            .complete_counts
            .get(&(child, parents.clone()), || Counts::of(&self.gaps.complete, child, parents).into());
        fixed.plus(&Counts::of(&self.rows, child, parents))
    }

    pub(super) fn posterior(&self, child: usize, parents: &NodeSet, counts: &Counts) -> Result<Dirichlets> {
        let prior = self.gaps.likelihood.prior.family(&self.rows.arities, child, parents);
        Ok(Dirichlets::new(
            &prior,
            counts,
            self.rows.arities[child],
            table_cells(&self.gaps.data.variables, child, parents)?,
        ))
    }

    /// The log weight of an allowed family on the completed table.
    pub fn log_weight(&mut self, child: usize, parents: &NodeSet) -> f64 {
        let version = parents.iter().chain([child]).fold(0u64, |sum, node| sum.wrapping_add(self.versions[node]));
        let key = ((child, parents.clone()), version);
        if let Some(&known) = self.scores.get(&key) {
            return known;
        }
        let counts = self.counts(child, parents);
        let log_weight =
            self.gaps.likelihood.of(child, parents, &counts) + self.gaps.structure.log_weight(child, parents);
        if self.scores.len() >= MOST_SCORES {
            self.scores.clear();
        }
        self.scores.insert(key, log_weight);
        log_weight
    }

    pub(super) fn update_version(&mut self, node: usize) {
        let (column, weights) = (&self.rows.columns[node], &self.rows.weights);
        let cells = self.gaps.slots[node].iter().flat_map(|slot| slot.rows(self.rows.arities[node]));
        let hash = |row: usize| {
            mix((node as u64) << 50 | (row as u64) << 16 | u64::from(column[row])).wrapping_mul(weights[row])
        };
        self.versions[node] = cells.fold(0, |sum, row| sum.wrapping_add(hash(row)));
    }

    /// A Gibbs step: draws the tables given the completed rows, and then the gaps given the tables.
    pub fn redraw(&mut self, graph: &[NodeSet], random: &mut Random) -> Result<()> {
        let mut tables = vec![Vec::new(); graph.len()];
        for (child, table) in
            tables.iter_mut().enumerate().filter(|(child, _)| self.gaps.touches(*child, &graph[*child]))
        {
            let counts = self.counts(child, &graph[child]);
            self.posterior(child, &graph[child], &counts)?.draw(random, table);
            self.work += 40 * table.len() as u64;
        }
        self.fill(graph, &tables, random)
    }

    fn fill(&mut self, graph: &[NodeSet], tables: &[Vec<f64>], random: &mut Random) -> Result<()> {
        let gaps = self.gaps;
        let wiring = Wiring::new(graph, &self.rows.arities);
        let (mut row, mut piece, mut work) = (vec![0; graph.len()], Piece::default(), Work::default());
        // Most gaps have no missing neighbour, and then the piece is the same in every row.
        let mut lone_pieces: Vec<Option<(Piece, Arc<Plan>)>> = vec![None; graph.len()];
        for unit in &gaps.units {
            let pattern = gaps.pattern(unit.pattern);
            if unit.rows.len() > 1 {
                self.share_out(unit, &wiring, tables, random)?;
                continue;
            }
            self.splitter.begin(graph.len());
            let missing = &gaps.missing[unit.pattern];
            let sketch = Wiring::sketch(missing.iter());
            for node in missing.iter() {
                let is_alone = wiring.is_alone(node, sketch);
                let (piece, plan) = match &mut lone_pieces[node] {
                    Some((piece, plan)) if is_alone => (&*piece, Some(&*plan)),
                    _ if !self.splitter.piece_around(&wiring, pattern, &|_| true, node, &mut piece) => continue,
                    lone => {
                        let plan = self.splitter.plan(&wiring, pattern, &piece);
                        if is_alone {
                            *lone = plan.map(|plan| (piece.clone(), plan.clone()));
                        }
                        (&piece, plan)
                    }
                };
                match plan {
                    Some(plan) => {
                        if piece
                            .run(plan, &piece.offsets(&wiring, pattern), |child| &tables[child], &mut work)
                            .is_zero()
                        {
                            return Err(impossible_row(gaps.data, pattern));
                        }
                        plan.draw(&work, random, &mut row);
                        self.work += 100 + 2 * plan.entries() as u64;
                    }
                    None => self.draw_singly(unit.rows.start, piece, &wiring, tables, random, &mut row),
                }
                piece
                    .nodes
                    .iter()
                    .for_each(|&node| self.rows.columns[usize::from(node)][unit.rows.start] = row[usize::from(node)]);
            }
        }
        (0..graph.len()).for_each(|node| self.update_version(node));
        Ok(())
    }

    /// Shares a unit's copies among all the ways to fill its gaps.
    fn share_out(&mut self, unit: &Unit, wiring: &Wiring, tables: &[Vec<f64>], random: &mut Random) -> Result<()> {
        let pattern = self.gaps.pattern(unit.pattern);
        let mut weights = vec![0.0; unit.rows.len()];
        for child in (0..pattern.len()).filter(|&child| !wiring.is_observed(child, pattern)) {
            for (weight, row) in weights.iter_mut().zip(unit.rows.clone()) {
                let cell: usize = wiring
                    .axes(child)
                    .iter()
                    .map(|axis| usize::from(self.rows.columns[usize::from(axis.node)][row]) * axis.stride as usize)
                    .sum();
                *weight += tables[child][cell].ln();
            }
            self.work += 30 * weights.len() as u64;
        }
        if !normalise_logs(&mut weights).is_finite() {
            return Err(impossible_row(self.gaps.data, pattern));
        }
        multinomial(random, unit.copies, &weights, &mut self.rows.weights[unit.rows.clone()]);
        Ok(())
    }

    /// For a piece too wide to draw jointly: each value in turn, given all the others.
    fn draw_singly(
        &mut self,
        index: usize,
        piece: &Piece,
        wiring: &Wiring,
        tables: &[Vec<f64>],
        random: &mut Random,
        row: &mut [u16],
    ) {
        row.iter_mut().zip(self.rows.row(index)).for_each(|(cell, code)| *cell = code);
        for node in piece.nodes.iter().map(|&node| usize::from(node)) {
            let current = row[node];
            let log_weight = |state: usize| {
                row[node] = state as u16;
                wiring.children[node]
                    .iter()
                    .chain([node])
                    .map(|child| tables[child][wiring.offset(child, row)].ln())
                    .sum()
            };
            let mut weights: Vec<f64> = (0..self.rows.arities[node]).map(log_weight).collect();
            row[node] =
                if normalise_logs(&mut weights).is_finite() { pick(random, 1.0, weights) as u16 } else { current };
            self.work += 300;
        }
    }

    /// For each unit, the share of its copies in each state of a latent variable.
    pub fn memberships(&self, latent: usize) -> Vec<Vec<f64>> {
        let of_unit = |unit: &Unit| {
            let mut shares = vec![0.0; self.rows.arities[latent]];
            unit.rows.clone().for_each(|row| {
                shares[usize::from(self.rows.columns[latent][row])] +=
                    self.rows.weights[row] as f64 / unit.copies as f64
            });
            shares
        };
        self.gaps.units.iter().map(of_unit).collect()
    }

    /// Relabels a latent variable to agree with the `reference` memberships or, without
    /// them, as its priors prefer and then with the commonest state first.
    pub fn anchor(&mut self, graph: &[NodeSet], latent: usize, reference: Option<&[Vec<f64>]>) {
        let states = self.rows.arities[latent];
        let mut agreement = vec![vec![0.0; states]; states];
        for (index, (unit, shares)) in self.gaps.units.iter().zip(self.memberships(latent)).enumerate() {
            for (sums, share) in agreement.iter_mut().zip(shares) {
                let wanted = |label: usize| reference.map_or(-(label as f64), |reference| reference[index][label]);
                sums.iter_mut().enumerate().for_each(|(label, sum)| *sum += unit.copies as f64 * share * wanted(label));
            }
        }
        self.relabel_if(graph, latent, &best_assignment(&agreement), f64::is_finite);
        for _ in 0..if reference.is_none() { states } else { 0 } {
            for (a, b) in (0..states).flat_map(|a| (0..a).map(move |b| (a, b))) {
                let mut labels: Vec<usize> = (0..states).collect();
                labels.swap(a, b);
                self.relabel_if(graph, latent, &labels, |gain| gain > 1e-3);
            }
        }
    }

    fn relabel_if(&mut self, graph: &[NodeSet], latent: usize, labels: &[usize], accept: impl Fn(f64) -> bool) {
        if labels.is_sorted() {
            return;
        }
        let score = |this: &mut Self| {
            graph.iter().enumerate().map(|(child, parents)| this.log_weight(child, parents)).sum::<f64>()
        };
        let (before, column) = (score(self), self.rows.columns[latent].clone());
        self.rows.columns[latent].iter_mut().for_each(|code| *code = labels[usize::from(*code)] as u16);
        self.update_version(latent);
        if !accept(score(self) - before) {
            self.rows.columns[latent] = column;
            self.update_version(latent);
        }
    }
}
