//! Counts every one-variable extension of a set in a single pass over the rows: adding up
//! the lanes of a cell's rows splits that cell by all the other variables at once.

use std::ops::{Deref, Range};

use multiversion::multiversion;
use smallvec::SmallVec;

use super::groups::{Groups, Run};
use super::packed::{BITMAP_LANES, MOST_PACKED_STATES, NIBBLE_LANES, Nibbles, Packed};
use crate::math::Rising;

/// The rows that can be added in half a byte, and in a whole one.
const NIBBLE_ROWS: usize = 15;
const BYTE_ROWS: usize = 255;
/// The counts of a batch of groups, which stay in cache until their terms are looked up.
const BATCH_COUNTS: usize = 2048;

/// The rows that are added together, with room to list eight past the end.
type RowList = [u32; BYTE_ROWS + 8];

/// For rows that lie close together: one population count for each lane of each word.
#[inline(always)]
fn count_by_words(packed: &Packed, runs: &[Run], first_lane: usize, counts: &mut [u64]) {
    for (strip, counts) in packed.bitmaps[first_lane / BITMAP_LANES..].iter().zip(counts.as_chunks_mut().0) {
        let mut sums = [0; BITMAP_LANES];
        for run in runs {
            let line = &strip[run.word as usize].0;
            let weight = |lane: usize| u64::from((line[lane] & run.mask).count_ones()) << run.shift;
            sums = std::array::from_fn(|lane| sums[lane] + weight(lane));
        }
        *counts = sums;
    }
}

#[inline(always)]
fn add_nibbles(strip: &[Nibbles], rows: &[u32], [low, high]: &mut [[u8; NIBBLE_LANES / 2]; 2]) {
    let mut nibbles = [0u8; NIBBLE_LANES / 2];
    for &row in rows {
        let line = &strip[row as usize].0;
        nibbles = std::array::from_fn(|byte| nibbles[byte].wrapping_add(line[byte]));
    }
    *low = std::array::from_fn(|byte| low[byte].wrapping_add(nibbles[byte] & 15));
    *high = std::array::from_fn(|byte| high[byte].wrapping_add(nibbles[byte] >> 4));
}

/// Adds the rows to the bits of `counts` that are `kept`.
#[inline(always)]
fn add_rows(packed: &Packed, rows: &[u32], shift: u32, first_lane: usize, kept: u64, mut counts: &mut [u64]) {
    let (mut skipped, (full, rest)) = (first_lane % NIBBLE_LANES, rows.as_chunks::<NIBBLE_ROWS>());
    for strip in &packed.nibbles[first_lane / NIBBLE_LANES..] {
        let mut bytes = [[0; NIBBLE_LANES / 2]; 2];
        for rows in full {
            add_nibbles(strip, rows, &mut bytes);
        }
        add_nibbles(strip, rest, &mut bytes);
        let bytes = &bytes.as_flattened()[std::mem::take(&mut skipped)..];
        let own = counts.split_off_mut(..bytes.len().min(counts.len())).unwrap_or_default();
        own.iter_mut().zip(bytes).for_each(|(count, &byte)| *count = (*count & kept) + (u64::from(byte) << shift));
    }
}

/// For scattered rows: one vector addition for each 64 lanes of each row.
#[inline(always)]
fn count_by_rows(packed: &Packed, runs: &[Run], first_lane: usize, counts: &mut [u64], rows: &mut RowList) {
    // The first addition masks out the old counts, which is quicker than clearing them.
    let (mut length, mut shift, mut kept) = (0, runs[0].shift, 0);
    for run in runs {
        let size = run.mask.count_ones() as usize;
        if run.shift != shift || length + size > BYTE_ROWS {
            add_rows(packed, &rows[..length], shift, first_lane, kept, counts);
            (length, shift, kept) = (0, run.shift, u64::MAX);
        }
        // Rows are listed eight at a time, past the end if need be, to spare a mispredicted branch.
        let mut mask = run.mask;
        for eight in rows[length..][..size.next_multiple_of(8)].as_chunks_mut::<8>().0 {
            for row in eight {
                (*row, mask) = (run.word * u64::BITS + mask.trailing_zeros(), mask & mask.wrapping_sub(1));
            }
        }
        length += size;
    }
    add_rows(packed, &rows[..length], shift, first_lane, kept, counts);
}

/// The counts of a few groups: a line of lanes for each.
struct Batch {
    lanes: Range<usize>,
    totals: Vec<u64>,
    counts: Vec<u64>,
}

#[multiversion(targets = "simd")]
fn count_groups(packed: &Packed, groups: &Groups, chosen: &[usize], batch: &mut Batch) {
    let Batch { lanes, totals, counts } = batch;
    let (word_strips, row_strips) = (lanes.len() / BITMAP_LANES, packed.nibbles.len() - lanes.start / NIBBLE_LANES);
    totals.clear();
    totals.extend(chosen.iter().map(|&group| groups.totals[group]));
    let mut listed = [0; BYTE_ROWS + 8];
    for (&group, counts) in chosen.iter().zip(counts.chunks_exact_mut(lanes.len().max(1))) {
        let runs = groups.get(group);
        let rows: usize = runs.iter().map(|run| run.mask.count_ones() as usize).sum();
        // Both sides are roughly in cycles.
        if word_strips * 5 * runs.len() < 12 * runs.len() + 2 * rows + row_strips * (2 * rows + 40) {
            count_by_words(packed, runs, lanes.start, counts);
        } else {
            count_by_rows(packed, runs, lanes.start, counts, &mut listed);
        }
    }
}

impl Batch {
    /// Adds to each variable's sum the terms of its cells. Each of the variables has this many lanes.
    #[inline(always)]
    fn add_terms(&self, packed: &Packed, nodes: &[usize], lanes: usize, term: impl Fn(u64) -> f64, sums: &mut [f64]) {
        let width = self.lanes.len();
        for &node in nodes {
            let (mut place, mut sum) = (packed.first_lanes[node] - self.lanes.start, 0.0);
            for &total in &self.totals {
                let counts = &self.counts[place..place + lanes];
                let in_first_state = total - counts.iter().sum::<u64>();
                sum += counts.iter().fold(term(in_first_state), |terms, &count| terms + term(count));
                place += width;
            }
            sums[node] += sum;
        }
    }

    #[inline(never)]
    fn score(&self, packed: &Packed, nodes: &[usize], arity: usize, rising: &Rising, sums: &mut [f64]) {
        let Some(table) = rising.table_to(self.totals.iter().copied().max().unwrap_or(0)) else {
            return self.add_terms(packed, nodes, arity - 1, |count| rising.at(count), sums);
        };
        let term = |count: u64| table[count as usize];
        // The common arities are spelled out so that their loops unroll.
        match arity {
            2 => self.add_terms(packed, nodes, 1, term, sums),
            3 => self.add_terms(packed, nodes, 2, term, sums),
            4 => self.add_terms(packed, nodes, 3, term, sums),
            5 => self.add_terms(packed, nodes, 4, term, sums),
            _ => self.add_terms(packed, nodes, arity - 1, term, sums),
        }
    }
}

impl Packed {
    /// For each variable from `first` on, Σ `rising(count)` over the groups split by that
    /// variable. `rising` is asked once for each arity; where it declines, the sum is NaN.
    pub fn extension_sums<R: Deref<Target = Rising>>(
        &self,
        groups: &Groups,
        first: usize,
        rising: impl Fn(usize) -> Option<R>,
    ) -> Vec<f64> {
        // A group of one row needs no counting, since it stays whole under every split.
        let is_single = |&group: &usize| matches!(groups.get(group), [run] if run.mask.is_power_of_two());
        let (mut singles, mut chosen) = (Vec::new(), Vec::with_capacity(groups.totals.len()));
        (0..groups.totals.len())
            .for_each(|group| if is_single(&group) { &mut singles } else { &mut chosen }.push(group));
        let (mut sums, mut narrow) = (vec![f64::NAN; self.rows.arities.len()], SmallVec::<[_; 4]>::new());
        for band in &self.bands {
            let nodes = &band.nodes[band.nodes.partition_point(|&node| node < first)..];
            let Some(rising) = nodes.first().and_then(|_| rising(band.arity)) else { continue };
            if band.arity > MOST_PACKED_STATES {
                nodes.iter().for_each(|&node| sums[node] = self.sum_by_rows(groups, node, &rising));
                continue;
            }
            let shared = singles.iter().map(|&group| rising.at(groups.totals[group])).sum();
            nodes.iter().for_each(|&node| sums[node] = shared);
            narrow.push((nodes, band.arity, rising));
        }
        let lanes = self.first_lanes[first] / BITMAP_LANES * BITMAP_LANES..self.bitmaps.len() * BITMAP_LANES;
        let size = (BATCH_COUNTS / lanes.len().max(1)).max(8);
        let counts = vec![0; size.min(chosen.len()) * lanes.len()];
        let mut batch = Batch { lanes, totals: Vec::with_capacity(size), counts };
        for chosen in chosen.chunks(size).filter(|_| !narrow.is_empty()) {
            count_groups(self, groups, chosen, &mut batch);
            narrow.iter().for_each(|(nodes, arity, rising)| batch.score(self, nodes, *arity, rising, &mut sums));
        }
        sums
    }

    fn sum_by_rows(&self, groups: &Groups, node: usize, rising: &Rising) -> f64 {
        let (mut counts, mut seen, mut sum) = (vec![0; self.rows.arities[node]], Vec::new(), 0.0);
        for runs in groups.iter() {
            for run in runs {
                for state in run.rows().map(|row| self.state(node, row)) {
                    seen.extend((counts[state] == 0).then_some(state));
                    counts[state] += 1 << run.shift;
                }
            }
            sum += seen.drain(..).map(|state| rising.at(std::mem::take(&mut counts[state]))).sum::<f64>();
        }
        sum
    }
}
