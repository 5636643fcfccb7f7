//! Convergence diagnostics on bare arrays: one slice of equal length for each chain.
//! They follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).

use statrs::function::erf::erf_inv;

use super::mean_and_variance;

/// Chains with a larger R-hat than this have not met.
pub(crate) const LARGEST_R_HAT: f64 = 1.05;

/// A run keeps the draws of each chain in this many consecutive batches.
pub(crate) const BATCHES_PER_CHAIN: usize = 4;

/// What is known of a Monte Carlo estimate's quality.
#[derive(Clone, Copy)]
pub(crate) struct Diagnosis {
    /// The largest standard error.
    pub error: f64,
    /// `None` if there are no chains to compare.
    pub r_hat: Option<f64>,
    /// Whether there are enough draws for those figures to mean something.
    pub is_long_enough: bool,
}

impl Diagnosis {
    /// The stopping rule of every sampler, and the verdict on merged and updated runs.
    pub fn has_converged(self, tolerance: f64) -> bool {
        self.is_long_enough && self.error <= tolerance && self.r_hat.is_none_or(|r_hat| r_hat <= LARGEST_R_HAT)
    }
}

/// The first and last halves of every chain, so that drift shows as disagreement.
fn halves(chains: &[Vec<f64>]) -> Vec<&[f64]> {
    chains.iter().flat_map(|chain| [&chain[..chain.len() / 2], &chain[chain.len() - chain.len() / 2..]]).collect()
}

/// Each chain's mean, the mean variance within chains, and the variance that includes their disagreement.
fn variances(chains: &[&[f64]]) -> (Vec<f64>, f64, f64) {
    let length = chains[0].len() as f64;
    let (means, within): (Vec<f64>, Vec<f64>) =
        chains.iter().map(|chain| mean_and_variance(chain.iter().copied())).unzip();
    let within = within.iter().sum::<f64>() / chains.len() as f64;
    let pooled = within * (length - 1.0) / length + mean_and_variance(means.iter().copied()).1;
    (means, within, pooled)
}

/// The effective sample size of the mean, by Geyer's initial monotone sequence.
pub(crate) fn effective_size(chains: &[Vec<f64>]) -> f64 {
    let chains = halves(chains);
    let length = chains[0].len();
    let draws = (length * chains.len()) as f64;
    let (means, within, pooled) = variances(&chains);
    if length < 2 || pooled <= 0.0 {
        return draws;
    }
    let correlation = |lag: usize| {
        let covariance = |(chain, mean): (&&[f64], &f64)| {
            chain.iter().zip(&chain[lag..]).map(|(a, b)| (a - mean) * (b - mean)).sum::<f64>()
        };
        match lag {
            0 => 1.0,
            _ => 1.0 - (within - chains.iter().zip(&means).map(covariance).sum::<f64>() / draws) / pooled,
        }
    };
    let (mut time, mut ceiling) = (-1.0, f64::INFINITY);
    for lag in (0..length - 1).step_by(2) {
        let (even, odd) = (correlation(lag), correlation(lag + 1));
        if even + odd <= 0.0 || (lag > 0 && lag + 4 >= length) {
            time += even.max(0.0);
            break;
        }
        ceiling = ceiling.min(even + odd);
        time += 2.0 * ceiling;
    }
    draws / f64::max(time, 1.0 / draws.log10())
}

/// The standard error of the mean of all chains. Chains that disagree raise it.
pub(crate) fn standard_error(chains: &[Vec<f64>]) -> f64 {
    let values = chains.iter().flatten().copied();
    let draws = values.clone().count() as f64;
    let (_, variance) = mean_and_variance(values);
    if chains[0].len() < 4 {
        return (variance / chains.len() as f64).sqrt();
    }
    (variance / effective_size(chains).min(draws)).sqrt()
}

/// Rank-normalised split R-hat: the larger of its values for location and for spread.
pub(crate) fn r_hat(chains: &[Vec<f64>]) -> f64 {
    let halves = halves(chains);
    let (length, values) = (halves[0].len(), halves.concat());
    if length < 2 {
        return f64::INFINITY;
    }
    let sorted = |values: &[f64]| {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        sorted
    };
    let of_ranks = |values: &[f64]| {
        let sorted = sorted(values);
        let normal_score = |value: &f64| {
            let below = sorted.partition_point(|other| other < value);
            let rank = (below + sorted.partition_point(|other| other <= value) + 1) as f64 / 2.0;
            erf_inv(2.0 * (rank - 0.375) / (sorted.len() as f64 + 0.25) - 1.0)
        };
        let scores: Vec<f64> = values.iter().map(normal_score).collect();
        let (_, within, pooled) = variances(&scores.chunks(length).collect::<Vec<_>>());
        if pooled < 1e-20 { 1.0 } else { (pooled / within).sqrt() }
    };
    let middle = sorted(&values);
    let median = (middle[(middle.len() - 1) / 2] + middle[middle.len() / 2]) / 2.0;
    of_ranks(&values).max(of_ranks(&values.iter().map(|value| (value - median).abs()).collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Four autoregressive chains from a linear congruential generator, the last shifted.
    fn chains(shift: f64) -> Vec<Vec<f64>> {
        let (mut state, mut value) = (1u64, 0.0);
        let mut next = || {
            state = state * 48_271 % 2_147_483_647;
            value = 0.7 * value + state as f64 / 2_147_483_647.0;
            value
        };
        (0..4).map(|chain| (0..200).map(|_| next() + if chain == 3 { shift } else { 0.0 }).collect()).collect()
    }

    #[test]
    fn diagnostics_equal_those_of_arviz() {
        // arviz 0.23: rhat(method="rank"), ess(method="mean") and mcse(method="mean").
        for (shift, expected) in [(0.0, [1.0050493, 138.33507, 0.035357004]), (0.5, [1.1791365, 17.162041, 0.115995])] {
            let chains = chains(shift);
            let found = [r_hat(&chains), effective_size(&chains), standard_error(&chains)];
            let is_close = |(found, expected): (&f64, f64)| (found / expected - 1.0).abs() < 1e-6;
            assert!(found.iter().zip(expected).all(is_close), "{found:?}");
        }
    }
}
