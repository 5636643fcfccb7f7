//! The evidence of a family averaged over its forms. A table and the regressions each have half the prior, where both apply.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rayon::prelude::*;

use super::memo::Memo;
use super::posterior::Fitted;
use super::regression::{Design, Link, Regression, RegressionFit};
use super::scorer::{Neighbourhood, RULED_OUT, Scorer, Visitor};
use super::table::{Counts, Likelihood, TableScorer};
use crate::data::{Dataset, Rows};
use crate::error::Result;
use crate::graph::{Family, FamilyWeights, NodeSet};
use crate::math::{log_sum_exp, mix, stream};
use crate::monitor::Clock;
use crate::spec::{Form, FormLimits, GraphPrior, Knowledge, MOST_NUMBERED_CELLS, Score, Specification, StructurePrior};

/// A complete table, ready for families of any form.
pub(crate) struct Forms {
    pub design: Design,
    rows: Arc<Rows>,
    limits: FormLimits,
    is_bge: bool,
    /// A flat prior with the limit on cells alone, under which a table's weight is its evidence.
    flat: StructurePrior,
}

/// The forms of one family.
pub(crate) struct FamilyFit {
    counts: Counts,
    /// The log of each kind's prior times its evidence; −∞ for a kind that does not apply.
    log_table: f64,
    log_regression: f64,
    regressions: Vec<RegressionFit>,
}

impl FamilyFit {
    pub fn log_evidence(&self) -> f64 {
        log_sum_exp([self.log_table, self.log_regression].into_iter())
    }
}

impl Forms {
    /// `None` if every family is a table.
    pub fn new(data: &Dataset, spec: &Specification, score: Score) -> Result<Option<Self>> {
        let Some(limits) = spec.structure.forms.clone() else { return Ok(None) };
        let flat = StructurePrior::new(
            &data.variables,
            GraphPrior::Uniform,
            &Knowledge::default(),
            None,
            Some(limits.most_cells as u64),
        )?;
        let design = Design::new(&data.variables, &data.cases(), score == Score::Bge)?;
        Ok(Some(Self { design, rows: data.rows.clone(), limits, is_bge: score == Score::Bge, flat }))
    }

    pub fn fit(&self, likelihood: &Likelihood, child: usize, parents: &NodeSet) -> FamilyFit {
        let has_regression =
            likelihood.prior.form(child) == Form::Default && self.limits.has_regression(child, parents);
        let has_table = self.limits.has_table(child, parents) || (!has_regression && !self.limits.is_whole(child));
        let is_discrete = parents.iter().chain([child]).all(|node| !self.limits.is_whole(node));
        let is_counted = has_table || (is_discrete && self.flat.cells(&parents.toggled(child)) <= MOST_NUMBERED_CELLS);
        let counts = is_counted.then(|| Counts::of(&self.rows, child, parents));
        let regressions = match has_regression {
            true if self.is_bge => vec![RegressionFit::of_bge(&self.design, child, parents)],
            true => self.design.fit(child, parents, counts.as_ref()),
            false => Vec::new(),
        };
        let (counts, log_prior) =
            (counts.filter(|_| has_table), if has_table && has_regression { 0.5f64.ln() } else { 0.0 });
        let log_table =
            counts.as_ref().map_or(f64::NEG_INFINITY, |counts| log_prior + likelihood.of(child, parents, counts));
        let log_regression = regressions
            .iter()
            .map(RegressionFit::log_evidence)
            .reduce(|a, b| a + b)
            .map_or(f64::NEG_INFINITY, |own| log_prior + own);
        FamilyFit { counts: counts.unwrap_or_default(), log_table, log_regression, regressions }
    }

    /// For a child with two states, the evidence with its regressions' part replaced by the variational bound.
    pub fn log_bound(&self, child: usize, fit: &FamilyFit) -> Option<f64> {
        let log_prior = if fit.log_table.is_finite() { 0.5f64.ln() } else { 0.0 };
        Some(log_sum_exp([fit.log_table, log_prior + self.design.log_bound(child, &fit.regressions)?].into_iter()))
    }

    /// What a run keeps of a family.
    pub fn stored(&self, likelihood: &Likelihood, Fitted { child, parents, prior, .. }: Fitted, seed: u64) -> Fitted {
        let fit = self.fit(likelihood, child, &parents);
        let table_weight = (fit.log_table - fit.log_evidence()).exp();
        let mut random =
            stream(seed, "forms", parents.iter().fold(child as u64, |key, parent| mix(key) ^ parent as u64));
        let parts = || fit.regressions.iter().map(|part| part.stored(&mut random)).collect();
        let parts = (fit.log_regression.is_finite() && table_weight < 0.999).then(parts);
        let regression = parts.map(|parts| {
            Regression { table_weight: if table_weight > 1e-3 { table_weight } else { 0.0 }, parts }.into()
        });
        Fitted { child, parents, counts: fit.counts, prior, regression }
    }
}

pub(crate) struct FormScorer<'a> {
    forms: &'a Forms,
    structure: &'a StructurePrior,
    tables: TableScorer<'a>,
    weights: Memo<Family, f64>,
    neighbourhoods: Memo<Family, Arc<Neighbourhood>>,
}

impl<'a> FormScorer<'a> {
    pub fn new(forms: &'a Forms, structure: &'a StructurePrior, likelihood: &'a Likelihood) -> Self {
        let tables = TableScorer::new(forms.rows.clone(), &forms.flat, likelihood);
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
            self.forms.fit(self.tables.likelihood, child, parents).log_evidence()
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
            let (fit, mut gains) =
                (self.forms.fit(self.tables.likelihood, child, parents), self.structure.toggle_gains(child, parents));
            let (own, limits) = (fit.log_evidence().max(RULED_OUT), &self.forms.limits);
            let mut by_regression =
                Vec::from_iter(gains.iter().map(|gain| if gain.is_finite() { fit.log_regression } else { *gain }));
            self.forms.design.estimate_gains(child, parents, &fit.regressions, &mut by_regression);
            let by_table = (fit.log_table.is_finite() && self.forms.flat.allows(child, parents))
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

    fn visit_families(&self, most_parents: usize, clock: Clock, visitors: Vec<Visitor>) -> Option<()> {
        visitors.into_par_iter().enumerate().try_for_each(|(child, mut visit)| {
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
