//! The log rising factorial lnΓ(a + n) − lnΓ(a), of which every Dirichlet score is a sum.

use statrs::function::gamma::ln_gamma;

/// From here on, two terms of Stirling's series are exact to rounding.
const STIRLING_FROM: usize = 1024;

fn stirling(x: f64) -> f64 {
    const HALF_LOG_TWO_PI: f64 = 0.918_938_533_204_672_8;
    let inverse = 1.0 / x;
    (x - 0.5) * x.ln() - x + HALF_LOG_TWO_PI + inverse * (1.0 / 12.0 - inverse * inverse / 360.0)
}

/// lnΓ(a + n) − lnΓ(a); −∞ if a cell whose prior count is zero has been seen.
pub(crate) fn log_rising(prior_count: f64, count: u64) -> f64 {
    match count {
        0 => 0.0,
        _ if prior_count == 0.0 => f64::NEG_INFINITY,
        1..=6 => (0..count).map(|step| prior_count + step as f64).product::<f64>().ln(),
        _ => ln_gamma(prior_count + count as f64) - ln_gamma(prior_count),
    }
}

/// [`log_rising`] for one prior count, tabulated.
pub(crate) struct Rising {
    prior_count: f64,
    log_gamma: f64,
    table: Box<[f64; STIRLING_FROM]>,
}

impl Rising {
    pub fn new(prior_count: f64) -> Self {
        let mut table = Box::new([0.0; STIRLING_FROM]);
        let (mut sum, mut lost) = (0.0, 0.0);
        for count in 1..STIRLING_FROM {
            let term = (prior_count + (count - 1) as f64).ln() - lost;
            let next = sum + term;
            lost = (next - sum) - term;
            sum = next;
            table[count] = sum;
        }
        Self { prior_count, log_gamma: ln_gamma(prior_count), table }
    }

    #[inline(always)]
    pub fn at(&self, count: u64) -> f64 {
        match self.table.get(count as usize) {
            Some(&value) => value,
            None => self.beyond_table(count),
        }
    }

    #[inline(never)]
    fn beyond_table(&self, count: u64) -> f64 {
        stirling(self.prior_count + count as f64) - self.log_gamma
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_agree_with_a_plain_sum_of_logs() {
        for prior_count in [1e-12, 0.125, 1.0, 37.5] {
            let table = Rising::new(prior_count);
            for count in [0, 1, 6, 7, 1023, 1024, 50_000] {
                let plain: f64 = (0..count).map(|step| (prior_count + step as f64).ln()).sum();
                let slack = 1e-11 * plain.abs().max(1.0);
                assert!((table.at(count) - plain).abs() < slack);
                assert!((log_rising(prior_count, count) - plain).abs() < slack);
            }
        }
    }
}
