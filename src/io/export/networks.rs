//! Writers of the formats that hold a DAG and its tables.

use super::names::{distinct, identifier, renaming};
use super::{ExportFormat, Exported, XML_HEAD};
use crate::data::{Variable, display_order, format_number};
use crate::graph::{NodeSet, topological_order};
use crate::inference::Network;
use crate::report::{escaped, printable};

/// A network under the names that a format accepts.
struct Named<'a> {
    network: &'a Network,
    names: Vec<String>,
    states: Vec<Vec<String>>,
}

fn numbers(values: &[f64], separator: &str) -> String {
    // Some readers take neither an exponent nor a number without a point.
    let text = |&value: &f64| match value {
        ..1e-5 if value > 0.0 => format!("{value:.25}"),
        _ => format_number(value) + if value.fract() == 0.0 { ".0" } else { "" },
    };
    values.iter().map(text).collect::<Vec<_>>().join(separator)
}

impl Named<'_> {
    fn parents(&self, child: usize) -> Vec<&str> {
        self.network.graph[child].iter().map(|parent| self.names[parent].as_str()).collect()
    }

    fn each(&self, text: impl Fn(usize) -> String) -> String {
        display_order(&self.network.variables).into_iter().map(text).collect()
    }

    fn bif(&self) -> String {
        let variable = |node: usize| {
            let (name, states) = (&self.names[node], &self.states[node]);
            format!("variable {name} {{\n  type discrete [ {} ] {{ {} }};\n}}\n", states.len(), states.join(", "))
        };
        let table = |child: usize| {
            let (name, values) = (&self.names[child], self.network.values(child));
            if self.network.graph[child].is_empty() {
                return format!("probability ( {name} ) {{\n  table {};\n}}\n", numbers(values, ", "));
            }
            // bnlearn reads rows by their place, with the first parent changing fastest.
            let mut rows = vec![(Vec::<&str>::new(), 0)];
            for states in self.network.graph[child].iter().map(|parent| &self.states[parent]) {
                let mut longer = Vec::new();
                for (state, label) in states.iter().enumerate() {
                    for (labels, row) in &rows {
                        longer.push(([labels.as_slice(), &[label]].concat(), row * states.len() + state));
                    }
                }
                rows = longer;
            }
            let width = self.states[child].len();
            let line = |(labels, row): (Vec<&str>, usize)| {
                format!("  ({}) {};\n", labels.join(", "), numbers(&values[row * width..][..width], ", "))
            };
            let lines: String = rows.into_iter().map(line).collect();
            format!("probability ( {name} | {} ) {{\n{lines}}}\n", self.parents(child).join(", "))
        };
        format!("network manydags {{\n}}\n{}{}", self.each(variable), self.each(table))
    }

    fn net(&self) -> String {
        let node = |node: usize| {
            format!("node {} \n{{\n  states = ( \"{}\" );\n}}\n", self.names[node], self.states[node].join("\" \""))
        };
        let potential = |child: usize| {
            let (name, values) = (&self.names[child], self.network.values(child));
            if self.network.graph[child].is_empty() {
                // bnlearn reads a table without parents only if it is spaced this way.
                return format!("potential ( {name} ) \n{{\n  data = ( {} );\n}}\n", numbers(values, " "));
            }
            let rows = values.chunks(self.states[child].len()).map(|row| format!("({})", numbers(row, " ")));
            let nest = |groups: Vec<String>, parent: usize| {
                groups.chunks(self.states[parent].len()).map(|group| format!("({})", group.concat())).collect()
            };
            let data = self.network.graph[child].iter().rev().fold(Vec::from_iter(rows), nest).concat();
            format!("potential ( {name} | {} ) \n{{\n  data = {data} ;\n}}\n", self.parents(child).join(" "))
        };
        format!("net \n{{ \n}}\n{}{}", self.each(node), self.each(potential))
    }

    fn xmlbif(&self) -> String {
        let tag = |tag: &str, text: &str| format!("  <{tag}>{}</{tag}>\n", escaped(text));
        let variable = |node: usize| {
            let outcomes: String = self.states[node].iter().map(|state| tag("OUTCOME", state)).collect();
            format!("<VARIABLE TYPE=\"nature\">\n{}{outcomes}</VARIABLE>\n", tag("NAME", &self.names[node]))
        };
        let table = |child: usize| {
            let given: String = self.parents(child).iter().map(|parent| tag("GIVEN", parent)).collect();
            let (name, values) = (tag("FOR", &self.names[child]), numbers(self.network.values(child), " "));
            format!("<DEFINITION>\n{name}{given}  <TABLE>{values}</TABLE>\n</DEFINITION>\n")
        };
        let network = format!("<NAME>manydags</NAME>\n{}{}", self.each(variable), self.each(table));
        format!("{XML_HEAD}<BIF VERSION=\"0.3\">\n<NETWORK>\n{network}</NETWORK>\n</BIF>\n")
    }

    fn xdsl(&self) -> String {
        let node = |child: usize| {
            let states: String =
                self.states[child].iter().map(|state| format!("      <state id=\"{state}\" />\n")).collect();
            let parents = self.parents(child).join(" ");
            let parents = if parents.is_empty() { parents } else { format!("      <parents>{parents}</parents>\n") };
            let table = format!("      <probabilities>{}</probabilities>\n", numbers(self.network.values(child), " "));
            format!("    <cpt id=\"{}\">\n{states}{parents}{table}    </cpt>\n", self.names[child])
        };
        // A node may name only parents that come before it.
        let nodes: String =
            topological_order(&self.network.graph).expect("a network is acyclic").into_iter().map(node).collect();
        let icon = |node: usize| {
            let Variable { name, position, .. } = &self.network.variables[node];
            let (x, y) = (40 + position % 8 * 150, 40 + position / 8 * 90);
            let look = "<interior color=\"e5f6f7\" /><outline color=\"000080\" /><font color=\"000000\" name=\"Arial\" size=\"8\" />";
            let place = format!("<position>{x} {y} {} {}</position>", x + 110, y + 40);
            format!("      <node id=\"{}\"><name>{}</name>{look}{place}</node>\n", self.names[node], escaped(name))
        };
        let icons = self.each(icon);
        let icons = format!("    <genie version=\"1.0\" app=\"manydags\" name=\"manydags\">\n{icons}    </genie>\n");
        let body = format!("  <nodes>\n{nodes}  </nodes>\n  <extensions>\n{icons}  </extensions>\n");
        format!("{XML_HEAD}<smile version=\"1.0\" id=\"manydags\">\n{body}</smile>\n")
    }
}

fn safe_names(variables: &[Variable], safe: impl Fn(&str) -> String) -> (Vec<String>, Vec<String>) {
    let old: Vec<&str> = variables.iter().map(|variable| variable.name.as_str()).collect();
    let new = distinct(&old, safe);
    (renaming("variables", &old, &new).into_iter().collect(), new)
}

pub(super) fn write(network: &Network, format: ExportFormat) -> Exported {
    let safe = |text: &str, is_state: bool| match format {
        ExportFormat::Xmlbif => printable(text),
        _ => identifier(text, is_state && format != ExportFormat::Xdsl),
    };
    let (mut notes, names) = safe_names(&network.variables, |name| safe(name, false));
    let mut states_of = |variable: &Variable| {
        let old: Vec<&str> = variable.states.iter().map(String::as_str).collect();
        let new = distinct(&old, |label| safe(label, true));
        notes.extend(renaming(&format!("states of '{}'", variable.name), &old, &new));
        new
    };
    let named = Named { network, names, states: network.variables.iter().map(&mut states_of).collect() };
    let text = match format {
        ExportFormat::Net => named.net(),
        ExportFormat::Xmlbif => named.xmlbif(),
        ExportFormat::Xdsl => named.xdsl(),
        _ => named.bif(),
    };
    Exported { text, notes }
}

/// `[a][b|a][c|a:b]`.
pub(super) fn model_string(variables: &[Variable], dag: &[NodeSet]) -> Exported {
    let (notes, names) = safe_names(variables, |name| printable(name).replace(['[', ']', '|', ':'], "_"));
    let family = |child: usize| {
        let parents: Vec<&str> = dag[child].iter().map(|parent| names[parent].as_str()).collect();
        format!("[{}{}{}]", names[child], if parents.is_empty() { "" } else { "|" }, parents.join(":"))
    };
    let families: String = topological_order(dag).expect("a model is acyclic").into_iter().map(family).collect();
    Exported { text: families + "\n", notes }
}
