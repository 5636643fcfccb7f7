//! What a column is: a category, an ordinal, a measurement, a count, or something to leave out.

use super::cell::{CellCoder, is_marked};
use super::column::{BadCell, OpenColumn, Reading, Wishes, blame};
use super::description::Kind;
use super::gap::{GAP, is_gap};
use super::labels::{is_missing_label, parse_number};
use super::options::Bins;
use super::raw::RawColumn;
use super::typed::Typed;
use super::types::{as_count, as_exposure};
use super::variable::{MOST_STATES, Variable, VariableKind};
use crate::error::Result;

/// Reads a column whose rows have these weights.
pub(super) fn read(raw: &RawColumn, name: &str, weights: &[u64], wishes: &Wishes) -> Result<Reading, Box<BadCell>> {
    let totals = raw.totals(weights);
    let is_declared = |label: &str| wishes.states.is_some_and(|states| states.iter().any(|state| state == label));
    // A typed source has nulls of its own, so among its words `NA` is a word.
    let is_word = |code: usize| !is_missing_label(raw.label(code)) && parse_number(raw.label(code)).is_none();
    let has_nulls = matches!(raw.typed, Typed::Text | Typed::Category { .. }) && (0..totals.len()).any(is_word);
    let is_missing = |label: &str| if has_nulls { label.is_empty() } else { is_missing_label(label) };
    let has_value = |label: &str| is_declared(label) || !(is_missing(label) || is_marked(label, &wishes.missing));
    let present = (0..totals.len()).filter(|&code| totals[code] > 0 && has_value(raw.label(code))).collect();
    let mut column = OpenColumn { raw, name, totals, present, wishes, decimal: None, unit: None };
    let is_text = matches!(raw.typed, Typed::Date | Typed::Nested | Typed::Category { .. }) && !wishes.is_numeric();
    let numbers = if is_text { None } else { column.numbers()? };
    let order = wishes.declared.as_ref().and_then(|declared| declared.order.as_deref());
    let mut reading = match (order.or(wishes.states), &numbers) {
        _ if wishes.is_exposure => Reading::new(Kind::Exposure, column.present.len(), None),
        (Some(states), _) if !wishes.is_numeric() => {
            Reading::new(Kind::Category, states.len(), Some(Variable::new(name, states)))
        }
        (_, Some(numbers)) => column.numeric(numbers)?,
        (_, None) => column.textual(),
    };
    let has_order =
        order.or(wishes.states).is_some() || matches!(&raw.typed, Typed::Category { states, .. } if !states.is_empty());
    column.settle_kind(&mut reading, has_order, numbers)?;
    if wishes.declared.is_some() || wishes.states.is_some() || wishes.bins.is_some() {
        reading.reason = "declared";
    }
    if let Some(Bins::Count(bins)) =
        wishes.bins.filter(|bins| matches!(bins, Bins::Count(bins) if *bins > reading.distinct.max(20)))
    {
        let error = fault!(Input, "it has too few values for {bins} bins");
        return Err(blame(
            column.present.first().copied().unwrap_or(0),
            error.remedy("bins", format!("'{name}={bins}.0' for one cut at that value")),
        ));
    }
    reading.missing = column.totals.iter().sum::<u64>() - column.weight();
    let is_checkbox = column.is_checkbox(&reading);
    if is_checkbox {
        let label = raw.label(column.present[0]);
        let (states, note) =
            ([label], format!("'{name}' is '{label}' or blank, so a blank is taken as its other state."));
        reading = Reading {
            note: Some(note),
            ..Reading::new(Kind::Category, 2, Some(Variable::new(name, states))).because("one label, or blank")
        };
    }
    if wishes.has_blank_state || is_checkbox {
        reading.add_blank_state().map_err(|error| blame(column.present.first().copied().unwrap_or(0), error))?;
    }
    if let Some(variable) = &mut reading.variable {
        (variable.missing, variable.decimal, variable.unit) =
            (wishes.missing.clone(), column.decimal, column.unit.map(str::to_owned));
        let coder = CellCoder::new(variable);
        reading.states = vec![coder.blank(); column.totals.len()];
        for &code in &column.present {
            reading.states[code] = coder.code(raw.label(code)).flatten().map_err(|error| blame(code, error))?;
        }
    } else if wishes.keep && reading.distinct > MOST_STATES {
        let error = fault!(Input, "it has {} distinct values, and the limit is {MOST_STATES} states", reading.distinct);
        return Err(blame(column.present[0], error.remedy("drop", "to leave it out")));
    }
    Ok(reading)
}

impl OpenColumn<'_> {
    /// Whether it is one short label or blank, as forms record a box that is ticked or not.
    fn is_checkbox(&self, reading: &Reading) -> bool {
        let is_tick = |label: &str| parse_number(label).map_or(!label.ends_with('.'), |value| value == 1.0);
        let is_open = self.wishes.states.is_none()
            && !self.wishes.is_numeric()
            && self.wishes.missing.is_empty()
            && !matches!(self.raw.typed, Typed::Date | Typed::Nested);
        is_open && reading.distinct == 1 && reading.missing.min(self.weight()) >= 3 && self.labels().all(is_tick)
    }

    /// Gives the variable its kind, as guessed or declared, and keeps the values of one that is left whole.
    fn settle_kind(
        &self,
        reading: &mut Reading,
        has_order: bool,
        numbers: Option<Vec<f64>>,
    ) -> Result<(), Box<BadCell>> {
        let kinds = match (reading.kind, self.wishes.kind()) {
            (Kind::Measurement, Some(VariableKind::Count)) => (Kind::Events, VariableKind::Count),
            (Kind::Measurement, _) => (Kind::Measurement, VariableKind::Measurement),
            (Kind::Category | Kind::Ordinal, Some(VariableKind::Ordinal)) | (Kind::Ordinal, None) => {
                (Kind::Ordinal, VariableKind::Ordinal)
            }
            (Kind::Ordinal, _) => (Kind::Category, VariableKind::Category),
            (kind, _) => (kind, VariableKind::Category),
        };
        reading.kind = kinds.0;
        if let Some(variable) = &mut reading.variable {
            (variable.kind, variable.whole) = (kinds.1, self.wishes.bins.is_none() && !variable.cuts.is_empty());
            let is_numbered =
                variable.states.iter().all(|state| state.contains(|letter: char| letter.is_ascii_digit()));
            if variable.kind == VariableKind::Ordinal && variable.is_ordered() && !has_order && !is_numbered {
                let error = fault!(Settings, "the order of its states cannot be told from their labels");
                return Err(blame(
                    self.present[0],
                    error.remedy("type", format!("'{}={}', in the right order", self.name, variable.states.join("<"))),
                ));
            }
        }
        if matches!(reading.kind, Kind::Measurement | Kind::Events | Kind::Exposure) {
            reading.values = vec![GAP; self.totals.len()];
            self.present
                .iter()
                .zip(numbers.into_iter().flatten())
                .for_each(|(&code, value)| reading.values[code] = value);
        }
        let check = |code: usize| match (reading.kind, self.raw.label(code)) {
            (Kind::Events, label) if !is_gap(reading.values[code]) => as_count(label, reading.values[code]).map(drop),
            (Kind::Exposure, label) => as_exposure(label, Some(reading.values[code])).map(drop),
            _ => Ok(()),
        };
        (0..self.totals.len())
            .filter(|&code| self.totals[code] > 0)
            .try_for_each(|code| check(code).map_err(|error| blame(code, error)))
    }
}
