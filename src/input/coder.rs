//! Reads new rows as the states of variables that are already known.

use std::path::Path;

use csv::ByteRecord;

use super::cell_map::{Cell, CellMap};
use super::kinds::is_marked;
use super::numbers::{Decimal, lone_number};
use super::{Place, RowStream, TableOptions, as_text, cell, named};
use crate::dataset::{MISSING, MOST_ROWS, Rows, Variable, display_order, is_missing_label};
use crate::error::{Error, Result, find_name, quoted_list};

/// The distinct cells that are remembered for each column.
const MOST_REMEMBERED: usize = 4096;

/// A variable's column in the input.
struct Source {
    node: usize,
    column: usize,
    marks: Vec<String>,
}

pub(crate) struct Coder<'a> {
    variables: &'a [Variable],
    sources: Vec<Source>,
    count_column: Option<usize>,
    dropped: Vec<usize>,
    decimal: Option<Decimal>,
    unknown_as_missing: bool,
    files: Vec<String>,
}

/// What one thread has learned of the cells.
#[derive(Default)]
pub(crate) struct Memory {
    codes: Vec<CellMap<u16>>,
    /// The cells with a new label that were taken as missing.
    pub unknown_cells: u64,
}

impl<'a> Coder<'a> {
    /// Opens a table and matches its columns to the variables by name.
    pub fn open(
        variables: &'a [Variable],
        paths: &[impl AsRef<Path>],
        options: &TableOptions,
        unknown_as_missing: bool,
    ) -> Result<(Self, RowStream)> {
        let order = display_order(variables);
        let names: Vec<String> = order.iter().map(|&node| variables[node].name.clone()).collect();
        let stream = RowStream::open(paths, options, names.clone())?;
        let (header, file) = (&stream.header, stream.file(0));
        let dropped = named(&options.drop, header, "--drop")?;
        let source = |&node: &usize| {
            let column = find_name(&variables[node].name, header.iter().map(String::as_str))
                .filter(|column| !dropped.contains(column))?;
            Some(Source {
                node,
                column,
                marks: [variables[node].missing.clone(), options.missing_marks(header, column)].concat(),
            })
        };
        let sources: Vec<Source> = order.iter().filter_map(source).collect();
        let is_twice = |name: &&String| header.iter().filter(|other| other == name).count() > 1;
        if let Some(name) = sources.iter().map(|source| &header[source.column]).find(is_twice) {
            return Err(Error::Input(format!("{file}: two columns are named '{name}'; rename one")));
        } else if sources.is_empty() {
            return Err(Error::Input(format!(
                "{file}: none of its columns is a variable of the model; it has {}, and the model has {}",
                quoted_list(header, 6),
                quoted_list(&names, 6)
            )));
        }
        let count_column =
            named(&options.count_column, header, "--count-column").map_err(|error| error.at(&file))?.first().copied();
        let usual =
            options.usual_count_column.as_ref().and_then(|name| find_name(name, header.iter().map(String::as_str)));
        let count_column = count_column.or(usual.filter(|column| !dropped.contains(column)));
        Ok((
            Self {
                variables,
                sources,
                count_column,
                dropped,
                decimal: options.decimal,
                unknown_as_missing,
                files: stream.files(),
            },
            stream,
        ))
    }

    /// The columns that are neither variables nor counts, nor left out on request.
    pub fn unused<'h>(&self, header: &'h [String]) -> impl Iterator<Item = &'h String> {
        let is_used = |column: usize| {
            self.count_column == Some(column)
                || self.dropped.contains(&column)
                || self.sources.iter().any(|source| source.column == column)
        };
        header.iter().enumerate().filter(move |column| !is_used(column.0)).map(|column| column.1)
    }

    pub fn has_counts(&self) -> bool {
        self.count_column.is_some()
    }

    /// The observable variables that have no column.
    pub fn absent(&self) -> impl Iterator<Item = usize> {
        display_order(self.variables)
            .into_iter()
            .filter(|&node| !self.variables[node].latent && self.sources.iter().all(|source| source.node != node))
    }

    pub fn locate(&self, place: Place) -> String {
        format!("{}, line {}", self.files[place.part], place.line)
    }

    /// A cell's state; `None` for a new label that may be taken as missing.
    fn code(&self, source: &Source, text: &[u8]) -> Result<Option<u16>, String> {
        let (variable, label) = (&self.variables[source.node], cell::label(as_text(text)));
        if let Some(state) = variable.states.iter().position(|state| state == label) {
            return Ok(Some(state as u16));
        } else if is_missing_label(label)
            || is_marked(label, &source.marks)
            || (label == "." && !variable.cuts.is_empty())
        {
            return Ok(Some(MISSING));
        }
        let by_value = lone_number(label, self.decimal)?.and_then(|value| variable.find_state(&value.to_string()));
        match by_value.map_or_else(|| variable.state(label), Ok) {
            Ok(state) => Ok(Some(state as u16)),
            Err(_) if self.unknown_as_missing => Ok(None),
            Err(error) => Err(format!("{error} (to take new labels as missing, pass --unknown-as-missing)")),
        }
    }

    /// Fills in a record's states, and returns its count.
    pub fn read(&self, record: &ByteRecord, place: Place, memory: &mut Memory, row: &mut [u16]) -> Result<u64> {
        row.fill(MISSING);
        memory.codes.resize_with(self.sources.len(), CellMap::default);
        for (source, known) in self.sources.iter().zip(&mut memory.codes) {
            let cell = Cell::of(record, source.column);
            row[source.node] = match known.get(cell) {
                Some(code) => code,
                None => match self.code(source, cell.text) {
                    Ok(Some(code)) if known.len() < MOST_REMEMBERED => known.insert(cell, code),
                    Ok(code) => {
                        memory.unknown_cells += u64::from(code.is_none());
                        code.unwrap_or(MISSING)
                    }
                    Err(message) => {
                        return Err(Error::Input(format!(
                            "{}, column '{}': {message}",
                            self.locate(place),
                            self.variables[source.node].name
                        )));
                    }
                },
            };
        }
        let Some(label) = self.count_column.map(|column| cell::label(as_text(&record[column]))) else { return Ok(1) };
        let count = lone_number(label, self.decimal).and_then(|count| {
            let is_blank_row = label.is_empty() && row.iter().all(|&code| code == MISSING);
            let count = count
                .filter(|count| (0.0..=MOST_ROWS as f64).contains(count) && count.fract() == 0.0)
                .or(is_blank_row.then_some(0.0));
            count.ok_or_else(|| format!("'{label}' is not a count; a count must be a whole number, 0 or more"))
        });
        count.map(|count| count as u64).map_err(|message| Error::Input(format!("{}: {message}", self.locate(place))))
    }

    /// The next rows, merged, from at most `lines` lines; `None` at the end. Rows with no value at all are left out.
    pub fn chunk(&self, stream: &mut RowStream, memory: &mut Memory, lines: usize) -> Result<Option<Rows>> {
        let arities: Vec<usize> = self.variables.iter().map(|variable| variable.states.len()).collect();
        let (mut record, mut row) = (ByteRecord::new(), vec![MISSING; arities.len()]);
        let mut rows = Rows { columns: vec![Vec::new(); arities.len()], arities, weights: Vec::new() };
        while rows.len() < lines
            && let Some(place) = stream.next(&mut record)?
        {
            let count = self.read(&record, place, memory, &mut row)?;
            rows.weights.push(if row.iter().all(|&code| code == MISSING) { 0 } else { count });
            rows.columns.iter_mut().zip(&row).for_each(|(column, &code)| column.push(code));
        }
        crate::dataset::check_total(&rows.weights)?;
        Ok((rows.len() > 0).then(|| rows.merged()))
    }
}
