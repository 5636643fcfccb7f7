//! Redraws the gaps given the graph and its tables.

use rand::RngExt;

use super::completion::Completion;
use super::gaps::{Unit, impossible_row};
use super::slots::Slot;
use crate::error::Result;
use crate::graph::NodeSet;
use crate::inference::{FactorGraph, Piece, Work};
use crate::math::{Random, multinomial, normalise_logs};

impl Completion<'_> {
    /// A Gibbs step, in which one row in `wait` is drawn jointly.
    pub(super) fn redraw_every(&mut self, wait: usize, graph: &[NodeSet], random: &mut Random) -> Result<()> {
        let (gaps, factors) = (self.gaps, FactorGraph::new(graph, &self.rows.arities));
        for child in (0..graph.len()).filter(|&child| gaps.touches(child, &graph[child])) {
            self.draw_table(child, &graph[child], random)?;
        }
        if !self.draw_rows(wait, &factors, random)? || wait > 1 {
            for (node, slots) in gaps.slots.iter().enumerate().filter(|(_, slots)| !slots.is_empty()) {
                let weights = self.likelihoods(node, slots, graph, factors.children[node].iter().chain([node]));
                self.draw_column(node, slots, &weights, random);
            }
        }
        (0..graph.len()).for_each(|node| self.update_version(node));
        self.start_afresh();
        Ok(())
    }

    fn draw_column(&mut self, node: usize, slots: &[Slot], weights: &[f64], random: &mut Random) {
        for (slot, weights) in slots.iter().zip(weights.chunks_exact(self.rows.arities[node])) {
            let total: f64 = weights.iter().sum();
            if total > 0.0 {
                slot.draw(&mut self.rows, node, weights, total, random);
            }
        }
    }

    /// Draws the gaps of one unit in `wait` jointly. Returns false if some were left because their piece is too wide.
    fn draw_rows(&mut self, wait: usize, factors: &FactorGraph, random: &mut Random) -> Result<bool> {
        let (gaps, nodes, skips_lone_gaps) = (self.gaps, self.tables.len(), wait > 1);
        let (mut row, mut piece, mut work, mut drew_all) = (vec![0; nodes], Piece::default(), Work::default(), true);
        for unit in gaps.units.iter().skip(random.random_range(0..wait)).step_by(wait) {
            if unit.rows.len() > 1 {
                self.share_out(unit, factors, random)?;
                continue;
            }
            let (pattern, missing) = (gaps.pattern(unit.pattern), &gaps.missing[unit.pattern]);
            self.splitter.begin(nodes);
            let sketch = FactorGraph::sketch(missing.iter());
            for node in missing.iter().filter(|&node| !(skips_lone_gaps && factors.is_alone(node, sketch))) {
                if !self.splitter.piece_around(factors, pattern, &|_| true, node, &mut piece) {
                    continue;
                }
                self.splitter.compile(factors, pattern, &mut piece);
                piece.plan.take_if(|plan| plan.entries() as f64 > gaps.most_entries);
                let offsets = piece.offsets(factors, pattern);
                let Some(solution) = piece.solve_exactly(&offsets, |child| &self.tables[child], &mut work) else {
                    drew_all = false;
                    continue;
                };
                if solution.total.is_zero() {
                    return Err(impossible_row(gaps.data, pattern));
                }
                solution.draw(random, &mut row);
                self.work += 100 + 2 * piece.entries() as u64;
                let nodes = piece.nodes.iter().map(|&node| usize::from(node));
                nodes.for_each(|node| self.rows.columns[node][unit.rows.start] = row[node]);
            }
        }
        Ok(drew_all)
    }

    /// Shares a unit's copies among all the ways to fill its gaps.
    fn share_out(&mut self, unit: &Unit, factors: &FactorGraph, random: &mut Random) -> Result<()> {
        let pattern = self.gaps.pattern(unit.pattern);
        let mut weights = vec![0.0; unit.rows.len()];
        for child in (0..pattern.len()).filter(|&child| !factors.is_observed(child, pattern)) {
            for (weight, row) in weights.iter_mut().zip(unit.rows.clone()) {
                let code = |node: u16| usize::from(self.rows.columns[usize::from(node)][row]);
                let cell: usize = factors.axes(child).iter().map(|axis| code(axis.node) * axis.stride as usize).sum();
                *weight += self.tables[child][cell].ln();
            }
            self.work += 30 * weights.len() as u64;
        }
        if !normalise_logs(&mut weights).is_finite() {
            return Err(impossible_row(self.gaps.data, pattern));
        }
        multinomial(random, unit.copies, &weights, &mut self.rows.weights[unit.rows.clone()]);
        Ok(())
    }
}
