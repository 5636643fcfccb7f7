//! Completing the rows that have gaps: the state that a chain carries beside its graph.

mod completion;
mod gibbs;
mod labels;
mod sequential;
mod slots;

use std::sync::Arc;

pub(crate) use completion::Completion;
pub(crate) use labels::Anchor;
use rand::RngExt;
use slots::Slot;

use crate::counts::Counts;
use crate::dataset::{Dataset, MISSING, Rows};
use crate::error::{Error, Result};
use crate::graph::{Family, NodeSet};
use crate::math::stream;
use crate::monitor::Deadline;
use crate::prior::StructurePrior;
use crate::score::{Likelihood, Memo, Scorer};

/// The most cells in the working copy of the rows that have gaps.
const MOST_CELLS: usize = 1 << 30;

/// Copies of one row that are imputed together.
struct Unit {
    pattern: usize,
    /// Its rows in a completion: a single one for a single copy, and otherwise one for each
    /// way to fill its gaps, among which the copies are shared by a multinomial draw.
    rows: std::ops::Range<usize>,
    copies: u64,
}

/// A table split into its complete rows and those with gaps. All chains share it.
pub(crate) struct Gaps<'a> {
    pub data: &'a Dataset,
    structure: &'a StructurePrior,
    likelihood: &'a Likelihood,
    guiding: Likelihood,
    complete: Rows,
    complete_counts: Memo<Family, Arc<Counts>>,
    /// The distinct rows with gaps, one after another.
    patterns: Vec<u16>,
    missing: Vec<NodeSet>,
    units: Vec<Unit>,
    blank: Rows,
    slots: Vec<Vec<Slot>>,
    /// The variables that are missing in some unit of several rows.
    sharing: NodeSet,
    /// The share of each variable's cells that are missing.
    pub shares: Vec<f64>,
    /// The most entries of a plan by which gaps are drawn jointly. A time limit lowers it.
    most_entries: f64,
}

impl<'a> Gaps<'a> {
    pub fn new(
        data: &'a Dataset,
        structure: &'a StructurePrior,
        likelihood: &'a Likelihood,
        deadline: Deadline,
    ) -> Result<Self> {
        let (rows, nodes) = (&data.rows, data.variables.len());
        let (gapped, complete): (Vec<usize>, Vec<usize>) =
            (0..rows.len()).partition(|&row| rows.row(row).any(|code| code == MISSING));
        // Sequential imputation learns as it goes. So a much repeated row comes in growing
        // instalments, and the instalments of all rows are interleaved.
        let mut random = stream(0, "instalments", 0);
        let (mut instalments, mut size) = (Vec::new(), 0);
        for (pattern, &row) in gapped.iter().enumerate() {
            let ways = rows
                .row(row)
                .zip(&rows.arities)
                .fold(1usize, |ways, (code, &arity)| ways.saturating_mul(if code == MISSING { arity } else { 1 }));
            let mut placed = 0;
            while placed < rows.weights[row] {
                let left = rows.weights[row] - placed;
                let copies = if ways as u64 <= left.min(4096) { (placed / 3).max(ways as u64).min(left) } else { 1 };
                let length = if copies > 1 { ways } else { 1 };
                instalments.push((
                    (placed as f64 + random.random::<f64>() * copies as f64) / rows.weights[row] as f64,
                    pattern,
                    copies,
                    length,
                ));
                (placed, size) = (placed + copies, size + length);
                if size * nodes > MOST_CELLS {
                    return Err(Error::TooLarge(format!(
                        "the rows with gaps hold more than {MOST_CELLS} cells; leave out the emptiest columns with --drop"
                    )));
                }
            }
        }
        instalments.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut blank = Rows {
            arities: rows.arities.clone(),
            columns: vec![Vec::with_capacity(size); nodes],
            weights: vec![0; size],
        };
        let (mut units, mut slots) = (Vec::new(), vec![Vec::new(); nodes]);
        for (_, pattern, copies, length) in instalments {
            let (first, mut stride) = (blank.columns[0].len(), 1);
            for (node, code) in rows.row(gapped[pattern]).enumerate() {
                let arity = if code == MISSING && length > 1 { rows.arities[node] } else { 1 };
                blank.columns[node]
                    .extend((0..length).map(|way| if code == MISSING { (way / stride % arity) as u16 } else { code }));
                if code == MISSING {
                    let starts = (0..length).filter(|way| way / stride % arity == 0);
                    slots[node].extend(starts.map(|way| Slot {
                        row: (first + way) as u32,
                        stride: if length > 1 { stride as u32 } else { 0 },
                    }));
                }
                stride *= arity;
            }
            blank.weights[first] = copies;
            units.push(Unit { pattern, rows: first..first + length, copies });
        }
        let shares = (0..nodes).map(|node| data.rows.missing_in(node) as f64 / rows.total() as f64).collect();
        let patterns = gapped.iter().flat_map(|&row| rows.row(row)).collect();
        let complete_counts = Memo::new(100, 2000);
        Ok(Self {
            most_entries: deadline.work_left() / (10 * units.len()) as f64,
            data,
            structure,
            likelihood,
            guiding: likelihood.guiding(rows, (3000 / size).clamp(1, 24)),
            complete: rows.select(&complete),
            complete_counts,
            patterns,
            missing: gapped
                .iter()
                .map(|&row| (0..nodes).filter(|&node| rows.columns[node][row] == MISSING).collect())
                .collect(),
            units,
            blank,
            sharing: (0..nodes).filter(|&node| slots[node].iter().any(|slot| slot.stride > 0)).collect(),
            slots,
            shares,
        })
    }

    fn pattern(&self, pattern: usize) -> &[u16] {
        &self.patterns[pattern * self.slots.len()..][..self.slots.len()]
    }

    /// The rounds of graph moves between two imputations, so that neither takes nearly all the time.
    pub fn graph_rounds(&self) -> usize {
        (self.slots.iter().map(Vec::len).sum::<usize>() / (40 * self.slots.len())).clamp(1, 6)
    }

    pub fn largest_share(&self) -> f64 {
        self.shares.iter().copied().fold(0.0, f64::max)
    }

    fn touches(&self, child: usize, parents: &NodeSet) -> bool {
        parents.iter().chain([child]).any(|node| !self.slots[node].is_empty())
    }

    /// The table under one filling of its gaps.
    pub fn completed(&self, filling: &Rows) -> Arc<Rows> {
        let mut rows = filling.clone();
        rows.append(&self.complete);
        rows.merged().into()
    }

    /// A scorer that averages over several fillings, so that it favours no chain's graph.
    pub fn guiding_scorer(&'a self, fillings: &[&Rows]) -> Scorer<'a> {
        let (copies, mut rows) = (self.guiding.copies, self.complete.clone());
        rows.weights.iter_mut().for_each(|weight| *weight *= copies as u64);
        for copy in 0..copies {
            // With fewer copies than fillings, each unit of a copy comes from another filling.
            let mut blend = fillings[0].clone();
            for (unit, from) in self.units.iter().zip(fillings.iter().cycle().skip(copy)) {
                let span = unit.rows.clone();
                blend.weights[span.clone()].copy_from_slice(&from.weights[span.clone()]);
                blend
                    .columns
                    .iter_mut()
                    .zip(&from.columns)
                    .for_each(|(column, from)| column[span.clone()].copy_from_slice(&from[span.clone()]));
            }
            rows.append(&blend);
        }
        Scorer::new(rows.merged().into(), self.structure, &self.guiding)
    }
}

/// The error for a row that has probability zero.
pub(crate) fn impossible_row(data: &Dataset, row: &[u16]) -> Error {
    let cells = crate::dataset::display_order(&data.variables).into_iter().filter(|&node| row[node] != MISSING);
    let cells: Vec<String> = cells
        .map(|node| format!("{}={}", data.variables[node].name, data.variables[node].states[usize::from(row[node])]))
        .collect();
    Error::Impossible { cells: cells.join(", "), states: row.to_vec() }
}
