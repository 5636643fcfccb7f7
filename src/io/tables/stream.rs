//! The rows of one table, from one file or many, each with exactly the header's cells.

use std::collections::VecDeque;
use std::path::Path;

use csv::ByteRecord;

use super::formats::open_records;
use super::layout;
use super::layout::Layout;
use super::parts::{Part, list_parts};
use super::records::Records;
use crate::data::{
    Decimal, MOST_VARIABLES, Place, RowSource, TableOptions, Typed, Variable, as_text, label, match_names, quoted_list,
    shown_decimal,
};
use crate::error::Result;
use crate::io::text::name_of;

/// The longest cell, in bytes.
pub const MOST_CELL_BYTES: usize = 1 << 20;
/// The layout is found from at most this many records, and about this many cells.
const HEAD_RECORDS: usize = 500;
const HEAD_CELLS: usize = 100_000;
const MOST_COLUMNS: usize = 2 * MOST_VARIABLES;

pub(crate) struct RowStream {
    options: TableOptions,
    expected: Vec<String>,
    parts: Vec<Part>,
    records: Box<dyn Records>,
    head: VecDeque<(u64, ByteRecord)>,
    /// The current file's own header, and where each column of the table is in its records.
    own_header: ByteRecord,
    order: Vec<usize>,
    place: Place,
    spare: ByteRecord,
    pub header: Vec<String>,
    pub has_header: bool,
    pub notes: Vec<String>,
    pub repeated_headers: u64,
}

impl RowStream {
    /// `expected` are column names that help to recognise a header.
    pub fn open(paths: &[impl AsRef<Path>], options: &TableOptions, expected: Vec<String>) -> Result<Self> {
        let mut parts = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            let before = parts.len();
            list_parts(path, &[], 0, &mut parts)?;
            if parts.len() == before {
                bail!(Input, "{}: the folder holds no tables", path.display());
            }
        }
        let first = &parts.first().ok_or_else(|| fault!(Input, "no table was given"))?.path;
        let records = open_records(first, options).map_err(|error| error.at(name_of(first)))?;
        let (head, own_header, order, place, spare, header, notes) = Default::default();
        let mut stream = Self {
            options: options.clone(),
            expected,
            parts,
            records,
            head,
            own_header,
            order,
            place,
            spare,
            header,
            has_header: true,
            repeated_headers: 0,
            notes,
        };
        stream.begin_part().map_err(|error| error.at(stream.file(0)))?;
        Ok(stream)
    }

    /// New rows for these variables.
    pub fn of_variables(paths: &[impl AsRef<Path>], options: &TableOptions, variables: &[Variable]) -> Result<Self> {
        Self::open(paths, options, variables.iter().map(|variable| variable.name.clone()).collect())
    }

    pub fn file(&self, part: usize) -> String {
        name_of(&self.parts[part].path)
    }

    pub fn separator(&self) -> Option<u8> {
        self.records.separator()
    }

    fn read(&mut self, record: &mut ByteRecord) -> Result<Option<u64>> {
        let Some(line) = self.records.next(record)? else { return Ok(None) };
        let encoding = || self.options.encoding();
        let is_intact = |text: &str| encoding().is_none() || !text.contains('\u{fffd}');
        if !record.as_slice().is_ascii() && !record.iter().all(|cell| str::from_utf8(cell).is_ok_and(is_intact)) {
            let error = fault!(Input, "line {line} is not valid {}", encoding().unwrap_or("UTF-8"));
            return Err(error.remedy("encoding", "windows-1252, or whatever the file's is"));
        } else if record.as_slice().len() > MOST_CELL_BYTES && record.iter().any(|cell| cell.len() > MOST_CELL_BYTES) {
            let mend = "look for a quote that is never closed";
            bail!(TooLarge, "line {line} has a cell longer than the limit of {MOST_CELL_BYTES} bytes; {mend}");
        } else if record.len() > MOST_COLUMNS && record.iter().skip(MOST_COLUMNS).any(|cell| !cell.is_empty()) {
            bail!(TooLarge, "line {line} has {} columns, and the limit is {MOST_COLUMNS}", record.len());
        }
        Ok(Some(line))
    }

    /// New rows for a table that had no header have none either, unless they show its columns' names.
    fn usual_header(&self, head: &[Vec<String>]) -> Option<bool> {
        let is_named = |row: &Vec<String>| row.iter().any(|cell| self.expected.contains(cell));
        (self.options.usual.dialect.has_header == Some(false)).then(|| head.iter().any(is_named))
    }

    /// Reads the first records of a file, and leaves them in `head` without the titles.
    fn read_head(&mut self) -> Result<Layout> {
        let (mut record, mut cells) = (ByteRecord::new(), 0);
        while self.head.len() < HEAD_RECORDS
            && (cells < HEAD_CELLS || self.head.len() < 40)
            && let Some(line) = self.read(&mut record)?
        {
            cells += record.len();
            self.head.push_back((line, record.clone()));
        }
        let labels_of = |record: &ByteRecord| record.iter().map(|text| label(as_text(text)).to_owned()).collect();
        let labels: Vec<Vec<String>> = self.head.iter().map(|(_, record)| labels_of(record)).collect();
        if self.records.types().is_some() {
            let (header, width) = (labels.first().cloned(), labels[0].len());
            return Ok(Layout { titles: 0, header, more_headers: 0, width, may_repeat: false });
        }
        let lines: Vec<u64> = self.head.iter().map(|&(line, _)| line).collect();
        let usual = if self.place.part == 0 { self.usual_header(&labels) } else { (!self.has_header).then_some(false) };
        let layout = layout::find(&labels, &lines, self.options.header.or(usual), &self.expected)?;
        if let Some(last) = (0..layout.titles).rfind(|&title| labels[title].iter().any(|cell| !cell.is_empty())) {
            self.notes.push(format!("Skipped the title above the table, down to line {}.", lines[last]));
        }
        self.head.drain(..layout.titles);
        Ok(layout)
    }

    fn begin_part(&mut self) -> Result<()> {
        let Layout { header, more_headers, width, may_repeat, .. } = self.read_head()?;
        let has_header = header.is_some();
        self.place.line = self.head.front().map_or(0, |(line, _)| line - u64::from(!has_header));
        let own_header = self.head.pop_front_if(|_| has_header).filter(|_| may_repeat);
        self.head.drain(..more_headers);
        self.own_header = own_header.map(|(_, record)| record).unwrap_or_default();
        let mut names = header.unwrap_or_else(|| (1..=width).map(|number| format!("V{number}")).collect());
        self.parts[self.place.part].constants.retain(|(column, _)| !names.contains(column));
        names.extend(self.parts[self.place.part].constants.iter().map(|(column, _)| column.clone()));
        if self.place.part == 0 {
            (self.has_header, self.header) = (has_header, names.clone());
            self.expected.extend(names.iter().filter(|_| has_header).cloned());
        }

        let order = if names == self.header || !has_header {
            Some((0..names.len()).collect())
        } else {
            match_names(&self.header, &names)?.into_iter().collect()
        };
        self.order = order.filter(|_| names.len() == self.header.len()).ok_or_else(|| {
            let (own, usual, first) = (quoted_list(&names, 8), quoted_list(&self.header, 8), self.file(0));
            let rule = "files read together need the same columns";
            fault!(Input, "its columns are {own}, but those of {first} are {usual}; {rule}")
        })?;
        Ok(())
    }

    fn next_record(&mut self, record: &mut ByteRecord) -> Result<Option<u64>> {
        let Some((line, saved)) = self.head.pop_front() else { return self.read(record) };
        *record = saved;
        Ok(Some(line))
    }

    fn next_in_part(&mut self, record: &mut ByteRecord) -> Result<bool> {
        let width = self.order.len() - self.parts[self.place.part].constants.len();
        loop {
            let Some(line) = self.next_record(record)? else { return Ok(false) };
            self.place.line += 1;
            if width == 1 && line > self.place.line && self.records.separator().is_some() {
                self.head.push_front((line, std::mem::replace(record, vec![""].into())));
                return Ok(self.rearrange(record));
            }
            self.place.line =
                line + if width == 1 { memchr::memchr_iter(b'\n', record.as_slice()).count() as u64 } else { 0 };
            let is_blank = |cell: &[u8]| label(as_text(cell)).is_empty();
            if width > 1 && record.as_slice() == self.own_header.as_slice() && *record == self.own_header {
                self.repeated_headers += 1;
            } else if record.len() >= width && record.iter().skip(width).all(is_blank) {
                record.truncate(width);
                return Ok(self.rearrange(record));
            } else if !record.iter().all(|cell| is_blank(cell) || cell == b"\x1a") {
                let mend = if record.len() > width {
                    "put quotes around any cell that holds the separator"
                } else {
                    "add the cells that are left out, or delete the line"
                };
                let cells = format!("{} cell{}", record.len(), if record.len() == 1 { "" } else { "s" });
                bail!(Input, "line {line} has {cells}, but the table has {width} columns; {mend}");
            }
        }
    }

    fn rearrange(&mut self, record: &mut ByteRecord) -> bool {
        self.parts[self.place.part].constants.iter().for_each(|(_, value)| record.push_field(value.as_bytes()));
        if self.place.part > 0 && !self.order.is_sorted() {
            self.spare.clear();
            self.spare.extend(self.order.iter().map(|&column| &record[column]));
            std::mem::swap(record, &mut self.spare);
        }
        true
    }
}

impl RowSource for RowStream {
    fn header(&self) -> &[String] {
        &self.header
    }

    fn files(&self) -> Vec<String> {
        (0..self.parts.len()).map(|part| self.file(part)).collect()
    }

    fn typed(&self, column: usize) -> Typed {
        self.records.types().and_then(|types| types.get(self.order[column]).cloned()).unwrap_or_default()
    }

    fn decimal(&self, column: usize) -> Option<Decimal> {
        if self.typed(column) == Typed::Number {
            return Some(Decimal::Point);
        }
        shown_decimal(self.head.iter().filter_map(|(_, record)| record.get(column)).map(|text| label(as_text(text))))
    }

    fn next(&mut self, record: &mut ByteRecord) -> Result<Option<Place>> {
        loop {
            match self.next_in_part(record).map_err(|error| error.at(self.file(self.place.part)))? {
                true => return Ok(Some(self.place)),
                false if self.place.part + 1 == self.parts.len() => return Ok(None),
                false => self.place.part += 1,
            }
            let opened = open_records(&self.parts[self.place.part].path, &self.options);
            self.records = opened.map_err(|error| error.at(self.file(self.place.part)))?;
            self.begin_part().map_err(|error| error.at(self.file(self.place.part)))?;
        }
    }
}
