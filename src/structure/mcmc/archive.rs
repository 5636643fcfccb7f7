//! Orders of the variables, from which mode jumps borrow.

use multiversion::multiversion;
use rand::RngExt;

use super::lineage::Label;
use crate::graph::{NodeSet, children};
use crate::math::{Random, bits};

/// Orders of all the nodes, each of which fits some good graph.
#[derive(Default)]
pub(super) struct Archive {
    /// For each node, its place in each order.
    places: Vec<Vec<u16>>,
}

impl Archive {
    /// Takes a random order of each graph.
    pub fn new(graphs: &[&[NodeSet]], random: &mut Random) -> Self {
        let mut places = vec![Vec::with_capacity(graphs.len()); graphs.first().map_or(0, |graph| graph.len())];
        for graph in graphs {
            let (children, mut waiting): (_, Vec<usize>) = (children(graph), graph.iter().map(NodeSet::len).collect());
            let mut ready: Vec<usize> = (0..graph.len()).filter(|&node| waiting[node] == 0).collect();
            for place in 0..graph.len() {
                let node = ready.swap_remove(random.random_range(0..ready.len()));
                places[node].push(place as u16);
                for child in children[node].iter() {
                    waiting[child] -= 1;
                    ready.extend((waiting[child] == 0).then_some(child));
                }
            }
        }
        Self { places }
    }

    pub fn len(&self) -> usize {
        self.places.first().map_or(0, Vec::len)
    }

    /// For each member of the block, the members that come before it in one order.
    pub fn predecessors(&self, order: usize, block: &[usize]) -> Vec<Label> {
        let places: Vec<u16> = block.iter().map(|&node| self.places[node][order]).collect();
        let label = |own: &u16| places.iter().rfold(0, |before, place| before << 1 | Label::from(place < own));
        places.iter().map(label).collect()
    }
}

/// The orders that put each member of the block after the members in its label.
#[multiversion(targets = "simd")]
pub(super) fn fitting(archive: &Archive, block: &[usize], labels: &[Label]) -> Vec<bool> {
    let mut fits = vec![true; archive.len()];
    for (&node, &label) in block.iter().zip(labels) {
        for earlier in bits(label as usize) {
            let pairs = archive.places[block[earlier]].iter().zip(&archive.places[node]);
            fits.iter_mut().zip(pairs).for_each(|(fits, (earlier, own))| *fits &= earlier < own);
        }
    }
    fits
}
