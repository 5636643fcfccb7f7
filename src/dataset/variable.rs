//! A discrete variable, and finding variables and states by what a user types.

use serde::{Deserialize, Serialize};

use super::{MOST_STATES, MOST_VARIABLES, case_key, format_number, parse_censored, parse_number};
use crate::error::{Error, Result, find_name, suggestion};

/// A named variable with a list of states.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// The name of its column.
    pub name: String,
    /// The labels of its states.
    pub states: Vec<String>,
    /// For a measurement, the values at which each state after the first begins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<f64>,
    /// Labels that mark a missing value, besides the usual ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// Whether it is never observed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub latent: bool,
    /// Its place among the columns, for display.
    pub(crate) position: usize,
}

impl Variable {
    /// A category with these states.
    pub fn new(name: impl Into<String>, states: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            name: name.into(),
            states: states.into_iter().map(Into::into).collect(),
            cuts: Vec::new(),
            missing: Vec::new(),
            latent: false,
            position: 0,
        }
    }

    /// A measurement cut at increasing values. Each bin includes its lower end.
    pub fn binned(name: impl Into<String>, cuts: Vec<f64>) -> Self {
        let ends: Vec<String> = cuts.iter().map(|&cut| format_number(cut)).collect();
        let states = (0..=cuts.len()).map(|bin| match (bin.checked_sub(1).map(|below| &ends[below]), ends.get(bin)) {
            (None, Some(upper)) => format!("<{upper}"),
            (Some(lower), Some(upper)) => format!("{lower} to <{upper}"),
            (Some(lower), None) => format!(">={lower}"),
            (None, None) => "any".into(),
        });
        Self { cuts: cuts.clone(), ..Self::new(name, states) }
    }

    /// The state that a label or a raw measurement stands for. A number is never an index.
    pub(crate) fn find_state(&self, label: &str) -> Option<usize> {
        let labels = self.states.iter().map(String::as_str);
        let key = case_key(label.trim());
        labels
            .clone()
            .position(|state| state == label)
            .or_else(|| labels.clone().position(|state| case_key(state) == key))
            .or_else(|| {
                let value = parse_number(label.trim()).or_else(|| self.censored(label.trim()))?;
                if self.cuts.is_empty() {
                    labels.map(parse_number).position(|state| state == Some(value))
                } else {
                    Some(self.bin(value))
                }
            })
    }

    /// A censored measurement's value, if its whole range lies in one of the end bins.
    fn censored(&self, label: &str) -> Option<f64> {
        let end = if label.starts_with(['<', '≤']) { 0 } else { self.cuts.len() };
        parse_censored(label).filter(|&value| !self.cuts.is_empty() && self.bin(value) == end)
    }

    pub(crate) fn bin(&self, value: f64) -> usize {
        self.cuts.partition_point(|&cut| cut <= value)
    }

    pub(crate) fn state(&self, label: &str) -> Result<usize> {
        self.find_state(label).ok_or_else(|| {
            Error::Settings(format!(
                "'{}' has no state '{label}'; {}",
                self.name,
                suggestion(label, self.states.iter().map(String::as_str))
            ))
        })
    }

    pub(crate) fn check_all(variables: &[Self]) -> Result<()> {
        fn repeated<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
            let mut seen = rustc_hash::FxHashSet::default();
            names.find(|&name| !seen.insert(name))
        }
        if variables.is_empty() {
            return Err(Error::Input("there are no variables".into()));
        }
        if variables.len() > MOST_VARIABLES {
            return Err(Error::TooLarge(format!(
                "there are {} variables, and the limit is {MOST_VARIABLES}",
                variables.len()
            )));
        }
        if let Some(name) = repeated(variables.iter().map(|variable| &variable.name)) {
            return Err(Error::Input(format!("two variables are named '{name}'; rename one")));
        }
        for Self { name, states, cuts, .. } in variables {
            if !(1..=MOST_STATES).contains(&states.len()) {
                return Err(Error::TooLarge(format!(
                    "'{name}' has {} states, and must have from 1 to {MOST_STATES}",
                    states.len()
                )));
            }
            if let Some(state) = repeated(states.iter()) {
                return Err(Error::Input(format!("'{name}' lists the state '{state}' twice")));
            }
            if !cuts.is_empty() && (cuts.len() + 1 != states.len() || !cuts.is_sorted_by(|a, b| a < b)) {
                return Err(Error::Input(format!(
                    "the cut points of '{name}' must increase, and number one fewer than its states"
                )));
            }
        }
        Ok(())
    }
}

pub(crate) fn find_variable(variables: &[Variable], name: &str) -> Result<usize> {
    let names = variables.iter().map(|variable| variable.name.as_str());
    find_name(name, names.clone())
        .ok_or_else(|| Error::Settings(format!("there is no variable '{name}'; {}", suggestion(name, names))))
}

/// The variables' indices in the order of the file's columns.
pub(crate) fn display_order(variables: &[Variable]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..variables.len()).collect();
    order.sort_by_key(|&index| variables[index].position);
    order
}
