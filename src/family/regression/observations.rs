//! The rows on which one part of a family is fitted: the table's own, or the cells of a discrete family.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::derivatives::{Derivatives, Detail, Response};
use super::design::{Design, Part, features_of};
use super::earlier::Earlier;
use super::multinomial::{loading, row_loadings};
use super::terms::{Link, Term};
use crate::family::table::{Counts, Occupied};
use crate::graph::NodeSet;
use crate::math::{combination, elementwise};

pub(super) struct Observations<'a> {
    pub design: &'a Design,
    child: usize,
    pub part: &'a Part,
    pub values: Cow<'a, [f64]>,
    pub weights: Cow<'a, [f64]>,
    loadings: Vec<Vec<f64>>,
    /// The features, if the rows are not the table's.
    own_features: FxHashMap<usize, Vec<f64>>,
    /// What other rows say of the one set of terms that is then fitted.
    pub earlier: Option<&'a Earlier>,
}

impl Design {
    pub(super) fn observations(&self, child: usize, part: usize) -> Observations<'_> {
        let part = &self.parts[child][part];
        let (values, weights) = (part.values.as_slice(), part.weights.as_deref().unwrap_or(&self.weights));
        let count = if let Link::Multinomial(states) = part.link { states - 1 } else { 0 };
        let loadings = (0..count).map(|own| row_loadings(values, weights, own)).collect();
        Observations {
            design: self,
            child,
            part,
            values: values.into(),
            weights: weights.into(),
            loadings,
            own_features: FxHashMap::default(),
            earlier: None,
        }
    }

    /// The cells of a discrete family's `counts` where they are few, and otherwise the table's rows.
    pub(super) fn rows_of(
        &self,
        (child, parents): (usize, &NodeSet),
        part: usize,
        counts: Option<&Counts>,
    ) -> Observations<'_> {
        counts.and_then(|counts| self.cells(child, parents, counts)).unwrap_or_else(|| self.observations(child, part))
    }

    /// A family of discrete variables, with a row for each occupied cell or, in a multinomial, for each occupied
    /// combination of parents. `None` if that would spare few rows.
    fn cells(&self, child: usize, parents: &NodeSet, counts: &Counts) -> Option<Observations<'_>> {
        let part = &self.parts[child][0];
        let states = if let Link::Multinomial(states) = part.link { states } else { 1 };
        let groups = Some(Vec::from_iter(counts.by_row(states))).filter(|groups| 2 * groups.len() < self.rows)?;
        let arity = |node: usize| self.schema.variables[node].states.len() as u64;
        let values = |node: usize| {
            let later = parents.iter().filter(|&other| other > node).chain([child]).filter(|_| node != child);
            let (stride, arity) = (later.map(arity).product::<u64>(), arity(node));
            groups.iter().map(move |cells| (cells[0].number / stride % arity) as f64)
        };
        let features = parents
            .iter()
            .flat_map(|parent| self.schema.features(parent).zip(features_of(&self.schema, parent, values(parent))));
        let totals = |of_state: Vec<f64>| {
            let of_cell = |cell: &Occupied| self.unit * cell.count as f64 * of_state[cell.number as usize % states];
            Vec::from_iter(groups.iter().map(|cells| cells.iter().map(of_cell).sum::<f64>()))
        };
        Some(Observations {
            design: self,
            child,
            part,
            values: values(child).collect(),
            weights: totals(vec![1.0; states]).into(),
            loadings: (0..states - 1)
                .map(|own| totals((0..states).map(|state| loading(state, own)).collect()))
                .collect(),
            own_features: features.chain([(0, vec![1.0; groups.len()])]).collect(),
            earlier: None,
        })
    }
}

impl<'a> Observations<'a> {
    pub fn after(self, earlier: &'a Earlier) -> Self {
        Self { earlier: Some(earlier), ..self }
    }

    /// The same part on a sample of the rows, if they are the table's own and many.
    pub fn draft(&self) -> Option<Observations<'a>> {
        let draft = self.design.draft.as_ref().filter(|_| self.own_features.is_empty())?;
        Some(
            draft
                .observations(self.child, draft.parts[self.child].iter().position(|part| part.link == self.part.link)?),
        )
    }

    pub fn feature(&self, feature: usize) -> &[f64] {
        self.own_features.get(&feature).unwrap_or(&self.design.columns[feature])
    }

    fn column(&self, term: Term) -> Cow<'_, [f64]> {
        let [a, b] = term.map(|feature| self.feature(feature as usize));
        if term[1] == 0 { a.into() } else { elementwise(a, b).into() }
    }

    pub fn columns(&self, terms: &[Term]) -> Vec<Cow<'_, [f64]>> {
        terms.iter().map(|&term| self.column(term)).collect()
    }

    /// The feature that is the child itself, if the table's Gram matrix serves these rows.
    pub fn own_feature(&self) -> Option<usize> {
        (self.part.link == Link::Normal && self.part.weights.is_none() && self.design.has_fixed_rows())
            .then(|| self.design.schema.features(self.child).start)
    }

    pub fn predictors(&self, columns: &[&[f64]], coefficients: &[f64], rows: usize) -> Vec<Vec<f64>> {
        let count = self.part.link.predictors();
        let own = |predictor: usize| Vec::from_iter(coefficients.iter().copied().skip(predictor).step_by(count));
        (0..count).map(|predictor| combination(columns, &own(predictor), rows)).collect()
    }

    pub fn derivatives(&self, columns: &[Cow<[f64]>], parameters: &[f64], detail: Detail) -> Derivatives {
        let block = 0..self.weights.len();
        self.derivatives_in(block.clone(), &sliced(columns, block), parameters, detail)
    }

    /// Those of a `block` of the rows, to which the `columns` have been cut.
    pub fn derivatives_in(
        &self,
        block: Range<usize>,
        columns: &[&[f64]],
        parameters: &[f64],
        detail: Detail,
    ) -> Derivatives {
        let (extras, coefficients) =
            parameters.split_at(parameters.len() - columns.len() * self.part.link.predictors());
        let response = Response {
            values: &self.values[block.clone()],
            weights: &self.weights[block.clone()],
            offsets: self.part.offsets.get(block.clone()).unwrap_or_default(),
            loadings: &sliced(&self.loadings, block.clone()),
        };
        self.part.link.derivatives(response, self.predictors(columns, coefficients, block.len()), extras, detail)
    }
}

pub(super) fn sliced(columns: &[impl AsRef<[f64]>], block: Range<usize>) -> Vec<&[f64]> {
    columns.iter().map(|column| &column.as_ref()[block.clone()]).collect()
}
