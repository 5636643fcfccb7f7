//! The log rising factorial lnΓ(a + n) − lnΓ(a), of which every Dirichlet score is a sum.

use std::sync::OnceLock;

use statrs::function::gamma::ln_gamma;

/// From here on, two terms of Stirling's series are exact to rounding.
const STIRLING_FROM: usize = 1024;
/// The length of the second table, which is made only if large counts are looked up in bulk.
const LONG_TABLE: usize = 8192;

fn stirling(x: f64) -> f64 {
    const HALF_LOG_TWO_PI: f64 = 0.918_938_533_204_672_8;
    let inverse = 1.0 / x;
    (x - 0.5) * x.ln() - x + HALF_LOG_TWO_PI + inverse * (1.0 / 12.0 - inverse * inverse / 360.0)
}

/// lnΓ(a + n) − lnΓ(a); −∞ if a cell whose prior count is zero has been seen.
pub(crate) fn log_rising(prior_count: f64, count: f64) -> f64 {
    match (prior_count, count) {
        (_, 0.0) => 0.0,
        (0.0, _) => f64::NEG_INFINITY,
        _ => ln_gamma(prior_count + count) - ln_gamma(prior_count),
    }
}

/// The second derivative of lnΓ, by its recurrence and then its asymptotic series.
pub(crate) fn trigamma(x: f64) -> f64 {
    if x < 12.0 {
        return trigamma(x + 1.0) + 1.0 / (x * x);
    }
    let square = 1.0 / (x * x);
    0.5 * square
        + [1.0, 1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0].iter().rfold(0.0, |sum, term| sum * square + term) / x
}

/// [`log_rising`] for one prior count, tabulated. Counts may be those of several `copies` of a table.
#[derive(Clone)]
pub(crate) struct Rising {
    pub prior_count: f64,
    unit: f64,
    log_gamma: f64,
    table: Box<[f64; STIRLING_FROM]>,
    long_table: OnceLock<Vec<f64>>,
}

impl Rising {
    pub fn new(prior_count: f64, copies: usize) -> Self {
        let (mut table, unit) = (Box::new([0.0; STIRLING_FROM]), 1.0 / copies as f64);
        for first in 0..copies {
            let (mut sum, mut lost) = (log_rising(prior_count, first as f64 * unit), 0.0);
            for count in (first..STIRLING_FROM).step_by(copies) {
                table[count] = sum;
                let term = (prior_count + count as f64 * unit).ln() - lost;
                sum += term;
                lost = (sum - table[count]) - term;
            }
        }
        Self { prior_count, unit, log_gamma: ln_gamma(prior_count), table, long_table: OnceLock::new() }
    }

    /// The values from 0 to at least `count`, if there are not too many.
    #[inline]
    pub fn table_to(&self, count: u64) -> Option<&[f64]> {
        match usize::try_from(count).ok()? {
            ..STIRLING_FROM => Some(self.table.as_slice()),
            STIRLING_FROM..LONG_TABLE => {
                Some(self.long_table.get_or_init(|| (0..LONG_TABLE as u64).map(|count| self.at(count)).collect()))
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub fn at(&self, count: u64) -> f64 {
        if let Some(&value) = self.table.get(count as usize) { value } else { self.beyond_table(count) }
    }

    #[inline(never)]
    fn beyond_table(&self, count: u64) -> f64 {
        stirling(self.prior_count + count as f64 * self.unit) - self.log_gamma
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_agree_with_a_plain_sum_of_logs() {
        for prior_count in [1e-12, 0.125, 1.0, 37.5] {
            let table = Rising::new(prior_count, 1);
            for count in [0, 1, 6, 7, 1023, 1024, 50_000] {
                let plain: f64 = (0..count).map(|step| (prior_count + step as f64).ln()).sum();
                let slack = 1e-11 * plain.abs().max(1.0);
                assert!((table.at(count) - plain).abs() < slack);
                assert!((log_rising(prior_count, count as f64) - plain).abs() < slack);
                assert!((Rising::new(prior_count, 8).at(8 * count) - plain).abs() < slack);
            }
        }
    }
}
