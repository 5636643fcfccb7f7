//! Counting kernels: the table of one family, and the tables of all its extensions at once.

mod cells;
mod extend;
mod groups;
mod packed;

pub(crate) use cells::{cell_totals, tally};
pub(crate) use groups::Groups;
pub(crate) use packed::Packed;

use crate::dataset::Rows;
use crate::graph::NodeSet;

/// The occupied cells of a family's table, as (cell, count) in order of cell. Cells are
/// numbered by the parents in order and then the child, which changes fastest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Counts(pub Vec<(u64, u64)>);

impl Counts {
    pub fn of(rows: &Rows, child: usize, parents: &NodeSet) -> Self {
        Self::over(rows, parents.iter().chain([child]))
    }

    /// The table of these variables, the last changing fastest.
    pub fn over(rows: &Rows, nodes: impl Iterator<Item = usize> + Clone) -> Self {
        let family = || nodes.clone();
        let cells = cells::Cells::of(rows, family());
        let totals = cells.totals(&rows.weights);
        if cells.is_mixed_radix {
            return Self::from_dense(&totals);
        }
        let mut occupied = vec![(0, 0); totals.len()];
        for (row, &cell) in cells.of_row.iter().enumerate() {
            if occupied[cell as usize].1 == 0 {
                let number = family()
                    .fold(0, |number, node| number * rows.arities[node] as u64 + u64::from(rows.columns[node][row]));
                occupied[cell as usize] = (number, totals[cell as usize]);
            }
        }
        occupied.retain(|cell| cell.1 > 0);
        occupied.sort_unstable();
        Self(occupied)
    }

    pub fn from_dense(counts: &[u64]) -> Self {
        Self((0..).zip(counts.iter().copied()).filter(|cell| cell.1 > 0).collect())
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self::summed([self.0.as_slice(), &other.0].concat())
    }

    /// The occupied cells of a table of these variables, as rows in which the other columns are empty.
    pub fn as_rows(&self, arities: &[usize], nodes: impl DoubleEndedIterator<Item = usize>) -> Rows {
        let (mut columns, mut stride) = (vec![Vec::new(); arities.len()], 1);
        for node in nodes.rev() {
            columns[node] = self.0.iter().map(|cell| (cell.0 / stride % arities[node] as u64) as u16).collect();
            stride *= arities[node] as u64;
        }
        Rows { arities: arities.into(), columns, weights: self.0.iter().map(|cell| cell.1).collect() }
    }

    pub fn within(&self, cells: std::ops::Range<u64>) -> &[(u64, u64)] {
        &self.0[self.0.partition_point(|cell| cell.0 < cells.start)..self.0.partition_point(|cell| cell.0 < cells.end)]
    }

    /// The counts of cells that may come in any order, and more than once.
    pub fn summed(mut cells: Vec<(u64, u64)>) -> Self {
        cells.sort_by_key(|cell| cell.0);
        cells.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            kept.1 += if same { later.1 } else { 0 };
            same
        });
        Self(cells)
    }

    /// For a child with two states, the counts of each occupied row.
    pub fn pairs(&self) -> Vec<[f64; 2]> {
        self.by_row(2)
            .map(|cells| {
                [0, 1].map(|state| cells.iter().filter(|cell| cell.0 % 2 == state).map(|cell| cell.1 as f64).sum())
            })
            .collect()
    }

    /// The occupied cells of each occupied combination of parents.
    pub fn by_row(&self, states: usize) -> impl Iterator<Item = &[(u64, u64)]> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            let end = (rest.first()?.0 / states as u64 + 1) * states as u64;
            rest.split_off(..rest.iter().take_while(|cell| cell.0 < end).count())
        })
    }
}
