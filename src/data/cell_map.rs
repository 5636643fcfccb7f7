//! A map from a column's cells to codes. Reading spends most of its time here, and most
//! cells are short, so a few of those are kept where one comparison finds them.

use csv::ByteRecord;
use rustc_hash::FxHashMap;

const SLOTS: usize = 128;
/// The key of a cell too long to pack, and of an empty slot. They match nothing else, nor each other.
const TOO_LONG: u128 = u128::MAX;
const EMPTY: u128 = u128::MAX - 1;

/// A cell of a record, with its bytes and length in one word if they fit.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    pub text: &'a [u8],
    key: u128,
}

impl<'a> Cell<'a> {
    /// Loads a whole word and masks it, since a branch on the length is seldom predicted.
    #[inline]
    pub fn of(record: &'a ByteRecord, column: usize) -> Self {
        const MASKS: [u128; 16] = {
            let (mut masks, mut length) = ([0; 16], 0);
            while length < 16 {
                masks[length] = (1 << (8 * length)) - 1;
                length += 1;
            }
            masks
        };
        let (bytes, range) = (record.as_slice(), record.range(column).unwrap_or_default());
        let word = match (bytes[range.start..].first_chunk(), bytes.last_chunk()) {
            (Some(word), _) => u128::from_le_bytes(*word),
            (_, Some(last)) => u128::from_le_bytes(*last).unbounded_shr(8 * (range.start + 16 - bytes.len()) as u32),
            _ => bytes[range.clone()].iter().rfold(0, |word, &byte| word << 8 | u128::from(byte)),
        };
        Self {
            key: MASKS.get(range.len()).map_or(TOO_LONG, |mask| word & mask | (range.len() as u128) << 120),
            text: &bytes[range],
        }
    }

    #[inline]
    fn slot(self) -> usize {
        ((self.key as u64 ^ (self.key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2()))
            as usize
    }
}

pub(crate) struct CellMap<T> {
    short: Box<[(u128, T); SLOTS]>,
    all: FxHashMap<Box<[u8]>, T>,
}

impl<T: Copy + Default> Default for CellMap<T> {
    fn default() -> Self {
        Self { short: Box::new([(EMPTY, T::default()); SLOTS]), all: FxHashMap::default() }
    }
}

impl<T: Copy> CellMap<T> {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub fn get(&self, cell: Cell) -> Option<T> {
        let (key, value) = self.short[cell.slot()];
        if key == cell.key { Some(value) } else { self.all.get(cell.text).copied() }
    }

    #[cold]
    pub fn insert(&mut self, cell: Cell, value: T) -> T {
        if cell.key != TOO_LONG && self.short[cell.slot()].0 == EMPTY {
            self.short[cell.slot()] = (cell.key, value);
        }
        self.all.insert(cell.text.into(), value);
        value
    }
}
