//! Matching the names that users type, and suggestions for mistyped ones.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use crate::error::Result;

fn name_key(name: &str) -> String {
    name.trim().nfkc().collect::<String>().to_lowercase().replace(['_', '.'], " ")
}

/// Gives each of the `wanted` names one of the `offered`, and no two the same. Exact matches come
/// first, and the rest go as in [`find_name`]. It fails where that leaves a choice.
pub(crate) fn match_names(wanted: &[impl AsRef<str>], offered: &[impl AsRef<str>]) -> Result<Vec<Option<usize>>> {
    let wanted: Vec<&str> = wanted.iter().map(AsRef::as_ref).collect();
    let offered: Vec<&str> = offered.iter().map(AsRef::as_ref).collect();
    let mut places: FxHashMap<&str, VecDeque<usize>> = FxHashMap::default();
    offered.iter().enumerate().for_each(|(place, name)| places.entry(name).or_default().push_back(place));
    let mut found: Vec<Option<usize>> = wanted.iter().map(|name| places.get_mut(name)?.pop_front()).collect();
    let mut alike: BTreeMap<String, (Vec<usize>, BTreeSet<usize>)> = BTreeMap::new();
    for index in (0..wanted.len()).filter(|&index| found[index].is_none()) {
        alike.entry(name_key(wanted[index])).or_default().0.push(index);
    }
    for place in places.into_values().flatten() {
        alike.entry(name_key(offered[place])).or_default().1.insert(place);
    }
    for (seekers, places) in alike.into_values().filter(|(seekers, places)| !seekers.is_empty() && !places.is_empty()) {
        if seekers.len() + places.len() > 2 {
            let seekers = quoted_list(&Vec::from_iter(seekers.iter().map(|&index| wanted[index])), 6);
            let places = quoted_list(&Vec::from_iter(places.iter().map(|&place| offered[place])), 6);
            bail!(Input, "it is not clear which of {seekers} is meant by {places}; spell the names exactly");
        }
        found[seekers[0]] = places.first().copied();
    }
    Ok(found)
}

/// Finds a name: exactly, or else ignoring case and the choice of spaces, underscores or dots, if that is unambiguous.
pub(crate) fn find_name<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| {
        let wanted = name_key(wanted);
        let mut matches = names.enumerate().filter(|(_, name)| name_key(name) == wanted);
        matches.next().filter(|_| matches.next().is_none()).map(|(index, _)| index)
    })
}

/// Whether a text has a name among its words, spelt as [`find_name`] allows.
pub(super) fn mentions(text: &str, name: &str) -> bool {
    let (text, name) = (name_key(text), name_key(name));
    let is_edge = |next: Option<char>| next.is_none_or(|letter| !letter.is_alphanumeric());
    text.match_indices(&name).any(|(start, _)| {
        is_edge(text[..start].trim_end().chars().next_back())
            && is_edge(text[start + name.len()..].trim_start().chars().next())
    })
}

/// The end of a message about an unknown name: the nearest known one, and the choices if few.
pub(crate) fn suggestion<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 12;
    let names: Vec<&str> = names.collect();
    let wanted: String = wanted.to_lowercase().chars().take(200).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&wanted, &name.to_lowercase());
    let Some(nearest) = names.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) else {
        return "there are none".into();
    };
    let choices = quoted_list(&names, MOST_LISTED);
    if likeness(nearest) >= 0.7 { format!("did you mean '{nearest}'?") } else { format!("choose from {choices}") }
}

/// `'a', 'b' and 3 more`.
pub(crate) fn quoted_list(names: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<String> = names.iter().take(most).map(|name| format!("'{}'", name.as_ref())).collect();
    match names.len().saturating_sub(most) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
