//! The public graph type.

use petgraph::graph::{DiGraph, NodeIndex};

use super::{NodeSet, arcs};

/// A directed acyclic graph whose nodes are the names of variables.
#[derive(Clone, Debug)]
pub struct Dag(DiGraph<String, ()>);

impl Dag {
    pub(crate) fn new<'a>(names: impl Iterator<Item = &'a str>, parents: &[NodeSet]) -> Self {
        let mut graph = DiGraph::new();
        names.for_each(|name| _ = graph.add_node(name.to_owned()));
        graph.extend_with_edges(arcs(parents).map(|(parent, child)| (NodeIndex::new(parent), NodeIndex::new(child))));
        Self(graph)
    }

    /// The graph, for use with petgraph's algorithms.
    pub fn graph(&self) -> &DiGraph<String, ()> {
        &self.0
    }

    /// Every arc, as (parent, child).
    pub fn arcs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.raw_edges().iter().map(|arc| (self.0[arc.source()].as_str(), self.0[arc.target()].as_str()))
    }
}
