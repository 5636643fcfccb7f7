//! X'WX, which is most of the work of a regression. As in `vector`, every processor gives the same bits.

use multiversion::multiversion;
use num_traits::{AsPrimitive, Float};

/// The rows that are packed at a time, so that they stay in the cache.
const BLOCK: usize = 512;
/// Added to each weight, since some processors are very slow with subnormal numbers.
const LEAST_WEIGHT: f64 = 1e-25;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes<T, const LANES: usize>([T; LANES]);

impl<T: Float + AsPrimitive<f64>, const LANES: usize> Lanes<T, LANES> {
    #[inline(always)]
    fn add_product(&mut self, a: &Self, b: &Self) {
        for lane in 0..LANES {
            self.0[lane] = a.0[lane].mul_add(b.0[lane], self.0[lane]);
        }
    }

    #[inline(always)]
    fn total(&self) -> f64 {
        let mut sums = [T::zero(); 4];
        for four in self.0.as_chunks::<4>().0 {
            sums = [sums[0] + four[0], sums[1] + four[1], sums[2] + four[2], sums[3] + four[3]];
        }
        ((sums[0] + sums[2]) + (sums[1] + sums[3])).as_()
    }
}

/// Copies a column, with this `offset`, and pads it with zeros.
#[inline(always)]
fn pack<T: Float + 'static, const LANES: usize>(packed: &mut [Lanes<T, LANES>], column: &[f64], offset: f64)
where
    f64: AsPrimitive<T>,
{
    let (chunks, rest) = column.as_chunks::<LANES>();
    let (whole, last) = packed.split_at_mut(chunks.len());
    for index in 0..chunks.len() {
        let (chunk, mut own) = (&chunks[index], [T::zero(); LANES]);
        for lane in 0..LANES {
            own[lane] = (chunk[lane] + offset).as_();
        }
        whole[index] = Lanes(own);
    }
    for own in last {
        *own = Lanes([T::zero(); LANES]);
        for (lane, value) in rest.iter().enumerate() {
            own.0[lane] = (value + offset).as_();
        }
    }
}

/// The inner products of three interleaved columns with each of two. Six sums fill the registers of most processors.
#[inline(always)]
fn tile<T: Float + AsPrimitive<f64>, const LANES: usize>(
    three: &[[Lanes<T, LANES>; 3]],
    [first, second]: [&[Lanes<T, LANES>]; 2],
) -> [[f64; 3]; 2] {
    let [mut a, mut b, mut c, mut d, mut e, mut f] = [Lanes([T::zero(); LANES]); 6];
    let (first, second) = (&first[..three.len()], &second[..three.len()]);
    for (index, [left, middle, right]) in three.iter().enumerate() {
        a.add_product(left, &first[index]);
        d.add_product(left, &second[index]);
        b.add_product(middle, &first[index]);
        e.add_product(middle, &second[index]);
        c.add_product(right, &first[index]);
        f.add_product(right, &second[index]);
    }
    // Kept from the optimiser, which would otherwise vectorise across the six instead of along them.
    let [a, b, c, d, e, f] = &std::hint::black_box([a, b, c, d, e, f]);
    [[a.total(), b.total(), c.total()], [d.total(), e.total(), f.total()]]
}

#[multiversion(targets = "simd")]
fn products_in<T: Float + AsPrimitive<f64>, const LANES: usize>(columns: &[&[f64]], weights: &[&[f64]]) -> Vec<f64>
where
    f64: AsPrimitive<T>,
{
    let (size, rows) = (columns.len(), weights[0].len());
    let (mut sums, most) = (vec![0.0; weights.len() * size * size], rows.min(BLOCK).div_ceil(LANES));
    let (mut packed, mut weighted) = (vec![Lanes([T::zero(); LANES]); (size + 1) * most], Vec::new());
    for start in (0..rows).step_by(BLOCK) {
        let end = rows.min(start + BLOCK);
        let length = (end - start).div_ceil(LANES);
        for (own, column) in columns.iter().enumerate() {
            pack(&mut packed[own * length..][..length], &column[start..end], -0.0);
        }
        weighted.resize(length, [Lanes([T::zero(); LANES]); 3]);
        for (weights, sums) in weights.iter().zip(sums.chunks_exact_mut((size * size).max(1))) {
            pack(&mut packed[size * length..][..length], &weights[start..end], LEAST_WEIGHT);
            let (weights, column) = (&packed[size * length..], |own: usize| &packed[own.min(size - 1) * length..]);
            for first in (0..size).step_by(3) {
                for own in first..size.min(first + 3) {
                    let values = &column(own)[..length];
                    for index in 0..length {
                        let (mut product, weight) = (values[index].0, &weights[index].0);
                        for lane in 0..LANES {
                            product[lane] = product[lane] * weight[lane];
                        }
                        weighted[index][own - first] = Lanes(product);
                    }
                }
                for pair in (first..size).step_by(2) {
                    let found = tile(&weighted, [column(pair), column(pair + 1)]);
                    for row in pair..size.min(pair + 2) {
                        for other in first..(first + 3).min(row + 1) {
                            sums[row * size + other] += found[row - pair][other - first];
                        }
                    }
                }
            }
        }
    }
    sums
}

/// How closely products are summed.
#[derive(Clone, Copy)]
pub(crate) enum Precision {
    /// About twice as fast.
    Single,
    Double,
}

/// For each of the `weights` in turn, the lower triangle of X'WX in a square held row by row.
pub(crate) fn cross_products(columns: &[&[f64]], weights: &[&[f64]], precision: Precision) -> Vec<f64> {
    match precision {
        Precision::Single => products_in::<f32, 16>(columns, weights),
        Precision::Double => products_in::<f64, 8>(columns, weights),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_products_equal_plain_sums() {
        for (size, rows) in [(0, 5), (1, 0), (1, 16), (2, 3), (5, 37), (7, BLOCK + 9)] {
            let column = |own: usize| Vec::from_iter((0..rows).map(|row| ((row * own + 1) as f64).sin()));
            let all = Vec::from_iter((0..size + 2).map(column));
            let all = Vec::from_iter(all.iter().map(Vec::as_slice));
            for (precision, tolerance) in [(Precision::Single, 1e-3), (Precision::Double, 1e-11)] {
                let found = cross_products(&all[..size], &all[size..], precision);
                assert_eq!(found.len(), 2 * size * size);
                for (place, found) in found.into_iter().enumerate() {
                    let [weight, a, b] = [size + place / (size * size), place / size % size, place % size];
                    let wanted: f64 = (0..rows).map(|row| all[weight][row] * all[a][row] * all[b][row]).sum();
                    assert!((found - if b <= a { wanted } else { 0.0 }).abs() < tolerance, "{size} {place}");
                }
            }
        }
    }
}
