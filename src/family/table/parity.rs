//! A screen for sets of variables that are unrelated in pairs but tied together as a whole.
//!
//! Each variable's states are split in two. A few words of rows then test one set's parity in a few cycles.
//! Where even that is too slow, a set is seen as two halves whose parities nearly agree: the halves are
//! sorted by their parities in a few rows, and only those that match are tested (locality-sensitive hashing).

use std::ops::RangeInclusive;

use multiversion::multiversion;
use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::counts::cell_totals;
use super::triples::tied_triples;
use crate::data::Rows;
use crate::graph::NodeSet;
use crate::math::stream;
use crate::monitor::Clock;

/// The words of rows that every set is tested on, and that a suspect is tested on.
const QUICK_WORDS: usize = 4;
const MOST_WORDS: usize = 64;
/// In an exact parity, a more lopsided variable lets the others show without it, so that greedy search needs no help.
const MOST_IMBALANCE: f64 = 0.6;
/// Likewise for a pair with more correlation than this.
const MOST_PAIR_CORRELATION: f64 = 0.25;
/// With fewer rows not even a perfect parity is convincing.
const LEAST_ROWS: u64 = 30;
const MOST_FOR_A_NODE: usize = 16;
/// Sorting one half into its bucket costs as much as this many tests.
const SORTING_COST: f64 = 8.0;
/// With no key every set is tested, in this many rounds for the threads to share.
const PARTS: usize = 4;
/// Rounds are repeated until a parity that holds in this share of the rows is likely to be found.
const WEAKEST_AGREEMENT: f64 = 0.65;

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
    /// For each bit, whether each later one is unrelated to it.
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

/// Up to three bits in increasing order. A shorter half repeats its last.
type Half = [u16; 3];

/// The halves of one size, in increasing order.
struct Halves {
    size: usize,
    members: Vec<Half>,
}

/// The halves' places in order of bucket, and where each bucket ends.
struct Buckets {
    places: Vec<u32>,
    ends: Vec<u32>,
}

/// The first or the second halves of the sets, sorted into buckets.
type Side<'a> = (&'a Halves, &'a Buckets);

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

    fn halves(&self, size: usize) -> Halves {
        let mut members: Vec<Half> = (0..self.bits.len() as u16).map(|bit| [bit; 3]).collect();
        for place in 1..size {
            let longer = |half: Half| {
                let fits = move |&next: &u16| half.iter().all(|&bit| self.unrelated[bit as usize][next as usize]);
                let with = move |next: u16| std::array::from_fn(|index| if index < place { half[index] } else { next });
                (half[2]..self.bits.len() as u16).filter(fits).map(with)
            };
            members = members.into_iter().flat_map(longer).collect();
        }
        Halves { size, members }
    }

    /// Each bit's values in `length` random rows, relative to one more row so that a parity's sign does not matter.
    fn keys(&self, length: u32, round: usize) -> Vec<u32> {
        let mut random = stream(0, "keys", round as u64);
        let rows: Vec<usize> = (0..=length).map(|_| random.random_range(0..self.rows)).collect();
        let key = |bit: &Bit| {
            let value = |row: usize| (bit.words[row / 64] >> (row % 64) & 1) as u32;
            rows[1..].iter().fold(0, |key, &row| key << 1 | value(row) ^ value(rows[0]))
        };
        self.bits.iter().map(key).collect()
    }

    /// The sets that stand out among those whose halves have the same key, each with its strength.
    fn round(&self, [firsts, seconds]: &[Halves; 2], length: u32, round: usize) -> Vec<(f64, NodeSet)> {
        let keys = self.keys(length, round);
        let own = (firsts.size < seconds.size).then(|| firsts.sorted(&keys, length));
        let shared = seconds.sorted(&keys, length);
        let part = if length == 0 { (round, PARTS) } else { (0, 1) };
        strongest(test_buckets(self, [(firsts, own.as_ref().unwrap_or(&shared)), (seconds, &shared)], part))
    }
}

impl Halves {
    fn sorted(&self, keys: &[u32], length: u32) -> Buckets {
        let key = |half: &Half| half[..self.size].iter().fold(0, |key, &bit| key ^ keys[usize::from(bit)]);
        let keys: Vec<u32> = self.members.iter().map(key).collect();
        let (mut places, mut ends) = (vec![0; keys.len()], vec![0; 1 << length]);
        keys.iter().for_each(|&key| ends[key as usize] += 1);
        ends.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        for (place, &key) in (0..).zip(&keys) {
            places[ends[key as usize] as usize] = place;
            ends[key as usize] += 1;
        }
        Buckets { places, ends }
    }
}

/// A few of the strongest sets for each first member, strongest first and each once.
fn strongest(mut finds: Vec<(f64, NodeSet)>) -> Vec<(f64, NodeSet)> {
    finds.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    finds.dedup();
    let mut kept = rustc_hash::FxHashMap::<u16, usize>::default();
    finds.retain(|find| *kept.entry(find.1.as_slice()[0]).and_modify(|kept| *kept += 1).or_default() < MOST_FOR_A_NODE);
    finds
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
fn test_buckets(screen: &Screen, sides: [Side; 2], (part, parts): (usize, usize)) -> Vec<(f64, NodeSet)> {
    let quick_rows = screen.rows.min(64 * QUICK_WORDS) as f32;
    // Chance passes the first test once in 2,000 sets, and the second once in 30 million.
    let (suspicious, convincing) = (3.5 * quick_rows.sqrt(), 5.5 / (screen.rows as f64).sqrt());
    let (mut matched, mut finds) = ([Vec::new(), Vec::new()], Vec::new());
    for bucket in 0..sides[0].1.ends.len() {
        for (matched, (halves, Buckets { places, ends })) in matched.iter_mut().zip(sides) {
            matched.clear();
            // Duplicated columns crowd a few buckets, which could take any time.
            let room = 64 + 4 * places.len() / ends.len();
            let start = bucket.checked_sub(1).map_or(0, |before| ends[before] as usize);
            for &place in places[start..ends[bucket] as usize].iter().take(room) {
                let half = halves.members[place as usize];
                let quick = |bit: u16| screen.quick[usize::from(bit)];
                let product = half[1..halves.size].iter().fold(quick(half[0]), |all, &bit| all.times(quick(bit)));
                matched.push((product, half));
            }
        }
        for (product, first) in matched[0].iter().skip(part).step_by(parts) {
            for (other, second) in matched[1].iter().rev().take_while(|second| second.1[0] > first[2]) {
                let Product { words, mean } = product.times(*other);
                let odd: u32 = words.iter().map(|word| word.count_ones()).sum();
                if ((2 * odd) as f32 - quick_rows * (1.0 - mean)).abs() > suspicious
                    && first.iter().all(|&a| second.iter().all(|&b| screen.unrelated[usize::from(a)][usize::from(b)]))
                {
                    let set = first[..sides[0].0.size].iter().chain(&second[..sides[1].0.size]);
                    let set: SmallVec<[usize; 6]> = set.map(|&bit| bit.into()).collect();
                    let excess = excess(screen, &set);
                    // A product of two parities is a parity too, so the smaller sets come first among equals.
                    let nodes = set.iter().map(|&bit| screen.bits[bit].node);
                    finds.extend((excess > convincing).then(|| (excess / set.len() as f64, nodes.collect())));
                }
            }
            if finds.len() > 4 * MOST_FOR_A_NODE * screen.bits.len() {
                finds = strongest(finds);
            }
        }
    }
    finds
}

/// The length of key and the number of rounds that find the most within `work` tests; `None` if that is too little.
fn design(bits: usize, size: usize, work: f64) -> Option<(u32, usize)> {
    let sets_of =
        |size: usize| (0..size).map(|taken| bits.saturating_sub(taken) as f64 / (taken + 1) as f64).product::<f64>();
    let sorting = SORTING_COST * (sets_of(size / 2) + sets_of(size.div_ceil(2)));
    let length = (sets_of(size) / sorting).log2().ceil().clamp(1.0, 20.0);
    let round = sorting + sets_of(size) / length.exp2();
    let rounds = (3.0 / WEAKEST_AGREEMENT.powf(length + 1.0)).min(work / round).floor();
    if sets_of(size) + PARTS as f64 * sorting <= rounds * round {
        return Some((0, PARTS));
    }
    (rounds >= 2.0).then_some((length as u32, rounds as usize))
}

/// Parities, strongest first, among the sets of these sizes, which are from 3 to 6. Each size may take `work` tests.
/// With `every_triple`, other ties of three follow them.
pub(crate) fn parities(
    table: &Rows,
    sizes: RangeInclusive<usize>,
    work: f64,
    every_triple: bool,
    clock: Clock,
) -> Vec<NodeSet> {
    if sizes.is_empty() || table.total() < LEAST_ROWS || clock.expired() {
        return Vec::new();
    }
    let mut chosen = table.spread(64 * MOST_WORDS);
    chosen.shuffle(&mut stream(0, "parity", 0));
    let sample = Rows { weights: vec![1; chosen.len()], ..table.select(&chosen) };
    let mut bits = Vec::from_iter((0..table.arities.len()).map(|node| bit(&sample, node)));
    let mut triples = Vec::new();
    if every_triple && sizes.contains(&3) && (bits.len() as f64).powi(3) / 6.0 <= work {
        let words = Vec::from_iter(bits.iter().map(|bit| bit.words.as_slice()));
        triples = strongest(tied_triples(&words, sample.len(), MOST_FOR_A_NODE, clock));
    }
    bits.retain(|bit| bit.mean.abs() <= MOST_IMBALANCE);
    let possible = sizes.take_while(|&size| size <= bits.len());
    let designs: Vec<_> = possible.map_while(|size| Some((size, design(bits.len(), size, work)?))).collect();
    if designs.is_empty() {
        return triples.into_iter().map(|find| find.1).collect();
    }
    let screen = Screen::new(bits, sample.len());
    let mut finds = Vec::new();
    for (size, (length, rounds)) in designs.into_iter().take_while(|_| !clock.expired()) {
        let halves = [size / 2, size.div_ceil(2)].map(|size| screen.halves(size));
        let round = |round: usize| if clock.expired() { Vec::new() } else { screen.round(&halves, length, round) };
        finds.par_extend((0..rounds).into_par_iter().flat_map_iter(round));
    }
    let finds = strongest(finds);
    triples.retain(|(_, set)| finds.iter().all(|(_, known)| known != set));
    finds.into_iter().chain(triples).map(|find| find.1).collect()
}
