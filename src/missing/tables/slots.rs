//! One variable's gaps, and the cells of a table that they fall in.

use smallvec::SmallVec;

use crate::data::Rows;
use crate::graph::NodeSet;
use crate::math::{Random, multinomial, pick};

/// Rescaling this often keeps the weights of a variable with hundreds of children from underflowing.
pub(super) const TABLES_PER_RESCALING: usize = 8;

/// One value of one variable to impute: a single row, or the rows `stride` apart that differ only in it.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub row: u32,
    pub stride: u32,
}

impl Slot {
    #[inline]
    pub fn rows(self, arity: usize) -> impl Iterator<Item = usize> {
        (0..if self.stride == 0 { 1 } else { arity }).map(move |state| self.row as usize + state * self.stride as usize)
    }

    /// Redraws it in proportion to weights that add up to `total`.
    #[inline]
    pub fn draw(self, rows: &mut Rows, node: usize, weights: &[f64], total: f64, random: &mut Random) {
        if self.stride == 0 {
            rows.columns[node][self.row as usize] = pick(random, total, weights.iter().copied()) as u16;
            return;
        }
        let mut shares: SmallVec<[u64; 8]> = smallvec::smallvec![0; weights.len()];
        multinomial(random, self.rows(weights.len()).map(|row| rows.weights[row]).sum(), weights, &mut shares);
        self.rows(weights.len()).for_each(|row| rows.weights[row] = shares[usize::from(rows.columns[node][row])]);
    }
}

/// Where some of one variable's slots lie in a family's table.
pub(super) struct Places {
    /// Each slot's cell if the variable is in state 0, and how far one state moves it.
    pub cells: Vec<u32>,
    pub step: usize,
}

impl Places {
    pub fn new(rows: &Rows, child: usize, parents: &NodeSet, node: usize, slots: &[Slot]) -> Self {
        let (mut places, mut stride) = (Self { cells: vec![0; slots.len()], step: 0 }, 1);
        for axis in [child].into_iter().chain(parents.iter().rev()) {
            let column = &rows.columns[axis];
            if axis == node {
                places.step = stride as usize;
            } else {
                let cells = places.cells.iter_mut().zip(slots);
                cells.for_each(|(cell, slot)| *cell += stride * u32::from(column[slot.row as usize]));
            }
            stride *= rows.arities[axis] as u32;
        }
        places
    }

    #[inline(always)]
    pub fn at(&self, slot: usize, state: usize) -> usize {
        self.cells[slot] as usize + state * self.step
    }

    /// Multiplies the weight of each state of each slot by its cell. It unrolls if `arity` is a constant.
    #[inline(always)]
    pub fn multiply(&self, table: &[f64], arity: usize, weights: &mut [f64]) {
        for (weights, &cell) in weights.chunks_exact_mut(arity).zip(&self.cells) {
            (0..arity).for_each(|state| weights[state] *= table[cell as usize + state * self.step]);
        }
    }
}
