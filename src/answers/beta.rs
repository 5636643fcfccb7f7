//! Tails and densities of the Beta distribution. The continued fraction runs until it
//! converges, which for shapes in the hundreds of thousands takes more steps than statrs allows.

use statrs::function::beta::ln_beta;

pub(super) fn density(a: f64, b: f64, x: f64) -> f64 {
    let power = |shape: f64, log: f64| if shape == 1.0 { 0.0 } else { (shape - 1.0) * log };
    (power(a, x.ln()) + power(b, (-x).ln_1p()) - ln_beta(a, b)).exp()
}

/// P(X ≤ x) and P(X > x), the smaller of them to full relative precision.
pub(super) fn tails(a: f64, b: f64, x: f64) -> (f64, f64) {
    if x <= 0.0 || x >= 1.0 {
        return if x <= 0.0 { (0.0, 1.0) } else { (1.0, 0.0) };
    }
    let front = (a * x.ln() + b * (-x).ln_1p() - ln_beta(a, b)).exp();
    if x < (a + 1.0) / (a + b + 2.0) {
        let below = front * fraction(a, b, x) / a;
        (below, 1.0 - below)
    } else {
        let above = front * fraction(b, a, 1.0 - x) / b;
        (1.0 - above, above)
    }
}

/// 1 / (1 + d₁ / (1 + d₂ / …)) of DLMF 8.17.22, by Lentz's method.
fn fraction(a: f64, b: f64, x: f64) -> f64 {
    let nonzero = |value: f64| if value.abs() < 1e-300 { 1e-300 } else { value };
    let (mut value, mut upper, mut lower) = (1.0, 1.0, 0.0);
    for step in 1..10_000_000u32 {
        let (k, m) = (f64::from(step), f64::from(step / 2));
        let term = x * if step % 2 == 0 { m * (b - m) } else { -(a + m) * (a + b + m) } / ((a + k - 1.0) * (a + k));
        (upper, lower) = (nonzero(1.0 + term / upper), 1.0 / nonzero(1.0 + term * lower));
        value *= upper * lower;
        if (upper * lower - 1.0).abs() < 1e-15 && step % 2 == 1 {
            break;
        }
    }
    1.0 / value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_match_closed_forms_and_symmetry() {
        assert!((tails(3.0, 1.0, 0.4).0 - 0.064).abs() < 1e-13);
        assert!((tails(0.5, 0.5, 0.25).0 - 1.0 / 3.0).abs() < 1e-13);
        assert!((tails(1.0, 500.0, 0.5).1 / 0.5f64.powi(500) - 1.0).abs() < 1e-10);
        assert!((tails(3e6, 3e6, 0.5).0 - 0.5).abs() < 1e-7);
    }
}
