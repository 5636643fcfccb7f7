//! The label that a cell's text stands for, and the guard that keeps a label from running as a formula.

use std::borrow::Cow;

use crate::dataset::parse_number;

/// Whether a spreadsheet would evaluate this text, once any guards are taken off.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'').trim_start_matches([' ', '\t', '\r', '\n']);
    let is_plain = |rest: &str| {
        rest.chars().all(|letter| letter.is_ascii_digit() || ".,%".contains(letter))
            || rest.chars().all(|letter| "+-".contains(letter))
    };
    text.starts_with(['=', '@'])
        || text.strip_prefix(['+', '-']).is_some_and(|rest| !is_plain(rest) && parse_number(text).is_none())
}

/// Puts an apostrophe before a label that would run as a formula.
pub(crate) fn guarded(label: &str) -> Cow<'_, str> {
    if is_formula(label) { format!("'{label}").into() } else { label.into() }
}

/// [`guarded`] for a cell that is copied through, and may have its guard already.
pub(crate) fn passed_through(cell: &str) -> Cow<'_, str> {
    if cell.as_bytes().first().is_none_or(|first| first.is_ascii_alphanumeric() || *first == b'\'') {
        cell.into()
    } else {
        guarded(cell)
    }
}

/// A cell without its surrounding spaces, quotes or guard.
pub(crate) fn label(cell: &str) -> &str {
    fn trim(text: &str) -> &str {
        text.trim_matches(|letter: char| letter.is_whitespace() || matches!(letter, '\u{feff}' | '\u{200b}'))
    }
    let text = trim(cell);
    if let Some(bare) = text.strip_prefix('\'').filter(|bare| is_formula(bare)) {
        return bare;
    }
    let unquoted = ['\'', '"']
        .iter()
        .find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote)));
    unquoted.map_or(text, trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_guarded_and_read_back() {
        for text in ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3", "'=1+1"] {
            assert!(guarded(text).starts_with('\'') && guarded(text) != text);
            assert_eq!(label(&guarded(text)), text);
        }
        for text in ["-1", "+2.5e-3", "<140", "-", "++", "-1,5", "it's"] {
            assert_eq!(guarded(text), text);
        }
    }
}
