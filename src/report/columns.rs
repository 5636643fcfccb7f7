//! How a table was read: the full account, and the short form.

use super::figures::{counted, grouped};
use super::page::{Block, Format, Grid, Page};
use crate::data::{Column, Description, Kind};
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
        let is_left_out = |column: &&Column| {
            !column.used && !matches!(column.kind, Kind::Count | Kind::Exposure | Kind::Weight | Kind::Intervened)
        };
        let left_out: Vec<String> = self
            .columns
            .iter()
            .filter(is_left_out)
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

    /// Each column's kind, states, missing cells and fate.
    pub fn to_format(&self, format: Format) -> String {
        self.render(format)
    }

    pub(super) fn grid(&self) -> Grid {
        let mut grid = Grid::new(["Column", "Kind", "Distinct", "Missing", "Fate", "States"]);
        let row = |column: &Column| {
            vec![
                column.name.clone(),
                column.kind_name().into(),
                grouped(column.distinct as u64),
                grouped(column.missing),
                column.fate(),
                if column.whole { String::new() } else { some_of(column.states.clone(), ", ") },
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
        let mut grid = Grid::new(["column", "kind", "distinct", "missing", "fate", "states"]);
        let row = |column: &Column| {
            vec![
                column.name.clone(),
                column.kind_name().into(),
                column.distinct.to_string(),
                column.missing.to_string(),
                column.fate(),
                column.states.join("; "),
            ]
        };
        grid.rows = self.columns.iter().map(row).collect();
        grid
    }
}
