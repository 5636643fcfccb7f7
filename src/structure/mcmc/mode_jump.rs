//! Carries many linked nodes at once to another mode, through an order borrowed from an archive.
//!
//! The current graph picks one of the archive's orders that it fits, a second order is picked at
//! random, and the block draws its parents within that. The Metropolis ratio is that of the two
//! orders' total weights, each divided by the number of orders that its graph fits.

use rand::RngExt;

use super::archive::fitting;
use super::chain::Chain;
use super::lineage::Label;
use super::lists::List;
use super::proposals::{Block, Proposals};
use crate::family::Scorer;
use crate::math::{Wide, pick};

/// The orders tried for one labelling of the lists.
const TRIES: usize = 6;
/// Sets this far below the best that an order permits, in logs, are lost in rounding.
const NEGLIGIBLE: f64 = 30.0;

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
    pub(super) fn jump_modes(&mut self, scorer: &dyn Scorer, proposals: &Proposals, block: &[usize]) {
        let lists = &proposals.short_lists;
        let (block, current) = self.listed_members(lists, block);
        self.lineage.choose(&block);
        let own: Vec<Label> = block.iter().map(|&node| self.lineage.of_set(&self.graph, &self.graph[node])).collect();
        let mut fitted = fitting(&proposals.archive, &block, &own);
        self.work += (block.len() * (proposals.archive.len() / 8 + 100)) as u64;
        if count(&fitted) == 0
            || !(0..block.len()).all(|member| self.label_list(lists, block[member], member) > current[member])
        {
            return;
        }
        let labels = &self.workspace.labels;
        let sets = |member: usize, before: Label| permitted(&lists[block[member]], &labels[member], before);
        let weigh = |order: usize| {
            let before = proposals.archive.predecessors(order, &block);
            let total =
                |member: usize| sets(member, before[member]).fold(Wide::ZERO, |sum, set| sum + set.1).normalised();
            let totals: Vec<Wide> = (0..block.len()).map(total).collect();
            (totals.iter().fold(Wide::ONE, |product, &total| product * total), totals, before)
        };
        let mut chosen = current.clone();
        let mut held =
            weigh(pick(&mut self.random, count(&fitted) as f64, fitted.iter().map(|&fits| f64::from(fits)))).0;
        for _ in 0..TRIES {
            let (weight, totals, before) = weigh(self.random.random_range(0..proposals.archive.len()));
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
            let now_fitted = fitting(&proposals.archive, &block, &new);
            if (count(&now_fitted) as f64) < most_fitted {
                (chosen, fitted, held) = (drawn, now_fitted, weight);
            }
        }
        self.work += (TRIES * (200 * block.len() + labels[..block.len()].iter().map(Vec::len).sum::<usize>())) as u64;
        self.offer_listed(scorer, proposals, lists, &block, &current, &chosen);
    }
}
