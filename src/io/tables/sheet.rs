//! Records from a workbook.

use std::io::Cursor;

use calamine::{Data, Reader};
use csv::ByteRecord;

use super::records::Records;
use crate::data::{TableOptions, find_name, quoted_list, suggestion};
use crate::error::Result;

pub(super) struct Sheet {
    cells: calamine::Range<Data>,
    next: usize,
}

impl Sheet {
    pub fn new(bytes: &[u8], options: &TableOptions) -> Result<Self> {
        let unreadable =
            |error| fault!(Input, "it is not a workbook that can be read ({error}); save it as xlsx, ods or CSV");
        let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(unreadable)?;
        let names = book.sheet_names();
        let listed = || names.iter().map(String::as_str);
        let by_number =
            |wanted: &str| wanted.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < names.len());
        let find = |wanted: &str| find_name(wanted, listed()).or_else(|| by_number(wanted));
        let usual = options.usual.dialect.sheet.as_deref().filter(|&usual| find(usual).is_some());
        if let Some(wanted) = options.sheet.as_deref().or(usual) {
            let unknown = || fault!(Settings, "there is no sheet '{wanted}'; {}", suggestion(wanted, listed()));
            let index = find(wanted).ok_or_else(unknown)?;
            return Ok(Self { cells: book.worksheet_range(&names[index]).map_err(unreadable)?, next: 0 });
        }
        let mut tables: Vec<(String, calamine::Range<Data>)> = book.worksheets();
        tables.retain(|(_, cells)| !cells.is_empty());
        // A cover or a note is a sheet too, but not a table.
        let is_table = |(_, cells): &(String, calamine::Range<Data>)| cells.height() > 1 && cells.width() > 1;
        if tables.iter().any(is_table) {
            tables.retain(is_table);
        }
        if tables.len() > 1 {
            let names = quoted_list(&Vec::from_iter(tables.iter().map(|(name, _)| name)), 12);
            return Err(fault!(Input, "it has several sheets with tables, {names}").remedy("sheet", "to choose one"));
        }
        Ok(Self { cells: tables.pop().map(|(_, cells)| cells).unwrap_or_default(), next: 0 })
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
                    text.trim_end_matches(" 00:00:00").to_owned()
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
