//! Sorting rows into the cells of a set of variables.

use multiversion::multiversion;
use rustc_hash::FxHashMap;

use crate::dataset::Rows;
use crate::graph::NodeSet;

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
        let mut numbers: FxHashMap<u64, u32> =
            FxHashMap::with_capacity_and_hasher(self.bound.min(column.len()), Default::default());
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

/// The summed weight of the rows in each cell below `bound`.
pub(crate) fn tally<Cell: Copy + Into<u32>>(cells: &[Cell], weights: &[u64], bound: usize) -> Vec<u64> {
    // Neighbouring rows often share a cell; separate tallies keep their additions independent.
    let mut tallies = vec![[0u64; LANES]; bound];
    let ((cells, last_cells), (weights, last_weights)) = (cells.as_chunks::<LANES>(), weights.as_chunks::<LANES>());
    for (cells, weights) in cells.iter().zip(weights) {
        (0..LANES).for_each(|lane| tallies[cells[lane].into() as usize][lane] += weights[lane]);
    }
    last_cells.iter().zip(last_weights).for_each(|(&cell, weight)| tallies[cell.into() as usize][0] += weight);
    tallies.iter().map(|lanes| lanes.iter().sum()).collect()
}

const LANES: usize = 4;

/// The rows of each occupied cell of a set of variables.
pub(crate) struct Groups {
    rows: Vec<u32>,
    /// Where each group ends in `rows`.
    ends: Vec<u32>,
    pub totals: Vec<u64>,
}

impl Groups {
    pub fn of(table: &Rows, set: &NodeSet) -> Self {
        let cells = Cells::of(table, set.iter());
        // A counting sort over quarters of the table in step, for the same reason as in `tally`.
        let quarter = table.len() / LANES;
        let quarters: [&[u32]; LANES] = std::array::from_fn(|lane| &cells.of_row[lane * quarter..][..quarter]);
        let leftover = || (LANES * quarter..table.len()).map(|row| (row, cells.of_row[row] as usize));
        let mut places = vec![[0u32; LANES]; cells.bound];
        for step in 0..quarter {
            quarters.iter().enumerate().for_each(|(lane, cells)| places[cells[step] as usize][lane] += 1);
        }
        leftover().for_each(|(_, cell)| places[cell][LANES - 1] += 1);
        let (mut ends, mut placed) = (Vec::with_capacity(cells.bound.min(table.len())), 0);
        for lanes in places.iter_mut().filter(|lanes| **lanes != [0; LANES]) {
            lanes.iter_mut().for_each(|place| placed += std::mem::replace(place, placed));
            ends.push(placed);
        }
        let mut rows = vec![0; table.len()];
        let mut place = |row: usize, cell: usize, lane: usize| {
            rows[places[cell][lane] as usize] = row as u32;
            places[cell][lane] += 1;
        };
        for step in 0..quarter {
            quarters
                .iter()
                .enumerate()
                .for_each(|(lane, cells)| place(lane * quarter + step, cells[step] as usize, lane));
        }
        leftover().for_each(|(row, cell)| place(row, cell, LANES - 1));
        let mut groups = Self { rows, ends, totals: Vec::new() };
        groups.totals = groups.iter().map(|rows| rows.iter().map(|&row| table.weights[row as usize]).sum()).collect();
        groups
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.rows[std::mem::replace(start, end as usize)..end as usize]))
    }

    /// One weighted row for each group, over the variables of `set` in order.
    pub fn as_rows(&self, table: &Rows, set: &NodeSet) -> Rows {
        Rows {
            arities: set.iter().map(|node| table.arities[node]).collect(),
            columns: set
                .iter()
                .map(|node| {
                    self.ends.iter().map(|&end| table.columns[node][self.rows[end as usize - 1] as usize]).collect()
                })
                .collect(),
            weights: self.totals.clone(),
        }
    }

    /// The counts in the cells of these variables, some of them zero.
    pub fn totals_of(table: &Rows, nodes: impl Iterator<Item = usize>) -> Vec<u64> {
        Cells::of(table, nodes).totals(&table.weights)
    }
}
