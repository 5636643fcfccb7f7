//! Collects Occam's window by exact scores: a best-first search around known graphs.

use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Builder, Ranked};
use crate::graph::{Class, Members, NodeSet, Orienter, arcs, reached};
use crate::math::{Random, log_sum_exp, stream};
use crate::monitor::Clock;
use crate::score::Scorer;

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
    scorer: &'a Scorer<'a>,
    orienter: Orienter<'a, Scorer<'a>>,
    found: Vec<(u64, Members)>,
    places: FxHashMap<u64, usize>,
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
    pub fn new(scorer: &'a Scorer<'a>, seed: u64, deepest_ratio: f64) -> Self {
        let (found, places, unexpanded, leads, dags) = Default::default();
        Self {
            scorer,
            orienter: Orienter::new(scorer),
            found,
            places,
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
        self.found.iter().filter(|class| class.1.log_weight() >= self.log_best - ratio.ln() - 1e-9).count()
    }

    pub fn contains(&self, key: u64) -> bool {
        self.places.contains_key(&key)
    }

    /// The log weight of all the classes found.
    pub fn log_total(&self) -> f64 {
        log_sum_exp(self.found.iter().map(|class| class.1.log_weight()))
    }

    /// Weighs the class of an allowed DAG.
    pub fn add(&mut self, dag: &[NodeSet]) {
        let class = Class::of(dag);
        let key = class.key();
        if self.contains(key) {
            return;
        }
        let members = self.orienter.members(&class);
        if members.log_weight().is_finite() {
            self.log_best = self.log_best.max(members.log_weight());
            self.largest = self.largest.max(members.count());
            self.unexpanded.push((millionths(members.log_weight() - SIZE_SLACK), self.found.len()));
            self.places.insert(key, self.found.len());
            self.found.push((key, members));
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
            let (lead, class) = (self.leads.peek().map(|lead| lead.guess), self.unexpanded.peek().map(|class| class.0));
            let Some(next) = lead.max(class) else { return ratio };
            let depth = self.log_best - next as f64 / 1e6 - SIZE_SLACK;
            if depth > ratio.ln() || steps == 0 || clock.expired() {
                return depth.exp().min(ratio);
            }
            steps -= 1;
            if class > lead {
                self.unexpanded.pop().into_iter().for_each(|class| self.expand(class.1, clock));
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
        let members = &self.found[index].1;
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

    /// The best classes down to 1/`ratio` of the best, at most `most` of them, without their
    /// probabilities; and the ratio of the best to the first one left out for lack of room.
    pub fn ranked(mut self, ratio: f64, most: usize, builder: &mut Builder) -> (Vec<Ranked>, f64) {
        /// Lists of members share room for about this many families.
        const ROOM: f64 = 200_000.0;
        self.found.retain(|class| class.1.log_weight() >= self.log_best - ratio.ln() - 1e-9);
        self.found.sort_by(|a, b| b.1.log_weight().total_cmp(&a.1.log_weight()).then(a.0.cmp(&b.0)));
        let reach =
            self.found.get(most).map_or(f64::INFINITY, |class| (self.log_best - class.1.log_weight() - 2e-9).exp());
        self.found.truncate(most);
        let (log_total, scorer) = (self.log_total(), self.scorer);
        let rank = |(place, (key, members)): (usize, &(u64, Members))| {
            let share = (members.log_weight() - log_total).exp().max(if place == 0 { 0.25 } else { 0.0 });
            let listed = members.listed(
                ((ROOM * share) as usize / scorer.nodes()).clamp(if place < 50 { 24 } else { 6 }, 720),
                &mut self.random,
            );
            let repeats = builder.tables().div_ceil(listed.len());
            let copies = listed.iter().flat_map(|member| std::iter::repeat_n(member, repeats)).enumerate();
            let weighted = Builder::merged(
                copies.map(|(table, (share, dag))| (builder.graph(*key, dag, table), *share)).collect(),
            );
            let best = members.best();
            let log_prior: f64 =
                best.iter().enumerate().map(|(child, parents)| scorer.structure.log_weight(child, parents)).sum();
            let log_marginal_likelihood = Some(scorer.graph_weight(&best) - log_prior);
            Ranked {
                log_marginal_likelihood,
                ..Ranked::of_class(members, &best, builder.graph(*key, &best, 0), weighted)
            }
        };
        (self.found.iter().enumerate().map(rank).collect(), reach)
    }
}

impl Ranked {
    /// A class whose best DAG is `dag`, stored as graph number `best`.
    pub(crate) fn of_class(class: &Members, dag: &[NodeSet], best: u32, members: super::Weighted) -> Self {
        let possible = class.possible_parents();
        let reversible = arcs(dag).filter(|&(parent, child)| possible[parent].contains(child)).collect();
        Self {
            log_weight: class.log_weight(),
            dags: class.count().min(f64::MAX),
            reversible,
            ..Self::listed(None, best, members)
        }
    }

    /// A single DAG, not yet weighed.
    pub(crate) fn listed(name: Option<String>, best: u32, members: super::Weighted) -> Self {
        Self {
            name,
            log_weight: 0.0,
            probability: None,
            error: None,
            dags: 1.0,
            log_marginal_likelihood: None,
            best,
            reversible: Vec::new(),
            members,
        }
    }
}
