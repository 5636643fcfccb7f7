//! Paragraphs and tables.

use maud::{Markup, html};

use crate::report::page::{Block, Grid, legible};

pub(super) fn paragraph(text: &str) -> Markup {
    html! { p { (legible(text)) } }
}

/// A table, with a column of `pictures` before its last.
pub(super) fn table(grid: &Grid, pictures: &[Markup]) -> Markup {
    let classes = Vec::from_iter((0..grid.header.len()).map(|column| grid.is_numeric(column).then_some("number")));
    let text = |cell: &String| legible(&cell.replace(" -> ", "\u{a0}→\u{a0}").replace(" -- ", "\u{a0}—\u{a0}"));
    let has_picture = |column: usize| !pictures.is_empty() && column + 1 == classes.len();
    html! {
        div.scroll { table.wide[classes.len() > 3] {
            thead { tr { @for (column, cell) in grid.header.iter().enumerate() {
                @if has_picture(column) { th { span.unseen { "Picture" } } }
                th class=[classes[column]] { (text(cell)) }
            } } }
            tbody { @for (row, cells) in grid.rows.iter().enumerate() { tr { @for (column, cell) in cells.iter().enumerate() {
                @if has_picture(column) { td.picture { @if let Some(picture) = pictures.get(row) { (picture) } } }
                td class=[classes[column]] data-title=(text(&grid.header[column])) { (text(cell)) }
            } } } }
        } }
    }
}

pub(super) fn block(block: &Block) -> Markup {
    match block {
        Block::Heading(text) => html! { h3 { (legible(text)) } },
        Block::Paragraph(text) => paragraph(text),
        Block::Table(grid) => table(grid, &[]),
    }
}
