//! The likelihood of each link that has no closed form, with its first two derivatives.

use multiversion::multiversion;
use nalgebra::DMatrix;
use statrs::function::factorial::ln_factorial;
use statrs::function::gamma::digamma;

use super::derivatives::{Derivatives, Detail, Response, zeros};
use super::encoding::contrast;
use super::multinomial::multinomial_logit;
use super::ordered::{even_steps, ordered_logit, threshold_steps};
use super::terms::Link;
use crate::math::{
    add_scaled, combination, elementwise, inner_product, log_rising, running_sums, sum, sum_of_logs, take_logs,
    trigamma, vector_exp,
};

/// The log of a count's gamma shape when its dispersion parameter is 0.
const USUAL_LOG_SHAPE: f64 = 1.5;
/// Gamma functions are carried from one count to the next by their recurrences, if it is no further than this.
const MOST_RECURRENCES: f64 = 30.0;

#[multiversion(targets = "simd")]
fn binary(values: &[f64], weights: &[f64], logits: Vec<f64>, detail: Detail) -> Derivatives {
    let (mut totals, [mut residuals, mut curvatures]) = (logits, zeros(weights.len()));
    let rows = totals.iter_mut().zip(values.iter().zip(weights)).zip(residuals.iter_mut().zip(&mut curvatures));
    for ((logit, (value, weight)), (residual, curvature)) in rows {
        let sign = 2.0 * value - 1.0;
        let total = 1.0 + vector_exp(-sign * *logit);
        let fit = 1.0 / total;
        let miss = weight * (1.0 - fit);
        (*logit, *residual, *curvature) = (total, sign * miss, fit * miss);
    }
    Derivatives {
        log_likelihood: if detail == Detail::All { -sum_of_logs(totals, weights) } else { 0.0 },
        residuals: vec![residuals],
        curvatures: vec![curvatures],
        ..Derivatives::default()
    }
}

pub(super) fn gamma_shape(extra: f64) -> f64 {
    (USUAL_LOG_SHAPE + extra.clamp(-12.0, 14.0)).exp()
}

/// With q = shape / (shape + mean), a count y has probability ∝ (1 − q)^y q^shape.
#[multiversion(targets = "simd")]
fn negative_binomial(response: Response, predictor: Vec<f64>, extra: f64, detail: Detail) -> Derivatives {
    let (Response { values, weights, offsets, .. }, shape, mut log_odds) = (response, gamma_shape(extra), predictor);
    let (log_shape, [mut logs, mut rests, mut residuals, mut curvatures]) = (shape.ln(), zeros(weights.len()));
    let inputs = log_odds.iter_mut().zip(offsets).zip(values.iter().zip(weights));
    let outputs = logs.iter_mut().zip(&mut rests).zip(residuals.iter_mut().zip(&mut curvatures));
    for (((eta, offset), (count, weight)), ((total, rest), (residual, curvature))) in inputs.zip(outputs) {
        *eta = (*eta + offset).min(200.0) - log_shape;
        *total = 1.0 + vector_exp(*eta);
        let share = 1.0 / *total;
        *rest = share - 1.0;
        (*residual, *curvature) = (weight * (count * share + shape * *rest), -weight * (count + shape) * share * *rest);
    }
    if detail == Detail::Diagonal {
        return Derivatives { residuals: vec![residuals], curvatures: vec![curvatures], ..Derivatives::default() };
    }
    take_logs(&mut logs);
    add_scaled(&mut log_odds, -1.0, &logs);
    let (shared, mixed) = (-shape * inner_product(&logs, weights), elementwise(&residuals, &rests));
    let bend = shared - shape * inner_product(&rests, weights) + sum(&mixed);
    Derivatives {
        log_likelihood: shared + inner_product(&log_odds, &elementwise(values, weights)),
        extra_gradient: vec![shared - sum(&residuals)],
        extra_curvature: DMatrix::from_element(1, 1, -bend),
        residuals: vec![residuals],
        curvatures: vec![curvatures],
        mixed: vec![mixed],
    }
}

/// Over the counts y, in increasing order: the sum of ln Γ(shape + y) − ln Γ(shape) − ln y!, and its first two derivatives.
fn rising_sums(shape: f64, tallies: &[(f64, f64)]) -> [f64; 3] {
    let (mut sums, mut own, mut reached) = ([0.0; 3], [0.0; 3], 0.0);
    for &(count, weight) in tallies {
        if count - reached <= MOST_RECURRENCES {
            let mut product = 1.0;
            for below in (reached as u64..count as u64).map(|below| below as f64) {
                let inverse = 1.0 / (shape + below);
                (product, own[1], own[2]) =
                    (product * inverse * (below + 1.0), own[1] + inverse, own[2] - inverse * inverse);
            }
            own[0] -= f64::ln(product);
        } else {
            own = [
                log_rising(shape, count) - ln_factorial(count as u64),
                digamma(shape + count) - digamma(shape),
                trigamma(shape + count) - trigamma(shape),
            ];
        }
        sums.iter_mut().zip(own).for_each(|(sum, own)| *sum += weight * own);
        reached = count;
    }
    sums
}

impl Link {
    /// A measurement's are for noise of variance 1.
    pub(super) fn derivatives(
        self,
        response: Response,
        mut predictors: Vec<Vec<f64>>,
        extras: &[f64],
        detail: Detail,
    ) -> Derivatives {
        let Response { values, weights, loadings, .. } = response;
        match self {
            Self::Multinomial(_) => multinomial_logit(weights, loadings, &predictors, detail),
            Self::Logistic => binary(values, weights, predictors.swap_remove(0), detail),
            Self::Ordered(_) => ordered_logit(response, predictors.swap_remove(0), extras, detail),
            Self::Count => negative_binomial(response, predictors.swap_remove(0), extras[0], detail),
            Self::Normal => {
                let errors = combination(&[values, &predictors[0]], &[1.0, -1.0], weights.len());
                Derivatives {
                    residuals: vec![elementwise(weights, &errors)],
                    curvatures: vec![weights.to_vec()],
                    ..Derivatives::default()
                }
            }
        }
    }

    /// Completes the sums over rows with the terms that depend on the extras alone, and returns their log likelihood.
    /// The extras' curvature is kept from falling below 0.
    pub(super) fn add_tallies(
        self,
        tallies: &[(f64, f64)],
        extras: &[f64],
        gradient: &mut [f64],
        curvature: &mut DMatrix<f64>,
    ) -> f64 {
        match self {
            Self::Ordered(_) => {
                let (steps, mut height) = (threshold_steps(extras), 0.0);
                for (cut, weight) in tallies
                    .iter()
                    .map(|&(state, weight)| (state as usize, weight))
                    .filter(|(state, _)| (1..steps.len()).contains(state))
                {
                    let (gap, slope) = (steps[cut], steps[cut] / steps[cut].exp_m1());
                    height += weight * (-(-gap).exp_m1()).ln();
                    gradient[cut] += weight * slope;
                    curvature[(cut, cut)] += weight * slope * (slope + gap);
                }
                (1..steps.len()).for_each(|cut| curvature[(cut, cut)] -= gradient[cut].min(0.0));
                height
            }
            Self::Count => {
                let shape = gamma_shape(extras[0]);
                let [height, first, second] = rising_sums(shape, tallies);
                gradient[0] += shape * first;
                curvature[(0, 0)] = (curvature[(0, 0)] - shape * (first + shape * second)).max(0.0);
                height
            }
            _ => 0.0,
        }
    }

    /// The leading parameters of a fit with no parents, roughly.
    pub(super) fn start(self, tallies: &[(f64, f64)]) -> Vec<f64> {
        let states = match self {
            Self::Logistic => 2,
            Self::Multinomial(states) | Self::Ordered(states) => states,
            _ => return Vec::new(),
        };
        let mut counts = vec![0.5; states];
        tallies.iter().for_each(|&(state, weight)| counts[state as usize] += weight);
        let Self::Ordered(_) = self else {
            return (0..states - 1)
                .map(|own| counts.iter().enumerate().map(|(state, count)| contrast(state, own) * count.ln()).sum())
                .collect();
        };
        let below = running_sums(counts);
        let edge = |cut: usize| (below[cut] / (below[states - 1] - below[cut])).ln();
        even_steps(states - 1)
            .enumerate()
            .map(|(cut, even)| if cut == 0 { edge(0) - even } else { ((edge(cut) - edge(cut - 1)) / even).ln() })
            .collect()
    }
}
