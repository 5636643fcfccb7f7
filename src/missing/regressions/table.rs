//! A table with gaps whose families may be regressions, and the anchors from which they are refitted.

use std::sync::Arc;

use super::layout::{GapRows, LEAST_HEAVY_COPIES};
use crate::data::{Cases, Dataset};
use crate::error::Result;
use crate::family::{Anchor, Conditional, FamilyFit, Fitted, Forms, Likelihood, Memo, Schema};
use crate::graph::{Family, NodeSet};
use crate::missing::GapValues;
use crate::spec::Specification;

/// The rows with gaps in a surrogate table, over all its copies, and the most copies.
const SURROGATE_ROWS: usize = 2000;
const MOST_COPIES: usize = 8;

/// In a table of no more rows than this, the gaps decide which forms matter. So every completion is fitted afresh.
const MOST_UNANCHORED_ROWS: u64 = 40;
/// So it is with this many distinct rows if a heavy one has a gap, since that can move a fit far from any anchor.
const MOST_UNANCHORED_PATTERNS: usize = 256;
const MOST_TABULATED_CELLS: f64 = 1e5;

pub(crate) struct GappedTable<'a> {
    pub(super) data: &'a Dataset,
    pub(super) spec: &'a Specification,
    pub(super) schema: Arc<Schema>,
    pub(super) likelihood: Likelihood,
    /// The completions in a [`Baseline`], and the likelihood for that many at once.
    pub(super) copies: usize,
    pub(super) surrogate: Likelihood,
    /// If not, the complete rows are among the `rows`, and have no anchor.
    pub(super) is_anchored: bool,
    complete: Cases,
    complete_forms: Forms,
    pub(super) rows: GapRows,
    /// The share of each variable's cells that are missing.
    pub(super) shares: Vec<f64>,
}

/// Some completions of the table at once. Each family's forms are chosen on it, and their first fits found.
pub(crate) struct Baseline {
    pub(super) forms: Arc<Forms>,
    anchors: Memo<Family, Arc<Anchor>>,
    pub(super) centres: Memo<Family, Option<Conditional>>,
}

impl<'a> GappedTable<'a> {
    /// Under the prior on tables that has this number.
    pub fn new(data: &'a Dataset, spec: &'a Specification, schema: &Arc<Schema>, prior: usize) -> Result<Self> {
        let (cases, variables, likelihood) =
            (data.cases(), &data.variables, Likelihood::new(spec.priors[prior].clone()));
        let is_heavy = |row: usize| cases.weights[row] >= LEAST_HEAVY_COPIES && !cases.gaps(row).is_empty();
        let gaps_decide = data.row_count() <= MOST_UNANCHORED_ROWS
            || (cases.weights.len() <= MOST_UNANCHORED_PATTERNS && (0..cases.weights.len()).any(is_heavy));
        let is_anchored = !gaps_decide || data.collection.unit > 1 || !data.observed_only();
        let (complete, gapped): (Vec<usize>, Vec<usize>) =
            (0..cases.weights.len()).partition(|&row| is_anchored && cases.gaps(row).is_empty());
        let (complete, rows) =
            (cases.select(&complete), GapRows::new(variables, &cases, &gapped, data.collection.unit)?);
        let copies = (SURROGATE_ROWS / rows.cases.weights.len()).clamp(1, MOST_COPIES);
        Ok(Self {
            data,
            spec,
            schema: schema.clone(),
            copies,
            surrogate: likelihood.surrogate(&data.rows, copies),
            likelihood,
            is_anchored,
            complete_forms: Forms::new(schema, spec, &complete, complete.as_rows(variables).into(), 1)?,
            complete,
            rows,
            shares: (0..variables.len())
                .map(|node| data.rows.missing_in(node) as f64 / data.rows.total() as f64)
                .collect(),
        })
    }

    pub(super) fn touches(&self, child: usize, parents: &NodeSet) -> bool {
        parents.iter().chain([child]).any(|node| self.shares[node] > 0.0)
    }

    /// Whether a family is discrete, and a Gibbs step would look it up more often than its table has cells.
    pub(super) fn is_worth_tabulating(&self, child: usize, parents: &NodeSet) -> bool {
        let variables = &self.data.variables;
        let gaps = |node: usize| (self.shares[node] * self.data.row_count() as f64).min(self.rows.single.len() as f64);
        let looks = gaps(child)
            + parents.iter().map(|parent| gaps(parent) * variables[parent].states.len() as f64).sum::<f64>();
        let is_discrete = parents.iter().chain([child]).all(|node| !variables[node].whole);
        is_discrete && self.spec.structure.cells(&parents.toggled(child)) < looks.min(MOST_TABULATED_CELLS)
    }

    /// The whole table, under `copies` of these completions.
    pub(super) fn forms(&self, completions: &[GapValues], copies: usize) -> Result<Forms> {
        let mut cases = self.complete.clone();
        cases.weights.iter_mut().for_each(|weight| *weight *= copies as u64);
        completions.iter().cycle().take(copies).for_each(|values| cases.append(&self.rows.filled(values)));
        let cases = cases.merged(&cases.weights);
        Forms::new(&self.schema, self.spec, &cases, cases.as_rows(&self.data.variables).merged().into(), copies)?
            .with_drafts(self.spec, &cases, copies)
    }

    pub fn baseline(&self, completions: &[GapValues]) -> Result<Arc<Baseline>> {
        Ok(Baseline {
            forms: self.forms(completions, self.copies)?.into(),
            anchors: Memo::new(300, 4000),
            centres: Memo::new(50, 4000),
        }
        .into())
    }

    /// A family's fit to the complete rows and these `filled` ones.
    pub(super) fn refit(&self, baseline: &Baseline, filled: &Forms, (child, parents): (usize, &NodeSet)) -> FamilyFit {
        if !self.is_anchored {
            return filled.fit(&self.likelihood, child, parents);
        }
        let anchor = || {
            self.complete_forms
                .anchor(child, parents, &baseline.forms.shared_fit(&self.surrogate, child, parents))
                .into()
        };
        filled.refit(&self.likelihood, &baseline.anchors.get(&(child, parents.clone()), anchor), child, parents)
    }

    pub(super) fn filled_forms(&self, filled: &Cases) -> Result<Forms> {
        let mut forms = Forms::new(&self.schema, self.spec, filled, filled.as_rows(&self.data.variables).into(), 1)?;
        forms.design_mut().open();
        Ok(forms)
    }

    /// What a run keeps of these families under one completion.
    pub fn stored(&self, baseline: &Baseline, values: &[f64], families: &[&Fitted], seed: u64) -> Result<Vec<Fitted>> {
        let filled = self.filled_forms(&self.rows.filled(values))?;
        Ok(families
            .iter()
            .map(|own| self.refit(baseline, &filled, (own.child, &own.parents)).stored(own, seed))
            .collect())
    }
}
