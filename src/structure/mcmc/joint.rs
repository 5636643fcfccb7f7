//! Moves that change a family and the imputed values together. The surrogate weights come from values imputed
//! under the usual graphs, so they undervalue the others. These moves trust them only in part.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::chain::Chain;
use super::delayed_acceptance::TIE;
use super::proposals::{Doubt, Proposals};
use crate::error::Result;
use crate::family::Scorer;
use crate::graph::Family;
use crate::math::{Wide, pick};
use crate::monitor::Clock;

/// The chance of trying a toggle that gains, for each column's worth of missing cells in its family.
const TOGGLES: f64 = 3.0;
/// The reversals and the doubtful arcs tried in a sweep, for each column's worth of missing cells.
const REVERSALS: f64 = 6.0;
const DOUBTS: f64 = 3.0;
/// The most, in logs, by which the surrogate weights are expected to misjudge a doubtful arc.
const MISJUDGED: f64 = 12.0;

/// A toggle with longer odds than this either way, in logs, is left alone.
const HOPELESS: f64 = 25.0;

/// The part of a gain in surrogate likelihood that decides whether to try a move, where this share of a variable is missing.
fn trust(share: f64) -> f64 {
    (0.5 * (1.0 - share).powi(3)).max(1e-6)
}

/// For a move and its undoing, each tried with the chance min(1, odds). Estimated odds need not be each other's inverse.
fn log_hastings(forward: f64, back: f64) -> f64 {
    forward.min(0.0) - back.min(0.0)
}

impl Chain<'_> {
    /// Makes the joint moves of one sweep, then redraws every gap.
    pub(super) fn move_with_gaps(&mut self, scorer: &dyn Scorer, proposals: &Proposals, clock: Clock) -> Result<()> {
        let Some(shares) = self.completion.as_ref().map(|completion| completion.gaps.shares()) else { return Ok(()) };
        for (node, &share) in shares.iter().enumerate().take_while(|_| !clock.expired()) {
            self.toggle_boldly(scorer, shares, node);
            for _ in 0..(REVERSALS * share + self.random.random::<f64>()) as usize {
                self.reverse_boldly(scorer, share, node);
            }
        }
        for _ in 0..(DOUBTS * shares.iter().sum::<f64>() + self.random.random::<f64>()) as usize {
            if let Some(&doubt) = proposals.doubts.choose(&mut self.random).filter(|_| !clock.expired()) {
                self.flip(proposals, trust(shares[doubt.parent].max(shares[doubt.child])), doubt);
            }
        }
        self.split_heavy_row();
        let Some(completion) = &mut self.completion else { return Ok(()) };
        completion.values.redraw(&self.graph, &mut self.random)
    }

    fn offer_jointly(&mut self, changes: &[(usize, u32)], log_correction: f64) {
        let changed: Vec<Family> = changes.iter().map(|&(_, family)| self.registry.family(family).clone()).collect();
        let log_threshold = self.random.random::<f64>().ln() + log_correction;
        if self.accepts_with_new_values(&changed, log_threshold) {
            self.adopt(changes);
        }
    }

    /// The log odds of trying a toggle, where this `share` of one of its ends is missing.
    #[inline]
    fn toggle_odds(&mut self, scorer: &dyn Scorer, family: u32, parent: usize, share: f64) -> f64 {
        let gain = self.registry.neighbourhood(scorer, family).gains[parent];
        let prior =
            scorer.structure().arc_cost() * if self.registry.parents(family).contains(parent) { 1.0 } else { -1.0 };
        prior + trust(share) * (gain - prior)
    }

    /// Gives each parent in turn a chance to be toggled.
    fn toggle_boldly(&mut self, scorer: &dyn Scorer, shares: &[f64], child: usize) {
        // One random number serves until the chance of having tried nothing falls below it.
        let (mut untried, mut limit) = (1.0, self.random.random::<f64>());
        for parent in 0..self.graph.len() {
            let share = shares[child].max(shares[parent]);
            let log_odds = self.toggle_odds(scorer, self.families[child], parent, share);
            let parents = &self.graph[child];
            if log_odds.abs() > HOPELESS {
                continue;
            }
            let family = parents.iter().filter(|&other| other != parent).chain([child, parent]);
            let chance = (TOGGLES * family.map(|node| shares[node]).sum::<f64>()).min(0.9);
            untried *= 1.0 - chance * log_odds.min(0.0).exp();
            if untried < limit {
                (untried, limit) = (1.0, self.random.random());
                self.lineage.choose(&[child]);
                if self.lineage.of(&self.graph, parent) == 0 {
                    let family = self.registry.toggled(self.families[child], parent);
                    let back = if scorer.has_exact_gains() {
                        -log_odds
                    } else {
                        self.toggle_odds(scorer, family, parent, share)
                    };
                    if back.abs() <= HOPELESS {
                        self.offer_jointly(&[(child, family)], log_hastings(log_odds, back));
                    }
                }
            }
        }
        self.work += 15 * self.graph.len() as u64;
    }

    /// Turns round one of a node's arcs. The node keeps its number of arcs, so the proposal is symmetric.
    fn reverse_boldly(&mut self, scorer: &dyn Scorer, share: f64, node: usize) {
        let outgoing = (0..self.graph.len()).filter(|&child| self.graph[child].contains(node)).map(|to| (node, to));
        let arcs: Vec<_> = outgoing.chain(self.graph[node].iter().map(|parent| (parent, node))).collect();
        let Some(&(parent, child)) = arcs.choose(&mut self.random) else { return };
        let gain = self.reversal_gain(scorer, parent, child);
        if gain.abs() > TIE
            && self.random.random::<f64>().ln() < trust(share) * gain
            && let Some(changes) = self.reversed(parent, child)
        {
            let mut estimate =
                |(_, family): (usize, u32), other: usize| self.registry.neighbourhood(scorer, family).gains[other];
            let back = if scorer.has_exact_gains() {
                -gain
            } else {
                estimate(changes[0], parent) + estimate(changes[1], child)
            };
            if back.abs() > TIE {
                self.offer_jointly(&changes, log_hastings(trust(share) * gain, trust(share) * back));
            }
        }
    }

    /// Draws a listed parent set that has the arc if the current one lacks it, and the other way round. The surrogate
    /// weights choose the other parents, and the chains' own estimate of the arc decides whether to try.
    fn flip(&mut self, proposals: &Proposals, trust: f64, Doubt { parent, child, log_odds }: Doubt) {
        let (list, had_it) = (&proposals.lists[child], self.graph[child].contains(parent));
        let Some(current) = list.find(&self.graph[child]) else { return };
        self.lineage.choose(&[child]);
        let (mut totals, mut options) = ([Wide::ZERO; 2], Vec::new());
        for (index, set) in list.sets.iter().enumerate() {
            if self.lineage.of_set(&self.graph, set) == 0 {
                let flips = set.contains(parent) != had_it;
                totals[usize::from(flips)] += list.entries[index].weight;
                options.extend(flips.then_some(index));
            }
        }
        self.work += 10 * list.sets.len() as u64;
        let (gain, log_odds) = (totals[1].log() - totals[0].log(), if had_it { -log_odds } else { log_odds });
        let screen = 0.5 * log_odds + trust * (gain - gain.clamp(-MISJUDGED, MISJUDGED));
        if options.is_empty() || self.random.random::<f64>().ln() >= screen {
            return;
        }
        let weights = options.iter().map(|&index| list.entries[index].weight.ratio(totals[1]));
        let chosen = options[pick(&mut self.random, 1.0, weights)];
        let log_ratio = gain + list.entries[current].log_weight - list.entries[chosen].log_weight;
        let family = self.registry.number(child, list.sets[chosen].clone());
        self.offer_jointly(&[(child, family)], screen - log_ratio);
    }
}
