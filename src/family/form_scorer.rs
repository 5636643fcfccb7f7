//! Weighs families of any form for searches and chains. The gains of their neighbours are estimates.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rayon::prelude::*;

use super::forms::Forms;
use super::memo::Memo;
use super::regression::Link;
use super::scorer::{Neighbourhood, RULED_OUT, Scorer, Visitor};
use super::table::{Likelihood, TableScorer};
use crate::graph::{Family, FamilyWeights, NodeSet};
use crate::math::log_sum_exp;
use crate::monitor::Clock;
use crate::spec::{Specification, StructurePrior};

pub(crate) struct FormScorer<'a> {
    forms: Arc<Forms>,
    structure: &'a StructurePrior,
    tables: TableScorer<'a>,
    weights: Memo<Family, f64>,
    neighbourhoods: Memo<Family, Arc<Neighbourhood>>,
}

impl<'a> FormScorer<'a> {
    pub fn new(
        forms: Arc<Forms>,
        Specification { structure, flat, .. }: &'a Specification,
        likelihood: &'a Likelihood,
    ) -> Self {
        let tables = TableScorer::new(forms.rows.clone(), flat.as_ref().unwrap_or(structure), likelihood);
        Self {
            forms,
            structure,
            tables,
            weights: Memo::new(200, 80),
            neighbourhoods: Memo::new(240, 8 * structure.nodes() + 200),
        }
    }

    /// The allowed sets that add parents from `first` on to these, up to a size.
    fn gather(&self, child: usize, parents: NodeSet, first: usize, most_parents: usize, sets: &mut Vec<NodeSet>) {
        for node in (first..self.nodes()).filter(|&node| parents.len() < most_parents && !parents.contains(node)) {
            if self.structure.allows(child, &parents.toggled(node)) {
                self.gather(child, parents.toggled(node), node + 1, most_parents, sets);
            }
        }
        sets.push(parents);
    }
}

impl FamilyWeights for FormScorer<'_> {
    fn log_weight(&self, child: usize, parents: &NodeSet) -> f64 {
        if !self.structure.allows(child, parents) {
            return f64::NEG_INFINITY;
        }
        let weigh = || {
            self.forms.shared_fit(self.tables.likelihood, child, parents).log_evidence()
                + self.structure.log_weight(child, parents)
        };
        self.weights.get(&(child, parents.clone()), weigh)
    }

    fn is_even(&self, nodes: &NodeSet) -> bool {
        self.forms.is_bge && self.structure.is_even(nodes)
    }
}

impl Scorer for FormScorer<'_> {
    fn structure(&self) -> &StructurePrior {
        self.structure
    }

    fn neighbourhood(&self, child: usize, parents: &NodeSet) -> Arc<Neighbourhood> {
        let family = (child, parents.clone());
        self.neighbourhoods.get(&family, || {
            let (fit, mut gains) = (
                self.forms.shared_fit(self.tables.likelihood, child, parents),
                self.structure.toggle_gains(child, parents),
            );
            let (own, limits) = (fit.log_evidence().max(RULED_OUT), &self.forms.limits);
            let mut by_regression =
                Vec::from_iter(gains.iter().map(|gain| if gain.is_finite() { fit.log_regression } else { *gain }));
            self.forms.design.estimate_gains(child, parents, &fit.regressions, &mut by_regression);
            let by_table = (fit.log_table.is_finite() && self.tables.structure.allows(child, parents))
                .then(|| self.tables.neighbourhood(child, parents));
            for (node, gain) in gains.iter_mut().enumerate().filter(|(_, gain)| gain.is_finite()) {
                let next = parents.toggled(node);
                let table = by_table
                    .as_ref()
                    .filter(|_| limits.has_table(child, &next))
                    .map(|near| fit.log_table + near.gains[node]);
                *gain += match table {
                    // With no regression to start from, there is no estimate of one.
                    _ if fit.regressions.is_empty() && (table.is_none() || limits.has_regression(child, &next)) => {
                        self.log_weight(child, &next) - self.structure.log_weight(child, &next)
                    }
                    Some(table) => log_sum_exp([table, by_regression[node]].into_iter()),
                    None => by_regression[node] + if fit.log_table.is_finite() { 2f64.ln() } else { 0.0 },
                } - own;
            }
            let log_weight =
                self.weights.get(&family, || fit.log_evidence() + self.structure.log_weight(child, parents));
            Arc::new(Neighbourhood::new(log_weight, gains))
        })
    }

    fn has_exact_gains(&self) -> bool {
        false
    }

    fn pass_cost(&self) -> f64 {
        let (schema, rows) = (&self.forms.design.schema, self.forms.design.rows as f64);
        let of_child = |child: usize| match schema.links(child)[0] {
            Link::Normal => 1e4 + rows * (10.0 + 0.1 * schema.width() as f64),
            link => {
                link.predictors().min(12).pow(2) as f64 * 2e4
                    + rows * (40.0 + 0.1 * (link.predictors() * schema.width()) as f64)
            }
        };
        (0..self.nodes()).map(of_child).sum::<f64>() / self.nodes() as f64 + 100.0 * schema.width() as f64
    }

    fn rounding(&self) -> f64 {
        self.tables.rounding()
    }

    fn passes_to_enumerate(&self, most_parents: usize, most: f64) -> Option<f64> {
        let of_child = |child: usize| {
            let required = self.structure.required[child].len();
            let free = (0..self.nodes()).filter(|&node| self.structure.may_link(node, child)).count() - required;
            let sizes = 0..=most_parents.min(self.structure.most_parents).saturating_sub(required).min(free);
            // A fit's products make its cost grow faster than its parents.
            let passes = |size: usize| (((size + required) as f64 + 1.0) / 3.0).powi(3).max(1.0);
            sizes
                .map(|size| passes(size) * statrs::function::factorial::binomial(free as u64, size as u64))
                .sum::<f64>()
        };
        Some((0..self.nodes()).map(of_child).sum()).filter(|&passes| passes <= most)
    }

    fn visit_families(&self, most_parents: usize, clock: Clock, visitors: Vec<(usize, Visitor)>) -> Option<()> {
        visitors.into_par_iter().try_for_each(|(child, mut visit)| {
            let mut sets = Vec::new();
            self.gather(child, self.structure.required[child].clone(), 0, most_parents, &mut sets);
            let weights: Vec<f64> = sets
                .par_iter()
                .map(|set| (!clock.expired()).then(|| self.log_weight(child, set)))
                .collect::<Option<_>>()?;
            sets.iter().zip(weights).for_each(|(set, log_weight)| visit(set, log_weight));
            Some(())
        })
    }

    fn tied_sets(&self, sizes: RangeInclusive<usize>, work: f64, clock: Clock) -> Vec<NodeSet> {
        self.tables.tied_sets(sizes, work, clock)
    }

    fn subsampled(&self, _: usize) -> Option<Box<dyn Scorer + '_>> {
        None
    }
}
