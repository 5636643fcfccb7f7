//! Reads the columns that tell how rows were collected: sampling weights, and interventions.

use std::collections::BTreeMap;

use super::dataset::Dataset;
use super::labels::is_missing_label;
use super::numbers::{Decimal, convention, two_ways};
use super::raw::{Raw, RawColumn};
use super::variable::{Variable, find_variable};
use crate::error::{Error, Result};
use crate::graph::NodeSet;

/// A row of a weighted table that is worth one observation has this weight.
const WEIGHT_UNIT: u64 = 256;
/// Until identical rows have been merged, weights have about this total.
const FINE_TOTAL: f64 = 9e11;

/// The most cells in the copies of a table that experiments need.
const MOST_EXPERIMENT_CELLS: usize = 200_000_000;

/// Each line's share of the population as a whole number, and the effective sample size.
/// `counts` are the people that the lines stand for, each of whom has the line's weight.
pub(super) fn sampling_weights(
    raw: &Raw,
    column: &RawColumn,
    counts: &[u64],
    decimal: Option<Decimal>,
) -> Result<(Vec<u64>, f64)> {
    let (totals, labels) = (column.totals(counts), || (0..column.cells.len()).map(|code| column.label(code)));
    let fail = |code: usize, error: Error| raw.error_at(column, code, counts, error);
    let decimal = decimal
        .map_or_else(|| convention(labels(), false), Ok)
        .map_err(|code| fail(code, two_ways(column.label(code))))?;
    let weight = |(code, label): (usize, &str)| match decimal.read(label) {
        _ if totals[code] == 0 => Ok(0.0),
        Some(weight @ 0.0..1e100) => Ok(weight),
        Some(..0.0) => {
            Err(fail(code, fault!(Input, "the weight {label} is negative; a weight must be a number, 0 or more")))
        }
        _ if is_missing_label(label) => {
            Err(fail(code, fault!(Input, "the weight is missing; write 0, or delete the row")))
        }
        _ => Err(fail(code, fault!(Input, "'{label}' is not a weight; a weight must be a number, 0 or more"))),
    };
    let by_code: Vec<f64> = labels().enumerate().map(weight).collect::<Result<_>>()?;
    // In order of size, so that the order of the rows changes no digit.
    let mut distinct = Vec::from_iter(by_code.iter().zip(&totals).map(|(&weight, &rows)| (weight, rows as f64)));
    distinct.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let total: f64 = distinct.iter().map(|(weight, rows)| weight * rows).sum();
    if total == 0.0 {
        return Err(fault!(Input, "every weight in '{}' is 0", column.name).at(&raw.files[0]));
    }
    let fine = |(weight, &count): (f64, &u64)| (weight / total * count as f64 * FINE_TOTAL).ceil() as u64;
    Ok((
        column.mapped(&by_code).into_iter().zip(counts).map(fine).collect(),
        1.0 / distinct.iter().map(|(weight, rows)| rows * (weight / total).powi(2)).sum::<f64>(),
    ))
}

impl Dataset {
    /// Scales fine weights to the effective sample size. What rounding takes from one row, it gives to the next.
    pub(super) fn weighted(&self, effective_rows: f64, rows: u64, missing_cells: u64) -> Self {
        let (scale, mut owed) = (effective_rows * WEIGHT_UNIT as f64 / self.rows.total() as f64, 0.0);
        let rounded = |&fine: &u64| {
            owed += fine as f64 * scale;
            let weight = owed.round().max(1.0);
            owed -= weight;
            weight as u64
        };
        let mut data = self.reweighted(&Vec::from_iter(self.weights().iter().map(rounded)));
        (data.collection.unit, data.collection.effective_rows, data.unweighted) =
            (WEIGHT_UNIT, Some(effective_rows), Some([rows, missing_cells]));
        data
    }
}

/// For each set of variables that a cell of the column names, the codes of such cells.
fn experiments(
    raw: &Raw,
    column: &RawColumn,
    weights: &[u64],
    variables: &[Variable],
) -> Result<BTreeMap<NodeSet, Vec<usize>>> {
    let (totals, mut found) = (column.totals(weights), BTreeMap::<NodeSet, Vec<usize>>::new());
    for code in (0..totals.len()).filter(|&code| totals[code] > 0) {
        let find = |name: &str| match find_variable(variables, name) {
            Err(_) if is_missing_label(name) => None,
            found => Some(found),
        };
        let targets: Result<NodeSet> = column.label(code).split(';').map(str::trim).filter_map(find).collect();
        let unknown = |error: Error| {
            fault!(Input, "{error}").remedy(
                "intervened",
                "with cells that name the variables that were set, with ';' between them, or are blank",
            )
        };
        found
            .entry(targets.map_err(|error| raw.error_at(column, code, weights, unknown(error)))?)
            .or_default()
            .push(code);
    }
    Ok(found)
}

/// Takes note of the variables that the `column` says were set. `table_of` gives the table under other weights.
pub(super) fn add_experiments(
    data: &mut Dataset,
    raw: &Raw,
    column: &RawColumn,
    weights: &[u64],
    table_of: impl Fn(&[u64]) -> Result<Dataset>,
) -> Result<()> {
    data.collection.check_plain("an experiment")?;
    let found = experiments(raw, column, weights, &data.variables)?;
    let mut alike = BTreeMap::<Vec<usize>, NodeSet>::new();
    for node in 0..data.variables.len() {
        let codes = Vec::from_iter(
            found.iter().filter(|(targets, _)| targets.contains(node)).flat_map(|(_, codes)| codes.iter().copied()),
        );
        alike.entry(codes).or_default().insert(node);
    }
    alike.remove(&Vec::new());
    if alike.len() * data.weights().len() * data.variables.len() > MOST_EXPERIMENT_CELLS {
        let error = fault!(
            TooLarge,
            "the rows, times the variables, times the variables that were set may be at most {MOST_EXPERIMENT_CELLS}"
        );
        return Err(error.about("intervened").remedy("drop", "to leave columns out"));
    }
    for (codes, nodes) in alike {
        let mut is_kept = vec![1; column.cells.len()];
        codes.into_iter().for_each(|code| is_kept[code] = 0);
        let own = table_of(&Vec::from_iter(
            column.mapped(&is_kept).into_iter().zip(weights).map(|(is_kept, weight)| is_kept * weight),
        ))?;
        if let Some(node) = nodes.iter().find(|&node| data.variables[node].whole && own.row_count() < 2) {
            let error = fault!(
                Input,
                "'{}' is set in nearly every row, so it has no distribution of its own",
                data.variables[node].name
            );
            return Err(error.about("intervened").remedy("tiers", "to put it first, and do not name it as set"));
        }
        data.unset.push((nodes, own));
    }
    data.collection.targets = found.into_keys().filter(|targets| !targets.is_empty()).collect();
    Ok(())
}
