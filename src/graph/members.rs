//! Sums over the DAGs of an equivalence class without listing them.
//!
//! The reversible links fall into connected parts that are oriented independently. Each
//! orientation of a part has one source, and choosing it directs some links and leaves
//! smaller parts (He, Jia and Yu 2015). That recursion gives a tree of choices.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rand::seq::SliceRandom;
use rustc_hash::FxHashMap;
use statrs::function::factorial::ln_factorial;

use super::NodeSet;
use super::cpdag::Cpdag;
use crate::math::{Random, argmax, log_sum_exp, mix, pick};

/// Larger cliques are counted by formula where possible, since the recursion doubles with each node.
const LARGEST_EXPANDED_CLIQUE: usize = 6;

/// What the members of a class weigh.
pub(crate) trait FamilyWeights {
    /// The log weight of a family; −∞ if it is not allowed.
    fn log_weight(&self, child: usize, parents: &NodeSet) -> f64;

    /// Whether all orientations of the links among these nodes weigh the same.
    fn is_even(&self, nodes: &NodeSet) -> bool;
}

/// Connected nodes that share the parents `inherited`.
struct Part {
    nodes: NodeSet,
    inherited: NodeSet,
    /// Empty for a clique whose orders all weigh the same.
    choices: Vec<Choice>,
    sums: Sums,
    arcs: OnceLock<Vec<ArcShare>>,
}

/// An arc as (parent, child), and the share of the weight that has it.
type ArcShare = ((usize, usize), f64);

impl Part {
    /// Those into its nodes.
    fn arcs(&self) -> &[ArcShare] {
        self.arcs.get_or_init(|| {
            let mut shares = BTreeMap::new();
            let mut add = |arc, share| *shares.entry(arc).or_default() += share;
            for Choice { source, rest, sums } in &self.choices {
                let weight = (sums.total - self.sums.total).exp();
                self.inherited.iter().for_each(|parent| add((parent, *source), weight));
                rest.iter().flat_map(|part| part.arcs()).for_each(|&(arc, share)| add(arc, weight * share));
            }
            for node in self.nodes.iter().filter(|_| self.choices.is_empty()) {
                self.inherited.iter().for_each(|parent| add((parent, node), 1.0));
                self.nodes.toggled(node).iter().for_each(|other| add((other, node), 0.5));
            }
            shares.into_iter().collect()
        })
    }
}

struct Choice {
    source: usize,
    rest: Vec<Arc<Part>>,
    sums: Sums,
}

/// Logs of the total weight, the largest weight and the number of allowed orientations.
#[derive(Clone, Copy)]
struct Sums {
    total: f64,
    best: f64,
    count: f64,
}

impl Sums {
    fn product(log_weight: f64, parts: &[Arc<Part>]) -> Self {
        let start = Self { total: log_weight, best: log_weight, count: 0.0 };
        parts.iter().fold(start, |sums, part| Self {
            total: sums.total + part.sums.total,
            best: sums.best + part.sums.best,
            count: sums.count + part.sums.count,
        })
    }
}

/// Builds [`Members`], sharing the parts that classes have in common.
pub(crate) struct Orienter<'a, W: ?Sized> {
    weights: &'a W,
    known: FxHashMap<(NodeSet, NodeSet, u64), Arc<Part>>,
}

impl<'a, W: FamilyWeights + ?Sized> Orienter<'a, W> {
    pub fn new(weights: &'a W) -> Self {
        Self { weights, known: FxHashMap::default() }
    }

    pub fn members(&mut self, class: &Cpdag) -> Members {
        let parts = self.split(&class.reversible, (0..class.compelled.len()).collect(), &class.compelled, |_, _| true);
        Members { nodes: class.compelled.len(), sums: Sums::product(0.0, &parts), parts }
    }

    /// The parts that `nodes` form along the links that are still `open`. `parents` goes with `nodes`.
    fn split(
        &mut self,
        links: &[NodeSet],
        nodes: Vec<usize>,
        parents: &[NodeSet],
        open: impl Fn(usize, usize) -> bool,
    ) -> Vec<Arc<Part>> {
        let mut placed = vec![false; nodes.len()];
        let mut parts = Vec::with_capacity(nodes.len());
        for (first, inherited) in parents.iter().enumerate() {
            let mut part = NodeSet::default();
            let mut pending: smallvec::SmallVec<[usize; 16]> = smallvec::smallvec![first];
            while let Some(place) = pending.pop() {
                if !std::mem::replace(&mut placed[place], true) {
                    part.insert(nodes[place]);
                    let neighbours = links[nodes[place]].iter().filter_map(|node| nodes.binary_search(&node).ok());
                    pending.extend(neighbours.filter(|&other| open(place, other)));
                }
            }
            if !part.is_empty() {
                parts.push(self.part(links, part, inherited.clone()));
            }
        }
        parts
    }

    fn part(&mut self, links: &[NodeSet], nodes: NodeSet, inherited: NodeSet) -> Arc<Part> {
        let (mut ends, mut shape) = (0, 0u64);
        for node in nodes.iter() {
            for other in links[node].iter().filter(|&other| nodes.as_slice().binary_search(&(other as u16)).is_ok()) {
                ends += 1;
                shape = shape.wrapping_add(mix((node << 20 | other) as u64));
            }
        }
        let key = (nodes, inherited, shape);
        if let Some(part) = self.known.get(&key) {
            return part.clone();
        }
        let (nodes, inherited, _) = key.clone();
        let is_clique = ends == nodes.len() * (nodes.len() - 1);
        let (choices, sums) = if is_clique && nodes.len() > LARGEST_EXPANDED_CLIQUE && self.weights.is_even(&nodes) {
            let families = chained(nodes.iter(), &inherited);
            let best = families.map(|(child, parents)| self.weights.log_weight(child, &parents)).sum();
            let count = ln_factorial(nodes.len() as u64);
            (Vec::new(), Sums { total: best + count, best, count })
        } else {
            let choices =
                Vec::from_iter(nodes.iter().filter_map(|source| self.choice(links, &nodes, &inherited, source)));
            let sums = Sums {
                total: log_sum_exp(choices.iter().map(|choice| choice.sums.total)),
                best: choices.iter().map(|choice| choice.sums.best).fold(f64::NEG_INFINITY, f64::max),
                count: log_sum_exp(choices.iter().map(|choice| choice.sums.count)),
            };
            (choices, sums)
        };
        let part = Part { nodes, inherited, choices, sums, arcs: OnceLock::new() };
        self.known.entry(key).or_insert(Arc::new(part)).clone()
    }

    fn choice(&mut self, links: &[NodeSet], nodes: &NodeSet, inherited: &NodeSet, source: usize) -> Option<Choice> {
        let log_weight = Some(self.weights.log_weight(source, inherited)).filter(|weight| weight.is_finite())?;
        let others: Vec<usize> = nodes.iter().filter(|&node| node != source).collect();
        let place = |node: usize| others.binary_search(&node).ok();
        let mut parents = vec![inherited.clone(); others.len()];
        let mut directed = Vec::from_iter(links[source].iter().filter_map(|child| Some((source, place(child)?))));
        // Meek's first rule, which is the only one needed once the source is fixed.
        while let Some((parent, child)) = directed.pop() {
            if !parents[child].contains(parent) {
                parents[child].insert(parent);
                let unshielded =
                    links[others[child]].iter().filter(|&next| next != parent && !links[parent].contains(next));
                directed.extend(unshielded.filter_map(|next| Some((others[child], place(next)?))));
            }
        }
        let open = |a: usize, b: usize| !parents[a].contains(others[b]) && !parents[b].contains(others[a]);
        let rest = self.split(links, others.clone(), &parents, open);
        let sums = Sums::product(log_weight, &rest);
        sums.total.is_finite().then_some(Choice { source, rest, sums })
    }
}

/// The families of a clique in one order.
fn chained(order: impl Iterator<Item = usize>, inherited: &NodeSet) -> impl Iterator<Item = (usize, NodeSet)> {
    order.scan(inherited.clone(), |parents, child| Some((child, std::mem::replace(parents, parents.toggled(child)))))
}

/// The allowed DAGs of one class.
pub(crate) struct Members {
    nodes: usize,
    parts: Vec<Arc<Part>>,
    sums: Sums,
}

impl Members {
    pub fn log_weight(&self) -> f64 {
        self.sums.total
    }

    pub fn count(&self) -> f64 {
        self.sums.count.exp().round()
    }

    /// The heaviest member; of equals, the one whose sources come first.
    pub fn best(&self) -> Vec<NodeSet> {
        let heaviest = |part: &Part| {
            let slack = 1e-12 * part.sums.best.abs() + 1e-9;
            argmax(part.choices.iter().map(|choice| choice.sums.best.min(part.sums.best - slack)))
        };
        self.walk(|_| (), heaviest)
    }

    /// One member, drawn in proportion to its weight.
    pub fn draw(&self, random: &mut Random) -> Vec<NodeSet> {
        let random = std::cell::RefCell::new(random);
        let choose = |part: &Part| {
            let shares = part.choices.iter().map(|choice| (choice.sums.total - part.sums.total).exp());
            pick(&mut random.borrow_mut(), 1.0, shares)
        };
        self.walk(|order| order.shuffle(&mut *random.borrow_mut()), choose)
    }

    /// Every member with its share of the weight if there are at most `most`, and otherwise that many draws.
    pub fn listed(&self, most: usize, random: &mut Random) -> Vec<(f64, Vec<NodeSet>)> {
        if self.count() > most as f64 {
            return (0..most).map(|_| (1.0 / most as f64, self.draw(random))).collect();
        }
        // An odometer over the choices met on a walk: each entry is (choice taken, choices on offer).
        let mut odometer: Vec<(usize, usize)> = Vec::new();
        let mut members = Vec::new();
        loop {
            let (mut step, mut log_share) = (0, 0.0);
            let choose = |part: &Part| {
                if step == odometer.len() {
                    odometer.push((0, part.choices.len()));
                }
                let (taken, _) = odometer[step];
                step += 1;
                log_share += part.choices[taken].sums.total - part.sums.total;
                taken
            };
            let dag = self.walk(|_| (), choose);
            members.push((f64::exp(log_share), dag));
            while odometer.pop_if(|(taken, offered)| *taken + 1 == *offered).is_some() {}
            let Some((taken, _)) = odometer.last_mut() else { return members };
            *taken += 1;
        }
    }

    /// Every arc of some member.
    pub fn arcs(&self) -> impl Iterator<Item = ArcShare> {
        self.parts.iter().flat_map(|part| part.arcs()).copied()
    }

    /// Each node's parents in any member. A link is directed only if it appears one way.
    pub fn possible_parents(&self) -> Vec<NodeSet> {
        let mut possible = vec![NodeSet::default(); self.nodes];
        self.arcs().for_each(|((parent, child), _)| possible[child].insert(parent));
        possible
    }

    fn walk(&self, mut arrange: impl FnMut(&mut [usize]), mut choose: impl FnMut(&Part) -> usize) -> Vec<NodeSet> {
        let mut dag = vec![NodeSet::default(); self.nodes];
        let mut pending: Vec<&Arc<Part>> = self.parts.iter().collect();
        while let Some(part) = pending.pop() {
            if part.choices.is_empty() {
                let mut order: Vec<usize> = part.nodes.iter().collect();
                arrange(&mut order);
                chained(order.into_iter(), &part.inherited).for_each(|(child, parents)| dag[child] = parents);
            } else {
                let choice = &part.choices[if part.choices.len() > 1 { choose(part) } else { 0 }];
                dag[choice.source] = part.inherited.clone();
                pending.extend(&choice.rest);
            }
        }
        dag
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::every_dag;
    use crate::math::stream;

    /// Arbitrary weights, with 0→1 forbidden.
    struct Uneven;

    impl FamilyWeights for Uneven {
        fn log_weight(&self, child: usize, parents: &NodeSet) -> f64 {
            let hash = parents.iter().fold(child as u64, |hash, parent| mix(hash ^ parent as u64));
            if child == 1 && parents.contains(0) { f64::NEG_INFINITY } else { (hash % 100) as f64 / 50.0 }
        }

        fn is_even(&self, _: &NodeSet) -> bool {
            false
        }
    }

    #[test]
    fn every_class_on_five_nodes_matches_enumeration() {
        let weight = |dag: &[NodeSet]| {
            dag.iter().enumerate().map(|(child, parents)| Uneven.log_weight(child, parents)).sum::<f64>()
        };
        let mut classes: FxHashMap<u64, Vec<Vec<NodeSet>>> = FxHashMap::default();
        for dag in every_dag(5).into_iter().filter(|dag| weight(dag).is_finite()) {
            classes.entry(Cpdag::of(&dag).key()).or_default().push(dag);
        }
        let mut orienter = Orienter::new(&Uneven);
        for dags in classes.values() {
            let members = orienter.members(&Cpdag::of(&dags[0]));
            let total = log_sum_exp(dags.iter().map(|dag| weight(dag)));
            assert_eq!(members.count(), dags.len() as f64);
            assert!((members.log_weight() - total).abs() < 1e-9);
            assert!(dags.iter().all(|dag| weight(dag) <= weight(&members.best()) + 1e-6));
            let listed = members.listed(120, &mut stream(0, "test", 0));
            assert_eq!(listed.len(), dags.len());
            assert!(listed.iter().all(|(_, dag)| dags.contains(dag)));
            assert!(listed.iter().all(|(share, dag)| (share.ln() + total - weight(dag)).abs() < 1e-9));
            let union = |node: usize| NodeSet::from_iter(dags.iter().flat_map(|dag| dag[node].iter()));
            assert_eq!(members.possible_parents(), Vec::from_iter((0..5).map(union)));
            for ((from, to), found) in members.arcs() {
                let wanted: f64 = listed.iter().filter(|(_, dag)| dag[to].contains(from)).map(|(share, _)| share).sum();
                assert!((found - wanted).abs() < 1e-9);
            }
        }
    }
}
