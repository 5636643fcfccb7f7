//! The ordered logit, whose extras set its thresholds.

use multiversion::multiversion;
use nalgebra::DMatrix;

use super::derivatives::{Derivatives, Detail, Response, zeros};
use crate::math::{inner_product, running_sums, sum, sum_of_logs, vector_exp};

/// The first threshold and the gaps to the others, where all states are equally likely.
pub(super) fn even_steps(cuts: usize) -> impl Iterator<Item = f64> {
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

/// For the two logistic terms of an ordered logit, σ(θₖ − η) and σ(η − θₖ₋₁): their slopes and curvatures in each row.
struct Sides {
    log_likelihood: f64,
    /// Of the first alone.
    upper: [Vec<f64>; 2],
    /// Of both, by the predictor.
    both: [Vec<f64>; 2],
}

#[multiversion(targets = "simd")]
fn sides(values: &[f64], weights: &[f64], predictor: Vec<f64>, thresholds: &[f64]) -> Sides {
    let odds = |state: usize, sign: f64| {
        thresholds.get(state).map_or(0.0, |threshold| (sign * threshold.clamp(-150.0, 150.0)).exp())
    };
    let factors =
        Vec::from_iter((0..=thresholds.len()).map(|state| [odds(state, -1.0), odds(state.wrapping_sub(1), 1.0)]));
    let ([mut pushes, mut bends, mut residuals, mut curvatures], mut totals) = (zeros(weights.len()), predictor);
    for ((up, down), &state) in pushes.iter_mut().zip(&mut residuals).zip(values) {
        [*up, *down] = factors[state as u16 as usize];
    }
    for (eta, growth) in totals.iter_mut().zip(&mut bends) {
        *eta = eta.clamp(-150.0, 150.0);
        *growth = vector_exp(*eta);
    }
    let log_growth = inner_product(&totals, weights);
    let outputs = pushes.iter_mut().zip(&mut bends).zip(residuals.iter_mut().zip(&mut curvatures));
    for ((total, weight), ((push, bend), (residual, curvature))) in totals.iter_mut().zip(weights).zip(outputs) {
        let (growth, above, below) = (*bend, 1.0 + *push * *bend, *bend + *residual);
        let both = 1.0 / (above * below);
        let (under, over) = (below * both, growth * above * both);
        let (up, down) = (weight * (1.0 - under), weight * (1.0 - over));
        (*total, *push, *bend) = (above * below, up, under * up);
        (*residual, *curvature) = (down - up, under * up + over * down);
    }
    let log_likelihood = log_growth - sum_of_logs(totals, weights);
    Sides { log_likelihood, upper: [pushes, bends], both: [residuals, curvatures] }
}

/// In each row, `at` if its state is the one below the `cut` and `beyond` if it is higher, times a factor.
#[multiversion(targets = "simd")]
fn by_side(values: &[f64], cut: f64, at: &[f64], beyond: &[f64], factor: f64) -> Vec<f64> {
    let mut chosen = vec![0.0; values.len()];
    for ((own, &state), (at, beyond)) in chosen.iter_mut().zip(values).zip(at.iter().zip(beyond)) {
        *own = factor * (if state == cut { *at } else { 0.0 } + if state > cut { *beyond } else { 0.0 });
    }
    chosen
}

/// P(y = k) = σ(θₖ − η) σ(η − θₖ₋₁) (1 − exp(θₖ₋₁ − θₖ)): two logistic terms, and one for the gap.
pub(super) fn ordered_logit(
    Response { values, weights, .. }: Response,
    predictor: Vec<f64>,
    extras: &[f64],
    detail: Detail,
) -> Derivatives {
    let (cuts, steps) = (extras.len(), threshold_steps(extras));
    let Sides { log_likelihood, upper: [pushes, bends], both: [residuals, curvatures] } =
        sides(values, weights, predictor, &running_sums(steps.iter().copied()));
    let mut found = Derivatives {
        log_likelihood,
        residuals: vec![residuals],
        curvatures: vec![curvatures],
        ..Derivatives::default()
    };
    if detail == Detail::Diagonal {
        return found;
    }
    // An extra moves its own threshold and all later ones.
    let moves = |cut: usize| if cut == 0 { 1.0 } else { steps[cut] };
    found.mixed = (0..cuts).map(|cut| by_side(values, cut as f64, &bends, &found.curvatures[0], -moves(cut))).collect();
    let mut by_state = vec![[0.0; 2]; cuts + 1];
    for (&state, (push, residual)) in values.iter().zip(pushes.iter().zip(&found.residuals[0])) {
        let own = &mut by_state[state as u16 as usize];
        *own = [own[0] + push, own[1] + residual];
    }
    let slope =
        |cut: usize| moves(cut) * (by_state[cut][0] - by_state[cut + 1..].iter().map(|own| own[1]).sum::<f64>());
    let totals = Vec::from_iter(found.mixed.iter().map(|mixed| -sum(mixed)));
    found.extra_gradient = (0..cuts).map(slope).collect();
    found.extra_curvature = DMatrix::from_fn(cuts, cuts, |a, b| moves(a.min(b)) * totals[a.max(b)]);
    found
}
