//! One Markov chain: its graph, the schedule of its moves, and the time that it spends with each arc.

use rustc_hash::FxHashMap;

use super::lineage::{Label, Lineage};
use super::proposals::{LARGEST_JUMP, Proposals};
use super::record::ArcMeans;
use crate::error::Result;
use crate::family::{FamilyRegistry, Scorer};
use crate::graph::{Family, NodeSet};
use crate::math::{Random, Wide};
use crate::missing::{Augmentation, MissingData};
use crate::monitor::Clock;

/// The reversals proposed for each node in a sweep.
const REVERSALS: u64 = 6;
/// The nodes for each block move of a sweep, with long lists and with short ones. Among regressions, a set that no chain
/// has visited costs a fit.
const NODES_PER_BLOCK: [usize; 2] = [8, 3];
const NODES_PER_REGRESSION_BLOCK: [usize; 2] = [16, 2];
const NODES_PER_JUMP: usize = 24;

/// What block moves keep from one to the next, to spare allocations.
#[derive(Default)]
pub(super) struct Workspace {
    /// The label of each entry read, for each member.
    pub labels: [Vec<Label>; LARGEST_JUMP],
    /// For each member and each set of members, the weight of its labels inside that set.
    pub within: Vec<Wide>,
    /// The weight of all orders of each set of members.
    pub orders: Vec<Wide>,
    pub counts: Vec<u32>,
}

/// A table with gaps, and one chain's current values for them.
pub(crate) struct Imputed<'a> {
    pub gaps: &'a dyn MissingData,
    pub values: Box<dyn Augmentation + 'a>,
}

pub(super) struct Chain<'a> {
    pub random: Random,
    pub registry: FamilyRegistry,
    /// Each node's family by its number in the registry, and the same as parent sets.
    pub families: Vec<u32>,
    pub graph: Vec<NodeSet>,
    /// The current values of the missing cells, if there are any.
    pub completion: Option<Imputed<'a>>,
    pub lineage: Lineage,
    pub workspace: Workspace,
    /// Roughly the nanoseconds spent on moves.
    pub work: u64,
    /// The moves made since the last report, and when each node's family last changed.
    ticks: u64,
    since: Vec<u64>,
    /// The moves spent in each family of the registry.
    dwell: Vec<u64>,
}

impl<'a> Chain<'a> {
    pub fn new(graph: Vec<NodeSet>, completion: Option<Imputed<'a>>, random: Random) -> Self {
        let mut registry = FamilyRegistry::default();
        let families =
            graph.iter().enumerate().map(|(child, parents)| registry.number(child, parents.clone())).collect();
        let (lineage, since) = (Lineage::new(graph.len()), vec![0; graph.len()]);
        Self {
            random,
            registry,
            families,
            graph,
            completion,
            lineage,
            workspace: Workspace::default(),
            work: 0,
            ticks: 0,
            since,
            dwell: Vec::new(),
        }
    }

    /// A fixed number of each kind of move. A fixed number of accepted moves would be biased.
    pub fn sweep(&mut self, scorer: &dyn Scorer, proposals: &Proposals, clock: Clock) -> Result<()> {
        let rounds = self.completion.as_ref().map_or(1, |completion| completion.gaps.graph_rounds());
        let spacing = if scorer.structure().forms.is_some() { NODES_PER_REGRESSION_BLOCK } else { NODES_PER_BLOCK };
        for step in 0..rounds * self.graph.len() {
            if step % 64 == 63 && clock.expired() {
                return Ok(());
            }
            self.toggle_parents(scorer, proposals, step % self.graph.len());
            self.ticks += 1;
            for _ in 0..REVERSALS {
                self.reverse_arc(scorer, proposals);
                self.ticks += 1;
            }
            for (lists, every) in [&proposals.lists, &proposals.short_lists].into_iter().zip(spacing) {
                if step % every == 0 {
                    let block = proposals.pick_block(&mut self.random);
                    self.resample_block(scorer, proposals, lists, &block);
                }
            }
            if step % NODES_PER_JUMP == 0 && proposals.archive.len() > 0 {
                let block = proposals.pick_large_block(&mut self.random);
                self.jump_modes(scorer, proposals, &block);
            }
        }
        self.work += 600 * (rounds * self.graph.len()) as u64;
        self.move_with_gaps(scorer, proposals, clock)
    }

    /// Takes families that a move has accepted by the scorer's weights. With missing cells those
    /// are only a surrogate, and the true weights have the last word (delayed acceptance).
    pub fn offer(&mut self, scorer: &dyn Scorer, proposals: &Proposals, changes: &[(usize, u32)]) {
        if self.passes_second_stage(scorer, proposals, changes) {
            self.adopt(changes);
        }
    }

    pub fn adopt(&mut self, changes: &[(usize, u32)]) {
        for &(child, family) in changes {
            self.close_stay(child);
            self.completion.iter_mut().for_each(|completion| completion.values.forget(child));
            self.families[child] = family;
            self.graph[child].clone_from(self.registry.parents(family));
        }
    }

    fn close_stay(&mut self, child: usize) {
        self.dwell.resize(self.registry.len(), 0);
        self.dwell[self.families[child] as usize] += self.ticks - std::mem::replace(&mut self.since[child], self.ticks);
    }

    pub fn log_weight(&mut self, scorer: &dyn Scorer) -> f64 {
        match &mut self.completion {
            Some(completion) => {
                self.graph.iter().enumerate().map(|(child, parents)| completion.values.log_weight(child, parents)).sum()
            }
            None => self.families.iter().map(|&family| self.registry.log_weight(scorer, family)).sum(),
        }
    }

    /// The share of the time since the last report spent with each arc. Each family's share is added to `visits`.
    pub fn report(&mut self, visits: &mut FxHashMap<Family, f32>) -> ArcMeans {
        self.ticks = self.ticks.max(1);
        (0..self.graph.len()).for_each(|child| self.close_stay(child));
        let mut arcs = ArcMeans::default();
        for (family, dwell) in self.dwell.iter_mut().enumerate().filter(|(_, dwell)| **dwell > 0) {
            let (family @ (child, parents), dwell) =
                (self.registry.family(family as u32), std::mem::take(dwell) as f64);
            parents.iter().for_each(|parent| *arcs.entry((parent as u16, *child as u16)).or_default() += dwell);
            *visits.entry(family.clone()).or_default() += (dwell / self.ticks as f64) as f32;
        }
        arcs.values_mut().for_each(|dwell| *dwell /= self.ticks as f64);
        self.ticks = 0;
        self.since.fill(0);
        arcs
    }
}
