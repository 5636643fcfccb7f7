//! Directed acyclic graphs and their Markov equivalence classes. Inside the
//! library a graph is a slice of sorted parent sets; [`Dag`] is its public form.

mod cpdag;
mod dag;
mod members;
mod separation;

pub(crate) use cpdag::Cpdag;
pub use dag::Dag;
pub(crate) use members::{FamilyWeights, Members, Orienter};
pub(crate) use separation::is_submodel;

use crate::error::Result;

/// A sorted set of variables, which needs no allocation while it is small.
#[derive(Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeSet(smallvec::SmallVec<[u16; 8]>);

impl NodeSet {
    /// These nodes as they stand, for the caller to check that they increase.
    pub fn unchecked(nodes: &[u16]) -> Self {
        Self(nodes.into())
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator + Clone + '_ {
        self.0.iter().map(|&node| usize::from(node))
    }

    #[inline]
    pub fn as_slice(&self) -> &[u16] {
        &self.0
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn contains(&self, node: usize) -> bool {
        self.iter().any(|member| member == node)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.iter().all(|node| other.contains(node))
    }

    pub fn insert(&mut self, node: usize) {
        if let Err(place) = self.0.binary_search(&(node as u16)) {
            self.0.insert(place, node as u16);
        }
    }

    /// Adds a node above all the others.
    #[inline]
    pub fn push(&mut self, node: usize) {
        self.0.push(node as u16);
    }

    #[inline]
    pub fn pop(&mut self) {
        self.0.pop();
    }

    /// Adds `node` if it is absent, and removes it if it is present.
    #[inline]
    pub fn toggle(&mut self, node: usize) {
        match self.0.binary_search(&(node as u16)) {
            Ok(place) => _ = self.0.remove(place),
            Err(place) => self.0.insert(place, node as u16),
        }
    }

    #[inline]
    pub fn toggled(&self, node: usize) -> Self {
        let mut set = self.clone();
        set.toggle(node);
        set
    }

    pub fn union(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }
}

/// A derived one would push the nodes one by one.
impl Clone for NodeSet {
    #[inline]
    fn clone(&self) -> Self {
        Self(smallvec::SmallVec::from_slice(&self.0))
    }
}

impl FromIterator<usize> for NodeSet {
    fn from_iter<I: IntoIterator<Item = usize>>(nodes: I) -> Self {
        let mut nodes: smallvec::SmallVec<[u16; 8]> = nodes.into_iter().map(|node| node as u16).collect();
        nodes.sort_unstable();
        nodes.dedup();
        Self(nodes)
    }
}

/// A child and its parents.
pub(crate) type Family = (usize, NodeSet);

/// Every arc, as (parent, child).
pub(crate) fn arcs(graph: &[NodeSet]) -> impl Iterator<Item = (usize, usize)> + '_ {
    graph.iter().enumerate().flat_map(|(child, parents)| parents.iter().map(move |parent| (parent, child)))
}

pub(crate) fn children(graph: &[NodeSet]) -> Vec<NodeSet> {
    let mut children = vec![NodeSet::default(); graph.len()];
    arcs(graph).for_each(|(parent, child)| children[parent].push(child));
    children
}

/// The nodes with parents first, or else the nodes of a cycle in the direction of its arcs.
pub(crate) fn topological_order(graph: &[NodeSet]) -> Result<Vec<usize>, Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        New,
        Open,
        Done,
    }
    let mut visits = vec![Visit::New; graph.len()];
    let mut order = Vec::with_capacity(graph.len());
    let mut path = Vec::new();
    for start in 0..graph.len() {
        path.extend((visits[start] == Visit::New).then_some(start));
        while let Some(&node) = path.last() {
            visits[node] = Visit::Open;
            match graph[node].iter().find(|&parent| visits[parent] != Visit::Done) {
                Some(parent) if visits[parent] == Visit::Open => {
                    let cycle = path.iter().rev().copied().take_while(|&step| step != parent);
                    return Err(std::iter::once(parent).chain(cycle).collect());
                }
                Some(parent) => path.push(parent),
                None => {
                    visits[node] = Visit::Done;
                    order.extend(path.pop());
                }
            }
        }
    }
    Ok(order)
}

/// The nodes reached from `starts` along `links`, the starts included.
pub(crate) fn reached<'a>(
    nodes: usize,
    links: impl Fn(usize) -> &'a NodeSet,
    starts: impl IntoIterator<Item = usize>,
) -> fixedbitset::FixedBitSet {
    let mut seen = fixedbitset::FixedBitSet::with_capacity(nodes);
    let mut open: Vec<usize> = starts.into_iter().collect();
    while let Some(node) = open.pop() {
        if !seen.put(node) {
            open.extend(links(node).iter());
        }
    }
    seen
}

/// Every DAG whose families are `allowed`, or `None` if there are more than `most`.
/// `possible[v]` holds the parents that `v` could have, and `required[v]` those that it must.
pub(crate) fn all_dags(
    required: &[NodeSet],
    possible: &[NodeSet],
    allowed: impl Fn(usize, &NodeSet) -> bool,
    most: usize,
) -> Option<Vec<Vec<NodeSet>>> {
    let mut dags = vec![required.to_vec()];
    for (parent, child) in arcs(possible).filter(|&(parent, child)| !required[child].contains(parent)) {
        for index in 0..dags.len() {
            let parents = dags[index][child].toggled(parent);
            if allowed(child, &parents) && !reached(required.len(), |node| &dags[index][node], [parent])[child] {
                let mut dag = dags[index].clone();
                dag[child] = parents;
                dags.push(dag);
            }
        }
        if dags.len() > most {
            return None;
        }
    }
    Some(dags)
}

#[cfg(test)]
pub(crate) fn every_dag(nodes: usize) -> Vec<Vec<NodeSet>> {
    let others: Vec<NodeSet> = (0..nodes).map(|node| (0..nodes).filter(|&other| other != node).collect()).collect();
    all_dags(&vec![NodeSet::default(); nodes], &others, |_, _| true, usize::MAX).unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_numbers_of_dags_are_robinsons() {
        assert_eq!([2, 3, 4, 5].map(|nodes| every_dag(nodes).len()), [3, 25, 543, 29_281]);
    }

    #[test]
    fn a_cycle_is_reported_along_its_arcs() {
        let graph = [vec![2], vec![0], vec![1], vec![0]].map(NodeSet::from_iter);
        assert_eq!(topological_order(&graph), Err(vec![0, 1, 2]));
    }
}
