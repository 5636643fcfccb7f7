//! The rows that have gaps, laid out so that each can be imputed.

use std::ops::Range;

use crate::data::{Cases, Variable};
use crate::error::Result;
use crate::graph::NodeSet;
use crate::missing::GapValues;

/// The most cells in the working copy of the rows that have gaps.
const MOST_CELLS: u64 = 1 << 27;
/// The most ways to fill a repeated row among which its copies are shared.
const MOST_WAYS: u64 = 4096;

/// A row with fewer copies than this is moved well enough by the Gibbs step.
pub(super) const LEAST_HEAVY_COPIES: u64 = 40;

/// A repeated row whose gaps are all discrete. It has a row for each way to fill them.
pub(super) struct SharedRow {
    pub gaps: NodeSet,
    pub rows: Range<usize>,
    pub copies: u64,
}

pub(super) struct GapRows {
    /// The `single` rows and then the `shared` ones, with the gaps of the former still open.
    pub cases: Cases,
    /// The gaps of each row that stands for one copy.
    pub single: Vec<NodeSet>,
    pub shared: Vec<SharedRow>,
}

impl GapRows {
    /// The `chosen` rows of a table, in which one observation has the weight `unit`.
    pub fn new(variables: &[Variable], all: &Cases, chosen: &[usize], unit: u64) -> Result<Self> {
        let ways = |row: usize| {
            let states =
                |node: usize| if variables[node].whole { u64::MAX } else { variables[node].states.len() as u64 };
            Some(all.gaps(row).iter().map(states).fold(1, u64::saturating_mul))
                .filter(|&ways| unit == 1 && ways < all.weights[row].min(MOST_WAYS))
        };
        let length = |row: usize| ways(row).unwrap_or(all.weights[row].div_ceil(unit));
        if chosen.iter().map(|&row| length(row)).sum::<u64>() > MOST_CELLS / variables.len() as u64 {
            let error = fault!(TooLarge, "the rows with gaps hold more than {MOST_CELLS} cells");
            return Err(error.remedy("drop", "to leave out the emptiest columns").remedy("score", "bdeu"));
        }
        let (repeated, lone): (Vec<usize>, Vec<usize>) = chosen.iter().partition(|&&row| ways(row).is_some());
        let copies = |&row: &usize| std::iter::repeat_n(row, length(row) as usize);
        let single = Vec::from_iter(lone.iter().flat_map(copies).map(|row| all.gaps(row)));
        let (mut cases, mut shared, mut first) =
            (all.select(&Vec::from_iter(lone.iter().chain(&repeated).flat_map(copies))), Vec::new(), single.len());
        let parts =
            lone.iter().flat_map(|&row| (0..length(row)).map(move |part| (all.weights[row] + part) / length(row)));
        cases.weights.iter_mut().zip(parts).for_each(|(weight, part)| *weight = part);
        for row in repeated {
            let own =
                SharedRow { gaps: all.gaps(row), rows: first..first + length(row) as usize, copies: all.weights[row] };
            for (mut way, place) in own.rows.clone().enumerate() {
                cases.weights[place] = (own.copies + way as u64) / own.rows.len() as u64;
                for node in own.gaps.iter() {
                    cases.columns[node][place] = (way % variables[node].states.len()) as f64;
                    way /= variables[node].states.len();
                }
            }
            first = own.rows.end;
            shared.push(own);
        }
        Ok(Self { cases, single, shared })
    }

    pub fn heavy(&self) -> impl Iterator<Item = &SharedRow> {
        self.shared.iter().filter(|own| own.copies >= LEAST_HEAVY_COPIES && own.rows.len() > 1)
    }

    /// The gaps of the single rows, as (row, variable).
    pub fn cells(&self) -> impl Iterator<Item = (usize, usize)> {
        self.single.iter().enumerate().flat_map(|(row, gaps)| gaps.iter().map(move |node| (row, node)))
    }

    pub fn values(&self, filled: &Cases) -> GapValues {
        let counts = filled.weights[self.single.len()..].iter().map(|&count| count as f64);
        self.cells().map(|(row, node)| filled.columns[node][row]).chain(counts).collect()
    }

    pub fn filled(&self, values: &[f64]) -> Cases {
        let (mut cases, mut values) = (self.cases.clone(), values.iter());
        self.cells().zip(values.by_ref()).for_each(|((row, node), &value)| cases.columns[node][row] = value);
        cases.weights[self.single.len()..].iter_mut().zip(values).for_each(|(count, &value)| *count = value as u64);
        cases
    }
}
