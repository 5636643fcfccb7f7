//! A table as typed, with each column's distinct cells stored once.

use csv::ByteRecord;

use super::cell;
use super::cell_map::{Cell, CellMap};
use super::records::{Place, RowSource, as_text};
use super::typed::Typed;
use crate::error::{Error, Result};
use crate::math::tally;

/// One byte for each row until a column has more distinct cells than that holds.
enum Codes {
    Narrow(Vec<u8>),
    Wide(Vec<u32>),
}

pub(crate) struct RawColumn {
    pub name: String,
    pub typed: Typed,
    /// The distinct cells as typed, in order of first appearance.
    pub cells: Vec<Box<str>>,
    codes: Codes,
}

impl RawColumn {
    #[inline]
    fn push(&mut self, code: u32) {
        match (&mut self.codes, u8::try_from(code)) {
            (Codes::Narrow(codes), Ok(code)) => codes.push(code),
            (Codes::Wide(codes), _) => codes.push(code),
            (Codes::Narrow(codes), Err(_)) => {
                self.codes = Codes::Wide(codes.iter().map(|&code| code.into()).chain([code]).collect())
            }
        }
    }

    pub fn code(&self, row: usize) -> usize {
        match &self.codes {
            Codes::Narrow(codes) => codes[row].into(),
            Codes::Wide(codes) => codes[row] as usize,
        }
    }

    pub fn label(&self, code: usize) -> &str {
        cell::label(&self.cells[code])
    }

    /// Each row's entry in a table indexed by code.
    pub fn mapped<T: Copy>(&self, by_code: &[T]) -> Vec<T> {
        match &self.codes {
            Codes::Narrow(codes) => codes.iter().map(|&code| by_code[usize::from(code)]).collect(),
            Codes::Wide(codes) => codes.iter().map(|&code| by_code[code as usize]).collect(),
        }
    }

    /// The summed weight of the rows with each code.
    pub fn totals(&self, weights: &[u64]) -> Vec<u64> {
        match &self.codes {
            Codes::Narrow(codes) => tally(codes, weights, self.cells.len()),
            Codes::Wide(codes) => tally(codes, weights, self.cells.len()),
        }
    }
}

/// A variable's column, and the state of each of that column's distinct cells.
pub(crate) struct Coding {
    pub column: usize,
    pub states: Vec<u16>,
    /// For a measurement or a count, the value of each.
    pub values: Vec<f64>,
}

pub(crate) struct Raw {
    pub columns: Vec<RawColumn>,
    pub rows: usize,
    pub files: Vec<String>,
    /// The rows at which lines stop following one another, and where they are.
    jumps: Vec<(usize, Place)>,
    /// The rows whose cells are all empty.
    pub blank: Vec<usize>,
    pub is_tidy: bool,
}

impl Raw {
    pub fn read(stream: &mut dyn RowSource) -> Result<Self> {
        let column = |name: &String| RawColumn {
            name: name.clone(),
            typed: Typed::Unknown,
            cells: Vec::new(),
            codes: Codes::Narrow(Vec::new()),
        };
        let mut raw = Self {
            columns: stream.header().iter().map(column).collect(),
            rows: 0,
            files: stream.files(),
            jumps: Vec::new(),
            blank: Vec::new(),
            is_tidy: stream.is_tidy(),
        };
        let mut known: Vec<CellMap<u32>> = raw.columns.iter().map(|_| CellMap::default()).collect();
        let (mut record, mut expected) = (ByteRecord::new(), Place::default());
        while let Some(place) = stream.next(&mut record)? {
            for (index, (column, known)) in raw.columns.iter_mut().zip(&mut known).enumerate() {
                let cell = Cell::of(&record, index);
                let code = known.get(cell).unwrap_or_else(|| {
                    column.cells.push(as_text(cell.text).into());
                    known.insert(cell, column.cells.len() as u32 - 1)
                });
                column.push(code);
            }
            raw.blank.extend(record.as_slice().trim_ascii().is_empty().then_some(raw.rows));
            raw.jumps.extend((place != expected).then_some((raw.rows, place)));
            (raw.rows, expected) = (raw.rows + 1, Place { line: place.line + 1, ..place });
            if raw.rows == u32::MAX as usize {
                return Err(fault!(TooLarge, "the table has more than {} lines", u32::MAX)
                    .remedy("count_column", "on counts of its identical rows"));
            }
        }
        raw.columns.iter_mut().enumerate().for_each(|(index, column)| column.typed = stream.typed(index));
        Ok(raw)
    }

    pub fn add_blank_column(&mut self, name: &str) {
        self.columns.push(RawColumn {
            name: name.into(),
            typed: Typed::Unknown,
            cells: vec!["".into()],
            codes: Codes::Narrow(vec![0; self.rows]),
        });
    }

    pub fn place(&self, row: usize) -> Place {
        let (start, place) = self.jumps[self.jumps.partition_point(|jump| jump.0 <= row) - 1];
        Place { line: place.line + (row - start) as u64, ..place }
    }

    /// `file, line 7`.
    pub fn locate(&self, row: usize) -> String {
        let place = self.place(row);
        format!("{}, line {}", self.files[place.part], place.line)
    }

    /// An error about the first row that counts and has this cell.
    pub fn error_at(&self, column: &RawColumn, code: usize, weights: &[u64], error: Error) -> Error {
        let row = (0..self.rows).find(|&row| weights[row] > 0 && column.code(row) == code).unwrap_or(0);
        error.at(format!("{}, column '{}'", self.locate(row), column.name))
    }
}
