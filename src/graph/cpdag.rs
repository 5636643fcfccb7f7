//! The Markov equivalence class of a DAG, as a completed partially directed acyclic graph (CPDAG).

use super::{NodeSet, arcs, topological_order};
use crate::math::mix;

/// The arcs that all equivalent DAGs share, and the links on which they differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cpdag {
    /// Each node's compelled parents.
    pub compelled: Vec<NodeSet>,
    /// Each node's neighbours along reversible links.
    pub reversible: Vec<NodeSet>,
}

impl Cpdag {
    /// Chickering (1995), "A transformational characterization of equivalent Bayesian network structures".
    pub fn of(dag: &[NodeSet]) -> Self {
        let order = topological_order(dag).expect("graphs are kept acyclic");
        let mut rank = vec![0; dag.len()];
        order.iter().enumerate().for_each(|(place, &node)| rank[node] = place);
        let mut compelled = vec![NodeSet::default(); dag.len()];
        let mut reversible = compelled.clone();
        for child in order {
            let parents = &dag[child];
            let Some(latest) = parents.iter().max_by_key(|&parent| rank[parent]) else { continue };
            let shielded = parents.iter().all(|parent| parent == latest || dag[latest].contains(parent));
            let inherits = shielded && compelled[latest].is_subset(parents);
            compelled[child] = if inherits { compelled[latest].clone() } else { parents.clone() };
            for parent in parents.iter().filter(|&parent| !compelled[child].contains(parent)) {
                reversible[child].insert(parent);
                reversible[parent].insert(child);
            }
        }
        Self { compelled, reversible }
    }

    /// The class when each of these sets of `targets` has been set in an experiment (Hauser and Bühlmann 2012). Two more
    /// parents for each set make every link between a target and another variable part of a collider, or follow from one.
    pub fn under(dag: &[NodeSet], targets: &[NodeSet]) -> Self {
        if targets.is_empty() {
            return Self::of(dag);
        }
        let mut extended = dag.to_vec();
        for set in targets.iter().chain(targets) {
            let marker = extended.len();
            set.iter().for_each(|target| extended[target].push(marker));
            extended.push(NodeSet::default());
        }
        let Self { compelled, mut reversible } = Self::of(&extended);
        reversible.truncate(dag.len());
        Self {
            compelled: compelled[..dag.len()]
                .iter()
                .map(|parents| parents.iter().filter(|&parent| parent < dag.len()).collect())
                .collect(),
            reversible,
        }
    }

    /// A 64-bit name for the class.
    pub fn key(&self) -> u64 {
        let of_arc = |kind: u64, (from, to): (usize, usize)| mix(kind << 40 | (from as u64) << 20 | to as u64);
        let hash = |graph: &[NodeSet], kind: u64| arcs(graph).map(|arc| of_arc(kind, arc)).fold(0, u64::wrapping_add);
        hash(&self.compelled, 1).wrapping_add(hash(&self.reversible, 2))
    }
}

#[cfg(test)]
mod tests {
    use rustc_hash::FxHashSet;

    use super::*;
    use crate::graph::every_dag;

    #[test]
    fn the_numbers_of_classes_are_those_of_gillispie_and_perlman() {
        let classes = |nodes| FxHashSet::from_iter(every_dag(nodes).iter().map(|dag| Cpdag::of(dag).key())).len();
        assert_eq!([3, 4, 5].map(classes), [11, 185, 8782]);
    }
}
