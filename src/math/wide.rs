//! Numbers with a 64-bit exponent. Graph weights span millions of nats, and sums
//! of logarithms would cost an `exp` each and lose digits.

use std::f64::consts::LN_2;
use std::ops::{Add, AddAssign, Mul};

/// `mantissa × 2^exponent`. Arithmetic leaves the mantissa unnormalised, so call
/// [`Wide::normalised`] before storing the result of a long chain of operations.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wide {
    pub mantissa: f64,
    pub exponent: i64,
}

/// 2^`exponent`, flushed to zero below the normal range and capped above it.
#[inline(always)]
fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023).clamp(0, 2046) as u64) << 52)
}

impl Wide {
    /// Its exponent is so low that it never wins an addition, yet a hundred may be multiplied.
    pub const ZERO: Self = Self { mantissa: 0.0, exponent: -(1 << 55) };
    pub const ONE: Self = Self { mantissa: 1.0, exponent: 0 };

    pub fn from_log(log: f64) -> Self {
        if log == f64::NEG_INFINITY {
            return Self::ZERO;
        }
        let exponent = (log / LN_2).floor();
        Self { mantissa: exponent.mul_add(-LN_2, log).exp(), exponent: exponent as i64 }
    }

    pub fn log(self) -> f64 {
        self.mantissa.ln() + self.exponent as f64 * LN_2
    }

    #[inline(always)]
    pub fn to_f64(self) -> f64 {
        self.mantissa * power_of_two(self.exponent)
    }

    #[inline(always)]
    fn mantissa_at(self, exponent: i64) -> f64 {
        self.mantissa * power_of_two(self.exponent - exponent)
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.mantissa == 0.0
    }

    /// `self / other` as an ordinary number.
    #[inline(always)]
    pub fn ratio(self, other: Self) -> f64 {
        self.mantissa / other.mantissa * power_of_two(self.exponent - other.exponent)
    }

    #[inline(always)]
    pub fn reciprocal(self) -> Self {
        Self { mantissa: 1.0 / self.mantissa, exponent: -self.exponent }
    }

    #[inline(always)]
    pub fn scaled(self, factor: f64) -> Self {
        Self { mantissa: self.mantissa * factor, exponent: self.exponent }
    }

    /// The same number with an exponent that is a multiple of 64.
    pub fn coarse(self) -> Self {
        Self { mantissa: self.mantissa * power_of_two(self.exponent & 63), exponent: self.exponent & !63 }
    }

    /// The same number with its mantissa in [1, 2); zero if it is not positive.
    #[inline(always)]
    pub fn normalised(self) -> Self {
        if self.mantissa < f64::MIN_POSITIVE {
            return Self::ZERO;
        }
        let shift = (self.mantissa.to_bits() >> 52) as i64 - 1023;
        Self { mantissa: self.mantissa * power_of_two(-shift), exponent: self.exponent + shift }
    }
}

impl Add for Wide {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        Self { mantissa: self.mantissa_at(exponent) + other.mantissa_at(exponent), exponent }
    }
}

impl AddAssign for Wide {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul for Wide {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self { mantissa: self.mantissa * other.mantissa, exponent: self.exponent + other.exponent }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_and_products_hold_far_below_the_range_of_f64() {
        let tiny = Wide::from_log(-50_000.0);
        let total = (tiny + Wide::ZERO + tiny.scaled(2.0)) * Wide::from_log(49_999.0);
        assert!((total.normalised().to_f64() - 3.0 / 1f64.exp()).abs() < 1e-10);
        assert_eq!((tiny * Wide::ZERO + tiny).ratio(tiny), 1.0);
    }
}
