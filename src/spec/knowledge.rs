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
    /// An effect to estimate, which fixes the parents of its outcome.
    pub effect: Option<Effect>,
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

/// Splits `text` into variables, each with the mark after it. `None` is the wildcard.
fn scan<'m>(text: &str, variables: &[Variable], marks: &[&'m str]) -> Result<Vec<(Option<usize>, &'m str)>> {
    let (mut lexer, mut items) = (Lexer { rest: text }, Vec::new());
    while !lexer.is_done() {
        let rest = lexer.rest.trim();
        let name = lexer.word(variables.iter().map(|variable| &variable.name), marks);
        let Some((name, mark)) = name.zip(lexer.eat(marks).or(lexer.is_done().then_some(""))) else {
            bail!(Settings, "cannot read '{rest}'; expected a name, then one of {}", marks.join(" ").trim());
        };
        let found = find_variable(variables, name);
        items.push((if name == "*" { found.ok() } else { Some(found?) }, mark));
    }
    Ok(items)
}

/// Reads `a->b, c<-d, e--f`, chains such as `a->b->c`, and groups such as `a,b->c` or `*->c` into (from, to, whether directed).
pub(super) fn links(text: &str, variables: &[Variable]) -> Result<Vec<(usize, usize, bool)>> {
    let items = scan(text, variables, &["-->", "->", "→", "<->", "<-", "--", ",", ";", "\n"])?;
    let (mut links, is_arc) = (Vec::new(), |mark: &str| !matches!(mark, "," | ";" | "\n" | ""));
    let name = |node: Option<usize>| node.map_or("*", |node| &variables[node].name);
    for statement in items.split_inclusive(|(_, mark)| matches!(*mark, ";" | "\n")) {
        // Each run of names between commas, with the mark of the arc that follows it.
        let runs = Vec::from_iter(statement.split_inclusive(|(_, mark)| is_arc(mark)));
        let (last, last_mark) = statement[statement.len() - 1];
        if runs.len() < 2 || is_arc(last_mark) {
            bail!(Settings, "'{}' is not part of an arc; write arcs as 'a->b, b->c'", name(last));
        }
        if let Some(run) = runs[1..runs.len() - 1].iter().find(|run| run.len() > 2) {
            bail!(
                Settings,
                "it is not clear which arc '{}' belongs to; put ';' between arcs that have groups, as in 'a->b,c; d->e'",
                name(run[1].0)
            );
        }
        for (place, &[before, after]) in runs.array_windows().enumerate() {
            let (lefts, mark) =
                (if place == 0 { before } else { &before[before.len() - 1..] }, before[before.len() - 1].1);
            let rights = if place + 2 == runs.len() { after } else { &after[..1] };
            let expanded = |node: Option<usize>| node.map_or(0..variables.len(), |node| node..node + 1);
            for (left, right) in lefts.iter().flat_map(|&(left, _)| rights.iter().map(move |&(right, _)| (left, right)))
            {
                if left.is_some() && left == right {
                    bail!(Settings, "an arc cannot join '{}' to itself", name(left));
                }
                let pairs = expanded(left)
                    .flat_map(|left| expanded(right).map(move |right| (left, right)))
                    .filter(|(left, right)| left != right);
                links.extend(pairs.map(|(left, right)| {
                    if mark == "<-" { (right, left, true) } else { (left, right, !matches!(mark, "--" | "<->")) }
                }));
            }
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
pub(crate) fn listed(text: &str, variables: &[Variable]) -> Result<Vec<usize>> {
    scan(text, variables, &[","])?
        .into_iter()
        .map(|(node, _)| node.ok_or_else(|| fault!(Settings, "'*' has no meaning here; list the variables")))
        .collect()
}

/// Reads `a,b < c` into (variable, tier).
pub(super) fn tiers(text: &str, variables: &[Variable]) -> Result<Vec<(usize, usize)>> {
    let mut tier = 0;
    let mut placed: Vec<(usize, usize)> = Vec::new();
    let items = scan(text, variables, &["<", ","])?;
    for &(variable, mark) in &items {
        // The wildcard is every variable that is not named.
        let Some(variable) = variable else {
            placed.extend(
                (0..variables.len())
                    .filter(|&node| items.iter().all(|&(own, _)| own != Some(node)))
                    .map(|node| (node, tier)),
            );
            tier += usize::from(mark == "<");
            continue;
        };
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
        assert_eq!(read("b,a->M. Work, b->age<40,a"), [(4, 0, true), (1, 0, true), (4, 3, true), (4, 1, true)]);
        assert_eq!(read("*->b").len(), 4);
        assert_eq!(tiers("age<40 < M. Work,b", &variables()).unwrap(), [(3, 0), (0, 1), (4, 1)]);
    }

    #[test]
    fn half_an_arc_is_an_error() {
        for text in ["a->", "->a", "a", "a->a", "b->b->a", "a->,b", "a->b,M. Work,age<40->b"] {
            assert!(links(text, &variables()).is_err(), "{text}");
        }
    }
}

/// An effect to estimate. The exposure and the adjusters are the parents of the outcome, and the adjusters come first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Effect {
    /// The exposure and the outcome, as `"x->y"`.
    pub arc: String,
    /// The variables to adjust for. An entry may be a list with commas.
    pub adjust: Vec<String>,
    /// Variables within whose states the effect is also wanted. They are adjusted for too.
    pub by: Vec<String>,
    /// The two values of the exposure to compare, as `"high vs low"`. By default each state is compared with the first,
    /// and the upper quartile of a number with the lower.
    pub contrast: Option<String>,
}
