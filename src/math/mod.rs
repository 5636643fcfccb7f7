//! Arithmetic that cannot underflow, seeded random streams, and convergence diagnostics.

mod assignment;
mod cholesky;
mod cross_products;
mod diagnostics;
mod random;
mod rising;
mod tally;
mod vector;
mod wide;

pub(crate) use assignment::{best_assignment, log_permanent};
pub(crate) use cholesky::{cholesky, inverse_factor, whitened};
pub(crate) use cross_products::cross_products;
pub(crate) use diagnostics::{BATCHES_PER_CHAIN, Diagnosis, LARGEST_R_HAT, effective_size, r_hat, standard_error};
pub(crate) use random::{Random, dirichlet, log_gamma_draw, multinomial, pick, stratified, stream, thin};
pub(crate) use rising::{Rising, log_rising, trigamma};
pub(crate) use tally::tally;
pub(crate) use vector::{
    add_scaled, combination, elementwise, inner_product, inner_products, normal_below, normal_quantile, sum,
    sum_of_logs, take_logs, vector_exp,
};
pub(crate) use wide::Wide;

/// `ln Σ exp(x)`, which is −∞ for no terms.
pub(crate) fn log_sum_exp(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    if !largest.is_finite() {
        return largest;
    }
    largest + terms.map(|term| (term - largest).exp()).sum::<f64>().ln()
}

/// The sum of the logs of positive numbers, with few calls to the logarithm.
pub(crate) fn log_product(factors: impl Iterator<Item = f64>) -> f64 {
    let (log, product) = factors.fold((0.0, 1.0), |(log, product): (f64, f64), factor| match product * factor {
        product @ 1e-100..1e100 => (log, product),
        _ => (log + product.ln() + factor.ln(), 1.0),
    });
    log + product.ln()
}

/// Scales weights to a total of 1, unless they are all 0.
pub(crate) fn normalise(weights: &mut [f64]) {
    let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    weights.iter_mut().for_each(|weight| *weight /= total);
}

/// Turns log weights into probabilities, and returns the log of their total.
pub(crate) fn normalise_logs(weights: &mut [f64]) -> f64 {
    let total = log_sum_exp(weights.iter().copied());
    weights.iter_mut().for_each(|weight| *weight = (*weight - total).exp());
    total
}

pub(crate) fn logistic(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The sum up to and including each value.
pub(crate) fn running_sums<T: num_traits::Zero + Copy>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    values.into_iter().scan(T::zero(), |sum, value| Some(std::mem::replace(sum, *sum + value) + value)).collect()
}

/// The SplitMix64 finaliser. Sums of mixed values make hashes that ignore order.
pub(crate) fn mix(value: u64) -> u64 {
    let mut bits = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub(crate) fn bits<T: num_traits::PrimInt>(mut mask: T) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lowest = (!mask.is_zero()).then(|| mask.trailing_zeros() as usize)?;
        mask = mask & (mask - T::one());
        Some(lowest)
    })
}

/// The mean and the unbiased variance.
pub(crate) fn mean_and_variance(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let (count, sum) = values.clone().fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    let mean = sum / count;
    (mean, values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0f64).max(1.0))
}

/// The position of the largest value, the first of equals.
pub(crate) fn argmax(values: impl IntoIterator<Item = f64>) -> usize {
    let mut best = (0, f64::NEG_INFINITY);
    for (index, value) in values.into_iter().enumerate() {
        if value > best.1 {
            best = (index, value);
        }
    }
    best.0
}
