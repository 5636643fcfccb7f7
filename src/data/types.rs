//! What a user declares of columns: their kinds, and the exposures of counts.

use super::options::named;
use super::variable::VariableKind;
use crate::error::Result;

/// A declared kind. An ordinal may list its states.
#[derive(Clone)]
pub(super) struct Declared {
    pub kind: VariableKind,
    pub order: Option<Vec<String>>,
}

/// Reads `a,b=ordinal` or `a=low<mid<high`.
pub(super) fn declared(entry: &str, names: &[String]) -> Result<(Vec<usize>, Declared)> {
    let choices = "category, ordinal, measurement, count, or states in order as 'low<mid<high'";
    let unclear = || {
        fault!(Settings, "cannot read '{entry}'; write 'column=kind', where the kind is {choices}")
            .about("type")
            .naming(entry)
    };
    let (columns, kind) = entry.rsplit_once('=').ok_or_else(unclear)?;
    let order = kind.contains('<').then(|| kind.split('<').map(|state| state.trim().to_owned()).collect());
    let kind = if order.is_some() {
        VariableKind::Ordinal
    } else {
        kind.trim().to_lowercase().parse().map_err(|_| unclear())?
    };
    Ok((named([&columns.to_owned()], names, "type")?, Declared { kind, order }))
}

/// Reads `cases=person_years` into the counts' columns and the exposure's.
pub(super) fn exposure(entry: &str, names: &[String]) -> Result<(Vec<usize>, usize)> {
    let unclear = || {
        fault!(Settings, "cannot read '{entry}'; write the count and its denominator, as 'cases=person_years'")
            .about("exposure")
            .naming(entry)
    };
    let (counts, denominator) = entry.rsplit_once('=').ok_or_else(unclear)?;
    let [counts, denominators] = [counts, denominator].map(|side| named([&side.to_owned()], names, "exposure"));
    match (counts?, &denominators?[..]) {
        (counts, &[denominator]) if !counts.contains(&denominator) => Ok((counts, denominator)),
        _ => Err(unclear()),
    }
}

/// The `value` of a cell, if a count can be that.
pub(super) fn as_count(label: &str, value: f64) -> Result<f64> {
    let is_count = (0.0..=1e12).contains(&value) && value.fract() == 0.0;
    is_count
        .then_some(value)
        .ok_or_else(|| fault!(Input, "'{label}' is not a count, which is a whole number from 0 to 1e12"))
}

/// The same for an exposure.
pub(super) fn as_exposure(label: &str, value: Option<f64>) -> Result<f64> {
    value
        .filter(|value| (1e-100..1e100).contains(value))
        .ok_or_else(|| fault!(Input, "'{label}' is not an exposure, which is a number above 0"))
}
