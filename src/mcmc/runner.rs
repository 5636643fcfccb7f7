//! Runs one chain in batches, and keeps a thinned sample of its graphs.

use rustc_hash::FxHashMap;

use super::chain::Chain;
use super::guide::Guide;
use super::record::{ArcMeans, Snapshot};
use crate::counts::Counts;
use crate::dataset::Rows;
use crate::error::Result;
use crate::graph::{Family, NodeSet};
use crate::impute::Anchor;
use crate::monitor::Clock;
use crate::score::Scorer;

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
        (0..count).map(move |index| self.chain.notebook.graph(&recent[index * recent.len() / count].families))
    }

    /// Runs one batch. Returns whether it finished, and its arcs' means.
    pub fn batch(
        &mut self,
        scorer: &Scorer,
        guide: &Guide,
        anchors: &[Anchor],
        (sweeps, most_snapshots): (u64, usize),
        clock: Clock,
    ) -> Result<(bool, ArcMeans)> {
        let end = self.sweeps + sweeps;
        while self.sweeps < end {
            if !clock.expired() {
                self.chain.sweep(scorer, guide, clock)?;
            } else if !self.snapshots.is_empty() {
                break;
            }
            self.sweeps += 1;
            if self.sweeps.is_multiple_of(self.stride) {
                self.snapshot(scorer, anchors);
                if self.snapshots.len() >= most_snapshots {
                    self.stride *= 2;
                    self.snapshots.retain(|snapshot| snapshot.sweep % self.stride == 0);
                }
            }
        }
        Ok((self.sweeps == end, self.chain.report(&mut self.visits)))
    }

    fn snapshot(&mut self, scorer: &Scorer, anchors: &[Anchor]) {
        let chain = &mut self.chain;
        let mut counts = Vec::new();
        if let Some(completion) = &mut chain.completion {
            counts = completion.anchored(&chain.graph, anchors, |completion| {
                chain
                    .graph
                    .iter()
                    .enumerate()
                    .map(|(child, parents)| Counts::clone(&completion.counts(child, parents)))
                    .collect()
            });
        }
        self.snapshots.push(Snapshot {
            sweep: self.sweeps,
            log_weight: chain.log_weight(scorer),
            families: chain.families.clone(),
            counts,
        });
    }

    /// The values of the gaps, with any latent labels anchored.
    pub fn filling(&mut self, anchors: &[Anchor]) -> Option<Rows> {
        Some(self.chain.completion.as_mut()?.anchored(&self.chain.graph, anchors, |completion| completion.rows.clone()))
    }

    pub fn kept(&self, warm_up: u64) -> &[Snapshot] {
        &self.snapshots
            [self.snapshots.partition_point(|snapshot| snapshot.sweep <= warm_up).min(self.snapshots.len() - 1)..]
    }

    pub fn work(&self, scorer: &Scorer) -> f64 {
        let imputing = self.chain.completion.as_ref().map_or(0, |completion| completion.work);
        (self.chain.work + imputing) as f64 + self.chain.notebook.requests as f64 * scorer.pass_cost() / 2.0
    }
}
