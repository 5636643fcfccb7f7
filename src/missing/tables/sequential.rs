//! Redraws gaps under other families, row by row, with those families' tables integrated out.
//! Imputed cells confirm the graph that they were drawn under; replacing them together with
//! the graph lets a chain leave it. The other tables stay as drawn, so they add no noise.

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::completion::Completion;
use super::slots::{Places, Slot, TABLES_PER_RESCALING};
use crate::error::Result;
use crate::family::Counts;
use crate::graph::{Family, NodeSet};
use crate::math::{Random, Wide, normalise};
use crate::missing::Augmentation;

/// The slots of one variable that a move redraws.
struct Column {
    node: usize,
    slots: Vec<Slot>,
    /// What the unchanged tables say of each state of each slot.
    likelihoods: Vec<f64>,
}

/// The running posterior of one changed table.
struct Predictive {
    counts: Vec<f64>,
    /// Each row's total, stored at the row's number.
    totals: Vec<f64>,
    /// For each column, its cells and its rows.
    places: Vec<(Places, Places)>,
}

impl Completion<'_> {
    /// [`Augmentation::try_with_graph`]. In each row it redraws the first of the `redrawn` variables that is missing.
    pub(super) fn impute_sequentially(
        &mut self,
        redrawn: &[usize],
        graph: &[NodeSet],
        changed: &[Family],
        log_threshold: f64,
        random: &mut Random,
    ) -> bool {
        let current: Vec<Family> = changed.iter().map(|(child, _)| (*child, graph[*child].clone())).collect();
        // A table too large to hold rules the move out, in both directions alike.
        let Ok(columns) = self.columns(redrawn, graph, changed, random) else { return false };
        let (Ok(old), Ok(new)) = (self.predictives(&current, &columns), self.predictives(changed, &columns)) else {
            return false;
        };
        let score = |this: &mut Self, families: &[Family]| {
            families.iter().map(|(child, parents)| this.log_weight(*child, parents)).sum::<f64>()
        };
        let before = score(self, &current) + self.pass(&columns, old, None);
        let mut saved = Vec::new();
        for &Column { node, ref slots, .. } in &columns {
            let rows = slots.iter().flat_map(|slot| slot.rows(self.rows.arities[node]));
            saved.extend(rows.map(|row| (node, row, self.rows.columns[node][row], self.rows.weights[row])));
        }
        let (versions, drawn) = (self.versions.clone(), self.pass(&columns, new, Some(random)));
        // Sharing a unit's copies anew changes the weights under its other gaps too.
        let sharing = &self.gaps.sharing;
        let reshared = sharing.iter().filter(|_| redrawn.iter().any(|&node| sharing.contains(node)));
        reshared.chain(redrawn.iter().copied()).collect::<NodeSet>().iter().for_each(|node| self.update_version(node));
        let accepted = (before + drawn).is_finite() && score(self, changed) + drawn - before > log_threshold;
        if accepted {
            changed.iter().for_each(|&(child, _)| self.forget(child));
        } else {
            self.versions = versions;
            for (node, row, code, weight) in saved {
                (self.rows.columns[node][row], self.rows.weights[row]) = (code, weight);
            }
        }
        accepted
    }

    fn columns(
        &mut self,
        redrawn: &[usize],
        graph: &[NodeSet],
        changed: &[Family],
        random: &mut Random,
    ) -> Result<Vec<Column>> {
        let mut taken = FixedBitSet::with_capacity(self.rows.len());
        let is_unchanged = |&child: &usize| changed.iter().all(|&(own, _)| own != child);
        let column = |&node: &usize| {
            let slots = Vec::from_iter(self.gaps.slots[node].iter().copied().filter(|slot| !taken[slot.row as usize]));
            slots.iter().flat_map(|slot| slot.rows(self.rows.arities[node])).for_each(|row| taken.insert(row));
            let involved = (0..graph.len()).filter(|&child| child == node || graph[child].contains(node));
            let unchanged: Vec<usize> = involved.filter(is_unchanged).collect();
            unchanged.iter().try_for_each(|&child| self.draw_table(child, &graph[child], random))?;
            Ok(Column { likelihoods: self.likelihoods(node, &slots, graph, unchanged.into_iter()), node, slots })
        };
        redrawn.iter().map(column).collect()
    }

    /// The families' posteriors without the rows of the `columns`.
    fn predictives(&mut self, families: &[Family], columns: &[Column]) -> Result<Vec<Predictive>> {
        let mut predictive = |(child, parents): &Family| {
            let mut counts = self.posterior(*child, parents, &Counts::default())?.counts;
            let states = self.rows.arities[*child];
            // Whole numbers first, so that subtracting cannot wear away a small prior count.
            let mut observed = vec![0; counts.len()];
            self.counts(*child, parents).cells.iter().for_each(|cell| observed[cell.number as usize] = cell.count);
            let mut places = Vec::new();
            for Column { node, slots, .. } in columns {
                let (own, codes) = (Places::new(&self.rows, *child, parents, *node, slots), &self.rows.columns[*node]);
                for (slot, &cell) in slots.iter().zip(&own.cells) {
                    for row in slot.rows(self.rows.arities[*node]) {
                        observed[cell as usize + usize::from(codes[row]) * own.step] -= self.rows.weights[row];
                    }
                }
                let rows = own.cells.iter().map(|cell| cell / states as u32).collect();
                let step = if node == child { 0 } else { own.step / states };
                places.push((own, Places { cells: rows, step }));
                self.work += (slots.len() * (12 + 3 * self.rows.arities[*node])) as u64;
            }
            counts.iter_mut().zip(observed).for_each(|(count, seen)| *count += seen as f64);
            let totals = counts.chunks_exact(states).map(|row| row.iter().sum()).collect();
            Ok(Predictive { counts, totals, places })
        };
        families.iter().map(&mut predictive).collect()
    }

    /// Goes through the gaps, drawing each from the predictive given those before it or, without `random`,
    /// replaying its current value. Returns the log of those values' likelihood over their chance of being drawn.
    fn pass(&mut self, columns: &[Column], mut tables: Vec<Predictive>, mut random: Option<&mut Random>) -> f64 {
        let (mut ratio, mut log_rest) = (Wide::ONE, 0.0);
        for (place, Column { node, slots, likelihoods }) in columns.iter().enumerate() {
            let arity = self.rows.arities[*node];
            let mut weights: SmallVec<[f64; 8]> = smallvec::smallvec![0.0; arity];
            let weights = weights.as_mut_slice();
            for (index, (slot, likelihoods)) in slots.iter().zip(likelihoods.chunks_exact(arity)).enumerate() {
                if slot.rows(arity).all(|row| self.rows.weights[row] == 0) {
                    continue;
                }
                weights.iter_mut().zip(likelihoods).for_each(|(weight, likelihood)| *weight = *likelihood);
                for (seen, Predictive { counts, totals, places }) in tables.iter().enumerate() {
                    let (cells, rows) = &places[place];
                    if seen % TABLES_PER_RESCALING == TABLES_PER_RESCALING - 1 {
                        normalise(weights);
                    }
                    for (state, weight) in weights.iter_mut().enumerate().filter(|_| cells.step > 0) {
                        *weight *= counts[cells.at(index, state)] / totals[rows.at(index, state)];
                    }
                }
                let total: f64 = weights.iter().sum();
                if total.is_nan() || total <= 0.0 {
                    return f64::NEG_INFINITY;
                }
                if let Some(random) = &mut random {
                    slot.draw(&mut self.rows, *node, weights, total, random);
                }
                for row in slot.rows(arity) {
                    let (state, copies) = (usize::from(self.rows.columns[*node][row]), self.rows.weights[row]);
                    let factor = likelihoods[state] / weights[state] * total;
                    match copies {
                        0 => continue,
                        1 => ratio = ratio.scaled(factor).normalised(),
                        _ => log_rest += copies as f64 * factor.ln(),
                    }
                    for Predictive { counts, totals, places } in &mut tables {
                        let (cells, rows) = &places[place];
                        counts[cells.at(index, state)] += copies as f64;
                        totals[rows.at(index, state)] += copies as f64;
                    }
                }
            }
        }
        ratio.log() + log_rest
    }
}
