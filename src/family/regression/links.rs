//! The likelihood of each link that has no closed form, with its first two derivatives.

use multiversion::multiversion;
use nalgebra::DMatrix;
use statrs::function::gamma::ln_gamma;

use super::encoding::contrast;
use super::terms::Link;
use crate::math::{add_scaled, elementwise, inner_product, log_rising, running_sums, vector_exp, vector_ln};

/// The log of a count's gamma shape when its dispersion parameter is 0.
const USUAL_LOG_SHAPE: f64 = 1.5;

/// A child's values in some rows.
#[derive(Clone, Copy)]
pub(super) struct Response<'a> {
    pub values: &'a [f64],
    pub weights: &'a [f64],
    /// For a count, the log of each row's expectation under the overall rate.
    pub offsets: &'a [f64],
    /// Each distinct value with its weight. A measurement needs none.
    pub tallies: &'a [(f64, f64)],
}

/// Of the log likelihood, by each row's predictors and by the link's extras. Second derivatives are negated.
#[derive(Default)]
pub(super) struct Derivatives {
    pub log_likelihood: f64,
    /// For each predictor.
    pub residuals: Vec<Vec<f64>>,
    /// For each pair of predictors; see [`triangle`].
    pub curvatures: Vec<Vec<f64>>,
    pub extra_gradient: Vec<f64>,
    pub extra_curvature: DMatrix<f64>,
    /// For each extra, with the one predictor.
    pub mixed: Vec<Vec<f64>>,
}

/// The place of entry (row, column) of a lower triangle.
pub(super) fn triangle(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// Each logit's probability, and its log.
#[multiversion(targets = "simd")]
fn probabilities(logits: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let (mut shares, mut logs) = (vec![0.0; logits.len()], vec![0.0; logits.len()]);
    for ((share, log), &logit) in shares.iter_mut().zip(&mut logs).zip(logits) {
        let total = 1.0 + vector_exp(-logit);
        (*share, *log) = (1.0 / total, -vector_ln(total) + (logit + 700.0).min(0.0));
    }
    (shares, logs)
}

#[multiversion(targets = "simd")]
fn exponentiate(values: &mut [f64]) {
    for value in values {
        *value = vector_exp(*value);
    }
}

#[multiversion(targets = "simd")]
fn take_logs(values: &mut [f64]) {
    for value in values {
        *value = vector_ln(*value);
    }
}

#[inline]
fn by_row(a: &[f64], b: &[f64], of: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    a.iter().zip(b).map(|(&a, &b)| of(a, b)).collect()
}

fn binary(Response { values, weights, .. }: Response, logits: &[f64]) -> Derivatives {
    let (fits, logs) = probabilities(&by_row(values, logits, |value, logit| (2.0 * value - 1.0) * logit));
    let misses = by_row(&fits, weights, |fit, weight| weight * (1.0 - fit));
    Derivatives {
        log_likelihood: inner_product(&logs, weights),
        residuals: vec![by_row(values, &misses, |value, miss| (2.0 * value - 1.0) * miss)],
        curvatures: vec![elementwise(&fits, &misses)],
        ..Derivatives::default()
    }
}

/// How far a predictor moves a state's logit. Two states then differ as those of a logistic regression do.
pub(super) fn loading(state: usize, predictor: usize) -> f64 {
    contrast(state, predictor) / 2.0
}

fn multinomial_logit(Response { values, weights, .. }: Response, predictors: &[Vec<f64>]) -> Derivatives {
    let (count, rows) = (predictors.len(), values.len());
    let loadings = DMatrix::from_fn(count + 1, count, loading);
    let combine = |columns: &[Vec<f64>], factor: &dyn Fn(usize) -> f64| {
        let mut sums = vec![0.0; rows];
        (0..columns.len())
            .filter(|&own| factor(own) != 0.0)
            .for_each(|own| add_scaled(&mut sums, factor(own), &columns[own]));
        sums
    };
    let mut shares = Vec::from_iter((0..=count).map(|state| combine(predictors, &|own| loadings[(state, own)])));
    let own_logits = Vec::from_iter(values.iter().enumerate().map(|(row, &state)| shares[state as usize][row]));
    for logits in &mut shares {
        add_scaled(logits, -1.0, &own_logits);
        exponentiate(logits);
    }
    let mut totals = combine(&shares, &|_| 1.0);
    shares.iter_mut().for_each(|own| *own = by_row(own, &totals, |share, total| share / total));
    take_logs(&mut totals);
    let means = Vec::from_iter((0..count).map(|own| combine(&shares, &|state| loadings[(state, own)])));
    let residual = |own: usize| {
        elementwise(weights, &by_row(values, &means[own], |state, mean| loadings[(state as usize, own)] - mean))
    };
    let curvature = |(a, b): (usize, usize)| {
        let mut sums = combine(&shares, &|state| loadings[(state, a)] * loadings[(state, b)]);
        add_scaled(&mut sums, -1.0, &elementwise(&means[a], &means[b]));
        elementwise(&sums, weights)
    };
    Derivatives {
        log_likelihood: -inner_product(&totals, weights),
        residuals: (0..count).map(residual).collect(),
        curvatures: (0..count).flat_map(|a| (0..=a).map(move |b| (a, b))).map(curvature).collect(),
        ..Derivatives::default()
    }
}

/// The first threshold and the gaps to the others, where all states are equally likely.
fn even_steps(cuts: usize) -> impl Iterator<Item = f64> {
    let even = move |cut: usize| (cut as f64 / (cuts + 1 - cut) as f64).ln();
    (1..=cuts).map(move |cut| if cut == 1 { even(1) } else { even(cut) - even(cut - 1) })
}

/// The first extra shifts the first threshold, and each other stretches a gap.
pub(super) fn threshold_steps(extras: &[f64]) -> Vec<f64> {
    even_steps(extras.len())
        .zip(extras)
        .enumerate()
        .map(|(cut, (even, extra))| if cut == 0 { even + extra } else { even * extra.exp() })
        .collect()
}

/// P(y = k) = σ(θₖ − η) σ(η − θₖ₋₁) (1 − exp(θₖ₋₁ − θₖ)): two logistic terms, and one for the gap.
fn ordered_logit(
    Response { values, weights, tallies, .. }: Response,
    predictor: &[f64],
    extras: &[f64],
) -> Derivatives {
    let (cuts, steps) = (extras.len(), threshold_steps(extras));
    let edges = [vec![-1e3], running_sums(steps.iter().copied()), vec![1e3]].concat();
    let (under, log_under) = probabilities(&by_row(values, predictor, |state, eta| edges[state as usize + 1] - eta));
    let (over, log_over) = probabilities(&by_row(values, predictor, |state, eta| eta - edges[state as usize]));
    let [push_up, push_down] =
        [&under, &over].map(|shares| by_row(shares, weights, |share, weight| weight * (1.0 - share)));
    let (upper, lower) = (elementwise(&under, &push_up), elementwise(&over, &push_down));
    let (mut gradient, mut curvature) = (vec![0.0; cuts + 2], vec![0.0; cuts + 2]);
    for (row, state) in values.iter().map(|&state| state as usize).enumerate() {
        (gradient[state + 1], curvature[state + 1]) =
            (gradient[state + 1] + push_up[row], curvature[state + 1] + upper[row]);
        (gradient[state], curvature[state]) = (gradient[state] - push_down[row], curvature[state] + lower[row]);
    }
    // An extra moves its own threshold and all later ones.
    let (moves, from) = (
        |cut: usize| if cut == 0 { 1.0 } else { steps[cut] },
        |sums: &[f64], cut: usize| sums[cut + 1..=cuts].iter().sum::<f64>(),
    );
    let both = by_row(&upper, &lower, |upper, lower| upper + lower);
    let mixed = |cut: usize| {
        let of_row = |((&state, both), upper): ((&f64, &f64), &f64)| {
            if state > cut as f64 {
                *both
            } else if state == cut as f64 {
                *upper
            } else {
                0.0
            }
        };
        values.iter().zip(&both).zip(&upper).map(of_row).map(|curvature| -moves(cut) * curvature).collect()
    };
    let mut found = Derivatives {
        log_likelihood: inner_product(&log_under, weights) + inner_product(&log_over, weights),
        residuals: vec![by_row(&push_down, &push_up, |down, up| down - up)],
        extra_gradient: (0..cuts).map(|cut| moves(cut) * from(&gradient, cut)).collect(),
        extra_curvature: DMatrix::from_fn(cuts, cuts, |a, b| moves(a) * moves(b) * from(&curvature, a.max(b))),
        mixed: (0..cuts).map(mixed).collect(),
        curvatures: vec![both],
    };
    for (cut, weight) in
        tallies.iter().map(|&(state, weight)| (state as usize, weight)).filter(|(state, _)| (1..cuts).contains(state))
    {
        let (gap, slope) = (steps[cut], steps[cut] / steps[cut].exp_m1());
        found.log_likelihood += weight * (-(-gap).exp_m1()).ln();
        found.extra_gradient[cut] += weight * slope;
        found.extra_curvature[(cut, cut)] += weight * slope * (slope + gap);
    }
    (1..cuts).for_each(|cut| found.extra_curvature[(cut, cut)] -= found.extra_gradient[cut].min(0.0));
    found
}

pub(super) fn gamma_shape(extra: f64) -> f64 {
    (USUAL_LOG_SHAPE + extra.clamp(-12.0, 14.0)).exp()
}

fn negative_binomial(
    Response { values, weights, offsets, tallies }: Response,
    predictor: &[f64],
    extra: f64,
) -> Derivatives {
    const STEP: f64 = 0.01;
    let (shape, logs) = (gamma_shape(extra), by_row(predictor, offsets, |eta, offset| (eta + offset).min(200.0)));
    let gammas = |shape: f64| {
        tallies.iter().map(|&(count, weight)| weight * (log_rising(shape, count) - ln_gamma(count + 1.0))).sum::<f64>()
    };
    let [below, here, above] = [-STEP, 0.0, STEP].map(|step| gammas(shape * step.exp()));
    // With q = shape / (shape + mean), a count y has probability ∝ (1 − q)^y q^shape.
    let odds = Vec::from_iter(logs.iter().map(|log| shape.ln() - log));
    let (shares, log_shares) = probabilities(&odds);
    let (mut height, mut slope, mut bend) =
        (here, (above - below) / (2.0 * STEP), (above - 2.0 * here + below) / (STEP * STEP));
    let [mut residuals, mut curvatures, mut mixed] = [(); 3].map(|()| Vec::with_capacity(values.len()));
    for (row, (&count, &weight)) in values.iter().zip(weights).enumerate() {
        let (share, log) = (shares[row], log_shares[row]);
        let (rest, residual) = (1.0 - share, count * share - shape * (1.0 - share));
        height += weight * (count * (log - odds[row]) + shape * log);
        slope += weight * (shape * log - residual);
        bend += weight * (shape * (log + rest) - residual * rest);
        residuals.push(weight * residual);
        curvatures.push(weight * (count + shape) * share * rest);
        mixed.push(-weight * residual * rest);
    }
    Derivatives {
        log_likelihood: height,
        residuals: vec![residuals],
        curvatures: vec![curvatures],
        extra_gradient: vec![slope],
        extra_curvature: DMatrix::from_element(1, 1, (-bend).max(0.0)),
        mixed: vec![mixed],
    }
}

impl Link {
    /// A measurement's are for noise of variance 1.
    pub(super) fn derivatives(self, response: Response, predictors: &[Vec<f64>], extras: &[f64]) -> Derivatives {
        match self {
            Self::Logistic => binary(response, &predictors[0]),
            Self::Multinomial(_) => multinomial_logit(response, predictors),
            Self::Ordered(_) => ordered_logit(response, &predictors[0], extras),
            Self::Count => negative_binomial(response, &predictors[0], extras[0]),
            Self::Normal => {
                let residuals =
                    elementwise(response.weights, &by_row(response.values, &predictors[0], |value, mean| value - mean));
                Derivatives {
                    residuals: vec![residuals],
                    curvatures: vec![response.weights.to_vec()],
                    ..Derivatives::default()
                }
            }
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
