//! Runs one chain in batches, and keeps a thinned sample of its graphs.

use rustc_hash::FxHashMap;

use super::chain::Chain;
use super::proposals::Proposals;
use super::record::{ArcMeans, Sample, Snapshot};
use crate::error::Result;
use crate::family::Scorer;
use crate::graph::{Family, NodeSet};
use crate::monitor::Clock;

/// A chain, and what has been kept of it.
pub(super) struct Runner<'a> {
    pub chain: Chain<'a>,
    pub sweeps: u64,
    pub snapshots: Vec<Snapshot>,
    /// The sweeps between snapshots, which doubles whenever there are too many.
    stride: u64,
    pub visits: FxHashMap<Family, f32>,
}

/// Runs a job several times on each item, and returns the results of each turn. An item's next turn queues behind
/// the others, so that they advance together and no thread waits for a slow one.
pub(super) fn take_turns<T: Send, R: Send>(
    items: &mut [T],
    turns: usize,
    job: impl Fn(&mut T) -> R + Sync,
) -> Vec<Vec<R>> {
    fn queue<'s, T: Send, R: Send>(
        scope: &rayon::ScopeFifo<'s>,
        (item, results): (&'s mut T, &'s mut Vec<R>),
        turns: usize,
        job: &'s (impl Fn(&mut T) -> R + Sync),
    ) {
        if results.len() < turns {
            scope.spawn_fifo(move |scope| {
                results.push(job(item));
                queue(scope, (item, results), turns, job);
            });
        }
    }
    let mut results: Vec<Vec<R>> = items.iter().map(|_| Vec::new()).collect();
    rayon::scope_fifo(|scope| items.iter_mut().zip(&mut results).for_each(|own| queue(scope, own, turns, &job)));
    (0..turns).map(|_| results.iter_mut().map(|own| own.remove(0)).collect()).collect()
}

impl<'a> Runner<'a> {
    pub fn new(chain: Chain<'a>) -> Self {
        Self { chain, sweeps: 0, snapshots: Vec::new(), stride: 1, visits: FxHashMap::default() }
    }

    /// This many graphs from the later half of the run, evenly spaced.
    pub fn recent_graphs(&self, count: usize) -> impl Iterator<Item = Vec<NodeSet>> {
        let recent = self.kept(self.sweeps / 2);
        (0..count).map(move |index| self.chain.registry.graph(&recent[index * recent.len() / count].families))
    }

    /// Runs one batch. Returns whether it finished, and its arcs' means.
    pub fn batch(
        &mut self,
        scorer: &dyn Scorer,
        proposals: &Proposals,
        (sweeps, most_snapshots): (u64, usize),
        clock: Clock,
    ) -> Result<(bool, ArcMeans)> {
        let end = self.sweeps + sweeps;
        while self.sweeps < end {
            if !clock.expired() {
                self.chain.sweep(scorer, proposals, clock)?;
            } else if !self.snapshots.is_empty() {
                break;
            }
            self.sweeps += 1;
            if self.sweeps.is_multiple_of(self.stride) {
                self.snapshot(scorer);
                if self.snapshots.len() >= most_snapshots {
                    self.stride *= 2;
                    self.snapshots.retain(|snapshot| snapshot.sweep % self.stride == 0);
                }
            }
        }
        Ok((self.sweeps == end, self.chain.report(&mut self.visits)))
    }

    fn snapshot(&mut self, scorer: &dyn Scorer) {
        let chain = &mut self.chain;
        let statistics = chain.completion.as_mut().map(|imputed| imputed.values.statistics(&chain.graph));
        let (log_weight, families) = (chain.log_weight(scorer), chain.families.clone());
        self.snapshots.push(Snapshot { sweep: self.sweeps, log_weight, families, open_arcs: None, statistics });
    }

    /// The first `count` snapshots after warm-up.
    pub fn into_samples(self, warm_up: u64, count: usize) -> Vec<Sample> {
        let first = self.snapshots.len() - self.kept(warm_up).len();
        let mut samples = Vec::new();
        for Snapshot { families, log_weight, statistics, .. } in self.snapshots.into_iter().skip(first).take(count) {
            samples.push(Sample { graph: self.chain.registry.graph(&families), log_weight, statistics });
        }
        samples
    }

    pub fn kept(&self, warm_up: u64) -> &[Snapshot] {
        let first = self.snapshots.partition_point(|snapshot| snapshot.sweep <= warm_up);
        &self.snapshots[first.min(self.snapshots.len() - 1)..]
    }

    pub fn work(&self) -> f64 {
        let imputing = self.chain.completion.as_ref().map_or(0, |completion| completion.values.work());
        (self.chain.work + imputing) as f64 + self.chain.registry.work / 2.0
    }
}
