//! Reads tables as people have them. One reader serves every command.

pub(crate) mod cell;
mod cell_map;
mod coder;
mod delimited;
mod kinds;
mod layout;

mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod raw;
mod records;
mod stream;
mod weights;

use std::path::Path;

pub(crate) use coder::{Coder, Memory};
pub(crate) use delimited::decoded;
pub use kinds::Kind;
use kinds::Wishes;

pub(crate) use options::Dialect;
pub use options::{Bins, Conventions, TableOptions};
use raw::Raw;
use rayon::prelude::*;
pub(crate) use records::open_bytes;
pub use stream::MOST_CELL_BYTES;
pub(crate) use stream::{Place, RowStream, as_text, files_of, name_of};

use crate::assess::Outlier;
use crate::dataset::{Dataset, MISSING, Variable};
use crate::error::{Error, Result, find_name, quoted_list, suggestion};

/// How one column was read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Column {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
    /// Whether it became a variable.
    pub used: bool,
    /// That variable's states.
    pub states: Vec<String>,
    /// Its distinct values.
    pub distinct: usize,
    /// Its missing cells, with their rows' counts summed.
    pub missing: u64,
}

/// How a table was read.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Description {
    /// The files.
    pub files: Vec<String>,
    /// The rows, with their counts summed.
    pub rows: u64,
    /// The missing cells of the columns that are used.
    pub missing_cells: u64,
    /// Every column, and then any latent variables.
    pub columns: Vec<Column>,
    /// Whatever else was decided, such as titles skipped and spellings merged.
    pub notes: Vec<String>,
    pub(crate) dialect: Dialect,
}

/// A table from files: its cells as typed, and the variables made from them.
pub struct Table {
    pub(crate) raw: Raw,
    pub(crate) has_header: bool,
    /// Each line's count; 0 for a line that is not data.
    pub(crate) weights: Vec<u64>,
    /// For each variable by position: its column, and the state of each of that column's distinct cells.
    pub(crate) codings: Vec<(usize, Vec<u16>)>,
    dataset: Dataset,
    description: Description,
}

/// The columns that a flag names. An entry is one name, or else a list with commas.
fn named<'a>(entries: impl IntoIterator<Item = &'a String>, names: &[String], flag: &str) -> Result<Vec<usize>> {
    let names = || names.iter().map(String::as_str);
    let find = |name: &str| {
        find_name(name, names()).ok_or_else(|| {
            Error::Settings(format!(
                "{flag}: there is no column '{}'; {}",
                name.trim(),
                suggestion(name.trim(), names())
            ))
        })
    };
    let of_entry =
        |entry: &String| find(entry).map(|column| vec![column]).or_else(|_| entry.split(',').map(find).collect());
    Ok(entries.into_iter().map(of_entry).collect::<Result<Vec<_>>>()?.concat())
}

impl Table {
    /// Reads delimited text (gzipped or not), a workbook or Parquet. Several files, or a folder of
    /// them, make one table, and `-` is standard input.
    pub fn read(paths: &[impl AsRef<Path>], options: &TableOptions) -> Result<Self> {
        let declared = options.declared.iter().map(|variable| &variable.name);
        let mut stream = RowStream::open(
            paths,
            options,
            options.count_column.iter().chain(declared).filter(|name| !name.starts_with('V')).cloned().collect(),
        )?;
        let raw = Raw::read(&mut stream)?;
        let mut notes = std::mem::take(&mut stream.notes);
        notes.truncate(3);
        notes.extend(
            (stream.repeated_headers > 0)
                .then(|| format!("Lines skipped because they repeat the header: {}.", stream.repeated_headers)),
        );
        if !stream.has_header {
            notes.push(format!(
                "Found no header, so the columns are V1 to V{}. Pass --header if the first line is one.",
                raw.columns.len()
            ));
        }
        Self::from_raw(raw, stream.has_header, options, stream.separator() == Some(b';'), notes)
    }

    fn from_raw(
        raw: Raw,
        has_header: bool,
        options: &TableOptions,
        doubts_points: bool,
        mut notes: Vec<String>,
    ) -> Result<Self> {
        let in_file = |error: Error| error.at(&raw.files[0]);
        let names: Vec<String> =
            raw.columns.iter().map(|column| &column.name).enumerate().map(stream::column_name).collect();
        let find = |entries: &[String], flag: &str| named(entries, &names, flag).map_err(in_file);
        let (dropped, kept) = (find(&options.drop, "--drop")?, find(&options.keep, "--keep")?);
        let count_column = find(options.count_column.as_slice(), "--count-column")?.first().copied();
        let mut wishes: Vec<Wishes> = (0..names.len())
            .map(|column| Wishes {
                keep: kept.contains(&column),
                missing: options.missing_marks(&names, column),
                decimal: options.decimal,
                doubts_points,
                ..Wishes::default()
            })
            .collect();
        for (name, bins) in &options.bins {
            bins.check().map_err(|error| error.at("--bins"))?;
            match (name, bins) {
                (None, Bins::Count(count)) => wishes.iter_mut().for_each(|wishes| wishes.default_bins = Some(*count)),
                _ => find(name.as_slice(), "--bins")?.into_iter().for_each(|column| wishes[column].bins = Some(bins)),
            }
        }
        for variable in options.declared.iter().filter(|variable| !variable.latent) {
            find(std::slice::from_ref(&variable.name), "the study's variables")?
                .into_iter()
                .for_each(|column| wishes[column].states = Some(&variable.states));
        }
        let mut weights = weights::data_rows(&raw, &mut notes);
        let is_free = |column: usize| {
            !dropped.contains(&column)
                && !wishes[column].keep
                && wishes[column].bins.is_none()
                && wishes[column].states.is_none()
        };
        let mut count_decimal = None;
        if let Some(column) = count_column {
            (weights, count_decimal) = weights::counts(&raw, &raw.columns[column], &weights, options.decimal)?;
        } else if let Some(column) =
            (0..names.len()).rev().find(|&column| is_free(column) && weights::looks_like_counts(&raw, column, &weights))
        {
            let name = &names[column];
            return Err(in_file(Error::Input(format!(
                "'{name}' looks like a count of each row; pass --count-column '{name}' if it is, or --keep '{name}' if it is a variable"
            ))));
        }
        weights::check_totals(&raw, &weights, count_column.is_some(), is_free)?;
        if weights.iter().all(|&weight| weight == 0) {
            return Err(in_file(Error::Input("it has no rows of data; add some below the header".into())));
        }
        let read = |column: usize| {
            let skipped = |kind| {
                Ok(kinds::Reading {
                    kind,
                    coding: None,
                    distinct: raw.columns[column].cells.len(),
                    missing: 0,
                    merged: Vec::new(),
                })
            };
            match column {
                _ if count_column == Some(column) => skipped(Kind::Count),
                _ if dropped.contains(&column) => skipped(Kind::Dropped),
                0 if raw.columns[0].name.is_empty()
                    && is_free(0)
                    && raw.columns[0].cells.len() + raw.blank.len() >= raw.rows =>
                {
                    skipped(Kind::Identifier)
                }
                _ => kinds::read(&raw.columns[column], &names[column], &weights, &wishes[column])
                    .map_err(|(code, message)| raw.error_at(&raw.columns[column], code, &weights, message)),
            }
        };
        let readings: Vec<Result<_>> = (0..names.len()).into_par_iter().map(read).collect();
        let (mut variables, mut codings, mut columns) = (Vec::<Variable>::new(), Vec::new(), Vec::new());
        for (index, (reading, name)) in readings.into_iter().zip(names).enumerate() {
            let kinds::Reading { kind, coding, distinct, missing, merged } = reading?;
            notes.extend(
                merged
                    .iter()
                    .take(3)
                    .map(|spellings| format!("In '{name}', {} are one state.", quoted_list(spellings, 4))),
            );
            let states = coding.as_ref().map(|coding| coding.0.states.clone()).unwrap_or_default();
            columns.push(Column { name, kind, used: coding.is_some(), states, distinct, missing });
            if let Some((variable, states)) = coding {
                variables.push(variable);
                codings.push((index, states));
            }
        }
        if variables.is_empty() {
            let fates: Vec<String> =
                columns.iter().take(6).map(|column| format!("'{}' is {}", column.name, column.kind.noun())).collect();
            return Err(in_file(Error::Input(format!(
                "no column can be a variable: {}; name the columns to use with --keep, or check --separator",
                fates.join(", ")
            ))));
        }
        for latent in options.declared.iter().filter(|variable| variable.latent) {
            if find_name(&latent.name, variables.iter().map(|variable| variable.name.as_str())).is_some() {
                return Err(in_file(Error::Settings(format!(
                    "'{}' is declared latent, but it is a column; rename one, or leave the column out with --drop",
                    latent.name
                ))));
            }
            columns.push(Column {
                name: latent.name.clone(),
                kind: Kind::Latent,
                used: true,
                states: latent.states.clone(),
                distinct: 0,
                missing: 0,
            });
            variables.push(latent.clone());
        }
        let column = |position: usize| {
            codings
                .get(position)
                .map_or_else(|| vec![MISSING; raw.rows], |(column, states)| raw.columns[*column].mapped(states))
                .into()
        };
        let dataset = Dataset::from_codes(variables, column, &weights).map_err(in_file)?;
        let description = Description {
            files: raw.files.clone(),
            rows: dataset.row_count(),
            missing_cells: dataset.missing_cells(),
            columns,
            notes,
            dialect: Dialect {
                separator: options.separator.clone(),
                encoding: options.encoding.clone(),
                has_header: Some(has_header),
                sheet: options.sheet.clone(),
                count_decimal,
            },
        };
        Ok(Self { raw, has_header, weights, codings, dataset, description })
    }

    /// The variables and their coded rows.
    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// How it was read.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// A line's states, for the table's variables and any latent ones that were added to them.
    pub(crate) fn states(&self, variables: &[Variable], row: usize) -> Vec<u16> {
        variables.iter().map(|variable| self.state(variable, row)).collect()
    }

    pub(crate) fn state(&self, variable: &Variable, row: usize) -> u16 {
        self.codings
            .get(variable.position)
            .map_or(MISSING, |(column, states)| states[self.raw.columns[*column].code(row)])
    }

    /// Fills in the first few lines that hold each of these rows.
    pub fn locate(&self, outliers: &mut [Outlier]) {
        for outlier in outliers {
            let is_it = |&row: &usize| {
                self.weights[row] > 0
                    && self
                        .dataset
                        .variables
                        .iter()
                        .all(|variable| self.state(variable, row) == outlier.states[variable.position])
            };
            outlier.lines = (0..self.raw.rows).filter(is_it).take(5).map(|row| self.raw.place(row).line).collect();
        }
    }

    /// Adds what this table knows to an error from learning: the line of an impossible row, or the fate of a column.
    #[must_use]
    pub fn explain(&self, error: Error) -> Error {
        let is_named = |column: &&Column| {
            !column.used
                && error.to_string().to_lowercase().contains(&format!("no variable '{}'", column.name.to_lowercase()))
        };
        if let Some(Column { name, kind, .. }) = self.description.columns.iter().find(is_named) {
            return Error::Settings(format!(
                "the column '{name}' was left out, as it is {}; to use it, pass --keep '{name}'",
                kind.noun()
            ));
        }
        match &error {
            Error::Impossible { states, .. } => {
                match (0..self.raw.rows)
                    .find(|&row| self.weights[row] > 0 && self.states(&self.dataset.variables, row) == *states)
                {
                    Some(row) => Error::Input(format!("{}: {error}", self.raw.locate(row))),
                    None => error,
                }
            }
            _ => error,
        }
    }
}

impl Kind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Category => "a category",
            Self::Measurement => "a measurement",
            Self::Count => "the count",
            Self::Identifier => "an identifier",
            Self::Text => "free text",
            Self::Date => "a date",
            Self::Constant => "constant",
            Self::Empty => "empty",
            Self::Latent => "latent",
            Self::Dropped => "dropped",
        }
    }
}
