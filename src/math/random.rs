//! Seeded random streams, and the draws that several samplers share.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, Distribution, Exp1, Gamma};

use super::{normalise, running_sums};

pub(crate) type Random = rand::rngs::ChaCha8Rng;

/// An independent stream for one unit of work, so that results do not depend on threads.
pub(crate) fn stream(seed: u64, purpose: &str, index: u64) -> Random {
    let mut random = Random::seed_from_u64(purpose.bytes().fold(seed, |hash, byte| super::mix(hash ^ u64::from(byte))));
    random.set_stream(index);
    random
}

/// Draws an index in proportion to weights that add up to `total`.
#[inline]
pub(crate) fn pick(random: &mut Random, total: f64, weights: impl IntoIterator<Item = f64>) -> usize {
    let mut left = random.random::<f64>() * total;
    let mut last_possible = 0;
    for (index, weight) in weights.into_iter().enumerate() {
        if weight > 0.0 {
            last_possible = index;
            left -= weight;
            if left < 0.0 {
                break;
            }
        }
    }
    last_possible
}

/// The log of a Gamma variate. Small shapes underflow unless drawn in logs.
pub(crate) fn log_gamma_draw(random: &mut Random, shape: f64) -> f64 {
    if shape <= 0.0 {
        return f64::NEG_INFINITY;
    }
    if shape >= 1.0 {
        return gamma_draw(random, shape).ln();
    }
    let exponential: f64 = Exp1.sample(random);
    gamma_draw(random, shape + 1.0).ln() - exponential / shape
}

fn gamma_draw(random: &mut Random, shape: f64) -> f64 {
    Gamma::new(shape, 1.0).expect("shapes are positive and finite").sample(random)
}

/// Replaces Dirichlet counts by a draw. Only a count of zero gives a probability of zero.
pub(crate) fn dirichlet(random: &mut Random, counts: &mut [f64]) {
    /// Small enough not to matter, and large enough to be multiplied a few times.
    const LEAST_LOG: f64 = -200.0;
    if counts.iter().all(|&count| count >= 1.0) {
        counts.iter_mut().for_each(|count| *count = gamma_draw(random, *count));
    } else {
        counts.iter_mut().for_each(|count| *count = log_gamma_draw(random, *count));
        let largest = counts.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        for log in counts.iter_mut() {
            *log = if log.is_finite() { (*log - largest).max(LEAST_LOG).exp() } else { 0.0 };
        }
    }
    normalise(counts);
}

/// Shares `trials` among outcomes in proportion to `weights`, at a cost that ignores `trials`.
pub(crate) fn multinomial(random: &mut Random, trials: u64, weights: &[f64], shares: &mut [u64]) {
    shares.fill(0);
    if trials == 1 {
        shares[pick(random, weights.iter().sum(), weights.iter().copied())] = 1;
        return;
    }
    // Sums from the end, since subtracting from the total would lose the small weights.
    let mut tails: smallvec::SmallVec<[f64; 16]> = weights.into();
    for index in (1..tails.len()).rev() {
        tails[index - 1] += tails[index];
    }
    let mut left = trials;
    for ((share, weight), tail) in shares.iter_mut().zip(weights).zip(tails) {
        if left > 0 && *weight > 0.0 {
            *share = Binomial::new(left, (weight / tail).min(1.0)).expect("a probability").sample(random);
            left -= *share;
        }
    }
}

/// A Latin hypercube: for each of the `nodes`, one level in each of `count` equal strata.
pub(crate) fn stratified(
    size: usize,
    nodes: impl Iterator<Item = usize>,
    count: usize,
    random: &mut Random,
) -> Vec<Vec<f64>> {
    let mut levels = vec![Vec::new(); size];
    for node in nodes {
        levels[node] = (0..count).map(|stratum| (stratum as f64 + random.random::<f64>()) / count as f64).collect();
        levels[node].shuffle(random);
    }
    levels
}

/// Keeps at most `most` of the weighted items, without bias: heavy ones keep their
/// weights and the rest are sampled systematically (Fearnhead and Clifford 2003).
pub(crate) fn thin(random: &mut Random, weights: &[f64], most: usize) -> Vec<(usize, f64)> {
    let items = weights.iter().copied().enumerate().filter(|&(_, weight)| weight > 0.0);
    if weights.len() <= most {
        return items.collect();
    }
    let mut sorted = weights.to_vec();
    sorted.sort_by(f64::total_cmp);
    let light_totals = running_sums(sorted.iter().copied());
    let step_with = |heavy: usize| light_totals[sorted.len() - 1 - heavy] / (most - heavy) as f64;
    let heavy = (0..most).find(|&heavy| sorted[sorted.len() - 1 - heavy] <= step_with(heavy)).unwrap_or(most - 1);
    let step = step_with(heavy);
    let mut left = random.random::<f64>() * step;
    let mut kept = Vec::new();
    for (index, weight) in items {
        if weight > step {
            kept.push((index, weight));
            continue;
        }
        left -= weight;
        if left < 0.0 {
            left += step;
            kept.push((index, step));
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dirichlet_draws_with_tiny_counts_have_the_right_mean() {
        let mut random = stream(1, "test", 0);
        let mut total = 0.0;
        for _ in 0..20_000 {
            let mut row = [0.001, 0.003, 0.0];
            dirichlet(&mut random, &mut row);
            assert!(row[0] > 0.0 && row[2] == 0.0);
            total += row[0];
        }
        assert!((total / 20_000.0 - 0.25).abs() < 0.01);
    }

    #[test]
    fn thinning_keeps_heavy_items_and_the_total() {
        let mut weights = vec![0.001; 400];
        weights.insert(7, 0.6);
        let kept = thin(&mut stream(1, "test", 0), &weights, 21);
        assert_eq!(kept.len(), 21);
        assert!(kept.contains(&(7, 0.6)));
        assert!((kept.iter().map(|item| item.1).sum::<f64>() - 1.0).abs() < 1e-9);
    }
}
