//! The distribution of the logit of a Beta variate. It is exact for skewed fractions near 0
//! or 1, and close to a Gaussian once both shapes are large.

use statrs::function::beta::ln_beta;

use crate::math::{Random, log_gamma_draw};

/// ln p and ln(1 − p) for the p with this logit.
#[inline]
pub(super) fn log_fractions(logit: f64) -> (f64, f64) {
    let tail = (-logit.abs()).exp().ln_1p();
    (logit.min(0.0) - tail, (-logit).min(0.0) - tail)
}

pub(super) fn draw_logit(random: &mut Random, (a, b): (f64, f64)) -> f64 {
    log_gamma_draw(random, a) - log_gamma_draw(random, b)
}

#[derive(Clone, Copy)]
pub(super) struct LogitBeta {
    pub shapes: (f64, f64),
    log_normaliser: f64,
}

impl LogitBeta {
    pub fn new(a: f64, b: f64) -> Self {
        Self { shapes: (a, b), log_normaliser: ln_beta(a, b) }
    }

    #[inline]
    pub fn at_fractions(&self, taken: f64, left: f64) -> f64 {
        self.shapes.0 * taken + self.shapes.1 * left - self.log_normaliser
    }

    #[inline]
    pub fn log_density(&self, logit: f64) -> f64 {
        let (taken, left) = log_fractions(logit);
        self.at_fractions(taken, left)
    }
}
