//! A table laid out for SIMD. Each state of each variable but its first is a *lane*.
//!
//! A row is stored once for each bit of its weight, in words of 64 rows that share that bit,
//! so that counting rows needs no weights. Both layouts are strips of cache lines.

use std::sync::Arc;

use rayon::prelude::*;

use super::groups::{Groups, Run, WORD};
use crate::data::Rows;
use crate::math::bits;

/// Variables with more states get no lanes and are counted row by row, since most lanes would be empty.
pub(super) const MOST_PACKED_STATES: usize = 24;
pub(super) const BITMAP_LANES: usize = 8;
pub(super) const NIBBLE_LANES: usize = 128;

/// For one word of rows and a few lanes, the rows that are in each lane.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Bitmaps(pub [u64; BITMAP_LANES]);

/// For one row, 1 in the lanes that it is in. The low halves of the bytes come before the high halves.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Nibbles(pub [u8; NIBBLE_LANES / 2]);

/// The variables that have one number of states.
pub(super) struct Band {
    pub arity: usize,
    pub nodes: Vec<usize>,
}

pub(crate) struct Packed {
    pub(super) rows: Arc<Rows>,
    /// The row of the table behind each stored row.
    pub(super) sources: Vec<u32>,
    stored_rows: usize,
    /// The one group of the empty set.
    pub(super) whole: Groups,
    /// The runs into which each variable splits the rows, and the variable, to break ties.
    pub(super) scatters: Vec<(usize, usize)>,
    /// Where each variable's lanes start, and where the last one's end.
    pub(super) first_lanes: Vec<usize>,
    pub(super) bands: Vec<Band>,
    pub(super) bitmaps: Vec<Vec<Bitmaps>>,
    pub(super) nibbles: Vec<Vec<Nibbles>>,
}

/// Lists the rows that have each bit of weight, and a run for each word of them.
fn by_weight_bit(weights: &[u64]) -> (Vec<u32>, Vec<Run>) {
    let (mut sources, mut runs) = (Vec::new(), Vec::new());
    let used = weights.iter().fold(0, |used, weight| used | weight);
    for shift in (0..u64::BITS).filter(|shift| used >> shift & 1 == 1) {
        sources.extend((0..).zip(weights).filter(|(_, weight)| *weight >> shift & 1 == 1).map(|(row, _)| row));
        for word in runs.len()..sources.len().div_ceil(WORD) {
            let length = (sources.len() - word * WORD).min(WORD);
            runs.push(Run { mask: u64::MAX >> (WORD - length), word: word as u32, shift });
        }
        sources.resize(runs.len() * WORD, 0);
    }
    (sources, runs)
}

impl Packed {
    pub fn new(rows: Arc<Rows>) -> Self {
        let (sources, runs) = by_weight_bit(&rows.weights);
        let (mut owners, mut first_lanes) = (Vec::new(), vec![0]);
        for (node, &arity) in rows.arities.iter().enumerate() {
            owners.extend((1..arity as u16).filter(|_| arity <= MOST_PACKED_STATES).map(|state| (node, state)));
            first_lanes.push(owners.len());
        }
        let bitmap_strip = |owners: &[(usize, u16)]| {
            let mut strip = vec![Bitmaps([0; BITMAP_LANES]); runs.len()];
            for (lane, &(node, state)) in owners.iter().enumerate() {
                let column = &rows.columns[node];
                for (Bitmaps(line), rows) in strip.iter_mut().zip(sources.as_chunks::<WORD>().0) {
                    line[lane] =
                        rows.iter().rfold(0, |mask, &row| mask << 1 | u64::from(column[row as usize] == state));
                }
            }
            strip
        };
        let bitmaps: Vec<Vec<Bitmaps>> = owners.par_chunks(BITMAP_LANES).map(bitmap_strip).collect();
        let nibble_strip = |strips: &[Vec<Bitmaps>]| {
            let mut lines = vec![Nibbles([0; NIBBLE_LANES / 2]); sources.len()];
            lines.par_chunks_mut(WORD).with_min_len(64).enumerate().for_each(|(word, lines)| {
                for (lane, mask) in strips.iter().flat_map(|strip| strip[word].0).enumerate() {
                    let (byte, one) = (lane % (NIBBLE_LANES / 2), 1 << (4 * (2 * lane / NIBBLE_LANES)));
                    bits(mask).for_each(|row| lines[row].0[byte] |= one);
                }
            });
            lines
        };
        let nibbles = bitmaps.par_chunks(NIBBLE_LANES / BITMAP_LANES).map(nibble_strip).collect();
        let mut nodes: Vec<usize> = (0..rows.arities.len()).collect();
        nodes.sort_by_key(|&node| rows.arities[node]);
        let band = |nodes: &[usize]| Band { arity: rows.arities[nodes[0]], nodes: nodes.to_vec() };
        let bands = nodes.chunk_by(|&a, &b| rows.arities[a] == rows.arities[b]).map(band).collect();
        let stored_rows = runs.iter().map(|run| run.mask.count_ones() as usize).sum();
        let (whole, scatters) = (Groups::single(runs), Vec::new());
        let packed = Self { rows, sources, stored_rows, whole, scatters, first_lanes, bands, bitmaps, nibbles };
        let scatter = |node: usize| (packed.split(&packed.whole, node).runs.len(), node);
        Self { scatters: (0..packed.rows.arities.len()).into_par_iter().map(scatter).collect(), ..packed }
    }

    /// The rows as stored, which are more than the table's if weights have several bits.
    pub fn stored_rows(&self) -> usize {
        self.stored_rows
    }

    pub fn lanes(&self) -> usize {
        self.first_lanes[self.rows.arities.len()]
    }
}
