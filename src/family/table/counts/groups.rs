//! Groups of rows, as bit masks.

use crate::math::bits;

pub(super) const WORD: usize = 64;

/// Some of the rows of one word. Each weighs 2^`shift`.
#[derive(Clone, Copy, Default)]
pub(super) struct Run {
    pub mask: u64,
    pub word: u32,
    pub shift: u32,
}

impl Run {
    #[inline(always)]
    pub fn weight(self) -> u64 {
        u64::from(self.mask.count_ones()) << self.shift
    }

    #[inline(always)]
    pub fn rows(self) -> impl Iterator<Item = usize> {
        bits(self.mask).map(move |bit| self.word as usize * WORD + bit)
    }
}

/// The rows of each occupied cell of a set of variables.
#[derive(Clone, Default)]
pub(crate) struct Groups {
    pub(super) runs: Vec<Run>,
    /// Where each group ends in `runs`.
    pub(super) ends: Vec<u32>,
    pub totals: Vec<u64>,
}

impl Groups {
    pub(super) fn single(runs: Vec<Run>) -> Self {
        let mut groups = Self::default();
        groups.close(runs.len(), runs.iter().map(|run| run.weight()).sum());
        Self { runs, ..groups }
    }

    #[inline(always)]
    pub(super) fn close(&mut self, end: usize, total: u64) {
        if total > 0 {
            self.ends.push(end as u32);
            self.totals.push(total);
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, group: usize) -> &[Run] {
        &self.runs[group.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[group] as usize]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[Run]> {
        (0..self.ends.len()).map(|group| self.get(group))
    }
}
