//! A column as it is being read: its cells, what the user has said of it, and what it is found to be.

use super::description::Kind;
use super::numbers::{Decimal, without_unit};
use super::options::Bins;
use super::raw::RawColumn;
use super::types::Declared;
use super::variable::{Variable, VariableKind};
use crate::error::{Error, Result};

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

    pub(super) fn kind(&self) -> Option<VariableKind> {
        self.declared.as_ref().map(|declared| declared.kind)
    }

    pub(super) fn is_numeric(&self) -> bool {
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

/// The label of the state that stands for a missing cell.
const BLANK_STATE: &str = "(blank)";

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
    pub(super) fn add_blank_state(&mut self) -> Result<()> {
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

pub(super) fn blame(code: usize, error: Error) -> Box<BadCell> {
    BadCell { code, error }.into()
}

pub(super) struct OpenColumn<'a> {
    pub raw: &'a RawColumn,
    pub name: &'a str,
    pub totals: Vec<u64>,
    /// The codes of the cells that hold a value in some row that counts.
    pub present: Vec<usize>,
    pub wishes: &'a Wishes<'a>,
    /// The decimal mark, if it was given or some number has a mark.
    pub decimal: Option<Decimal>,
    /// What follows every number, if anything.
    pub unit: Option<&'a str>,
}

impl OpenColumn<'_> {
    pub(super) fn weight(&self) -> u64 {
        self.present.iter().map(|&code| self.totals[code]).sum()
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = &str> + Clone {
        self.present.iter().map(|&code| without_unit(self.raw.label(code), self.unit))
    }
}
