//! What a column is: a category, an ordinal, a measurement, a count, or something to leave out.

use rustc_hash::FxHashMap;

use super::cell::{CellCoder, is_marked, label};
use super::codes::{are_numbered_groups, is_named_as_code, is_named_as_id, missing_codes};
use super::dates::is_date;
use super::description::Kind;
use super::gap::{GAP, is_gap};
use super::labels::{
    case_key, format_number, is_missing_label, is_missing_number, natural_order, parse_censored, parse_number,
};
use super::numbers::{Decimal, convention, split_unit, two_ways, without_unit};
use super::options::Bins;
use super::raw::RawColumn;
use super::typed::Typed;
use super::types::{Declared, as_count, as_exposure};
use super::variable::{MOST_STATES, Variable, VariableKind};
use crate::error::{Error, Result, Setting};

/// Numbers with at most this many distinct values are a category; twice as many if they are whole and repeat.
const MOST_NUMERIC_STATES: usize = 10;

/// The label of the state that stands for a missing cell.
const BLANK_STATE: &str = "(blank)";

/// What the user has said about one column.
#[derive(Default)]
pub(super) struct Wishes<'a> {
    pub drop: bool,
    pub keep: bool,
    pub declared: Option<Declared>,
    /// For a count, the column of its exposure.
    pub exposure: Option<usize>,
    pub is_exposure: bool,
    pub has_blank_state: bool,
    pub bins: Option<&'a Bins>,
    pub default_bins: Option<usize>,
    pub states: Option<&'a [String]>,
    pub missing: Vec<String>,
    pub decimal: Option<Decimal>,
    pub doubts_points: bool,
}

impl Wishes<'_> {
    /// Whether nothing has been said about what the column is.
    pub fn is_free(&self) -> bool {
        !self.drop && !self.keep && !self.is_exposure && self.bins.is_none() && self.states.is_none()
    }

    fn kind(&self) -> Option<VariableKind> {
        self.declared.as_ref().map(|declared| declared.kind)
    }

    fn is_numeric(&self) -> bool {
        self.bins.is_some()
            || self.is_exposure
            || matches!(self.kind(), Some(VariableKind::Measurement | VariableKind::Count))
    }
}

pub(super) struct Reading {
    pub kind: Kind,
    /// `None` if the column is left out.
    pub variable: Option<Variable>,
    /// The state of each distinct cell.
    pub states: Vec<u16>,
    /// For a measurement, a count or an exposure, the value of each.
    pub values: Vec<f64>,
    pub distinct: usize,
    pub missing: u64,
    /// Spellings that were taken as one state.
    pub merged: Vec<Vec<String>>,
    pub reason: &'static str,
    pub note: Option<String>,
}

/// What is wrong with the distinct cell that has this code.
pub(super) struct BadCell {
    pub code: usize,
    pub error: Error,
}

/// Cuts that leave about the same weight in each bin. A value is never split, so tied cuts merge.
fn quantile_cuts(values: &[(f64, u64)], bins: usize) -> Vec<f64> {
    let below: Vec<u64> = values.iter().scan(0, |sum, value| Some(std::mem::replace(sum, *sum + value.1))).collect();
    let total = values.iter().map(|value| value.1).sum::<u64>() as f64;
    let nearest = |bin: usize| {
        let wanted = total * bin as f64 / bins as f64;
        let after = below.partition_point(|&sum| (sum as f64) < wanted).clamp(1, values.len() - 1);
        if after > 1 && wanted - (below[after - 1] as f64) < below[after] as f64 - wanted { after - 1 } else { after }
    };
    let mut places: Vec<usize> = (1..bins).filter(|_| values.len() > 1).map(nearest).collect();
    places.dedup();
    // The shortest number that still falls between two neighbouring values makes a readable label.
    let shortest = |place: usize| {
        let (low, high) = (values[place - 1].0, values[place].0);
        let rounded = (0..16).filter_map(|digits| parse_number(&format!("{:.digits$e}", low.midpoint(high))));
        let typed_digits = format!("{high:e}").len();
        rounded
            .filter(|cut| format!("{cut:e}").len() < typed_digits)
            .find(|&cut| low < cut && cut <= high)
            .unwrap_or(high)
    };
    places.into_iter().map(shortest).collect()
}

impl Reading {
    pub fn new(kind: Kind, distinct: usize, variable: Option<Variable>) -> Self {
        Self {
            kind,
            variable,
            states: Vec::new(),
            values: Vec::new(),
            distinct,
            missing: 0,
            merged: Vec::new(),
            reason: "",
            note: None,
        }
    }

    pub fn because(self, reason: &'static str) -> Self {
        Self { reason, ..self }
    }

    /// Makes a missing cell a state of its own, which has no place in an order.
    fn add_blank_state(&mut self) -> Result<()> {
        let Some(variable) = self.variable.as_mut().filter(|variable| variable.cuts.is_empty()) else {
            let error = fault!(
                Settings,
                "it is {}, and only a category or an ordinal can have a state for blanks",
                self.kind.noun()
            );
            return Err(error.about("blank_as_state"));
        };
        variable.states.push(BLANK_STATE.into());
        (variable.has_blank_state, variable.kind, self.kind, self.missing) =
            (true, VariableKind::Category, Kind::Category, 0);
        Ok(())
    }
}

fn blame(code: usize, error: Error) -> Box<BadCell> {
    BadCell { code, error }.into()
}

struct Column<'a> {
    raw: &'a RawColumn,
    name: &'a str,
    totals: Vec<u64>,
    /// The codes of the cells that hold a value in some row that counts.
    present: Vec<usize>,
    wishes: &'a Wishes<'a>,
    /// The decimal mark, if it was given or some number has a mark.
    decimal: Option<Decimal>,
    /// What follows every number, if anything.
    unit: Option<&'a str>,
}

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
    let mut column = Column { raw, name, totals, present, wishes, decimal: None, unit: None };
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

impl<'a> Column<'a> {
    fn weight(&self) -> u64 {
        self.present.iter().map(|&code| self.totals[code]).sum()
    }

    fn labels(&self) -> impl Iterator<Item = &str> + Clone {
        self.present.iter().map(|&code| without_unit(self.raw.label(code), self.unit))
    }

    /// Whether it is one short label or blank, as forms record a box that is ticked or not.
    fn is_checkbox(&self, reading: &Reading) -> bool {
        let is_tick = |label: &str| parse_number(label).map_or(!label.ends_with('.'), |value| value == 1.0);
        let is_open = self.wishes.states.is_none()
            && !self.wishes.is_numeric()
            && self.wishes.missing.is_empty()
            && !matches!(self.raw.typed, Typed::Date | Typed::Nested);
        is_open && reading.distinct == 1 && reading.missing.min(self.weight()) >= 3 && self.labels().all(is_tick)
    }

    /// The unit that nearly all of many labels end in. A few labels such as `6 months` are a category.
    fn shared_unit(&self) -> Option<&'a str> {
        let units = || {
            self.present
                .iter()
                .filter_map(|&code| {
                    split_unit(self.raw.label(code)).filter(|(number, _)| {
                        [Decimal::Point, Decimal::Comma].iter().any(|mark| mark.read(number).is_some())
                    })
                })
                .map(|(_, unit)| unit)
        };
        let is_many = self.present.len() > MOST_NUMERIC_STATES || self.wishes.is_numeric();
        let first =
            self.present.iter().take(4).find_map(|&code| split_unit(self.raw.label(code))).filter(|_| is_many)?.1;
        (units().all(|own| own.eq_ignore_ascii_case(first))
            && units().count() >= self.present.len().saturating_sub(3).max(1)
            && (self.wishes.is_numeric() || self.wishes.kind().is_none() && self.wishes.states.is_none()))
        .then_some(first)
    }

    /// The value of each present cell, if they are all numbers.
    fn numbers(&mut self) -> Result<Option<Vec<f64>>, Box<BadCell>> {
        self.unit = self.shared_unit();
        let guess = (self.raw.typed == Typed::Number).then_some(Decimal::Point).or(self.wishes.decimal).map_or_else(
            || {
                convention(
                    self.labels(),
                    self.wishes.doubts_points && self.labels().any(|label| label.len() == 3 && !label.contains('.')),
                )
            },
            Ok,
        );
        let mut values: Vec<Option<f64>> =
            self.labels().map(|label| guess.unwrap_or(Decimal::Point).read(label)).collect();
        if values.iter().flatten().count() > 2 * MOST_NUMERIC_STATES || self.wishes.is_numeric() {
            values
                .iter_mut()
                .zip(self.labels())
                .for_each(|(value, label)| *value = value.or_else(|| parse_censored(label)));
        }

        let strays: Vec<usize> = self
            .present
            .iter()
            .zip(&values)
            .filter(|(code, value)| value.is_none() && !is_missing_number(self.raw.label(**code)))
            .map(|stray| *stray.0)
            .collect();
        let numeric = values.iter().flatten().count();
        let is_measurement = numeric > 2 * MOST_NUMERIC_STATES
            && strays.len() <= 3
            && !self.wishes.keep
            && self.wishes.states.is_none()
            && !is_named_as_id(self.name);
        if let Some(&code) = strays.first().filter(|_| is_measurement || self.wishes.is_numeric()) {
            let label = self.raw.label(code);
            let error = fault!(Input, "'{label}' is not a number, but the column is a measurement");
            return Err(blame(code, error.remedy("missing", format!("'{}={label}', or correct it", self.name))));
        } else if !strays.is_empty() || numeric == 0 {
            self.unit = None;
            return Ok(None);
        }
        let decimal =
            guess.map_err(|place| blame(self.present[place], two_ways(self.raw.label(self.present[place]))))?;
        self.present.retain(|&code| !is_missing_number(self.raw.label(code)));
        self.decimal =
            (self.wishes.decimal.is_some() || self.labels().any(|label| label.contains([',', '.']))).then_some(decimal);
        Ok(Some(values.into_iter().flatten().collect()))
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

    fn numeric(&self, numbers: &[f64]) -> Result<Reading, Box<BadCell>> {
        let mut sorted: Vec<(f64, usize)> = numbers.iter().copied().zip(self.present.iter().copied()).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let groups: Vec<&[(f64, usize)]> = sorted.chunk_by(|a, b| a.0 == b.0).collect();
        let values: Vec<(f64, u64)> =
            groups.iter().map(|group| (group[0].0, group.iter().map(|cell| self.totals[cell.1]).sum())).collect();
        let (distinct, rows, are_whole) =
            (values.len(), self.weight() as f64, values.iter().all(|value| value.0.fract() == 0.0));
        let span = values[distinct - 1].0 - values[0].0 + 1.0;
        // Measurements that crowd a range this closely would have ties.
        let never_repeats = are_whole
            && distinct as f64 == rows
            && (rows * rows / (2.0 * span) >= 12.0
                || (rows >= 8.0
                    && (span == rows
                        || values[0].0 >= 1e8
                            && values[distinct - 1].0 < 10.0 * values[0].0
                            && self.labels().all(|label| label.len() == self.raw.label(self.present[0]).len()))));
        let is_category = distinct <= MOST_NUMERIC_STATES
            || (are_whole && distinct <= 2 * MOST_NUMERIC_STATES && rows >= 3.0 * distinct as f64);
        let is_identifier =
            never_repeats || (are_whole && is_named_as_id(self.name) && (!is_category || distinct as f64 == rows));
        let is_code = is_named_as_id(self.name) && !never_repeats
            || is_named_as_code(self.name) && are_whole && rows >= 3.0 * distinct as f64;
        let is_category = is_category || are_numbered_groups(&values);
        let is_discrete = self.wishes.kind().map_or(is_category || (is_code && distinct <= MOST_STATES), |_| {
            !self.wishes.is_numeric() || distinct == 1
        });
        let codes = if self.wishes.keep { Vec::new() } else { missing_codes(&values, !is_discrete) };
        let marks =
            format!("'{}={}'", self.name, Vec::from_iter(codes.iter().map(|&code| format_number(code))).join(","));
        if let Some(first) =
            sorted.iter().find(|cell| codes.contains(&cell.0)).filter(|_| !is_discrete && !is_identifier)
        {
            let error = fault!(
                Input,
                "{} piles up far from the other values, so it looks like a code for a missing one",
                format_number(first.0)
            );
            return Err(blame(
                first.1,
                error
                    .remedy("missing", format!("{marks} if it is"))
                    .remedy("keep", format!("'{}' if it is a real value", self.name)),
            ));
        }
        let cuts = match self.wishes.bins {
            Some(Bins::Cuts(cuts)) => cuts.clone(),
            Some(Bins::Count(bins)) => quantile_cuts(&values, *bins),
            None if !self.wishes.keep && (distinct == 1 || is_identifier) => {
                let (kind, reason) = if distinct == 1 {
                    (Kind::Constant, "one value")
                } else if never_repeats {
                    (Kind::Identifier, "whole numbers that never repeat")
                } else {
                    (Kind::Identifier, "its name")
                };
                return Ok(Reading::new(kind, distinct, None).because(reason));
            }
            None if is_discrete && distinct > MOST_STATES => {
                return Ok(Reading::new(Kind::Identifier, distinct, None).because("too many codes"));
            }
            None if is_discrete => {
                // Whole numbers keep any leading zeros, and amounts their units.
                let is_telling = |label: &&str| {
                    label.bytes().all(|byte| byte.is_ascii_digit()) || label.contains(['%', '$', '€', '£'])
                };
                let label = |group: &&[(f64, usize)]| {
                    group
                        .iter()
                        .map(|cell| self.raw.label(cell.1))
                        .filter(is_telling)
                        .min_by_key(|label| (label.len(), *label))
                        .map_or(format_number(group[0].0), str::to_owned)
                };

                let spellings = |group: &&[(f64, usize)]| {
                    group
                        .iter()
                        .map(|cell| self.raw.label(cell.1).to_owned())
                        .collect::<std::collections::BTreeSet<_>>()
                };
                let merged =
                    groups.iter().map(spellings).filter(|labels| labels.len() > 1).map(Vec::from_iter).collect();
                let variable = Variable::new(self.name, groups.iter().map(label));
                let (kind, reason) = match distinct {
                    ..=2 => (Kind::Category, "two numbers"),
                    _ if is_code => (Kind::Category, "whole numbers, and its name"),
                    _ if !codes.is_empty() => (Kind::Category, "a few numbers, with a code among them"),
                    _ => (Kind::Ordinal, "a few numbers that repeat"),
                };
                let note = (!codes.is_empty()).then(|| {
                    format!(
                        "If the outlying states of '{}' mean unknown, use {} {marks}.",
                        self.name,
                        Setting("missing")
                    )
                });
                return Ok(Reading { merged, note, ..Reading::new(kind, distinct, Some(variable)).because(reason) });
            }
            None => quantile_cuts(&values, self.wishes.default_bins.unwrap_or(if rows < 500.0 { 3 } else { 4 })),
        };
        Ok(Reading::new(Kind::Measurement, distinct, Some(Variable::binned(self.name, cuts))).because("many numbers"))
    }

    fn textual(&self) -> Reading {
        let mut spellings: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        self.present.iter().for_each(|&code| spellings.entry(case_key(self.raw.label(code))).or_default().push(code));
        let (distinct, rows) = (spellings.len(), self.weight() as usize);
        let most_are =
            |test: fn(&str) -> bool| 10 * self.labels().filter(|label| test(label)).count() >= 8 * self.present.len();
        let is_prose = most_are(|label| label.split(' ').count() >= 3);
        let is_remark =
            is_prose && most_are(|label| label.ends_with('.')) && 2 * self.weight() < self.totals.iter().sum();
        let hardly_repeats =
            (distinct >= 8 && 2 * distinct > rows) || (distinct > 30 && rows < 8 * distinct) || distinct > 1000;
        let (kind, reason) = match (distinct, &self.raw.typed) {
            (0, _) => (Kind::Empty, "no values"),
            (1, _) => (Kind::Constant, "one value"),
            (_, Typed::Date) => (Kind::Date, "its type"),
            (_, Typed::Nested) => (Kind::Text, "bytes, lists or records"),
            (_, Typed::Category { is_ordered: true, .. }) => (Kind::Ordinal, "its type"),
            (_, Typed::Category { .. }) if 2 * distinct <= rows && distinct <= 1000 => (Kind::Category, "its type"),
            _ if most_are(is_date) => (Kind::Date, "its labels are dates"),
            _ if is_remark
                || (hardly_repeats && !most_are(|label| !label.contains(' '))) && !is_named_as_id(self.name) =>
            {
                (Kind::Text, "phrases that hardly repeat")
            }
            _ if hardly_repeats => (Kind::Identifier, "labels that hardly repeat"),
            _ => (Kind::Category, "labels that repeat"),
        };
        if distinct == 0
            || distinct > MOST_STATES
            || (![Kind::Category, Kind::Ordinal].contains(&kind) && !self.wishes.keep)
        {
            return Reading::new(kind, distinct, None).because(reason);
        }
        // The commonest spelling names a state.
        let spelt = |codes: Vec<usize>| {
            let mut weights = std::collections::BTreeMap::<&str, u64>::new();
            codes.iter().for_each(|&code| *weights.entry(self.raw.label(code)).or_default() += self.totals[code]);
            let mut labels: Vec<&str> = weights.keys().rev().copied().collect();
            labels.sort_by_key(|label| std::cmp::Reverse(weights[label]));
            labels.into_iter().map(str::to_owned).collect()
        };
        let mut states: Vec<Vec<String>> = spellings.into_values().map(spelt).collect();
        states.sort_by(|a, b| natural_order(&a[0], &b[0]));
        if let Typed::Category { states: declared, .. } = &self.raw.typed {
            let places = FxHashMap::from_iter(declared.iter().map(|state| label(state)).zip(0..));
            states.sort_by_key(|spellings| places.get(spellings[0].as_str()).copied().unwrap_or(usize::MAX));
        }
        let variable = Variable::new(self.name, states.iter().map(|spellings| &spellings[0]));
        states.retain(|spellings| spellings.len() > 1);
        let kind = if kind == Kind::Ordinal { kind } else { Kind::Category };
        Reading { merged: states, ..Reading::new(kind, distinct, Some(variable)).because(reason) }
    }
}
