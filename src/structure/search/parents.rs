//! Finds a node's best parents among those that an order permits, and remembers what it finds.

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::family::{FamilyRegistry, RULED_OUT, Scorer};
use crate::graph::{Family, NodeSet};
use crate::monitor::Clock;

/// The parents that do not pay their way alone but are tried first, and how many more may follow each.
const WEAK_PARENTS: usize = 3;
/// The most, in logs, that such a parent may lower the marginal likelihood.
const WEAKEST_FIT: f64 = 1.5;
/// No more are added to a family that has fallen this far behind.
const HOPELESS: f64 = 15.0;

/// What the search needs of a family's neighbourhood, in one cache line.
#[derive(Clone)]
struct Outlook {
    weight: f64,
    /// The parents that it pays to add or remove, best first.
    helpful: SmallVec<[u16; 20]>,
    is_remembered: bool,
    has_tried_weak_parents: bool,
}

/// A family that was the best under some order.
struct Optimum {
    weight: f64,
    family: u32,
    /// A few of its parents, which rule it out of most orders without a look in the registry.
    probes: Option<[u16; 4]>,
}

/// A family by its number in the registry, with its log weight.
#[derive(Clone, Copy)]
pub(super) struct Weighed {
    family: u32,
    weight: f64,
}

pub(super) struct Fitter<'a> {
    pub scorer: &'a dyn Scorer,
    pub registry: FamilyRegistry,
    outlooks: Vec<Option<Outlook>>,
    /// Each node's optima, best first.
    optima: Vec<Vec<Optimum>>,
    /// The nodes in each node's optima.
    candidates: Vec<FixedBitSet>,
    /// The pairs whose order has mattered to some optimum. No other pair needs a look.
    pub related: Vec<FixedBitSet>,
    pub steps: u64,
    /// Differences below this are rounding.
    pub slack: f64,
    /// An extra cost for each arc, in logs.
    toll: f64,
}

impl<'a> Fitter<'a> {
    pub fn new(scorer: &'a dyn Scorer, hints: &[Family], toll: f64, clock: Clock) -> Self {
        let nodes = scorer.nodes();
        let candidates = vec![FixedBitSet::with_capacity(nodes); nodes];
        let mut fitter = Self {
            scorer,
            registry: FamilyRegistry::default(),
            outlooks: Vec::new(),
            optima: (0..nodes).map(|_| Vec::new()).collect(),
            related: candidates.clone(),
            candidates,
            steps: 0,
            slack: scorer.rounding(),
            toll,
        };
        for (child, parents) in hints.iter().take_while(|_| !clock.expired()) {
            let family = fitter.registry.number(*child, parents.clone());
            fitter.remember(*child, family);
        }
        // The hints were scored by whoever found them, so only one in fifty counts.
        let scored = fitter.registry.len();
        fitter.registry.work *= (scored / 50) as f64 / scored.max(1) as f64;
        fitter
    }

    pub fn work(&self) -> f64 {
        self.registry.work + 3.0 * self.steps as f64
    }

    pub fn good_families(&self) -> Vec<Family> {
        self.optima.iter().flatten().map(|optimum| self.registry.family(optimum.family).clone()).collect()
    }

    #[inline]
    fn outlook(&mut self, family: u32) -> &mut Outlook {
        if self.outlooks.get(family as usize).is_none_or(Option::is_none) {
            self.look_around(family);
        }
        self.outlooks[family as usize].as_mut().expect("just made")
    }

    #[cold]
    fn look_around(&mut self, family: u32) {
        let (child, parents) = self.registry.family(family);
        let near = self.scorer.neighbourhood(*child, parents);
        let gain = |node: u16| near.gains[usize::from(node)];
        let hopeful = near.likely.iter().copied().take_while(|&node| gain(node) > self.slack - self.toll);
        let helps = |&node: &u16| gain(node) > self.slack + self.toll || parents.contains(node.into());
        let helpful = hopeful.filter(helps).collect();
        let weight = near.log_weight.max(RULED_OUT) - self.toll * parents.len() as f64;
        self.registry.work += near.cost;
        self.outlooks.resize(self.registry.len(), None);
        self.outlooks[family as usize] =
            Some(Outlook { weight, helpful, is_remembered: false, has_tried_weak_parents: false });
    }

    #[inline]
    pub fn weight(&mut self, family: u32) -> f64 {
        self.outlook(family).weight
    }

    /// A family with one parent added or removed, and its weight. That takes no new pass over the table.
    #[inline]
    pub fn toggled(&mut self, family: u32, node: usize) -> Weighed {
        let next = self.registry.toggled(family, node);
        if let Some(Some(outlook)) = self.outlooks.get(next as usize) {
            return Weighed { family: next, weight: outlook.weight };
        }
        let (child, parents) = self.registry.family(family);
        let near = self.scorer.neighbourhood(*child, parents);
        let toll = self.toll * self.registry.parents(next).len() as f64;
        Weighed { family: next, weight: (near.log_weight + near.gains[node]).max(RULED_OUT) - toll }
    }

    #[inline]
    pub fn weighed(&mut self, family: u32) -> Weighed {
        Weighed { family, weight: self.weight(family) }
    }

    /// Whether `child`, now with this family, might do better if it were permitted `parent`.
    #[inline]
    pub fn could_use(&mut self, child: usize, family: u32, parent: usize) -> bool {
        self.candidates[child][parent] || self.outlook(family).helpful.contains(&(parent as u16))
    }

    #[inline]
    fn remember(&mut self, child: usize, family: u32) {
        if std::mem::replace(&mut self.outlook(family).is_remembered, true) {
            return;
        }
        let Outlook { weight, helpful, .. } = self.outlook(family).clone();
        let parents = self.registry.parents(family);
        let probe = |place: usize| parents.as_slice()[place % parents.len()];
        let probes = (!parents.is_empty()).then(|| std::array::from_fn(probe));
        let place = self.optima[child].partition_point(|optimum| optimum.weight >= weight);
        self.optima[child].insert(place, Optimum { weight, family, probes });
        self.candidates[child].extend(parents.iter());
        for other in helpful.into_iter().map(usize::from).chain(parents.iter()) {
            self.related[child].insert(other);
            self.related[other].insert(child);
        }
    }

    /// A better family made by adding parents that fit the data but do not pay for their arcs one at a time.
    pub fn with_weak_parents(&mut self, child: usize, family: u32) -> Option<u32> {
        if std::mem::replace(&mut self.outlook(family).has_tried_weak_parents, true) {
            return None;
        }
        let (scorer, own) = (self.scorer, self.registry.parents(family).clone());
        let start = scorer.neighbourhood(child, &own);
        // A strong parent that is absent is one that the order forbids.
        let is_weak = |node: usize| start.gains[node] < 0.0 && !own.contains(node);
        let promising = |parents: &NodeSet| {
            let near = scorer.neighbourhood(child, parents);
            let priors = scorer.structure().toggle_gains(child, parents);
            let fits = |node: usize| near.gains[node] > priors[node] - WEAKEST_FIT && !parents.contains(node);
            let mut nodes: Vec<usize> = (0..priors.len()).filter(|&node| fits(node) && is_weak(node)).collect();
            nodes.sort_by(|&a, &b| near.gains[b].total_cmp(&near.gains[a]));
            nodes
        };
        let mut best = self.weighed(family);
        for first in promising(&own).into_iter().take(WEAK_PARENTS) {
            let mut trial = self.toggled(family, first);
            for _ in 0..WEAK_PARENTS {
                self.registry.work += start.cost;
                let Some(&next) = promising(self.registry.parents(trial.family)).first() else { break };
                trial = self.toggled(trial.family, next);
                best = if trial.weight > best.weight + self.slack { trial } else { best };
                if trial.weight < best.weight - HOPELESS {
                    break;
                }
            }
        }
        (best.family != family).then_some(best.family).inspect(|&best| self.remember(child, best))
    }

    /// Jumps to the best known optimum that is permitted, then adds and removes parents while that helps.
    #[inline]
    pub fn refit(&mut self, child: usize, start: Weighed, permitted: impl Fn(usize) -> bool) -> u32 {
        let passes = |optimum: &Optimum| {
            optimum.probes.is_none_or(|probes| probes.iter().fold(true, |all, &node| all & permitted(node.into())))
        };
        let weight = start.weight + self.slack;
        let better = &self.optima[child][..self.optima[child].partition_point(|optimum| optimum.weight > weight)];
        let is_permitted = |family: u32| self.registry.parents(family).iter().all(&permitted);
        let place = better.iter().position(|optimum| passes(optimum) && is_permitted(optimum.family));
        let mut family = place.map_or(start.family, |place| better[place].family);
        self.steps += 20 + place.unwrap_or(better.len()) as u64;
        while let Some(&node) = self.outlook(family).helpful.iter().find(|&&node| permitted(node.into())) {
            let next = self.registry.toggled(family, node.into());
            if self.scorer.has_exact_gains() || self.weight(next) > self.weight(family) + self.slack {
                family = next;
            } else {
                // The estimate was wrong.
                self.outlook(family).helpful.retain(|other| *other != node);
            }
            self.steps += 20;
        }
        self.remember(child, family);
        family
    }
}
