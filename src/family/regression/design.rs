//! A complete table expanded into features, and the rows on which one family is fitted.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::encoding::{Encoding, Numeric};
use super::links::{Derivatives, Response};
use super::scale::Distribution;
use super::terms::{Link, Schema, Term};
use crate::data::{Cases, Variable, arities};
use crate::error::Result;
use crate::family::memo::Memo;
use crate::family::table::Counts;
use crate::graph::NodeSet;
use crate::math::{add_scaled, elementwise, inner_product, inner_products};

/// The most numbers in the expanded table.
const MOST_NUMBERS: usize = 500_000_000;

/// What one part of a child's regression explains.
pub(super) struct Part {
    pub link: Link,
    values: Vec<f64>,
    /// Where these differ from the table's: a measurement's rows on its spike weigh nothing.
    weights: Option<Vec<f64>>,
    offsets: Vec<f64>,
    tallies: Vec<(f64, f64)>,
    /// For a measurement: the log Jacobian of its scale, and the variance of its rounding on that scale.
    pub log_jacobian: f64,
    pub rounding: f64,
    /// What a row is worth. A discrete child that is nearly always in one state tells less.
    worth: f64,
}

pub(crate) struct Design {
    pub schema: Schema,
    pub rows: usize,
    pub(super) weights: Vec<f64>,
    pub(super) columns: Vec<Vec<f64>>,
    /// Each feature's weighted sum of squares.
    pub(super) squares: Vec<f64>,
    /// For each child.
    pub(super) parts: Vec<Vec<Part>>,
    gram: Memo<usize, Arc<[f64]>>,
}

impl Part {
    fn new(link: Link, schema: &Schema, cases: &Cases, weights: &[f64], child: usize) -> Self {
        let (column, encoding) = (&cases.columns[child], &schema.encodings[child]);
        let (offsets, tallies, log_jacobian, rounding) = Default::default();
        let mut part =
            Self { link, values: column.clone(), weights: None, offsets, tallies, log_jacobian, rounding, worth: 1.0 };
        let spike = schema.numeric(child).and_then(|numeric| numeric.spike);
        let is_off_spike = || column.iter().map(|&value| f64::from(Some(value) != spike));
        match (link, schema.numeric(child)) {
            (Link::Normal, Some(Numeric { scale, grain, .. })) => {
                part.values.iter_mut().for_each(|value| *value = scale.forward(*value));
                part.weights = spike.map(|_| elementwise(weights, &Vec::from_iter(is_off_spike())));
                let logs = Vec::from_iter(part.values.iter().map(|&z| scale.slope(z).ln()));
                part.log_jacobian = inner_product(&logs, part.weights.as_deref().unwrap_or(weights));
                part.rounding = (grain * scale.slope(0.0)).powi(2) / 12.0;
                return part;
            }
            (Link::Count, _) => {
                part.offsets = (0..column.len())
                    .map(|row| (encoding.rate * cases.exposures[child].get(row).unwrap_or(&1.0)).ln())
                    .collect()
            }
            _ if spike.is_some() => part.values = is_off_spike().collect(),
            _ => {}
        }
        part.tallies = Distribution::new(part.values.iter().copied().zip(weights.iter().copied())).rows().collect();
        let total: f64 = weights.iter().sum();
        part.worth = (2.0 - 2.0 * part.tallies.iter().map(|(_, weight)| (weight / total).powi(2)).sum::<f64>())
            .clamp(1.0 / total, 1.0);
        part
    }
}

impl Design {
    pub fn new(variables: &[Variable], cases: &Cases, is_linear: bool) -> Result<Self> {
        let schema = Schema::new(variables, &Encoding::all(variables, cases, is_linear));
        let (rows, weights) = (cases.weights.len(), Vec::from_iter(cases.weights.iter().map(|&weight| weight as f64)));
        if rows * schema.width() > MOST_NUMBERS {
            let error = fault!(
                TooLarge,
                "regressions need {} terms for each of {rows} distinct rows, and the limit is {MOST_NUMBERS} in all",
                schema.width()
            );
            return Err(error.remedy("score", "bdeu").remedy("drop", "to leave columns out"));
        }
        let expand = |(node, encoding): (usize, &Encoding)| {
            let rate = |(row, value): (usize, &f64)| value / cases.exposures[node].get(row).unwrap_or(&1.0);
            features_of(encoding, cases.columns[node].iter().enumerate().map(rate))
        };
        let mut columns = vec![vec![1.0; rows]];
        columns.par_extend(schema.encodings.par_iter().enumerate().flat_map_iter(expand));
        let squares = columns.par_iter().map(|column| inner_product(&elementwise(column, &weights), column)).collect();
        let parts = |child: usize| {
            schema.links(child).into_iter().map(|link| Part::new(link, &schema, cases, &weights, child)).collect()
        };
        let (parts, gram) =
            ((0..variables.len()).into_par_iter().map(parts).collect(), Memo::new(400, 8 * schema.width()));
        Ok(Self { schema, rows, weights, columns, squares, parts, gram })
    }

    /// The inner product of every feature with a column.
    pub(super) fn against(&self, column: &[f64]) -> Vec<f64> {
        inner_products(column, &Vec::from_iter(self.columns.iter().map(Vec::as_slice)))
    }

    /// A feature's weighted inner products with them all.
    pub(super) fn gram(&self, feature: usize) -> Arc<[f64]> {
        self.gram.get(&feature, || self.against(&elementwise(&self.columns[feature], &self.weights)).into())
    }

    pub(super) fn observations(&self, child: usize, part: usize) -> Observations<'_> {
        let part = &self.parts[child][part];
        let weights = part.weights.as_deref().unwrap_or(&self.weights);
        Observations {
            design: self,
            child,
            part,
            values: part.values.as_slice().into(),
            weights: weights.into(),
            own_features: FxHashMap::default(),
        }
    }

    /// A family of discrete variables, with a row for each occupied cell.
    pub(super) fn cells(&self, child: usize, parents: &NodeSet, counts: &Counts) -> Observations<'_> {
        let cells = counts.as_rows(&arities(&self.schema.variables), parents.iter().chain([child]));
        let states = |node: usize| cells.columns[node].iter().map(|&state| f64::from(state));
        let features = parents.iter().flat_map(|parent| {
            self.schema.features(parent).zip(features_of(&self.schema.encodings[parent], states(parent)))
        });
        Observations {
            values: states(child).collect(),
            weights: cells.weights.iter().map(|&weight| weight as f64).collect(),
            own_features: features.chain([(0, vec![1.0; cells.len()])]).collect(),
            ..self.observations(child, 0)
        }
    }
}

fn features_of(encoding: &Encoding, values: impl Iterator<Item = f64>) -> Vec<Vec<f64>> {
    let (mut columns, mut row) = (vec![Vec::new(); encoding.width()], vec![0.0; encoding.width()]);
    for value in values {
        encoding.write(value, &mut row);
        columns.iter_mut().zip(&row).for_each(|(column, &feature)| column.push(feature));
    }
    columns
}

/// The rows on which one part of a family is fitted.
pub(super) struct Observations<'a> {
    pub design: &'a Design,
    child: usize,
    pub part: &'a Part,
    values: Cow<'a, [f64]>,
    weights: Cow<'a, [f64]>,
    /// The features, if the rows are not the table's.
    own_features: FxHashMap<usize, Vec<f64>>,
}

impl Observations<'_> {
    pub fn response(&self) -> Response<'_> {
        Response {
            values: &self.values,
            weights: &self.weights,
            offsets: &self.part.offsets,
            tallies: &self.part.tallies,
        }
    }

    /// A feature's variance, times the rows that the child's column is worth.
    pub fn information(&self, feature: usize) -> f64 {
        self.part.worth * self.design.squares[feature]
    }

    pub fn column(&self, term: Term) -> Cow<'_, [f64]> {
        let [a, b] = term.map(|feature| {
            self.own_features.get(&(feature as usize)).unwrap_or(&self.design.columns[feature as usize])
        });
        if term[1] == 0 { a.into() } else { elementwise(a, b).into() }
    }

    pub fn columns(&self, terms: &[Term]) -> Vec<Cow<'_, [f64]>> {
        terms.iter().map(|&term| self.column(term)).collect()
    }

    /// The feature that is the child itself, if the table's Gram matrix serves these rows.
    pub fn own_feature(&self) -> Option<usize> {
        (self.part.link == Link::Normal && self.part.weights.is_none())
            .then(|| self.design.schema.features(self.child).start)
    }

    pub fn predictors(&self, columns: &[Cow<[f64]>], coefficients: &[f64]) -> Vec<Vec<f64>> {
        let mut predictors = vec![vec![0.0; self.values.len()]; self.part.link.predictors()];
        for (column, coefficients) in columns.iter().zip(coefficients.chunks(predictors.len())) {
            predictors
                .iter_mut()
                .zip(coefficients)
                .for_each(|(predictor, &coefficient)| add_scaled(predictor, coefficient, column));
        }
        predictors
    }

    pub fn derivatives(&self, columns: &[Cow<[f64]>], parameters: &[f64]) -> Derivatives {
        let (extras, coefficients) =
            parameters.split_at(parameters.len() - columns.len() * self.part.link.predictors());
        self.part.link.derivatives(self.response(), &self.predictors(columns, coefficients), extras)
    }
}
