//! Weighs families of any form for searches and chains. The gains of their neighbours are estimates, except under BGe.

use std::f64::consts::LN_2;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rayon::prelude::*;

use super::forms::Forms;
use super::memo::Memo;
use super::regression::Link;
use super::scorer::{Neighbourhood, RULED_OUT, Scorer, Visitor};
use super::table::{Likelihood, TableScorer, parities};
use crate::graph::{Family, FamilyWeights, NodeSet};
use crate::math::log_sum_exp;
use crate::monitor::Clock;
use crate::spec::{Specification, StructurePrior};

/// A table that is this many nats behind its regression is left out of the estimates.
const HOPELESS_TABLE: f64 = 8.0;

pub(crate) struct FormScorer<'a> {
    forms: Arc<Forms>,
    spec: &'a Specification,
    structure: &'a StructurePrior,
    tables: TableScorer<'a>,
    weights: Memo<Family, f64>,
    neighbourhoods: Memo<Family, Arc<Neighbourhood>>,
}

impl<'a> FormScorer<'a> {
    pub fn new(
        forms: Arc<Forms>,
        spec @ Specification { structure, flat, .. }: &'a Specification,
        likelihood: &'a Likelihood,
    ) -> Self {
        let tables = TableScorer::new(forms.rows.clone(), flat.as_ref().unwrap_or(structure), likelihood);
        Self {
            forms,
            spec,
            structure,
            tables,
            weights: Memo::new(200, 80),
            neighbourhoods: Memo::new(240, 8 * structure.nodes() + 200),
        }
    }

    /// A family's log evidence and its cost. To each finite entry of `gains` it adds an estimate.
    fn estimate(&self, child: usize, parents: &NodeSet, gains: &mut [f64]) -> (f64, f64) {
        let Forms { design, limits, .. } = &*self.forms;
        let (fit, size) = (self.forms.shared_fit(self.tables.likelihood, child, parents), limits.size(child, parents));
        let own = fit.log_evidence();
        // A root with two states is a table alone, but its neighbours are estimated from a regression all the same.
        let of_root = (parents.is_empty() && !size.has_regression() && size.could_regress())
            .then(|| design.fit((child, parents), None, |_| None, f64::NEG_INFINITY));
        let (regressions, start) =
            of_root.as_ref().map_or((&fit.regressions, fit.log_regression), |fits| (fits, own - LN_2));
        let mut by_regression = Vec::from_iter(gains.iter().map(|gain| if gain.is_finite() { start } else { *gain }));
        design.estimate_gains(child, parents, regressions, &mut by_regression);
        let log_table = if of_root.is_some() { start } else { fit.log_table };
        let by_table = (fit.log_table > own - HOPELESS_TABLE && self.tables.structure.allows(child, parents))
            .then(|| self.tables.neighbourhood(child, parents));
        for (node, gain) in gains.iter_mut().enumerate().filter(|(_, gain)| gain.is_finite()) {
            let next =
                if parents.contains(node) { limits.size(child, &parents.toggled(node)) } else { size.with(node) };
            let table = by_table.as_ref().filter(|_| next.has_table()).map(|near| log_table + near.gains[node]);
            *gain += match table {
                // With no regression to start from, there is no estimate of one.
                _ if regressions.is_empty() && (table.is_none() || next.has_regression()) => {
                    let next = parents.toggled(node);
                    self.log_weight(child, &next) - self.structure.log_weight(child, &next)
                }
                Some(table) => log_sum_exp([table, by_regression[node]].into_iter()),
                None => by_regression[node] + if fit.log_table.is_finite() && !next.has_table() { LN_2 } else { 0.0 },
            } - own.max(RULED_OUT);
        }
        self.weights.get(&(child, parents.clone()), || own + self.structure.log_weight(child, parents));
        (own, fit.cost(design) + by_table.map_or(0.0, |near| near.cost))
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
        let log_evidence = || match &self.forms.bge {
            Some(bge) => bge.weigh(child, parents, &mut []),
            None => self.forms.shared_fit(self.tables.likelihood, child, parents).log_evidence(),
        };
        let weigh = || log_evidence() + self.structure.log_weight(child, parents);
        self.weights.get(&(child, parents.clone()), weigh)
    }

    fn is_even(&self, nodes: &NodeSet) -> bool {
        self.forms.bge.is_some() && self.structure.is_even(nodes)
    }
}

impl Scorer for FormScorer<'_> {
    fn structure(&self) -> &StructurePrior {
        self.structure
    }

    fn neighbourhood(&self, child: usize, parents: &NodeSet) -> Arc<Neighbourhood> {
        self.neighbourhoods.get(&(child, parents.clone()), || {
            let mut gains = self.structure.toggle_gains(child, parents);
            let (log_evidence, cost) = match &self.forms.bge {
                Some(bge) => (bge.weigh(child, parents, &mut gains), self.pass_cost()),
                None => self.estimate(child, parents, &mut gains),
            };
            Arc::new(Neighbourhood::new(log_evidence + self.structure.log_weight(child, parents), gains, cost))
        })
    }

    fn has_exact_gains(&self) -> bool {
        self.forms.bge.is_some()
    }

    fn pass_cost(&self) -> f64 {
        if self.forms.bge.is_some() {
            return 3000.0 + 20.0 * self.nodes() as f64;
        }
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
            // A fit's products make its cost grow faster than its parents. A measurement has few of them to work out.
            let growth = if self.forms.design.schema.links(child) == [Link::Normal] { 1 } else { 3 };
            let passes = |size: usize| (((size + required) as f64 + 1.0) / 3.0).powi(growth).max(1.0);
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
        if self.forms.bge.is_some() { Vec::new() } else { parities(&self.forms.rows, sizes, work, true, clock) }
    }

    fn draft(&self) -> Option<Arc<dyn Scorer + '_>> {
        Some(Arc::new(FormScorer::new(self.forms.draft.clone()?, self.spec, self.tables.likelihood)))
    }
}
