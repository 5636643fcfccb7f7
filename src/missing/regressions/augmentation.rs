//! What the chains see of a table with gaps and regressions.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::moves::Split;
use super::state::Filled;
use super::table::{Baseline, GappedTable};
use crate::data::Rows;
use crate::error::Result;
use crate::family::{FormScorer, Scorer};
use crate::graph::{Family, NodeSet};
use crate::math::Random;
use crate::missing::first_graph::first_graph;
use crate::missing::{Augmentation, Filling, GapValues, MissingData, Statistics};
use crate::spec::StructurePrior;

/// A discrete variable with this share missing is redrawn along with a change to its families.
const LEAST_REDRAWN_SHARE: f64 = 0.25;
/// The values that all the snapshots of the chains may hold.
const MOST_VALUES: usize = 8_000_000;
/// Every family must be fitted again on a new baseline, so only one in this many offers of fillings is taken,
/// unless a heavy row may have carried the chains far from it.
const OFFERS_PER_BASELINE: usize = 4;
/// Among so few variables, fitting every family takes little time.
const FEW_VARIABLES: usize = 8;

#[derive(Default)]
struct Shared<'a> {
    offers: usize,
    current: Option<(Arc<Baseline>, GapValues, Arc<dyn Scorer + 'a>)>,
}

pub(crate) struct RegressionGaps<'a> {
    table: &'a GappedTable<'a>,
    /// It changes only while no chain runs.
    shared: Mutex<Shared<'a>>,
}

struct OneChain<'s, 'a> {
    gaps: &'s RegressionGaps<'a>,
    filled: Filled<'a>,
    /// Until there is a shared baseline: the graph under which it last made its own.
    rebased_under: Vec<NodeSet>,
    before_split: Option<Split>,
}

impl<'a> RegressionGaps<'a> {
    pub fn new(table: &'a GappedTable<'a>) -> Self {
        Self { table, shared: Mutex::default() }
    }

    fn shared(&self) -> MutexGuard<'_, Shared<'a>> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl MissingData for RegressionGaps<'_> {
    fn structure(&self) -> &StructurePrior {
        &self.table.spec.structure
    }

    fn shares(&self) -> &[f64] {
        &self.table.shares
    }

    fn graph_rounds(&self) -> usize {
        if self.largest_share() > 0.05 { 1 + usize::from(self.shares().len() <= FEW_VARIABLES) } else { 3 }
    }

    fn first_graph(&self) -> Vec<NodeSet> {
        first_graph(&self.table.data.variables, self.structure(), &self.table.likelihood.prior)
    }

    fn augment(&self, graph: &[NodeSet], random: &mut Random) -> Result<Box<dyn Augmentation + '_>> {
        let known = self.shared().current.clone();
        let filled = match known {
            Some((baseline, values, _)) => Filled::new(self.table, baseline, self.table.rows.filled(&values))?,
            None => Filled::guessed(self.table, random)?,
        };
        Ok(Box::new(OneChain { gaps: self, filled, rebased_under: graph.to_vec(), before_split: None }))
    }

    fn scorer(&self, filling: &Filling) -> Result<Box<dyn Scorer + '_>> {
        let forms = self.table.forms(std::slice::from_ref(&filling.values), 1)?;
        Ok(Box::new(FormScorer::new(forms.into(), self.table.spec, &self.table.likelihood)))
    }

    fn surrogate(&self, fillings: &[Filling]) -> Result<Arc<dyn Scorer + '_>> {
        let (offers, known) = {
            let mut shared = self.shared();
            shared.offers += 1;
            (shared.offers, shared.current.clone())
        };
        if let Some((.., scorer)) = known.filter(|_| offers % OFFERS_PER_BASELINE != 1 && !self.has_heavy_row()) {
            return Ok(scorer);
        }
        let completions = Vec::from_iter(fillings.iter().map(|filling| filling.values.clone()));
        let baseline = self.table.baseline(&completions)?;
        let scorer = Arc::new(FormScorer::new(baseline.forms.clone(), self.table.spec, &self.table.surrogate));
        self.shared().current = Some((baseline, completions[0].clone(), scorer.clone()));
        Ok(scorer)
    }

    fn surrogate_copies(&self) -> usize {
        self.table.copies
    }

    fn most_statistics(&self) -> usize {
        (MOST_VALUES
            / (self.table.rows.cells().count() + self.table.rows.cases.weights.len() - self.table.rows.single.len()))
        .max(128)
    }

    fn has_heavy_row(&self) -> bool {
        !self.table.is_anchored && self.shares().len() <= FEW_VARIABLES && self.table.rows.heavy().next().is_some()
    }

    fn shares_search(&self) -> bool {
        true
    }

    fn completed(&self, _: &Filling) -> Option<Arc<Rows>> {
        None
    }
}

impl Augmentation for OneChain<'_, '_> {
    fn log_weight(&mut self, child: usize, parents: &NodeSet) -> f64 {
        self.filled.log_evidence(child, parents) + self.gaps.structure().log_weight(child, parents)
    }

    fn forget(&mut self, _: usize) {}

    fn redraw(&mut self, graph: &[NodeSet], random: &mut Random) -> Result<()> {
        let baseline = self.gaps.shared().current.as_ref().map(|(baseline, ..)| baseline.clone());
        if let Some(baseline) = baseline {
            self.filled.rebase(&baseline);
        } else if self.rebased_under != graph {
            self.filled.rebase_on_itself()?;
            self.rebased_under = graph.to_vec();
        }
        self.filled.shift_copies(graph, random);
        self.filled.redraw(graph, random)
    }

    fn try_with_graph(
        &mut self,
        redrawn: &[usize],
        graph: &[NodeSet],
        changed: &[Family],
        log_threshold: f64,
        random: &mut Random,
    ) -> bool {
        let GappedTable { data, shares, .. } = self.gaps.table;
        let changed = Vec::from_iter(changed.iter().filter(|(child, parents)| graph[*child] != *parents).cloned());
        if let Some(&node) = redrawn.first().filter(|&&node| {
            shares[node] >= LEAST_REDRAWN_SHARE && !data.variables[node].whole && data.collection.unit == 1
        }) {
            // A table too large to hold rules the move out, in both directions alike.
            return self.filled.try_with_states(node, graph, &changed, log_threshold, random).unwrap_or(false);
        }
        let gain =
            |(child, parents): &Family| self.log_weight(*child, parents) - self.log_weight(*child, &graph[*child]);
        changed.iter().map(gain).sum::<f64>() > log_threshold
    }

    fn split_afresh(&mut self, random: &mut Random) -> f64 {
        let proposed = self.filled.split_afresh(random);
        self.before_split = proposed.map(|(before, _)| before);
        proposed.map_or(0.0, |(_, log_ratio)| log_ratio)
    }

    fn undo_split(&mut self) {
        self.before_split.take().into_iter().for_each(|split| _ = self.filled.set_split(split));
    }

    /// Once there is a shared baseline, the labels are its own.
    fn anchor_labels(&mut self, graph: &[NodeSet]) {
        if self.gaps.shared().current.is_none() {
            self.filled.order_labels(graph);
            self.rebased_under.clear();
        }
    }

    fn statistics(&mut self, _: &[NodeSet]) -> Statistics {
        Statistics::Values(self.filled.values())
    }

    fn filling(&mut self, _: &[NodeSet]) -> Filling {
        Filling { values: self.filled.values(), ..Filling::default() }
    }

    fn work(&self) -> u64 {
        self.filled.work
    }
}
