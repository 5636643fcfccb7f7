//! What the chains have learned about where to propose: lists of parent sets, which nodes
//! belong in a block together, and which nodes need most attention. It is frozen between
//! revisions and ignores a chain's current graph, so it needs no Hastings correction.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::archive::Archive;
use super::lists::List;
use super::record::ArcEstimate;
use crate::family::Scorer;
use crate::graph::{Family, NodeSet};
use crate::math::Random;
use crate::monitor::Clock;

pub(super) const LARGEST_BLOCK: usize = 8;
pub(super) const LARGEST_JUMP: usize = 30;
pub(super) type Block = smallvec::SmallVec<[usize; LARGEST_BLOCK]>;

/// The most nodes from which a list grows new parents.
const MOST_CANDIDATES: usize = 20;
/// The most visited sets that a list takes in.
const MOST_SEEDS: usize = 400;
/// A short list covers this share of a node's visits, with at most this many sets.
const SHORT_LIST: (f64, usize) = (0.99, 100);

/// The neediest node is picked this many times as often as a settled one.
const MOST_ATTENTION: f64 = 40.0;

/// An arc that needs more sampling, and its odds so far.
#[derive(Clone, Copy)]
pub(super) struct Doubt {
    pub parent: usize,
    pub child: usize,
    pub log_odds: f64,
}

pub(super) struct Proposals {
    pub lists: Vec<List>,
    /// Only the sets in which the chains have spent most of their time.
    pub short_lists: Vec<List>,
    /// Each node's likely neighbours, and all the nodes, each repeated in proportion to its chance.
    neighbours: Vec<Vec<u16>>,
    nodes: Vec<u16>,
    attention: Vec<f64>,
    /// Empty until mode jumps are needed.
    pub archive: Archive,
    /// With gaps: arcs, each repeated in proportion to the variance of its estimate.
    pub doubts: Vec<Doubt>,
}

impl Proposals {
    /// `visits` weighs the families seen so far, `finds` are graphs that no chain may have seen, and `need` is from 0 to 1 for each node.
    /// The lists share this much `work`.
    pub fn new(
        scorer: &dyn Scorer,
        visits: &FxHashMap<Family, f32>,
        finds: &[&[NodeSet]],
        need: &[f64],
        work: f64,
        clock: Clock,
    ) -> Self {
        let count = scorer.nodes();
        let mut visits: Vec<(&Family, f32)> = visits.iter().map(|(family, &weight)| (family, weight)).collect();
        visits.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
        let (mut seeds, mut totals) = (vec![Vec::new(); count], vec![0.0; count]);
        visits.iter().for_each(|&(&(child, _), weight)| totals[child] += f64::from(weight));
        let (mut usual, mut covered) = (vec![Vec::new(); count], vec![0.0; count]);
        let mut affinity: Vec<FxHashMap<usize, f64>> = vec![FxHashMap::default(); count];
        for ((child, parents), weight) in visits {
            let share = f64::from(weight) / totals[*child];
            seeds[*child].push(parents.clone());
            if covered[*child] < SHORT_LIST.0 && usual[*child].len() < SHORT_LIST.1 {
                covered[*child] += share;
                usual[*child].push(parents.clone());
            }
            for parent in parents.iter() {
                *affinity[*child].entry(parent).or_default() += share;
                *affinity[parent].entry(*child).or_default() += share;
                let others = parents.iter().filter(|&other| other != parent);
                others.for_each(|other| *affinity[parent].entry(other).or_default() += 0.1 * share);
            }
        }
        let ranked = |affinity: FxHashMap<usize, f64>| {
            let mut ranked: Vec<(usize, f64)> = affinity.into_iter().collect();
            ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            ranked
        };
        let affinity: Vec<Vec<(usize, f64)>> = affinity.into_iter().map(ranked).collect();
        let list = |(child, mut seeds): (usize, Vec<NodeSet>)| {
            seeds.truncate(if clock.expired() { 0 } else { MOST_SEEDS });
            let candidates = affinity[child].iter().take(MOST_CANDIDATES).map(|other| other.0).collect();
            List::grow(scorer, child, &seeds, &candidates, work / count as f64)
        };
        let repeated = |node: usize, times: f64| std::iter::repeat_n(node as u16, times.round() as usize);
        let attention: Vec<f64> = need.iter().map(|need| (1.0 + MOST_ATTENTION * need).round()).collect();
        let link = |&(node, share): &(usize, f64)| repeated(node, (6.0 + attention[node]) * share.min(1.0).sqrt());
        let lists: Vec<List> = seeds.into_par_iter().enumerate().map(list).collect();
        let short_list = |(child, usual): (usize, Vec<NodeSet>)| {
            let sets = FxHashSet::from_iter(usual.into_iter().chain(finds.iter().map(|graph| graph[child].clone())));
            let weigh = |set: NodeSet| {
                let listed = lists[child]
                    .find(&set)
                    .filter(|_| scorer.has_exact_gains())
                    .map(|place| lists[child].entries[place].log_weight);
                let log_weight = listed.unwrap_or_else(|| scorer.log_weight(child, &set));
                (set, log_weight)
            };
            List::new(sets.into_iter().take_while(|_| !clock.expired()).map(weigh), count)
        };
        Self {
            short_lists: usual.into_par_iter().enumerate().map(short_list).collect(),
            lists,
            neighbours: affinity.iter().map(|links| links.iter().flat_map(link).collect()).collect(),
            nodes: attention.iter().enumerate().flat_map(|(node, &times)| repeated(node, times)).collect(),
            attention,
            archive: Archive::default(),
            doubts: Vec::new(),
        }
    }

    pub fn note_doubts(&mut self, arcs: &[ArcEstimate]) {
        let total = arcs.iter().map(|arc| arc.error.powi(2)).sum::<f64>().max(1e-12);
        let doubts = |arc: &ArcEstimate| {
            let probability = arc.probability.clamp(0.01, 0.99);
            let doubt = Doubt { parent: arc.from, child: arc.to, log_odds: (probability / (1.0 - probability)).ln() };
            std::iter::repeat_n(doubt, (1000.0 * arc.error.powi(2) / total).round() as usize)
        };
        self.doubts = arcs.iter().flat_map(doubts).collect();
    }

    #[inline]
    pub fn pick_node(&self, random: &mut Random) -> usize {
        usize::from(self.nodes[random.random_range(0..self.nodes.len())])
    }

    /// A node's chance of being picked, up to a constant.
    #[inline]
    pub fn attention(&self, node: usize) -> f64 {
        self.attention[node]
    }

    pub fn pick_block(&self, random: &mut Random) -> Block {
        const SIZES: [usize; 16] = [2, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6, LARGEST_BLOCK];
        self.grow_block(SIZES[random.random_range(0..SIZES.len())], random)
    }

    pub fn pick_large_block(&self, random: &mut Random) -> Block {
        const SIZES: [usize; 4] = [10, 15, 22, LARGEST_JUMP];
        let size = SIZES[random.random_range(0..SIZES.len())];
        if size >= self.lists.len() { (0..self.lists.len()).collect() } else { self.grow_block(size, random) }
    }

    fn grow_block(&self, size: usize, random: &mut Random) -> Block {
        let mut block = Block::from_slice(&[self.pick_node(random)]);
        for _ in 0..3 * size {
            let member = block[random.random_range(0..block.len())];
            let next = self.neighbours[member].choose(random).map(|&next| usize::from(next));
            block.extend(next.filter(|next| !block.contains(next)));
            if block.len() == size {
                break;
            }
        }
        block
    }
}
