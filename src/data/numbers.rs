//! Numbers as people write them: decimal commas, grouped thousands, units of money or percent.

use super::labels::parse_number;
use crate::error::{Error, Result};

const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];

/// The character between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl Decimal {
    /// The value of a label under this convention.
    pub(crate) fn read(self, label: &str) -> Option<f64> {
        // More digits than a double holds make a code, not a number.
        let is_code = label.len() > 15 && label.bytes().all(|byte| byte.is_ascii_digit());
        if let Some(value) = parse_number(label).filter(|_| self == Self::Point || !label.contains('.')) {
            return Some(value).filter(|_| !is_code);
        }
        let (mark, grouping) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        // Accounts write a debt in brackets, or with its sign on either side of the currency.
        let bracketed =
            label.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).filter(|rest| rest.contains(CURRENCIES));
        let debt = bracketed.or_else(|| label.trim_start_matches(CURRENCIES).strip_prefix(['-', '−']));
        let (sign, text) = debt.map_or((1.0, label), |rest| (-1.0, rest));
        let text = text.trim_start_matches(CURRENCIES).trim_end_matches(['%', '€']).trim();
        let (whole, fraction) = text
            .split_once(mark)
            .map_or((text, "0"), |(whole, fraction)| (if whole.is_empty() { "0" } else { whole }, fraction));
        let groups: Vec<&str> = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
        let has_leading_group = (1..=3).contains(&groups[0].len()) && !groups[0].starts_with('0');
        let is_grouped = has_leading_group && groups[1..].iter().all(|group| group.len() == 3);
        let are_digits = groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
        if whole.is_empty() || fraction.is_empty() || !are_digits || (groups.len() > 1 && !is_grouped) {
            return None;
        }
        parse_number(&format!("{}.{fraction}", groups.concat())).map(|value| sign * value + 0.0)
    }
}

/// The number and the unit of a label such as `9 days` or `70kg`. A word's plural is the word.
pub(crate) fn split_unit(label: &str) -> Option<(&str, &str)> {
    let (number, unit) = label.split_at(label.find(|letter: char| letter.is_alphabetic() || letter == '°')?);
    let is_plain = !unit.contains(' ') && !unit.ends_with(|letter: char| letter.is_ascii_digit()) || unit.contains('/');
    let (number, unit) = (number.trim_end(), unit.strip_suffix('s').filter(|word| word.len() > 1).unwrap_or(unit));
    (is_plain && number.ends_with(|letter: char| letter.is_ascii_digit())).then_some((number, unit))
}

/// A label without this `unit`.
pub(crate) fn without_unit<'a>(label: &'a str, unit: Option<&str>) -> &'a str {
    unit.and_then(|unit| split_unit(label).filter(|(_, own)| own.eq_ignore_ascii_case(unit)))
        .map_or(label, |(number, _)| number)
}

/// The convention that most of the clear labels follow, if any is clear.
pub(crate) fn shown_decimal<'a>(labels: impl Iterator<Item = &'a str>) -> Option<Decimal> {
    let (mut points, mut commas) = (0, 0);
    for label in labels.filter(|label| label.contains([',', '.'])) {
        match (Decimal::Point.read(label), Decimal::Comma.read(label)) {
            (Some(_), None) => points += 1,
            (None, Some(_)) => commas += 1,
            _ => {}
        }
    }
    (points + commas > 0).then_some(if commas > points { Decimal::Comma } else { Decimal::Point })
}

/// The convention of a column's labels, or else the position of a label that could be read two ways.
/// `doubts_points` is for columns in which `1.234` may well be a thousand and more.
pub(crate) fn convention<'a>(
    mut labels: impl Iterator<Item = &'a str> + Clone,
    doubts_points: bool,
) -> Result<Decimal, usize> {
    let differs =
        |label| matches!((Decimal::Point.read(label), Decimal::Comma.read(label)), (Some(a), Some(b)) if a != b);
    let is_doubtful = |label: &'a str| (label.contains(',') || doubts_points && label.contains('.')) && differs(label);
    shown_decimal(labels.clone()).map_or_else(|| labels.position(is_doubtful).map_or(Ok(Decimal::Point), Err), Ok)
}

/// The value of one label on its own: `Err` if it could be read two ways.
pub(crate) fn lone_number(label: &str, decimal: Option<Decimal>, doubts_points: bool) -> Result<Option<f64>> {
    if let Some(value) = decimal.and_then(|decimal| decimal.read(label)) {
        return Ok(Some(value));
    }
    let decimal =
        decimal.map_or_else(|| convention([label].into_iter(), doubts_points), Ok).map_err(|_| two_ways(label))?;
    match (decimal.read(label), shown_decimal([label].into_iter())) {
        (None, Some(shown)) => {
            let [own, other] = if shown == Decimal::Point { ["point", "comma"] } else { ["comma", "point"] };
            Err(fault!(Input, "'{label}' has a decimal {own}, but the column is read with a decimal {other}")
                .remedy("decimal", format!("{own}, or correct the cell")))
        }
        (value, _) => Ok(value),
    }
}

pub(crate) fn two_ways(label: &str) -> Error {
    let [point, comma] = [Decimal::Point, Decimal::Comma].map(|decimal| decimal.read(label).unwrap_or(f64::NAN));
    fault!(Input, "'{label}' could be {point} or {comma}").remedy("decimal", "point").remedy("decimal", "comma")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_clear_label_settles_a_column() {
        let of = |labels: &[&str]| convention(labels.iter().copied(), false);
        assert_eq!(of(&["7", "1,234"]), Err(1));
        assert_eq!(of(&["1,234", "0,5"]), Ok(Decimal::Comma));
        assert_eq!(of(&["1,234", "1,234,567"]), Ok(Decimal::Point));
        assert_eq!(of(&["1.234", "7"]), Ok(Decimal::Point));
        assert_eq!(Decimal::Comma.read("-1.234,5 €"), Some(-1234.5));
        assert_eq!(Decimal::Point.read("$12 500"), Some(12500.0));
        assert_eq!(Decimal::Point.read("5-9"), None);
    }
}
