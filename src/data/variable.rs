//! A variable, and finding variables and states by what a user types.

use super::gap::{MISSING, is_gap};
use super::labels::{case_key, format_number, parse_censored, parse_number};
use super::names::{find_name, match_names, quoted_list, suggestion};
use super::numbers::Decimal;
use crate::error::{Error, Result};
use crate::graph::NodeSet;

/// The most variables in a table or network.
pub const MOST_VARIABLES: usize = 10_000;
/// The most states of one variable.
pub const MOST_STATES: usize = 10_000;

/// A category with more states than this cannot be a regression's parent.
const MOST_CONTRASTS: usize = 200;

/// What a variable's values are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum VariableKind {
    /// States with no order.
    #[default]
    Category,
    /// States in increasing order.
    Ordinal,
    /// Numbers.
    Measurement,
    /// Whole numbers of events.
    Count,
}

/// A named variable with a list of states.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// The name of its column.
    pub name: String,
    /// What its values are.
    pub kind: VariableKind,
    /// Whether it is modelled by its values. Its states are then bins, which serve only where a table is asked for.
    pub whole: bool,
    /// For a count, the column that is its denominator.
    pub exposure: Option<String>,
    /// The labels of its states.
    pub states: Vec<String>,
    /// For a measurement, the values at which each state after the first begins.
    pub cuts: Vec<f64>,
    /// Labels that mark a missing value, besides the usual ones.
    pub missing: Vec<String>,
    /// Whether a missing cell counts as its last state.
    pub has_blank_state: bool,
    /// Whether it is never observed.
    pub latent: bool,
    /// Its place among the columns, for display.
    pub(crate) position: usize,
    /// The decimal mark by which its numbers were read, if that mattered.
    pub(crate) decimal: Option<Decimal>,
    /// The unit that followed its numbers.
    pub(crate) unit: Option<String>,
}

impl Variable {
    /// A category with these states.
    pub fn new(name: impl Into<String>, states: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            name: name.into(),
            kind: VariableKind::Category,
            whole: false,
            exposure: None,
            states: states.into_iter().map(Into::into).collect(),
            cuts: Vec::new(),
            missing: Vec::new(),
            has_blank_state: false,
            latent: false,
            position: 0,
            decimal: None,
            unit: None,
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
        Self { kind: VariableKind::Measurement, cuts: cuts.clone(), ..Self::new(name, states) }
    }

    /// The same variable, known only by its states.
    pub(crate) fn in_bins(&self) -> Self {
        Self { whole: false, ..self.clone() }
    }

    /// Refuses a count whose bins would ignore its exposure.
    pub(crate) fn check_binnable(&self) -> Result<()> {
        let Some(exposure) = &self.exposure else { return Ok(()) };
        let needs = "the default score, and no bins or prior of its own";
        Err(fault!(Settings, "'{}' is counted over '{exposure}', which needs {needs}", self.name).about("exposure"))
    }

    pub(crate) fn is_ordered(&self) -> bool {
        self.whole || (self.kind != VariableKind::Category && self.states.len() > 2)
    }

    /// The number that each state is, if they are all numbers.
    pub(crate) fn numbers(&self) -> Option<Vec<f64>> {
        self.states.iter().map(|state| self.number(state)).collect()
    }

    /// A category keeps its amounts as they were typed, and its other numbers with a point.
    fn number(&self, state: &str) -> Option<f64> {
        parse_number(state).or_else(|| self.decimal.unwrap_or(Decimal::Point).read(state))
    }

    /// Where each ordered state lies: at its own number, or else at its rank.
    pub(crate) fn levels(&self) -> Vec<f64> {
        let numbers = self.numbers().filter(|numbers| numbers.is_sorted_by(|a, b| a < b));
        numbers.unwrap_or_else(|| (0..self.states.len()).map(|rank| rank as f64).collect())
    }

    /// The main effects that it brings to a regression, if it can be a parent in one.
    pub(crate) fn main_terms(&self) -> Option<usize> {
        if self.is_ordered() { Some(1) } else { Some(self.states.len() - 1).filter(|&terms| terms <= MOST_CONTRASTS) }
    }

    /// The state of a value, which for a discrete variable is the number of that state.
    #[inline]
    pub(crate) fn code(&self, value: f64) -> usize {
        match self.whole {
            _ if is_gap(value) => MISSING.into(),
            true => self.bin(value),
            false => value as usize,
        }
    }

    /// The text of a value, or of the number of a state.
    pub(crate) fn label(&self, value: f64) -> String {
        if self.whole { format_number(value) } else { self.states[value as usize].clone() }
    }

    /// A constant that was binned on request has one bin, and no cuts.
    pub(crate) fn is_binned(&self) -> bool {
        !self.cuts.is_empty() || self.states == ["any"]
    }

    /// The state with this label, whatever its case.
    pub(crate) fn labelled(&self, label: &str) -> Option<usize> {
        let key = case_key(label.trim());
        let exact = self.states.iter().position(|state| state == label);
        exact.or_else(|| self.states.iter().position(|state| case_key(state) == key))
    }

    /// The bin that holds a value, or the category that it names. A number is never an index.
    pub(crate) fn valued(&self, value: f64) -> Option<usize> {
        if !self.is_binned() {
            self.states.iter().position(|state| self.number(state) == Some(value))
        } else {
            Some(self.bin(value))
        }
    }

    /// The end bin that a range such as `≥65` is exactly.
    fn ranged(&self, label: &str) -> Option<usize> {
        let (bound, first, last) = (parse_censored(label)?, *self.cuts.first()?, *self.cuts.last()?);
        if label.starts_with(['<', '≤']) {
            (bound == first.next_down()).then_some(0)
        } else {
            (bound == last).then_some(self.cuts.len())
        }
    }

    pub(crate) fn bin(&self, value: f64) -> usize {
        self.cuts.partition_point(|&cut| cut <= value)
    }

    pub(crate) fn state(&self, label: &str) -> Result<usize> {
        let by_value =
            || parse_number(label.trim()).map_or_else(|| self.ranged(label.trim()), |value| self.valued(value));
        self.labelled(label).or_else(by_value).ok_or_else(|| {
            if !self.cuts.is_empty() {
                let bins = quoted_list(&self.states, 12);
                return fault!(Settings, "'{label}' is not one of the bins of '{}', which are {bins}", self.name)
                    .remedy("bins", "when learning, to cut it elsewhere");
            }
            fault!(
                Settings,
                "'{}' has no state '{label}'; {}",
                self.name,
                suggestion(label, self.states.iter().map(String::as_str))
            )
        })
    }

    /// The state of an observed cell. A censored measurement counts as a value at its bound.
    pub(crate) fn observed_state(&self, label: &str) -> Result<usize> {
        let censored = || parse_censored(label.trim()).filter(|_| !self.cuts.is_empty()).map(|bound| self.bin(bound));
        self.state(label).or_else(|error| censored().ok_or(error))
    }

    pub(crate) fn check_all(variables: &[Self]) -> Result<()> {
        fn repeated<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
            let mut seen = rustc_hash::FxHashSet::default();
            names.find(|&name| !seen.insert(name))
        }
        if variables.is_empty() {
            bail!(Input, "there are no variables");
        }
        if variables.len() > MOST_VARIABLES {
            bail!(TooLarge, "there are {} variables, and the limit is {MOST_VARIABLES}", variables.len());
        }
        if let Some(name) = repeated(variables.iter().map(|variable| &variable.name)) {
            bail!(Input, "two variables are named '{name}'; rename one");
        }
        for Self { name, states, cuts, whole, .. } in variables {
            if *whole && cuts.is_empty() {
                bail!(Input, "'{name}' is left whole, so it needs cut points for its bins");
            }
            if !(1..=MOST_STATES).contains(&states.len()) {
                bail!(TooLarge, "'{name}' has {} states, and must have from 1 to {MOST_STATES}", states.len());
            }
            if let Some(state) = repeated(states.iter()) {
                bail!(Input, "'{name}' lists the state '{state}' twice");
            }
            if !cuts.is_empty() && (cuts.len() + 1 != states.len() || !cuts.is_sorted_by(|a, b| a < b)) {
                bail!(Input, "the cut points of '{name}' must increase, and number one fewer than its states");
            }
        }
        Ok(())
    }
}

pub(crate) fn find_variable(variables: &[Variable], name: &str) -> Result<usize> {
    find_name(name, variables.iter().map(|variable| variable.name.as_str()))
        .ok_or_else(|| unknown_variable(variables, name))
}

/// The variables' indices in the order of the file's columns.
pub(crate) fn display_order(variables: &[Variable]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..variables.len()).collect();
    order.sort_by_key(|&index| variables[index].position);
    order
}

/// The place among `others` of each of the `variables`, which must all be there.
pub(crate) fn match_variables(variables: &[Variable], others: &[Variable]) -> Result<Vec<usize>> {
    let names = |list: &[Variable]| list.iter().map(|variable| variable.name.clone()).collect::<Vec<_>>();
    let (wanted, offered) = (names(variables), names(others));
    let place = |(place, name): (Option<usize>, &String)| place.ok_or_else(|| unknown_variable(others, name));
    match_names(&wanted, &offered)?.into_iter().zip(&wanted).map(place).collect()
}

fn unknown_variable(variables: &[Variable], name: &str) -> Error {
    let names = variables.iter().map(|variable| variable.name.as_str());
    fault!(Settings, "there is no variable '{name}'; {}", suggestion(name, names)).naming(name)
}

pub(crate) fn arities(variables: &[Variable]) -> Vec<usize> {
    variables.iter().map(|variable| variable.states.len()).collect()
}

pub(crate) fn in_display_order(variables: &[Variable]) -> Vec<&Variable> {
    display_order(variables).into_iter().map(|index| &variables[index]).collect()
}

/// The most cells of a probability table that is held in full.
pub const MOST_TABLE_CELLS: usize = 1 << 24;

/// The number of cells in a family's table, or a refusal that names the child.
pub(crate) fn table_cells(variables: &[Variable], child: usize, parents: &NodeSet) -> Result<usize> {
    let cells: f64 = parents.iter().chain([child]).map(|node| variables[node].states.len() as f64).product();
    if cells > MOST_TABLE_CELLS as f64 {
        let name = &variables[child].name;
        bail!(
            TooLarge,
            "the table of '{name}' has {cells} cells, and the limit is {MOST_TABLE_CELLS}; give it fewer parents or states"
        );
    }
    Ok(cells as usize)
}
