//! Counts the table of one set of variables, row by row.

use multiversion::multiversion;
use rustc_hash::FxHashMap;

use crate::data::Rows;
use crate::math::tally;

/// A small number for each row's cell.
pub(super) struct Cells {
    pub of_row: Vec<u32>,
    bound: usize,
    /// Whether the numbers are those of the full table, not renumbered to stay small.
    pub is_mixed_radix: bool,
}

#[multiversion(targets = "simd")]
fn refine(cells: &mut [u32], column: &[u16], arity: u32) {
    cells.iter_mut().zip(column).for_each(|(cell, &code)| *cell = *cell * arity + u32::from(code));
}

impl Cells {
    pub fn of(rows: &Rows, nodes: impl Iterator<Item = usize>) -> Self {
        let mut cells = Self { of_row: vec![0; rows.len()], bound: 1, is_mixed_radix: true };
        nodes.for_each(|node| cells.split(&rows.columns[node], rows.arities[node]));
        cells
    }

    fn split(&mut self, column: &[u16], arity: usize) {
        if self.bound * arity <= (4 * column.len()).clamp(512, 1 << 30) {
            refine(&mut self.of_row, column, arity as u32);
            self.bound *= arity;
            return;
        }
        let mut numbers = FxHashMap::with_capacity_and_hasher(self.bound.min(column.len()), Default::default());
        for (cell, &code) in self.of_row.iter_mut().zip(column) {
            let next = numbers.len() as u32;
            *cell = *numbers.entry(u64::from(*cell) << 16 | u64::from(code)).or_insert(next);
        }
        (self.bound, self.is_mixed_radix) = (numbers.len().max(1), false);
    }

    pub fn totals(&self, weights: &[u64]) -> Vec<u64> {
        tally(&self.of_row, weights, self.bound)
    }
}

/// The counts in the cells of these variables, some of them zero.
pub(crate) fn cell_totals(rows: &Rows, nodes: impl Iterator<Item = usize>) -> Vec<u64> {
    Cells::of(rows, nodes).totals(&rows.weights)
}

/// Visits each column with the totals of the others' cells, some of them zero. It suits a table of few rows.
pub(super) fn for_each_margin(rows: &Rows, mut visit: impl FnMut(usize, &[u64])) {
    let width = rows.arities.len();
    let size = rows.arities.iter().fold(1usize, |size, &arity| size.saturating_mul(arity));
    if size > (128 * rows.len()).min(1 << 24) {
        return (0..width).for_each(|left| visit(left, &cell_totals(rows, (0..width).filter(|&other| other != left))));
    }
    // The rows are numbered once in the full table. Taking one column's part from a number merges across it.
    let mut cells = vec![0; rows.len()];
    rows.columns.iter().zip(&rows.arities).for_each(|(column, &arity)| refine(&mut cells, column, arity as u32));
    let (mut table, mut totals, mut stride) = (vec![0; size], Vec::with_capacity(rows.len()), size);
    for (place, column) in rows.columns.iter().enumerate() {
        stride /= rows.arities[place];
        let merged = || cells.iter().zip(column).map(|(&cell, &code)| cell as usize - stride * usize::from(code));
        merged().zip(&rows.weights).for_each(|(cell, weight)| table[cell] += weight);
        totals.clear();
        totals.extend(merged().map(|cell| std::mem::take(&mut table[cell])));
        visit(place, &totals);
    }
}
