//! Inclusion–exclusion over the roots of a DAG (Tian and He 2009).
//!
//! With a_v(W) the weight of v's parent sets inside W, the weight of all ways to complete W is
//! B(W) = Σ_T (−1)^(|T|+1) B(W∪T) Π_{v∈T} a_v(W). A node that is a root with negligible
//! probability is left out of T, which on most tables removes nearly all of the 3ⁿ terms.

use std::mem::take;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize};

use ndarray::Array2;
use rayon::prelude::*;

use super::subsets::{Tables, block_bits, layers, over_orders};
use crate::error::{Error, Result};
use crate::math::{Wide, bits};
use crate::monitor::Clock;

/// The most that all the terms left out can add up to.
const NEGLECTED: f64 = 1e-10;
/// Probabilities are accumulated in fixed point, so that the order of additions cannot matter.
const FIXED_ONE: f64 = (1u64 << 62) as f64;
/// Each worker of the forward pass keeps its own table of subsets.
const MOST_WORKERS: usize = 4;

/// The terms B(W∪T) Π a_v(W) for all T among some roots, as a matrix: low bits by high bits.
#[derive(Default)]
pub(super) struct Terms {
    pub roots: Vec<(usize, Wide)>,
    low: Vec<(usize, Wide)>,
    high: Vec<(usize, Wide)>,
    row: Vec<f64>,
}

impl Terms {
    /// Calls `visit` with W∪T for the row's high bits, the low bits of each column, and the
    /// terms times `scale` and times `sign` for each member of T.
    pub fn rows(
        &mut self,
        completions: &Completions,
        placed: usize,
        scale: Wide,
        sign: f64,
        mut visit: impl FnMut(usize, &[(usize, Wide)], &[f64]),
    ) {
        let (low, high) = self.roots.split_at(self.roots.len().min(7));
        let sides = [(&mut self.low, low, (0, Wide::ONE)), (&mut self.high, high, (placed, scale))];
        for (products, roots, start) in sides {
            products.clear();
            products.push(start);
            for &(node, weight) in roots {
                let half = products.len();
                products.extend_from_within(..);
                for (mask, product) in &mut products[half..] {
                    (*mask, *product) = (*mask | 1 << node, *product * weight.scaled(sign));
                }
            }
        }
        for &(base, factor) in &self.high {
            let term = |&(mask, product): &(usize, Wide)| (completions.get(base | mask) * product * factor).to_f64();
            self.row.clear();
            self.row.extend(self.low.iter().map(term));
            if base == placed {
                self.row[0] = 0.0;
            }
            visit(base, &self.low, &self.row);
        }
    }
}

/// Sums in four lanes, which a compiler may not do by itself.
fn sum(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<4>();
    let lanes = chunks.iter().fold([0.0; 4], |lanes, chunk| std::array::from_fn(|lane| lanes[lane] + chunk[lane]));
    lanes.iter().chain(rest).sum()
}

pub(super) struct Completions<'a> {
    pub sums: &'a Tables<Wide>,
    /// B for every set. Atomics let threads fill their own blocks while reading finished ones.
    values: Vec<(AtomicU64, AtomicI64)>,
    least: f64,
    /// Sets are handled in blocks that share the bits from this one up.
    block_bits: usize,
}

impl<'a> Completions<'a> {
    /// `log_best` is the weight of the best DAG, which bounds the total from below.
    pub fn of(sums: &'a Tables<Wide>, log_best: f64, clock: Clock) -> Result<Self> {
        let (nodes, everything) = (sums.nodes(), sums.everything());
        // Sums over orders count a DAG at least once, so these bound the weight of all DAGs on a set.
        let gather = |sum: Wide, of_rest: Wide, rest, last| sum + of_rest.normalised() * sums.within(last, rest);
        let starts = over_orders(nodes, Wide::from_log(-log_best), Wide::ZERO, gather);
        let values = (0..everything + 1).into_par_iter().map(|_| (1f64.to_bits().into(), 0.into())).collect();
        let this = Self { sums, values, least: NEGLECTED / (nodes << nodes) as f64, block_bits: block_bits(nodes) };
        let layers = layers(nodes);
        for (done, layer) in layers.iter().rev().enumerate() {
            clock.monitor.progress("Summing over graphs", 0.5 * done as f64 / layers.len() as f64);
            layer.par_iter().with_max_len(1).for_each_init(Terms::default, |terms, &block| {
                let sets = this.sets(block).rev().filter(|&placed| placed != everything);
                for placed in sets.take_while(|placed| placed % 64 != 0 || !clock.expired()) {
                    let matters = |term: Wide| (term * starts[placed]).to_f64() > this.least;
                    let bound = this.find_roots(placed, matters, terms).normalised();
                    let mut share = 0.0;
                    if terms.roots.len() > 1 {
                        terms.rows(&this, placed, bound.reciprocal(), -1.0, |_, _, row| share -= sum(row));
                    }
                    let value = if share > 0.0 { bound.scaled(share).normalised() } else { bound };
                    this.values[placed].0.store(value.mantissa.to_bits(), Relaxed);
                    this.values[placed].1.store(value.exponent, Relaxed);
                }
            });
        }
        if clock.expired() { Err(Error::Interrupted) } else { Ok(this) }
    }

    #[inline(always)]
    pub fn get(&self, placed: usize) -> Wide {
        let (mantissa, exponent) = &self.values[placed];
        Wide { mantissa: f64::from_bits(mantissa.load(Relaxed)), exponent: exponent.load(Relaxed) }
    }

    pub fn total(&self) -> Wide {
        self.get(0)
    }

    /// Notes the nodes whose own term `matters`, and returns the sum of all nodes' own terms.
    pub fn find_roots(&self, placed: usize, matters: impl Fn(Wide) -> bool, terms: &mut Terms) -> Wide {
        terms.roots.clear();
        bits(self.sums.everything() ^ placed).fold(Wide::ZERO, |total, node| {
            let weight = self.sums.within(node, placed);
            let term = weight * self.get(placed | 1 << node);
            if matters(term) {
                terms.roots.push((node, weight.normalised()));
            }
            total + term
        })
    }

    fn sets(&self, block: usize) -> std::ops::Range<usize> {
        block << self.block_bits..(block + 1) << self.block_bits
    }

    /// The arc probabilities, and the rounding error seen in sums that should be 1. The
    /// recurrence runs forwards, carrying the probability that a set holds all its own parents.
    pub fn arcs(&self, clock: Clock) -> Result<(Array2<f64>, f64)> {
        let (nodes, everything) = (self.sums.nodes(), self.sums.everything());
        let threads = rayon::current_num_threads().min(MOST_WORKERS);
        let mut workers: Vec<Vec<i64>> = (0..threads).map(|_| vec![0; everything + 1]).collect();
        workers[0][0] = FIXED_ONE as i64;
        let mut arcs = Array2::<f64>::zeros((nodes, nodes));
        let (mut closed, layers) = (0, layers(nodes));
        for (done, layer) in layers.iter().enumerate() {
            clock.monitor.progress("Summing over graphs", 0.5 + 0.5 * done as f64 / layers.len() as f64);
            let mut gather = |set: usize| workers.iter_mut().map(|own| take(&mut own[set])).fold(0, i64::wrapping_add);
            let of_block = |&block: &usize| self.sets(block).map(&mut gather).collect();
            let inherited: Vec<Vec<i64>> = layer.iter().map(of_block).collect();
            let next = AtomicUsize::new(0);
            let take_next = || Some(next.fetch_add(1, Relaxed)).filter(|&index| index < layer.len());
            let work = |pushed: &mut Vec<i64>| {
                let push = |index: usize| (index, self.push_block(layer[index], &inherited[index], pushed, clock));
                Vec::from_iter(std::iter::from_fn(take_next).map(push))
            };
            let mut parts: Vec<(usize, Array2<f64>)> = workers.par_iter_mut().flat_map_iter(work).collect();
            parts.sort_by_key(|part| part.0);
            parts.iter().for_each(|part| arcs += &part.1);
            closed = inherited.concat().last().copied().unwrap_or(0);
        }
        if clock.expired() {
            return Err(Error::Interrupted);
        }
        let closed = workers.iter().fold(closed, |sum, worker| sum.wrapping_add(worker[everything])) as f64 / FIXED_ONE;
        let rounding = arcs.diag().iter().chain([&closed]).map(|sum| (sum - 1.0).abs()).fold(0.0, f64::max);
        arcs.diag_mut().fill(0.0);
        Ok((arcs.mapv(|probability| probability.clamp(0.0, 1.0)), rounding))
    }

    /// One block's share of the arc probabilities, with each node's total on the diagonal.
    fn push_block(&self, block: usize, inherited: &[i64], pushed: &mut [i64], clock: Clock) -> Array2<f64> {
        let mut arcs = Array2::zeros((self.sums.nodes(), self.sums.nodes()));
        let (mut terms, mut by_column, mut by_row) = (Terms::default(), Vec::new(), Vec::new());
        let sets = self.sets(block).take_while(|placed| placed % 64 != 0 || !clock.expired());
        for (placed, inherited) in sets.zip(inherited) {
            let closed = inherited.wrapping_add(pushed[placed]) as f64 / FIXED_ONE;
            if closed.abs() <= self.least || self.get(placed).is_zero() {
                continue;
            }
            let scale = self.get(placed).reciprocal().scaled(-closed);
            self.find_roots(placed, |term| (term * scale).to_f64().abs() > self.least, &mut terms);
            by_column.clear();
            by_row.clear();
            terms.rows(self, placed, scale, -1.0, |base, columns, row| {
                by_column.resize(row.len(), 0.0);
                by_column.iter_mut().zip(row).for_each(|(sum, term)| *sum += term);
                by_row.push(sum(row));
                for (column, term) in columns.iter().zip(row) {
                    pushed[base | column.0] = pushed[base | column.0].wrapping_add((term * FIXED_ONE) as i64);
                }
            });
            for &(child, weight) in terms.roots.iter().rev() {
                // The probability that the child's non-descendants are exactly the placed nodes.
                let probability = take_upper_half(if by_row.len() > 1 { &mut by_row } else { &mut by_column });
                arcs[(child, child)] += probability;
                let share_without = |parent: usize| self.sums.within(child, placed ^ 1 << parent).ratio(weight);
                bits(placed).for_each(|parent| arcs[(parent, child)] += probability * (1.0 - share_without(parent)));
            }
        }
        arcs
    }
}

/// Sums the entries whose highest bit is set, and folds them onto the others.
fn take_upper_half(values: &mut Vec<f64>) -> f64 {
    let half = values.len() / 2;
    let (lower, upper) = values.split_at_mut(half);
    lower.iter_mut().zip(&*upper).for_each(|(lower, upper)| *lower += upper);
    let total = sum(upper);
    values.truncate(half);
    total
}
