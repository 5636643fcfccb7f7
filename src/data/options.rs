//! What a user can say about how to read a table.

use super::description::{Description, Dialect, Kind};
use super::labels::parse_number;
use super::names::{find_name, suggestion};
use super::numbers::Decimal;
use super::variable::{MOST_STATES, Variable};
use crate::error::Result;

/// How to cut a measurement.
#[derive(Clone, Debug, PartialEq)]
pub enum Bins {
    /// This many bins of about equal weight.
    Count(usize),
    /// A bin starts at each of these increasing values.
    Cuts(Vec<f64>),
}

impl Bins {
    /// Reads `4` for every measurement, `age=5` for one column, or cut points as `age=18,65` or `age=18.0`.
    /// The result's name is `None` for every measurement.
    pub fn parse(text: &str) -> Result<(Option<String>, Self)> {
        let (name, spec) =
            text.rsplit_once('=').map_or((None, text), |(name, spec)| (Some(name.trim().to_owned()), spec));
        let cuts = || {
            spec.trim()
                .trim_matches(['[', ']'])
                .split([',', ':'])
                .map(str::trim)
                .filter(|cut| !cut.is_empty())
                .map(parse_number)
                .collect::<Option<_>>()
        };
        match spec.trim().parse().ok().map(Self::Count).or_else(|| cuts().filter(|_| name.is_some()).map(Self::Cuts)) {
            Some(bins) => bins.check().map(|()| (name, bins)),
            None => {
                Err(fault!(Settings, "write a number of bins, as in '4' or 'age=4', or cut points, as in 'age=18,65'"))
            }
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self {
            Self::Count(bins) if !(2..=MOST_STATES).contains(bins) => {
                Err(fault!(Settings, "the number of bins must be from 2 to {MOST_STATES}"))
            }
            Self::Cuts(cuts)
                if cuts.is_empty() || !cuts.is_sorted_by(|a, b| a < b) || !cuts.iter().all(|cut| cut.is_finite()) =>
            {
                Err(fault!(Settings, "cut points must be numbers that increase"))
            }
            _ => Ok(()),
        }
    }
}

/// How an earlier table was read. Each [`Variable`] holds the conventions of its own column.
#[derive(Clone, Debug, Default)]
pub struct Conventions {
    pub(crate) dialect: Dialect,
    pub(crate) count_column: Option<String>,
    /// The columns that were neither variables nor counts.
    pub(crate) left_out: Vec<String>,
}

impl Conventions {
    pub(crate) fn of(table: &Description) -> Self {
        let unused = table.columns.iter().filter(|column| !column.used);
        let (counts, left_out): (Vec<_>, Vec<_>) = unused.partition(|column| column.kind == Kind::Count);
        Self {
            dialect: table.dialect.clone(),
            count_column: counts.first().map(|column| column.name.clone()),
            left_out: left_out.iter().map(|column| column.name.clone()).collect(),
        }
    }
}

/// How to read a table. By default everything is worked out from the file.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    /// The column that says how many times each row occurs.
    pub count_column: Option<String>,
    /// The column of sampling weights. Answers then describe the population, with the uncertainty of the effective sample size.
    pub weights: Option<String>,
    /// The column whose cells name the variables that were set in each row, with `;` between them.
    pub intervened: Option<String>,
    /// For new rows, what holds where nothing else here is set; see [`Run::table_options`](crate::Run::table_options).
    pub usual: Conventions,
    /// Columns to leave out. An entry may be a list with commas.
    pub drop: Vec<String>,
    /// Columns to use although they look like identifiers, text, dates, constants or counts.
    pub keep: Vec<String>,
    /// If there are any, a column is left out unless one of these texts or another option names it.
    pub only_mentioned_in: Vec<String>,
    /// Whether the first row names the columns. Without a header they are V1, V2 and so on.
    pub header: Option<bool>,
    /// One character, or `tab`.
    pub separator: Option<String>,
    /// The text encoding, if it is not UTF-8 and there is no byte-order mark.
    pub encoding: Option<String>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// More labels that mean a missing value: `99` in every column, or `age=99` in one.
    pub missing: Vec<String>,
    /// Categories in which a missing cell is a state of its own. An entry may be a list with commas.
    pub blank_as_state: Vec<String>,
    /// Bins for a named column or, without a name, the number for every measurement.
    pub bins: Vec<(Option<String>, Bins)>,
    /// Kinds that overrule the guesses: `a,b=category`, `ordinal`, `measurement` or `count`; or an ordinal's
    /// states, as `a=low<mid<high`.
    pub types: Vec<String>,
    /// Counts with the columns that are their denominators, as `cases=person_years`.
    pub exposures: Vec<String>,
    /// A workbook's sheet, by name or by number from 1.
    pub sheet: Option<String>,
    /// Variables whose states are declared, including the latent ones.
    pub declared: Vec<Variable>,
}

impl TableOptions {
    pub(crate) fn encoding(&self) -> Option<&str> {
        self.encoding.as_deref().or(self.usual.dialect.encoding.as_deref())
    }

    /// The marks for a missing value that apply to one of the `names`.
    pub(crate) fn missing_marks(&self, names: &[String], column: usize) -> Vec<String> {
        let marks = |entry: &'_ String| -> Vec<String> {
            // In a list with commas, a column's name holds until the next one.
            let (mut owner, mut marks) = (column, Vec::new());
            for item in entry.split(',') {
                let named = item
                    .split_once('=')
                    .and_then(|(name, mark)| Some((find_name(name, names.iter().map(String::as_str))?, mark)));
                let mark;
                (owner, mark) = named.unwrap_or((owner, item));
                marks.extend((owner == column).then(|| mark.trim().to_owned()));
            }
            marks
        };
        self.missing.iter().flat_map(marks).collect()
    }
}

pub(crate) fn separator_byte(text: &str) -> Result<u8> {
    match text.to_lowercase().as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"comma" => Ok(b','),
        b"semicolon" => Ok(b';'),
        b"space" => Ok(b' '),
        b"bar" | b"pipe" => Ok(b'|'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(text.as_bytes()[0]),
        _ => {
            Err(fault!(Settings, "must be one ASCII character or 'tab', not '{text}'").about("separator").naming(text))
        }
    }
}

/// The columns that a setting names. An entry is one name, or else a list with commas.
pub(super) fn named<'a>(
    entries: impl IntoIterator<Item = &'a String>,
    names: &[String],
    setting: &'static str,
) -> Result<Vec<usize>> {
    let names = || names.iter().map(String::as_str);
    let find = |name: &str| {
        find_name(name, names()).ok_or_else(|| {
            let name = name.trim();
            fault!(Settings, "there is no column '{name}'; {}", suggestion(name, names())).about(setting).naming(name)
        })
    };
    let of_entry =
        |entry: &String| find(entry).map(|column| vec![column]).or_else(|_| entry.split(',').map(find).collect());
    Ok(entries.into_iter().map(of_entry).collect::<Result<Vec<_>>>()?.concat())
}
