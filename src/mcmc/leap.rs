//! Carries many linked nodes at once to another mode, through an order borrowed from an archive.
//!
//! The current graph picks one of the archive's orders that it fits, a second order is picked at
//! random, and the block draws its parents within that. The Metropolis ratio is that of the two
//! orders' total weights, each divided by the number of orders that its graph fits.

use multiversion::multiversion;
use rand::RngExt;

use super::block::Block;
use super::chain::{Chain, Label};
use super::guide::Guide;
use super::lists::List;
use crate::graph::{NodeSet, children};
use crate::math::{Random, Wide, bits, pick};
use crate::score::Scorer;

pub(super) const LARGEST_LEAP: usize = 30;
/// The orders tried for one labelling of the lists.
const TRIES: usize = 6;
/// Sets this far below the best that an order permits, in logs, are lost in rounding.
const NEGLIGIBLE: f64 = 30.0;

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
    fn predecessors(&self, order: usize, block: &[usize]) -> Vec<Label> {
        let places: Vec<u16> = block.iter().map(|&node| self.places[node][order]).collect();
        places
            .iter()
            .map(|own| places.iter().rfold(0, |before, place| before << 1 | Label::from(place < own)))
            .collect()
    }
}

/// The orders that put each member of the block after the members in its label.
#[multiversion(targets = "simd")]
fn fitting(archive: &Archive, block: &[usize], labels: &[Label]) -> Vec<bool> {
    let mut fits = vec![true; archive.len()];
    for (&node, &label) in block.iter().zip(labels) {
        for earlier in bits(label as usize) {
            let pairs = archive.places[block[earlier]].iter().zip(&archive.places[node]);
            fits.iter_mut().zip(pairs).for_each(|(fits, (earlier, own))| *fits &= earlier < own);
        }
    }
    fits
}

fn count(fits: &[bool]) -> u32 {
    fits.iter().map(|&fits| u32::from(fits)).sum()
}

/// The places and weights of a list's sets whose labels lie within `before`.
fn permitted<'a>(list: &'a List, labels: &'a [Label], before: Label) -> impl Iterator<Item = (usize, Wide)> + 'a {
    let first = labels.iter().position(|label| label & !before == 0).unwrap_or(labels.len());
    let floor = list.entries.get(first).map_or(0.0, |best| best.log_weight - NEGLIGIBLE);
    let end = list.entries[..labels.len()].partition_point(|entry| entry.log_weight >= floor);
    (first..end).filter(move |&place| labels[place] & !before == 0).map(|place| (place, list.entries[place].weight))
}

impl Chain<'_> {
    pub(super) fn leap(&mut self, scorer: &Scorer, guide: &Guide, block: &[usize]) {
        let lists = &guide.short_lists;
        let (block, current) = self.listed_members(lists, block);
        self.lineage.choose(&block);
        let own: Vec<Label> = block.iter().map(|&node| self.lineage.of_set(&self.graph, &self.graph[node])).collect();
        let mut fitted = fitting(&guide.archive, &block, &own);
        self.work += (block.len() * (guide.archive.len() / 8 + 100)) as u64;
        if count(&fitted) == 0
            || !(0..block.len()).all(|member| self.label_list(lists, block[member], member) > current[member])
        {
            return;
        }
        let labels = &self.workspace.labels;
        let sets = |member: usize, before: Label| permitted(&lists[block[member]], &labels[member], before);
        let weigh = |order: usize| {
            let before = guide.archive.predecessors(order, &block);
            let total =
                |member: usize| sets(member, before[member]).fold(Wide::ZERO, |sum, set| sum + set.1).normalised();
            let totals: Vec<Wide> = (0..block.len()).map(total).collect();
            (totals.iter().fold(Wide::ONE, |product, &total| product * total), totals, before)
        };
        let mut chosen = current.clone();
        let mut held =
            weigh(pick(&mut self.random, count(&fitted) as f64, fitted.iter().map(|&fits| f64::from(fits)))).0;
        for _ in 0..TRIES {
            let (weight, totals, before) = weigh(self.random.random_range(0..guide.archive.len()));
            // The new graph must fit fewer orders than this, and it fits at least one.
            let most_fitted = weight.ratio(held) * count(&fitted) as f64 / self.random.random::<f64>();
            if weight.is_zero() || most_fitted <= 1.0 {
                continue;
            }
            let mut draw = |member: usize| {
                let sets = || sets(member, before[member]);
                let drawn = pick(&mut self.random, 1.0, sets().map(|set| set.1.ratio(totals[member])));
                sets().nth(drawn).map_or(current[member], |set| set.0)
            };
            let drawn: Block = (0..block.len()).map(&mut draw).collect();
            let new: Vec<Label> = drawn.iter().zip(labels).map(|(&place, labels)| labels[place]).collect();
            let now_fitted = fitting(&guide.archive, &block, &new);
            if (count(&now_fitted) as f64) < most_fitted {
                (chosen, fitted, held) = (drawn, now_fitted, weight);
            }
        }
        self.work += (TRIES * (200 * block.len() + labels[..block.len()].iter().map(Vec::len).sum::<usize>())) as u64;
        self.offer_listed(scorer, guide, lists, &block, &current, &chosen);
    }
}
