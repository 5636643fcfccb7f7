//! Records from a workbook.

use std::io::Cursor;

use calamine::{Data, Reader, SheetVisible, Sheets};
use csv::ByteRecord;

use super::records::Records;
use crate::data::{TableOptions, find_name, quoted_list, suggestion};
use crate::error::{Error, Result};

pub(super) struct Sheet {
    cells: calamine::Range<Data>,
    next: usize,
}

type Book<'a> = Sheets<Cursor<&'a [u8]>>;

fn not_a_book(error: calamine::Error) -> Error {
    fault!(
        Input,
        "it is a zip archive or an Office file, but not a workbook that can be read ({error}); unpack it, or save it as xlsx, ods or CSV"
    )
}

impl Sheet {
    /// The cells that a person sees: a cell that is merged down several rows holds in each of them.
    fn of(book: &mut Book, name: &str, mut cells: calamine::Range<Data>) -> Result<Self> {
        let formulas = book.worksheet_formula(name).unwrap_or_default();
        let (top, left) = formulas.start().unwrap_or_default();
        let mut places = formulas.used_cells().map(|(row, column, _)| (top + row as u32, left + column as u32));
        if let Some((row, column)) =
            places.find(|&place| cells.get_value(place).is_none_or(|cell| *cell == Data::Empty))
        {
            bail!(
                Input,
                "row {}, column {} has a formula with no saved value; open the workbook in a spreadsheet program, and save it",
                row + 1,
                column + 1
            );
        }
        let merged = match book {
            Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(name).ok(),
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(name).ok(),
            Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(name).ok(),
            Sheets::Ods(_) => None,
        };
        for calamine::Dimensions { start, end } in merged.unwrap_or_default() {
            if let (Some(value), Some((last, _))) = (cells.get_value(start).cloned(), cells.end()) {
                (start.0..=end.0.min(last)).for_each(|row| cells.set_value((row, start.1), value.clone()));
            }
        }
        Ok(Self { cells, next: 0 })
    }
    pub fn new(bytes: &[u8], options: &TableOptions) -> Result<Self> {
        let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(not_a_book)?;
        let names = book.sheet_names();
        let listed = || names.iter().map(String::as_str);
        let by_number =
            |wanted: &str| wanted.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < names.len());
        let find = |wanted: &str| find_name(wanted, listed()).or_else(|| by_number(wanted));
        let usual = options.usual.dialect.sheet.as_deref().filter(|&usual| find(usual).is_some());
        if let Some(wanted) = options.sheet.as_deref().or(usual) {
            let unknown = || fault!(Settings, "there is no sheet '{wanted}'; {}", suggestion(wanted, listed()));
            let index = find(wanted).ok_or_else(unknown)?;
            let cells = book.worksheet_range(&names[index]).map_err(not_a_book)?;
            return Self::of(&mut book, &names[index], cells);
        }
        let mut tables: Vec<(String, calamine::Range<Data>)> = book.worksheets();
        let is_hidden = |name: &str| {
            book.sheets_metadata().iter().any(|sheet| sheet.name == name && sheet.visible != SheetVisible::Visible)
        };
        tables.retain(|(name, cells)| !cells.is_empty() && !is_hidden(name));
        // A cover or a note is a sheet too, but not a table.
        let is_table = |(_, cells): &(String, calamine::Range<Data>)| cells.height() > 1 && cells.width() > 1;
        if tables.iter().any(is_table) {
            tables.retain(is_table);
        }
        if tables.len() > 1 {
            let names = quoted_list(&Vec::from_iter(tables.iter().map(|(name, _)| name)), 12);
            return Err(fault!(Input, "it has several sheets with tables, {names}").remedy("sheet", "to choose one"));
        }
        let (name, cells) = tables.pop().unwrap_or_default();
        Self::of(&mut book, &name, cells)
    }
}

impl Records for Sheet {
    fn next(&mut self, record: &mut ByteRecord) -> Result<Option<u64>> {
        if self.next >= self.cells.height() {
            return Ok(None);
        }
        record.clear();
        for cell in &self.cells[self.next] {
            let text = match cell {
                Data::DateTime(time) if time.is_datetime() => {
                    let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
                    let text = format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}");
                    if time.as_f64() < 1.0 {
                        text[text.len() - 8..].to_owned()
                    } else {
                        text.trim_end_matches(" 00:00:00").to_owned()
                    }
                }
                Data::Error(_) => String::new(),
                other => other.to_string(),
            };
            record.push_field(text.as_bytes());
        }
        self.next += 1;
        Ok(Some(self.next as u64 + self.cells.start().map_or(0, |start| u64::from(start.0))))
    }
}
