//! A table split into its complete rows and those with gaps.

use std::sync::{Arc, OnceLock};

use rand::RngExt;

use super::labels::Reference;
use super::slots::Slot;
use crate::data::{Dataset, MISSING, Rows, Variable, display_order};
use crate::error::{Error, Result};
use crate::family::{Counts, Likelihood, Memo};
use crate::graph::{Family, NodeSet};
use crate::math::stream;
use crate::monitor::Deadline;
use crate::spec::StructurePrior;

/// The most cells in the working copy of the rows that have gaps.
const MOST_CELLS: usize = 1 << 30;

/// Copies of one row that are imputed together.
pub(super) struct Unit {
    pub(super) pattern: usize,
    /// Its rows in a completion: a single one for a single copy, and otherwise one for each
    /// way to fill its gaps, among which the copies are shared by a multinomial draw.
    pub(super) rows: std::ops::Range<usize>,
    pub(super) copies: u64,
}

pub(crate) struct Gaps<'a> {
    pub data: &'a Dataset,
    pub(super) structure: &'a StructurePrior,
    pub(super) likelihood: &'a Likelihood,
    pub(super) surrogate: Likelihood,
    pub(super) complete: Rows,
    pub(super) complete_counts: Memo<Family, Arc<Counts>>,
    /// The distinct rows with gaps, one after another.
    pub(super) patterns: Vec<u16>,
    pub(super) missing: Vec<NodeSet>,
    pub(super) units: Vec<Unit>,
    pub(super) blank: Rows,
    pub(super) slots: Vec<Vec<Slot>>,
    /// The variables that are missing in some unit of several rows.
    pub(super) sharing: NodeSet,
    /// The share of each variable's cells that are missing.
    pub shares: Vec<f64>,
    /// The most entries of a plan by which gaps are drawn jointly. A time limit lowers it.
    pub(super) most_entries: f64,
    /// What the latent labels of reported draws agree with.
    pub(super) reference: OnceLock<Reference>,
}

/// Some copies of a row with gaps.
struct Instalment {
    turn: f64,
    pattern: usize,
    copies: u64,
    /// Its rows in a completion.
    length: usize,
}

/// Sequential imputation learns as it goes. So a much repeated row comes in growing instalments, and the instalments
/// of all rows are interleaved.
fn instalments(rows: &Rows, gapped: &[usize]) -> Result<Vec<Instalment>> {
    let (mut random, mut instalments, mut size) = (stream(0, "instalments", 0), Vec::new(), 0);
    for (pattern, &row) in gapped.iter().enumerate() {
        let gaps = rows.row(row).zip(&rows.arities).filter(|&(code, _)| code == MISSING);
        let (ways, mut placed) = (gaps.fold(1usize, |ways, (_, &arity)| ways.saturating_mul(arity)), 0);
        while placed < rows.weights[row] {
            let left = rows.weights[row] - placed;
            let copies = if ways as u64 <= left.min(4096) { (placed / 3).max(ways as u64).min(left) } else { 1 };
            let length = if copies > 1 { ways } else { 1 };
            let turn = (placed as f64 + random.random::<f64>() * copies as f64) / rows.weights[row] as f64;
            instalments.push(Instalment { turn, pattern, copies, length });
            (placed, size) = (placed + copies, size + length);
            if size * rows.arities.len() > MOST_CELLS {
                let error = fault!(TooLarge, "the rows with gaps hold more than {MOST_CELLS} cells");
                return Err(error.remedy("drop", "to leave out the emptiest columns"));
            }
        }
    }
    instalments.sort_by(|a, b| a.turn.total_cmp(&b.turn));
    Ok(instalments)
}

impl<'a> Gaps<'a> {
    pub fn new(
        data: &'a Dataset,
        structure: &'a StructurePrior,
        likelihood: &'a Likelihood,
        deadline: Deadline,
    ) -> Result<Self> {
        let (rows, nodes) = (&data.rows, data.variables.len());
        let (gapped, complete): (Vec<usize>, Vec<usize>) = (0..rows.len()).partition(|&row| rows.has_gaps(row));

        let instalments = instalments(rows, &gapped)?;
        let size = instalments.iter().map(|instalment| instalment.length).sum();
        let columns = vec![Vec::with_capacity(size); nodes];
        let mut blank = Rows { arities: rows.arities.clone(), columns, weights: vec![0; size] };
        let (mut units, mut slots) = (Vec::new(), vec![Vec::new(); nodes]);
        for Instalment { pattern, copies, length, .. } in instalments {
            let (first, mut stride) = (blank.columns[0].len(), 1);
            for (node, code) in rows.row(gapped[pattern]).enumerate() {
                if code != MISSING {
                    blank.columns[node].extend(std::iter::repeat_n(code, length));
                    continue;
                }
                let (arity, step) = if length > 1 { (rows.arities[node], stride as u32) } else { (1, 0) };
                blank.columns[node].extend((0..length).map(|way| (way / stride % arity) as u16));
                let starts = (0..length).filter(|way| way / stride % arity == 0);
                slots[node].extend(starts.map(|way| Slot { row: (first + way) as u32, stride: step }));
                stride *= arity;
            }
            blank.weights[first] = copies;
            units.push(Unit { pattern, rows: first..first + length, copies });
        }
        let missing_in = |&row: &usize| (0..nodes).filter(|&node| rows.columns[node][row] == MISSING).collect();
        Ok(Self {
            most_entries: deadline.work_left() / (10 * units.len()) as f64,
            reference: OnceLock::new(),
            data,
            structure,
            likelihood,
            surrogate: likelihood.surrogate(rows, (3000 / size).clamp(1, 24)),
            complete: rows.select(&complete),
            complete_counts: Memo::new(100, 2000),
            patterns: gapped.iter().flat_map(|&row| rows.row(row)).collect(),
            missing: gapped.iter().map(missing_in).collect(),
            units,
            blank,
            sharing: (0..nodes).filter(|&node| slots[node].iter().any(|slot| slot.stride > 0)).collect(),
            slots,
            shares: (0..nodes).map(|node| rows.missing_in(node) as f64 / rows.total() as f64).collect(),
        })
    }

    pub(super) fn pattern(&self, pattern: usize) -> &[u16] {
        &self.patterns[pattern * self.slots.len()..][..self.slots.len()]
    }

    pub(super) fn touches(&self, child: usize, parents: &NodeSet) -> bool {
        parents.iter().chain([child]).any(|node| !self.slots[node].is_empty())
    }

    /// The table under one filling of its gaps.
    pub fn with(&self, filling: &Rows) -> Arc<Rows> {
        let mut rows = filling.clone();
        rows.append(&self.complete);
        rows.merged().into()
    }
}

/// The error for a row that has probability zero.
pub(crate) fn impossible_row(data: &Dataset, row: &[u16]) -> Error {
    let shown = display_order(&data.variables).into_iter().filter(|&node| row[node] != MISSING);
    let cell = |variable: &Variable, code: u16| format!("{}={}", variable.name, variable.states[usize::from(code)]);
    let cells: Vec<String> = shown.map(|node| cell(&data.variables[node], row[node])).collect();
    Error::impossible(cells.join(", "), row.to_vec())
}
