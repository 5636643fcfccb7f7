//! The rows of a table as numbers.

use super::gap::{is_gap, state_value};
use super::rows::Rows;
use super::variable::{Variable, arities};
use crate::graph::NodeSet;
use crate::math::mix;

/// The distinct rows that are remembered while repeats are gathered.
const MOST_RECENT: usize = 1 << 16;

/// Each value is a measurement, a count, the number of a state, or a [`GAP`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Cases {
    pub columns: Vec<Vec<f64>>,
    /// Empty for a variable that has no exposure.
    pub exposures: Vec<Vec<f64>>,
    pub weights: Vec<u64>,
}

/// What one row holds besides its states: the values of variables that are left whole, and any exposures.
#[derive(Clone, Debug, Default)]
pub(crate) struct Measured {
    pub values: Vec<f64>,
    pub exposures: Vec<Option<f64>>,
}

impl Measured {
    pub fn gaps(&self) -> NodeSet {
        (0..self.values.len()).filter(|&node| is_gap(self.values[node])).collect()
    }
}

impl Cases {
    pub fn of_rows(rows: &Rows) -> Self {
        let columns = rows.columns.iter().map(|codes| codes.iter().map(|&code| state_value(code)).collect()).collect();
        Self { columns, exposures: vec![Vec::new(); rows.columns.len()], weights: rows.weights.clone() }
    }

    pub fn push(&mut self, row: &Measured, weight: u64) {
        self.columns.resize(row.values.len(), Vec::new());
        self.exposures.resize(row.values.len(), Vec::new());
        self.columns.iter_mut().zip(&row.values).for_each(|(column, &value)| column.push(value));
        self.exposures.iter_mut().zip(&row.exposures).for_each(|(column, own)| column.extend(own));
        self.weights.push(weight);
    }

    pub fn row(&self, row: usize) -> Measured {
        Measured {
            values: self.columns.iter().map(|column| column[row]).collect(),
            exposures: self.exposures.iter().map(|column| column.get(row).copied()).collect(),
        }
    }

    /// The variables that a row lacks.
    pub fn gaps(&self, row: usize) -> NodeSet {
        (0..self.columns.len()).filter(|&node| is_gap(self.columns[node][row])).collect()
    }

    /// The chosen rows, in the order given.
    pub fn select(&self, rows: &[usize]) -> Self {
        let select = |column: &Vec<f64>| rows.iter().filter_map(|&row| column.get(row).copied()).collect();
        Self {
            columns: self.columns.iter().map(select).collect(),
            exposures: self.exposures.iter().map(select).collect(),
            weights: rows.iter().map(|&row| self.weights[row]).collect(),
        }
    }

    pub fn append(&mut self, other: &Self) {
        let more = other.columns.iter().chain(&other.exposures);
        self.columns.iter_mut().chain(&mut self.exposures).zip(more).for_each(|(column, more)| column.extend(more));
        self.weights.extend(&other.weights);
    }

    /// Its states and bins, row for row.
    pub fn as_rows(&self, variables: &[Variable]) -> Rows {
        let codes = |(variable, column): (&Variable, &Vec<f64>)| {
            column.iter().map(|&value| variable.code(value) as u16).collect()
        };
        Rows {
            arities: arities(variables),
            columns: variables.iter().zip(&self.columns).map(codes).collect(),
            weights: self.weights.clone(),
        }
    }

    /// A row's states or bins.
    pub fn codes(&self, row: usize, variables: &[Variable]) -> Vec<u16> {
        variables.iter().zip(&self.columns).map(|(variable, column)| variable.code(column[row]) as u16).collect()
    }

    /// The same rows with these weights: sorted, with identical ones merged and weightless ones dropped.
    pub fn merged(&self, weights: &[u64]) -> Self {
        let all = Vec::from_iter(self.columns.iter().chain(&self.exposures).filter(|column| !column.is_empty()));
        let compare = |a: &usize, b: &usize| {
            all.iter()
                .map(|column| column[*a].total_cmp(&column[*b]))
                .find(|order| order.is_ne())
                .unwrap_or(std::cmp::Ordering::Equal)
        };
        // Sorting is slow where rows tie, so a small cache first gathers most repeats. Each row brings its first value.
        let (mut order, mut recent) =
            (Vec::<(f64, usize, u64)>::new(), vec![usize::MAX; (4 * weights.len()).clamp(1, MOST_RECENT)]);
        for row in (0..weights.len()).filter(|&row| weights[row] > 0) {
            let (hash, slots) =
                (all.iter().fold(0, |hash, column| mix(hash ^ column[row].to_bits())), recent.len() as u64);
            let slot = &mut recent[(hash % slots) as usize];
            match order.get_mut(*slot).filter(|(_, first, _)| compare(first, &row).is_eq()) {
                Some((.., weight)) => *weight += weights[row],
                None => {
                    *slot = order.len();
                    order.push((all.first().map_or(0.0, |column| column[row]), row, weights[row]));
                }
            }
        }
        let compare =
            |a: &(f64, usize, u64), b: &(f64, usize, u64)| a.0.total_cmp(&b.0).then_with(|| compare(&a.1, &b.1));
        order.sort_unstable_by(compare);
        let total = |same: &[(f64, usize, u64)]| (same[0].1, same.iter().map(|own| own.2).sum::<u64>());
        let (firsts, weights): (Vec<usize>, _) = order.chunk_by(|a, b| compare(a, b).is_eq()).map(total).unzip();
        Self { weights, ..self.select(&firsts) }
    }
}
