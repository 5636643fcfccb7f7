//! Bridge sampling (Meng and Wong 1996): a normalising constant from draws of the
//! posterior and of a proposal, each given as the log ratio of the two densities.

use crate::math::{logistic, mean_and_variance, standard_error};

/// The log constant and its standard error (Frühwirth-Schnatter 2004).
pub(super) fn bridge_estimate(chains: &[Vec<f64>], proposed: &[f64]) -> (f64, f64) {
    let mut sorted = chains.concat();
    let middle = sorted.len() / 2;
    let mut log_constant = *sorted.select_nth_unstable_by(middle, f64::total_cmp).1;
    let from_proposal = |at: f64| mean_and_variance(proposed.iter().map(move |ratio| logistic(ratio - at)));
    let from_posterior = |at: f64| sorted.iter().map(|ratio| logistic(at - ratio)).sum::<f64>() / sorted.len() as f64;
    for _ in 0..100 {
        let step = (from_proposal(log_constant).0.max(1e-12) / from_posterior(log_constant)).ln();
        log_constant += step;
        if step.abs() < 1e-4 {
            break;
        }
    }
    let terms = |chain: &Vec<f64>| chain.iter().map(|ratio| logistic(log_constant - ratio)).collect();
    let series: Vec<Vec<f64>> = chains.iter().map(terms).collect();
    let (mean, variance) = from_proposal(log_constant);
    let relative = variance / proposed.len() as f64 / mean.max(1e-12).powi(2)
        + (standard_error(&series) / from_posterior(log_constant)).powi(2);
    (log_constant, if mean > 1e-12 { relative.sqrt() } else { 10.0 })
}

#[cfg(test)]
mod tests {
    use rand_distr::{Distribution, Normal};

    use super::*;
    use crate::math::stream;

    #[test]
    fn it_finds_the_constant_of_a_gaussian() {
        let mut random = stream(1, "test", 0);
        let ratio = |x: f64| -x * x / 2.0 + (x - 0.5).powi(2) / 8.0 + (8.0 * std::f64::consts::PI).sqrt().ln();
        let mut ratios = |mean, sd| {
            Normal::new(mean, sd).unwrap().sample_iter(&mut random).take(20_000).map(ratio).collect::<Vec<_>>()
        };
        let (estimate, error) = bridge_estimate(&[ratios(0.0, 1.0)], &ratios(0.5, 2.0));
        assert!(error < 0.01 && (estimate - std::f64::consts::TAU.sqrt().ln()).abs() < 3.0 * error);
    }
}
