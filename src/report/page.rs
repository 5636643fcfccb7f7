//! A page of paragraphs and tables, and its text, Markdown, CSV and LaTeX forms.

use unicode_width::UnicodeWidthStr;

use super::csv_rows::RowWriter;
use crate::data::RowSink;

const WIDTH: usize = 110;
const NARROWEST_LAST_COLUMN: usize = 44;

/// How results are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// For a terminal.
    #[default]
    Text,
    /// For a script, with full precision.
    Json,
    /// The main table alone, with full precision.
    Csv,
    /// For a document.
    Markdown,
    /// The main table alone, as a `tabular`.
    Latex,
}

pub(super) struct Grid {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

pub(super) enum Block {
    Heading(String),
    Paragraph(String),
    Table(Grid),
}

/// Users' text with its control characters made visible, so that it cannot steer a terminal or break a row.
pub fn printable(text: &str) -> String {
    let visible = |letter: char| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() };
    text.chars().map(visible).collect()
}

/// Users' text without the characters that XML forbids. A template escapes the rest.
pub(super) fn legible(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "")
}

/// Users' text for XML, in content or in an attribute with double quotes.
pub(crate) fn escaped(text: &str) -> String {
    maud::html! { (legible(text)) }.into_string()
}

fn latex_escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{letter}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' | '>' | '|' => format!("${letter}$"),
        // After a line break these would be read as its options.
        '[' | '*' => format!("{{{letter}}}"),
        _ => letter.into(),
    };
    printable(text).chars().map(escape).collect::<String>().replace(" -$>$ ", " $\\to$ ")
}

/// Breaks a line after one of the `gaps`, where it would pass `width`.
fn wrapped(text: &str, gap: &str, width: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    for piece in text.split_inclusive(gap) {
        match lines.last_mut().filter(|line| line.is_empty() || line.width() + piece.trim_end().width() <= width) {
            Some(line) => line.push_str(piece),
            None => lines.push(piece.to_owned()),
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned()).collect()
}

fn markdown_escaped(text: &str) -> String {
    let text = printable(text).replace(" -> ", " → ").replace(" -- ", " — ");
    let escape = |letter: char| if "\\`*_[]<>|&~#$!".contains(letter) { format!("\\{letter}") } else { letter.into() };
    text.chars().map(escape).collect()
}

impl Grid {
    pub fn new<'a>(header: impl IntoIterator<Item = &'a str>) -> Self {
        Self { header: header.into_iter().map(str::to_owned).collect(), rows: Vec::new() }
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        let is_figure = |cell: &str| {
            cell.trim_start_matches(['<', '>']).replace(',', "").parse::<f64>().is_ok()
                || ["", "?", "n/a", "All", "required"].contains(&cell)
        };
        self.rows.iter().all(|row| is_figure(&row[column]))
    }

    fn text(&self) -> String {
        let shown = |row: &Vec<String>| row.iter().map(|cell| printable(cell)).collect();
        let lines: Vec<Vec<String>> = std::iter::once(&self.header).chain(&self.rows).map(shown).collect();
        let last = self.header.len() - 1;
        let widest = |column: usize| lines.iter().map(|row| row[column].width()).max().unwrap_or(0);
        let columns = Vec::from_iter((0..=last).map(|column| (widest(column), self.is_numeric(column))));
        let indent = 2 + columns[..last].iter().map(|(width, _)| width + 2).sum::<usize>();
        let line = |row: &Vec<String>| {
            let padded = |(cell, &(width, is_numeric)): (&String, &(usize, bool))| {
                let padding = " ".repeat(width - cell.width());
                if is_numeric { format!("  {padding}{cell}") } else { format!("  {cell}{padding}") }
            };
            let mut cells: Vec<String> = row.iter().zip(&columns).map(padded).collect();
            if !columns[last].1 {
                let pieces = wrapped(&row[last], ", ", WIDTH.saturating_sub(indent).max(NARROWEST_LAST_COLUMN));
                cells[last] = format!("  {}", pieces.join(&format!("\n{}", " ".repeat(indent))));
            }
            cells.concat().trim_end().to_owned()
        };
        lines.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    fn markdown(&self) -> String {
        let line = |row: &[String]| Vec::from_iter(row.iter().map(|cell| markdown_escaped(cell))).join(" | ");
        let rule = |column: usize| if self.is_numeric(column) { "---:|" } else { "---|" };
        let rules: String = (0..self.header.len()).map(rule).collect();
        let body: String = self.rows.iter().map(|row| format!("\n| {} |", line(row))).collect();
        format!("| {} |\n|{rules}{body}", line(&self.header))
    }

    fn latex(&self) -> String {
        let line = |row: &[String]| Vec::from_iter(row.iter().map(|cell| latex_escaped(cell))).join(" & ") + " \\\\\n";
        let alignment = |column: usize| match self.is_numeric(column) {
            true => "r",
            false if self.rows.iter().any(|row| row[column].len() > 36) => "p{0.36\\linewidth}",
            false => "l",
        };
        let columns: String = (0..self.header.len()).map(alignment).collect();
        let (head, body) = (line(&self.header), String::from_iter(self.rows.iter().map(|row| line(row))));
        format!("\\begin{{tabular}}{{{columns}}}\n\\hline\n{head}\\hline\n{body}\\hline\n\\end{{tabular}}\n")
    }

    pub fn csv(&self) -> String {
        let rows = std::iter::once(&self.header).chain(&self.rows).flat_map(|row| RowWriter::of_row(row).into_bytes());
        String::from_utf8_lossy(&rows.collect::<Vec<u8>>()).into_owned()
    }
}

pub(super) trait Json {
    fn json(&self) -> serde_json::Value;
}

/// Something that can be written in every [`Format`].
pub(super) trait Page: Json {
    fn blocks(&self) -> Vec<Block>;
    fn csv(&self) -> Grid;

    fn render(&self, format: Format) -> String {
        let block = |block: &Block| match (block, format == Format::Markdown) {
            (Block::Heading(text), true) => format!("## {}\n\n", markdown_escaped(text)),
            (Block::Heading(text), false) => format!("{}\n", printable(text)),
            (Block::Paragraph(text), true) => format!("{}\n\n", markdown_escaped(text)),
            (Block::Paragraph(text), false) => format!("{}\n\n", wrapped(&printable(text), " ", WIDTH).join("\n")),
            (Block::Table(grid), true) => format!("{}\n\n", grid.markdown()),
            (Block::Table(grid), false) => format!("{}\n\n", grid.text()),
        };
        let latex = |block: &Block| if let Block::Table(grid) = block { Some(grid.latex()) } else { None };
        match format {
            Format::Json => format!("{:#}\n", self.json()),
            Format::Csv => self.csv().csv(),
            Format::Latex => self.blocks().iter().find_map(latex).unwrap_or_default(),
            Format::Text | Format::Markdown => {
                format!("{}\n", String::from_iter(self.blocks().iter().map(block)).trim_end())
            }
        }
    }
}
