//! Collects Occam's window by exact scores: a best-first search around known graphs.

use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use super::builder::{Builder, Draw};
use super::ranking::{Ranked, Ranking};
use crate::family::Scorer;
use crate::graph::{Members, NodeSet, Orienter, reached};
use crate::math::{Random, log_sum_exp, stream};
use crate::monitor::Clock;

/// A neighbour's weight is guessed from one DAG. Its class may be this much larger, in logs.
const SIZE_SLACK: f64 = 2.0;
/// The members of a class from which neighbours are sought.
const MEMBERS_EXPANDED: usize = 12;

/// A graph to look at: a stored DAG with up to two parents toggled, as (child, parent).
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Lead {
    /// The guess at its class's log weight, in millionths.
    guess: i64,
    dag: usize,
    toggles: [Option<(u16, u16)>; 2],
}

pub(crate) struct Classes<'a> {
    scorer: &'a dyn Scorer,
    orienter: Orienter<'a, dyn Scorer + 'a>,
    found: Vec<Members>,
    keys: Vec<u64>,
    known: FxHashSet<u64>,
    /// The classes whose neighbours are not yet among the leads.
    unexpanded: BinaryHeap<(i64, usize)>,
    leads: BinaryHeap<Lead>,
    dags: Vec<Vec<NodeSet>>,
    random: Random,
    /// Leads further below the best than this, in logs, are never followed.
    horizon: f64,
    pub log_best: f64,
    /// The most DAGs in any class found.
    pub largest: f64,
}

fn millionths(log_weight: f64) -> i64 {
    (log_weight * 1e6).round() as i64
}

impl<'a> Classes<'a> {
    pub fn new(scorer: &'a dyn Scorer, seed: u64, deepest_ratio: f64) -> Self {
        let (found, keys, known, unexpanded, leads, dags) = Default::default();
        Self {
            scorer,
            orienter: Orienter::new(scorer),
            found,
            keys,
            known,
            unexpanded,
            leads,
            dags,
            random: stream(seed, "window", 0),
            log_best: f64::NEG_INFINITY,
            largest: 1.0,
            horizon: deepest_ratio.ln() + 2.0 * SIZE_SLACK,
        }
    }

    pub fn len(&self) -> usize {
        self.found.len()
    }

    pub fn count_within(&self, ratio: f64) -> usize {
        self.found.iter().filter(|class| class.log_weight() >= self.log_best - ratio.ln() - 1e-9).count()
    }

    pub fn contains(&self, key: u64) -> bool {
        self.known.contains(&key)
    }

    /// The log weight of all the classes found.
    pub fn log_total(&self) -> f64 {
        log_sum_exp(self.found.iter().map(|class| class.log_weight()))
    }

    /// Weighs the class of an allowed DAG.
    pub fn add(&mut self, dag: &[NodeSet]) {
        let class = self.scorer.structure().class_of(dag);
        let key = class.key();
        if self.contains(key) {
            return;
        }
        let members = self.orienter.members(&class);
        if members.log_weight().is_finite() {
            self.log_best = self.log_best.max(members.log_weight());
            self.largest = self.largest.max(members.count());
            self.unexpanded.push((millionths(members.log_weight() - SIZE_SLACK), self.found.len()));
            self.known.insert(key);
            self.keys.push(key);
            self.found.push(members);
        }
    }

    /// Notes a DAG to be weighed if the search gets down to it.
    pub fn suggest(&mut self, dag: &[NodeSet], log_weight: f64) {
        let guess = log_weight + self.largest.ln();
        if guess > self.log_best - self.horizon {
            self.leads.push(Lead { guess: millionths(guess), dag: self.dags.len(), toggles: [None; 2] });
            self.dags.push(dag.to_vec());
        }
    }

    /// Searches down to 1/`ratio` of the best, looking at no more than `steps` graphs.
    /// Returns the ratio down to which it has left nothing untried.
    pub fn explore(&mut self, ratio: f64, mut steps: usize, clock: Clock) -> f64 {
        loop {
            let (lead, class) =
                (self.leads.peek().map(|lead| lead.guess), self.unexpanded.peek().map(|&(guess, _)| guess));
            let Some(next) = lead.max(class) else { return ratio };
            let depth = self.log_best - next as f64 / 1e6 - SIZE_SLACK;
            if depth > ratio.ln() || steps == 0 || clock.expired() {
                return depth.exp().min(ratio);
            }
            steps -= 1;
            if class > lead {
                self.unexpanded.pop().into_iter().for_each(|(_, index)| self.expand(index, clock));
                steps = steps.saturating_sub(MEMBERS_EXPANDED / 2);
                if clock.expired() {
                    return depth.exp().min(ratio);
                }
            } else if let Some(lead) = self.leads.pop() {
                let mut dag = self.dags[lead.dag].clone();
                lead.toggles
                    .iter()
                    .flatten()
                    .for_each(|&(child, parent)| dag[usize::from(child)].toggle(parent.into()));
                let closes_cycle = |&(child, _): &(u16, u16)| {
                    reached(dag.len(), |node| &dag[node], dag[usize::from(child)].iter())[child.into()]
                };
                if !lead.toggles.iter().flatten().any(closes_cycle) {
                    self.add(&dag);
                }
            }
        }
    }

    fn expand(&mut self, index: usize, clock: Clock) {
        let members = &self.found[index];
        let (log_weight, log_count) = (members.log_weight(), members.count().ln().min(700.0));
        let mut tried = FxHashSet::default();
        for (share, dag) in members.listed(MEMBERS_EXPANDED, &mut self.random) {
            // A listed member's own weight counts, in case the members weigh unequally.
            let base = log_weight
                + if log_count <= (MEMBERS_EXPANDED as f64).ln() + 1e-9 {
                    (share.ln() + log_count).min(0.0)
                } else {
                    0.0
                };
            let mut note = |gain: f64, toggles| {
                if base + gain > self.log_best - self.horizon {
                    self.leads.push(Lead { guess: millionths(base + gain), dag: self.dags.len(), toggles });
                }
            };
            for child in (0..dag.len())
                .filter(|&child| tried.insert((child, dag[child].clone())))
                .take_while(|_| !clock.expired())
            {
                let near = self.scorer.neighbourhood(child, &dag[child]);
                for (node, &gain) in near
                    .gains
                    .iter()
                    .enumerate()
                    .filter(|&(node, &gain)| gain > -self.horizon && !dag[node].contains(child))
                {
                    note(gain, [Some((child as u16, node as u16)), None]);
                }
                for parent in dag[child].iter().filter(|&parent| dag[parent].toggled(parent) != dag[child]) {
                    let gain = near.gains[parent] + self.scorer.neighbourhood(parent, &dag[parent]).gains[child];
                    note(gain, [Some((child as u16, parent as u16)), Some((parent as u16, child as u16))]);
                }
            }
            self.dags.push(dag);
        }
    }

    /// The best classes down to 1/`ratio` of the best, at most `most` of them, without their probabilities.
    pub fn ranked(mut self, ratio: f64, most: usize, searched_to: f64, builder: &mut Builder) -> Ranking {
        /// Lists of members share room for about this many families.
        const ROOM: f64 = 200_000.0;
        let (log_total, log_floor, scorer, mut place) =
            (self.log_total(), self.log_best - ratio.ln() - 1e-9, self.scorer, 0);
        let classes = self.keys.into_iter().zip(self.found).map(|(key, class)| (class.log_weight(), (key, class)));
        let mut classes = Vec::from_iter(classes.filter(|&(log_weight, _)| log_weight >= log_floor));
        classes.sort_by_key(|&(_, (key, _))| key);
        Ranking::new(classes, most, searched_to, |(key, class)| {
            place += 1;
            let share = (class.log_weight() - log_total).exp().max(if place == 1 { 0.25 } else { 0.0 });
            let size = ((ROOM * share) as usize / scorer.nodes()).clamp(if place <= 50 { 24 } else { 6 }, 720);
            let (listed, best) = (class.listed(size, &mut self.random), class.best());
            let repeats = builder.tables().div_ceil(listed.len());
            let copies = listed.iter().flat_map(|member| std::iter::repeat_n(member, repeats)).enumerate();
            let members = Draw::merged(
                copies.map(|(table, &(weight, ref dag))| Draw { graph: builder.graph(key, dag, table), weight }),
            );
            let log_marginal_likelihood = Some(scorer.graph_weight(&best) - scorer.structure().graph_weight(&best));
            Ranked { log_marginal_likelihood, ..Ranked::of_class(&class, &best, builder.graph(key, &best, 0), members) }
        })
    }
}
