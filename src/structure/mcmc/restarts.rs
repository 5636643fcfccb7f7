//! Further searches for modes, once chains have settled in different ones. Mode jumps let the
//! chains share what is known, so only new searches can show that something is not.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::family::Scorer;
use crate::graph::{Family, NodeSet};
use crate::math::stream;
use crate::monitor::Clock;
use crate::structure::search::{Effort, MOST_RIVALS, rank_key, search};

pub(super) struct Restarts {
    seed: u64,
    searches: u64,
    /// The families that were the best under some order.
    pub good_families: BTreeSet<Family>,
    /// The best local optima, best first.
    pub finds: Vec<Vec<NodeSet>>,
    pub work: f64,
}

impl Restarts {
    pub fn new(seed: u64) -> Self {
        Self { seed, searches: 0, good_families: BTreeSet::new(), finds: Vec::new(), work: 0.0 }
    }

    /// Spends `work` on searches, first from the chains' `current` graphs and then from scratch.
    pub fn search(&mut self, scorer: &dyn Scorer, current: &[&[NodeSet]], work: f64, clock: Clock) {
        let (end, mut starts) = (self.work + work, current);
        let work = work / current.len() as f64 / 2.0;
        let effort =
            Effort { patience: 20.0, work, stall: f64::INFINITY, interactions: 0.0, parities: 0.0, wander: 3.0 };
        // On a table with gaps the scorer changes between outings, so earlier finds are ranked again.
        let ranked = |graph: Vec<NodeSet>| (rank_key(scorer.graph_weight(&graph)), graph);
        let mut finds: BTreeMap<_, _> = self.finds.drain(..).map(ranked).collect();
        while self.work < end && !clock.expired() {
            let hints: Vec<Family> = self.good_families.iter().cloned().collect();
            let restart = |index: usize| {
                let mut random = stream(self.seed, "scout", self.searches + index as u64);
                search(scorer, starts.get(index).copied(), &hints, effort, &mut random, clock)
            };
            for found in (0..current.len()).into_par_iter().with_max_len(1).map(restart).collect::<Vec<_>>() {
                self.good_families.extend(found.good_families);
                finds.extend(found.rivals.into_iter().chain([found.graph]).map(ranked));
                self.work += found.work;
            }
            finds = finds.into_iter().take(MOST_RIVALS).collect();
            (self.searches, starts) = (self.searches + current.len() as u64, &[]);
        }
        self.finds = finds.into_values().collect();
    }
}
