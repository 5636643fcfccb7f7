//! Redraws all of one variable's gaps under another graph, row by row, with the tables
//! integrated out. Imputed cells confirm the graph that they were drawn under; replacing
//! them together with the graph lets a chain leave it.

use smallvec::SmallVec;

use super::{Completion, Slot};
use crate::error::Result;
use crate::graph::NodeSet;
use crate::math::{Random, Wide, multinomial};
use crate::network::Wiring;

impl Slot {
    pub(super) fn rows(self, arity: usize) -> impl Iterator<Item = usize> {
        (0..if self.stride == 0 { 1 } else { arity }).map(move |state| self.row as usize + state * self.stride as usize)
    }
}

/// The running posterior of one table that involves the variable.
struct Predictive {
    counts: Vec<f64>,
    /// Each row's total, stored at the row's number.
    totals: Vec<f64>,
    /// For each slot, its (cell, row) with the variable in state 0; and how far one state moves them.
    places: Vec<(u32, u32)>,
    steps: (usize, usize),
}

impl Predictive {
    #[inline]
    fn place(&self, slot: usize, state: usize) -> (usize, usize) {
        (self.places[slot].0 as usize + state * self.steps.0, self.places[slot].1 as usize + state * self.steps.1)
    }
}

impl Completion<'_> {
    /// Tries `changed` families in place of those of `graph`, with new values for the gaps of
    /// `node`. They are kept if the log Metropolis–Hastings ratio exceeds `log_threshold`.
    pub fn try_with_graph(
        &mut self,
        node: usize,
        graph: &[NodeSet],
        changed: &[(usize, NodeSet)],
        log_threshold: f64,
        random: &mut Random,
    ) -> bool {
        let mut proposed = graph.to_vec();
        changed.iter().for_each(|(child, parents)| proposed[*child] = parents.clone());
        let involved: Vec<usize> = (0..graph.len())
            .filter(|&child| child == node || graph[child].contains(node) || graph[child] != proposed[child])
            .collect();
        let score = |this: &mut Self, graph: &[NodeSet]| {
            involved.iter().map(|&child| this.log_weight(child, &graph[child])).sum::<f64>()
        };
        // A table too large to hold rules the move out, in both directions alike.
        let Ok(before) = self.pass(node, graph, None).map(|replayed| score(self, graph) - replayed) else {
            return false;
        };
        let (column, weights) = (self.rows.columns[node].clone(), self.rows.weights.clone());
        let log_proposal = self.pass(node, &proposed, Some(random)).unwrap_or(f64::NEG_INFINITY);
        self.update_version(node);
        let accepted = log_proposal.is_finite() && score(self, &proposed) - log_proposal - before > log_threshold;
        if !accepted {
            (self.rows.columns[node], self.rows.weights) = (column, weights);
            self.update_version(node);
        }
        accepted
    }

    /// Goes through the variable's gaps, drawing each from the predictive given those before it or,
    /// without `random`, replaying its current value. Returns the log probability of those values.
    fn pass(&mut self, node: usize, graph: &[NodeSet], mut random: Option<&mut Random>) -> Result<f64> {
        let (slots, arity) = (&self.gaps.slots[node], self.rows.arities[node]);
        let wiring = Wiring::new(graph, &self.rows.arities);
        let mut tables = Vec::new();
        for child in wiring.children[node].iter().chain([node]) {
            tables.push(self.without_gaps(node, child, &graph[child], &wiring)?);
        }
        self.work += (slots.len() * (20 + 4 * arity * tables.len())) as u64;
        let (mut probability, mut log_rest) = (Wide::ONE, 0.0);
        let (mut weights, mut shares): (SmallVec<[f64; 8]>, SmallVec<[u64; 8]>) =
            (smallvec::smallvec![0.0; arity], smallvec::smallvec![0; arity]);
        for (index, slot) in slots.iter().enumerate() {
            shares.fill(0);
            slot.rows(arity)
                .for_each(|row| shares[usize::from(self.rows.columns[node][row])] += self.rows.weights[row]);
            weights.fill(1.0);
            for (seen, table) in tables.iter().enumerate() {
                // Rescaling now and then keeps a variable with hundreds of children from underflowing.
                let scale = if seen % 16 == 15 { 1.0 / weights.iter().sum::<f64>() } else { 1.0 };
                for (state, weight) in weights.iter_mut().enumerate() {
                    let (cell, row) = table.place(index, state);
                    *weight *= scale * table.counts[cell] / table.totals[row];
                }
            }
            let (total, copies): (f64, u64) = (weights.iter().sum(), shares.iter().sum());
            if copies == 0 {
                continue;
            } else if total.is_nan() || total <= 0.0 {
                return Ok(f64::NEG_INFINITY);
            }
            if let Some(random) = &mut random {
                multinomial(random, copies, &weights, &mut shares);
                match slot.stride {
                    0 => {
                        self.rows.columns[node][slot.row as usize] =
                            shares.iter().position(|&share| share > 0).unwrap_or(0) as u16
                    }
                    _ => slot
                        .rows(arity)
                        .for_each(|row| self.rows.weights[row] = shares[usize::from(self.rows.columns[node][row])]),
                }
            }
            for (state, &share) in shares.iter().enumerate().filter(|share| *share.1 > 0) {
                match share {
                    1 => probability = probability.scaled(weights[state] / total).normalised(),
                    _ => log_rest += share as f64 * (weights[state] / total).ln(),
                }
                for table in &mut tables {
                    let (cell, row) = table.place(index, state);
                    table.counts[cell] += share as f64;
                    table.totals[row] += share as f64;
                }
            }
        }
        Ok(probability.log() + log_rest)
    }

    /// A family's posterior from the rows in which `node` is observed.
    fn without_gaps(&mut self, node: usize, child: usize, parents: &NodeSet, wiring: &Wiring) -> Result<Predictive> {
        let (slots, states) = (&self.gaps.slots[node], self.rows.arities[child]);
        let mut places = vec![(0, 0); slots.len()];
        let mut steps = (0, 0);
        for axis in wiring.axes(child) {
            let (column, row_stride) = (
                &self.rows.columns[usize::from(axis.node)],
                if usize::from(axis.node) == child { 0 } else { axis.stride / states as u32 },
            );
            if usize::from(axis.node) == node {
                steps = (axis.stride as usize, row_stride as usize);
                continue;
            }
            for (place, slot) in places.iter_mut().zip(slots) {
                let code = u32::from(column[slot.row as usize]);
                *place = (place.0 + code * axis.stride, place.1 + code * row_stride);
            }
        }
        let counts = self.counts(child, parents);
        let mut table = Predictive {
            counts: self.posterior(child, parents, &Default::default())?.counts,
            totals: Vec::new(),
            places,
            steps,
        };
        // Whole numbers first, so that subtracting cannot wear away a small prior count.
        let mut observed = vec![0; table.counts.len()];
        counts.0.iter().for_each(|&(cell, count)| observed[cell as usize] = count);
        for (index, slot) in slots.iter().enumerate() {
            slot.rows(self.rows.arities[node]).for_each(|row| {
                observed[table.place(index, usize::from(self.rows.columns[node][row])).0] -= self.rows.weights[row]
            });
        }
        table.counts.iter_mut().zip(observed).for_each(|(count, seen)| *count += seen as f64);
        table.totals = table.counts.chunks_exact(states).map(|row| row.iter().sum()).collect();
        Ok(table)
    }
}
