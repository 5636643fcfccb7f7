//! The evidence of a family averaged over its forms. A table and the regressions each have half the prior, where both apply.

use std::sync::Arc;

use rand::RngExt;

use super::conditional::Conditional;
use super::memo::Memo;
use super::posterior::Fitted;
use super::regression::{Bge, Design, Encoding, Link, Regression, RegressionAnchor, RegressionFit, Schema};
use super::table::{Counts, Dirichlets, Likelihood};
use crate::data::{Cases, Dataset, Rows, Variable};
use crate::error::Result;
use crate::graph::{Family, NodeSet};
use crate::math::{Random, log_sum_exp, mix, normalise_logs, stream};
use crate::spec::{Form, FormLimits, MOST_NUMBERED_CELLS, Score, Specification, StructurePrior};

/// The most forms that a run keeps of a regression. With gaps it keeps one for each completion.
const MOST_FORMS: usize = 4;

/// A draft has one in this many of the rows, and at least this many.
const DRAFT_STRIDE: usize = 8;
const LEAST_DRAFT_ROWS: usize = 500;

/// A complete table, ready for families of any form.
pub(crate) struct Forms {
    pub design: Arc<Design>,
    pub rows: Arc<Rows>,
    pub(super) limits: FormLimits,
    /// Present under the BGe score.
    pub(super) bge: Option<Bge>,
    /// The same for a sample of a long table.
    pub(super) draft: Option<Arc<Self>>,
    recent: Memo<Family, Arc<FamilyFit>>,
}

/// The forms of one family.
pub(crate) struct FamilyFit {
    counts: Option<Counts>,
    /// The log of each kind's prior times its evidence; −∞ for a kind that does not apply.
    pub(super) log_table: f64,
    pub(super) log_regression: f64,
    pub(super) regressions: Vec<RegressionFit>,
}

/// What stays of a family's fit while some rows change.
pub(crate) struct Anchor {
    /// Those of the rows that stay, if the family may be a table.
    counts: Option<Counts>,
    regressions: Vec<RegressionAnchor>,
}

impl FamilyFit {
    /// The table's counts come with its log evidence.
    fn new(table: Option<(Counts, f64)>, regressions: Vec<RegressionFit>) -> Self {
        let log_prior = if table.is_some() && !regressions.is_empty() { 0.5f64.ln() } else { 0.0 };
        let (counts, log_table) = table.unzip();
        let log_regression = regressions.iter().map(RegressionFit::log_evidence).reduce(|a, b| a + b);
        let [log_table, log_regression] =
            [log_table, log_regression].map(|own| own.map_or(f64::NEG_INFINITY, |own| log_prior + own));
        Self { counts, log_table, log_regression, regressions }
    }

    pub fn log_evidence(&self) -> f64 {
        log_sum_exp([self.log_table, self.log_regression].into_iter())
    }

    /// Those of its regression.
    pub fn parameters(&self) -> usize {
        self.regressions.iter().map(RegressionFit::parameters).sum()
    }

    fn bytes(&self) -> usize {
        let forms: usize = self.regressions.iter().map(|own| own.forms() * (own.parameters() + 5).pow(2)).sum();
        400 + 8 * forms + 16 * self.counts.as_ref().map_or(0, |counts| counts.cells.len())
    }

    /// Roughly the nanoseconds of fitting it, and of estimating its neighbours.
    pub(super) fn cost(&self, design: &Design) -> f64 {
        let rows = self.counts.as_ref().map_or(design.rows, |counts| counts.cells.len()) as f64;
        let of_part = |part: &RegressionFit| {
            let (size, predictors) = (part.parameters() as f64, part.link().predictors() as f64);
            let pass = 2000.0 + 0.03 * size.powi(3) + rows * (3.0 * predictors + 0.2 * size + 0.02 * size * size);
            let estimates = predictors * design.schema.width() as f64 * (50.0 + 0.07 * design.rows as f64);
            if part.link() == Link::Normal { 3.0 * pass } else { 8.0 * pass + estimates }
        };
        5000.0 + self.regressions.iter().map(of_part).sum::<f64>()
    }

    fn table_weight(&self) -> f64 {
        if self.log_regression.is_finite() { (self.log_table - self.log_evidence()).exp() } else { 1.0 }
    }

    /// Its probability of a form that the `stored` family lacks.
    pub fn share_beyond(&self, stored: &Fitted) -> f64 {
        let (table, Some(regression)) = (self.table_weight(), &stored.regression) else {
            return 1.0 - self.table_weight();
        };
        let beyond = self
            .regressions
            .iter()
            .zip(&regression.parts)
            .map(|(own, stored)| own.share_beyond(stored))
            .fold(0.0, f64::max);
        (1.0 - table) * beyond + if regression.table_weight > 0.0 { 0.0 } else { table }
    }

    fn table(
        &self,
        likelihood: &Likelihood,
        variables: &[Variable],
        child: usize,
        parents: &NodeSet,
    ) -> Result<Dirichlets> {
        let mut table = Dirichlets::new(&likelihood.prior, variables, child, parents, &Counts::default())?;
        let cells = self.counts.iter().flat_map(|counts| &counts.cells);
        cells.for_each(|cell| table.counts[cell.number as usize] += cell.count as f64 / likelihood.copies as f64);
        Ok(table)
    }

    /// A draw of the family's form and parameters or, without `random`, its likeliest form at its centre.
    pub fn conditional(
        &self,
        likelihood: &Likelihood,
        variables: &[Variable],
        (child, parents): (usize, &NodeSet),
        mut random: Option<&mut Random>,
    ) -> Result<Conditional> {
        if random.as_mut().map_or(0.5, |random| random.random()) >= self.table_weight() {
            let part = |part: &RegressionFit| random.as_mut().map_or_else(|| part.centre(), |random| part.draw(random));
            return Ok(Conditional::Regression(self.regressions.iter().map(part).collect()));
        } else if variables[child].whole {
            bail!(
                Input,
                "the regression of '{}' could not be fitted; check the column for extreme values",
                variables[child].name
            );
        }
        let table = self.table(likelihood, variables, child, parents)?;
        Ok(Conditional::Table(match random {
            Some(random) => table.draw(random),
            None => table.mean(),
        }))
    }

    /// What a run keeps of a family. Its forms are thinned, which leaves averages unbiased.
    pub fn stored(&self, family: &Fitted, seed: u64) -> Fitted {
        let key =
            family.parents.iter().fold(family.child as u64 ^ family.completion, |key, parent| mix(key) ^ parent as u64);
        let (mut random, table_weight) = (stream(seed, "forms", key), self.table_weight());
        let most_forms = if family.completion == 0 { MOST_FORMS } else { 1 };
        let parts = (table_weight < 0.999)
            .then(|| self.regressions.iter().map(|part| part.stored(most_forms, &mut random)).collect());
        let regression = parts.map(|parts| {
            Regression { table_weight: if table_weight > 1e-3 { table_weight } else { 0.0 }, parts }.into()
        });
        Fitted { counts: self.counts.clone().unwrap_or_default(), regression, ..family.clone() }
    }
}

impl Schema {
    /// The encodings of a table's variables, if its families may be regressions.
    pub fn of(data: &Dataset, score: Score, structure: &StructurePrior) -> Option<Arc<Self>> {
        let encodings = score
            .has_regressions()
            .then(|| Encoding::all(&data.variables, &data.cases(), data.collection.unit, score == Score::Bge))?;
        let mut schema = Self::new(&data.variables, &encodings);
        schema.exposure = structure.effect.as_ref().map(|effect| effect.exposure);
        schema.responses = structure.responses.clone();
        Some(schema.into())
    }
}

impl Forms {
    /// Complete `cases`, with their states as `rows`, which stand for this many `copies` of a table.
    pub fn new(
        schema: &Arc<Schema>,
        spec: &Specification,
        cases: &Cases,
        rows: Arc<Rows>,
        copies: usize,
    ) -> Result<Self> {
        let limits = spec.structure.forms.clone().expect("a table has a schema only if it may have regressions");
        let design = Design::new(schema.clone(), cases, copies * spec.priors[0].unit as usize)?;
        let (bge, recent) =
            (spec.priors[0].is_bge().then(|| Bge::new(&design)), Memo::sized(150, |fit: &Arc<FamilyFit>| fit.bytes()));
        Ok(Self { design: design.into(), rows, limits, bge, draft: None, recent })
    }

    /// With ever smaller samples of a long table, on each of which the next begins its searches and fits.
    pub fn with_drafts(mut self, spec: &Specification, cases: &Cases, copies: usize) -> Result<Self> {
        if self.bge.is_none() && cases.weights.len() >= DRAFT_STRIDE * LEAST_DRAFT_ROWS {
            let (sample, schema) =
                (cases.select(&Vec::from_iter((0..cases.weights.len()).step_by(DRAFT_STRIDE))), &self.design.schema);
            let draft = Self::new(schema, spec, &sample, sample.as_rows(&schema.variables).merged().into(), copies)?
                .with_drafts(spec, &sample, copies)?;
            self.design_mut().draft = Some(draft.design.clone());
            self.draft = Some(draft.into());
        }
        Ok(self)
    }

    pub fn design_mut(&mut self) -> &mut Design {
        Arc::get_mut(&mut self.design).expect("only a draft's design is shared")
    }

    pub fn fit(&self, likelihood: &Likelihood, child: usize, parents: &NodeSet) -> FamilyFit {
        let has_regression =
            likelihood.prior.form(child) == Form::Default && self.limits.has_regression(child, parents);
        let has_table = self.limits.has_table(child, parents) || (!has_regression && !self.limits.is_whole(child));
        let count_if_discrete = |parents: &NodeSet| {
            let members = || parents.iter().chain([child]);
            let cells: f64 = members().map(|node| self.rows.arities[node] as f64).product();
            (cells <= MOST_NUMBERED_CELLS && members().all(|node| !self.limits.is_whole(node)))
                .then(|| Counts::of(&self.rows, child, parents))
        };
        let counts = if has_table { Some(Counts::of(&self.rows, child, parents)) } else { count_if_discrete(parents) };
        let log_table = counts.as_ref().filter(|_| has_table).map(|counts| likelihood.of(child, parents, counts));
        let regressions = match &self.bge {
            _ if !has_regression => Vec::new(),
            Some(bge) => vec![bge.fit(&self.design.schema, child, parents)],
            None => self.design.fit(
                (child, parents),
                counts.as_ref(),
                count_if_discrete,
                log_table.unwrap_or(f64::NEG_INFINITY),
            ),
        };
        FamilyFit::new(counts.zip(log_table), regressions)
    }

    /// [`Forms::fit`] for callers that share one `likelihood`. A family's weight, its neighbours and its anchor are
    /// often wanted in turn.
    pub fn shared_fit(&self, likelihood: &Likelihood, child: usize, parents: &NodeSet) -> Arc<FamilyFit> {
        self.recent.get(&(child, parents.clone()), || self.fit(likelihood, child, parents).into())
    }

    /// Keeps the forms of a `fit` to a like table, with what these rows say of them.
    pub fn anchor(&self, child: usize, parents: &NodeSet, fit: &FamilyFit) -> Anchor {
        let counts = fit.counts.as_ref().map(|_| Counts::of(&self.rows, child, parents));
        Anchor { regressions: self.design.anchors((child, parents), counts.as_ref(), &fit.regressions), counts }
    }

    /// The fit to the `anchor`'s rows and these together.
    pub fn refit(&self, likelihood: &Likelihood, anchor: &Anchor, child: usize, parents: &NodeSet) -> FamilyFit {
        let own = anchor.counts.as_ref().map(|_| Counts::of(&self.rows, child, parents));
        let counts = anchor.counts.as_ref().zip(own.as_ref()).map(|(earlier, own)| earlier.plus(own));
        let log_table = counts.as_ref().map(|counts| likelihood.of(child, parents, counts));
        FamilyFit::new(counts.zip(log_table), self.design.refit((child, parents), own.as_ref(), &anchor.regressions))
    }

    /// A stored family after these rows, and the log of their probability given the earlier ones.
    pub fn updated(&self, likelihood: &Likelihood, family @ Fitted { child, parents, .. }: &Fitted) -> (Fitted, f64) {
        let table_weight = family.regression.as_ref().map_or(1.0, |own| own.table_weight);
        let (table, gain) = if table_weight > 0.0 {
            family.with_rows(likelihood, &self.rows)
        } else {
            (Fitted { counts: Counts::default(), ..family.clone() }, 0.0)
        };
        let mut weights = [table_weight.ln() + gain, f64::NEG_INFINITY];
        let updated = family.regression.as_ref().and_then(|own| self.design.updated(*child, parents, &own.parts));
        weights[1] = updated.as_ref().map_or(weights[1], |(_, gain)| (1.0 - table_weight).ln() + gain);
        let gain = normalise_logs(&mut weights);
        let regression = updated
            .map(|(parts, _)| Regression { table_weight: weights[0], parts }.into())
            .or(family.regression.clone());
        (Fitted { regression, ..table }, gain)
    }

    /// For a child with two states, the evidence with its regressions' part replaced by the variational bound.
    pub fn log_bound(&self, child: usize, fit: &FamilyFit) -> Option<f64> {
        let log_prior = if fit.log_table.is_finite() { 0.5f64.ln() } else { 0.0 };
        Some(log_sum_exp([fit.log_table, log_prior + self.design.log_bound(child, &fit.regressions)?].into_iter()))
    }
}
