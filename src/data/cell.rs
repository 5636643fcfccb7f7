//! The label and the state that a cell's text stands for, and the guard that keeps a label from running as a formula.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::gap::MISSING;
use super::labels::{case_key, is_missing_label, is_missing_number, parse_censored, parse_number};
use super::numbers::{Decimal, lone_number, without_unit};
use super::types::as_count;
use super::variable::{Variable, VariableKind};
use crate::error::Result;

/// Whether a spreadsheet would evaluate this text, once any guards are taken off.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'').trim_start_matches([' ', '\t', '\r', '\n']);
    let is_plain = |rest: &str| {
        rest.chars().all(|letter| letter.is_ascii_digit() || ".,%".contains(letter))
            || rest.chars().all(|letter| "+-".contains(letter))
    };
    text.starts_with(['=', '@'])
        || text.strip_prefix(['+', '-']).is_some_and(|rest| !is_plain(rest) && parse_number(text).is_none())
}

/// Puts an apostrophe before a label that would run as a formula.
pub(crate) fn guarded(label: &str) -> Cow<'_, str> {
    if is_formula(label) { format!("'{label}").into() } else { label.into() }
}

/// [`guarded`] for a cell that is copied through, and may have its guard already.
pub(crate) fn passed_through(cell: &str) -> Cow<'_, str> {
    if cell.as_bytes().first().is_none_or(|first| first.is_ascii_alphanumeric() || *first == b'\'') {
        cell.into()
    } else {
        guarded(cell)
    }
}

/// A cell without its surrounding spaces, quotes or guard.
pub(crate) fn label(cell: &str) -> &str {
    fn trim(text: &str) -> &str {
        text.trim_matches(|letter: char| letter.is_whitespace() || matches!(letter, '\u{feff}' | '\u{200b}'))
    }
    let text = trim(cell);
    if let Some(bare) = text.strip_prefix('\'').filter(|bare| is_formula(bare)) {
        return bare;
    }
    let unquoted = ['\'', '"']
        .iter()
        .find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote)));
    unquoted.map_or(text, trim)
}

/// Whether a label is one of the `marks` that the user gave for a missing value.
pub(crate) fn is_marked(label: &str, marks: &[String]) -> bool {
    marks.iter().any(|mark| {
        case_key(mark) == case_key(label) || parse_number(mark).is_some_and(|value| parse_number(label) == Some(value))
    })
}

/// Reads one column's labels as the states of its variable, in the table that is learned from and in new rows alike.
pub(crate) struct CellCoder<'a> {
    variable: &'a Variable,
    /// The states by their labels, and by their [`case_key`].
    exact: FxHashMap<&'a str, u16>,
    folded: FxHashMap<String, u16>,
    pub marks: Vec<String>,
    pub decimal: Option<Decimal>,
    pub is_numeric: bool,
    /// Whether `1.234` may well be a thousand and more, if the decimal mark is not known.
    pub doubts_points: bool,
}

impl<'a> CellCoder<'a> {
    pub fn new(variable: &'a Variable) -> Self {
        let states = || variable.states.iter().map(String::as_str).zip(0..variable.states.len() as u16).rev();
        let are_numbers = || states().all(|(label, _)| Decimal::Point.read(label).is_some());
        Self {
            variable,
            exact: states().collect(),
            folded: states().map(|(label, state)| (case_key(label), state)).collect(),
            marks: variable.missing.clone(),
            decimal: variable.decimal,
            is_numeric: variable.is_binned() || variable.decimal.is_some() || are_numbers(),
            doubts_points: false,
        }
    }

    /// The value of a label of a variable that is left whole. A censored one counts as its bound.
    pub fn value(&self, label: &str) -> Result<f64> {
        let label = without_unit(label, self.variable.unit.as_deref());
        let value = lone_number(label, self.decimal, self.doubts_points)?.or_else(|| parse_censored(label));
        let value = value.ok_or_else(|| fault!(Input, "'{label}' is not a number"))?;
        if self.variable.kind == VariableKind::Count { as_count(label, value) } else { Ok(value) }
    }

    /// The code of a missing cell.
    pub fn blank(&self) -> u16 {
        if self.variable.has_blank_state { self.variable.states.len() as u16 - 1 } else { MISSING }
    }

    /// A label's state, or [`MISSING`]. The inner error is that of a label which the variable lacks.
    pub fn code(&self, label: &str) -> Result<Result<u16>> {
        let label = without_unit(label, self.variable.unit.as_deref());
        let exact = self.exact.get(label).copied();
        if exact.is_none()
            && (is_missing_label(label)
                || is_marked(label, &self.marks)
                || (self.is_numeric && is_missing_number(label)))
        {
            return Ok(Ok(self.blank()));
        }
        let value = match self.is_numeric.then(|| lone_number(label, self.decimal, self.doubts_points)).transpose() {
            Err(error) if exact.is_none() => return Err(error),
            value => value.ok().flatten().flatten(),
        };
        // With decimal commas `3.125` is a number of thousands, though a state may be written that way too.
        let value = value.filter(|&value| exact.is_none() || parse_number(label).is_some_and(|plain| plain != value));
        let state = value.and_then(|value| self.variable.valued(value)).map(|state| state as u16).or(exact);
        let state = state.or_else(|| self.folded.get(&case_key(label)).copied());
        Ok(state.map_or_else(|| self.variable.observed_state(label).map(|state| state as u16), Ok))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_guarded_and_read_back() {
        for text in ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3", "'=1+1"] {
            assert!(guarded(text).starts_with('\'') && guarded(text) != text);
            assert_eq!(label(&guarded(text)), text);
        }
        for text in ["-1", "+2.5e-3", "<140", "-", "++", "-1,5", "it's"] {
            assert_eq!(guarded(text), text);
        }
    }
}
