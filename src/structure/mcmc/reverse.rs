//! Reverses one arc. Most accepted reversals move within an equivalence class.

use rand::RngExt;

use super::chain::Chain;
use super::proposals::Proposals;
use crate::family::Scorer;

/// An estimated gain screens reversals as if it were this much larger, in logs.
const SCREENING_SLACK: f64 = 0.5;

impl Chain<'_> {
    pub(super) fn reverse_arc(&mut self, scorer: &dyn Scorer, proposals: &Proposals) {
        let child = proposals.pick_node(&mut self.random);
        let choices = self.graph[child].len();
        if choices == 0 {
            return;
        }
        let parent = usize::from(self.graph[child].as_slice()[self.random.random_range(0..choices)]);
        let gain = self.reversal_gain(scorer, parent, child);
        let (forward, back) = (
            proposals.attention(child) / choices as f64,
            proposals.attention(parent) / (self.graph[parent].len() + 1) as f64,
        );
        if !scorer.has_exact_gains() {
            return self.reverse_by_estimate(scorer, proposals, [parent, child], gain, back / forward);
        }
        if gain < -20.0 || self.random.random::<f64>() * forward >= gain.exp() * back {
            return;
        }
        if let Some(changes) = self.reversed(parent, child) {
            self.offer(scorer, proposals, &changes);
        }
    }

    /// Screens by the estimated `gain`, and lets the scorer's own weights decide (delayed acceptance).
    fn reverse_by_estimate(
        &mut self,
        scorer: &dyn Scorer,
        proposals: &Proposals,
        [parent, child]: [usize; 2],
        gain: f64,
        hastings: f64,
    ) {
        let chance = |gain: f64| (gain + SCREENING_SLACK).min(0.0).exp();
        if self.random.random::<f64>() >= chance(gain) {
            return;
        }
        let Some(changes) = self.reversed(parent, child) else { return };
        let (mut true_gain, mut gain_back) = (0.0, 0.0);
        for ((own, family), other) in changes.into_iter().zip([parent, child]) {
            true_gain -= self.registry.neighbourhood(scorer, self.families[own]).log_weight;
            let near = self.registry.neighbourhood(scorer, family);
            (true_gain, gain_back) = (true_gain + near.log_weight, gain_back + near.gains[other]);
        }
        if self.random.random::<f64>() * chance(gain) < true_gain.exp() * hastings * chance(gain_back) {
            self.offer(scorer, proposals, &changes);
        }
    }

    /// The two families with an arc turned round, unless that would close a cycle.
    #[inline]
    pub(super) fn reversed(&mut self, parent: usize, child: usize) -> Option<[(usize, u32); 2]> {
        // Another path from the parent would close one. There is none through a parent's own parent.
        if self.graph[child].iter().any(|other| other != parent && !self.graph[parent].contains(other)) {
            self.lineage.choose(&[parent]);
            if self.graph[child].iter().any(|other| other != parent && self.lineage.of(&self.graph, other) != 0) {
                return None;
            }
        }
        Some(
            [(child, parent), (parent, child)]
                .map(|(own, other)| (own, self.registry.toggled(self.families[own], other))),
        )
    }

    /// The gain from turning an arc round; −∞ if that is not allowed.
    #[inline]
    pub(super) fn reversal_gain(&mut self, scorer: &dyn Scorer, parent: usize, child: usize) -> f64 {
        self.registry.neighbourhood(scorer, self.families[child]).gains[parent]
            + self.registry.neighbourhood(scorer, self.families[parent]).gains[child]
    }
}
