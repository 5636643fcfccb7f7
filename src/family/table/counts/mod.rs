//! Counting kernels: the table of one family, and the tables of all its extensions at once.

mod cells;
mod extend;
mod groups;
mod packed;
mod split;

pub(crate) use cells::cell_totals;
pub(crate) use groups::Groups;
pub(crate) use packed::Packed;

use crate::data::Rows;
use crate::graph::NodeSet;

/// A cell that holds rows. Cells are numbered by the parents in order and then the child, which changes fastest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Occupied {
    pub number: u64,
    pub count: u64,
}

/// The occupied cells of a family's table, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Counts {
    pub cells: Vec<Occupied>,
}

impl Counts {
    pub fn of(rows: &Rows, child: usize, parents: &NodeSet) -> Self {
        Self::over(rows, parents.iter().chain([child]))
    }

    /// The table of these variables, the last changing fastest.
    pub fn over(rows: &Rows, nodes: impl Iterator<Item = usize> + Clone) -> Self {
        let cells = cells::Cells::of(rows, nodes.clone());
        let totals = cells.totals(&rows.weights);
        if cells.is_mixed_radix {
            return Self::from_dense(&totals);
        }
        let mut occupied = vec![Occupied::default(); totals.len()];
        for (row, &cell) in cells.of_row.iter().enumerate() {
            if occupied[cell as usize].count == 0 {
                let digits = nodes.clone().map(|node| (rows.arities[node] as u64, u64::from(rows.columns[node][row])));
                let number = digits.fold(0, |number, (arity, code)| number * arity + code);
                occupied[cell as usize] = Occupied { number, count: totals[cell as usize] };
            }
        }
        occupied.retain(|cell| cell.count > 0);
        occupied.sort_unstable_by_key(|cell| cell.number);
        Self { cells: occupied }
    }

    pub fn from_dense(counts: &[u64]) -> Self {
        let cells = (0..).zip(counts).map(|(number, &count)| Occupied { number, count });
        Self { cells: cells.filter(|cell| cell.count > 0).collect() }
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self::summed([self.cells.as_slice(), &other.cells].concat())
    }

    /// The occupied cells of a table of these variables, as rows in which the other columns are empty.
    pub fn as_rows(&self, arities: &[usize], nodes: impl DoubleEndedIterator<Item = usize>) -> Rows {
        let (mut columns, mut stride) = (vec![Vec::new(); arities.len()], 1);
        for node in nodes.rev() {
            let arity = arities[node] as u64;
            columns[node] = self.cells.iter().map(|cell| (cell.number / stride % arity) as u16).collect();
            stride *= arity;
        }
        Rows { arities: arities.into(), columns, weights: self.cells.iter().map(|cell| cell.count).collect() }
    }

    pub fn add_to(&self, dense: &mut [f64]) {
        self.cells.iter().for_each(|cell| dense[cell.number as usize] += cell.count as f64);
    }

    pub fn within(&self, cells: std::ops::Range<u64>) -> &[Occupied] {
        let place = |number: u64| self.cells.partition_point(|cell| cell.number < number);
        &self.cells[place(cells.start)..place(cells.end)]
    }

    /// The counts of cells that may come in any order, and more than once.
    pub fn summed(mut cells: Vec<Occupied>) -> Self {
        cells.sort_by_key(|cell| cell.number);
        cells.dedup_by(|later, kept| {
            let same = later.number == kept.number;
            kept.count += if same { later.count } else { 0 };
            same
        });
        Self { cells }
    }

    /// The occupied cells of each occupied combination of parents.
    pub fn by_row(&self, states: usize) -> impl Iterator<Item = &[Occupied]> {
        let mut rest = self.cells.as_slice();
        std::iter::from_fn(move || {
            let end = (rest.first()?.number / states as u64 + 1) * states as u64;
            rest.split_off(..rest.iter().take_while(|cell| cell.number < end).count())
        })
    }
}
