//! The weight of each row: the count column, rows that are not data, and counts that were not declared.

use super::labels::is_missing_label;
use super::numbers::{Decimal, convention, two_ways};
use super::raw::{Raw, RawColumn};
use super::rows::{MOST_ROWS, check_total};
use crate::error::{Error, Result};
use crate::math::mix;

/// Names that hint at a column of counts.
const COUNT_HINTS: &str = "n frequency weight total number cases controls cnt num size deaths population";

/// Weight 1 for each row of data and 0 for the others: blank rows, and notes under the table.
pub(super) fn data_rows(raw: &Raw, notes: &mut Vec<String>) -> Vec<u64> {
    let mut weights = vec![1; raw.rows];
    if raw.is_tidy {
        return weights;
    }
    raw.blank.iter().for_each(|&row| weights[row] = 0);
    let is_empty = |column: &RawColumn, row: usize| column.label(column.code(row)).is_empty();
    let first_cells = raw.columns[0].totals(&weights);
    let is_note = |row: usize| {
        let (first, code) = (&raw.columns[0], raw.columns[0].code(row));
        let is_prose = first_cells[code] == 1 && first.label(code).contains(' ') && !is_total(first.label(code));
        raw.columns.len() > 1 && is_prose && raw.columns[1..].iter().all(|column| is_empty(column, row))
    };
    let trailing = (0..raw.rows).rev().take_while(|&row| weights[row] == 0 || is_note(row)).last().unwrap_or(raw.rows);
    if let Some(note) = (trailing..raw.rows).find(|&row| weights[row] > 0).filter(|_| raw.rows - trailing < trailing) {
        notes.push(format!("Skipped the note under the table, from line {}.", raw.place(note).line));
        weights[trailing..].fill(0);
    }
    // Where every column has gaps of its own, a blank row is a row that lacks all its values.
    let has_gaps = |column: &RawColumn| {
        column.totals(&weights).iter().enumerate().any(|(code, &total)| total > 0 && column.label(code).is_empty())
    };
    if !raw.blank.is_empty() && (raw.columns.len() == 1 || raw.columns.iter().all(has_gaps)) {
        raw.blank.iter().for_each(|&row| weights[row] = 1);
    }
    weights
}

/// The counts of a column, with 0 for the rows that are not data; and their decimal mark, if that mattered.
pub(super) fn counts(
    raw: &Raw,
    column: &RawColumn,
    weights: &[u64],
    given: Option<Decimal>,
) -> Result<(Vec<u64>, Option<Decimal>)> {
    let labels = || (0..column.cells.len()).map(|code| column.label(code));
    let fail = |code: usize, error: Error| raw.error_at(column, code, weights, error);
    let decimal = given.map_or_else(|| convention(labels(), true), Ok);
    let decimal = decimal.map_err(|code| fail(code, two_ways(column.label(code))))?;
    let count = |(code, (label, rows)): (usize, (&str, u64))| match rows {
        0 => Ok(0),
        _ => row_count(label, decimal.read(label)).map_err(|error| fail(code, error)),
    };
    let by_code: Vec<u64> = labels().zip(column.totals(weights)).enumerate().map(count).collect::<Result<_>>()?;
    let counts: Vec<u64> =
        column.mapped(&by_code).into_iter().zip(weights).map(|(count, weight)| count * weight).collect();
    check_total(&counts).map_err(|error| error.at(&raw.files[0]))?;
    Ok((counts, given.or(labels().any(|label| label.contains([',', '.'])).then_some(decimal))))
}

/// The count that a cell gives, if its `value` is one.
pub(super) fn row_count(label: &str, value: Option<f64>) -> Result<u64> {
    match value.or_else(|| label.parse().ok()) {
        Some(count) if count > MOST_ROWS as f64 => bail!(Input, "the count {label} is over the limit of {MOST_ROWS}"),
        Some(count) if count >= 0.0 && count.fract() == 0.0 => Ok(count as u64),
        Some(..0.0) => bail!(Input, "the count {label} is negative; a count must be a whole number, 0 or more"),
        _ if is_missing_label(label) => bail!(Input, "the count is missing; write 0, or delete the row"),
        Some(_) => Err(fault!(Input, "'{label}' is not a count; a count must be a whole number, 0 or more")
            .remedy("weights", "for sampling weights")),
        _ => bail!(Input, "'{label}' is not a count; a count must be a whole number, 0 or more"),
    }
}

/// Whether a column of counts is more likely one of sampling weights: by its name, or because its counts are all large
/// though the table has only this many `distinct` rows, far fewer than its lines.
pub(super) fn looks_like_weights(column: &RawColumn, counts: &[u64], distinct: usize) -> bool {
    let (name, lines) = (column.name.to_lowercase(), counts.iter().filter(|&&count| count > 0));
    let is_named = ["weight", "wgt", "wt"].iter().any(|hint| name.contains(hint));
    let (large, all) = (lines.clone().filter(|&&count| count >= 20).count(), lines.count());
    all >= 50 && 20 * large >= 19 * all && (is_named || 2 * distinct < all)
}

fn is_total(label: &str) -> bool {
    const SUMS: &[&str] = &["total", "totals", "grand total", "subtotal", "sum", "overall"];
    const EVERYONE: &[&str] = &["both", "both sexes", "all ages", "persons", "all", "(all)"];
    const FOREIGN: &[&str] = &["summe", "gesamt", "totaal", "totale", "totalt", "total general"];
    let bare = label.trim_end_matches([':', '.']);
    label.len() < 16 && [SUMS, EVERYONE, FOREIGN].into_iter().flatten().any(|word| bare.eq_ignore_ascii_case(word))
}

/// Refuses a row that sums the others, which would count them twice.
pub(super) fn check_totals(
    raw: &Raw,
    weights: &[u64],
    has_counts: bool,
    is_checked: impl Fn(usize) -> bool,
) -> Result<()> {
    let Some(last) = weights.iter().rposition(|&weight| weight > 0) else { return Ok(()) };
    let refuse = |row: usize| {
        let error = fault!(Input, "this looks like a row of totals, which would count the other rows twice");
        Err(error.at(raw.locate(row)).remedy("keep", "for the column that labels it if it is real data, or delete it"))
    };
    let total = weights.iter().sum::<u64>();
    for (_, column) in raw.columns.iter().enumerate().filter(|&(index, _)| is_checked(index)) {
        for code in (0..column.cells.len()).filter(|&code| is_total(column.label(code))) {
            let mut rows = (0..raw.rows).filter(|&row| weights[row] > 0 && column.code(row) == code);
            let own: u64 = rows.clone().map(|row| weights[row]).sum();
            let is_plain_word = column.label(code).to_lowercase().contains("tot");
            let is_lone_last = rows.clone().eq([last]) && is_plain_word;
            if let Some(row) = rows.next().filter(|_| is_lone_last || (has_counts && 2 * own == total)) {
                return refuse(row);
            }
        }
    }
    // An unlabelled totals row holds nothing but sums.
    let is_sum = |column: &RawColumn| {
        let value = |code: usize| Decimal::Point.read(column.label(code));
        let own = value(column.code(last))?;
        let values: Vec<f64> = (0..column.cells.len()).map(|code| value(code).unwrap_or(0.0)).collect();
        let others = || (0..last).filter(|&row| weights[row] > 0).map(|row| values[column.code(row)]);
        Some(others().all(|value| value < own) && (others().sum::<f64>() - own).abs() <= 1e-6 * own)
    };
    let is_filled = |column: &&RawColumn| !column.label(column.code(last)).is_empty();
    let mut filled = raw.columns.iter().filter(is_filled).peekable();
    let has_blank_or_many = last >= 8 || filled.clone().count() < raw.columns.len();
    let may_be_sums = last >= 2 && filled.peek().is_some() && has_blank_or_many;
    if may_be_sums && filled.all(|column| is_sum(column) == Some(true)) { refuse(last) } else { Ok(()) }
}

/// Whether a column holds counts of the other columns' combinations: by its name, or because
/// those combinations fill much of their grid and yet never repeat.
pub(super) fn looks_like_counts(raw: &Raw, index: usize, weights: &[u64]) -> bool {
    let (column, rows) = (&raw.columns[index], weights.iter().sum::<u64>() as f64);
    let name = column.name.to_lowercase();
    let is_named =
        matches!(&*name, "count" | "counts" | "freq" | "_freq_" | "count_star()") || name.starts_with("count(");
    let is_hinted =
        COUNT_HINTS.split(' ').any(|hint| hint == name) || name.starts_with("n_") || name.ends_with("count");
    let others = raw.columns[..index].iter().chain(&raw.columns[index + 1..]);
    // In a wide table this soon shows that no rows would be alike by chance.
    let widen =
        |grid: f64, other: &RawColumn| Some(grid * other.cells.len() as f64).filter(|&grid| grid <= 2.0 * rows * rows);
    if !is_named && !is_hinted && others.clone().try_fold(1.0, widen).is_none() {
        return false;
    }
    // Beside counts there are often percentages, other counts or row numbers, which define no cell.
    let is_number = |other: &RawColumn, code: usize| Decimal::Point.read(other.label(code)).is_some();
    let is_numeric = |other: &RawColumn| (0..other.cells.len()).all(|code| is_number(other, code));
    let is_figure = |other: &RawColumn| 2 * other.cells.len() > raw.rows && is_numeric(other);
    let is_key = |other: &&RawColumn| !(is_hinted && raw.rows < 100_000 && is_figure(other));
    let keys: Vec<&RawColumn> = others.clone().filter(is_key).collect();
    let keys = if keys.is_empty() { others.collect() } else { keys };
    let grid: f64 = keys.iter().map(|other| other.cells.len() as f64).product();
    // By chance alone, this many pairs of rows would be alike.
    let expected_repeats = rows * (rows - 1.0) / 2.0 / grid;
    let are_categories =
        keys.iter().all(|other| 2 * other.cells.len() <= raw.rows.max(2)) || (keys.len() == 1 && rows <= 60.0);
    // Beside a measurement, rows are distinct whether or not they are counted.
    let are_measured = grid > 20.0 * rows && keys.iter().any(|other| other.cells.len() > 20 && is_numeric(other));
    let is_likely =
        is_named || are_categories && !are_measured && (is_hinted || expected_repeats >= 3.0 || grid <= 1.5 * rows);
    if raw.columns.len() < 2 || !is_likely {
        return false;
    }
    let is_whole = |value: &f64| *value >= 0.0 && value.fract() == 0.0;
    let whole = |label| [Decimal::Point, Decimal::Comma].iter().find_map(|mark| mark.read(label).filter(is_whole));
    let totals = column.totals(weights);
    let labels = (0..column.cells.len()).filter(|&code| totals[code] > 0).map(|code| column.label(code));
    let Some(values) = labels.map(whole).collect::<Option<Vec<f64>>>() else { return false };
    let smallest = values.iter().copied().fold(f64::MAX, f64::min);
    let largest = values.iter().copied().fold(0.0, f64::max);
    // Codes for states run in steps of one, and a weight in kilograms is never near zero.
    let are_codes = largest < 5.0
        || (largest - smallest < values.len() as f64 + 1.0 && !is_hinted)
        || (name == "weight" && smallest > 3.0 && (grid > 1.5 * rows || keys.len() + 1 < raw.columns.len()));
    let combination = |row: usize| keys.iter().fold(0, |hash, other| mix(hash ^ other.code(row) as u64));
    let mut seen = rustc_hash::FxHashSet::default();
    is_named || (!are_codes && (0..raw.rows).filter(|&row| weights[row] > 0).all(|row| seen.insert(combination(row))))
}
