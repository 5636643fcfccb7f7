//! Numbers for people to read.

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

/// A figure with enough decimals to show three digits of `spread`.
pub(super) fn to_spread(value: f64, spread: f64) -> String {
    match spread {
        1e-9..1e6 if value.abs() < 1e9 => {
            format!("{:.*}", (2 - spread.log10().floor() as i32).max(0) as usize, value + 0.0)
        }
        _ => significant(value, 6),
    }
}

/// Full precision, or nothing.
pub(super) fn exact(value: impl Into<Option<f64>>) -> String {
    value.into().map(crate::dataset::format_number).unwrap_or_default()
}
