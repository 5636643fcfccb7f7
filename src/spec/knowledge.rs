//! Expert knowledge about arcs as users write it, and its little languages.

use super::lexer::Lexer;
use crate::data::{Variable, find_variable};
use crate::error::Result;
use crate::graph::{NodeSet, topological_order};

/// What is known about the graph, as text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Knowledge {
    /// Arcs that every graph has, such as `"a->b, b->c"`.
    pub require: Vec<String>,
    /// Arcs that no graph has: `"a->b"` for one direction, `"a--b"` for both.
    pub forbid: Vec<String>,
    /// Orders in time, such as `"a,b < c < d,e"`. No arc runs from a later tier to an earlier one.
    pub tiers: Vec<String>,
    /// Variables that have no children, so that each is predicted by its own family.
    pub outcomes: Vec<String>,
    /// Prior probabilities of single arcs.
    pub arc_priors: Vec<ArcPrior>,
}

/// A prior probability for arcs, which multiplies the graph prior by its odds.
#[derive(Clone, Debug, PartialEq)]
pub struct ArcPrior {
    /// One or more arcs, such as `"a->b"`.
    pub arcs: String,
    /// Strictly between 0 and 1.
    pub probability: f64,
}

/// Splits `text` into variables, each with the mark after it.
fn scan<'m>(text: &str, variables: &[Variable], marks: &[&'m str]) -> Result<Vec<(usize, &'m str)>> {
    let (mut lexer, mut items) = (Lexer { rest: text }, Vec::new());
    while !lexer.is_done() {
        let rest = lexer.rest.trim();
        let name = lexer.word(variables.iter().map(|variable| &variable.name), marks);
        let Some((name, mark)) = name.zip(lexer.eat(marks).or(lexer.is_done().then_some(""))) else {
            bail!(Settings, "cannot read '{rest}'; expected a name, then one of {}", marks.join(" ").trim());
        };
        items.push((find_variable(variables, name)?, mark));
    }
    Ok(items)
}

/// Reads `a->b, c<-d, e--f` and chains such as `a->b->c` into (from, to, whether directed).
pub(super) fn links(text: &str, variables: &[Variable]) -> Result<Vec<(usize, usize, bool)>> {
    let items = scan(text, variables, &["-->", "->", "→", "<->", "<-", "--", ",", ";", "\n"])?;
    let mut links = Vec::new();
    let ends_chain = |mark: &str| matches!(mark, "," | ";" | "\n" | "");
    for chain in items.split_inclusive(|(_, mark)| ends_chain(mark)) {
        let (last, last_mark) = chain[chain.len() - 1];
        if chain.len() < 2 || !ends_chain(last_mark) {
            bail!(Settings, "'{}' is not part of an arc; write arcs as 'a->b, b->c'", variables[last].name);
        }
        for &[(left, mark), (right, _)] in chain.array_windows() {
            if left == right {
                bail!(Settings, "an arc cannot join '{}' to itself", variables[left].name);
            }
            links.push(if mark == "<-" { (right, left, true) } else { (left, right, !matches!(mark, "--" | "<->")) });
        }
    }
    Ok(links)
}

pub(super) fn directed_arcs(text: &str, variables: &[Variable]) -> Result<Vec<(usize, usize)>> {
    let links = links(text, variables)?;
    if let Some(&(from, to, _)) = links.iter().find(|(.., is_directed)| !is_directed) {
        let (a, b) = (&variables[from].name, &variables[to].name);
        bail!(Settings, "'{a}--{b}' has no direction; write '{a}->{b}' or '{b}->{a}'");
    }
    Ok(links.into_iter().map(|(from, to, _)| (from, to)).collect())
}

/// The DAG with the arcs of all these texts.
pub(crate) fn graph_of(texts: &[impl AsRef<str>], variables: &[Variable]) -> Result<Vec<NodeSet>> {
    graph_with(vec![NodeSet::default(); variables.len()], texts, variables)
}

/// A DAG with the arcs of these texts added.
pub(crate) fn graph_with(
    mut graph: Vec<NodeSet>,
    texts: &[impl AsRef<str>],
    variables: &[Variable],
) -> Result<Vec<NodeSet>> {
    for text in texts {
        directed_arcs(text.as_ref(), variables)?.into_iter().for_each(|(parent, child)| graph[child].insert(parent));
    }
    let Err(cycle) = topological_order(&graph) else { return Ok(graph) };
    let names: Vec<&str> = cycle.iter().chain(cycle.first()).map(|&node| variables[node].name.as_str()).collect();
    bail!(Settings, "the arcs form a cycle, {}; remove one of them", names.join("->"))
}

/// Reads `a, b`.
pub(super) fn listed(text: &str, variables: &[Variable]) -> Result<Vec<usize>> {
    Ok(scan(text, variables, &[","])?.into_iter().map(|(node, _)| node).collect())
}

/// Reads `a,b < c` into (variable, tier).
pub(super) fn tiers(text: &str, variables: &[Variable]) -> Result<Vec<(usize, usize)>> {
    let mut tier = 0;
    let mut placed: Vec<(usize, usize)> = Vec::new();
    for (variable, mark) in scan(text, variables, &["<", ","])? {
        if placed.iter().any(|&(other, earlier)| other == variable && earlier != tier) {
            bail!(Settings, "'{}' is in two tiers; keep it in one", variables[variable].name);
        }
        placed.push((variable, tier));
        tier += usize::from(mark == "<");
    }
    if placed.last().is_none_or(|&(_, tier)| tier == 0) {
        bail!(Settings, "there is only one tier; put '<' between tiers, as in 'a,b < c'");
    }
    Ok(placed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables() -> Vec<Variable> {
        ["M. Work", "a", "a, b", "age<40", "b"].map(|name| Variable::new(name, ["x"])).into()
    }

    #[test]
    fn names_may_hold_spaces_dots_and_marks() {
        let read = |text| links(text, &variables()).unwrap();
        assert_eq!(read("m. work -> a<-b; age<40--'b'"), [(0, 1, true), (4, 1, true), (3, 4, false)]);
        assert_eq!(read("a, b->a"), [(2, 1, true)]);
        assert_eq!(tiers("age<40 < M. Work,b", &variables()).unwrap(), [(3, 0), (0, 1), (4, 1)]);
    }

    #[test]
    fn half_an_arc_is_an_error() {
        for text in ["a->", "->a", "a", "a->a", "b->b->a", "a->,b"] {
            assert!(links(text, &variables()).is_err(), "{text}");
        }
    }
}
