//! Whether a column holds numbers and, if so, whether they measure, rank, label or identify.

use super::codes::{are_numbered_groups, is_named_as_code, is_named_as_id, missing_codes};
use super::column::{BadCell, OpenColumn, Reading, blame};
use super::description::Kind;
use super::labels::{format_number, is_missing_number, parse_censored, parse_number};
use super::numbers::{Decimal, convention, split_unit, two_ways};
use super::options::Bins;
use super::typed::Typed;
use super::variable::{MOST_STATES, Variable};
use crate::error::{Result, Setting};

/// Numbers with at most this many distinct values are a category; twice as many if they are whole and repeat.
const MOST_NUMERIC_STATES: usize = 10;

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

impl<'a> OpenColumn<'a> {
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
    pub(super) fn numbers(&mut self) -> Result<Option<Vec<f64>>, Box<BadCell>> {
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

    pub(super) fn numeric(&self, numbers: &[f64]) -> Result<Reading, Box<BadCell>> {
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
}
