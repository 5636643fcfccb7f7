//! A cache of pure functions that threads share and that never outgrows its budget.

use std::hash::{BuildHasher, Hash};
use std::sync::{PoisonError, RwLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

const SHARDS: usize = 64;
/// A shard may hold this many entries whatever their size.
const LEAST_ENTRIES: usize = 4;

/// Aligned so that threads do not contend for their neighbours' locks.
#[repr(align(64))]
struct Shard<K, V> {
    entries: FxHashMap<K, V>,
    bytes: usize,
}

pub(crate) struct Memo<K, V> {
    shards: Vec<RwLock<Shard<K, V>>>,
    shard_bytes: usize,
    bytes_of: Box<dyn Fn(&V) -> usize + Send + Sync>,
}

impl<K: Hash + Eq + Clone, V: Clone> Memo<K, V> {
    pub fn new(megabytes: usize, bytes_per_entry: usize) -> Self {
        Self::sized(megabytes, move |_| bytes_per_entry)
    }

    /// For entries that differ widely in size.
    pub fn sized(megabytes: usize, bytes_of: impl Fn(&V) -> usize + Send + Sync + 'static) -> Self {
        let shards = (0..SHARDS).map(|_| Shard { entries: FxHashMap::default(), bytes: 0 }.into()).collect();
        Self { shards, shard_bytes: (megabytes << 20) / SHARDS, bytes_of: Box::new(bytes_of) }
    }

    fn shard(&self, key: &K) -> &RwLock<Shard<K, V>> {
        &self.shards[(FxBuildHasher.hash_one(key) >> 40) as usize % SHARDS]
    }

    pub fn known(&self, key: &K) -> Option<V> {
        self.shard(key).read().unwrap_or_else(PoisonError::into_inner).entries.get(key).cloned()
    }

    pub fn get(&self, key: &K, compute: impl FnOnce() -> V) -> V {
        if let Some(value) = self.known(key) {
            return value;
        }
        let value = compute();
        let Shard { entries, bytes } = &mut *self.shard(key).write().unwrap_or_else(PoisonError::into_inner);
        if *bytes >= self.shard_bytes && entries.len() >= LEAST_ENTRIES {
            let mut keep = false;
            entries.retain(|_, _| {
                keep = !keep;
                keep
            });
            *bytes = entries.values().map(&self.bytes_of).sum();
        }
        *bytes += (self.bytes_of)(&value);
        entries.insert(key.clone(), value.clone());
        value
    }
}
