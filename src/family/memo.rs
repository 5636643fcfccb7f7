//! A cache of pure functions that threads share and that never outgrows its budget.

use std::hash::{BuildHasher, Hash};
use std::sync::{PoisonError, RwLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

const SHARDS: usize = 64;

pub(crate) struct Memo<K, V> {
    shards: Vec<RwLock<FxHashMap<K, V>>>,
    shard_capacity: usize,
}

impl<K: Hash + Eq + Clone, V: Clone> Memo<K, V> {
    pub fn new(megabytes: usize, bytes_per_entry: usize) -> Self {
        Self {
            shards: (0..SHARDS).map(|_| RwLock::default()).collect(),
            shard_capacity: ((megabytes << 20) / bytes_per_entry / SHARDS).max(4),
        }
    }

    fn shard(&self, key: &K) -> &RwLock<FxHashMap<K, V>> {
        &self.shards[(FxBuildHasher.hash_one(key) >> 40) as usize % SHARDS]
    }

    pub fn known(&self, key: &K) -> Option<V> {
        self.shard(key).read().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    pub fn get(&self, key: &K, compute: impl FnOnce() -> V) -> V {
        if let Some(value) = self.known(key) {
            return value;
        }
        let value = compute();
        let mut shard = self.shard(key).write().unwrap_or_else(PoisonError::into_inner);
        if shard.len() >= self.shard_capacity {
            let mut keep = false;
            shard.retain(|_, _| {
                keep = !keep;
                keep
            });
        }
        shard.insert(key.clone(), value.clone());
        value
    }
}
