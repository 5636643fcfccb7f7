//! Weighs each child on rows of its own, as when an experiment set it in the others.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::scorer::{Neighbourhood, Scorer, Visitor};
use crate::graph::{FamilyWeights, NodeSet};
use crate::monitor::Clock;
use crate::spec::StructurePrior;

pub(crate) struct ByChild<'a> {
    /// The first has all the rows.
    pub scorers: Vec<Arc<dyn Scorer + 'a>>,
    /// For each child, the place of its scorer.
    pub places: Vec<usize>,
}

impl ByChild<'_> {
    fn of(&self, child: usize) -> &dyn Scorer {
        &*self.scorers[self.places[child]]
    }
}

impl FamilyWeights for ByChild<'_> {
    fn log_weight(&self, child: usize, parents: &NodeSet) -> f64 {
        self.of(child).log_weight(child, parents)
    }

    fn is_even(&self, nodes: &NodeSet) -> bool {
        let first = nodes.iter().next().unwrap_or(0);
        nodes.iter().all(|node| self.places[node] == self.places[first]) && self.of(first).is_even(nodes)
    }
}

impl Scorer for ByChild<'_> {
    fn structure(&self) -> &StructurePrior {
        self.scorers[0].structure()
    }

    fn neighbourhood(&self, child: usize, parents: &NodeSet) -> Arc<Neighbourhood> {
        self.of(child).neighbourhood(child, parents)
    }

    fn has_exact_gains(&self) -> bool {
        self.scorers[0].has_exact_gains()
    }

    fn pass_cost(&self) -> f64 {
        self.scorers[0].pass_cost()
    }

    fn rounding(&self) -> f64 {
        self.scorers[0].rounding()
    }

    fn passes_to_enumerate(&self, most_parents: usize, most: f64) -> Option<f64> {
        // Tables share their counts among children only within one scorer.
        let repeats = if self.structure().forms.is_none() { self.scorers.len() as f64 } else { 1.0 };
        self.scorers[0].passes_to_enumerate(most_parents, most / repeats).map(|passes| repeats * passes)
    }

    fn visit_families(&self, most_parents: usize, clock: Clock, mut visitors: Vec<(usize, Visitor)>) -> Option<()> {
        self.scorers.iter().enumerate().try_for_each(|(place, scorer)| {
            scorer.visit_families(
                most_parents,
                clock,
                visitors.extract_if(.., |(child, _)| self.places[*child] == place).collect(),
            )
        })
    }

    fn tied_sets(&self, sizes: RangeInclusive<usize>, work: f64, clock: Clock) -> Vec<NodeSet> {
        self.scorers[0].tied_sets(sizes, work, clock)
    }

    fn draft(&self) -> Option<Arc<dyn Scorer + '_>> {
        None
    }
}
