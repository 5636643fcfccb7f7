//! The variational bound of Jaakkola and Jordan (2000) for logistic regression, which is section 4.6 of Madigan and
//! Ridgeway (2002). Each row's log likelihood is bounded below by a quadratic that touches it at ±ξ.

use nalgebra::DVector;

use super::derivatives::Derivatives;
use super::laplace::Expansion;
use super::observations::{Observations, sliced};
use super::terms::Term;
use crate::math::{add_scaled, combination, dot, elementwise, logistic};

/// The curvature of that quadratic.
pub(super) fn bound_curvature(touch: f64) -> f64 {
    if touch.abs() < 1e-4 { 0.25 } else { (touch / 2.0).tanh() / (2.0 * touch) }
}

/// The best lower bound on the log evidence, by EM from the posterior `mean`.
pub(super) fn variational_bound(rows: &Observations, terms: &[Term], mean: &DVector<f64>, precisions: &[f64]) -> f64 {
    let (columns, values, weights) = (rows.columns(terms), &*rows.values, &*rows.weights);
    let predictor =
        |coefficients: &[f64]| combination(&sliced(&columns, 0..weights.len()), coefficients, weights.len());
    let (mut touches, mut bound) = (predictor(mean.as_slice()), f64::NEG_INFINITY);
    for _ in 0..200 {
        let height = |&touch: &f64| {
            logistic(touch.abs()).ln() - touch.abs() / 2.0 + bound_curvature(touch) * touch * touch / 2.0
        };
        let quadratic = Derivatives {
            log_likelihood: dot(weights, &Vec::from_iter(touches.iter().map(height))),
            residuals: vec![values.iter().zip(weights).map(|(value, weight)| weight * (value - 0.5)).collect()],
            curvatures: vec![
                touches.iter().zip(weights).map(|(&touch, weight)| weight * bound_curvature(touch)).collect(),
            ],
            ..Derivatives::default()
        };
        let Some(fit) = Expansion::new(&columns, DVector::zeros(terms.len()), &quadratic).solve(precisions) else {
            break;
        };
        if fit.log_evidence - std::mem::replace(&mut bound, fit.log_evidence) < 1e-6 {
            break;
        }
        // ξ² = x'(Σ + μμ')x.
        let moments = fit.precision.inverse() + &fit.mean * fit.mean.transpose();
        touches.fill(0.0);
        for (column, moments) in columns.iter().zip(moments.as_slice().chunks(terms.len())) {
            add_scaled(&mut touches, 1.0, &elementwise(column, &predictor(moments)));
        }
        touches.iter_mut().for_each(|square| *square = square.max(0.0).sqrt());
    }
    bound
}
