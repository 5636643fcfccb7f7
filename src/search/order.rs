//! Local search over orders: one node at a time moves to its best place.

use rand::RngExt;

use crate::graph::{Family, NodeSet};
use crate::math::Random;
use crate::monitor::Clock;
use crate::score::{Notebook, Scorer};

/// Stands in for the weight of a family that the data rule out, so that differences stay finite.
const RULED_OUT: f64 = -1e15;

/// An order, and each node's family within it.
#[derive(Clone)]
pub(super) struct Layout {
    order: Vec<usize>,
    places: Vec<usize>,
    pub families: Vec<u32>,
    pub log_weight: f64,
}

/// What moving one node along the order would change, as (place reached, child, its new family).
#[derive(Default)]
struct Slide {
    changes: Vec<(usize, usize, u32)>,
    /// The places worth stopping at, with the gain at each.
    stops: Vec<(usize, f64)>,
}

pub(super) struct Climber<'a> {
    pub scorer: &'a Scorer<'a>,
    pub notebook: Notebook,
    /// Each node's local optima as (log weight, family), best first.
    optima: Vec<Vec<(f64, u32)>>,
    /// The nodes in each node's optima.
    candidates: Vec<fixedbitset::FixedBitSet>,
    /// The pairs whose order has mattered to some optimum. No other pair needs a look.
    related: Vec<fixedbitset::FixedBitSet>,
    steps: u64,
    /// Differences below this are rounding.
    pub slack: f64,
    /// An extra cost for each arc, in logs.
    toll: f64,
}

impl<'a> Climber<'a> {
    pub fn new(scorer: &'a Scorer<'a>, hints: &[Family], toll: f64) -> Self {
        let nodes = scorer.nodes();
        let candidates = vec![fixedbitset::FixedBitSet::with_capacity(nodes); nodes];
        let slack = 1e-6 + 1e-12 * scorer.rows.total() as f64;
        let mut climber = Self {
            scorer,
            notebook: Notebook::default(),
            optima: vec![Vec::new(); nodes],
            related: candidates.clone(),
            candidates,
            steps: 0,
            slack,
            toll,
        };
        for (child, parents) in hints {
            let family = climber.notebook.number(*child, parents.clone());
            climber.remember(*child, family);
        }
        climber
    }

    pub fn work(&self) -> f64 {
        self.notebook.requests as f64 * self.scorer.pass_cost() + 5.0 * self.steps as f64
    }

    pub fn good_families(&self) -> Vec<Family> {
        self.optima.iter().flatten().map(|optimum| self.notebook.family(optimum.1).clone()).collect()
    }

    fn weight(&mut self, family: u32) -> f64 {
        self.notebook.neighbourhood(self.scorer, family).log_weight.max(RULED_OUT)
            - self.toll * self.notebook.parents(family).len() as f64
    }

    fn remember(&mut self, child: usize, family: u32) {
        let weight = self.weight(family);
        let optima = &mut self.optima[child];
        if let Err(place) = optima.binary_search_by(|optimum| weight.total_cmp(&optimum.0).then(optimum.1.cmp(&family)))
        {
            optima.insert(place, (weight, family));
            self.candidates[child].extend(self.notebook.parents(family).iter());
            let parents = self.notebook.parents(family).clone();
            let near = self.notebook.neighbourhood(self.scorer, family);
            for other in near
                .likely
                .iter()
                .map(|&node| usize::from(node))
                .take_while(|&node| near.gains[node] > self.toll)
                .chain(parents.iter())
            {
                self.related[child].insert(other);
                self.related[other].insert(child);
            }
        }
    }

    /// Adds and removes permitted parents while that helps, jumping to any better known optimum.
    fn refit(&mut self, child: usize, mut family: u32, permitted: impl Fn(usize) -> bool) -> u32 {
        loop {
            self.steps += 20;
            let weight = self.weight(family) + self.slack;
            let mut better = self.optima[child].iter().take_while(|optimum| optimum.0 > weight);
            if let Some(optimum) = better.find(|optimum| self.notebook.parents(optimum.1).iter().all(&permitted)) {
                family = optimum.1;
            }
            let parents = self.notebook.parents(family).clone();
            let near = self.notebook.neighbourhood(self.scorer, family);
            let mut hopeful = near
                .likely
                .iter()
                .map(|&node| usize::from(node))
                .take_while(|&node| near.gains[node] > self.slack - self.toll);
            let is_helpful = |node: usize| parents.contains(node) || near.gains[node] > self.slack + self.toll;
            match hopeful.find(|&node| is_helpful(node) && permitted(node)) {
                Some(node) => family = self.notebook.toggled(family, node),
                None => break,
            }
        }
        self.remember(child, family);
        family
    }

    pub fn lay_out(&mut self, order: Vec<usize>, graph: &[NodeSet], clock: Clock) -> Layout {
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &node)| places[node] = place);
        let mut layout = Layout { order, places, families: Vec::new(), log_weight: 0.0 };
        for (child, parents) in graph.iter().enumerate() {
            let mut family = self.notebook.number(child, parents.clone());
            if !clock.expired() {
                family = self.refit(child, family, |node| layout.places[node] < layout.places[child]);
                layout.log_weight += self.weight(family);
            }
            layout.families.push(family);
        }
        layout
    }

    /// Tries each node without each of its parents in turn, since one parent can hide a better one.
    /// Returns the nodes that this affects.
    pub fn swap_parents(&mut self, layout: &mut Layout, clock: Clock) -> Vec<usize> {
        let mut affected = Vec::new();
        for child in (0..layout.families.len()).take_while(|_| !clock.expired()) {
            let (old, is_earlier) = (layout.families[child], |node: usize| layout.places[node] < layout.places[child]);
            for parent in self
                .notebook
                .parents(old)
                .clone()
                .iter()
                .filter(|&parent| !self.scorer.structure.required[child].contains(parent))
            {
                let without = self.notebook.toggled(old, parent);
                self.refit(child, without, |node| node != parent && is_earlier(node));
            }
            let new = self.refit(child, old, is_earlier);
            if new != old {
                layout.log_weight += self.weight(new) - self.weight(old);
                layout.families[child] = new;
                affected.extend(self.notebook.parents(new).iter().chain([child]));
            }
        }
        affected
    }

    pub fn neighbours(&self, layout: &Layout, node: usize) -> Vec<usize> {
        let children =
            self.related[node].ones().filter(|&child| self.notebook.parents(layout.families[child]).contains(node));
        children.chain(self.notebook.parents(layout.families[node]).iter()).collect()
    }

    /// Tries `node` at each place as far as `end`, or until a required arc stops it.
    fn slide(&mut self, layout: &Layout, node: usize, end: usize) -> Slide {
        let (start, places) = (layout.places[node], &layout.places);
        let later = end > start;
        let (mut slide, mut own, mut gain) = (Slide::default(), layout.families[node], 0.0);
        self.steps += start.abs_diff(end) as u64 / 3;
        for distance in 1..=start.abs_diff(end) {
            let place = if later { start + distance } else { start - distance };
            let other = layout.order[place];
            if !self.related[node][other] {
                continue;
            }
            let (ahead, behind) = if later { (other, node) } else { (node, other) };
            let family_of = |child: usize| if child == node { own } else { layout.families[child] };
            let (loser, gainer) = (family_of(ahead), family_of(behind));
            let loses = self.notebook.parents(loser).contains(behind);
            let gains = self.candidates[behind][ahead]
                || self.notebook.neighbourhood(self.scorer, gainer).gains[ahead] > self.toll;
            if loses && self.scorer.structure.required[ahead].contains(behind) {
                break;
            }
            for (child, old, changes) in [(ahead, loser, loses), (behind, gainer, gains)] {
                if !changes {
                    continue;
                }
                let bound = place + usize::from(later && child == node);
                let permitted = |parent: usize| if parent == node { child == behind } else { places[parent] < bound };
                let from = if child == ahead { self.notebook.toggled(old, behind) } else { old };
                let new = self.refit(child, from, permitted);
                if new != old {
                    gain += self.weight(new) - self.weight(old);
                    slide.changes.push((place, child, new));
                    own = if child == node { new } else { own };
                }
            }
            if slide.changes.last().is_some_and(|change| change.0 == place) {
                slide.stops.push((place, gain));
            }
        }
        slide
    }

    fn apply(
        &mut self,
        layout: &mut Layout,
        node: usize,
        slide: &Slide,
        (end, gain): (usize, f64),
        affected: &mut Vec<usize>,
    ) {
        let start = layout.places[node];
        for &(_, child, family) in
            slide.changes.iter().take_while(|change| change.0.abs_diff(start) <= end.abs_diff(start))
        {
            let old = std::mem::replace(&mut layout.families[child], family);
            affected
                .extend(self.notebook.parents(old).iter().chain(self.notebook.parents(family).iter()).chain([child]));
        }
        let span = start.min(end)..=start.max(end);
        if end > start {
            layout.order[span.clone()].rotate_left(1)
        } else {
            layout.order[span.clone()].rotate_right(1)
        }
        span.for_each(|place| layout.places[layout.order[place]] = place);
        layout.log_weight += gain;
    }

    /// Reorders, without changing the graph, so that only the nodes on paths between two nodes lie between them.
    /// Otherwise one of them could not pass the other without passing unrelated children or parents too.
    pub fn bring_together(&mut self, layout: &mut Layout, a: usize, b: usize) {
        let span = layout.places[a].min(layout.places[b])..=layout.places[a].max(layout.places[b]);
        let nodes = &mut layout.order[span.clone()];
        let parents = |node: usize| self.notebook.parents(layout.families[node]).iter();
        let [mut below, mut above] = [nodes[0], nodes[nodes.len() - 1]]
            .map(|end| (0..layout.families.len()).map(|node| node == end).collect::<Vec<bool>>());
        for &node in &*nodes {
            below[node] |= parents(node).any(|parent| below[parent]);
        }
        for &node in nodes.iter().rev() {
            if above[node] {
                parents(node).for_each(|parent| above[parent] = true);
            }
        }
        nodes.sort_by_key(|&node| (below[node], below[node] && !above[node]));
        span.for_each(|place| layout.places[layout.order[place]] = place);
    }

    /// Moves `node` just past a neighbour if that helps, and then follows it up.
    pub fn try_past(&mut self, layout: &mut Layout, node: usize, other: usize, random: &mut Random, clock: Clock) {
        if clock.expired() {
            return;
        }
        self.bring_together(layout, node, other);
        let slide = self.slide(layout, node, layout.places[other]);
        if let Some(&stop) = slide.stops.last().filter(|stop| stop.1 > -self.slack) {
            let mut affected = Vec::new();
            self.apply(layout, node, &slide, stop, &mut affected);
            affected.retain(|_| stop.1 > self.slack);
            self.descend(layout, affected, random, clock);
        }
    }

    pub fn force_past(&mut self, layout: &mut Layout, node: usize, other: usize, affected: &mut Vec<usize>) {
        let slide = self.slide(layout, node, layout.places[other]);
        if let Some(&stop) = slide.stops.last() {
            self.apply(layout, node, &slide, stop, affected);
        }
    }

    /// Moves the `pending` nodes, and those that their moves affect, until none can improve.
    pub fn descend(&mut self, layout: &mut Layout, mut pending: Vec<usize>, random: &mut Random, clock: Clock) {
        let mut unimportant = Vec::new();
        while !pending.is_empty() && !clock.expired() {
            let node = pending[random.random_range(0..pending.len())];
            pending.retain(|&other| other != node);
            let slides = [0, layout.order.len() - 1].map(|end| self.slide(layout, node, end));
            let stops = slides.iter().flat_map(|slide| slide.stops.iter().map(move |&stop| (slide, stop)));
            // Ties are moves within an equivalence class, which often open the way to a gain.
            let jittered = stops
                .filter(|(_, stop)| stop.1 > -self.slack)
                .map(|(slide, stop)| (stop.1 + self.slack * random.random::<f64>(), slide, stop));
            if let Some((_, slide, stop)) = jittered.max_by(|a, b| a.0.total_cmp(&b.0)) {
                unimportant.clear();
                self.apply(
                    layout,
                    node,
                    slide,
                    stop,
                    if stop.1 > self.slack { &mut pending } else { &mut unimportant },
                );
            }
        }
    }
}
