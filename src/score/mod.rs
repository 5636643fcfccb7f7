//! Family scores: the log Dirichlet marginal likelihood, plus the log graph prior.
//!
//! With the default priors a family's score is a difference of two sums over cells,
//! c(parents ∪ child) − c(parents), and one pass gives c for every set one step away.

mod enumerate;
mod likelihood;
mod memo;
mod notebook;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use likelihood::Likelihood;
pub(crate) use memo::Memo;
pub(crate) use notebook::Notebook;

use crate::counts::{Counts, Groups, Packed};
use crate::dataset::Rows;
use crate::graph::{FamilyWeights, NodeSet};
use crate::prior::StructurePrior;

/// Toggles accepted less often than this are left out of [`Neighbourhood::likely`].
const LIKELY_RATE: f64 = 1e-3;

/// A family's log weight, and what adding or removing each parent would change.
pub(crate) struct Neighbourhood {
    pub log_weight: f64,
    /// The change in log weight for each variable; −∞ where the result is not allowed.
    pub gains: Box<[f64]>,
    /// The variables whose toggles are not rare, best first.
    pub likely: Box<[u16]>,
    /// Σ min(1, e^gain) over the likely toggles, and over the others.
    pub rates: [f64; 2],
}

impl Neighbourhood {
    /// The Metropolis acceptance probability of a toggle.
    #[inline]
    pub fn rate(gain: f64) -> f64 {
        if gain < -30.0 { 0.0 } else { f64::from((gain.min(0.0) as f32).exp()) }
    }

    #[inline]
    pub fn is_likely(gain: f64) -> bool {
        gain > LIKELY_RATE.ln()
    }
}

/// c for one set, and for that set with each variable added or removed.
struct SetSums {
    own: f64,
    toggled: Vec<f64>,
}

/// Scores families on a complete table. Every result is a pure function of its
/// arguments, so sharing the caches among threads cannot change a run.
pub(crate) struct Scorer<'a> {
    pub rows: Arc<Rows>,
    pub structure: &'a StructurePrior,
    pub likelihood: &'a Likelihood,
    packed: Packed,
    sets: Memo<(NodeSet, usize), Arc<SetSums>>,
    neighbourhoods: Memo<(usize, NodeSet), Arc<Neighbourhood>>,
    weights: Memo<(usize, NodeSet), f64>,
}

impl<'a> Scorer<'a> {
    pub fn new(rows: Arc<Rows>, structure: &'a StructurePrior, likelihood: &'a Likelihood) -> Self {
        let nodes = structure.nodes();
        Self {
            packed: Packed::new(rows.clone()),
            rows,
            structure,
            likelihood,
            sets: Memo::new(120, 8 * nodes + 150),
            neighbourhoods: Memo::new(240, 8 * nodes + 200),
            weights: Memo::new(50, 80),
        }
    }

    pub fn nodes(&self) -> usize {
        self.structure.nodes()
    }

    /// Roughly the nanoseconds of one pass over the table. Budgets count work in this
    /// unit, so that no default depends on the clock.
    pub fn pass_cost(&self) -> f64 {
        let rows = self.packed.stored_rows();
        let lookups = self.rows.arities.iter().map(|&arity| arity.min(30)).sum::<usize>() * rows.min(25);
        (500 + 3 * rows + lookups) as f64 + 0.4 * (rows * self.packed.lanes().div_ceil(32)) as f64
    }

    pub fn counts(&self, child: usize, parents: &NodeSet) -> Counts {
        Counts::of(&self.rows, child, parents)
    }

    pub fn graph_weight(&self, graph: &[NodeSet]) -> f64 {
        graph.iter().enumerate().map(|(child, parents)| self.log_weight(child, parents)).sum()
    }

    /// The neighbourhood of an allowed family.
    pub fn neighbourhood(&self, child: usize, parents: &NodeSet) -> Arc<Neighbourhood> {
        self.neighbourhoods.get(&(child, parents.clone()), || {
            let mut gains = self.structure.toggle_gains(child, parents);
            let is_default = self.likelihood.prior.is_default(child);
            let log_weight =
                if is_default && self.structure.fits(parents.len(), self.structure.cells(&parents.toggled(child))) {
                    let (joint, margin) = (
                        self.set_sums(parents.toggled(child), 1),
                        self.set_sums(parents.clone(), self.rows.arities[child]),
                    );
                    let own = joint.own - margin.own;
                    for ((gain, joint), margin) in gains.iter_mut().zip(&joint.toggled).zip(&margin.toggled) {
                        *gain += if gain.is_finite() { joint - margin - own } else { 0.0 };
                    }
                    own + self.structure.log_weight(child, parents)
                } else {
                    let own = self.log_weight(child, parents);
                    for (node, gain) in gains.iter_mut().enumerate().filter(|gain| gain.1.is_finite()) {
                        // From a family that the data rule out, any other is a step up.
                        *gain = (self.log_weight(child, &parents.toggled(node)) - own.max(-1e30)).min(1e30);
                    }
                    own
                };
            let mut rates = [0.0; 2];
            gains
                .iter()
                .for_each(|&gain| rates[usize::from(!Neighbourhood::is_likely(gain))] += Neighbourhood::rate(gain));
            let mut likely: Vec<u16> =
                (0..gains.len() as u16).filter(|&node| Neighbourhood::is_likely(gains[usize::from(node)])).collect();
            likely.sort_by(|&a, &b| gains[usize::from(b)].total_cmp(&gains[usize::from(a)]));
            Arc::new(Neighbourhood { log_weight, gains: gains.into(), likely: likely.into(), rates })
        })
    }

    /// The sums for `set`, where each of its cells stands for `states` cells of a family's table.
    fn set_sums(&self, set: NodeSet, states: usize) -> Arc<SetSums> {
        let key = (set, self.likelihood.kind_of_sum(states));
        self.sets.get(&key, || {
            let (set, states) = &key;
            let groups = self.packed.groups(set);
            let cells = self.structure.cells(set);
            let mut toggled = self.extension_sums(set, &groups, *states, 0);
            self.packed.for_each_margin(&groups, set, |node, totals| {
                toggled[node] = self.likelihood.cell_sum(totals, cells / self.rows.arities[node] as f64, *states);
            });
            Arc::new(SetSums { own: self.likelihood.cell_sum(&groups.totals, cells, *states), toggled })
        })
    }

    /// c(set ∪ u) for each u from `first` on; NaN where no allowed family needs it.
    fn extension_sums(&self, set: &NodeSet, groups: &Groups, states: usize, first: usize) -> Vec<f64> {
        let cells = self.structure.cells(set);
        self.packed.extension_sums(groups, first, |arity| {
            let cells = cells * arity as f64;
            self.structure.fits(set.len(), cells).then(|| self.likelihood.rising(cells, states))
        })
    }
}

impl FamilyWeights for Scorer<'_> {
    fn log_weight(&self, child: usize, parents: &NodeSet) -> f64 {
        if !self.structure.allows(child, parents) {
            return f64::NEG_INFINITY;
        }
        self.weights.get(&(child, parents.clone()), || {
            self.likelihood.of(child, parents, &self.counts(child, parents)) + self.structure.log_weight(child, parents)
        })
    }

    fn is_even(&self, nodes: &NodeSet) -> bool {
        let prior = &self.likelihood.prior;
        prior.is_score_equivalent() && nodes.iter().all(|node| prior.is_default(node)) && self.structure.is_even(nodes)
    }
}
