//! Reads XMLBIF, version 0.3.

use roxmltree::{Document, Node, ParsingOptions};

use super::network_file::{GivenTable, assemble, checked_cells};
use crate::data::{Variable, find_variable, label, parse_number};
use crate::error::Result;
use crate::inference::Network;

fn is_named(node: &Node, tag: &str) -> bool {
    node.tag_name().name().eq_ignore_ascii_case(tag)
}

/// The text of each child with this tag, without any comments in it.
fn texts(parent: Node, tag: &str) -> Vec<String> {
    let text = |node: Node| String::from_iter(node.children().filter(Node::is_text).filter_map(|part| part.text()));
    parent.children().filter(|node| is_named(node, tag)).map(|node| text(node).trim().to_owned()).collect()
}

pub(super) fn parse(text: &str) -> Result<Network> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text.trim_start(), options)
        .map_err(|error| fault!(Input, "it is not well-formed XML: {error}"))?;
    let variable = |node: Node| {
        Variable::new(
            texts(node, "name").concat(),
            texts(node, "outcome").iter().map(|state| if state.starts_with("'(") { label(state) } else { state }),
        )
    };
    let elements = |tag: &'static str| document.descendants().filter(move |node| is_named(node, tag));
    let variables: Vec<Variable> = elements("variable").map(variable).collect();
    Variable::check_all(&variables).map_err(|error| error.at("as XMLBIF"))?;
    let mut tables: Vec<Option<GivenTable>> = variables.iter().map(|_| None).collect();
    for node in elements("definition") {
        let mut read = || {
            let child = find_variable(&variables, &texts(node, "for").concat())?;
            let parents: Vec<usize> =
                texts(node, "given").iter().map(|name| find_variable(&variables, name)).collect::<Result<_>>()?;
            checked_cells(&variables, child, &parents)?;
            let number = |word: &str| parse_number(word).ok_or_else(|| fault!(Input, "'{word}' is not a probability"));
            let values = texts(node, "table").join(" ").split_whitespace().map(number).collect::<Result<_>>()?;
            let repeated = tables[child].replace(GivenTable { parents, values });
            repeated.map_or(Ok(()), |_| Err(fault!(Input, "'{}' has two tables", variables[child].name)))
        };
        read().map_err(|error| error.at(format!("line {}", document.text_pos_at(node.range().start).row)))?;
    }
    assemble(variables, tables)
}
