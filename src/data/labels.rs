//! What a label means: a missing value or a number, and its place among other labels.

use std::cmp::Ordering;

use unicode_normalization::UnicodeNormalization;

/// Whether a trimmed cell is one of the usual marks for a missing value. `None` is a state, and so is sodium's `Na`.
pub(crate) fn is_missing_label(label: &str) -> bool {
    matches!(
        label,
        "" | "?"
            | "NA"
            | "na"
            | "<NA>"
            | "NaT"
            | "#N/A"
            | "#NULL!"
            | "#DIV/0!"
            | "#VALUE!"
            | "#NUM!"
            | "#REF!"
            | "#NAME?"
            | "\\N"
    ) || ["nan", "n/a", "null"].iter().any(|mark| label.eq_ignore_ascii_case(mark))
}

/// Whether a cell among numbers is missing, as Minitab, Stata and SAS write it.
pub(crate) fn is_missing_number(label: &str) -> bool {
    matches!(label.as_bytes(), b"*" | b"." | [b'.', b'_' | b'a'..=b'z' | b'A'..=b'Z'])
}

/// Labels with the same key are one state. Case and a final full stop matter only in short labels,
/// such as the genotypes `Aa` and `aa`.
pub(crate) fn case_key(label: &str) -> String {
    let is_word =
        label.chars().filter(|letter| letter.is_alphabetic()).count() >= 3 || label.eq_ignore_ascii_case("no");
    if is_word { label.trim_end_matches('.').nfkc().collect::<String>().to_lowercase() } else { label.nfc().collect() }
}

/// A finite number written with a decimal point.
pub(crate) fn parse_number(label: &str) -> Option<f64> {
    // Adding zero turns −0 into 0.
    label.parse::<f64>().ok().filter(|value| value.is_finite()).map(|value| value + 0.0)
}

/// A value inside the range that a censored measurement such as `<5` or `90+` stands for.
pub(crate) fn parse_censored(label: &str) -> Option<f64> {
    let after = |marks: &[&str]| marks.iter().find_map(|mark| parse_number(label.strip_prefix(mark)?.trim()));
    let inclusive = after(&["<=", ">=", "≤", "≥"]).or_else(|| parse_number(label.strip_suffix('+')?));
    inclusive.or(after(&["<"]).map(f64::next_down)).or(after(&[">"]).map(f64::next_up))
}

/// The shortest text that reads back as this number.
pub(crate) fn format_number(value: f64) -> String {
    if value != 0.0 && !(1e-5..1e16).contains(&value.abs()) { format!("{value:e}") } else { value.to_string() }
}

/// The order that people expect: `<5`, `5-9`, `10-14`, `>=15`, and `item2` before `item10`.
pub(crate) fn natural_order(a: &str, b: &str) -> Ordering {
    let (first, second) = (pieces(a), pieces(b));
    let pairs = first.iter().zip(&second);
    let mut orders = pairs.map(|(a, b)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.cmp(&b.2)));
    orders.find(|order| order.is_ne()).unwrap_or(first.len().cmp(&second.len())).then(a.cmp(b))
}

/// A label as runs of (text, the number after it, whether it is marked as below or above that number).
fn pieces(label: &str) -> Vec<(String, f64, i8)> {
    if let Some(value) = parse_number(label) {
        return vec![(String::new(), value, 0)];
    }
    let label = label.to_lowercase();
    let mut rest = label.trim_start_matches(['(', '[']);
    let mut side = 0;
    let sides = [(["<", "≤", "under", "below", "less than"], -1), ([">", "≥", "over", "above", "more than"], 1)];
    for (marks, place) in sides {
        let Some(bare) = marks.iter().find_map(|mark| rest.strip_prefix(mark)) else { continue };
        let bare = bare.trim_start_matches(['=', ' ']);
        if bare.starts_with(|letter: char| letter.is_ascii_digit() || letter == '-') {
            (rest, side) = (bare, place);
        }
    }
    let mut pieces = Vec::new();
    while !rest.is_empty() {
        let (text, tail) = rest.split_at(rest.find(|letter: char| letter.is_ascii_digit()).unwrap_or(rest.len()));
        let (digits, tail) =
            tail.split_at(tail.find(|letter: char| !letter.is_ascii_digit() && letter != '.').unwrap_or(tail.len()));
        let value = parse_number(digits).unwrap_or(f64::NEG_INFINITY);
        let negative = pieces.is_empty() && text == "-";
        pieces.push(if negative { (String::new(), -value, side) } else { (text.to_owned(), value, side) });
        rest = tail;
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_sort_as_people_expect() {
        let lists: [&[&str]; 5] = [
            &["<5", "5-9", "10-14", ">=15"],
            &["-3", "-1.5", "0", "2", "10"],
            &["<140", ">=140"],
            &["(0,5]", "(5,15]", "(15,100]"],
            &["a2", "a10", "B", "no", "yes"],
        ];
        for expected in lists {
            let mut labels: Vec<&str> = expected.iter().rev().copied().collect();
            labels.sort_by(|a, b| natural_order(a, b));
            assert_eq!(labels, expected);
        }
    }
}
