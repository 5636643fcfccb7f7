//! Reads new rows as the states of variables that are already known.

use csv::ByteRecord;

use super::cases::{Cases, Measured};
use super::cell;
use super::cell::CellCoder;
use super::cell_map::{Cell, CellMap};
use super::gap::{GAP, MISSING, state_value};
use super::labels::is_missing_label;
use super::names::{find_name, match_names, quoted_list};
use super::numbers::{Decimal, lone_number};
use super::options::{TableOptions, named};
use super::raw::{Coding, Raw};
use super::records::{Place, RowSource, as_text, column_name};
use super::rows::{Rows, check_total};
use super::types::as_exposure;
use super::variable::{Variable, display_order};
use super::weights::row_count;
use crate::error::{Error, Result};

/// The distinct cells that are remembered for each column.
const MOST_REMEMBERED: usize = 4096;

/// A variable's column in the input.
struct Feed<'a> {
    node: usize,
    column: usize,
    cells: CellCoder<'a>,
}

pub(crate) struct Coder<'a> {
    variables: &'a [Variable],
    has_whole: bool,
    feeds: Vec<Feed<'a>>,
    /// Each count whose exposure has a column, with that column and its decimal mark.
    exposures: Vec<(usize, usize, Option<Decimal>)>,
    pub(super) count_column: Option<usize>,
    pub(super) count_decimal: Option<Decimal>,
    /// The columns that are new to the model, and were not left out on request.
    pub strangers: Vec<String>,
    unknown_as_missing: bool,
    files: Vec<String>,
}

/// What one thread has learned of the cells.
#[derive(Default)]
pub(crate) struct Memory {
    codes: Vec<CellMap<u16>>,
    /// The cells with a new label that were taken as missing.
    pub unknown_cells: u64,
    /// If some variable is left whole: the latest row's numbers, and all those of [`Coder::chunk`].
    pub measured: Measured,
    pub cases: Cases,
}

impl<'a> Coder<'a> {
    /// Matches a table's columns to the variables by name.
    pub fn new(
        variables: &'a [Variable],
        source: &dyn RowSource,
        options: &TableOptions,
        unknown_as_missing: bool,
    ) -> Result<Self> {
        let (order, files) = (display_order(variables), source.files());
        let names: Vec<String> = order.iter().map(|&node| variables[node].name.clone()).collect();
        let (header, file): (Vec<String>, _) =
            (source.header().iter().enumerate().map(column_name).collect(), &files[0]);
        let (usual, dropped) = (&options.usual, named(&options.drop, &header, "drop")?);
        // The columns that the model left out claim their namesakes too, so that those cannot pass for variables.
        let known = [names.as_slice(), usual.count_column.as_slice(), &usual.left_out].concat();
        let mut columns = match_names(&known, &header).map_err(|error| error.at(file))?;
        columns.iter_mut().for_each(|column| _ = column.take_if(|column| dropped.contains(column)));
        let decimal =
            |column: usize, usual: Option<Decimal>| options.decimal.or_else(|| source.decimal(column)).or(usual);
        let feed = |(&node, &column): (&usize, &Option<usize>)| {
            let (mut cells, column) = (CellCoder::new(&variables[node]), column?);
            cells.marks.extend(options.missing_marks(&header, column));
            cells.decimal = decimal(column, cells.decimal);
            Some(Feed { node, column, cells })
        };
        let mut feeds: Vec<Feed> = order.iter().zip(&columns).filter_map(feed).collect();
        let has_commas = feeds.iter().any(|feed| feed.cells.is_numeric && feed.cells.decimal == Some(Decimal::Comma));
        feeds.iter_mut().for_each(|feed| feed.cells.doubts_points = has_commas);
        let count_column =
            named(&options.count_column, &header, "count_column").map_err(|error| error.at(file))?.first().copied();
        let count_column = count_column.or_else(|| usual.count_column.as_ref().and(*columns.get(names.len())?));
        let exposure = |node: usize| {
            let column = find_name(variables[node].exposure.as_ref()?, header.iter().map(String::as_str))?;
            Some((node, column, decimal(column, None)))
        };
        let exposures = (0..variables.len()).filter_map(exposure).collect();
        let mut is_known = vec![false; header.len()];
        columns.iter().flatten().chain(&dropped).chain(&count_column).for_each(|&column| is_known[column] = true);
        let strangers: Vec<String> = (0..header.len())
            .filter(|&column| !is_known[column] && !source.header()[column].is_empty())
            .map(|column| header[column].clone())
            .collect();
        let lacks_foreign_name = names.iter().zip(&columns).any(|(name, column)| column.is_none() && !name.is_ascii());
        if let Some(name) = strangers.iter().find(|name| names.contains(name)) {
            bail!(Input, "{file}: two columns are named '{name}'; rename one");
        } else if let Some(name) = strangers.iter().find(|name| !name.is_ascii() && lacks_foreign_name)
            && let (Some(encoding), None) = (&usual.dialect.encoding, &options.encoding)
        {
            let error = fault!(Input, "read as {encoding}, like the run's table, it has the unknown column '{name}'");
            return Err(error.at(file).remedy("encoding", "utf-8, or whatever this file's is"));
        } else if feeds.is_empty() {
            bail!(
                Input,
                "{file}: none of its columns is a variable of the model; it has {}, and the model has {}",
                quoted_list(&header, 6),
                quoted_list(&names, 6)
            );
        }
        let count_decimal = count_column.and_then(|column| decimal(column, usual.dialect.count_decimal));
        let has_whole = variables.iter().any(|variable| variable.whole);
        Ok(Self {
            variables,
            has_whole,
            feeds,
            exposures,
            count_column,
            count_decimal,
            strangers,
            unknown_as_missing,
            files,
        })
    }

    pub fn has_counts(&self) -> bool {
        self.count_column.is_some()
    }

    /// The observable variables that have no column.
    pub fn absent(&self) -> impl Iterator<Item = usize> {
        let mut has_column = vec![false; self.variables.len()];
        self.feeds.iter().for_each(|feed| has_column[feed.node] = true);
        display_order(self.variables).into_iter().filter(move |&node| !self.variables[node].latent && !has_column[node])
    }

    pub fn locate(&self, place: Place) -> String {
        format!("{}, line {}", self.files[place.part], place.line)
    }

    /// Fills in a record's states, and returns its count.
    pub fn read(&self, record: &ByteRecord, place: Place, memory: &mut Memory, row: &mut [u16]) -> Result<u64> {
        row.fill(MISSING);
        memory.codes.resize_with(self.feeds.len(), CellMap::default);
        for (Feed { node, column, cells }, known) in self.feeds.iter().zip(&mut memory.codes) {
            let cell = Cell::of(record, *column);
            let locate =
                |error: Error| error.at(format!("{}, column '{}'", self.locate(place), self.variables[*node].name));
            row[*node] = match known.get(cell) {
                Some(code) => code,
                None => match cells.code(cell::label(as_text(cell.text))).map_err(locate)? {
                    Ok(code) if known.len() < MOST_REMEMBERED => known.insert(cell, code),
                    Ok(code) => code,
                    Err(_) if self.unknown_as_missing => {
                        memory.unknown_cells += 1;
                        MISSING
                    }
                    Err(error) => {
                        return Err(locate(error).remedy("unknown_as_missing", "to take new labels as missing"));
                    }
                },
            };
        }
        if self.has_whole {
            self.measure(record, place, row, &mut memory.measured)?;
        }
        let Some(label) = self.count_column.map(|column| cell::label(as_text(&record[column]))) else { return Ok(1) };
        if label.is_empty() && row.iter().all(|&code| code == MISSING) {
            return Ok(0);
        }
        let count = lone_number(label, self.count_decimal, true).and_then(|value| row_count(label, value));
        count.map_err(|error| error.at(self.locate(place)))
    }

    fn measure(&self, record: &ByteRecord, place: Place, row: &[u16], measured: &mut Measured) -> Result<()> {
        let locate = |name: &str, error: Error| error.at(format!("{}, column '{name}'", self.locate(place)));
        *measured =
            Measured { values: row.iter().map(|&code| state_value(code)).collect(), exposures: vec![None; row.len()] };
        for Feed { node, column, cells } in
            self.feeds.iter().filter(|feed| self.variables[feed.node].whole && row[feed.node] != MISSING)
        {
            measured.values[*node] = cells
                .value(cell::label(as_text(&record[*column])))
                .map_err(|error| locate(&self.variables[*node].name, error))?;
        }
        for &(node, column, decimal) in &self.exposures {
            let (label, name) =
                (cell::label(as_text(&record[column])), self.variables[node].exposure.as_deref().unwrap_or_default());
            let read = || {
                lone_number(label, decimal, false)
                    .and_then(|value| as_exposure(label, value))
                    .map_err(|error| locate(name, error))
            };
            measured.exposures[node] = (!is_missing_label(label)).then(read).transpose()?;
        }
        Ok(())
    }

    /// For a whole table that has a last column for each [`Coder::absent`] variable: the coding of each observable
    /// variable by position, and of each exposure.
    pub(super) fn codings(&self, raw: &Raw, weights: &[u64]) -> Result<(Vec<Coding>, Vec<Coding>)> {
        let read = |column: usize, of_label: &dyn Fn(&str) -> Result<(u16, f64)>| {
            let (own, totals) = (&raw.columns[column], raw.columns[column].totals(weights));
            let cell = |code: usize| {
                if totals[code] == 0 {
                    Ok((MISSING, GAP))
                } else {
                    of_label(own.label(code)).map_err(|error| raw.error_at(own, code, weights, error))
                }
            };
            let (states, values) = (0..totals.len()).map(cell).collect::<Result<_>>()?;
            Ok(Coding { column, states, values })
        };
        let mut blanks = raw.columns.len() - self.absent().count()..;
        let of_variable = |node: usize| {
            let Some(Feed { column, cells, .. }) = self.feeds.iter().find(|feed| feed.node == node) else {
                return read(blanks.next().unwrap_or(0), &|_| Ok((MISSING, GAP)));
            };
            read(*column, &|label| match cells.code(label)? {
                Ok(state) if state != MISSING && self.variables[node].whole => Ok((state, cells.value(label)?)),
                Ok(state) => Ok((state, GAP)),
                Err(_) if self.unknown_as_missing => Ok((MISSING, GAP)),
                Err(error) => Err(error.remedy("unknown_as_missing", "to take new labels as missing")),
            })
        };
        let of_exposure = |&(_, column, decimal): &(usize, usize, Option<Decimal>)| {
            read(column, &|label| {
                Ok((
                    MISSING,
                    if is_missing_label(label) {
                        GAP
                    } else {
                        as_exposure(label, lone_number(label, decimal, false)?)?
                    },
                ))
            })
        };
        let observed = display_order(self.variables).into_iter().filter(|&node| !self.variables[node].latent);
        Ok((
            observed.map(of_variable).collect::<Result<_>>()?,
            self.exposures.iter().map(of_exposure).collect::<Result<_>>()?,
        ))
    }

    /// The next rows, merged, from at most `lines` lines; `None` at the end. Rows with no value at all are left out.
    pub fn chunk(&self, stream: &mut dyn RowSource, memory: &mut Memory, lines: usize) -> Result<Option<Rows>> {
        let (mut record, mut row, mut rows) =
            (ByteRecord::new(), vec![MISSING; self.variables.len()], Rows::none(self.variables));
        while rows.len() < lines
            && let Some(place) = stream.next(&mut record)?
        {
            let count = self.read(&record, place, memory, &mut row)?;
            let count = if row.iter().all(|&code| code == MISSING) { 0 } else { count };
            rows.push(&row, count);
            if self.has_whole && count > 0 {
                memory.cases.push(&memory.measured, count);
            }
        }
        check_total(&rows.weights)?;
        Ok((rows.len() > 0).then(|| rows.merged()))
    }
}
