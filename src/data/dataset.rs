//! A table that is ready to learn from.

use std::borrow::Cow;
use std::sync::Arc;

use super::cases::Cases;
use super::collection::Collection;
use super::gap::{GAP, MISSING, state_value};
use super::rows::{Rows, check_total};
use super::variable::{Variable, arities, display_order, in_display_order};
use crate::error::Result;
use crate::graph::NodeSet;

/// A table, ready to learn from.
///
/// Variables are kept in the order of their names and rows are sorted and merged, so
/// that the order of a file's rows and columns changes no number.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub(crate) variables: Vec<Variable>,
    pub(crate) rows: Arc<Rows>,
    /// Only if some variable is left whole.
    cases: Option<Arc<Cases>>,
    pub(crate) collection: Collection,
    /// With sampling weights, the plain numbers of rows and of missing cells.
    pub(super) unweighted: Option<[u64; 2]>,
    /// For each variable that was set in some rows, the table without those. Variables that were always set together share one.
    pub(crate) unset: Vec<(NodeSet, Dataset)>,
}

fn put_in_order(variables: &mut [Variable], weights: &[u64]) -> Result<()> {
    Variable::check_all(variables)?;
    check_total(weights)?;
    variables.iter_mut().enumerate().for_each(|(position, variable)| variable.position = position);
    variables.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(())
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

    /// Rows of variables that are already in order.
    pub(crate) fn of_rows(variables: &[Variable], rows: Rows) -> Self {
        Self {
            variables: variables.iter().map(Variable::in_bins).collect(),
            rows: rows.into(),
            cases: None,
            collection: Collection::default(),
            unweighted: None,
            unset: Vec::new(),
        }
    }

    /// The same for values, with these weights.
    pub(crate) fn of_cases(variables: &[Variable], cases: &Cases, weights: &[u64]) -> Self {
        let cases = cases.merged(weights);
        let codes = |node: usize| cases.columns[node].iter().map(|&value| variables[node].code(value) as u16).collect();
        let rows = Rows::merge(arities(variables), &cases.weights, codes).into();
        Self {
            variables: variables.to_vec(),
            rows,
            cases: variables.iter().any(|variable| variable.whole).then(|| cases.into()),
            collection: Collection::default(),
            unweighted: None,
            unset: Vec::new(),
        }
    }

    /// A table whose variables may be left whole. The columns go with the variables.
    pub(crate) fn from_cases(mut variables: Vec<Variable>, mut cases: Cases) -> Result<Self> {
        put_in_order(&mut variables, &cases.weights)?;
        for columns in [&mut cases.columns, &mut cases.exposures] {
            *columns = variables.iter().map(|variable| std::mem::take(&mut columns[variable.position])).collect();
        }
        Ok(Self::of_cases(&variables, &cases, &cases.weights))
    }

    pub(crate) fn from_codes<'c>(
        mut variables: Vec<Variable>,
        column: impl Fn(usize) -> Cow<'c, [u16]> + Sync,
        weights: &[u64],
    ) -> Result<Self> {
        put_in_order(&mut variables, weights)?;
        Ok(Self::of_rows(
            &variables,
            Rows::merge(arities(&variables), weights, |node| column(variables[node].position)),
        ))
    }

    /// The variables, in the order in which they were given.
    pub fn variables(&self) -> Vec<&Variable> {
        in_display_order(&self.variables)
    }

    /// The number of rows, with their counts summed.
    pub fn row_count(&self) -> u64 {
        self.unweighted.map_or_else(|| self.rows.total(), |[rows, _]| rows)
    }

    /// The number of missing cells, not counting latent variables.
    pub fn missing_cells(&self) -> u64 {
        let observed = (0..self.variables.len()).filter(|&variable| !self.variables[variable].latent);
        self.unweighted
            .map_or_else(|| observed.map(|variable| self.rows.missing_in(variable)).sum(), |[_, cells]| cells)
    }

    /// The rows as numbers.
    pub(crate) fn cases(&self) -> Arc<Cases> {
        self.cases.clone().unwrap_or_else(|| Cases::of_rows(&self.rows).into())
    }

    /// This table, and then those without the rows in which some variables were set.
    pub(crate) fn tables(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.unset.iter().map(|(_, own)| own))
    }

    /// The place among [`Dataset::tables`] of the one that a child's families are weighed on.
    pub(crate) fn place_of(&self, child: usize) -> usize {
        self.unset.iter().position(|(nodes, _)| nodes.contains(child)).map_or(0, |place| place + 1)
    }

    pub(crate) fn rows_of(&self, child: usize) -> &Arc<Rows> {
        &self.tables().nth(self.place_of(child)).unwrap_or(self).rows
    }

    pub(crate) fn observed_only(&self) -> bool {
        self.variables.iter().all(|variable| !variable.latent)
    }

    /// The count of each distinct row.
    pub(crate) fn weights(&self) -> &[u64] {
        self.cases.as_ref().map_or(&self.rows.weights, |cases| &cases.weights)
    }

    /// The same rows with other [`Dataset::weights`].
    pub(crate) fn reweighted(&self, weights: &[u64]) -> Self {
        let of_rows =
            || Rows::merge(self.rows.arities.clone(), weights, |node| self.rows.columns[node].as_slice().into());
        self.cases.as_ref().map_or_else(
            || Self::of_rows(&self.variables, of_rows()),
            |cases| Self::of_cases(&self.variables, cases, weights),
        )
    }

    /// The table with the chosen variables cut into their bins.
    pub(crate) fn binning(&self, is_chosen: &dyn Fn(&Variable) -> bool) -> Result<Self> {
        let chosen = Vec::from_iter(
            (0..self.variables.len()).filter(|&node| self.variables[node].whole && is_chosen(&self.variables[node])),
        );
        let Some(cases) = self.cases.as_ref().filter(|_| !chosen.is_empty()) else { return Ok(self.clone()) };
        let (mut variables, mut cases) = (self.variables.clone(), Cases::clone(cases));
        for node in chosen {
            variables[node].check_binnable()?;
            cases.columns[node].iter_mut().for_each(|value| *value = state_value(variables[node].code(*value) as u16));
            variables[node].whole = false;
        }
        let unset = self
            .unset
            .iter()
            .map(|(nodes, own)| Ok((nodes.clone(), own.binning(is_chosen)?)))
            .collect::<Result<_>>()?;
        Ok(Self {
            collection: self.collection.clone(),
            unweighted: self.unweighted,
            unset,
            ..Self::of_cases(&variables, &cases, &cases.weights)
        })
    }

    /// The table with one more variable, which is never observed.
    pub(crate) fn with_latent(&self, latent: Variable) -> Result<Self> {
        self.collection.check_plain("a latent class")?;
        let order = display_order(&self.variables);
        let variables = self.variables().into_iter().cloned().chain([Variable { latent: true, ..latent }]).collect();
        if let Some(cases) = &self.cases {
            let ordered =
                |columns: &[Vec<f64>], last| order.iter().map(|&node| columns[node].clone()).chain([last]).collect();
            let (columns, exposures) =
                (ordered(&cases.columns, vec![GAP; cases.weights.len()]), ordered(&cases.exposures, Vec::new()));
            return Self::from_cases(variables, Cases { columns, exposures, weights: cases.weights.clone() });
        }
        let column = |position: usize| {
            order.get(position).map_or_else(
                || vec![MISSING; self.rows.len()].into(),
                |&node| self.rows.columns[node].as_slice().into(),
            )
        };
        Self::from_codes(variables, column, &self.rows.weights)
    }
}
