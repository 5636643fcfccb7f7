//! With the default priors a family's score is a difference of two sums over cells,
//! c(parents ∪ child) − c(parents), and one pass gives c for every set one step away.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::counts::{Counts, Groups, Packed};
use super::likelihood::Likelihood;
use super::parity::parities;
use crate::data::Rows;
use crate::family::memo::Memo;
use crate::family::scorer::{Neighbourhood, RULED_OUT, Scorer, Visitor};
use crate::graph::{FamilyWeights, NodeSet};
use crate::monitor::Clock;
use crate::spec::StructurePrior;

/// A search of a much longer table starts from the result on this many of its rows.
const DRAFT_ROWS: usize = 16_000;

/// Among up to this many variables, tables alone give the numbers that they always have, so triples are not screened.
const MOST_UNSCREENED: usize = 800;

/// c for one set, and for that set with each variable added or removed.
struct SetSums {
    own: f64,
    toggled: Vec<f64>,
}

pub(crate) struct TableScorer<'a> {
    pub rows: Arc<Rows>,
    pub structure: &'a StructurePrior,
    pub likelihood: &'a Likelihood,
    pub(super) packed: Packed,
    pass_cost: f64,
    sets: Memo<(NodeSet, usize), Arc<SetSums>>,
    neighbourhoods: Memo<(usize, NodeSet), Arc<Neighbourhood>>,
    weights: Memo<(usize, NodeSet), f64>,
}

impl<'a> TableScorer<'a> {
    pub fn new(rows: Arc<Rows>, structure: &'a StructurePrior, likelihood: &'a Likelihood) -> Self {
        let (nodes, packed) = (structure.nodes(), Packed::new(rows.clone()));
        let stored = packed.stored_rows();
        let lookups = rows.arities.iter().map(|&arity| arity.min(30)).sum::<usize>() * stored.min(25);
        Self {
            pass_cost: (500 + 3 * stored + lookups) as f64 + 0.4 * (stored * packed.lanes().div_ceil(32)) as f64,
            packed,
            rows,
            structure,
            likelihood,
            sets: Memo::new(120, 8 * nodes + 150),
            neighbourhoods: Memo::new(240, 8 * nodes + 200),
            weights: Memo::new(50, 80),
        }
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
    pub(super) fn extension_sums(&self, set: &NodeSet, groups: &Groups, states: usize, first: usize) -> Vec<f64> {
        let cells = self.structure.cells(set);
        self.packed.extension_sums(groups, first, |arity| {
            let cells = cells * arity as f64;
            self.structure.fits(set.len(), cells).then(|| self.likelihood.rising(cells, states))
        })
    }
}

impl FamilyWeights for TableScorer<'_> {
    fn log_weight(&self, child: usize, parents: &NodeSet) -> f64 {
        if !self.structure.allows(child, parents) {
            return f64::NEG_INFINITY;
        }
        self.weights.get(&(child, parents.clone()), || {
            self.likelihood.of(child, parents, &Counts::of(&self.rows, child, parents))
                + self.structure.log_weight(child, parents)
        })
    }

    fn is_even(&self, nodes: &NodeSet) -> bool {
        let prior = &self.likelihood.prior;
        prior.is_score_equivalent() && nodes.iter().all(|node| prior.is_default(node)) && self.structure.is_even(nodes)
    }
}

impl Scorer for TableScorer<'_> {
    fn structure(&self) -> &StructurePrior {
        self.structure
    }

    fn neighbourhood(&self, child: usize, parents: &NodeSet) -> Arc<Neighbourhood> {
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
                        *gain = self.log_weight(child, &parents.toggled(node)) - own.max(RULED_OUT);
                    }
                    own
                };
            Arc::new(Neighbourhood::new(log_weight, gains, self.pass_cost))
        })
    }

    fn pass_cost(&self) -> f64 {
        self.pass_cost
    }

    fn rounding(&self) -> f64 {
        1e-6 + 1e-12 * self.rows.total() as f64
    }

    fn passes_to_enumerate(&self, most_parents: usize, most: f64) -> Option<f64> {
        let mut arities = self.rows.arities.clone();
        arities.sort_unstable();
        // The number of sets with each (size, cells), built up one variable at a time.
        let mut sets = std::collections::BTreeMap::from([((0, 1u64), 1.0)]);
        for &arity in &arities {
            for ((size, cells), count) in sets.clone() {
                let wider = cells.saturating_mul(arity as u64);
                if size < most_parents && self.structure.fits(size + 1, wider as f64 * arities[0] as f64) {
                    *sets.entry((size + 1, wider)).or_default() += count;
                }
            }
            if sets.values().sum::<f64>() > most {
                return None;
            }
        }
        Some(sets.values().sum())
    }

    fn visit_families(&self, most_parents: usize, clock: Clock, visitors: Vec<(usize, Visitor)>) -> Option<()> {
        self.enumerate(most_parents, clock, visitors)
    }

    fn tied_sets(&self, sizes: RangeInclusive<usize>, work: f64, clock: Clock) -> Vec<NodeSet> {
        parities(&self.rows, sizes, work, self.nodes() > MOST_UNSCREENED, clock)
    }

    fn draft(&self) -> Option<Arc<dyn Scorer + '_>> {
        let sample = (self.rows.len() > 4 * DRAFT_ROWS).then(|| self.rows.sample(DRAFT_ROWS).merged())?;
        Some(Arc::new(Self::new(sample.into(), self.structure, self.likelihood)))
    }
}
