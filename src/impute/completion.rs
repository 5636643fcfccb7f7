//! One filling of the gaps, with its counts, its scores and tables drawn from them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Gaps;
use super::slots::{Places, Slot, TABLES_PER_RESCALING, rescale};
use crate::counts::Counts;
use crate::dataset::Rows;
use crate::error::Result;
use crate::graph::{Family, NodeSet};
use crate::math::{Random, mix};
use crate::network::{Dirichlets, Splitter, table_cells};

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
            posterior.draw(random, &mut this.tables[child]);
        }
        this.redraw_every(1, graph, random)?;
        Ok(this)
    }

    /// Only the rows with gaps are counted afresh.
    pub fn counts(&mut self, child: usize, parents: &NodeSet) -> Arc<Counts> {
        let count = |(family, _): &(Family, u64)| {
            self.work += 300 + self.rows.len() as u64;
            let fixed =
                self.gaps.complete_counts.get(family, || Counts::of(&self.gaps.complete, child, parents).into());
            fixed.plus(&Counts::of(&self.rows, child, parents)).into()
        };
        self.counts.entry(key(&self.versions, child, parents)).or_insert_with_key(count).clone()
    }

    pub(super) fn posterior(&self, child: usize, parents: &NodeSet, counts: &Counts) -> Result<Dirichlets> {
        let prior = self.gaps.likelihood.prior.family(&self.rows.arities, child, parents);
        Ok(Dirichlets::new(
            &prior,
            counts,
            self.rows.arities[child],
            table_cells(&self.gaps.data.variables, child, parents)?,
        ))
    }

    /// The log weight of an allowed family on the completed table.
    pub fn log_weight(&mut self, child: usize, parents: &NodeSet) -> f64 {
        let key = key(&self.versions, child, parents);
        if let Some(&known) = self.scores.get(&key) {
            return known;
        }
        let counts = self.counts(child, parents);
        let log_weight =
            self.gaps.likelihood.of(child, parents, &counts) + self.gaps.structure.log_weight(child, parents);
        if self.scores.len() >= MOST_SCORES {
            self.scores.clear();
        }
        self.scores.insert(key, log_weight);
        log_weight
    }

    pub(super) fn update_version(&mut self, node: usize) {
        let (column, weights) = (&self.rows.columns[node], &self.rows.weights);
        let cells = self.gaps.slots[node].iter().flat_map(|slot| slot.rows(self.rows.arities[node]));
        let hash = |row: usize| {
            mix((node as u64) << 50 | (row as u64) << 16 | u64::from(column[row])).wrapping_mul(weights[row])
        };
        self.versions[node] = cells.fold(0, |sum, row| sum.wrapping_add(hash(row)));
    }

    /// Draws a family's table from its posterior, unless one is held.
    pub(super) fn draw_table(&mut self, child: usize, parents: &NodeSet, random: &mut Random) -> Result<()> {
        if self.tables[child].is_empty() {
            let counts = self.counts(child, parents);
            self.posterior(child, parents, &counts)?.draw(random, &mut self.tables[child]);
            self.work += 40 * self.tables[child].len() as u64;
        }
        Ok(())
    }

    /// To be called when a node's parents change.
    pub fn forget_table(&mut self, child: usize) {
        self.tables[child].clear();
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
                weights.chunks_exact_mut(arity).for_each(rescale);
            }
            self.work += (slots.len() * (3 + arity + graph[child].len())) as u64;
        }
        weights
    }
}
