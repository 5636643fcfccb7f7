//! Numbers for people to read.

use crate::data::format_number;

/// `12,345`.
pub(super) fn grouped(number: u64) -> String {
    let digits = number.to_string();
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

/// `1 row`, `2 rows`.
pub(super) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// Three decimals, without rounding a possibility to 0 or an uncertainty to 1.
pub(super) fn probability(value: f64) -> String {
    match value {
        0.0 => "0".into(),
        1.0 => "1".into(),
        ..0.0005 => "<0.001".into(),
        0.9995.. => ">0.999".into(),
        _ => format!("{value:.3}"),
    }
}

/// `digits` significant digits, in scientific notation if the number is tiny or huge.
pub(super) fn significant(value: f64, digits: usize) -> String {
    match value.abs() {
        0.0 => "0".into(),
        1e-4..1e7 => format!("{value:.*}", (digits as i32 - 1 - value.abs().log10().floor() as i32).max(0) as usize),
        _ => format!("{value:.*e}", digits - 1),
    }
}

/// The last decimal place whose unit is no smaller than this standard error. It is negative for tens and more.
fn last_resolved(error: f64) -> i32 {
    (-error.max(1e-300).log10()).floor() as i32
}

fn to_place(value: f64, place: i32) -> String {
    let unit = 10f64.powi(-place);
    format!("{:.*}", place.max(0) as usize, (value / unit).round() * unit + 0.0)
}

/// Up to `digits` significant digits, as far as the error resolves them.
pub(super) fn resolved(value: f64, digits: usize, error: f64) -> String {
    let known = last_resolved(error).saturating_add(1).saturating_add(value.abs().log10().floor() as i32);
    significant(value, (known.max(1) as usize).min(digits))
}

/// [`probability`], with no more decimals than the error resolves.
pub(super) fn probability_within(value: f64, error: f64) -> String {
    let place = last_resolved(error).clamp(1, 3);
    let unit = 10f64.powi(-place);
    match value {
        0.0 | 1.0 => probability(value),
        _ if value < unit / 2.0 => format!("<{}", to_place(unit, place)),
        _ if value >= 1.0 - unit / 2.0 => format!(">{}", to_place(1.0 - unit, place)),
        _ => to_place(value, place),
    }
}

/// A figure with the decimals that show three digits of `spread`, as far as its error resolves them. One digit of the spread is always kept.
pub(super) fn to_spread(value: f64, spread: f64, error: f64) -> String {
    match spread {
        1e-9..1e6 if value.abs() < 1e9 => {
            let first = -spread.log10().floor() as i32;
            to_place(value, (first + 2).max(0).min(last_resolved(error).max(first)))
        }
        _ => resolved(value, 6, error),
    }
}

/// Full precision, or nothing.
pub(super) fn exact(value: impl Into<Option<f64>>) -> String {
    value.into().map(format_number).unwrap_or_default()
}

/// An estimate and the ends of its interval, to two digits of the interval's width.
pub(super) fn with_interval(figures @ [_, lower, upper]: [f64; 3]) -> String {
    let [estimate, lower, upper] =
        figures.map(|figure| to_spread(figure, (upper - lower) / 4.0, (upper - lower) / 400.0));
    format!("{estimate} ({lower} to {upper})")
}

/// A number, grouped if it is whole.
pub(super) fn grouped_number(value: f64) -> String {
    if value.fract() == 0.0 && value < 1e15 { grouped(value as u64) } else { format_number(value) }
}
