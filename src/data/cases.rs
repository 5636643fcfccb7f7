//! The rows of a complete table as numbers.

use super::rows::Rows;
use super::variable::Variable;

/// Each value is a measurement, a count or the number of a state.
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

impl Cases {
    pub fn of_rows(rows: &Rows) -> Self {
        let columns = rows.columns.iter().map(|codes| codes.iter().map(|&code| f64::from(code)).collect()).collect();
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
        let mut order = Vec::from_iter((0..weights.len()).filter(|&row| weights[row] > 0));
        order.sort_unstable_by(compare);
        let total = |same: &[usize]| (same[0], same.iter().map(|&row| weights[row]).sum::<u64>());
        let (firsts, weights): (Vec<usize>, _) = order.chunk_by(|a, b| compare(a, b).is_eq()).map(total).unzip();
        let select = |column: &Vec<f64>| firsts.iter().filter_map(|&row| column.get(row).copied()).collect();
        Self {
            columns: self.columns.iter().map(select).collect(),
            exposures: self.exposures.iter().map(select).collect(),
            weights,
        }
    }
}
