//! Traces descent in a graph, so that moves can rule out cycles.

use super::lists::Four;
use crate::graph::NodeSet;

/// One bit for each of a few chosen nodes.
pub(super) type Label = u32;
const UNKNOWN: Label = Label::MAX;

/// Which of a few chosen nodes each node descends from, once the chosen have lost their parents.
pub(super) struct Lineage {
    labels: Vec<Label>,
}

impl Lineage {
    pub fn new(nodes: usize) -> Self {
        Self { labels: vec![UNKNOWN; nodes + 1] }
    }

    pub fn choose(&mut self, chosen: &[usize]) {
        self.labels.fill(UNKNOWN);
        chosen.iter().enumerate().for_each(|(bit, &node)| self.labels[node] = 1 << bit);
        // The entry past the last node pads short parent sets.
        *self.labels.last_mut().expect("never empty") = 0;
    }

    #[inline(always)]
    pub fn of(&mut self, graph: &[NodeSet], node: usize) -> Label {
        match self.labels[node] {
            UNKNOWN => self.trace(graph, node),
            known => known,
        }
    }

    fn trace(&mut self, graph: &[NodeSet], node: usize) -> Label {
        self.labels[node] = self.of_set(graph, &graph[node]);
        self.labels[node]
    }

    /// One branch serves all four, since any unknown label makes the union unknown.
    #[inline(always)]
    pub fn of_four(&mut self, graph: &[NodeSet], nodes: Four) -> Label {
        match nodes.iter().fold(0, |label, &node| label | self.labels[usize::from(node)]) {
            UNKNOWN => nodes.iter().fold(0, |label, &node| label | self.of(graph, node.into())),
            known => known,
        }
    }

    #[inline(always)]
    pub fn of_set(&mut self, graph: &[NodeSet], set: &NodeSet) -> Label {
        set.iter().fold(0, |label, node| label | self.of(graph, node))
    }
}
