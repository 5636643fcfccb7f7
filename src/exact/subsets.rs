//! For each node, a sum or maximum over the parent sets inside every set of the other nodes.

use rayon::prelude::*;

use super::Choices;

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

impl<T: Copy + Send + Sync> Tables<T> {
    pub fn of(
        choices: &[Choices],
        nothing: T,
        from_log: impl Fn(f64) -> T + Sync,
        combine: impl Fn(T, T) -> T + Sync,
    ) -> Self {
        let table = |(node, own): (usize, &Choices)| {
            let mut values = vec![nothing; 1 << (choices.len() - 1)];
            own.iter().for_each(|&(mask, log_weight)| values[without(node, mask as usize)] = from_log(log_weight));
            transform(&mut values, &combine);
            values
        };
        Self(choices.par_iter().enumerate().map(table).collect())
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
