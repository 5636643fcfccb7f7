//! The multinomial logit, with one predictor for each of the child's Helmert contrasts.

use multiversion::multiversion;

use super::derivatives::{Derivatives, Detail, zeros};
use super::encoding::contrast;
use crate::math::{elementwise, inner_product, sum_of_logs, vector_exp};

/// How far a predictor moves a state's logit. Two states then differ as those of a logistic regression do.
pub(super) fn loading(state: usize, predictor: usize) -> f64 {
    contrast(state, predictor) / 2.0
}

/// The [`Response::loadings`] of rows that each hold one state.
#[multiversion(targets = "simd")]
pub(super) fn row_loadings(values: &[f64], weights: &[f64], predictor: usize) -> Vec<f64> {
    let (fall, rise, raised) = (loading(0, predictor), loading(predictor + 1, predictor), (predictor + 1) as f64);
    let mut loadings = weights.to_vec();
    for (own, &state) in loadings.iter_mut().zip(values) {
        *own *= if state < raised { fall } else { 0.0 } + if state == raised { rise } else { 0.0 };
    }
    loadings
}

/// Each state's probability in each row, and the weighted sum of the logs of the rows' normalising constants.
#[multiversion(targets = "simd")]
fn softmax(predictors: &[Vec<f64>], weights: &[f64]) -> (Vec<Vec<f64>>, f64) {
    let rows = predictors[0].len();
    let (mut shares, mut largest) = (vec![vec![0.0; rows]; predictors.len() + 1], vec![f64::MIN; rows]);
    // The first state's logit, as it is built up, is also what the later predictors give each other state.
    let (first, others) = shares.split_at_mut(1);
    for (own, (logits, predictor)) in others.iter_mut().zip(predictors).enumerate().rev() {
        let (fall, rise) = (loading(0, own), loading(own + 1, own));
        for ((logit, later), (eta, largest)) in
            logits.iter_mut().zip(&mut first[0]).zip(predictor.iter().zip(&mut largest))
        {
            (*logit, *later) = (*later + rise * eta, *later + fall * eta);
            *largest = largest.max(*logit).max(if own == 0 { *later } else { f64::MIN });
        }
    }
    let mut totals = vec![0.0; rows];
    for logits in &mut shares {
        for (logit, (largest, total)) in logits.iter_mut().zip(largest.iter().zip(&mut totals)) {
            *logit = vector_exp((*logit - largest).max(-200.0));
            *total += *logit;
        }
    }
    for total in &mut totals {
        *total = 1.0 / *total;
    }
    for own in &mut shares {
        for (share, inverse) in own.iter_mut().zip(&totals) {
            *share *= inverse;
        }
    }
    (shares, inner_product(&largest, weights) - sum_of_logs(totals, weights))
}

/// A Helmert contrast is constant wherever an earlier one is not 0, so their covariance follows from their means.
#[multiversion(targets = "simd")]
pub(super) fn multinomial_logit(
    weights: &[f64],
    loadings: &[&[f64]],
    predictors: &[Vec<f64>],
    detail: Detail,
) -> Derivatives {
    let (rows, (mut means, log_total)) = (weights.len(), softmax(predictors, weights));
    let (mut below, mut found) =
        (means.remove(0), Derivatives { log_likelihood: -log_total, ..Derivatives::default() });
    for (own, (predictor, loadings)) in predictors.iter().zip(loadings).enumerate() {
        let ((fall, rise), [mut curvatures, mut excesses]) = ((loading(0, own), loading(own + 1, own)), zeros(rows));
        let inputs = means[own].iter_mut().zip(&mut below).zip(weights);
        for (((share, below), weight), (curvature, excess)) in inputs.zip(curvatures.iter_mut().zip(&mut excesses)) {
            let mean = fall * *below + rise * *share;
            *curvature = weight * (fall * fall * *below + rise * rise * *share - mean * mean).max(0.0);
            (*excess, *below, *share) = (weight * (fall - mean), *below + *share, mean);
        }
        let mut residuals = loadings.to_vec();
        for (residual, (mean, weight)) in residuals.iter_mut().zip(means[own].iter().zip(weights)) {
            *residual -= weight * mean;
        }
        let with =
            |earlier: &Vec<f64>| if detail == Detail::All { elementwise(earlier, &excesses) } else { Vec::new() };
        found.curvatures.extend(means[..own].iter().map(with).chain([curvatures]));
        found.residuals.push(residuals);
        found.log_likelihood += inner_product(loadings, predictor);
    }
    found
}
