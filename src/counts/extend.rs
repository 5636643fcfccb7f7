//! Counts every one-variable extension of a set in a single pass over the rows.
//!
//! Each row is stored as one byte for each state of each variable, so adding the rows of
//! a cell with SIMD splits that cell by all the other variables at once.

use multiversion::multiversion;
use rayon::prelude::*;

use super::Groups;
use crate::dataset::Rows;
use crate::math::Rising;

const VECTOR: usize = 32;
/// Variables with more states are counted row by row, since most of their bytes would be zero.
const MOST_LANES: usize = 24;

type Vector = [u8; VECTOR];

/// The variables with one number of states. State `s` of the `i`th is at lane
/// `first_lane + (s − 1) × variables + i`; state 0 is found by subtraction.
struct Band {
    arity: usize,
    nodes: Vec<usize>,
    first_lane: usize,
}

pub(crate) struct OneHot {
    bands: Vec<Band>,
    /// Vectors in a row.
    width: usize,
    /// A lane holds the row's weight if that fits in a byte, and otherwise 1.
    vectors: Vec<Vector>,
    lane_totals: Vec<u64>,
}

/// Adds `COUNT` vectors of each row, from `first` on. The sums must fit in bytes.
#[inline(always)]
fn add_vectors<const COUNT: usize>(table: &OneHot, rows: &[u32], first: usize, scale: u64, sums: &mut [u64]) {
    let mut bytes = [[0u8; VECTOR]; COUNT];
    for &row in rows {
        let vectors = &table.vectors[row as usize * table.width + first..][..COUNT];
        for (sum, vector) in bytes.iter_mut().zip(vectors) {
            *sum = std::array::from_fn(|lane| sum[lane].wrapping_add(vector[lane]));
        }
    }
    let sums = sums[first * VECTOR..].iter_mut().zip(bytes.as_flattened());
    match scale {
        1 => sums.for_each(|(sum, &byte)| *sum += u64::from(byte)),
        _ => sums.for_each(|(sum, &byte)| *sum += u64::from(byte) * scale),
    }
}

#[inline(always)]
fn add_run(table: &OneHot, rows: &[u32], scale: u64, sums: &mut [u64]) {
    let mut first = 0;
    while first < table.width {
        let count = (table.width - first).min(4);
        match count {
            1 => add_vectors::<1>(table, rows, first, scale, sums),
            2 => add_vectors::<2>(table, rows, first, scale, sums),
            3 => add_vectors::<3>(table, rows, first, scale, sums),
            _ => add_vectors::<4>(table, rows, first, scale, sums),
        }
        first += count;
    }
}

/// Adds rows whose weights sum to `total`, in runs short enough for byte arithmetic.
#[multiversion(targets = "simd")]
fn add_rows(table: &OneHot, weights: &[u64], mut rows: &[u32], mut total: u64, sums: &mut [u64]) {
    const BYTE: u64 = u8::MAX as u64;
    while total > BYTE {
        let (mut length, mut run) = (0, 0);
        while run + weights[rows[length] as usize] <= BYTE {
            run += weights[rows[length] as usize];
            length += 1;
        }
        let scale = if length == 0 { weights[rows[0] as usize] } else { 1 };
        add_run(table, &rows[..length.max(1)], scale, sums);
        (rows, total) = (&rows[length.max(1)..], total - run.max(scale));
    }
    add_run(table, rows, 1, sums);
}

/// Adds the terms of one group to the sums of a band's variables from `skip` on.
#[multiversion(targets = "simd")]
fn add_terms(band: &Band, skip: usize, lanes: &[u64], total: u64, rising: &Rising, rest: &mut [u64], sums: &mut [f64]) {
    let rest = &mut rest[..sums.len()];
    rest.fill(total);
    for state in 1..band.arity {
        let counts = &lanes[band.first_lane + (state - 1) * band.nodes.len() + skip..][..sums.len()];
        rest.iter_mut().zip(counts).for_each(|(rest, count)| *rest -= count);
        sums.iter_mut().zip(counts).for_each(|(sum, &count)| *sum += rising.at(count));
    }
    sums.iter_mut().zip(rest).for_each(|(sum, count)| *sum += rising.at(*count));
}

impl OneHot {
    pub fn new(rows: &Rows) -> Self {
        let mut nodes: Vec<usize> = (0..rows.arities.len()).collect();
        nodes.sort_by_key(|&node| rows.arities[node]);
        let mut lanes = 0;
        let mut bands = Vec::new();
        for nodes in nodes.chunk_by(|&a, &b| rows.arities[a] == rows.arities[b]) {
            let arity = rows.arities[nodes[0]];
            bands.push(Band { arity, nodes: nodes.to_vec(), first_lane: lanes });
            lanes += if arity <= MOST_LANES { (arity - 1) * nodes.len() } else { 0 };
        }
        let width = lanes.div_ceil(VECTOR).max(1);
        let mut vectors = vec![[0; VECTOR]; rows.len() * width];
        const BLOCK: usize = 256;
        vectors.par_chunks_mut(BLOCK * width).enumerate().for_each(|(block, vectors)| {
            let bytes: Vec<u8> = rows.weights[block * BLOCK..]
                .iter()
                .take(BLOCK)
                .map(|&weight| u8::try_from(weight).unwrap_or(1))
                .collect();
            for band in bands.iter().filter(|band| (2..=MOST_LANES).contains(&band.arity)) {
                for (place, &node) in band.nodes.iter().enumerate() {
                    let cells = vectors
                        .as_flattened_mut()
                        .chunks_exact_mut(width * VECTOR)
                        .zip(&rows.columns[node][block * BLOCK..]);
                    for ((lanes, &code), &byte) in cells.zip(&bytes) {
                        lanes[band.first_lane + usize::from(code.saturating_sub(1)) * band.nodes.len() + place] =
                            byte * u8::from(code > 0);
                    }
                }
            }
        });
        let mut table = Self { bands, width, vectors, lane_totals: Vec::new() };
        let mut lane_totals = vec![0; width * VECTOR];
        add_rows(&table, &rows.weights, &(0..rows.len() as u32).collect::<Vec<_>>(), rows.total(), &mut lane_totals);
        table.lane_totals = lane_totals;
        table
    }

    /// The number of vector additions in one pass.
    pub fn additions(&self) -> usize {
        self.vectors.len()
    }

    /// For each variable from `first` on, Σ `rising(count)` over the groups split by that
    /// variable. `rising` is asked once for each arity; where it declines, the sum is NaN.
    pub fn split_sums<R: AsRef<Rising>>(
        &self,
        table: &Rows,
        groups: &Groups,
        first: usize,
        rising: impl Fn(usize) -> Option<R>,
    ) -> Vec<f64> {
        let wanted = self.bands.iter().filter_map(|band| {
            let skip =
                Some(band.nodes.partition_point(|&node| node < first)).filter(|&skip| skip < band.nodes.len())?;
            Some((band, skip, rising(band.arity)?, vec![0.0; band.nodes.len() - skip], 0.0))
        });
        let (mut narrow, mut wide): (Vec<_>, Vec<_>) = wanted.partition(|band| band.0.arity <= MOST_LANES);
        let mut rest = vec![0; table.arities.len()];
        let mut score = |rows: &[u32], total: u64, lanes: &[u64]| {
            for (band, skip, rising, sums, unsplit) in &mut narrow {
                match rows {
                    [_] => *unsplit += rising.as_ref().at(total),
                    _ => add_terms(band, *skip, lanes, total, rising.as_ref(), &mut rest, sums),
                }
            }
        };
        // A group that holds much of the table is cheaper to find by subtraction.
        let largest = groups
            .iter()
            .enumerate()
            .max_by_key(|group| group.1.len())
            .filter(|group| 3 * group.1.len() > table.len() + 8 * groups.totals.len());
        let (mut lanes, mut unclaimed) = (vec![0; self.width * VECTOR], self.lane_totals.clone());
        for (index, (rows, &total)) in groups.iter().zip(&groups.totals).enumerate() {
            if largest.is_some_and(|largest| largest.0 == index) {
                continue;
            }
            if rows.len() > 1 || largest.is_some() {
                lanes.fill(0);
                add_rows(self, &table.weights, rows, total, &mut lanes);
            }
            if largest.is_some() {
                unclaimed.iter_mut().zip(&lanes).for_each(|(left, taken)| *left -= taken);
            }
            score(rows, total, &lanes);
        }
        if let Some((index, rows)) = largest {
            score(rows, groups.totals[index], &unclaimed);
        }
        for (band, skip, rising, sums, _) in &mut wide {
            let mut counts = vec![0; band.arity];
            for (sum, &node) in sums.iter_mut().zip(&band.nodes[*skip..]) {
                let state = |row: u32| usize::from(table.columns[node][row as usize]);
                for rows in groups.iter() {
                    rows.iter().for_each(|&row| counts[state(row)] += table.weights[row as usize]);
                    rows.iter().for_each(|&row| *sum += rising.as_ref().at(std::mem::take(&mut counts[state(row)])));
                }
            }
        }
        let mut by_node = vec![f64::NAN; table.arities.len()];
        for (band, skip, _, sums, unsplit) in narrow.iter().chain(&wide) {
            band.nodes[*skip..].iter().zip(sums).for_each(|(&node, sum)| by_node[node] = sum + unsplit);
        }
        by_node
    }
}
