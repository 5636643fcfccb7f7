//! What a column is: a category, a measurement to cut into bins, or something to leave out.

use rustc_hash::FxHashMap;

use super::Bins;

use super::raw::RawColumn;
use crate::dataset::{
    Decimal, MISSING, MOST_STATES, Variable, case_key, convention, format_number, is_missing_label, natural_order,
    parse_censored, parse_number, two_ways,
};

/// Numbers with at most this many distinct values are a category; twice as many if they are whole and repeat.
const MOST_NUMERIC_STATES: usize = 10;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A few distinct values.
    Category,
    /// Numbers that are cut into bins.
    Measurement,
    /// How many times each row occurs.
    Count,
    /// A name or number for each row.
    Identifier,
    /// Prose, or labels that hardly repeat.
    Text,
    /// Dates or times.
    Date,
    /// One value throughout.
    Constant,
    /// No values.
    Empty,
    /// Declared in a study, and never observed.
    Latent,
    /// Left out on request, and not examined.
    Dropped,
}

/// What the user has said about one column.
#[derive(Default)]
pub(super) struct Wishes<'a> {
    pub keep: bool,
    pub bins: Option<&'a Bins>,
    pub default_bins: Option<usize>,
    pub states: Option<&'a [String]>,
    pub missing: Vec<String>,
    pub decimal: Option<Decimal>,
    pub doubts_points: bool,
}

pub(super) struct Reading {
    pub kind: Kind,
    /// The variable, and the state of each distinct cell; `None` if the column is left out.
    pub coding: Option<(Variable, Vec<u16>)>,
    pub distinct: usize,
    pub missing: u64,
    /// Spellings that were taken as one state.
    pub merged: Vec<Vec<String>>,
}

/// A distinct cell's code, and what is wrong with it.
pub(super) type Problem = (usize, String);

pub(super) fn is_date(label: &str) -> bool {
    const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let mut parts = label.split(['-', '/', '.', ' ', ',', 'T']).filter(|part| !part.is_empty());
    let (Some(a), Some(b), Some(c)) = (parts.next(), parts.next(), parts.next()) else { return false };
    let upto =
        |part: &str, most: u32| part.len() <= 2 && part.parse().is_ok_and(|number: u32| (1..=most).contains(&number));
    let is_month = |part: &str| {
        upto(part, 12)
            || (part.len() <= 9 && part.get(..3).is_some_and(|start| MONTHS.contains(&start.to_lowercase().as_str())))
    };
    let is_year = |part: &str| [2, 4].contains(&part.len()) && part.parse::<u32>().is_ok();
    (a.len() == 4 && is_year(a) && is_month(b) && upto(c, 31))
        || (is_year(c) && (upto(a, 31) && is_month(b) || is_month(a) && upto(b, 31)))
}

/// Whether a label is one of the `marks` that the user gave for a missing value.
pub(crate) fn is_marked(label: &str, marks: &[String]) -> bool {
    marks.iter().any(|mark| {
        case_key(mark) == case_key(label) || parse_number(mark).is_some_and(|value| parse_number(label) == Some(value))
    })
}

fn is_named_as_id(name: &str) -> bool {
    let lower = name.to_lowercase();
    let last = lower.rsplit([' ', '_', '-', '.', ':']).find(|word| !word.is_empty()).unwrap_or("");
    ["id", "no", "nr", "number", "key", "#"].contains(&last)
        || name.ends_with("Id")
        || name.ends_with("ID")
        || ["index", "row", "unnamed: 0", "__index_level_0__"].contains(&lower.as_str())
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

struct Column<'a> {
    raw: &'a RawColumn,
    name: &'a str,
    totals: Vec<u64>,
    /// The codes of the cells that hold a value in some row that counts.
    present: Vec<usize>,
    wishes: &'a Wishes<'a>,
    /// The decimal mark, if it was given or some number has a mark.
    decimal: Option<Decimal>,
}

/// Reads a column whose rows have these weights.
pub(super) fn read(raw: &RawColumn, name: &str, weights: &[u64], wishes: &Wishes) -> Result<Reading, Problem> {
    let totals = raw.totals(weights);
    let is_declared = |label: &str| wishes.states.is_some_and(|states| states.iter().any(|state| state == label));
    let has_value = |label: &str| is_declared(label) || !(is_missing_label(label) || is_marked(label, &wishes.missing));
    let present = (0..totals.len()).filter(|&code| totals[code] > 0 && has_value(raw.label(code))).collect();
    let mut column = Column { raw, name, totals, present, wishes, decimal: None };
    let numbers = column.numbers()?;
    let mut reading = match (wishes.states, numbers) {
        (Some(states), _) if wishes.bins.is_none() => column.declared(states)?,
        (_, Some(numbers)) => column.numeric(&numbers),
        (_, None) => column.textual(),
    };
    if let Some(Bins::Count(bins)) =
        wishes.bins.filter(|bins| matches!(bins, Bins::Count(bins) if *bins > reading.distinct.max(20)))
    {
        return Err((
            column.present.first().copied().unwrap_or(0),
            format!("it has too few values for {bins} bins; for one cut at that value, write --bins '{name}={bins}.0'"),
        ));
    }
    reading.missing = column.totals.iter().sum::<u64>() - column.weight();
    if let Some((variable, _)) = &mut reading.coding {
        variable.missing.clone_from(&wishes.missing);
        variable.decimal = column.decimal;
    } else if wishes.keep && reading.distinct > MOST_STATES {
        return Err((
            column.present[0],
            format!("it has {} distinct values, and the limit is {MOST_STATES} states; leave it out", reading.distinct),
        ));
    }
    Ok(reading)
}

impl Column<'_> {
    fn weight(&self) -> u64 {
        self.present.iter().map(|&code| self.totals[code]).sum()
    }

    fn labels(&self) -> impl Iterator<Item = &str> + Clone {
        self.present.iter().map(|&code| self.raw.label(code))
    }

    fn reading(&self, kind: Kind, distinct: usize, coding: Option<(Variable, Vec<u16>)>) -> Reading {
        Reading { kind, coding, distinct, missing: 0, merged: Vec::new() }
    }

    fn coded(&self, variable: Variable, states: impl Iterator<Item = usize>) -> Option<(Variable, Vec<u16>)> {
        let mut by_code = vec![MISSING; self.totals.len()];
        self.present.iter().zip(states).for_each(|(&code, state)| by_code[code] = state as u16);
        Some((variable, by_code))
    }

    /// The value of each present cell, if they are all numbers.
    fn numbers(&mut self) -> Result<Option<Vec<f64>>, Problem> {
        let guess = self.wishes.decimal.map_or_else(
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
        if values.iter().flatten().count() > 2 * MOST_NUMERIC_STATES || self.wishes.bins.is_some() {
            values
                .iter_mut()
                .zip(self.labels())
                .for_each(|(value, label)| *value = value.or_else(|| parse_censored(label)));
        }
        // SAS and Stata write a missing number as a full stop.
        let strays: Vec<usize> = self
            .present
            .iter()
            .zip(&values)
            .filter(|(code, value)| value.is_none() && self.raw.label(**code) != ".")
            .map(|stray| *stray.0)
            .collect();
        let numeric = values.iter().flatten().count();
        let is_measurement = numeric > 2 * MOST_NUMERIC_STATES
            && strays.len() <= 3
            && !self.wishes.keep
            && self.wishes.states.is_none()
            && !is_named_as_id(self.name);
        if let Some(&code) = strays.first().filter(|_| is_measurement || self.wishes.bins.is_some()) {
            let label = self.raw.label(code);
            return Err((
                code,
                format!(
                    "'{label}' is not a number, but the column is a measurement; correct it, or pass --missing '{}={label}'",
                    self.name
                ),
            ));
        } else if !strays.is_empty() || numeric == 0 {
            return Ok(None);
        }
        let decimal = guess.map_err(|place| (self.present[place], two_ways(self.raw.label(self.present[place]))))?;
        self.present.retain(|&code| self.raw.label(code) != ".");
        self.decimal =
            (self.wishes.decimal.is_some() || self.labels().any(|label| label.contains([',', '.']))).then_some(decimal);
        Ok(Some(values.into_iter().flatten().collect()))
    }

    fn declared(&self, states: &[String]) -> Result<Reading, Problem> {
        let variable = Variable::new(self.name, states);
        let state = |&code: &usize| {
            let by_value = || variable.valued(self.decimal?.read(self.raw.label(code))?);
            by_value()
                .map_or_else(|| variable.state(self.raw.label(code)), Ok)
                .map_err(|error| (code, format!("{error} (add it to the study's states, or correct the cell)")))
        };
        let found: Vec<usize> = self.present.iter().map(state).collect::<Result<_, _>>()?;
        Ok(self.reading(Kind::Category, states.len(), self.coded(variable, found.into_iter())))
    }

    fn numeric(&self, numbers: &[f64]) -> Reading {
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
            && (rows * rows / (2.0 * span) >= 12.0 || (rows >= 8.0 && span == rows));
        let is_category = distinct <= MOST_NUMERIC_STATES
            || (are_whole && distinct <= 2 * MOST_NUMERIC_STATES && rows >= 3.0 * distinct as f64);
        let is_identifier =
            never_repeats || (are_whole && is_named_as_id(self.name) && (!is_category || distinct as f64 == rows));
        let cuts = match self.wishes.bins {
            Some(Bins::Cuts(cuts)) => cuts.clone(),
            Some(Bins::Count(bins)) => quantile_cuts(&values, *bins),
            None if !self.wishes.keep && (distinct == 1 || is_identifier) => {
                return self.reading(if distinct == 1 { Kind::Constant } else { Kind::Identifier }, distinct, None);
            }
            None if is_category || (is_named_as_id(self.name) && !never_repeats && distinct <= MOST_STATES) => {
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
                let states = numbers.iter().map(|&number| values.partition_point(|value| value.0 < number));
                let spellings = |group: &&[(f64, usize)]| {
                    group
                        .iter()
                        .map(|cell| self.raw.label(cell.1).to_owned())
                        .collect::<std::collections::BTreeSet<_>>()
                };
                let merged =
                    groups.iter().map(spellings).filter(|labels| labels.len() > 1).map(Vec::from_iter).collect();
                return Reading {
                    merged,
                    ..self.reading(
                        Kind::Category,
                        distinct,
                        self.coded(Variable::new(self.name, groups.iter().map(label)), states),
                    )
                };
            }
            None => quantile_cuts(&values, self.wishes.default_bins.unwrap_or(if rows < 500.0 { 3 } else { 4 })),
        };
        let variable = Variable::binned(self.name, cuts);
        self.reading(
            Kind::Measurement,
            distinct,
            self.coded(variable.clone(), numbers.iter().map(|&number| variable.bin(number))),
        )
    }

    fn textual(&self) -> Reading {
        let mut spellings: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        self.present.iter().for_each(|&code| spellings.entry(case_key(self.raw.label(code))).or_default().push(code));
        let (distinct, rows) = (spellings.len(), self.weight() as usize);
        let most_are = |test: &dyn Fn(&str) -> bool| {
            10 * self.labels().filter(|label| test(label)).count() >= 8 * self.present.len()
        };
        let is_prose = most_are(&|label| label.split(' ').count() >= 3);
        let is_remark =
            is_prose && most_are(&|label| label.ends_with('.')) && 2 * self.weight() < self.totals.iter().sum();
        let hardly_repeats =
            (distinct >= 8 && 2 * distinct > rows) || (distinct > 30 && rows < 8 * distinct) || distinct > 1000;
        let kind = match distinct {
            0 => Kind::Empty,
            1 => Kind::Constant,
            _ if most_are(&is_date) => Kind::Date,
            _ if is_remark
                || (hardly_repeats && !most_are(&|label| !label.contains(' '))) && !is_named_as_id(self.name) =>
            {
                Kind::Text
            }
            _ if hardly_repeats => Kind::Identifier,
            _ => Kind::Category,
        };
        if distinct == 0 || distinct > MOST_STATES || (kind != Kind::Category && !self.wishes.keep) {
            return self.reading(kind, distinct, None);
        }
        // The commonest spelling names a state.
        let spelt = |codes: Vec<usize>| {
            let mut weights = std::collections::BTreeMap::<&str, u64>::new();
            codes.iter().for_each(|&code| *weights.entry(self.raw.label(code)).or_default() += self.totals[code]);
            let mut labels: Vec<&str> = weights.keys().rev().copied().collect();
            labels.sort_by_key(|label| std::cmp::Reverse(weights[label]));
            (labels, codes)
        };
        let mut states: Vec<(Vec<&str>, Vec<usize>)> = spellings.into_values().map(spelt).collect();
        states.sort_by(|a, b| natural_order(a.0[0], b.0[0]));
        let mut by_code = vec![MISSING; self.totals.len()];
        states.iter().zip(0..).for_each(|(state, number)| state.1.iter().for_each(|&code| by_code[code] = number));
        let merged = states
            .iter()
            .filter(|state| state.0.len() > 1)
            .map(|state| state.0.iter().map(|&label| label.to_owned()).collect())
            .collect();
        Reading {
            merged,
            ..self.reading(
                Kind::Category,
                distinct,
                Some((Variable::new(self.name, states.iter().map(|state| state.0[0])), by_code)),
            )
        }
    }
}
