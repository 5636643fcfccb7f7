//! The BGe score (Geiger and Heckerman 2002, as corrected by Kuipers, Moffa and Heckerman 2014): normal regressions under
//! one normal–Wishart prior, so that equivalent DAGs score alike. The prior has bnlearn's defaults: the sample's means,
//! one imaginary row for them, and n + 2 for the precision.

use std::f64::consts::PI;

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use rayon::prelude::*;
use statrs::function::gamma::ln_gamma;

use super::design::Design;
use super::fit::RegressionFit;
use super::form_fit::FormFit;
use super::laplace::{Gaussian, Noise};
use super::terms::{Link, Schema, Shrinkage, Terms};
use crate::graph::NodeSet;
use crate::math::{add_scaled, cholesky, elementwise, inverse_factor, log_product, take_logs, whitened};

/// The diagonal of the prior's scale matrix, in the columns' own units.
const PRIOR_SQUARES: f64 = 0.5;

/// The posterior's scale matrix, for standardised columns.
pub(crate) struct Bge {
    rows: f64,
    means: Vec<f64>,
    /// Sums of squares and products around the means, with the prior's.
    scatter: Vec<Vec<f64>>,
    diagonal: Vec<f64>,
    /// What the prior adds to each diagonal entry.
    ridges: Vec<f64>,
    log_sds: Vec<f64>,
    /// The part of a family's evidence that depends only on its number of parents.
    by_size: Vec<f64>,
}

/// One family's block of that matrix, factored.
struct Factored<'a> {
    /// The parents' rows, in full.
    rows: Vec<&'a [f64]>,
    factor: Cholesky<f64, Dyn>,
    slopes: DVector<f64>,
    /// What the parents leave of the child's entry.
    squares: f64,
    log_volume: f64,
}

impl Bge {
    pub fn new(design: &Design) -> Self {
        let (nodes, rows) = (design.schema.variables.len(), design.squares[0]);
        let sds =
            Vec::from_iter((0..nodes).map(|node| design.schema.numeric(node).map_or(1.0, |numeric| numeric.scale.sd)));
        let ridges = Vec::from_iter(sds.iter().map(|sd| (PRIOR_SQUARES / (sd * sd)).max(1e-13 * rows)));
        let of_size = |size: f64| {
            let freedom = size + 3.0;
            ln_gamma((rows + freedom) / 2.0) - ln_gamma(freedom / 2.0) - rows / 2.0 * PI.ln()
                + (freedom + size) / 2.0 * PRIOR_SQUARES.ln()
                - 0.5 * (rows + 1.0).ln()
        };
        // Variable v is feature v + 1. Its mean is not 0 if an experiment has left only some of the rows.
        let means = Vec::from_iter(design.gram(0)[1..].iter().map(|sum| sum / rows.max(f64::MIN_POSITIVE)));
        let around_means = |node: usize| {
            let mut sums = design.gram(node + 1)[1..].to_vec();
            add_scaled(&mut sums, -rows * means[node], &means);
            sums[node] = sums[node].max(0.0) + ridges[node];
            sums
        };
        let scatter: Vec<Vec<f64>> = (0..nodes).into_par_iter().map(around_means).collect();
        Self {
            rows,
            diagonal: (0..nodes).map(|node| scatter[node][node]).collect(),
            means,
            scatter,
            ridges,
            log_sds: sds.iter().map(|sd| sd.ln()).collect(),
            by_size: (0..=nodes).map(|size| of_size(size as f64)).collect(),
        }
    }

    fn factored(&self, child: usize, parents: &NodeSet) -> Option<Factored<'_>> {
        let (size, rows) =
            (parents.len(), Vec::from_iter(parents.iter().map(|parent| self.scatter[parent].as_slice())));
        let factor = cholesky(DMatrix::from_fn(size, size, |a, b| rows[b][usize::from(parents.as_slice()[a])]))?;
        let shared = DVector::from_fn(size, |own, _| rows[own][child]);
        let slopes = factor.solve(&shared);
        let log_volume = log_product((0..size).map(|own| factor.l_dirty()[(own, own)]))
            + parents.iter().map(|parent| self.log_sds[parent]).sum::<f64>();
        Some(Factored {
            squares: (self.diagonal[child] - slopes.dot(&shared)).max(self.ridges[child]),
            rows,
            factor,
            slopes,
            log_volume,
        })
    }

    fn shape(&self, size: usize) -> f64 {
        (self.rows + size as f64 + 3.0) / 2.0
    }

    /// `log_volume` is half the log determinant of the parents' block, in the columns' own units.
    #[inline]
    fn log_evidence(&self, child: usize, size: usize, log_squares: f64, log_volume: f64) -> f64 {
        self.by_size[size] - self.shape(size) * (log_squares + 2.0 * self.log_sds[child]) - log_volume
    }

    /// A family's log evidence. To each finite entry of `gains`, if any are given, it adds the gain from toggling that parent.
    pub fn weigh(&self, child: usize, parents: &NodeSet, gains: &mut [f64]) -> f64 {
        let Some(Factored { rows, factor, slopes, squares, log_volume }) = self.factored(child, parents) else {
            return f64::NEG_INFINITY;
        };
        let (size, own) = (parents.len(), self.log_evidence(child, parents.len(), squares.ln(), log_volume));
        if gains.is_empty() {
            return own;
        }
        let (mut novel, mut left) = (self.diagonal.clone(), self.scatter[child].clone());
        for row in whitened(&factor, &rows) {
            add_scaled(&mut novel, -1.0, &elementwise(&row, &row));
            add_scaled(&mut left, -row[child], &row);
        }
        for ((novel, left), ridge) in novel.iter_mut().zip(&mut left).zip(&self.ridges) {
            *novel = novel.max(*ridge);
            *left = (squares - *left * *left / *novel).max(self.ridges[child]);
        }
        let inverse = inverse_factor(&factor);
        for (place, parent) in parents.iter().enumerate() {
            novel[parent] = inverse.row(place).norm_squared();
            left[parent] = squares + slopes[place].powi(2) / novel[parent];
        }
        take_logs(&mut novel);
        take_logs(&mut left);
        let gain = |node: usize, size: usize, sign: f64| {
            self.log_evidence(child, size, left[node], log_volume + 0.5 * novel[node] + sign * self.log_sds[node]) - own
        };
        let removals = Vec::from_iter(parents.iter().map(|parent| gains[parent] + gain(parent, size - 1, -1.0)));
        gains.iter_mut().enumerate().for_each(|(node, own)| *own += gain(node, size + 1, 1.0));
        parents.iter().zip(removals).for_each(|(parent, removal)| gains[parent] = removal);
        own
    }

    /// The one form of a family. Its intercept comes first.
    pub fn fit(&self, schema: &Schema, child: usize, parents: &NodeSet) -> RegressionFit {
        let fit = self.factored(child, parents).map(|Factored { factor, slopes, squares, log_volume, .. }| {
            let mut lower = factor.unpack().insert_row(0, 0.0).insert_column(0, 0.0);
            let means = DVector::from_iterator(parents.len(), parents.iter().map(|parent| self.means[parent]));
            let intercept = self.means[child] - slopes.dot(&means);
            lower.set_column(0, &(means.insert_row(0, 1.0) * (self.rows + 1.0).sqrt()));
            let posterior = Gaussian {
                log_evidence: self.log_evidence(child, parents.len(), squares.ln(), log_volume),
                mean: slopes.insert_row(0, intercept),
                precision: Cholesky::pack_dirty(lower),
                noise: Some(Noise { shape: self.shape(parents.len()), rate: squares / 2.0 }),
                distance: 0.0,
                stride: 0.0,
            };
            FormFit { form: Shrinkage { main: 1.0, extensions: Vec::new() }, log_prior: 0.0, posterior }
        });
        RegressionFit { terms: Terms::new(schema, Link::Normal, parents), forms: Vec::from_iter(fit), foothold: None }
    }
}
