//! Draws new parent sets for several linked nodes at once.
//!
//! With the block's own parents removed, each listed parent set is labelled by the members
//! that it descends from. The graph is acyclic exactly when the small graph of labels is.
//! That graph is drawn by dynamic programming over the members' orders, which counts it once
//! for each order that it fits; a Metropolis step on that number removes the bias.

use rand::RngExt;
use smallvec::SmallVec;

use super::chain::{Chain, Workspace};
use super::lineage::Label;
use super::lists::{Entry, List};
use super::proposals::{Block, LARGEST_BLOCK, Proposals};
use crate::family::Scorer;
use crate::math::{Wide, bits, pick};

/// A list is read until it falls this far below a set that is always allowed. The cut depends
/// only on what the move leaves unchanged, so the chain stays exact if it never crosses it.
const DEPTH: f64 = 6.0;

/// The number of orders that put each member after those in its label.
fn count_orders(labels: &[usize], counts: &mut Vec<u32>) -> u32 {
    let everyone = (1 << labels.len()) - 1;
    counts.clear();
    counts.resize(everyone + 1, 0);
    counts[0] = 1;
    for placed in 0..everyone {
        if counts[placed] > 0 {
            bits(everyone ^ placed)
                .filter(|&next| labels[next] & !placed == 0)
                .for_each(|next| counts[placed | 1 << next] += counts[placed]);
        }
    }
    counts[everyone]
}

impl Workspace {
    /// The weight of the orders of a `set`, one of this many `sets`, in which a member is `last`.
    #[inline]
    fn ending_with(&self, sets: usize, set: usize, last: usize) -> Wide {
        self.orders[set ^ 1 << last] * self.within[last * sets + (set ^ 1 << last)]
    }
}

impl Chain<'_> {
    pub(super) fn resample_block(
        &mut self,
        scorer: &dyn Scorer,
        proposals: &Proposals,
        lists: &[List],
        block: &[usize],
    ) {
        let (block, current) = self.listed_members(lists, block);
        if block.len() < 2 || self.sum_orders(lists, &block, &current).is_none() {
            return;
        }
        let (chosen, labels) = (self.draw_sets(lists, &block), &self.workspace.labels);
        let is_alike = (0..block.len()).all(|own| labels[own][current[own]] == labels[own][chosen[own]]);
        if !is_alike {
            let (old, new) = (self.orders_of(&current), self.orders_of(&chosen));
            if self.random.random_range(0..new) >= old {
                return;
            }
        }
        self.offer_listed(scorer, proposals, lists, &block, &current, &chosen);
    }

    /// The weight of the block's listed graphs, each once for every order that it fits. Fails if a current set lies past the cut.
    #[inline]
    pub(super) fn sum_orders(&mut self, lists: &[List], block: &[usize], current: &[usize]) -> Option<Wide> {
        self.label_lists(lists, block, current).then_some(())?;
        let (workspace, sets) = (&mut self.workspace, 1 << block.len());
        workspace.orders.clear();
        workspace.orders.push(Wide::ONE);
        for set in 1..sets {
            let total = bits(set).fold(Wide::ZERO, |sum, last| sum + workspace.ending_with(sets, set, last));
            workspace.orders.push(total);
        }
        workspace.orders.last().copied().filter(|total| !total.is_zero())
    }

    /// After [`Chain::sum_orders`], draws an order and then each member's place in its list.
    #[inline]
    pub(super) fn draw_sets(&mut self, lists: &[List], block: &[usize]) -> Block {
        let (workspace @ Workspace { labels, within, orders, .. }, sets) = (&self.workspace, 1 << block.len());
        let (mut chosen, mut set) = (Block::from_elem(0, block.len()), sets - 1);
        while set != 0 {
            let share = |last: usize| {
                if set >> last & 1 == 1 { workspace.ending_with(sets, set, last).ratio(orders[set]) } else { 0.0 }
            };
            let last = pick(&mut self.random, 1.0, (0..block.len()).map(share));
            set ^= 1 << last;
            let scale = within[last * sets + set].reciprocal();
            let share = |(&label, entry): (&Label, &Entry)| {
                if label as usize & !set == 0 { (entry.weight * scale).to_f64() } else { 0.0 }
            };
            chosen[last] = pick(&mut self.random, 1.0, labels[last].iter().zip(&lists[block[last]].entries).map(share));
        }
        chosen
    }

    /// The number of orders that fit the members' sets at these places.
    pub(super) fn orders_of(&mut self, places: &[usize]) -> u32 {
        let Workspace { labels, counts, .. } = &mut self.workspace;
        count_orders(&Block::from_iter(places.iter().zip(labels).map(|(&place, own)| own[place] as usize)), counts)
    }

    /// The members whose sets are listed, and the places of those sets. Any other could not return to its set.
    pub(super) fn listed_members(&self, lists: &[List], block: &[usize]) -> (Block, Block) {
        block.iter().filter_map(|&node| Some((node, lists[node].find(&self.graph[node])?))).unzip()
    }

    /// Moves the members from the `current` places in their lists to the `chosen`.
    pub(super) fn offer_listed(
        &mut self,
        scorer: &dyn Scorer,
        proposals: &Proposals,
        lists: &[List],
        block: &[usize],
        current: &[usize],
        chosen: &[usize],
    ) {
        let changed = (0..block.len()).filter(|&member| chosen[member] != current[member]);
        let changes: SmallVec<[_; LARGEST_BLOCK]> = changed
            .map(|member| {
                (block[member], self.registry.number(block[member], lists[block[member]].sets[chosen[member]].clone()))
            })
            .collect();
        if !scorer.has_exact_gains() {
            // Listed weights may then be estimates, and the true ones have the last word.
            let members = (0..block.len()).filter(|&member| chosen[member] != current[member]);
            let surplus = |(member, &(node, family)): (usize, &(usize, u32))| {
                let mut error = |family: u32, place: usize| {
                    self.registry.neighbourhood(scorer, family).log_weight - lists[node].entries[place].log_weight
                };
                error(family, chosen[member]) - error(self.families[node], current[member])
            };
            let log_ratio: f64 = members.zip(&changes).map(surplus).sum();
            if self.random.random::<f64>() >= log_ratio.exp() || log_ratio.is_nan() {
                return;
            }
        }
        self.offer(scorer, proposals, &changes);
    }

    /// Labels one member's list as far as the cut, and returns the number of sets before it.
    #[inline]
    pub(super) fn label_list(&mut self, lists: &[List], node: usize, member: usize) -> usize {
        let (list, labels) = (&lists[node], &mut self.workspace.labels[member]);
        labels.clear();
        let mut floor = f64::NEG_INFINITY;
        for entry in &list.entries {
            if entry.log_weight < floor {
                break;
            }
            let mut label = self.lineage.of_four(&self.graph, entry.first);
            for place in entry.further.clone() {
                label |= self.lineage.of_four(&self.graph, list.further[place as usize]);
            }
            labels.push(label);
            if label == 0 && floor == f64::NEG_INFINITY {
                floor = entry.log_weight - DEPTH;
            }
        }
        self.work += 5 * labels.len() as u64;
        labels.len()
    }

    /// Labels each member's list and totals the weights. Fails if a current set lies past the cut.
    fn label_lists(&mut self, lists: &[List], block: &[usize], current: &[usize]) -> bool {
        let sets = 1 << block.len();
        self.lineage.choose(block);
        if !(0..block.len()).all(|member| self.label_list(lists, block[member], member) > current[member]) {
            return false;
        }
        self.work += 12 * (block.len() * sets) as u64;
        let Workspace { labels, within, .. } = &mut self.workspace;
        within.clear();
        within.resize(block.len() * sets, Wide::ZERO);
        for (member, (within, labels)) in within.chunks_exact_mut(sets).zip(&*labels).enumerate() {
            for (entry, &label) in lists[block[member]].entries.iter().zip(labels) {
                let sum = &mut within[label as usize];
                if sum.exponent == entry.weight.exponent {
                    sum.mantissa += entry.weight.mantissa;
                } else {
                    *sum += entry.weight;
                }
            }
            // Only sets without the member are read later, so a label that holds it is never counted.
            let used = labels.iter().fold(0, |used, &label| used | label as usize) & !(1 << member);
            for bit in bits(used) {
                let rest = used ^ 1 << bit;
                let mut set = rest;
                loop {
                    let below = within[set];
                    within[set | 1 << bit] += below;
                    if set == 0 {
                        break;
                    }
                    set = (set - 1) & rest;
                }
            }
            (0..sets).for_each(|set| within[set] = within[set & used]);
        }
        true
    }
}
