//! Writers of the formats that hold a graph alone. Nodes are numbered, and names appear only as escaped labels.

use super::{ExportFormat, XML_HEAD};
use crate::data::display_order;
use crate::report::{Edge, Picture, escaped, printable};

fn lines(
    picture: &Picture,
    node: impl Fn(usize, &str) -> String,
    edge: impl Fn(usize, usize, &Edge) -> String,
) -> String {
    let variables = picture.variables;
    let number = |index: usize| variables[index].position;
    let nodes = display_order(variables).into_iter().map(|index| node(number(index), &variables[index].name));
    let edges = picture.edges.iter().map(|own| edge(number(own.from), number(own.to), own));
    nodes.chain(edges).map(|line| format!("  {line}\n")).collect()
}

fn dot(picture: &Picture) -> String {
    // Graphviz expands backslashes and HTML entities inside a label.
    let node = |number: usize, name: &str| {
        let label = printable(name).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        format!("n{number} [label=\"{label}\"];")
    };
    let edge = |from: usize, to: usize, edge: &Edge| {
        let weight = |share: f64| format!(", label=\"{share:.2}\", penwidth={:.2}", 0.5 + 2.5 * share);
        let weight = edge.probability.map(weight).unwrap_or_default();
        format!("n{from} -> n{to} [dir={}{weight}];", if edge.is_directed { "forward" } else { "none" })
    };
    format!("digraph manydags {{\n  node [shape=box, style=rounded];\n{}}}\n", lines(picture, node, edge))
}

fn graphml(picture: &Picture) -> String {
    let node = |number, name: &str| format!(r#"<node id="n{number}"><data key="name">{}</data></node>"#, escaped(name));
    // Most readers refuse a mixture of directed and undirected edges, so that is an attribute.
    let edge = |from: usize, to: usize, edge: &Edge| {
        let oriented = format!("<data key=\"oriented\">{}</data>", edge.is_directed);
        let share = edge.probability.map(|share| format!("<data key=\"probability\">{share}</data>"));
        format!("<edge source=\"n{from}\" target=\"n{to}\">{oriented}{}</edge>", share.unwrap_or_default())
    };
    let key = |name, owner, kind| format!(r#"<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>"#);
    let keys =
        [key("name", "node", "string"), key("oriented", "edge", "boolean"), key("probability", "edge", "double")];
    let head = format!("{XML_HEAD}<graphml xmlns=\"http://graphml.graphdrawing.org/xmlns\">\n{}\n", keys.join("\n"));
    format!("{head}<graph edgedefault=\"directed\">\n{}</graph>\n</graphml>\n", lines(picture, node, edge))
}

fn mermaid(picture: &Picture) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || letter == ' ';
    let safe = |letter: char| if is_plain(letter) { letter.to_string() } else { format!("#{};", letter as u32) };
    let node = |number, name: &str| format!("n{number}[\"{}\"]", String::from_iter(printable(name).chars().map(safe)));
    let edge = |from: usize, to: usize, edge: &Edge| {
        let share = edge.probability.map(|share| format!("|{share:.2}|")).unwrap_or_default();
        format!("n{from} {}{share} n{to}", if edge.is_directed { "-->" } else { "---" })
    };
    format!("flowchart TD\n{}", lines(picture, node, edge))
}

/// `None` for a format that needs a DAG.
pub(super) fn write(picture: &Picture, format: ExportFormat) -> Option<String> {
    match format {
        ExportFormat::Dot => Some(dot(picture)),
        ExportFormat::Graphml => Some(graphml(picture)),
        ExportFormat::Mermaid => Some(mermaid(picture)),
        ExportFormat::Svg => Some(picture.standalone_svg()),
        _ => None,
    }
}
