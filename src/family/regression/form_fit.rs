//! One fitted form of a regression.

use super::laplace::Gaussian;
use super::terms::Shrinkage;

pub(crate) struct FormFit {
    pub form: Shrinkage,
    pub(super) log_prior: f64,
    pub(super) posterior: Gaussian,
}

impl FormFit {
    /// The variance of a measurement's noise, and otherwise 1.
    pub fn dispersion(&self) -> f64 {
        self.posterior.noise.map_or(1.0, |noise| noise.rate / noise.shape)
    }

    pub(super) fn log_weight(&self) -> f64 {
        self.log_prior + self.posterior.log_evidence
    }
}

/// The log Bayes factor for adding a coefficient with this prior `variance`, from the likelihood's `slope` and `curvature` at 0.
pub(super) fn score_gain(slope: f64, curvature: f64, variance: f64) -> f64 {
    0.5 * (slope * slope * variance / (1.0 + curvature * variance) - (1.0 + curvature * variance).ln())
}
