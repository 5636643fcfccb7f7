//! How a table was read: the full account, and the short form.

use super::figures::{counted, grouped};
use super::page::{Block, Format, Grid, Page};
use crate::data::{Bins, Column, Description, Kind, TableOptions, format_number, parse_number};
use crate::error::Setting;

const MOST_NAMED: usize = 8;

fn some_of(items: Vec<String>, separator: &str) -> String {
    let more = if items.len() > MOST_NAMED { format!(" and {} more", items.len() - MOST_NAMED) } else { String::new() };
    items[..items.len().min(MOST_NAMED)].join(separator) + &more
}

impl Column {
    fn kind_name(&self) -> &'static str {
        let noun = self.kind.noun();
        ["a ", "an ", "the "].iter().find_map(|article| noun.strip_prefix(article)).unwrap_or(noun)
    }

    fn is_left_out(&self) -> bool {
        !self.used && !matches!(self.kind, Kind::Count | Kind::Exposure | Kind::Weight | Kind::Intervened)
    }

    fn range_text(&self) -> String {
        Vec::from_iter(self.range.iter().map(|&end| format_number(end))).join(" to ")
    }

    /// The entry of a study's `type` that declares what it is.
    fn declaration(&self) -> Option<String> {
        let kind = match self.kind {
            Kind::Category if self.used && self.distinct > 1 => "category",
            Kind::Ordinal
                if self.states.iter().all(|state| parse_number(state).is_none() && !state.contains(['<', '='])) =>
            {
                &self.states.join("<")
            }
            Kind::Ordinal => "ordinal",
            Kind::Measurement => "measurement",
            Kind::Events => "count",
            _ => return None,
        };
        Some(format!("{}={kind}", self.name))
    }

    pub(super) fn fate(&self) -> String {
        match self.kind {
            Kind::Count | Kind::Weight => "weights the rows".into(),
            Kind::Intervened => "names what was set".into(),
            Kind::Exposure => "divides a count".into(),
            _ if self.whole => "left whole".into(),
            Kind::Measurement | Kind::Events => format!("cut into {}", counted(self.states.len() as u64, "bin")),
            _ if self.used => "used".into(),
            _ => "left out".into(),
        }
    }
}

impl Description {
    fn first_line(&self) -> String {
        let files = if self.files.len() > 2 { format!("{} files", self.files.len()) } else { self.files.join(" and ") };
        let counts = self
            .columns
            .iter()
            .find(|column| column.kind == Kind::Count)
            .map(|column| format!(" (counted in '{}')", column.name))
            .unwrap_or_default();
        let latent: Vec<String> = self
            .columns
            .iter()
            .filter(|column| column.kind == Kind::Latent)
            .map(|column| format!("'{}'", column.name))
            .collect();
        let latent =
            if latent.is_empty() { String::new() } else { format!(" ({} never observed)", some_of(latent, ", ")) };
        let missing = if self.missing_cells == 0 {
            "no missing cells".into()
        } else {
            counted(self.missing_cells, "missing cell")
        };
        let variables = counted(self.columns.iter().filter(|column| column.used).count() as u64, "variable");
        format!("Read {files}: {}{counts}, {variables}{latent}, {missing}.", counted(self.rows, "row"))
    }

    /// A few sentences on how the table was read.
    pub fn summary(&self) -> String {
        let left_out: Vec<String> = self
            .columns
            .iter()
            .filter(|column| column.is_left_out())
            .map(|column| format!("{} ({})", column.name, column.kind_name()))
            .collect();
        let cut: Vec<String> = self
            .columns
            .iter()
            .filter(|column| !column.whole && matches!(column.kind, Kind::Measurement | Kind::Events))
            .map(|column| format!("{} ({})", column.name, column.states.join(", ")))
            .collect();
        let mut sentences = vec![self.first_line()];
        sentences.extend(
            (!left_out.is_empty())
                .then(|| format!("Left out {}; {} uses a column anyway.", some_of(left_out, ", "), Setting("keep"))),
        );
        sentences.extend(
            (!cut.is_empty())
                .then(|| format!("Cut into bins: {}; {} changes them.", some_of(cut, ", "), Setting("bins"))),
        );
        sentences.extend(self.notes.iter().take(MOST_NAMED).cloned());
        sentences.join(" ")
    }

    /// A study file that reads the table in this way again, with each column's kind on a line of its own.
    pub fn to_study(&self, options: &TableOptions) -> String {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let mut text =
            String::from("# A kind is category, ordinal, measurement, count, or states in order as low<mid<high.\n");
        let named =
            |kind: Kind| self.columns.iter().find(|column| column.kind == kind).map(|column| column.name.clone());
        let TableOptions { separator, encoding, sheet, .. } = options.clone();
        let decimal = options.decimal.map(|mark| format!("{mark:?}").to_lowercase());
        for (key, value) in [
            ("count-column", named(Kind::Count)),
            ("weights", named(Kind::Weight)),
            ("intervened", named(Kind::Intervened)),
            ("separator", separator),
            ("encoding", encoding),
            ("sheet", sheet),
            ("decimal", decimal),
        ] {
            text.extend(value.map(|value| format!("{key} = {}\n", quoted(&value))));
        }
        text.extend(options.header.map(|header| format!("header = {header}\n")));
        let plain = |entries: &[String]| Vec::from_iter(entries.iter().map(|entry| (entry.clone(), "")));
        let types = self.columns.iter().filter_map(|column| Some((column.declaration()?, column.reason.as_str())));
        let left_out = self
            .columns
            .iter()
            .filter(|column| column.is_left_out())
            .map(|column| (column.name.clone(), column.kind_name()));
        let bins =
            options.bins.iter().filter_map(|(name, bins)| Some((name.as_ref()?, bins))).map(
                |(name, bins)| match bins {
                    Bins::Count(count) => format!("{} = {count}", quoted(name)),
                    Bins::Cuts(cuts) => format!("{} = {cuts:?}", quoted(name)),
                },
            );
        text.extend(bins.map(|entry| format!("bins.{entry}\n")));
        for (key, entries) in [
            ("missing", plain(&options.missing)),
            ("blank-as-state", plain(&options.blank_as_state)),
            ("exposure", plain(&options.exposures)),
            ("type", types.collect()),
            ("drop", left_out.collect()),
        ] {
            let line = |(entry, why): &(String, &str)| {
                format!("    {},{}{why}\n", quoted(entry), if why.is_empty() { "" } else { " # " })
            };
            text.extend(
                (!entries.is_empty()).then(|| format!("{key} = [\n{}]\n", String::from_iter(entries.iter().map(line)))),
            );
        }
        text
    }

    /// Each column's kind, states, missing cells and fate.
    pub fn to_format(&self, format: Format) -> String {
        self.render(format)
    }

    pub(super) fn grid(&self) -> Grid {
        let mut grid = Grid::new(["Column", "Kind", "Distinct", "Missing", "Fate", "Why", "States or range"]);
        let row = |column: &Column| {
            vec![
                column.name.clone(),
                column.kind_name().into(),
                grouped(column.distinct as u64),
                grouped(column.missing),
                column.fate(),
                column.reason.clone(),
                if column.whole { column.range_text() } else { some_of(column.states.clone(), ", ") },
            ]
        };
        grid.rows = self.columns.iter().map(row).collect();
        grid
    }
}

impl Page for Description {
    fn blocks(&self) -> Vec<Block> {
        [Block::Paragraph(self.first_line()), Block::Table(self.grid())]
            .into_iter()
            .chain(self.notes.iter().cloned().map(Block::Paragraph))
            .collect()
    }

    fn csv(&self) -> Grid {
        let mut grid = Grid::new(["column", "kind", "distinct", "missing", "fate", "states", "range", "reason"]);
        let row = |column: &Column| {
            vec![
                column.name.clone(),
                column.kind_name().into(),
                column.distinct.to_string(),
                column.missing.to_string(),
                column.fate(),
                column.states.join("; "),
                column.range_text(),
                column.reason.clone(),
            ]
        };
        grid.rows = self.columns.iter().map(row).collect();
        grid
    }
}
