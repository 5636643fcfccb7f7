//! A table that is ready to learn from.

use std::borrow::Cow;
use std::sync::Arc;

use super::rows::{MISSING, Rows, check_total};
use super::variable::{Variable, arities, display_order, in_display_order};
use crate::error::Result;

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
            bail!(Input, "a table needs one column for each variable, and columns and counts of one length");
        }
        let code = |variable: &Variable, cell: Option<usize>| match cell {
            Some(state) if state >= variable.states.len() => {
                Err(fault!(Input, "'{}' has no state number {state}", variable.name))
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
        let arities = arities(&variables);
        Ok(Self { rows: Rows::merge(arities, weights, |node| column(variables[node].position)).into(), variables })
    }

    /// The variables, in the order in which they were given.
    pub fn variables(&self) -> Vec<&Variable> {
        in_display_order(&self.variables)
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
