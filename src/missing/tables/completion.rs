//! One filling of the gaps, with its counts, its scores and tables drawn from them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::gaps::Gaps;
use super::slots::{Places, Slot, TABLES_PER_RESCALING};
use crate::data::Rows;
use crate::error::Result;
use crate::family::{Counts, Dirichlets, Scorer, TableScorer};
use crate::graph::{Family, NodeSet};
use crate::inference::Splitter;
use crate::math::{Random, mix, normalise};
use crate::missing::first_graph::first_graph;
use crate::missing::{Augmentation, Filling, MissingData, Statistics};
use crate::spec::StructurePrior;

/// The most steps between two joint draws of a row's gaps.
const LONGEST_WAIT: f64 = 8.0;
/// Remembered scores are dropped when there are this many.
const MOST_SCORES: usize = 1 << 18;

pub(crate) struct Completion<'a> {
    pub gaps: &'a Gaps<'a>,
    pub rows: Rows,
    /// A hash of each column's imputed values. With few gaps the same values recur, and so do scores.
    pub(super) versions: Vec<u64>,
    scores: FxHashMap<(Family, u64), f64>,
    counts: FxHashMap<(Family, u64), Arc<Counts>>,
    /// A draw of each node's table, or nothing while that table is integrated out.
    pub(super) tables: Vec<Vec<f64>>,
    pub(super) splitter: Splitter,
    /// Roughly the nanoseconds spent so far.
    pub work: u64,
}

fn key(versions: &[u64], child: usize, parents: &NodeSet) -> (Family, u64) {
    ((child, parents.clone()), parents.iter().chain([child]).fold(0, |sum, node| sum.wrapping_add(versions[node])))
}

impl<'a> Completion<'a> {
    /// Fills the gaps under `graph`, with tables drawn from what the complete rows say.
    pub fn new(gaps: &'a Gaps<'a>, graph: &[NodeSet], random: &mut Random) -> Result<Self> {
        let mut this = Self {
            gaps,
            rows: gaps.blank.clone(),
            versions: vec![0; graph.len()],
            scores: FxHashMap::default(),
            counts: FxHashMap::default(),
            tables: vec![Vec::new(); graph.len()],
            splitter: Splitter::default(),
            work: 0,
        };
        // A count of one in each possible cell keeps the first tables away from the corners.
        for (child, parents) in graph.iter().enumerate() {
            let mut posterior = this.posterior(child, parents, &Counts::of(&gaps.complete, child, parents))?;
            posterior.counts.iter_mut().filter(|count| **count > 0.0).for_each(|count| *count += 1.0);
            this.tables[child] = posterior.draw(random);
        }
        this.redraw_every(1, graph, random)?;
        Ok(this)
    }

    /// Only the rows with gaps are counted afresh.
    pub fn counts(&mut self, child: usize, parents: &NodeSet) -> Arc<Counts> {
        let Gaps { complete, complete_counts, .. } = self.gaps;
        let count = |(family, _): &(Family, u64)| {
            self.work += 300 + self.rows.len() as u64;
            let fixed = complete_counts.get(family, || Counts::of(complete, child, parents).into());
            fixed.plus(&Counts::of(&self.rows, child, parents)).into()
        };
        self.counts.entry(key(&self.versions, child, parents)).or_insert_with_key(count).clone()
    }

    pub(super) fn posterior(&self, child: usize, parents: &NodeSet, counts: &Counts) -> Result<Dirichlets> {
        Dirichlets::new(&self.gaps.likelihood.prior, &self.gaps.data.variables, child, parents, counts)
    }

    pub(super) fn update_version(&mut self, node: usize) {
        let (column, weights) = (&self.rows.columns[node], &self.rows.weights);
        let cells = self.gaps.slots[node].iter().flat_map(|slot| slot.rows(self.rows.arities[node]));
        let hash = |row: usize| mix((node as u64) << 50 | (row as u64) << 16 | u64::from(column[row]));
        self.versions[node] = cells.fold(0, |sum, row| sum.wrapping_add(hash(row).wrapping_mul(weights[row])));
    }

    /// Draws a family's table from its posterior, unless one is held.
    pub(super) fn draw_table(&mut self, child: usize, parents: &NodeSet, random: &mut Random) -> Result<()> {
        if self.tables[child].is_empty() {
            let counts = self.counts(child, parents);
            self.tables[child] = self.posterior(child, parents, &counts)?.draw(random);
            self.work += 40 * self.tables[child].len() as u64;
        }
        Ok(())
    }

    pub(super) fn start_afresh(&mut self) {
        self.tables.iter_mut().for_each(Vec::clear);
        self.counts.clear();
    }

    /// For each slot and each state of `node`, the product of the held tables of these `children`, up to a constant.
    pub(super) fn likelihoods(
        &mut self,
        node: usize,
        slots: &[Slot],
        graph: &[NodeSet],
        children: impl Iterator<Item = usize>,
    ) -> Vec<f64> {
        let arity = self.rows.arities[node];
        let mut weights = vec![1.0; slots.len() * arity];
        for (seen, child) in children.enumerate() {
            let (table, places) = (&self.tables[child], Places::new(&self.rows, child, &graph[child], node, slots));
            match arity {
                2 => places.multiply(table, 2, &mut weights),
                3 => places.multiply(table, 3, &mut weights),
                4 => places.multiply(table, 4, &mut weights),
                _ => places.multiply(table, arity, &mut weights),
            }
            if seen % TABLES_PER_RESCALING == TABLES_PER_RESCALING - 1 {
                weights.chunks_exact_mut(arity).for_each(normalise);
            }
            self.work += (slots.len() * (3 + arity + graph[child].len())) as u64;
        }
        weights
    }
}

impl Augmentation for Completion<'_> {
    fn log_weight(&mut self, child: usize, parents: &NodeSet) -> f64 {
        let key = key(&self.versions, child, parents);
        if let Some(&known) = self.scores.get(&key) {
            return known;
        }
        let (gaps, counts) = (self.gaps, self.counts(child, parents));
        let log_weight = gaps.likelihood.of(child, parents, &counts) + gaps.structure.log_weight(child, parents);
        if self.scores.len() >= MOST_SCORES {
            self.scores.clear();
        }
        self.scores.insert(key, log_weight);
        log_weight
    }

    fn forget(&mut self, child: usize) {
        self.tables[child].clear();
    }

    /// Drawing one variable at a time is quick, but freezes neighbouring gaps under nearly deterministic tables.
    /// So some rows are drawn jointly, and the more so the more gaps there are.
    fn redraw(&mut self, graph: &[NodeSet], random: &mut Random) -> Result<()> {
        self.swap_labels(graph, random);
        self.redraw_every((0.8 / self.gaps.largest_share()).clamp(1.0, LONGEST_WAIT) as usize, graph, random)
    }

    fn try_with_graph(
        &mut self,
        redrawn: &[usize],
        graph: &[NodeSet],
        changed: &[Family],
        log_threshold: f64,
        random: &mut Random,
    ) -> bool {
        self.impute_sequentially(redrawn, graph, changed, log_threshold, random)
    }

    fn anchor_labels(&mut self, graph: &[NodeSet]) {
        self.gaps.reference.get_or_init(|| self.anchor(graph, &[]));
    }

    fn statistics(&mut self, graph: &[NodeSet]) -> Statistics {
        let counts = |this: &mut Self, child: usize| Counts::clone(&this.counts(child, &graph[child]));
        Statistics::Counts(self.anchored(graph, |this| (0..graph.len()).map(|child| counts(this, child)).collect()))
    }

    fn filling(&mut self, graph: &[NodeSet]) -> Filling {
        Filling { rows: self.anchored(graph, |this| this.rows.clone()), ..Filling::default() }
    }

    fn work(&self) -> u64 {
        self.work
    }
}

impl MissingData for Gaps<'_> {
    fn structure(&self) -> &StructurePrior {
        self.structure
    }

    fn shares(&self) -> &[f64] {
        &self.shares
    }

    fn graph_rounds(&self) -> usize {
        (self.slots.iter().map(Vec::len).sum::<usize>() / (40 * self.slots.len())).clamp(1, 6)
    }

    fn first_graph(&self) -> Vec<NodeSet> {
        first_graph(&self.data.variables, self.structure, &self.likelihood.prior)
    }

    fn augment(&self, graph: &[NodeSet], random: &mut Random) -> Result<Box<dyn Augmentation + '_>> {
        Ok(Box::new(Completion::new(self, graph, random)?))
    }

    fn scorer(&self, filling: &Filling) -> Result<Box<dyn Scorer + '_>> {
        Ok(Box::new(TableScorer::new(self.with(&filling.rows), self.structure, self.likelihood)))
    }

    fn surrogate(&self, fillings: &[Filling]) -> Result<Arc<dyn Scorer + '_>> {
        let (copies, mut rows) = (self.surrogate.copies, self.complete.clone());
        rows.weights.iter_mut().for_each(|weight| *weight *= copies as u64);
        for copy in 0..copies {
            // With fewer copies than fillings, each unit of a copy comes from another filling.
            let mut blend = fillings[0].rows.clone();
            for (unit, Filling { rows: from, .. }) in self.units.iter().zip(fillings.iter().cycle().skip(copy)) {
                let span = unit.rows.clone();
                blend.weights[span.clone()].copy_from_slice(&from.weights[span.clone()]);
                for (column, from) in blend.columns.iter_mut().zip(&from.columns) {
                    column[span.clone()].copy_from_slice(&from[span.clone()]);
                }
            }
            rows.append(&blend);
        }
        Ok(Arc::new(TableScorer::new(rows.merged().into(), self.structure, &self.surrogate)))
    }

    fn most_statistics(&self) -> usize {
        usize::MAX
    }

    fn shares_search(&self) -> bool {
        false
    }

    fn completed(&self, filling: &Filling) -> Option<Arc<Rows>> {
        Some(self.with(&filling.rows))
    }

    fn surrogate_copies(&self) -> usize {
        self.surrogate.copies
    }
}
