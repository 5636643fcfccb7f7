//! A complete table expanded into features.

use std::sync::Arc;

use rayon::prelude::*;

use super::encoding::Numeric;
use super::foothold::Foothold;
use super::scale::Distribution;
use super::terms::{Link, Schema};
use crate::data::Cases;
use crate::error::Result;
use crate::family::memo::Memo;
use crate::graph::Family;
use crate::math::{elementwise, inner_product, inner_products};

/// The most numbers in the expanded table.
const MOST_NUMBERS: usize = 500_000_000;

/// What one part of a child's regression explains.
pub(super) struct Part {
    pub link: Link,
    pub values: Vec<f64>,
    /// Where these differ from the table's: a measurement's rows on its spike weigh nothing.
    pub weights: Option<Vec<f64>>,
    pub offsets: Vec<f64>,
    pub tallies: Vec<(f64, f64)>,
    /// For a measurement: the log Jacobian of its scale, and the variance of its rounding on that scale.
    pub log_jacobian: f64,
    pub rounding: f64,
    /// What a row is worth to the prior on scales. A discrete child that is nearly always in one state tells less.
    pub worth: f64,
}

pub(crate) struct Design {
    pub schema: Arc<Schema>,
    pub rows: usize,
    /// What a count of 1 weighs.
    pub(super) unit: f64,
    pub(super) weights: Vec<f64>,
    pub(super) columns: Vec<Vec<f64>>,
    /// Each feature's weighted sum of squares.
    pub(super) squares: Vec<f64>,
    /// For each child.
    pub(super) parts: Vec<Vec<Part>>,
    /// A sample of a long table, on which searches and fits begin.
    pub(in crate::family) draft: Option<Arc<Self>>,
    /// `None` if the rows may change.
    gram: Option<Memo<usize, Arc<[f64]>>>,
    pub(super) footholds: Memo<Family, Option<Arc<Foothold>>>,
}

impl Part {
    /// Adds a row with this `weight` to the sums over rows.
    fn count(&mut self, row: usize, numeric: Option<&Numeric>, weight: f64) {
        let value = self.values[row];
        match (self.link, numeric) {
            (Link::Normal, Some(Numeric { scale, .. })) if self.weights.as_ref().is_none_or(|own| own[row] > 0.0) => {
                self.log_jacobian += weight * scale.slope(value).ln()
            }
            (Link::Ordered(_) | Link::Count, _) => {
                match self.tallies.binary_search_by(|(own, _)| own.total_cmp(&value)) {
                    Ok(place) => self.tallies[place].1 += weight,
                    Err(place) => self.tallies.insert(place, (value, weight)),
                }
            }
            _ => {}
        }
    }

    fn new(link: Link, schema: &Schema, cases: &Cases, weights: &[f64], child: usize) -> Self {
        let (column, encoding) = (&cases.columns[child], &schema.encodings[child]);
        let (offsets, tallies, log_jacobian, rounding) = Default::default();
        let mut part = Self {
            link,
            values: column.clone(),
            weights: None,
            offsets,
            tallies,
            log_jacobian,
            rounding,
            worth: 1.0 / schema.strictness(child),
        };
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
        part.worth *= (2.0 - 2.0 * part.tallies.iter().map(|(_, weight)| (weight / total).powi(2)).sum::<f64>())
            .max(1.0 / total)
            .min(1.0);
        part
    }
}

impl Design {
    /// The `cases` stand for this many `copies` of a table.
    pub fn new(schema: Arc<Schema>, cases: &Cases, copies: usize) -> Result<Self> {
        let (rows, unit) = (cases.weights.len(), 1.0 / copies as f64);
        let weights = Vec::from_iter(cases.weights.iter().map(|&weight| unit * weight as f64));
        if rows * schema.width() > MOST_NUMBERS {
            let error = fault!(
                TooLarge,
                "regressions need {} terms for each of {rows} distinct rows, and the limit is {MOST_NUMBERS} in all",
                schema.width()
            );
            return Err(error.remedy("score", "bdeu").remedy("drop", "to leave columns out"));
        }
        let expand = |node: usize| {
            let rate = |(row, value): (usize, &f64)| value / cases.exposures[node].get(row).unwrap_or(&1.0);
            features_of(&schema, node, cases.columns[node].iter().enumerate().map(rate))
        };
        let mut columns = vec![vec![1.0; rows]];
        columns.par_extend((0..schema.variables.len()).into_par_iter().flat_map_iter(expand));
        let squares = columns.par_iter().map(|column| inner_product(&elementwise(column, &weights), column)).collect();
        let parts = |child: usize| {
            schema.links(child).into_iter().map(|link| Part::new(link, &schema, cases, &weights, child)).collect()
        };
        let (parts, gram) = (
            (0..schema.variables.len()).into_par_iter().map(parts).collect(),
            Some(Memo::new(400, 8 * schema.width())),
        );
        let footholds = Memo::sized(100, |own: &Option<Arc<Foothold>>| own.as_deref().map_or(0, Foothold::bytes));
        Ok(Self { schema, rows, unit, weights, columns, squares, parts, draft: None, gram, footholds })
    }

    /// Lets its rows be changed.
    pub fn open(&mut self) {
        self.gram = None;
    }

    pub(super) fn has_fixed_rows(&self) -> bool {
        self.gram.is_some()
    }

    /// Writes the features of a row, whose `values` are given.
    pub fn read(&self, row: usize, values: &[f64], features: &mut [f64]) {
        for (node, &value) in values.iter().enumerate() {
            let own = self.schema.features(node);
            match self.schema.variables[node].whole {
                true => own.for_each(|feature| features[feature] = self.columns[feature][row]),
                false => self.schema.write(node, value, &mut features[own]),
            }
        }
    }

    /// Gives a cell another value. The `features` are those of the whole row.
    pub fn set(&mut self, row: usize, node: usize, value: f64, features: &[f64]) {
        self.schema.features(node).for_each(|feature| self.columns[feature][row] = features[feature]);
        let (numeric, weight) = (self.schema.numeric(node), self.weights[row]);
        let is_off_spike = numeric.and_then(|own| own.spike).map(|spike| f64::from(value != spike));
        for part in &mut self.parts[node] {
            part.count(row, numeric, -weight);
            part.values[row] = match (part.link, numeric) {
                (Link::Normal, Some(own)) => own.scale.forward(value),
                _ => is_off_spike.unwrap_or(value),
            };
            part.weights.iter_mut().for_each(|weights| weights[row] = weight * is_off_spike.unwrap_or(1.0));
            part.count(row, numeric, weight);
        }
    }

    /// Gives a row of these `values` another count.
    pub fn set_count(&mut self, row: usize, values: &[f64], count: u64) {
        let (old, new) = (self.weights[row], self.unit * count as f64);
        for (node, parts) in self.parts.iter_mut().enumerate() {
            let numeric = self.schema.numeric(node);
            for part in parts {
                part.count(row, numeric, -old);
                part.weights.iter_mut().for_each(|weights| {
                    weights[row] = new * f64::from(numeric.and_then(|own| own.spike) != Some(values[node]))
                });
                part.count(row, numeric, new);
            }
        }
        self.weights[row] = new;
    }

    /// A feature's variance, times the rows that a child's column is worth.
    pub(super) fn information(&self, part: &Part, feature: usize) -> f64 {
        part.worth * self.squares[feature]
    }

    /// The inner product of every feature with a column.
    pub(super) fn against(&self, column: &[f64]) -> Vec<f64> {
        inner_products(column, &Vec::from_iter(self.columns.iter().map(Vec::as_slice)))
    }

    /// A feature's weighted inner products with them all.
    pub(super) fn gram(&self, feature: usize) -> Arc<[f64]> {
        let compute = || self.against(&elementwise(&self.columns[feature], &self.weights)).into();
        self.gram.as_ref().map_or_else(compute, |known| known.get(&feature, compute))
    }
}

pub(super) fn features_of(schema: &Schema, node: usize, values: impl ExactSizeIterator<Item = f64>) -> Vec<Vec<f64>> {
    let mut features = vec![0.0; schema.features(node).len()];
    if let known @ [_, ..] = schema.by_state(node) {
        let starts = Vec::from_iter(values.map(|state| state as usize * features.len()));
        return (0..features.len()).map(|own| starts.iter().map(|start| known[start + own]).collect()).collect();
    }
    let mut columns = vec![vec![0.0; values.len()]; features.len()];
    for (row, value) in values.enumerate() {
        schema.write(node, value, &mut features);
        columns.iter_mut().zip(&features).for_each(|(column, &feature)| column[row] = feature);
    }
    columns
}
