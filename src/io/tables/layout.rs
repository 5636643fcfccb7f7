//! Finds the table among a file's first records: titles, the header, and row names.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::{Decimal, case_key, is_date, is_missing_label, match_names};
use crate::error::{Result, Setting};

/// The most rows above the header that can be titles.
const MOST_TITLES: usize = 30;

pub(super) struct Layout {
    pub titles: usize,
    /// The columns' names, if the record after the titles is a header.
    pub header: Option<Vec<String>>,
    /// The further records that belong to the header.
    pub more_headers: usize,
    pub width: usize,
    /// Whether a later row that equals the header is the header again, as in joined files, and not data.
    pub may_repeat: bool,
}

fn is_number(label: &str) -> bool {
    Decimal::Point.read(label).or(Decimal::Comma.read(label)).is_some() || is_date(label)
}

/// How many cells of a row look like the values below them, and how many like names for them.
/// With `shift`, the row's first cell stands over the second column.
fn votes(row: &[String], below: &[Vec<String>], shift: usize) -> (usize, usize) {
    // A header comes again where files were joined, but a header never names two columns alike.
    let mut seen = FxHashSet::default();
    let has_twins = row.iter().any(|cell| !cell.is_empty() && !seen.insert(cell));
    let others: Vec<&Vec<String>> =
        below.iter().filter(|other| has_twins || row.len() == 1 || other.as_slice() != row).collect();
    let (mut values, mut names) = (0, 0);
    for (index, cell) in row.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
        let labels = others.iter().filter_map(|other| other.get(index + shift));
        labels.filter(|label| !is_missing_label(label)).for_each(|label| *counts.entry(label).or_default() += 1);
        let (cells, key) = (counts.values().sum::<usize>(), case_key(cell));
        let numbers: usize = counts.iter().filter(|(label, _)| is_number(label)).map(|(_, count)| count).sum();
        let is_numeric = cells > 0 && 10 * numbers >= 9 * cells;
        if is_missing_label(cell) || counts.keys().any(|label| label.len() == cell.len() && case_key(label) == key) {
            values += 1;
        } else if is_numeric && !is_number(cell) {
            names += 3;
        } else if is_numeric && 4 * counts.len() > cells {
            values += 1;
        } else if 2 * counts.len() <= cells {
            names += 1;
        }
    }
    (values, names)
}

fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

/// The number of cells up to the last that is filled.
fn used(row: &[String]) -> usize {
    row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// The commonest length of a record, and the most cells that such a record uses.
fn usual_size(head: &[Vec<String>]) -> Result<(usize, usize)> {
    let mut lengths: FxHashMap<usize, usize> = FxHashMap::default();
    for row in head.iter().filter(|row| used(row) > 0) {
        *lengths.entry(row.len()).or_default() += if row.len() > 1 { 3 } else { 1 };
    }
    let Some((length, _)) = lengths.into_iter().max_by_key(|&(length, count)| (count, length)) else {
        bail!(Input, "it is empty; a table needs a row of column names and at least one row of values");
    };
    Ok((length, head.iter().filter(|row| row.len() == length).map(|row| used(row)).max().unwrap_or(length)))
}

/// The names, and the further header rows, of a survey tool's export. Qualtrics ends its header with a row of
/// import ids. SurveyMonkey puts each question over its first choice, and the choices in a second row.
fn survey_header(head: &[Vec<String>]) -> Option<(Vec<String>, usize)> {
    if let Some(last) = head
        .iter()
        .take(3)
        .position(|row| row.iter().all(|cell| cell.starts_with("{\"ImportId\"")))
        .filter(|&last| last > 0)
    {
        return Some((head[0].clone(), last));
    }
    let [questions, choices, rows @ ..] = head else { return None };
    let is_plain = |choice: &String| ["", "Response", "Open-Ended Response"].contains(&choice.as_str());
    let is_sign = questions
        .iter()
        .zip(choices)
        .any(|(question, choice)| question.is_empty() || is_plain(choice) && !choice.is_empty());
    let names_all = questions.len() == choices.len()
        && questions.iter().zip(choices).all(|(a, b)| !a.is_empty() || !b.is_empty() && !is_number(b));
    let lacks_key = filled(questions) > 1
        && !questions[0].is_empty()
        && choices.first()?.is_empty()
        && rows.iter().all(|row| filled(row) == 0 || !row[0].is_empty());
    let mut question = String::new();
    let name = |(own, choice): (&String, &String)| {
        if !own.is_empty() {
            question.clone_from(own);
        }
        if is_plain(choice) { question.clone() } else { format!("{question}: {choice}") }
    };
    (is_sign && names_all && lacks_key).then(|| (questions.iter().zip(choices).map(name).collect(), 1))
}

/// `head` holds the labels of the first records and `lines` their line numbers. `header` overrides the
/// guess at whether there is one, and `expected` are names that mark a record as the header.
pub(super) fn find(head: &[Vec<String>], lines: &[u64], header: Option<bool>, expected: &[String]) -> Result<Layout> {
    if let Some((names, more_headers)) = survey_header(head).filter(|_| header != Some(false)) {
        return Ok(Layout { titles: 0, width: names.len(), header: Some(names), more_headers, may_repeat: false });
    }
    let (length, width) = usual_size(head)?;
    let is_known = |index: usize, values: usize| {
        2 * match_names(expected, &head[index]).map_or(expected.len(), |found| found.iter().flatten().count()) > values
    };
    let is_header = |index: usize, shift: usize| {
        let (values, names) = votes(&head[index], &head[index + 1..], shift);
        names >= values || is_known(index, values)
    };
    // R writes no name over its column of row names.
    let has_row_names = |index: usize| {
        let firsts: FxHashSet<&String> = head[index + 1..].iter().map(|row| &row[0]).collect();
        let lacks_one_name = head[index].len() + 1 == length && filled(&head[index]) + 1 == width;
        lacks_one_name && firsts.len() + index + 1 == head.len() && (width > 2 || !is_header(index + 1, 0))
    };
    let is_title = |index: usize| {
        let row = &head[index];
        let next = (index + 1..head.len()).find(|&next| filled(&head[next]) > 0);
        // Several names directly over values are a header, however many others it lacks.
        let is_over_values = |next: usize| {
            filled(row) > 1
                && row.len() >= width
                && 2 * votes(&head[next], &head[next + 1..], 0).0 > filled(&head[next])
        };
        let is_sparse = 2 * filled(row) <= width
            && !(row[0].is_empty() && filled(row) + 1 == width)
            && !next.is_some_and(is_over_values);
        let is_short = row.len() < width
            && next.is_some_and(|next| head[next].len() < width || votes(&head[next], &head[next + 1..], 0).0 == 0);
        let is_wide = used(row) > width && row[0].starts_with('#');
        let is_slight = || (is_sparse || is_short) && (row.len() < width || votes(row, &head[index + 1..], 0).0 == 0);
        filled(row) == 0 || (next.is_some() && (is_wide || !has_row_names(index) && is_slight()))
    };
    let starts_table = |index: usize| (index >= MOST_TITLES && filled(&head[index]) > 0) || !is_title(index);
    let titles = (0..head.len()).position(starts_table).unwrap_or(0);
    let shift = usize::from(titles + 1 < head.len() && has_row_names(titles));
    let (values, names) = votes(&head[titles], &head[titles + 1..], shift);
    if header.is_none() && !is_known(titles, values) && names < 3 * values && values < 4 * names && names < 3 {
        let line = lines[titles];
        let [header, no_header] = ["header", "no_header"].map(Setting);
        bail!(Input, "line {line} could be a header or a row of values; say which with {header} or {no_header}");
    }
    if !header.unwrap_or_else(|| is_header(titles, shift)) {
        return Ok(Layout { titles, header: None, more_headers: 0, width, may_repeat: false });
    }
    let rest = &head[titles + 1..];
    if header.is_none() && rest.len() > 20 && filled(&rest[0]) >= 2 && rest[0] != head[titles] {
        let (values, names) = votes(&rest[0], &rest[1..], 0);
        if (values == 0 && names >= filled(&rest[0])) || names >= 6.max(3 * values + 3) {
            let error = fault!(Input, "lines {} and {} both look like headers", lines[titles], lines[titles + 1]);
            return Err(error.remedy("header", "if the second holds values, or delete one"));
        }
    }
    let mut names = [vec![String::new(); shift], head[titles].clone()].concat();
    let width = used(&names).max(width.min(names.len()));
    names.truncate(width);
    let repeats = rest.iter().filter(|row| **row == head[titles]).count();
    Ok(Layout {
        titles,
        header: Some(names),
        more_headers: 0,
        width,
        may_repeat: values == 0 && repeats <= 1 + head.len() / 8,
    })
}
