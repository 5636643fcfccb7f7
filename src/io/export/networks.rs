//! Writers of the formats that hold a DAG and its tables.

use super::names::{distinct, identifier, renaming};
use super::{ExportFormat, Exported};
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
    let text = |value: &f64| {
        if *value > 0.0 && *value < 1e-5 {
            format!("{value:.25}")
        } else {
            format!("{}{}", format_number(*value), if value.fract() == 0.0 { ".0" } else { "" })
        }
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
            format!(
                "variable {} {{\n  type discrete [ {} ] {{ {} }};\n}}\n",
                self.names[node],
                self.states[node].len(),
                self.states[node].join(", ")
            )
        };
        let table = |child: usize| {
            let (name, values) = (&self.names[child], self.network.values(child));
            if self.network.graph[child].is_empty() {
                return format!("probability ( {name} ) {{\n  table {};\n}}\n", numbers(values, ", "));
            }
            // bnlearn reads rows by their place, with the first parent changing fastest.
            let mut rows = vec![(Vec::<&str>::new(), 0)];
            for states in self.network.graph[child].iter().map(|parent| &self.states[parent]) {
                rows = states
                    .iter()
                    .enumerate()
                    .flat_map(|(state, label)| {
                        rows.iter().map(move |(labels, row)| {
                            ([labels.as_slice(), &[label]].concat(), row * states.len() + state)
                        })
                    })
                    .collect();
            }
            let width = self.states[child].len();
            let lines: String = rows
                .iter()
                .map(|(labels, row)| {
                    format!("  ({}) {};\n", labels.join(", "), numbers(&values[row * width..][..width], ", "))
                })
                .collect();
            format!("probability ( {name} | {} ) {{\n{lines}}}\n", self.parents(child).join(", "))
        };
        format!("network manydags {{\n}}\n{}{}", self.each(variable), self.each(table))
    }

    fn net(&self) -> String {
        let node = |node: usize| {
            format!("node {} \n{{\n  states = ( \"{}\" );\n}}\n", self.names[node], self.states[node].join("\" \""))
        };
        let potential = |child: usize| {
            let rows: Vec<String> = self
                .network
                .values(child)
                .chunks(self.states[child].len())
                .map(|row| format!("({})", numbers(row, " ")))
                .collect();
            let nest = |groups: Vec<String>, parent: usize| {
                groups.chunks(self.states[parent].len()).map(|group| format!("({})", group.concat())).collect()
            };
            let given = if self.network.graph[child].is_empty() {
                String::new()
            } else {
                format!(" | {}", self.parents(child).join(" "))
            };
            let data = self.network.graph[child].iter().rev().fold(rows, nest).concat();
            // bnlearn reads a table without parents only if it is spaced this way.
            let data =
                if given.is_empty() { format!("( {} )", numbers(self.network.values(child), " ")) } else { data + " " };
            format!("potential ( {}{given} ) \n{{\n  data = {data};\n}}\n", self.names[child])
        };
        format!("net \n{{ \n}}\n{}{}", self.each(node), self.each(potential))
    }

    fn xmlbif(&self) -> String {
        let tags = |tag: &str, texts: &mut dyn Iterator<Item = &str>| {
            texts.map(|text| format!("  <{tag}>{}</{tag}>\n", escaped(text))).collect::<String>()
        };
        let name = |tag: &str, node: usize| tags(tag, &mut [self.names[node].as_str()].into_iter());
        let variable = |node: usize| {
            format!(
                "<VARIABLE TYPE=\"nature\">\n{}{}</VARIABLE>\n",
                name("NAME", node),
                tags("OUTCOME", &mut self.states[node].iter().map(String::as_str))
            )
        };
        let table = |child: usize| {
            let given = tags("GIVEN", &mut self.parents(child).into_iter());
            format!(
                "<DEFINITION>\n{}{given}  <TABLE>{}</TABLE>\n</DEFINITION>\n",
                name("FOR", child),
                numbers(self.network.values(child), " ")
            )
        };
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<BIF VERSION=\"0.3\">\n<NETWORK>\n<NAME>manydags</NAME>\n{}{}</NETWORK>\n</BIF>\n",
            self.each(variable),
            self.each(table)
        )
    }

    fn xdsl(&self) -> String {
        let node = |child: usize| {
            let states: String =
                self.states[child].iter().map(|state| format!("      <state id=\"{state}\" />\n")).collect();
            let parents = Some(self.parents(child).join(" "))
                .filter(|parents| !parents.is_empty())
                .map(|parents| format!("      <parents>{parents}</parents>\n"));
            let table = numbers(self.network.values(child), " ");
            format!(
                "    <cpt id=\"{}\">\n{states}{}      <probabilities>{table}</probabilities>\n    </cpt>\n",
                self.names[child],
                parents.unwrap_or_default()
            )
        };
        // A node may name only parents that come before it.
        let nodes: String =
            topological_order(&self.network.graph).expect("a network is acyclic").into_iter().map(node).collect();
        let icon = |node: usize| {
            let Variable { name, position, .. } = &self.network.variables[node];
            let (x, y) = (40 + position % 8 * 150, 40 + position / 8 * 90);
            let look = "<interior color=\"e5f6f7\" /><outline color=\"000080\" /><font color=\"000000\" name=\"Arial\" size=\"8\" />";
            format!(
                "      <node id=\"{}\"><name>{}</name>{look}<position>{x} {y} {} {}</position></node>\n",
                self.names[node],
                escaped(name),
                x + 110,
                y + 40
            )
        };
        let icons = format!(
            "    <genie version=\"1.0\" app=\"manydags\" name=\"manydags\">\n{}    </genie>\n",
            self.each(icon)
        );
        let head = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<smile version=\"1.0\" id=\"manydags\">\n";
        format!("{head}  <nodes>\n{nodes}  </nodes>\n  <extensions>\n{icons}  </extensions>\n</smile>\n")
    }
}

fn safe_names(variables: &[Variable], safe: impl Fn(&str) -> String) -> (Vec<String>, Vec<String>) {
    let old: Vec<&str> = variables.iter().map(|variable| variable.name.as_str()).collect();
    let new = distinct(&old, safe);
    (renaming("variables", &old, &new).into_iter().collect(), new)
}

pub(super) fn write(network: &Network, format: ExportFormat) -> Exported {
    let safe = |text: &str, is_state: bool| {
        if format == ExportFormat::Xmlbif {
            printable(text)
        } else {
            identifier(text, is_state && format != ExportFormat::Xdsl)
        }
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
    Exported {
        text: topological_order(dag).expect("a model is acyclic").into_iter().map(family).collect::<String>() + "\n",
        notes,
    }
}
