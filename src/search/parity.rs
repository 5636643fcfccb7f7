//! A screen for sets of variables that are unrelated in pairs but tied together as a whole.
//!
//! Each variable's states are split in two. A few words of rows then test one set's parity in
//! a few cycles, which reaches a size or two beyond what scoring every family can.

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
const LARGEST_SET: usize = 6;

/// Which half of a variable's states each sampled row is in.
struct Bit {
    node: usize,
    words: Vec<u64>,
    /// The mean when the halves count as 1 and −1.
    mean: f64,
}

struct Screen {
    bits: Vec<Bit>,
    quick: Vec<[u64; QUICK_WORDS]>,
    rows: usize,
    /// For each bit, the later ones that are unrelated to it.
    unrelated: Vec<Vec<bool>>,
}

impl Screen {
    fn new(table: &Rows) -> Self {
        let mut chosen = table.spread(64 * MOST_WORDS);
        chosen.shuffle(&mut stream(0, "parity", 0));
        let (sampled, rows) = (Rows { weights: vec![1; chosen.len()], ..table.select(&chosen) }, chosen.len());
        let bit = |node: usize| {
            let mut states: Vec<(u64, usize)> =
                cell_totals(&sampled, [node].into_iter()).into_iter().zip(0..).collect();
            states.sort_unstable_by(|a, b| b.cmp(a));
            let (mut is_upper, mut halves) = (vec![false; states.len()], [0, 0]);
            for (count, state) in states {
                is_upper[state] = halves[1] < halves[0];
                halves[usize::from(is_upper[state])] += count;
            }
            let word =
                |codes: &[u16]| codes.iter().rfold(0, |word, &code| word << 1 | u64::from(is_upper[usize::from(code)]));
            let mut words: Vec<u64> = sampled.columns[node].chunks(64).map(word).collect();
            words.resize(words.len().max(QUICK_WORDS), 0);
            Bit { node, words, mean: (halves[0] as f64 - halves[1] as f64) / rows as f64 }
        };
        let bits: Vec<Bit> = (0..table.arities.len()).map(bit).filter(|bit| bit.mean.abs() <= MOST_IMBALANCE).collect();
        let quick = bits.iter().map(|bit| std::array::from_fn(|word| bit.words[word])).collect();
        let mut screen = Self { bits, quick, rows, unrelated: Vec::new() };
        let most = MOST_PAIR_CORRELATION.max(3.0 / (rows as f64).sqrt());
        let unrelated = |a: usize| (0..screen.bits.len()).map(|b| b > a && excess(&screen, &[a, b]) < most).collect();
        screen.unrelated = (0..screen.bits.len()).into_par_iter().map(unrelated).collect();
        screen
    }

    /// Tests the sets of up to `size` bits that add some of `later` to `set`, whose parity is given.
    fn descend(
        &self,
        set: &mut Vec<usize>,
        parity: [u64; QUICK_WORDS],
        later: &[usize],
        size: usize,
        found: &mut Vec<(f64, Vec<usize>)>,
    ) {
        if set.len() >= 2 {
            test_each(self, set, parity, later, found);
        }
        if set.len() + 2 > size {
            return;
        }
        for (place, &next) in later.iter().enumerate() {
            let parity = std::array::from_fn(|word| parity[word] ^ self.quick[next][word]);
            set.push(next);
            if set.len() + 1 == size {
                // Testing a set takes no longer than ruling it out.
                test_each(self, set, parity, &later[place + 1..], found);
            } else {
                let later: Vec<usize> =
                    later[place + 1..].iter().copied().filter(|&other| self.unrelated[next][other]).collect();
                self.descend(set, parity, &later, size, found);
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
    (1.0 - 2.0 * f64::from(odd) / screen.rows as f64 - set.iter().map(|&bit| screen.bits[bit].mean).product::<f64>())
        .abs()
}

#[multiversion(targets = "simd")]
fn test_each(
    screen: &Screen,
    set: &[usize],
    parity: [u64; QUICK_WORDS],
    lasts: &[usize],
    found: &mut Vec<(f64, Vec<usize>)>,
) {
    let quick_rows = screen.rows.min(64 * QUICK_WORDS) as u32;
    // Chance passes the first test once in 2,000 sets, and the second once in 30 million.
    let (suspicious, convincing) = ((3.5 * f64::from(quick_rows).sqrt()) as u32, 5.5 / (screen.rows as f64).sqrt());
    for &last in lasts {
        let odd: u32 = parity.iter().zip(&screen.quick[last]).map(|(a, b)| (a ^ b).count_ones()).sum();
        if (2 * odd).abs_diff(quick_rows) > suspicious && screen.unrelated[set[set.len() - 1]][last] {
            let set = [set, &[last]].concat();
            let excess = excess(screen, &set);
            found.extend((excess > convincing).then_some((excess, set)));
        }
    }
}

/// The strongest few parities among all the sets up to the largest size at which there are at most `most_sets`.
pub(super) fn parities(table: &Rows, most_sets: f64, clock: Clock) -> Vec<NodeSet> {
    const MOST_FOR_A_NODE: usize = 16;
    let screen = Screen::new(table);
    let count = screen.bits.len();
    let sets_of =
        |size: usize| (0..size).map(|taken| count.saturating_sub(taken) as f64 / (taken + 1) as f64).product::<f64>();
    let Some(size) = (3..=LARGEST_SET).take_while(|&size| sets_of(size) <= most_sets).last() else { return Vec::new() };
    let starting_with = |first: usize| {
        let later: Vec<usize> =
            (0..count).filter(|&other| screen.unrelated[first][other] && !clock.expired()).collect();
        let mut found = Vec::new();
        screen.descend(&mut vec![first], screen.quick[first], &later, size, &mut found);
        // A product of two parities is a parity too, so the smaller sets come first among equals.
        found.sort_by(|a, b| (b.0 / b.1.len() as f64).total_cmp(&(a.0 / a.1.len() as f64)));
        found.into_iter().take(MOST_FOR_A_NODE).map(|(_, set)| set.iter().map(|&bit| screen.bits[bit].node).collect())
    };
    (0..count).into_par_iter().with_max_len(1).flat_map_iter(starting_with).collect()
}
