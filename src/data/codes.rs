//! Numbers that are not amounts: identifiers, codes for groups, and codes for "unknown".

/// The most groups that plain numbering is taken to stand for.
const MOST_NUMBERED: usize = 60;

fn last_word(name: &str) -> String {
    name.to_lowercase().rsplit([' ', '_', '-', '.', ':']).find(|word| !word.is_empty()).unwrap_or("").to_owned()
}

pub(super) fn is_named_as_id(name: &str) -> bool {
    ["id", "no", "nr", "number", "key", "#"].contains(&&*last_word(name))
        || name.ends_with("Id")
        || name.ends_with("ID")
        || ["index", "row"].contains(&&*name.to_lowercase())
}

pub(super) fn is_named_as_code(name: &str) -> bool {
    last_word(name).ends_with("code") || ["zip", "fips"].contains(&&*last_word(name))
}

/// Whether pandas gave this name to an index that had none.
pub(super) fn is_index_name(name: &str) -> bool {
    name == "Unnamed: 0" || name.starts_with("__index_level_")
}

/// Whether these distinct values, with their rows, are 1, 2, 3 and so on with no thin tail.
pub(super) fn are_numbered_groups(values: &[(f64, u64)]) -> bool {
    let (groups, rows) = (values.len() as u64, values.iter().map(|value| value.1).sum::<u64>());
    let is_run = values.iter().zip(1..).all(|(value, place)| value.0 == f64::from(place));
    values.len() <= MOST_NUMBERED
        && is_run
        && rows >= 15 * groups
        && values.iter().all(|value| 4 * value.1 * groups >= rows)
}

/// Whether surveys and instruments use this value for "unknown": −1, −200, 9, 88, 997, 999.9 and their like.
fn is_conventional(value: f64) -> bool {
    let digits = value.abs().to_string().replace('.', "");
    let (start, last) = digits.split_at(digits.len() - 1);
    let repeats = |digit: char| start.chars().all(|own| own == digit);
    let is_round = value < 0.0
        && value.fract() == 0.0
        && (value > -10.0 || digits.trim_end_matches('0').len() == 1 && value <= -100.0);
    is_round
        || value.abs() >= 7.0
            && (repeats('9') && last >= "6"
                || ['7', '8'].into_iter().any(|digit| repeats(digit) && last.starts_with(digit)))
}

/// The conventional codes that pile up far outside the other `values`, which are in order and have their rows.
pub(super) fn missing_codes(values: &[(f64, u64)], is_measurement: bool) -> Vec<f64> {
    let rows: u64 = values.iter().map(|value| value.1).sum();
    let low = values.iter().take(3).take_while(|value| value.0 < 0.0 && is_conventional(value.0)).count();
    let high = values.iter().rev().take(4).take_while(|value| value.0 > 0.0 && is_conventional(value.0)).count();
    let piles_up = |codes: &[(f64, u64)]| codes.iter().any(|code| code.1 >= 3 && 500 * code.1 >= rows);
    let far = |(low, high): (usize, usize)| {
        let others = values.get(low..values.len() - high).filter(|others| others.len() >= 2)?;
        let (least, most) = (others[0].0, others[others.len() - 1].0);
        let reach = if is_measurement { 0.5 * (most - least) } else { (0.75 * (most - least)).max(3.0) };
        let (below, above) = (&values[..low], &values[values.len() - high..]);
        // Among values that are never negative, a negative one stands out unless it is the next step down.
        let is_far_below = |code: &(f64, u64)| least - code.0 >= reach || least >= 0.0 && least - code.0 >= 2.0;
        let is_below = below.last().is_none_or(|code| is_far_below(code) && piles_up(below));
        let is_above = above.first().is_none_or(|code| code.0 - most >= reach && piles_up(above));
        (is_below && is_above).then(|| below.iter().chain(above).map(|code| code.0).collect::<Vec<_>>())
    };
    (0..=low)
        .flat_map(|low| (0..=high).map(move |high| (low, high)))
        .filter_map(far)
        .max_by_key(Vec::len)
        .unwrap_or_default()
}
