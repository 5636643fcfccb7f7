//! Records from Weka's attribute-relation format.

use super::batches::{category, column_records};
use super::records::Records;
use crate::data::Values;
use crate::error::Result;

/// A value and its line.
type Cell = Option<(String, usize)>;

/// Whether the first line that is not a comment names a relation.
pub(super) fn is_arff(start: &[u8]) -> bool {
    let mut lines = start.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    lines
        .find(|line| !line.is_empty() && !line.starts_with(b"%"))
        .and_then(|line| line.get(..9))
        .is_some_and(|word| word.eq_ignore_ascii_case(b"@relation"))
}

/// The first word, which may be quoted, and what follows it. A bare word stops at one of the `ends`.
fn word<'a>(text: &'a str, ends: &[char]) -> (String, &'a str) {
    let text = text.trim_start();
    let Some(quote) = text.chars().next().filter(|first| ['\'', '"'].contains(first)) else {
        let (word, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
        return (word.trim_end().to_owned(), rest);
    };
    let (mut word, mut letters) = (String::new(), text[1..].chars());
    while let Some(letter) = letters.next().filter(|&letter| letter != quote) {
        word.extend(if letter == '\\' { letters.next() } else { Some(letter) });
    }
    (word, letters.as_str().trim_start())
}

fn words(mut text: &str) -> Vec<String> {
    let mut words = Vec::new();
    loop {
        let (word, rest) = word(text, &[',', '\t', '%']);
        words.push(word);
        let Some(rest) = rest.strip_prefix([',', '\t']) else { return words };
        text = rest;
    }
}

pub(super) fn arff_records(text: &str) -> Result<Box<dyn Records>> {
    let mut lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('%'));
    let mut attributes = Vec::new();
    for (line, _) in lines.by_ref().take_while(|(line, _)| !line.eq_ignore_ascii_case("@data")) {
        let (keyword, rest) = word(line, &[' ', '\t']);
        attributes.extend(keyword.eq_ignore_ascii_case("@attribute").then(|| word(rest, &[' ', '\t', '{'])));
    }
    let mut columns = vec![Vec::new(); attributes.len()];
    for (line, number) in lines {
        let cells = words(line);
        if line.starts_with('{') {
            bail!(Input, "line {number} is sparse; convert the file with Weka's SparseToNonSparse filter");
        } else if cells.len() != columns.len() {
            bail!(Input, "line {number} has {} cells, but there are {} attributes", cells.len(), columns.len());
        }
        columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push((cell != "?").then_some((cell, number))));
    }
    let column = |((name, kind), cells): ((String, &str), Vec<Cell>)| {
        let Some((list, _)) = kind.trim().strip_prefix('{').and_then(|rest| rest.rsplit_once('}')) else {
            return Ok((name, Values::Labels(cells.into_iter().map(|cell| Some(cell?.0)).collect()).into_array()));
        };
        let states = words(list);
        let known = rustc_hash::FxHashMap::from_iter(states.iter().zip(0..));
        let place = |(cell, line): (String, usize)| {
            known
                .get(&cell)
                .copied()
                .ok_or_else(|| fault!(Input, "line {line}: '{cell}' is not among the states of '{name}'"))
        };
        let places = cells.into_iter().map(|cell| cell.map(place).transpose()).collect::<Result<Vec<_>>>()?;
        Ok((name, category(places.into_iter(), states)))
    };
    column_records(attributes.into_iter().zip(columns).map(column).collect::<Result<_>>()?)
}
