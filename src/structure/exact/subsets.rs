//! For each node, a sum or maximum over the parent sets inside every set of the other nodes.

use rayon::prelude::*;

use super::Choices;
use crate::math::bits;

pub(super) struct Tables<T>(Vec<Vec<T>>);

/// Closes the gap that `node`'s own bit leaves in a mask.
#[inline(always)]
fn without(node: usize, mask: usize) -> usize {
    let below = (1 << node) - 1;
    (mask & below) | (mask >> 1 & !below)
}

/// The subset transform, by halves so that small pieces stay in cache.
fn transform<T: Copy>(values: &mut [T], combine: &impl Fn(T, T) -> T) {
    let fold = |block: &mut [T]| {
        let (lower, upper) = block.split_at_mut(block.len() / 2);
        upper.iter_mut().zip(lower).for_each(|(upper, lower)| *upper = combine(*upper, *lower));
    };
    if values.len() <= 1024 {
        (1..=values.len().ilog2()).for_each(|level| values.chunks_exact_mut(1 << level).for_each(fold));
    } else {
        let half = values.len() / 2;
        values.chunks_exact_mut(half).for_each(|half| transform(half, combine));
        fold(values);
    }
}

/// The sets in one block share their bits from this one up.
pub(super) fn block_bits(nodes: usize) -> usize {
    nodes - (nodes / 2).min(10)
}

/// The blocks by their number of set bits. No block holds a subset of a set in another of its layer.
pub(super) fn layers(nodes: usize) -> Vec<Vec<usize>> {
    let high_bits = nodes - block_bits(nodes);
    let layer = |size: u32| (0..1usize << high_bits).filter(|block| block.count_ones() == size).collect();
    (0..=high_bits as u32).map(layer).collect()
}

/// A value for every set, gathered over the set's possible last members by
/// `gather(sum so far, value of the rest, the rest, last member)`, starting from `nothing`.
pub(super) fn over_orders<T: Copy + Send + Sync>(
    nodes: usize,
    of_empty: T,
    nothing: T,
    gather: impl Fn(T, T, usize, usize) -> T + Sync,
) -> Vec<T> {
    let low_bits = block_bits(nodes);
    let mut blocks: Vec<Vec<T>> = vec![Vec::new(); 1 << (nodes - low_bits)];
    for layer in layers(nodes) {
        let fill = |&block: &usize| {
            let mut values = vec![nothing; 1 << low_bits];
            values[0] = if block == 0 { of_empty } else { nothing };
            for bit in bits(block) {
                let rests = blocks[block ^ 1 << bit].iter().zip((block ^ 1 << bit) << low_bits..);
                for (value, (&known, rest)) in values.iter_mut().zip(rests) {
                    *value = gather(*value, known, rest, low_bits + bit);
                }
            }
            for low in 1..values.len() {
                let rests = bits(low).map(|last| (low ^ 1 << last, last));
                let add = |sum, (rest, last): (usize, usize)| gather(sum, values[rest], block << low_bits | rest, last);
                values[low] = rests.fold(values[low], add);
            }
            values
        };
        let filled: Vec<Vec<T>> = layer.par_iter().map(fill).collect();
        layer.into_iter().zip(filled).for_each(|(block, values)| blocks[block] = values);
    }
    blocks.concat()
}

impl<T: Copy + Send + Sync> Tables<T> {
    pub fn of(
        choices: &[Choices],
        nothing: T,
        from_log: impl Fn(f64) -> T + Sync,
        combine: impl Fn(T, T) -> T + Sync,
    ) -> Self {
        let table = |(node, own): (usize, &Choices)| {
            let mut values = vec![nothing; 1 << (choices.len() - 1)];
            own.iter().for_each(|choice| values[without(node, choice.mask as usize)] = from_log(choice.log_weight));
            transform(&mut values, &combine);
            values
        };
        Self(choices.par_iter().with_max_len(1).enumerate().map(table).collect())
    }

    pub fn nodes(&self) -> usize {
        self.0.len()
    }

    pub fn everything(&self) -> usize {
        (1 << self.nodes()) - 1
    }

    #[inline(always)]
    pub fn within(&self, node: usize, mask: usize) -> T {
        self.0[node][without(node, mask)]
    }
}
