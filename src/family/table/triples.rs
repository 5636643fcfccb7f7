//! An exhaustive screen for three variables that are tied as a whole, though at most one pair of them is related.
//!
//! Unlike a parity, the mean product of three centred bits shows such a tie however lopsided they are. It follows from
//! the pairs' counts and one population count.

use multiversion::multiversion;
use rayon::prelude::*;

use crate::graph::NodeSet;
use crate::monitor::Clock;

/// In standard errors: a pair that a search would link, and a triple that chance gives once in 30 million.
const RELATED: f64 = 5.0;
const CONVINCING: f64 = 5.5;
/// This many rows are taken from a triple's excess, since a few coincidences of rare states prove nothing.
const COINCIDENCES: f64 = 2.0;

#[derive(Clone, Copy)]
struct Pair {
    /// The rows in which both bits are set.
    both: f32,
    /// The variance of their centred product, over what it would be if they were independent.
    inflation: f32,
    is_related: bool,
}

struct Bits<'a> {
    words: &'a [&'a [u64]],
    rows: f64,
    means: Vec<f64>,
    pairs: Vec<Vec<Pair>>,
}

#[inline(always)]
fn count_both(a: &[u64], b: &[u64]) -> f64 {
    let mut count = 0;
    for (a, b) in a.iter().zip(b) {
        count += u64::from((a & b).count_ones());
    }
    count as f64
}

#[multiversion(targets = "simd")]
fn pairs_of(words: &[&[u64]], means: &[f64], rows: f64, own: usize) -> Vec<Pair> {
    let mut pairs = Vec::with_capacity(words.len());
    for (other, &b) in words.iter().zip(means) {
        let (both, a) = (count_both(words[own], other), means[own]);
        let (covariance, variances) = (both / rows - a * b, (a * (1.0 - a) * b * (1.0 - b)).max(1e-30));
        let inflation = 1.0 + covariance * ((1.0 - 2.0 * a) * (1.0 - 2.0 * b) - covariance) / variances;
        let is_related = rows * covariance * covariance > RELATED * RELATED * variances;
        pairs.push(Pair { both: both as f32, inflation: inflation.max(0.1) as f32, is_related });
    }
    pairs
}

/// Those whose first bit is `a`, each with its excess in standard errors.
#[multiversion(targets = "simd")]
fn triples_from(bits: &Bits, a: usize) -> Vec<(f64, [usize; 3])> {
    let (Bits { words, rows, means, pairs }, mut finds) = (bits, Vec::new());
    for b in a + 1..words.len() {
        let (ab, both) = (pairs[a][b], Vec::from_iter(words[a].iter().zip(words[b]).map(|(a, b)| a & b)));
        let (p, q) = (means[a], means[b]);
        let spread = rows * p * (1.0 - p) * q * (1.0 - q) * f64::from(ab.inflation);
        for (c, (ac, bc)) in pairs[a].iter().zip(&pairs[b]).enumerate().skip(b + 1) {
            let r = means[c];
            let expected =
                r * (f64::from(ab.both) - 2.0 * rows * p * q) + q * f64::from(ac.both) + p * f64::from(bc.both);
            let excess = ((count_both(&both, words[c]) - expected).abs() - COINCIDENCES).max(0.0);
            let variance = spread * r * (1.0 - r) * f64::from(ac.inflation * bc.inflation);
            if excess * excess > CONVINCING * CONVINCING * variance
                && [ab, *ac, *bc].iter().filter(|pair| pair.is_related).count() < 2
            {
                finds.push((excess / variance.sqrt(), [a, b, c]));
            }
        }
    }
    finds
}

/// The tied triples among variables whose bits in this many `rows` are given, each with its strength.
pub(super) fn tied_triples(words: &[&[u64]], rows: usize, most_each: usize, clock: Clock) -> Vec<(f64, NodeSet)> {
    let rows = rows as f64;
    let means = Vec::from_iter(words.iter().map(|own| count_both(own, own) / rows));
    let pairs = (0..words.len()).into_par_iter().map(|own| pairs_of(words, &means, rows, own)).collect();
    let bits = Bits { words, rows, means, pairs };
    let strongest = |first: usize| {
        let mut finds = if clock.expired() { Vec::new() } else { triples_from(&bits, first) };
        finds.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        finds.into_iter().take(most_each).map(|(excess, set)| (excess, NodeSet::from_iter(set)))
    };
    (0..words.len()).into_par_iter().with_max_len(1).flat_map_iter(strongest).collect()
}
