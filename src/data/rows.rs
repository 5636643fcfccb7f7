//! Coded columns with row weights.

use std::borrow::Cow;

use rayon::prelude::*;

use super::gap::MISSING;
use super::variable::Variable;
use crate::error::Result;
use crate::math::mix;

/// The largest total count. Above it, rounding in the scores would move probabilities.
pub const MOST_ROWS: u64 = 1_000_000_000_000;

pub(crate) fn check_total(weights: &[u64]) -> Result<()> {
    if weights.iter().fold(0u64, |sum, &weight| sum.saturating_add(weight)) > MOST_ROWS {
        bail!(TooLarge, "the counts add up to more than the limit of {MOST_ROWS}");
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

    pub fn has_gaps(&self, row: usize) -> bool {
        self.row(row).any(|code| code == MISSING)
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

    /// The rows that [`Rows::spread`] gives, each with a weight of 1.
    pub fn sample(&self, size: usize) -> Self {
        let chosen = self.spread(size);
        Self { weights: vec![1; chosen.len()], ..self.select(&chosen) }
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
    pub(super) fn merge<'c>(
        arities: Vec<usize>,
        weights: &[u64],
        column: impl Fn(usize) -> Cow<'c, [u16]> + Sync,
    ) -> Self {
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
