//! A screen for sets of variables that are unrelated in pairs but tied together as a whole.
//!
//! Each variable's states are split in two. A few words of rows then test one set's parity in
//! a few cycles, which reaches a size or two beyond what scoring every family can.

use std::ops::RangeInclusive;

use multiversion::multiversion;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::counts::cell_totals;
use crate::dataset::Rows;
use crate::graph::NodeSet;
use crate::math::stream;
use crate::monitor::Clock;

/// The words of rows that every set is tested on, and that a suspect is tested on.
const QUICK_WORDS: usize = 4;
const MOST_WORDS: usize = 64;
/// A more lopsided variable lets the others show without it, so that greedy search needs no help.
const MOST_IMBALANCE: f64 = 0.6;
/// Likewise for a pair with more correlation than this.
const MOST_PAIR_CORRELATION: f64 = 0.25;
const MOST_FOR_A_NODE: usize = 16;

/// Which half of a variable's states each sampled row is in.
struct Bit {
    node: usize,
    words: Vec<u64>,
    /// The mean when the halves count as 1 and −1.
    mean: f64,
}

struct Screen {
    bits: Vec<Bit>,
    /// Each bit's first words and its mean, close together.
    quick: Vec<Product>,
    rows: usize,
    /// For each bit, the later ones that are unrelated to it.
    unrelated: Vec<Vec<bool>>,
}

/// The product of some bits in the first rows, and its mean if they were independent.
#[derive(Clone, Copy)]
struct Product {
    words: [u64; QUICK_WORDS],
    mean: f32,
}

impl Product {
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self { words: std::array::from_fn(|word| self.words[word] ^ other.words[word]), mean: self.mean * other.mean }
    }
}

/// The strongest sets, each with its strength.
#[derive(Default)]
struct Finds(Vec<(f64, Vec<usize>)>);

impl Finds {
    fn add(&mut self, excess: f64, set: Vec<usize>) {
        // A product of two parities is a parity too, so the smaller sets come first among equals.
        let strength = excess / set.len() as f64;
        self.0.insert(self.0.partition_point(|find| find.0 >= strength), (strength, set));
        self.0.truncate(MOST_FOR_A_NODE);
    }
}

fn bit(sample: &Rows, node: usize) -> Bit {
    let mut states: Vec<(u64, usize)> = cell_totals(sample, [node].into_iter()).into_iter().zip(0..).collect();
    states.sort_unstable_by(|a, b| b.cmp(a));
    let (mut is_upper, mut halves) = (vec![false; states.len()], [0, 0]);
    for (count, state) in states {
        is_upper[state] = halves[1] < halves[0];
        halves[usize::from(is_upper[state])] += count;
    }
    let word = |codes: &[u16]| codes.iter().rfold(0, |word, &code| word << 1 | u64::from(is_upper[usize::from(code)]));
    let mut words: Vec<u64> = sample.columns[node].chunks(64).map(word).collect();
    words.resize(words.len().max(QUICK_WORDS), 0);
    Bit { node, words, mean: (halves[0] as f64 - halves[1] as f64) / sample.len() as f64 }
}

impl Screen {
    fn new(bits: Vec<Bit>, rows: usize) -> Self {
        let quick = |bit: &Bit| Product { words: std::array::from_fn(|word| bit.words[word]), mean: bit.mean as f32 };
        let mut screen = Self { quick: bits.iter().map(quick).collect(), bits, rows, unrelated: Vec::new() };
        let most = MOST_PAIR_CORRELATION.max(3.0 / (rows as f64).sqrt());
        let unrelated = |a: usize| (0..screen.bits.len()).map(|b| b > a && excess(&screen, &[a, b]) < most).collect();
        screen.unrelated = (0..screen.bits.len()).into_par_iter().map(unrelated).collect();
        screen
    }

    /// Tests the sets of up to `size` bits that add some of `later` to `set`.
    fn descend(&self, set: &mut Vec<usize>, product: Product, later: &[usize], size: usize, finds: &mut Finds) {
        if set.len() >= 2 {
            test_each(self, set, product, later, finds);
        }
        for (place, &next) in later.iter().enumerate() {
            let (product, later) = (product.times(self.quick[next]), &later[place + 1..]);
            set.push(next);
            if set.len() + 1 == size {
                // Testing a set is as quick as ruling it out.
                test_each(self, set, product, later, finds);
            } else {
                let later: Vec<usize> = later.iter().copied().filter(|&other| self.unrelated[next][other]).collect();
                self.descend(set, product, &later, size, finds);
            }
            set.pop();
        }
    }
}

/// How far the mean of the bits' product is from the product of their means.
#[multiversion(targets = "simd")]
fn excess(screen: &Screen, set: &[usize]) -> f64 {
    let mut parity = [0; MOST_WORDS];
    set.iter().for_each(|&bit| parity.iter_mut().zip(&screen.bits[bit].words).for_each(|(sum, word)| *sum ^= word));
    let odd: u32 = parity.iter().map(|word| word.count_ones()).sum();
    let expected: f64 = set.iter().map(|&bit| screen.bits[bit].mean).product();
    (1.0 - 2.0 * f64::from(odd) / screen.rows as f64 - expected).abs()
}

#[multiversion(targets = "simd")]
fn test_each(screen: &Screen, set: &[usize], product: Product, lasts: &[usize], finds: &mut Finds) {
    let quick_rows = screen.rows.min(64 * QUICK_WORDS) as f32;
    // Chance passes the first test once in 2,000 sets, and the second once in 30 million.
    let (suspicious, convincing) = (3.5 * quick_rows.sqrt(), 5.5 / (screen.rows as f64).sqrt());
    for &last in lasts {
        let Product { words, mean } = product.times(screen.quick[last]);
        let odd: u32 = words.iter().map(|word| word.count_ones()).sum();
        if ((2 * odd) as f32 - quick_rows * (1.0 - mean)).abs() > suspicious
            && screen.unrelated[set[set.len() - 1]][last]
        {
            let set = [set, &[last]].concat();
            let excess = excess(screen, &set);
            if excess > convincing {
                finds.add(excess, set);
            }
        }
    }
}

/// Parities, strongest first, among the sets of these sizes. A size with more than `most_sets` sets is left out.
pub(super) fn parities(table: &Rows, sizes: RangeInclusive<usize>, most_sets: f64, clock: Clock) -> Vec<NodeSet> {
    if sizes.is_empty() || clock.expired() {
        return Vec::new();
    }
    let mut chosen = table.spread(64 * MOST_WORDS);
    chosen.shuffle(&mut stream(0, "parity", 0));
    let sample = Rows { weights: vec![1; chosen.len()], ..table.select(&chosen) };
    let bits: Vec<Bit> = (0..table.arities.len())
        .map(|node| bit(&sample, node))
        .filter(|bit| bit.mean.abs() <= MOST_IMBALANCE)
        .collect();
    let count = bits.len();
    let sets_of =
        |size: usize| (0..size).map(|taken| count.saturating_sub(taken) as f64 / (taken + 1) as f64).product::<f64>();
    let Some(size) = sizes.clone().take_while(|&size| sets_of(size) <= most_sets).last() else { return Vec::new() };
    let screen = Screen::new(bits, sample.len());
    let starting_with = |first: usize| {
        let later: Vec<usize> = (0..count).filter(|&other| screen.unrelated[first][other]).collect();
        let mut finds = Finds::default();
        if !clock.expired() {
            screen.descend(&mut vec![first], screen.quick[first], &later, size, &mut finds);
        }
        finds.0.into_iter().filter(|find| sizes.contains(&find.1.len()))
    };
    let mut finds: Vec<_> = (0..count).into_par_iter().with_max_len(1).flat_map_iter(starting_with).collect();
    finds.sort_by(|a, b| b.0.total_cmp(&a.0));
    finds.into_iter().map(|(_, set)| set.iter().map(|&bit| screen.bits[bit].node).collect()).collect()
}
