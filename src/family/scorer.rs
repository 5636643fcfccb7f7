//! All that searches, exact sums and chains may know of a family: its weight, which is evidence times graph prior.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::graph::{FamilyWeights, NodeSet};
use crate::monitor::Clock;
use crate::spec::StructurePrior;

/// Where differences are needed, a family that the data rule out has this log weight.
pub(crate) const RULED_OUT: f64 = -1e15;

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
    /// Roughly the nanoseconds that it took, in the unit of [`Scorer::pass_cost`].
    pub cost: f64,
}

impl Neighbourhood {
    pub fn new(log_weight: f64, gains: Vec<f64>, cost: f64) -> Self {
        let mut rates = [0.0; 2];
        gains.iter().for_each(|&gain| rates[usize::from(!Self::is_likely(gain))] += Self::rate(gain));
        let mut likely: Vec<u16> =
            (0..gains.len() as u16).filter(|&node| Self::is_likely(gains[usize::from(node)])).collect();
        likely.sort_by(|&a, &b| gains[usize::from(b)].total_cmp(&gains[usize::from(a)]));
        Self { log_weight, gains: gains.into(), likely: likely.into(), rates, cost }
    }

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

/// Takes each of one child's parent sets, with its log weight.
pub(crate) type Visitor<'a> = Box<dyn FnMut(&NodeSet, f64) + Send + 'a>;

/// Weighs families on a complete table. Every result is a pure function of its arguments, so that sharing caches
/// among threads cannot change a run.
pub(crate) trait Scorer: FamilyWeights + Send + Sync {
    fn structure(&self) -> &StructurePrior;

    /// The neighbourhood of an allowed family.
    fn neighbourhood(&self, child: usize, parents: &NodeSet) -> Arc<Neighbourhood>;

    /// If not, a neighbourhood's gains are estimates, and only its own weight is true.
    fn has_exact_gains(&self) -> bool {
        true
    }

    /// Roughly the nanoseconds of a usual neighbourhood. Budgets count work in this unit, so that no default depends on the clock.
    fn pass_cost(&self) -> f64;

    /// Differences of log weights below this are rounding.
    fn rounding(&self) -> f64;

    /// The passes that [`Scorer::visit_families`] would make, or `None` if more than `most`.
    fn passes_to_enumerate(&self, most_parents: usize, most: f64) -> Option<f64>;

    /// Shows each child's visitor its allowed families with at most `most_parents` parents; `None` if time runs out.
    fn visit_families(&self, most_parents: usize, clock: Clock, visitors: Vec<(usize, Visitor)>) -> Option<()>;

    /// Sets of variables that are unrelated in pairs but tied as a whole, strongest first. Each size may take `work` tests.
    fn tied_sets(&self, sizes: RangeInclusive<usize>, work: f64, clock: Clock) -> Vec<NodeSet>;

    /// A far cheaper scorer whose best graphs are much the same, if there is one.
    fn draft(&self) -> Option<Arc<dyn Scorer + '_>>;

    fn nodes(&self) -> usize {
        self.structure().nodes()
    }

    fn graph_weight(&self, graph: &[NodeSet]) -> f64 {
        graph.iter().enumerate().map(|(child, parents)| self.log_weight(child, parents)).sum()
    }
}

/// Folds `visit(result, child, parents, log weight)` over the families of each child.
pub(crate) fn fold_families<T: Default + Send>(
    scorer: &dyn Scorer,
    most_parents: usize,
    clock: Clock,
    visit: impl Fn(&mut T, usize, &NodeSet, f64) + Sync,
) -> Option<Vec<T>> {
    // A cache line apart, so that threads do not contend for their neighbours' results.
    let (mut results, visit) = (Vec::from_iter((0..scorer.nodes()).map(|_| (T::default(), [0u8; 64]))), &visit);
    let visitors = results.iter_mut().enumerate().map(|(child, (result, _))| {
        (child, Box::new(move |parents: &NodeSet, log_weight| visit(result, child, parents, log_weight)) as Visitor)
    });
    scorer.visit_families(most_parents, clock, visitors.collect())?;
    Some(results.into_iter().map(|(result, _)| result).collect())
}
