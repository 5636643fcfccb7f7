//! A map from a column's cells to codes. Reading spends most of its time here, and most
//! cells are short, so a few of those are kept where a couple of word comparisons find them.

use rustc_hash::FxHashMap;

const SLOTS: usize = 64;

/// A cell of at most 16 bytes, as its length and its first and last bytes, which may overlap.
#[inline]
fn packed(text: &[u8]) -> Option<[u64; 3]> {
    let length = text.len();
    let [first, last] = match (text.first_chunk().zip(text.last_chunk()), text.first_chunk().zip(text.last_chunk())) {
        (Some((first, last)), _) => [*first, *last].map(u64::from_le_bytes),
        (_, Some((first, last))) => [*first, *last].map(|bytes| u32::from_le_bytes(bytes).into()),
        _ if length == 0 => [0, 0],
        _ => [u64::from(text[0]) << 8 | u64::from(text[length / 2]), text[length - 1].into()],
    };
    (length <= 16).then_some([first, last, length as u64])
}

#[inline]
fn slot(key: [u64; 3]) -> usize {
    ((key[0] ^ key[1].rotate_left(23)).wrapping_add(key[2]).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2()))
        as usize
}

pub(crate) struct CellMap<T> {
    short: Vec<Option<([u64; 3], T)>>,
    all: FxHashMap<Box<[u8]>, T>,
}

impl<T: Copy> Default for CellMap<T> {
    fn default() -> Self {
        Self { short: vec![None; SLOTS], all: FxHashMap::default() }
    }
}

impl<T: Copy> CellMap<T> {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub fn get(&self, text: &[u8]) -> Option<T> {
        let same = |key: [u64; 3]| {
            self.short[slot(key)].filter(|(held, _)| (held[0] ^ key[0]) | (held[1] ^ key[1]) | (held[2] ^ key[2]) == 0)
        };
        packed(text).and_then(same).map(|entry| entry.1).or_else(|| self.all.get(text).copied())
    }

    pub fn insert(&mut self, text: &[u8], value: T) -> T {
        if let Some(key) = packed(text) {
            self.short[slot(key)].get_or_insert((key, value));
        }
        self.all.insert(text.into(), value);
        value
    }
}
