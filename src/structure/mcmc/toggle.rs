//! Adds and removes one node's parents, skipping the proposals that Metropolis would reject.
//!
//! Each toggle fires at the rate min(1, e^gain), and the process runs for a fixed time. The
//! node's descendants cannot change meanwhile, so one trace of them serves every step.

use rand::RngExt;
use rand_distr::{Distribution, Exp1};

use super::chain::Chain;
use super::proposals::Proposals;
use crate::family::{Neighbourhood, Scorer};
use crate::math::pick;

/// How often each toggle is proposed, on average.
const DURATION: f64 = 1.0;

impl Chain<'_> {
    /// The Metropolis–Hastings step for a toggle that fired at an estimated rate.
    fn confirms_toggle(&mut self, scorer: &dyn Scorer, families: [u32; 2], node: usize) -> bool {
        let [(old, forward), (new, back)] = families.map(|family| {
            let near = self.registry.neighbourhood(scorer, family);
            (near.log_weight, Neighbourhood::rate(near.gains[node]))
        });
        self.random.random::<f64>() * forward < (new - old).exp() * back
    }

    pub(super) fn toggle_parents(&mut self, scorer: &dyn Scorer, proposals: &Proposals, child: usize) {
        let mut family = self.families[child];
        let (mut time_left, mut traced) = (DURATION, false);
        loop {
            let near = self.registry.neighbourhood(scorer, family);
            let [likely, rare] = near.rates;
            let wait: f64 = Exp1.sample(&mut self.random);
            time_left -= wait / (likely + rare);
            if time_left.is_nan() || time_left <= 0.0 {
                break;
            }
            let rate = Neighbourhood::rate;
            let node = if pick(&mut self.random, likely + rare, near.rates) == 0 {
                let rates = near.likely.iter().map(|&node| rate(near.gains[usize::from(node)]));
                usize::from(near.likely[pick(&mut self.random, likely, rates)])
            } else {
                let rates =
                    near.gains.iter().map(|&gain| if Neighbourhood::is_likely(gain) { 0.0 } else { rate(gain) });
                pick(&mut self.random, rare, rates)
            };
            if !std::mem::replace(&mut traced, true) {
                self.lineage.choose(&[child]);
            }
            self.work += 40;
            if self.lineage.of(&self.graph, node) == 0 {
                let next = self.registry.toggled(family, node);
                if scorer.has_exact_gains() || self.confirms_toggle(scorer, [family, next], node) {
                    family = next;
                }
            }
        }
        if family != self.families[child] {
            self.offer(scorer, proposals, &[(child, family)]);
        }
    }
}
