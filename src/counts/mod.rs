//! Counting kernels: the table of one family, and the tables of all its extensions at once.

mod cells;
mod extend;
mod groups;
mod packed;

pub(crate) use cells::{cell_totals, tally};
pub(crate) use groups::Groups;
pub(crate) use packed::Packed;
use serde::{Deserialize, Serialize};

use crate::dataset::Rows;
use crate::graph::NodeSet;

/// The occupied cells of a family's table, as (cell, count) in order of cell. Cells are
/// numbered by the parents in order and then the child, which changes fastest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Counts(pub Vec<(u64, u64)>);

impl Counts {
    pub fn of(rows: &Rows, child: usize, parents: &NodeSet) -> Self {
        let family = || parents.iter().chain([child]);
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
        let mut cells = [self.0.as_slice(), &other.0].concat();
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
