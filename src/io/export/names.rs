//! Names that a strict format accepts, kept readable and distinct.

use rustc_hash::FxHashSet;

/// Words that the parsers of BIF and NET files reserve.
const RESERVED: &str = "network variable probability property type discrete default table net node potential data \
    states label position class continuous decision utility function instance temporal model_nodes model_data";

/// ASCII letters, digits and underscores, starting with a letter unless `number_will_do` and it is one.
pub(super) fn identifier(text: &str, number_will_do: bool) -> String {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let spelt = [("<=", " le "), (">=", " ge "), ("<", " lt "), (">", " gt "), ("+", " plus "), ("%", " pct ")]
        .iter()
        .fold(text.to_owned(), |text, (mark, word)| text.replace(mark, word));
    let spelt = deunicode::deunicode(&spelt.strip_prefix('-').map_or(spelt.clone(), |rest| format!("minus {rest}")));
    let joined = spelt.split(|letter| !is_word(letter)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    let is_number = number_will_do && joined.parse::<u16>().is_ok_and(|number| number.to_string() == joined);
    let is_reserved = RESERVED.split(' ').any(|word| word == joined);
    let is_name = joined.starts_with(|letter: char| letter.is_ascii_alphabetic()) && !is_reserved;
    if is_number || is_name { joined } else { format!("x{joined}") }
}

/// Each name made safe, with a number added where two would be alike. A name that is safe stays as it is.
pub(super) fn distinct(names: &[&str], safe: impl Fn(&str) -> String) -> Vec<String> {
    let mut taken: FxHashSet<String> =
        names.iter().filter(|name| safe(name) == **name).map(|&name| name.to_owned()).collect();
    let mut rename = |name: &str| {
        let stem = safe(name);
        let mut choices = std::iter::once(stem.clone()).chain((2..).map(|number| safe(&format!("{stem}_{number}"))));
        choices.find(|new| stem == name || taken.insert(new.clone())).expect("the numbers do not run out")
    };
    names.iter().map(|name| rename(name)).collect()
}

/// A note of the names that changed, if any did.
pub(super) fn renaming(what: &str, old: &[&str], new: &[String]) -> Option<String> {
    let changes: Vec<String> =
        old.iter().zip(new).filter(|(old, new)| old != new).map(|(old, new)| format!("'{old}' to '{new}'")).collect();
    (!changes.is_empty()).then(|| format!("Renamed {what} to suit the format: {}.", changes.join(", ")))
}
