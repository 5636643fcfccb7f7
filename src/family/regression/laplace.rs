//! The evidence of one form: by Laplace's approximation, or for a measurement in closed form.
//!
//! With gradient g and curvature H at b, and prior precision Λ, the log evidence is
//! ℓ(b) − ½ b'Λb + ½ r'A⁻¹r − ½ ln|A| + ½ ln|Λ|, where r = g − Λb and A = H + Λ. So one expansion serves every nearby prior.

use std::borrow::Cow;
use std::f64::consts::PI;

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use statrs::function::gamma::ln_gamma;

use super::derivatives::{Derivatives, Detail, triangle};
use super::design::Part;
use super::earlier::Earlier;
use super::observations::{Observations, sliced};
use super::terms::{Link, Term};
use crate::math::{cholesky, cross_products, inner_products, log_product};

/// The rows that are taken at a time, so that their columns stay in the cache.
const BLOCK: usize = 2048;
const MOST_STEPS: usize = 60;
/// A sum of squares that is a smaller share of the total than this is rounding error.
const LEAST_UNEXPLAINED: f64 = 1e-11;

/// The log likelihood to second order around some parameters.
#[derive(Clone)]
pub(super) struct Expansion {
    pub at: DVector<f64>,
    pub height: f64,
    gradient: DVector<f64>,
    pub curvature: DMatrix<f64>,
}

/// The inverse gamma posterior of a measurement's noise variance, which scales the covariance of its coefficients.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise {
    pub shape: f64,
    pub rate: f64,
}

/// A normal posterior, and the evidence that goes with it.
pub(super) struct Gaussian {
    pub log_evidence: f64,
    pub mean: DVector<f64>,
    pub precision: Cholesky<f64, Dyn>,
    pub noise: Option<Noise>,
    /// The squared distance of the mean from the expansion, in standard deviations.
    pub distance: f64,
    /// The most by which any one parameter differs between them.
    pub stride: f64,
}

impl Expansion {
    fn flat(at: DVector<f64>) -> Self {
        Self { height: 0.0, gradient: DVector::zeros(at.len()), curvature: DMatrix::zeros(at.len(), at.len()), at }
    }

    pub fn new(columns: &[Cow<[f64]>], at: DVector<f64>, found: &Derivatives) -> Self {
        let mut expansion = Self::flat(at);
        expansion.add(&sliced(columns, 0..found.residuals[0].len()), found);
        expansion
    }

    /// Takes in some rows. Only the lower triangle of the curvature is filled.
    fn add(&mut self, columns: &[&[f64]], found: &Derivatives) {
        let (Self { height, gradient, curvature, .. }, extras, count) =
            (self, found.extra_gradient.len(), found.residuals.len());
        let place = |term: usize, predictor: usize| extras + term * count + predictor;
        *height += found.log_likelihood;
        for (extra, mixed) in found.mixed.iter().enumerate() {
            gradient[extra] += found.extra_gradient[extra];
            (0..=extra).for_each(|other| curvature[(extra, other)] += found.extra_curvature[(extra, other)]);
            inner_products(mixed, columns)
                .into_iter()
                .enumerate()
                .for_each(|(term, sum)| curvature[(place(term, 0), extra)] += sum);
        }
        for (a, residuals) in found.residuals.iter().enumerate() {
            inner_products(residuals, columns)
                .into_iter()
                .enumerate()
                .for_each(|(term, sum)| gradient[place(term, a)] += sum);
        }
        let (weights, size) = (Vec::from_iter(found.curvatures.iter().map(Vec::as_slice)), columns.len());
        let (products, height) = (cross_products(columns, &weights), gradient.len());
        let entries = curvature.as_mut_slice();
        for (other, b) in (0..size).flat_map(|other| (0..count).map(move |b| (other, b))) {
            let column = &mut entries[place(other, b) * height..][..height];
            for row in other..size {
                for a in if row == other { b } else { 0 }..count {
                    column[place(row, a)] += products[(triangle(a.max(b), a.min(b)) * size + row) * size + other];
                }
            }
        }
    }

    pub fn at(rows: &Observations, columns: &[Cow<[f64]>], at: DVector<f64>) -> Self {
        let (mut sums, Part { link, tallies, .. }, length) = (Self::flat(at), rows.part, rows.weights.len());
        for block in (0..length.max(1)).step_by(BLOCK).map(|first| first..length.min(first + BLOCK)) {
            let columns = sliced(columns, block.clone());
            sums.add(&columns, &rows.derivatives_in(block, &columns, sums.at.as_slice(), Detail::All));
        }
        let extras = &sums.at.as_slice()[..sums.at.len() - columns.len() * link.predictors()];
        sums.height += link.add_tallies(tallies, extras, sums.gradient.as_mut_slice(), &mut sums.curvature);
        sums.plus(rows.earlier)
    }

    fn plus(mut self, earlier: Option<&Earlier>) -> Self {
        if let Some(Earlier { at, height, gradient, curvature, .. }) = earlier {
            let step = &self.at - at;
            let bend = curvature * &step;
            self.height += height + step.dot(gradient) - 0.5 * step.dot(&bend);
            self.gradient += gradient - bend;
            self.curvature += curvature;
        }
        self
    }

    /// With all parameters but these, which must include any that are not 0, held where they are.
    pub fn restricted(&self, parameters: &[usize]) -> Self {
        let entry =
            |a: usize, b: usize| self.curvature[(parameters[a].max(parameters[b]), parameters[a].min(parameters[b]))];
        Self {
            at: self.at.select_rows(parameters),
            height: self.height,
            gradient: self.gradient.select_rows(parameters),
            curvature: DMatrix::from_fn(parameters.len(), parameters.len(), entry),
        }
    }

    pub fn of_earlier(Earlier { at, height, gradient, curvature, .. }: &Earlier) -> Self {
        Self { at: at.clone(), height: *height, gradient: gradient.clone(), curvature: curvature.clone() }
    }

    pub fn into_earlier(mut self, log_jacobian: f64) -> Earlier {
        self.curvature.fill_upper_triangle_with_lower_triangle();
        Earlier { at: self.at, height: self.height, gradient: self.gradient, curvature: self.curvature, log_jacobian }
    }

    /// Around these `parameters`, with 0 for any that they lack, unless the child is a measurement.
    pub fn of(rows: &Observations, terms: &[Term], parameters: &DVector<f64>) -> Self {
        let link = rows.part.link;
        if link == Link::Normal {
            return Self::of_measurement(rows, terms);
        }
        Self::at(
            rows,
            &rows.columns(terms),
            parameters.clone().resize_vertically(link.extras().len() + terms.len() * link.predictors(), 0.0),
        )
    }

    /// For a measurement, around 0. Its height is the sum of squares.
    pub fn of_measurement(rows: &Observations, terms: &[Term]) -> Self {
        let at = DVector::zeros(terms.len());
        if let Some(own) = rows.own_feature().filter(|_| terms.iter().all(|term| term[1] == 0)) {
            let gram = Vec::from_iter(terms.iter().map(|term| rows.design.gram(term[0] as usize)));
            let curvature =
                DMatrix::from_fn(terms.len(), terms.len(), |row, other| gram[row][terms[other][0] as usize]);
            let gradient = DVector::from_iterator(terms.len(), gram.iter().map(|sums| sums[own]));
            return Self { at, height: rows.design.squares[own], gradient, curvature }.plus(rows.earlier);
        }
        let (columns, size) = (rows.columns(terms), terms.len());
        let with_child = Vec::from_iter(columns.iter().chain([&rows.values]).map(Cow::as_ref));
        let products = cross_products(&with_child, &[&rows.weights]);
        let curvature = DMatrix::from_fn(size, size, |row, other| products[row * (size + 1) + other]);
        let of_child = &products[size * (size + 1)..];
        Self { at, height: of_child[size], gradient: DVector::from_column_slice(&of_child[..size]), curvature }
            .plus(rows.earlier)
    }

    fn log_posterior(&self, precisions: &[f64]) -> f64 {
        self.height - 0.5 * self.at.iter().zip(precisions).map(|(own, precision)| own * own * precision).sum::<f64>()
    }

    /// The curvature and the gradient of the log posterior.
    pub fn with_prior(&self, precisions: &[f64]) -> (DMatrix<f64>, DVector<f64>) {
        let (mut matrix, mut pull) = (self.curvature.clone(), self.gradient.clone());
        for (own, precision) in precisions.iter().enumerate() {
            matrix[(own, own)] += precision;
            pull[own] -= precision * self.at[own];
        }
        (matrix, pull)
    }

    /// `None` if the curvature is not positive definite.
    pub fn solve(&self, precisions: &[f64]) -> Option<Gaussian> {
        let (matrix, pull) = self.with_prior(precisions);
        let precision = cholesky(matrix)?;
        let step = precision.solve(&pull);
        let distance = step.dot(&pull);
        let spreads = precisions
            .iter()
            .enumerate()
            .map(|(own, &prior)| if prior > 0.0 { prior } else { 1.0 } / precision.l_dirty()[(own, own)].powi(2));
        let log_volume = 0.5 * log_product(spreads);
        let log_evidence = self.log_posterior(precisions) + 0.5 * distance + log_volume;
        log_evidence.is_finite().then(|| Gaussian {
            log_evidence,
            stride: step.amax(),
            mean: step + &self.at,
            precision,
            noise: None,
            distance,
        })
    }

    /// The noise is at least the column's rounding, so that a duplicate or a total has a finite evidence.
    pub fn least_squares(&self, part: &Part) -> f64 {
        self.curvature[(0, 0)] * part.rounding.max(LEAST_UNEXPLAINED)
    }

    /// The conjugate posterior of a measurement, under the reference prior 1/σ² on its mean and variance.
    pub fn solve_measurement(
        &self,
        Observations { part, earlier, .. }: &Observations,
        precisions: &[f64],
    ) -> Option<Gaussian> {
        let (fit, rows) = (self.solve(precisions)?, self.curvature[(0, 0)]);
        let squares = (self.height - fit.distance).max(self.least_squares(part));
        let (shape, log_volume) = ((rows - 1.0).max(1.0) / 2.0, fit.log_evidence - self.height - 0.5 * fit.distance);
        let log_evidence = ln_gamma(shape) - shape * (PI * squares).ln()
            + log_volume
            + part.log_jacobian
            + earlier.map_or(0.0, |own| own.log_jacobian);
        Some(Gaussian { log_evidence, noise: Some(Noise { shape, rate: squares / 2.0 }), distance: 0.0, ..fit })
    }

    /// Newton's method from here, until the posterior `is_done`.
    pub fn climb(
        &mut self,
        rows: &Observations,
        columns: &[Cow<[f64]>],
        precisions: &[f64],
        is_done: impl Fn(&Gaussian) -> bool,
    ) -> Option<Gaussian> {
        for _ in 0..MOST_STEPS {
            let step = match self.solve(precisions) {
                Some(fit) if is_done(&fit) => return Some(fit),
                Some(fit) => fit.mean - &self.at,
                // Far from the mode a dispersion's curvature can be of the wrong sign, so each parameter goes its own way.
                None => DVector::from_fn(self.at.len(), |own, _| {
                    (self.gradient[own] - precisions[own] * self.at[own])
                        / (self.curvature[(own, own)].abs() + precisions[own])
                }),
            };
            let (mut size, floor) =
                ((4.0 / step.amax()).min(1.0), self.log_posterior(precisions) - 1e-12 * self.height.abs());
            let attempt = |_| {
                size /= 2.0;
                Self::at(rows, columns, &self.at + &step * (2.0 * size))
            };
            let Some(next) = (0..20).map(attempt).find(|next| next.log_posterior(precisions) >= floor) else { break };
            *self = next;
        }
        self.solve(precisions)
    }
}
