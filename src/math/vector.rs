//! Arithmetic on long columns. The order of operations never depends on the target, so every processor gives the same bits.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use multiversion::multiversion;
use statrs::function::erf::{erfc, erfc_inv};

use super::dot;

pub(super) const LANES: usize = 8;
/// Adding this leaves a small number's nearest integer in the lowest bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// Its even and odd terms are summed apart, which halves the wait for each step's result.
#[inline(always)]
fn polynomial<const TERMS: usize>(coefficients: [f64; TERMS], x: f64) -> f64 {
    let (square, mut even, mut odd) = (x * x, coefficients[TERMS - 2], coefficients[TERMS - 1]);
    for pair in (0..TERMS / 2 - 1).rev() {
        (even, odd) = (even.mul_add(square, coefficients[2 * pair]), odd.mul_add(square, coefficients[2 * pair + 1]));
    }
    odd.mul_add(x, even)
}

/// e^x to 1e-13, for x clamped to ±700. Unlike the system's, it vectorises.
#[inline(always)]
pub(crate) fn vector_exp(x: f64) -> f64 {
    let x = x.clamp(-700.0, 700.0);
    let shifted = x * LOG2_E + ROUNDER;
    let rest = x - (shifted - ROUNDER) * LN_2;
    const INVERSE_FACTORIALS: [f64; 12] = {
        let (mut terms, mut order) = ([1.0; 12], 1);
        while order < 12 {
            terms[order] = terms[order - 1] / order as f64;
            order += 1;
        }
        terms
    };
    polynomial(INVERSE_FACTORIALS, rest) * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// ln x to 1e-13, for a positive normal x.
#[inline(always)]
fn vector_ln(x: f64) -> f64 {
    let exponent = (x * SQRT_2).to_bits() >> 52;
    let mantissa = x * f64::from_bits((2046 - exponent) << 52);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series =
        polynomial([2.0, 2.0 / 3.0, 0.4, 2.0 / 7.0, 2.0 / 9.0, 2.0 / 11.0, 2.0 / 13.0, 2.0 / 15.0], ratio * ratio);
    ratio * series + (f64::from_bits(ROUNDER.to_bits() + exponent) - ROUNDER - 1023.0) * LN_2
}

/// Plain loops throughout, since a closure that is not inlined would lose the caller's vector instructions.
#[inline(always)]
pub(super) fn accumulate(sums: [f64; LANES], a: &[f64; LANES], b: &[f64; LANES]) -> [f64; LANES] {
    let mut next = [0.0; LANES];
    for lane in 0..LANES {
        next[lane] = a[lane].mul_add(b[lane], sums[lane]);
    }
    next
}

#[inline(always)]
pub(super) fn total([a, b, c, d, e, f, g, h]: [f64; LANES]) -> f64 {
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

/// The inner products of one column with four.
#[inline(always)]
fn four_dots(left: &[f64], [first, second, third, fourth]: [&[f64]; 4]) -> [f64; 4] {
    let (rows, [mut a, mut b, mut c, mut d]) = (left.len(), [[0.0; LANES]; 4]);
    let (first, second, third, fourth) = (&first[..rows], &second[..rows], &third[..rows], &fourth[..rows]);
    for (index, own) in left.as_chunks().0.iter().enumerate() {
        (a, b) = (accumulate(a, own, &first.as_chunks().0[index]), accumulate(b, own, &second.as_chunks().0[index]));
        (c, d) = (accumulate(c, own, &third.as_chunks().0[index]), accumulate(d, own, &fourth.as_chunks().0[index]));
    }
    // Kept from the optimiser, which would otherwise vectorise across the four instead of along them.
    let [a, b, c, d] = std::hint::black_box([a, b, c, d]);
    let mut sums = [total(a), total(b), total(c), total(d)];
    for row in rows - rows % LANES..rows {
        let own = left[row];
        sums = [
            own.mul_add(first[row], sums[0]),
            own.mul_add(second[row], sums[1]),
            own.mul_add(third[row], sums[2]),
            own.mul_add(fourth[row], sums[3]),
        ];
    }
    sums
}

/// The inner product of `left` with each of the `columns`.
#[multiversion(targets = "simd")]
pub(crate) fn inner_products(left: &[f64], columns: &[&[f64]]) -> Vec<f64> {
    let ((fours, rest), mut products) = (columns.as_chunks::<4>(), Vec::with_capacity(columns.len()));
    for &four in fours {
        products.extend(four_dots(left, four));
    }
    match *rest {
        [only] => products.push(inner_product(left, only)),
        [first, second, ..] => {
            products.extend(&four_dots(left, [first, second, rest[rest.len() - 1], first])[..rest.len()])
        }
        [] => {}
    }
    products
}

#[multiversion(targets = "simd")]
pub(crate) fn inner_product(a: &[f64], b: &[f64]) -> f64 {
    let ((chunks, rest), [mut even, mut odd]) = (a.as_chunks::<LANES>(), [[0.0; LANES]; 2]);
    for (own, other) in chunks.iter().zip(b.as_chunks().0) {
        (even, odd) = (odd, accumulate(even, own, other));
    }
    let [even, odd] = std::hint::black_box([even, odd]);
    total(even) + total(odd) + dot(rest, &b[LANES * chunks.len()..])
}

#[multiversion(targets = "simd")]
pub(crate) fn sum(column: &[f64]) -> f64 {
    let ((chunks, rest), mut sums) = (column.as_chunks(), [0.0; LANES]);
    for own in chunks {
        sums = accumulate(sums, own, &[1.0; LANES]);
    }
    total(sums) + rest.iter().sum::<f64>()
}

#[multiversion(targets = "simd")]
pub(crate) fn take_logs(values: &mut [f64]) {
    for value in values {
        *value = vector_ln(*value);
    }
}

/// The weighted sum of the logs of positive normal numbers. A run of them that weigh the same needs only one logarithm.
#[multiversion(targets = "simd")]
pub(crate) fn sum_of_logs(mut factors: Vec<f64>, weights: &[f64]) -> f64 {
    const RUN: usize = 512;
    const FRACTION: u64 = (1 << 52) - 1;
    let mut found = 0.0;
    for (factors, weights) in factors.chunks_mut(RUN).zip(weights.chunks(RUN)) {
        let mut differences = 0;
        for weight in weights {
            differences |= weight.to_bits() ^ weights[0].to_bits();
        }
        let even = if differences == 0 { factors.len() / LANES * LANES } else { 0 };
        let (mut mantissas, mut exponents) = ([1.0; LANES], [0; LANES]);
        for own in factors[..even].as_chunks::<LANES>().0 {
            for lane in 0..LANES {
                mantissas[lane] *= f64::from_bits(own[lane].to_bits() & FRACTION | 1f64.to_bits());
                exponents[lane] += own[lane].to_bits() >> 52;
            }
        }
        let (mantissas, exponents) = std::hint::black_box((mantissas, exponents));
        let twos = exponents.iter().sum::<u64>() as f64 - 1023.0 * even as f64;
        take_logs(&mut factors[even..]);
        found += weights[0] * (vector_ln(mantissas.iter().product()) + twos * LN_2)
            + inner_product(&factors[even..], &weights[even..]);
    }
    found
}

/// The sum of the `columns`, each times its factor.
#[multiversion(targets = "simd")]
pub(crate) fn combination(columns: &[&[f64]], factors: &[f64], rows: usize) -> Vec<f64> {
    const CHUNK: usize = 4 * LANES;
    let mut sums = Vec::with_capacity(rows);
    for first in (0..rows / CHUNK).map(|chunk| chunk * CHUNK) {
        let [mut a, mut b, mut c, mut d] = [[0.0; LANES]; 4];
        for (column, &factor) in columns.iter().zip(factors) {
            let (column, factor) = (column[first..first + CHUNK].as_chunks().0, [factor; LANES]);
            (a, b) = (accumulate(a, &column[0], &factor), accumulate(b, &column[1], &factor));
            (c, d) = (accumulate(c, &column[2], &factor), accumulate(d, &column[3], &factor));
        }
        sums.extend_from_slice(std::hint::black_box([a, b, c, d]).as_flattened());
    }
    sums.resize(rows, 0.0);
    for (column, factor) in columns.iter().zip(factors) {
        for row in rows - rows % CHUNK..rows {
            sums[row] = column[row].mul_add(*factor, sums[row]);
        }
    }
    sums
}

#[multiversion(targets = "simd")]
pub(crate) fn add_scaled(sums: &mut [f64], factor: f64, column: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(column) {
        *sum += factor * value;
    }
}

#[multiversion(targets = "simd")]
pub(crate) fn elementwise(a: &[f64], b: &[f64]) -> Vec<f64> {
    let mut products = vec![0.0; a.len()];
    for ((product, a), b) in products.iter_mut().zip(a).zip(b) {
        *product = a * b;
    }
    products
}

pub(crate) fn normal_below(z: f64) -> f64 {
    0.5 * erfc(-z / SQRT_2)
}

pub(crate) fn normal_quantile(level: f64) -> f64 {
    -SQRT_2 * erfc_inv(2.0 * level.clamp(1e-300, 1.0 - 1e-16))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vector_forms_equal_the_scalar_ones() {
        for x in (-6990..6990).map(|step| f64::from(step) / 10.01) {
            assert!((vector_exp(x) / x.exp() - 1.0).abs() < 2e-13 && (vector_ln(x.exp()) - x).abs() < 2e-13, "{x}");
        }
        let factors = Vec::from_iter((0..1501).map(|row| (600.0 * f64::from(row).sin()).exp()));
        let weights = Vec::from_iter((0..1501).map(|row| if row == 700 { 0.0 } else { 1.5 }));
        let wanted = dot(&Vec::from_iter(factors.iter().map(|factor| factor.ln())), &weights);
        assert!((sum_of_logs(factors, &weights) - wanted).abs() < 1e-8);
        let columns = Vec::from_iter((1..7).map(|step| Vec::from_iter((0..37).map(|row| f64::from(row * step).sin()))));
        let found = inner_products(&columns[0], &Vec::from_iter(columns.iter().map(Vec::as_slice)));
        assert!(columns.iter().zip(found).all(|(column, found)| (dot(&columns[0], column) - found).abs() < 1e-12));
    }
}
