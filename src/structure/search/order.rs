//! Local search over orders: one node at a time moves to its best place.

use fixedbitset::FixedBitSet;
use rand::RngExt;

use super::parents::Fitter;
use crate::graph::NodeSet;
use crate::math::Random;
use crate::monitor::Clock;

/// An order, and each node's family within it.
#[derive(Clone)]
pub(super) struct Layout {
    order: Vec<usize>,
    places: Vec<usize>,
    pub families: Vec<u32>,
    pub log_weight: f64,
}

impl Layout {
    pub fn precedes(&self, a: usize, b: usize) -> bool {
        self.places[a] < self.places[b]
    }
}

/// A child's new family, once a moving node has reached this place.
struct Change {
    place: usize,
    child: usize,
    family: u32,
}

/// A place worth stopping at.
#[derive(Clone, Copy)]
struct Halt {
    place: usize,
    gain: f64,
}

/// What moving one node along the order would change.
#[derive(Default)]
struct Slide {
    changes: Vec<Change>,
    stops: Vec<Halt>,
}

impl Fitter<'_> {
    pub fn lay_out(&mut self, order: Vec<usize>, graph: &[NodeSet], clock: Clock) -> Layout {
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &node)| places[node] = place);
        let mut layout = Layout { order, places, families: Vec::new(), log_weight: 0.0 };
        for (child, parents) in graph.iter().enumerate() {
            let mut family = self.registry.number(child, parents.clone());
            if !clock.expired() {
                let start = self.weighed(family);
                family = self.refit(child, start, |node| layout.places[node] < layout.places[child]);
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
            let (parents, required) = (self.registry.parents(old).clone(), &self.scorer.structure().required[child]);
            for parent in parents.iter().filter(|&parent| !required.contains(parent)) {
                let without = self.toggled(old, parent);
                self.refit(child, without, |node| node != parent && is_earlier(node));
            }
            let start = self.weighed(old);
            let new = self.refit(child, start, is_earlier);
            if new != old {
                layout.log_weight += self.weight(new) - self.weight(old);
                layout.families[child] = new;
                affected.extend(self.registry.parents(new).iter().chain([child]));
            }
        }
        affected
    }

    /// Looks for parents that are worth having only in twos or threes. Returns the nodes that this affects.
    pub fn look_past_weak_parents(&mut self, layout: &Layout, clock: Clock) -> Vec<usize> {
        let mut affected = Vec::new();
        for (child, &family) in layout.families.iter().enumerate().take_while(|_| !clock.expired()) {
            let Some(better) = self.with_weak_parents(child, family) else { continue };
            affected.extend(self.registry.parents(better).iter().chain([child]));
        }
        affected
    }

    pub fn neighbours(&self, layout: &Layout, node: usize) -> Vec<usize> {
        let parents = |child: usize| self.registry.parents(layout.families[child]);
        self.related[node].ones().filter(|&child| parents(child).contains(node)).chain(parents(node).iter()).collect()
    }

    /// Tries `node` at each place as far as `end`, or until a required arc stops it.
    fn slide(&mut self, layout: &Layout, node: usize, end: usize) -> Slide {
        let (start, places) = (layout.places[node], &layout.places);
        let later = end > start;
        let (mut slide, mut own, mut gain) = (Slide::default(), layout.families[node], 0.0);
        let span = if later { start + 1..end + 1 } else { end..start };
        let mut to_pass = FixedBitSet::with_capacity(places.len());
        self.related[node].ones().for_each(|other| to_pass.insert(places[other]));
        to_pass.remove_range(..span.start);
        to_pass.remove_range(span.end..);
        while let Some(place) = if later { to_pass.minimum() } else { to_pass.maximum() } {
            to_pass.remove(place);
            let other = layout.order[place];
            self.steps += 4;
            let (ahead, behind) = if later { (other, node) } else { (node, other) };
            let family_of = |child: usize| if child == node { own } else { layout.families[child] };
            let (loser, gainer) = (family_of(ahead), family_of(behind));
            let loses = self.registry.parents(loser).contains(behind);
            let gains = self.could_use(behind, gainer, ahead);
            if loses && self.scorer.structure().required[ahead].contains(behind) {
                break;
            }
            let sides = [(ahead, loser, loses), (behind, gainer, gains)];
            for (child, old, _) in sides.into_iter().filter(|&(_, _, changes)| changes) {
                let bound = place + usize::from(later && child == node);
                let permitted = |parent: usize| if parent == node { child == behind } else { places[parent] < bound };
                let from = if child == ahead { self.toggled(old, behind) } else { self.weighed(old) };
                let new = self.refit(child, from, permitted);
                if new != old {
                    gain += self.weight(new) - self.weight(old);
                    slide.changes.push(Change { place, child, family: new });
                    if child == node {
                        own = new;
                        // A new parent may have been unrelated when the slide began.
                        let parents = self.registry.parents(own).iter().map(|parent| places[parent]);
                        to_pass.extend(parents.filter(|parent| (end..place).contains(parent)));
                    }
                }
            }
            if slide.changes.last().is_some_and(|change| change.place == place) {
                slide.stops.push(Halt { place, gain });
            }
        }
        slide
    }

    /// Moves `node` as far as `stop`, and notes the nodes that this affects.
    fn apply(&self, layout: &mut Layout, node: usize, slide: &Slide, stop: Halt, affected: &mut Vec<usize>) {
        let (start, end) = (layout.places[node], stop.place);
        let is_reached = |change: &&Change| change.place.abs_diff(start) <= end.abs_diff(start);
        for &Change { child, family, .. } in slide.changes.iter().take_while(is_reached) {
            let old = self.registry.parents(std::mem::replace(&mut layout.families[child], family));
            affected.extend(old.iter().chain(self.registry.parents(family).iter()).chain([child]));
        }
        let span = start.min(end)..=start.max(end);
        let nodes = &mut layout.order[span.clone()];
        if end > start {
            nodes.rotate_left(1)
        } else {
            nodes.rotate_right(1)
        }
        span.for_each(|place| layout.places[layout.order[place]] = place);
        layout.log_weight += stop.gain;
    }

    /// Reorders, without changing the graph, so that only the nodes on paths between two nodes lie between them.
    /// Otherwise one of them could not pass the other without passing unrelated children or parents too.
    fn bring_together(&mut self, layout: &mut Layout, a: usize, b: usize) {
        let span = layout.places[a].min(layout.places[b])..=layout.places[a].max(layout.places[b]);
        let nodes = &mut layout.order[span.clone()];
        let parents = |node: usize| self.registry.parents(layout.families[node]).iter();
        let only = |end: usize| Vec::from_iter((0..layout.families.len()).map(|node| node == end));
        let (mut below, mut above) = (only(nodes[0]), only(nodes[nodes.len() - 1]));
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
        let Some(&stop) = slide.stops.last().filter(|stop| stop.gain > -self.slack) else { return };
        let mut affected = Vec::new();
        self.apply(layout, node, &slide, stop, &mut affected);
        affected.retain(|_| stop.gain > self.slack);
        self.descend(layout, affected, random, clock);
    }

    pub fn force_past(&mut self, layout: &mut Layout, node: usize, other: usize, affected: &mut Vec<usize>) {
        self.bring_together(layout, node, other);
        let slide = self.slide(layout, node, layout.places[other]);
        let Some(&stop) = slide.stops.last() else { return };
        self.apply(layout, node, &slide, stop, affected);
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
            let worthy = stops.filter(|(_, stop)| stop.gain > -self.slack);
            let jittered = worthy.map(|(slide, stop)| (stop.gain + self.slack * random.random::<f64>(), slide, stop));
            let Some((_, slide, stop)) = jittered.max_by(|a, b| a.0.total_cmp(&b.0)) else { continue };
            unimportant.clear();
            self.apply(layout, node, slide, stop, if stop.gain > self.slack { &mut pending } else { &mut unimportant });
        }
    }
}
