//! X'WX, which is most of the work of a regression. As in `vector`, every processor gives the same bits.
//!
//! Single precision would be faster, but then the order of a variable's states would show in the eighth digit.

use multiversion::multiversion;

use super::vector::{LANES, accumulate, total};

type Lanes = [f64; LANES];

/// The rows that are taken at a time, so that their weighted columns stay in the cache.
const BLOCK: usize = 512;

/// Some rows of a column: whole chunks, and the rest padded with zeros.
struct Chunked<'a> {
    whole: &'a [Lanes],
    last: Lanes,
}

impl<'a> Chunked<'a> {
    #[inline(always)]
    fn new(column: &'a [f64]) -> Self {
        let ((whole, rest), mut last) = (column.as_chunks(), [0.0; LANES]);
        for (lane, own) in last.iter_mut().enumerate() {
            *own = if lane < rest.len() { rest[lane] } else { 0.0 };
        }
        Self { whole, last }
    }
}

/// The inner products of three interleaved columns with each of two. Six sums fill the registers of most processors.
#[inline(always)]
fn tile(three: &[[Lanes; 3]], first: &Chunked, second: &Chunked) -> [[f64; 3]; 2] {
    let (length, zero) = (first.whole.len(), [0.0; LANES]);
    let ([left, middle, right], x, y) = (&three[length], &first.last, &second.last);
    let (mut a, mut b, mut c) = (accumulate(zero, left, x), accumulate(zero, middle, x), accumulate(zero, right, x));
    let (mut d, mut e, mut f) = (accumulate(zero, left, y), accumulate(zero, middle, y), accumulate(zero, right, y));
    let second = &second.whole[..length];
    for (index, [left, middle, right]) in three[..length].iter().enumerate() {
        let (x, y) = (&first.whole[index], &second[index]);
        (a, b, c) = (accumulate(a, left, x), accumulate(b, middle, x), accumulate(c, right, x));
        (d, e, f) = (accumulate(d, left, y), accumulate(e, middle, y), accumulate(f, right, y));
    }
    // Kept from the optimiser, which would otherwise vectorise across the six instead of along them.
    let [a, b, c, d, e, f] = std::hint::black_box([a, b, c, d, e, f]);
    [[total(a), total(b), total(c)], [total(d), total(e), total(f)]]
}

/// For each of the `weights` in turn, the lower triangle of X'WX in a square held row by row.
#[multiversion(targets = "simd")]
pub(crate) fn cross_products(columns: &[&[f64]], weights: &[&[f64]]) -> Vec<f64> {
    let (size, rows, nothing) = (columns.len(), weights[0].len(), [-0.0; LANES]);
    let mut sums = vec![0.0; weights.len() * size * size];
    let mut weighted = vec![[[0.0; LANES]; 3]; rows.min(BLOCK) / LANES + 1];
    for block in (0..rows).step_by(BLOCK).map(|start| start..rows.min(start + BLOCK)) {
        let columns = Vec::from_iter(columns.iter().map(|column| Chunked::new(&column[block.clone()])));
        for (weights, sums) in weights.iter().zip(sums.chunks_exact_mut((size * size).max(1))) {
            let (weights, length) = (Chunked::new(&weights[block.clone()]), block.len() / LANES);
            for first in (0..size).step_by(3) {
                for (own, Chunked { whole, last }) in columns[first..size.min(first + 3)].iter().enumerate() {
                    for (index, three) in weighted[..length].iter_mut().enumerate() {
                        three[own] = accumulate(nothing, &whole[index], &weights.whole[index]);
                    }
                    weighted[length][own] = accumulate(nothing, last, &weights.last);
                }
                for pair in (first..size).step_by(2) {
                    let found = tile(&weighted, &columns[pair], &columns[(pair + 1).min(size - 1)]);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_products_equal_plain_sums() {
        for (size, rows) in [(0, 5), (1, 0), (1, 16), (2, 3), (5, 37), (7, BLOCK + 9)] {
            let column = |own: usize| Vec::from_iter((0..rows).map(|row| ((row * own + 1) as f64).sin()));
            let all = Vec::from_iter((0..size + 2).map(column));
            let all = Vec::from_iter(all.iter().map(Vec::as_slice));
            let found = cross_products(&all[..size], &all[size..]);
            assert_eq!(found.len(), 2 * size * size);
            for (place, found) in found.into_iter().enumerate() {
                let [weight, a, b] = [size + place / (size * size), place / size % size, place % size];
                let wanted: f64 = (0..rows).map(|row| all[weight][row] * all[a][row] * all[b][row]).sum();
                assert!((found - if b <= a { wanted } else { 0.0 }).abs() < 1e-11, "{size} {place}");
            }
        }
    }
}
