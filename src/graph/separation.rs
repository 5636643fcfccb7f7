//! d-separation, and the inclusion of one model in another.

use super::{NodeSet, arcs, children, reached};

/// The nodes with an active trail from `source` given `given` (Shachter's Bayes ball).
fn connected(dag: &[NodeSet], children: &[NodeSet], source: usize, given: &NodeSet) -> Vec<bool> {
    let mut arrived = vec![[false; 2]; dag.len()];
    let mut open = vec![(source, true)];
    while let Some((node, from_child)) = open.pop() {
        if std::mem::replace(&mut arrived[node][usize::from(from_child)], true) {
            continue;
        }
        if from_child != given.contains(node) {
            open.extend(dag[node].iter().map(|parent| (parent, true)));
        }
        if !given.contains(node) {
            open.extend(children[node].iter().map(|child| (child, false)));
        }
    }
    arrived.iter().enumerate().map(|(node, ways)| ways.contains(&true) && !given.contains(node)).collect()
}

/// Whether every distribution that `small` can express, `large` can too.
pub(crate) fn is_submodel(small: &[NodeSet], large: &[NodeSet]) -> bool {
    if !arcs(small).all(|(parent, child)| large[child].contains(parent) || large[parent].contains(child)) {
        return false;
    }
    let (small_children, large_children) = (children(small), children(large));
    // Each local Markov property of the larger model must hold in the smaller.
    (0..large.len()).all(|node| {
        let descendants = reached(large.len(), |node| &large_children[node], [node]);
        let connected = connected(small, &small_children, node, &large[node]);
        descendants.zeroes().all(|other| !connected[other])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_is_inside_a_triangle_but_not_inside_a_collider() {
        let graph = |parents: [&[usize]; 3]| parents.map(|parents| parents.iter().copied().collect::<NodeSet>());
        let (chain, collider) = (graph([&[], &[0], &[1]]), graph([&[], &[0, 2], &[]]));
        assert!(is_submodel(&chain, &graph([&[1, 2], &[2], &[]])));
        assert!(is_submodel(&graph([&[1], &[], &[]]), &collider));
        assert!(!is_submodel(&chain, &collider) && !is_submodel(&collider, &chain));
    }
}
