//! Reads new rows as the states of variables that are already known.

use std::path::Path;

use csv::ByteRecord;

use super::cell_map::{Cell, CellMap};
use super::kinds::is_marked;
use super::stream::column_name;
use super::{Place, RowStream, TableOptions, as_text, cell, named};
use crate::dataset::{
    Decimal, MISSING, MOST_ROWS, Rows, Variable, display_order, is_missing_label, lone_number, parse_number,
    shown_decimal,
};
use crate::error::{Error, Result, match_names, quoted_list};

/// The distinct cells that are remembered for each column.
const MOST_REMEMBERED: usize = 4096;

/// A variable's column in the input.
struct Source {
    node: usize,
    column: usize,
    marks: Vec<String>,
    decimal: Option<Decimal>,
    is_numeric: bool,
}

pub(crate) struct Coder<'a> {
    variables: &'a [Variable],
    sources: Vec<Source>,
    count_column: Option<usize>,
    count_decimal: Option<Decimal>,
    /// The columns that are new to the model, and were not left out on request.
    pub strangers: Vec<String>,
    /// Whether `1.234` may well be a thousand and more, in a column that does not show its decimal mark.
    doubts_points: bool,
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
        let (header, file): (Vec<String>, _) =
            (stream.header.iter().enumerate().map(column_name).collect(), stream.file(0));
        let (usual, dropped) = (&options.usual, named(&options.drop, &header, "--drop")?);
        // The columns that the model left out claim their namesakes too, so that those cannot pass for variables.
        let known = [names.as_slice(), usual.count_column.as_slice(), &usual.left_out].concat();
        let mut columns = match_names(&known, &header).map_err(|error| error.at(&file))?;
        columns.iter_mut().for_each(|column| _ = column.take_if(|column| dropped.contains(column)));
        let decimal = |column: usize, usual: Option<Decimal>| {
            options.decimal.or_else(|| shown_decimal(stream.first_labels(column))).or(usual)
        };
        let source = |(&node, &column): (&usize, &Option<usize>)| {
            let (variable, column) = (&variables[node], column?);
            let marks = [variable.missing.clone(), options.missing_marks(&header, column)].concat();
            let is_numeric = !variable.cuts.is_empty()
                || variable.decimal.is_some()
                || variable.states.iter().all(|state| Decimal::Point.read(state).is_some());
            Some(Source { node, column, marks, decimal: decimal(column, variable.decimal), is_numeric })
        };
        let sources: Vec<Source> = order.iter().zip(&columns).filter_map(source).collect();
        let count_column =
            named(&options.count_column, &header, "--count-column").map_err(|error| error.at(&file))?.first().copied();
        let count_column = count_column.or_else(|| usual.count_column.as_ref().and(*columns.get(names.len())?));
        let mut is_known = vec![false; header.len()];
        columns.iter().flatten().chain(&dropped).chain(&count_column).for_each(|&column| is_known[column] = true);
        let strangers: Vec<String> = (0..header.len())
            .filter(|&column| !is_known[column] && !stream.header[column].is_empty())
            .map(|column| header[column].clone())
            .collect();
        let lacks_foreign_name = names.iter().zip(&columns).any(|(name, column)| column.is_none() && !name.is_ascii());
        if let Some(name) = strangers.iter().find(|name| names.contains(name)) {
            return Err(Error::Input(format!("{file}: two columns are named '{name}'; rename one")));
        } else if let (Some(name), Some(encoding), None, true) = (
            strangers.iter().find(|name| !name.is_ascii()),
            &usual.dialect.encoding,
            &options.encoding,
            lacks_foreign_name,
        ) {
            return Err(Error::Input(format!(
                "{file}: read as {encoding}, like the run's table, it has the unknown column '{name}'; give this file's encoding, such as --encoding utf-8"
            )));
        } else if sources.is_empty() {
            return Err(Error::Input(format!(
                "{file}: none of its columns is a variable of the model; it has {}, and the model has {}",
                quoted_list(&header, 6),
                quoted_list(&names, 6)
            )));
        }
        let count_decimal = count_column.and_then(|column| decimal(column, usual.dialect.count_decimal));
        let doubts_points = sources.iter().any(|source| source.is_numeric && source.decimal == Some(Decimal::Comma));
        Ok((
            Self {
                variables,
                sources,
                count_column,
                count_decimal,
                strangers,
                doubts_points,
                unknown_as_missing,
                files: stream.files(),
            },
            stream,
        ))
    }

    pub fn has_counts(&self) -> bool {
        self.count_column.is_some()
    }

    /// The observable variables that have no column.
    pub fn absent(&self) -> impl Iterator<Item = usize> {
        let mut has_column = vec![false; self.variables.len()];
        self.sources.iter().for_each(|source| has_column[source.node] = true);
        display_order(self.variables).into_iter().filter(move |&node| !self.variables[node].latent && !has_column[node])
    }

    pub fn locate(&self, place: Place) -> String {
        format!("{}, line {}", self.files[place.part], place.line)
    }

    /// A cell's state; `None` for a new label that may be taken as missing.
    fn code(&self, source: &Source, text: &[u8]) -> Result<Option<u16>, String> {
        let (variable, label) = (&self.variables[source.node], cell::label(as_text(text)));
        let exact = variable.states.iter().position(|state| state == label);
        if exact.is_none()
            && (is_missing_label(label) || is_marked(label, &source.marks) || (label == "." && source.is_numeric))
        {
            return Ok(Some(MISSING));
        }
        // With decimal commas `3.125` is a number of thousands, though a state may be written that way too.
        let value = match source.is_numeric.then(|| lone_number(label, source.decimal, self.doubts_points)) {
            Some(Err(message)) if exact.is_none() => return Err(message),
            value => value
                .and_then(Result::ok)
                .flatten()
                .filter(|&value| exact.is_none() || parse_number(label).is_some_and(|plain| plain != value)),
        };
        match value
            .and_then(|value| variable.valued(value))
            .or(exact)
            .map_or_else(|| variable.observed_state(label), Ok)
        {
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
        let count = lone_number(label, self.count_decimal, true).and_then(|count| {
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
        let (mut record, mut row, mut rows) =
            (ByteRecord::new(), vec![MISSING; self.variables.len()], Rows::none(self.variables));
        while rows.len() < lines
            && let Some(place) = stream.next(&mut record)?
        {
            let count = self.read(&record, place, memory, &mut row)?;
            rows.push(&row, if row.iter().all(|&code| code == MISSING) { 0 } else { count });
        }
        crate::dataset::check_total(&rows.weights)?;
        Ok((rows.len() > 0).then(|| rows.merged()))
    }
}
