//! Splits a row's missing values into pieces that are independent given the observed ones,
//! and keeps a compiled plan for each kind of piece.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::factor_graph::{Axis, FactorGraph};
use super::plan::Plan;
use crate::data::MISSING;
use crate::math::mix;

/// The plans are dropped when they hold this many index entries.
const MOST_CACHED_ENTRIES: usize = 1 << 23;

/// Missing variables that share tables, and the families whose tables those are.
#[derive(Clone, Default)]
pub(crate) struct Piece {
    pub nodes: SmallVec<[u16; 8]>,
    pub families: SmallVec<[u16; 16]>,
    /// A hash of the variables and the families.
    pub key: u64,
    /// Set by [`Splitter::compile`], unless the piece is too wide for exact inference.
    pub plan: Option<Arc<Plan>>,
}

impl Piece {
    /// The size of its plan, which its time follows.
    pub fn entries(&self) -> usize {
        self.plan.as_ref().map_or(0, |plan| plan.entries())
    }
    /// Where the row's observed values lead in each family's table.
    #[inline]
    pub fn offsets(&self, factors: &FactorGraph, row: &[u16]) -> SmallVec<[usize; 16]> {
        let mut offsets = SmallVec::new();
        self.families.iter().for_each(|&child| offsets.push(factors.offset(usize::from(child), row)));
        offsets
    }
}

#[derive(Clone, Copy, Default)]
struct Marks {
    placed: u32,
    family_placed: u32,
    judged: u32,
    matters: bool,
}

#[derive(Default)]
pub(crate) struct Splitter {
    /// Marks count as set when they equal `round`.
    marks: Vec<Marks>,
    round: u32,
    plans: FxHashMap<u64, Option<Arc<Plan>>>,
    cached_entries: usize,
}

impl Splitter {
    /// Starts on another row or graph.
    pub fn begin(&mut self, nodes: usize) {
        if self.round == u32::MAX || self.marks.len() != nodes {
            (self.marks, self.round) = (vec![Marks::default(); nodes], 0);
        }
        self.round += 1;
    }

    /// Whether a node is observed or `wanted`, or has such a descendant. Any other sums to 1.
    #[inline]
    fn matters(&mut self, factors: &FactorGraph, row: &[u16], wanted: &impl Fn(usize) -> bool, node: usize) -> bool {
        row[node] != MISSING || wanted(node) || self.has_heir(factors, row, wanted, node)
    }

    fn has_heir(&mut self, factors: &FactorGraph, row: &[u16], wanted: &impl Fn(usize) -> bool, node: usize) -> bool {
        if self.marks[node].judged != self.round {
            let matters = factors.children[node].iter().any(|child| self.matters(factors, row, wanted, child));
            (self.marks[node].matters, self.marks[node].judged) = (matters, self.round);
        }
        self.marks[node].matters
    }

    /// Finds the piece around a missing node. Returns false if the node does not matter or
    /// is in a piece found since [`Splitter::begin`]. Take nodes in increasing order.
    #[inline]
    pub fn piece_around(
        &mut self,
        factors: &FactorGraph,
        row: &[u16],
        wanted: &impl Fn(usize) -> bool,
        start: usize,
        piece: &mut Piece,
    ) -> bool {
        if self.marks[start].placed == self.round || !self.matters(factors, row, wanted, start) {
            return false;
        }
        piece.nodes.clear();
        piece.families.clear();
        piece.nodes.push(start as u16);
        piece.key = 0;
        self.marks[start].placed = self.round;
        let mut next = 0;
        while let Some(node) = piece.nodes.get(next).map(|&node| usize::from(node)) {
            next += 1;
            piece.key = piece.key.wrapping_add(factors.keys[node].rotate_left(29));
            for child in [node].into_iter().chain(factors.children[node].iter()) {
                if self.marks[child].family_placed == self.round || !self.matters(factors, row, wanted, child) {
                    continue;
                }
                self.marks[child].family_placed = self.round;
                piece.families.push(child as u16);
                piece.key = piece.key.wrapping_add(factors.keys[child]);
                for axis in factors.axes(child) {
                    let marks = &mut self.marks[usize::from(axis.node)];
                    if row[usize::from(axis.node)] == MISSING && marks.placed != self.round {
                        marks.placed = self.round;
                        piece.nodes.push(axis.node);
                    }
                }
            }
        }
        piece.key = mix(piece.key ^ start as u64);
        true
    }

    /// All the pieces of a row, compiled, that matter to its observed and `wanted` values.
    pub fn pieces(&mut self, factors: &FactorGraph, row: &[u16], wanted: impl Fn(usize) -> bool) -> Vec<Piece> {
        self.begin(row.len());
        let (mut pieces, mut piece) = (Vec::new(), Piece::default());
        for node in (0..row.len()).filter(|&node| row[node] == MISSING) {
            if self.piece_around(factors, row, &wanted, node, &mut piece) {
                self.compile(factors, row, &mut piece);
                pieces.push(std::mem::take(&mut piece));
            }
        }
        pieces
    }

    /// Gives the piece its plan.
    #[inline]
    pub fn compile(&mut self, factors: &FactorGraph, row: &[u16], piece: &mut Piece) {
        if self.cached_entries > MOST_CACHED_ENTRIES && !self.plans.contains_key(&piece.key) {
            self.plans.clear();
            self.cached_entries = 0;
        }
        let compile = || {
            let is_free = |axis: &Axis| row[usize::from(axis.node)] == MISSING;
            let free = |&child: &u16| factors.axes(usize::from(child)).iter().copied().filter(is_free).collect();
            let plan = Plan::compile(piece.families.iter().map(free).collect(), None);
            self.cached_entries += 200 + plan.as_ref().map_or(0, Plan::entries);
            plan.map(Arc::new)
        };
        piece.plan = self.plans.entry(piece.key).or_insert_with(compile).clone();
    }
}
