//! Cholesky factors for nalgebra's matrices. Its own routines use no wide vectors, and take several times as long.

use std::ops::Range;

use multiversion::multiversion;
use nalgebra::{Cholesky, DMatrix, Dyn};

use super::vector::combination;

const LANES: usize = 8;

/// Takes from some `rows` of a `column` each of the `earlier` columns times its factor. Rows just above may change too.
#[inline(always)]
fn eliminate(column: &mut [f64], earlier: &[f64], factors: &[f64], mut rows: Range<usize>) {
    let size = column.len();
    while !rows.is_empty() && rows.end >= LANES {
        rows.end -= LANES;
        let (mut even, mut odd) = ([0.0; LANES], [0.0; LANES]);
        for (index, factor) in factors.iter().enumerate() {
            let other = &earlier[index * size + rows.end..][..LANES];
            for lane in 0..LANES {
                even[lane] = other[lane].mul_add(*factor, even[lane]);
            }
            (even, odd) = (odd, even);
        }
        let own = &mut column[rows.end..][..LANES];
        for lane in 0..LANES {
            own[lane] -= even[lane] + odd[lane];
        }
    }
    for row in rows {
        for (index, factor) in factors.iter().enumerate() {
            column[row] -= earlier[index * size + row] * factor;
        }
    }
}

/// It reads the lower triangle, and gives `None` if the matrix is not positive definite.
#[multiversion(targets = "simd")]
pub(crate) fn cholesky(matrix: DMatrix<f64>) -> Option<Cholesky<f64, Dyn>> {
    let (size, mut matrix) = (matrix.nrows(), matrix);
    let mut factors = vec![0.0; size];
    for own in 0..size {
        let (earlier, rest) = matrix.as_mut_slice().split_at_mut(own * size);
        for index in 0..own {
            factors[index] = earlier[index * size + own];
        }
        eliminate(&mut rest[..size], earlier, &factors[..own], own..size);
        let scale = 1.0 / Some(rest[own]).filter(|&pivot| pivot > 0.0)?.sqrt();
        rest[..own].fill(0.0);
        for entry in &mut rest[own..size] {
            *entry *= scale;
        }
    }
    Some(Cholesky::pack_dirty(matrix))
}

/// The upper triangle M for which M M' is the inverse of the matrix.
#[multiversion(targets = "simd")]
pub(crate) fn inverse_factor(factor: &Cholesky<f64, Dyn>) -> DMatrix<f64> {
    let (lower, size) = (factor.l_dirty().as_slice(), factor.l_dirty().nrows());
    let (mut inverse, mut factors) = (DMatrix::identity(size, size), vec![0.0; size]);
    for own in 0..size {
        let (earlier, rest) = inverse.as_mut_slice().split_at_mut(own * size);
        for index in 0..own {
            factors[index] = lower[index * size + own];
        }
        eliminate(&mut rest[..size], earlier, &factors[..own], 0..own);
        for entry in &mut rest[..=own] {
            *entry /= lower[own * size + own];
        }
    }
    inverse
}

/// L⁻¹ times the matrix that has these `rows`, as rows.
pub(crate) fn whitened(factor: &Cholesky<f64, Dyn>, rows: &[impl AsRef<[f64]>]) -> Vec<Vec<f64>> {
    let (lower, mut solved) = (factor.l_dirty(), Vec::<Vec<f64>>::with_capacity(rows.len()));
    for (own, row) in rows.iter().map(AsRef::as_ref).enumerate() {
        let columns = Vec::from_iter(solved.iter().map(Vec::as_slice).chain([row]));
        let factors = Vec::from_iter(
            (0..own).map(|earlier| -lower[(own, earlier)]).chain([1.0]).map(|factor| factor / lower[(own, own)]),
        );
        solved.push(combination(&columns, &factors, row.len()));
    }
    solved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_factors_equal_nalgebras() {
        for size in [0, 1, 7, 8, 9, 21, 40] {
            let root =
                DMatrix::from_fn(size, size + 3, |row, column| ((row * row + 7 * row * column + column) as f64).sin());
            let matrix = &root * root.transpose() + DMatrix::identity(size, size);
            let (found, wanted) = (cholesky(matrix.lower_triangle()).unwrap(), matrix.clone().cholesky().unwrap());
            let inverse = inverse_factor(&found);
            assert!(
                (found.l() - wanted.l()).norm() < 1e-10
                    && (&inverse * inverse.transpose() - wanted.inverse()).norm() < 1e-10
            );
            assert!(size == 0 || cholesky(-matrix).is_none());
        }
    }
}
