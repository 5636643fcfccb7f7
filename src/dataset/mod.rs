//! Coded columns with row weights, in an order that does not depend on the file's.

mod labels;
mod numbers;
mod variable;

use std::borrow::Cow;
use std::sync::Arc;

pub(crate) use labels::{case_key, format_number, is_missing_label, natural_order, parse_censored, parse_number};
pub use numbers::Decimal;
pub(crate) use numbers::{convention, lone_number, shown_decimal, two_ways};
use rayon::prelude::*;
pub use variable::Variable;
pub(crate) use variable::{display_order, find_variable, match_variables};

use crate::error::{Error, Result};
use crate::math::mix;

/// The code of a missing cell.
pub(crate) const MISSING: u16 = u16::MAX;

/// The most variables in a table or network.
pub const MOST_VARIABLES: usize = 10_000;
/// The most states of one variable.
pub const MOST_STATES: usize = 10_000;
/// The largest total count. Above it, rounding in the scores would move probabilities.
pub const MOST_ROWS: u64 = 1_000_000_000_000;

pub(crate) fn check_total(weights: &[u64]) -> Result<()> {
    if weights.iter().fold(0u64, |sum, &weight| sum.saturating_add(weight)) > MOST_ROWS {
        return Err(Error::TooLarge(format!("the counts add up to more than the limit of {MOST_ROWS}")));
    }
    Ok(())
}

/// Columns of state codes, and the weight of each row.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rows {
    pub arities: Vec<usize>,
    pub columns: Vec<Vec<u16>>,
    pub weights: Vec<u64>,
}

impl Rows {
    /// No rows of these variables.
    pub fn none(variables: &[Variable]) -> Self {
        Self {
            arities: variables.iter().map(|variable| variable.states.len()).collect(),
            columns: vec![Vec::new(); variables.len()],
            weights: Vec::new(),
        }
    }

    pub fn push(&mut self, row: &[u16], weight: u64) {
        self.columns.iter_mut().zip(row).for_each(|(column, &code)| column.push(code));
        self.weights.push(weight);
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    pub fn total(&self) -> u64 {
        self.weights.iter().sum()
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = u16> + Clone + '_ {
        self.columns.iter().map(move |column| column[row])
    }

    pub fn is_complete(&self) -> bool {
        self.columns.iter().all(|column| !column.contains(&MISSING))
    }

    pub fn missing_in(&self, node: usize) -> u64 {
        self.columns[node].iter().zip(&self.weights).map(|(&code, &weight)| weight * u64::from(code == MISSING)).sum()
    }

    /// A hash of these columns that ignores the order and the merging of rows, and adds up over
    /// parts of a table. Rows with no value at all do not count.
    pub fn fingerprint(&self, nodes: &[usize]) -> u64 {
        let mut hashes = vec![0u64; self.len()];
        for &node in nodes {
            let terms: Vec<u64> =
                (0..self.arities[node] as u64).map(|state| mix((node as u64) << 16 | state)).collect();
            hashes
                .iter_mut()
                .zip(&self.columns[node])
                .for_each(|(hash, &code)| *hash ^= terms.get(usize::from(code)).unwrap_or(&0));
        }
        hashes
            .iter()
            .zip(&self.weights)
            .filter(|row| *row.0 != 0)
            .fold(0, |sum, (&hash, &weight)| sum.wrapping_add(mix(hash).wrapping_mul(weight)))
    }

    /// The rows at up to `size` even steps through the table's weight. A heavy row may come many times.
    pub fn spread(&self, size: usize) -> Vec<usize> {
        let total = u128::from(self.total());
        let (mut chosen, mut passed) = (Vec::new(), 0);
        for (row, &weight) in self.weights.iter().enumerate() {
            passed += u128::from(weight);
            chosen.resize((passed * total.min(size as u128) / total.max(1)) as usize, row);
        }
        chosen
    }

    /// The chosen rows, in the order given.
    pub fn select(&self, rows: &[usize]) -> Self {
        self.project(rows, 0..self.columns.len())
    }

    /// The chosen rows of the chosen columns, in the order given.
    pub fn project(&self, rows: &[usize], nodes: impl Iterator<Item = usize> + Clone) -> Self {
        Self {
            arities: nodes.clone().map(|node| self.arities[node]).collect(),
            columns: nodes.map(|node| rows.iter().map(|&row| self.columns[node][row]).collect()).collect(),
            weights: rows.iter().map(|&row| self.weights[row]).collect(),
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.columns.iter_mut().zip(&other.columns).for_each(|(column, more)| column.extend(more));
        self.weights.extend(&other.weights);
    }

    /// Sorts the rows, merges identical ones and drops those of weight zero.
    pub fn merged(&self) -> Self {
        Self::merge(self.arities.clone(), &self.weights, |column| self.columns[column].as_slice().into())
    }

    /// [`Rows::merged`] for columns that are made on demand, so that only the distinct rows are ever held.
    fn merge<'c>(arities: Vec<usize>, weights: &[u64], column: impl Fn(usize) -> Cow<'c, [u16]> + Sync) -> Self {
        // Each pass sorts by the rank so far, followed by as many more columns as fit in the key.
        let mut order: Vec<(u64, u32)> =
            (0..weights.len()).filter(|&row| weights[row] > 0).map(|row| (0, row as u32)).collect();
        let mut keys = vec![0u64; weights.len()];
        let (mut next, mut distinct) = (0, 1);
        while next < arities.len() && distinct < order.len() {
            let mut bound = distinct as u64;
            while let Some(wider) = arities.get(next).and_then(|&arity| bound.checked_mul(arity as u64 + 1)) {
                let radix = wider / bound;
                keys.iter_mut()
                    .zip(column(next).iter())
                    .for_each(|(key, code)| *key = *key * radix + u64::from(code.wrapping_add(1)));
                (bound, next) = (wider, next + 1);
            }
            order.iter_mut().for_each(|entry| entry.0 = keys[entry.1 as usize]);
            order.par_sort_unstable_by_key(|entry| entry.0);
            distinct = 0;
            for group in order.chunk_by(|a, b| a.0 == b.0) {
                group.iter().for_each(|entry| keys[entry.1 as usize] = distinct as u64);
                distinct += 1;
            }
        }
        drop(keys);
        let total =
            |group: &[(u64, u32)]| (group[0].1, group.iter().map(|entry| weights[entry.1 as usize]).sum::<u64>());
        let (firsts, weights): (Vec<u32>, Vec<u64>) = order.chunk_by(|a, b| a.0 == b.0).map(total).unzip();
        drop(order);
        let distinct = |codes: Cow<[u16]>| firsts.iter().map(|&row| codes[row as usize]).collect();
        Self {
            columns: (0..arities.len()).into_par_iter().map(|index| distinct(column(index))).collect(),
            arities,
            weights,
        }
    }
}

/// A table of discrete variables, ready to learn from.
///
/// Variables are kept in the order of their names and rows are sorted and merged, so
/// that the order of a file's rows and columns changes no number.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub(crate) variables: Vec<Variable>,
    pub(crate) rows: Arc<Rows>,
}

impl Dataset {
    /// Makes a table from one column of state numbers for each variable, with `None` for
    /// a missing cell, and optionally a count for each row.
    pub fn new(variables: Vec<Variable>, columns: Vec<Vec<Option<usize>>>, counts: Option<Vec<u64>>) -> Result<Self> {
        let length = columns.first().map_or(0, Vec::len);
        let weights = counts.unwrap_or_else(|| vec![1; length]);
        if columns.len() != variables.len()
            || weights.len() != length
            || columns.iter().any(|column| column.len() != length)
        {
            return Err(Error::Input(
                "a table needs one column for each variable, and columns and counts of one length".into(),
            ));
        }
        let code = |variable: &Variable, cell: Option<usize>| match cell {
            Some(state) if state >= variable.states.len() => {
                Err(Error::Input(format!("'{}' has no state number {state}", variable.name)))
            }
            cell => Ok(cell.map_or(MISSING, |state| state as u16)),
        };
        let columns = variables
            .iter()
            .zip(columns)
            .map(|(variable, column)| column.into_iter().map(|cell| code(variable, cell)).collect());
        let columns: Vec<Vec<u16>> = columns.collect::<Result<_>>()?;
        Self::from_codes(variables, |column| columns[column].as_slice().into(), &weights)
    }

    pub(crate) fn from_codes<'c>(
        mut variables: Vec<Variable>,
        column: impl Fn(usize) -> Cow<'c, [u16]> + Sync,
        weights: &[u64],
    ) -> Result<Self> {
        Variable::check_all(&variables)?;
        check_total(weights)?;
        variables.iter_mut().enumerate().for_each(|(position, variable)| variable.position = position);
        variables.sort_by(|a, b| a.name.cmp(&b.name));
        let arities = variables.iter().map(|variable| variable.states.len()).collect();
        Ok(Self { rows: Rows::merge(arities, weights, |node| column(variables[node].position)).into(), variables })
    }

    /// The variables, in the order in which they were given.
    pub fn variables(&self) -> Vec<&Variable> {
        display_order(&self.variables).into_iter().map(|index| &self.variables[index]).collect()
    }

    /// The number of rows, with their counts summed.
    pub fn row_count(&self) -> u64 {
        self.rows.total()
    }

    /// The number of missing cells, not counting latent variables.
    pub fn missing_cells(&self) -> u64 {
        (0..self.variables.len())
            .filter(|&variable| !self.variables[variable].latent)
            .map(|variable| self.rows.missing_in(variable))
            .sum()
    }

    /// The same rows with other counts.
    pub(crate) fn reweighted(&self, weights: &[u64]) -> Self {
        let rows = Rows::merge(self.rows.arities.clone(), weights, |node| self.rows.columns[node].as_slice().into());
        Self { variables: self.variables.clone(), rows: rows.into() }
    }

    /// The table with one more variable, which is never observed.
    pub(crate) fn with_latent(&self, latent: Variable) -> Result<Self> {
        let order = display_order(&self.variables);
        let variables = self.variables().into_iter().cloned().chain([Variable { latent: true, ..latent }]).collect();
        let column = |position: usize| {
            order.get(position).map_or_else(
                || vec![MISSING; self.rows.len()].into(),
                |&node| self.rows.columns[node].as_slice().into(),
            )
        };
        Self::from_codes(variables, column, &self.rows.weights)
    }
}
