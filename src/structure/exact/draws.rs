//! Independent draws from the exact posterior, one layer of roots at a time
//! (Talvitie, Vuoksenmaa and Koivisto 2019). Draws that have placed the same nodes share the work.

use std::collections::BTreeMap;

use rand::RngExt;
use rayon::prelude::*;

use super::recurrence::{Completions, Terms};
use super::subsets::Tables;
use super::{Choices, graph_of};
use crate::graph::NodeSet;
use crate::math::{Random, Wide, bits, stream};

/// Drops the parent sets that are too light for any draw or any model in the window to use.
pub(super) fn drop_negligible(choices: &mut [Choices], sums: &Tables<Wide>, log_best: f64, window: f64) {
    let margin = 32.0 + window.ln();
    choices.par_iter_mut().enumerate().for_each(|(node, choices)| {
        let floor = |mask: u32| log_best.max(sums.within(node, mask as usize).log()) - margin;
        choices.retain(|choice| choice.log_weight > floor(choice.mask));
    });
}

/// A graph after its share of the draws.
type Weighted = (f64, Vec<NodeSet>);

/// A draw under way: its last layer, and the parents chosen so far.
#[derive(Clone)]
struct Partial {
    layer: usize,
    parents: Vec<u32>,
}

pub(super) fn draw(completions: &Completions, choices: &[Choices], count: usize, seed: u64) -> Vec<Weighted> {
    let nodes = choices.len();
    // Indexed by the number of nodes placed, and then by which.
    let mut waiting: Vec<BTreeMap<usize, Vec<Partial>>> = vec![BTreeMap::new(); nodes + 1];
    waiting[0].insert(0, vec![Partial { layer: 0, parents: vec![0; nodes] }; count]);
    for size in 0..nodes {
        let mut groups: Vec<_> = std::mem::take(&mut waiting[size]).into_iter().collect();
        groups.par_iter_mut().for_each(|(placed, partials)| add_layer(completions, choices, *placed, partials, seed));
        for (placed, partials) in groups {
            for partial in partials {
                let placed = placed | partial.layer;
                waiting[placed.count_ones() as usize].entry(placed).or_default().push(partial);
            }
        }
    }
    let finished = std::mem::take(&mut waiting[nodes]).into_values().flatten();
    let mut graphs: Vec<Vec<u32>> = finished.map(|partial| partial.parents).collect();
    graphs.par_sort_unstable();
    let distinct = graphs.par_chunk_by(|a, b| a == b);
    distinct.map(|same| (same.len() as f64 / graphs.len() as f64, graph_of(&same[0]))).collect()
}

fn add_layer(completions: &Completions, choices: &[Choices], placed: usize, partials: &mut Vec<Partial>, seed: u64) {
    let (mut random, mut terms) = (stream(seed, "exact", placed as u64), Terms::default());
    let scale = completions.get(placed).reciprocal();
    completions.find_roots(placed, |term| (term * scale).to_f64() > 1e-13, &mut terms);
    // From the chance that a set is among the next roots to the chance that it is all of them.
    let mut exactly = Vec::with_capacity(1 << terms.roots.len());
    terms.rows(completions, placed, scale, 1.0, |_, _, row| exactly.extend(row));
    for level in 0..terms.roots.len() {
        for block in exactly.chunks_exact_mut(2 << level) {
            let (without, with) = block.split_at_mut(1 << level);
            without.iter_mut().zip(with).for_each(|(without, with)| *without -= *with);
        }
    }
    let layers: Vec<(usize, f64)> = exactly.into_iter().enumerate().skip(1).filter(|layer| layer.1 > 1e-15).collect();
    partials.sort_by_key(|partial| partial.layer);
    for group in partials.chunk_by_mut(|a, b| a.layer == b.layer) {
        let last = group[0].layer;
        // Every node after the first layer needs a parent in the layer before it.
        let share = |&(node, weight): &(usize, Wide)| {
            if placed == 0 { 1.0 } else { 1.0 - completions.sums.within(node, placed ^ last).ratio(weight) }
        };
        let shares: Vec<f64> = terms.roots.iter().map(share).collect();
        let scaled = |layer: usize, chance: f64| bits(layer).fold(chance, |chance, root| chance * shares[root]);
        let chances = layers.iter().map(|&(layer, chance)| (layer, scaled(layer, chance)));
        let chosen = draw_many(&mut random, group.len(), chances.clone(), chances.map(|(_, chance)| chance).sum());
        let is_open = |mask: usize| mask & !placed == 0 && (placed == 0 || mask & last != 0);
        for (root, &(node, weight)) in terms.roots.iter().enumerate() {
            let (has_root, log_total) = (|layer: usize| layer >> root & 1 == 1, weight.log());
            let open = choices[node].iter().filter(|choice| is_open(choice.mask as usize));
            let open = open.map(|choice| (choice.mask as usize, (choice.log_weight - log_total).exp()));
            let count = chosen.iter().filter(|&&layer| has_root(layer)).count();
            let parents = draw_many(&mut random, count, open, shares[root]);
            let takers = group.iter_mut().zip(&chosen).filter(|&(_, &layer)| has_root(layer));
            takers.zip(parents).for_each(|((partial, _), mask)| partial.parents[node] = mask as u32);
        }
        for (partial, layer) in group.iter_mut().zip(chosen) {
            partial.layer = bits(layer).fold(0, |mask, root| mask | 1 << terms.roots[root].0);
        }
    }
    // Rounding can leave a draw of negligible probability with nowhere to go.
    partials.retain(|partial| partial.layer != 0);
}

/// Independent draws from items whose weights add up to `total`. It reads no more items than it needs.
fn draw_many(random: &mut Random, count: usize, items: impl Iterator<Item = (usize, f64)>, total: f64) -> Vec<usize> {
    let points: Vec<f64> = (0..count).map(|_| random.random::<f64>() * total).collect();
    let farthest = points.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let mut items = items.filter(|&(_, weight)| weight > 0.0);
    let (mut ends, mut sum) = (Vec::new(), 0.0);
    while sum <= farthest
        && let Some((item, weight)) = items.next()
    {
        sum += weight;
        ends.push((item, sum));
    }
    let reached = |point: f64| ends.get(ends.partition_point(|&(_, end)| end <= point)).or(ends.first());
    points.into_iter().map(|point| reached(point).map_or(0, |&(item, _)| item)).collect()
}
