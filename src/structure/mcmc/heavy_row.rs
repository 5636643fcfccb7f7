//! A much repeated row with a gap can be filled in ways so unlike that each has graphs of its own. This move shares out
//! its copies afresh with the whole graph summed out, as one block whose lists hold every family's true weight.

use rand::RngExt;

use super::chain::{Chain, Imputed};
use super::lists::List;
use super::proposals::Block;
use crate::graph::NodeSet;
use crate::math::bits;

/// The families that are weighed under each filling, on average over sweeps.
const FAMILIES_PER_SWEEP: usize = 2;

fn every_family(Imputed { gaps, values }: &mut Imputed) -> Vec<List> {
    let nodes = gaps.structure().nodes();
    let list = |child: usize| {
        let sets = (0..1 << nodes).filter(|set| set >> child & 1 == 0).map(|set| NodeSet::from_iter(bits(set)));
        let allowed = sets.filter(|set| gaps.structure().allows(child, set));
        List::new(allowed.map(|set| (set.clone(), values.log_weight(child, &set))), nodes)
    };
    (0..nodes).map(list).collect()
}

impl Chain<'_> {
    pub(super) fn split_heavy_row(&mut self) {
        let nodes = self.graph.len();
        let Some(mut imputed) = self.completion.take_if(|own| {
            own.gaps.has_heavy_row() && self.random.random_range(0..nodes << (nodes - 1)) < FAMILIES_PER_SWEEP
        }) else {
            return;
        };
        let changes = self.try_split(&mut imputed);
        self.completion = Some(imputed);
        self.adopt(&changes.unwrap_or_default());
    }

    /// The new families, if the move is accepted.
    fn try_split(&mut self, imputed: &mut Imputed) -> Option<Vec<(usize, u32)>> {
        let (lists, everyone) = (every_family(imputed), Block::from_iter(0..self.graph.len()));
        let (_, current) = Some(self.listed_members(&lists, &everyone)).filter(|(block, _)| *block == everyone)?;
        let (old_total, old_orders) = (self.sum_orders(&lists, &everyone, &current)?, self.orders_of(&current));
        let log_ratio = imputed.values.split_afresh(&mut self.random);
        let lists = every_family(imputed);
        let chosen = self.sum_orders(&lists, &everyone, &vec![0; everyone.len()]).and_then(|total| {
            let chosen = self.draw_sets(&lists, &everyone);
            let ratio = (log_ratio + total.log() - old_total.log()).exp() * f64::from(old_orders);
            (self.random.random::<f64>() * f64::from(self.orders_of(&chosen)) < ratio).then_some(chosen)
        });
        if chosen.is_none() {
            imputed.values.undo_split();
        }
        let number =
            |(node, place): (usize, usize)| (node, self.registry.number(node, lists[node].sets[place].clone()));
        Some(chosen?.into_iter().enumerate().map(number).collect())
    }
}
