//! Redraws the gaps given the graph and its tables.

use rand::RngExt;

use super::{Completion, Slot, Unit, impossible_row};
use crate::error::Result;
use crate::graph::NodeSet;
use crate::math::{Random, multinomial, normalise_logs};
use crate::network::{Piece, Wiring, Work};

/// The most steps between two joint draws of a row's gaps.
const LONGEST_WAIT: f64 = 8.0;

impl Completion<'_> {
    /// A Gibbs step. Drawing one variable at a time is quick, but freezes neighbouring gaps under nearly
    /// deterministic tables. So some rows are drawn jointly, and the more so the more gaps there are.
    pub fn redraw(&mut self, graph: &[NodeSet], random: &mut Random) -> Result<()> {
        let wait = (0.8 / self.gaps.largest_share()).clamp(1.0, LONGEST_WAIT) as usize;
        self.redraw_every(wait, graph, random)
    }

    pub(super) fn redraw_every(&mut self, wait: usize, graph: &[NodeSet], random: &mut Random) -> Result<()> {
        let (gaps, wiring) = (self.gaps, Wiring::new(graph, &self.rows.arities));
        for child in (0..graph.len()).filter(|&child| gaps.touches(child, &graph[child])) {
            self.draw_table(child, &graph[child], random)?;
        }
        let units = gaps.units.iter().skip(random.random_range(0..wait)).step_by(wait);
        if !self.draw_rows(units, wait > 1, &wiring, random)? || wait > 1 {
            for (node, slots) in gaps.slots.iter().enumerate().filter(|column| !column.1.is_empty()) {
                self.draw_column(node, slots, graph, &wiring, random);
            }
        }
        (0..graph.len()).for_each(|node| self.update_version(node));
        self.start_afresh();
        Ok(())
    }

    fn draw_column(&mut self, node: usize, slots: &[Slot], graph: &[NodeSet], wiring: &Wiring, random: &mut Random) {
        let weights = self.likelihoods(node, slots, graph, wiring.children[node].iter().chain([node]));
        for (slot, weights) in slots.iter().zip(weights.chunks_exact(self.rows.arities[node])) {
            let total: f64 = weights.iter().sum();
            if total > 0.0 {
                slot.draw(&mut self.rows, node, weights, total, random);
            }
        }
    }

    /// Draws each unit's gaps jointly. Returns false if some were left because their piece is too wide.
    fn draw_rows<'u>(
        &mut self,
        units: impl Iterator<Item = &'u Unit>,
        skips_lone_gaps: bool,
        wiring: &Wiring,
        random: &mut Random,
    ) -> Result<bool> {
        let (gaps, nodes) = (self.gaps, self.tables.len());
        let (mut row, mut piece, mut work, mut drew_all) = (vec![0; nodes], Piece::default(), Work::default(), true);
        for unit in units {
            if unit.rows.len() > 1 {
                self.share_out(unit, wiring, random)?;
                continue;
            }
            let pattern = gaps.pattern(unit.pattern);
            self.splitter.begin(nodes);
            let missing = &gaps.missing[unit.pattern];
            let sketch = Wiring::sketch(missing.iter());
            for node in missing.iter().filter(|&node| !(skips_lone_gaps && wiring.is_alone(node, sketch))) {
                if !self.splitter.piece_around(wiring, pattern, &|_| true, node, &mut piece) {
                    continue;
                }
                let Some(plan) = self
                    .splitter
                    .plan(wiring, pattern, &piece)
                    .filter(|plan| plan.entries() as f64 <= gaps.most_entries)
                else {
                    drew_all = false;
                    continue;
                };
                if piece.run(plan, &piece.offsets(wiring, pattern), |child| &self.tables[child], &mut work).is_zero() {
                    return Err(impossible_row(gaps.data, pattern));
                }
                plan.draw(&work, random, &mut row);
                self.work += 100 + 2 * plan.entries() as u64;
                for node in piece.nodes.iter().map(|&node| usize::from(node)) {
                    self.rows.columns[node][unit.rows.start] = row[node];
                }
            }
        }
        Ok(drew_all)
    }

    /// Shares a unit's copies among all the ways to fill its gaps.
    fn share_out(&mut self, unit: &Unit, wiring: &Wiring, random: &mut Random) -> Result<()> {
        let pattern = self.gaps.pattern(unit.pattern);
        let mut weights = vec![0.0; unit.rows.len()];
        for child in (0..pattern.len()).filter(|&child| !wiring.is_observed(child, pattern)) {
            for (weight, row) in weights.iter_mut().zip(unit.rows.clone()) {
                let cell: usize = wiring
                    .axes(child)
                    .iter()
                    .map(|axis| usize::from(self.rows.columns[usize::from(axis.node)][row]) * axis.stride as usize)
                    .sum();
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
