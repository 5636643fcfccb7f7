//! Splits a row's missing values into pieces that are independent given the observed ones,
//! and keeps a compiled plan for each kind of piece.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::plan::{Plan, Work};
use super::wiring::Wiring;
use crate::dataset::MISSING;
use crate::math::{Random, Wide, mix, pick};

/// The plans are dropped when they hold this many index entries.
const MOST_CACHED_ENTRIES: usize = 1 << 23;

/// Missing variables that share tables, and the families whose tables those are.
#[derive(Clone, Default)]
pub(crate) struct Piece {
    pub nodes: SmallVec<[u16; 8]>,
    pub families: SmallVec<[u16; 16]>,
    /// A hash of the variables and the families.
    pub key: u64,
}

impl Piece {
    /// Where the row's observed values lead in each family's table.
    #[inline]
    pub fn offsets(&self, wiring: &Wiring, row: &[u16]) -> SmallVec<[usize; 16]> {
        let mut offsets = SmallVec::new();
        self.families.iter().for_each(|&child| offsets.push(wiring.offset(usize::from(child), row)));
        offsets
    }

    /// The probability of the piece's families, summed over its variables.
    #[inline]
    pub fn run<'t>(&self, plan: &Plan, offsets: &[usize], table: impl Fn(usize) -> &'t [f64], work: &mut Work) -> Wide {
        plan.run(|factor| &table(usize::from(self.families[factor]))[offsets[factor]..], work)
    }

    /// For a piece too wide for a plan: likelihood weighting. Each particle is a weight and the
    /// values of the piece's variables; the weights add up to an estimate of [`Piece::run`].
    pub fn particles<'t>(
        &self,
        wiring: &Wiring,
        row: &[u16],
        table: impl Fn(usize) -> &'t [f64],
        count: usize,
        random: &mut Random,
    ) -> Particles {
        let order: Vec<usize> =
            wiring.order.iter().copied().filter(|&child| self.families.contains(&(child as u16))).collect();
        let (mut filled, mut states) = (row.to_vec(), Vec::with_capacity(count * self.nodes.len()));
        let particle = |_| {
            filled.copy_from_slice(row);
            let weight = wiring.fill_forwards(&order, &table, &mut filled, random);
            states.extend(self.nodes.iter().map(|&node| filled[usize::from(node)]));
            weight
        };
        let weights: Vec<Wide> = (0..count).map(particle).collect();
        let total = weights.iter().fold(Wide::ZERO, |sum, &weight| sum + weight).normalised();
        let shares = weights.iter().map(|weight| if total.is_zero() { 0.0 } else { weight.ratio(total) }).collect();
        Particles { total: total.scaled(1.0 / count as f64), nodes: self.nodes.to_vec(), shares, states }
    }
}

pub(crate) struct Particles {
    pub total: Wide,
    nodes: Vec<u16>,
    shares: Vec<f64>,
    states: Vec<u16>,
}

impl Particles {
    /// Adds a variable's estimated marginal to `sums`, if it is in the piece.
    pub fn add_marginal(&self, node: usize, sums: &mut [f64]) {
        if let Some(place) = self.nodes.iter().position(|&own| usize::from(own) == node) {
            self.states
                .chunks_exact(self.nodes.len())
                .zip(&self.shares)
                .for_each(|(states, share)| sums[usize::from(states[place])] += share);
        }
    }

    /// A bound on the standard error of any probability estimated from the particles.
    pub fn error(&self) -> f64 {
        0.5 * self.shares.iter().map(|share| share * share).sum::<f64>().sqrt()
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
    /// A bound on the standard error of the probabilities by which any piece too wide for a plan was filled.
    pub error: f64,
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
    fn matters(&mut self, wiring: &Wiring, row: &[u16], wanted: &impl Fn(usize) -> bool, node: usize) -> bool {
        row[node] != MISSING || wanted(node) || self.has_heir(wiring, row, wanted, node)
    }

    fn has_heir(&mut self, wiring: &Wiring, row: &[u16], wanted: &impl Fn(usize) -> bool, node: usize) -> bool {
        if self.marks[node].judged != self.round {
            self.marks[node].matters =
                wiring.children[node].iter().any(|child| self.matters(wiring, row, wanted, child));
            self.marks[node].judged = self.round;
        }
        self.marks[node].matters
    }

    /// Finds the piece around a missing node. Returns false if the node does not matter or
    /// is in a piece found since [`Splitter::begin`]. Take nodes in increasing order.
    #[inline]
    pub fn piece_around(
        &mut self,
        wiring: &Wiring,
        row: &[u16],
        wanted: &impl Fn(usize) -> bool,
        start: usize,
        piece: &mut Piece,
    ) -> bool {
        if self.marks[start].placed == self.round || !self.matters(wiring, row, wanted, start) {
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
            piece.key = piece.key.wrapping_add(wiring.keys[node].rotate_left(29));
            for child in [node].into_iter().chain(wiring.children[node].iter()) {
                if self.marks[child].family_placed == self.round || !self.matters(wiring, row, wanted, child) {
                    continue;
                }
                self.marks[child].family_placed = self.round;
                piece.families.push(child as u16);
                piece.key = piece.key.wrapping_add(wiring.keys[child]);
                for axis in wiring.axes(child) {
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

    /// All the pieces of a row that matter to its observed and `wanted` values.
    pub fn pieces(&mut self, wiring: &Wiring, row: &[u16], wanted: impl Fn(usize) -> bool) -> Vec<Piece> {
        self.begin(row.len());
        let (mut pieces, mut piece) = (Vec::new(), Piece::default());
        for node in (0..row.len()).filter(|&node| row[node] == MISSING) {
            if self.piece_around(wiring, row, &wanted, node, &mut piece) {
                pieces.push(std::mem::take(&mut piece));
            }
        }
        pieces
    }

    /// Draws a piece's values into `filled`, and returns the probability of its families.
    pub fn fill<'t>(
        &mut self,
        wiring: &Wiring,
        row: &[u16],
        piece: &Piece,
        table: impl Fn(usize) -> &'t [f64],
        (work, random): (&mut Work, &mut Random),
        filled: &mut [u16],
    ) -> Wide {
        if let Some(plan) = self.plan(wiring, row, piece) {
            let total = piece.run(plan, &piece.offsets(wiring, row), table, work);
            plan.draw(work, random, filled);
            return total;
        }
        let particles = piece.particles(wiring, row, table, 2000, random);
        self.error = self.error.max(particles.error());
        let chosen = pick(random, 1.0, particles.shares.iter().copied());
        piece
            .nodes
            .iter()
            .zip(&particles.states[chosen * piece.nodes.len()..])
            .for_each(|(&node, &state)| filled[usize::from(node)] = state);
        particles.total
    }

    /// The piece's plan, or `None` if it is too wide for exact inference.
    #[inline]
    pub fn plan(&mut self, wiring: &Wiring, row: &[u16], piece: &Piece) -> Option<&Arc<Plan>> {
        if self.cached_entries > MOST_CACHED_ENTRIES && !self.plans.contains_key(&piece.key) {
            self.plans.clear();
            self.cached_entries = 0;
        }
        let compile = || {
            let free = |&child: &u16| {
                wiring
                    .axes(usize::from(child))
                    .iter()
                    .copied()
                    .filter(|axis| row[usize::from(axis.node)] == MISSING)
                    .collect()
            };
            let plan = Plan::compile(piece.families.iter().map(free).collect());
            self.cached_entries += 200 + plan.as_ref().map_or(0, Plan::entries);
            plan.map(Arc::new)
        };
        self.plans.entry(piece.key).or_insert_with(compile).as_ref()
    }
}
