//! One Markov chain: its graph, the schedule of its moves, and the time that it spends with each arc.

use rustc_hash::FxHashMap;

use super::block::Workspace;
use super::guide::Guide;
use super::record::ArcMeans;
use crate::error::Result;
use crate::graph::{Family, NodeSet};
use crate::impute::Completion;
use crate::math::Random;
use crate::monitor::Clock;
use crate::score::{Notebook, Scorer};

/// One bit for each of a few chosen nodes.
pub(super) type Label = u32;

const UNKNOWN: Label = Label::MAX;
/// The reversals proposed for each node in a sweep.
const REVERSALS: u64 = 6;
/// The nodes for each block move of a sweep, with long lists and with short ones; and for each leap.
const NODES_PER_BLOCK: (usize, usize) = (8, 3);
const NODES_PER_LEAP: usize = 24;

/// Which of a few chosen nodes each node descends from, once the chosen have lost their parents.
pub(super) struct Lineage(Vec<Label>);

impl Lineage {
    pub fn choose(&mut self, chosen: &[usize]) {
        self.0.fill(UNKNOWN);
        chosen.iter().enumerate().for_each(|(bit, &node)| self.0[node] = 1 << bit);
        // The entry past the last node pads short parent sets.
        *self.0.last_mut().expect("never empty") = 0;
    }

    #[inline(always)]
    pub fn of(&mut self, graph: &[NodeSet], node: usize) -> Label {
        match self.0[node] {
            UNKNOWN => self.trace(graph, node),
            known => known,
        }
    }

    fn trace(&mut self, graph: &[NodeSet], node: usize) -> Label {
        self.0[node] = self.of_set(graph, &graph[node]);
        self.0[node]
    }

    #[inline(always)]
    pub fn of_set(&mut self, graph: &[NodeSet], set: &NodeSet) -> Label {
        set.iter().fold(0, |label, node| label | self.of(graph, node))
    }
}

pub(super) struct Chain<'a> {
    pub random: Random,
    pub notebook: Notebook,
    /// Each node's family by its number in the notebook, and the same as parent sets.
    pub families: Vec<u32>,
    pub graph: Vec<NodeSet>,
    /// The current values of the missing cells, if there are any.
    pub completion: Option<Completion<'a>>,
    pub lineage: Lineage,
    pub workspace: Workspace,
    /// Roughly the nanoseconds spent on moves.
    pub work: u64,
    /// The moves made since the last report, and when each node's family last changed.
    ticks: u64,
    since: Vec<u64>,
    /// The moves spent in each family of the notebook.
    dwell: Vec<u64>,
}

impl<'a> Chain<'a> {
    pub fn new(graph: Vec<NodeSet>, completion: Option<Completion<'a>>, random: Random) -> Self {
        let mut notebook = Notebook::default();
        let families =
            graph.iter().enumerate().map(|(child, parents)| notebook.number(child, parents.clone())).collect();
        let (lineage, since) = (Lineage(vec![UNKNOWN; graph.len() + 1]), vec![0; graph.len()]);
        Self {
            random,
            notebook,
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
    pub fn sweep(&mut self, scorer: &Scorer, guide: &Guide, clock: Clock) -> Result<()> {
        let rounds = self.completion.as_ref().map_or(1, |completion| completion.gaps.graph_rounds());
        for step in 0..rounds * self.graph.len() {
            if step % 64 == 63 && clock.expired() {
                return Ok(());
            }
            self.toggle_parents(scorer, guide, step % self.graph.len());
            self.ticks += 1;
            for _ in 0..REVERSALS {
                self.reverse_arc(scorer, guide);
                self.ticks += 1;
            }
            for (lists, every) in [(&guide.lists, NODES_PER_BLOCK.0), (&guide.short_lists, NODES_PER_BLOCK.1)] {
                if step % every == 0 {
                    let block = guide.pick_block(&mut self.random);
                    self.resample_block(scorer, guide, lists, &block);
                }
            }
            if step % NODES_PER_LEAP == 0 && guide.archive.len() > 0 {
                let block = guide.pick_large_block(&mut self.random);
                self.leap(scorer, guide, &block);
            }
        }
        self.work += 600 * (rounds * self.graph.len()) as u64;
        self.move_with_gaps(scorer, guide, clock)
    }

    /// Takes families that a move has accepted by the scorer's weights. With missing cells those
    /// are only a guide, and the true weights have the last word (delayed acceptance).
    pub fn offer(&mut self, scorer: &Scorer, guide: &Guide, changes: &[(usize, u32)]) {
        if self.confirms(scorer, guide, changes) {
            self.adopt(changes);
        }
    }

    pub fn adopt(&mut self, changes: &[(usize, u32)]) {
        for &(child, family) in changes {
            self.close_stay(child);
            self.completion.iter_mut().for_each(|completion| completion.forget_table(child));
            self.families[child] = family;
            self.graph[child].clone_from(self.notebook.parents(family));
        }
    }

    fn close_stay(&mut self, child: usize) {
        self.dwell.resize(self.notebook.len(), 0);
        self.dwell[self.families[child] as usize] += self.ticks - std::mem::replace(&mut self.since[child], self.ticks);
    }

    pub fn log_weight(&mut self, scorer: &Scorer) -> f64 {
        match &mut self.completion {
            Some(completion) => {
                self.graph.iter().enumerate().map(|(child, parents)| completion.log_weight(child, parents)).sum()
            }
            None => self.families.iter().map(|&family| self.notebook.log_weight(scorer, family)).sum(),
        }
    }

    /// The share of the time since the last report spent with each arc. Each family's share is added to `visits`.
    pub fn report(&mut self, visits: &mut FxHashMap<Family, f32>) -> ArcMeans {
        self.ticks = self.ticks.max(1);
        (0..self.graph.len()).for_each(|child| self.close_stay(child));
        let mut arcs = ArcMeans::default();
        for (family, dwell) in self.dwell.iter_mut().enumerate().filter(|stay| *stay.1 > 0) {
            let (family, dwell) = (self.notebook.family(family as u32), std::mem::take(dwell) as f64);
            family.1.iter().for_each(|parent| *arcs.entry((parent as u16, family.0 as u16)).or_default() += dwell);
            *visits.entry(family.clone()).or_default() += (dwell / self.ticks as f64) as f32;
        }
        arcs.values_mut().for_each(|dwell| *dwell /= self.ticks as f64);
        self.ticks = 0;
        self.since.fill(0);
        arcs
    }
}
