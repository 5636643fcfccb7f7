//! Whether new rows call for a family that the run hardly drew. Reweighting cannot reach one,
//! and its weights give no sign of that.
//!
//! Each graph is set against its neighbours, by the ratio of their probabilities of the new rows. Where the run
//! holds no counts for a family with one more parent, those are taken to be the counts of
//! the smaller family, discounted.
//! If the extra parent does not matter, that ratio has mean 1 however sparse the table is (an e-value).

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::data::Rows;
use crate::family::{Counts, Fitted, Forms, Likelihood, Occupied, Scorer};
use crate::graph::{NodeSet, children, reached};
use crate::math::log_rising;
use crate::posterior::builder::Draw;
use crate::posterior::findings::Posterior;
use crate::spec::StructurePrior;

/// A dependence can hide from the posterior while it is up to about this many times the noise.
const DISCOUNT: f64 = 8.0;
/// Reweighting can be trusted with a family that has this many effective draws.
const ENOUGH_DRAWS: f64 = 5.0;
/// The least ratio that counts. With more pairs of variables than this, it is their number.
const LEAST_RATIO: f64 = 50.0;
/// A family that was not drawn had about one draw's share of the posterior at most. It may grow to this share.
const MOST_UNSEEN: f64 = 0.004;

/// What the new rows say against the families of some graphs.
pub(super) struct Challenge<'a> {
    old: &'a Posterior,
    structure: &'a StructurePrior,
    likelihoods: &'a [Likelihood],
    /// The effective draws of each family, by child and parents; and of them all.
    drawn: FxHashMap<(usize, &'a NodeSet), f64>,
    size: f64,
    /// For each variable, the stored families that have it.
    holders: Vec<Vec<&'a Fitted>>,
    /// For each arc, by (parent, child), the weighted sum of its ratios.
    ratios: FxHashMap<(usize, usize), f64>,
}

impl<'a> Challenge<'a> {
    pub fn new(
        old: &'a Posterior,
        effective_draws: &[f64],
        structure: &'a StructurePrior,
        likelihoods: &'a [Likelihood],
    ) -> Self {
        let mut by_number = vec![0.0; old.families.len()];
        for (&Draw { graph, .. }, count) in old.draws.iter().zip(effective_draws) {
            old.graphs[graph as usize].families.iter().for_each(|&family| by_number[family as usize] += count);
        }
        let mut drawn = FxHashMap::default();
        for (family, count) in old.families.iter().zip(by_number) {
            *drawn.entry((family.child, &family.parents)).or_default() += count;
        }
        let mut holders = vec![Vec::new(); old.variables.len()];
        // With gaps, other families hold the counts of other completions.
        for family in old.families.iter().filter(|family| old.is_complete() && !family.counts.cells.is_empty()) {
            family.parents.iter().chain([family.child]).for_each(|node| holders[node].push(family));
        }
        let size = effective_draws.iter().sum();
        Self { old, structure, likelihoods, holders, drawn, size, ratios: FxHashMap::default() }
    }

    fn is_drawn(&self, child: usize, parents: &NodeSet) -> bool {
        self.drawn.get(&(child, parents)).is_some_and(|&count| count >= ENOUGH_DRAWS)
    }

    /// Tests the independences of these weighted graphs on the new `rows`, which have no gaps.
    /// `together` are families whose parents tell nothing one at a time.
    pub fn test(&mut self, graphs: &[Draw], rows: &Rows, together: &[(usize, NodeSet)]) {
        let nodes = rows.arities.len();
        let dags: Vec<_> = graphs.iter().map(|&Draw { graph, .. }| children(&self.old.parents(graph))).collect();
        let of_child = |child: usize| {
            let mut weights: FxHashMap<(u32, NodeSet), f64> = FxHashMap::default();
            for (&Draw { graph, weight }, children) in graphs.iter().zip(&dags) {
                let family = self.old.graphs[graph as usize].families[child];
                let parents = &self.old.families[family as usize].parents;
                let below = reached(nodes, |node| &children[node], [child]);
                let singles = (0..nodes).map(|node| NodeSet::from_iter([node]));
                let sets = together.iter().filter(|(own, _)| *own == child);
                let sets = sets.map(|(_, set)| set.iter().filter(|&node| !parents.contains(node)).collect());
                let may_join = |node: usize| {
                    !below[node] && (self.structure.may_link(node, child) || self.structure.may_link(child, node))
                };
                for toggled in singles.chain(sets).filter(|set| !set.is_empty() && set.iter().all(may_join)) {
                    *weights.entry((family, toggled)).or_default() += weight;
                }
            }
            let ratio = |((family, toggled), weight): ((u32, NodeSet), f64)| {
                let (family, first) = (&self.old.families[family as usize], usize::from(toggled.as_slice()[0]));
                let mut other = family.parents.clone();
                toggled.iter().for_each(|node| other.toggle(node));
                let holds = |own: &&Fitted| other.iter().all(|node| node == own.child || own.parents.contains(node));
                let log_ratio = match [family].into_iter().chain(self.holders[child].iter().copied()).find(holds) {
                    _ if self.is_drawn(child, &other) => f64::NEG_INFINITY,
                    Some(holder) if self.structure.allows(child, &other) => self.exactly(family, &other, holder, rows),
                    _ if other.len() < family.parents.len() => f64::NEG_INFINITY,
                    _ => self.for_addition(family, &toggled, rows),
                };
                ((first, child), weight * log_ratio.exp())
            };
            weights.into_iter().map(ratio).collect::<Vec<_>>()
        };
        for (arc, ratio) in (0..nodes).into_par_iter().flat_map_iter(of_child).collect::<Vec<_>>() {
            *self.ratios.entry(arc).or_default() += ratio;
        }
    }

    /// The same for regressions. Without the old rows, a ratio is the Bayes factor of the new ones alone.
    pub fn test_forms(&mut self, graphs: &[Draw], forms: &Arc<Forms>, scorer: &dyn Scorer) {
        let (old, nodes) = (self.old, scorer.nodes());
        let of_graph = |&Draw { graph, weight }: &Draw| {
            let (children, mut ratios) = (children(&old.parents(graph)), Vec::new());
            for family @ Fitted { child, parents, prior, .. } in old.families_of(graph) {
                let beyond = forms.fit(&self.likelihoods[*prior], *child, parents).share_beyond(family);
                ratios.extend(parents.iter().next().map(|parent| ((parent, *child), weight * beyond / (1.0 - beyond))));
                let (below, priors) =
                    (reached(nodes, |node| &children[node], [*child]), self.structure.toggle_gains(*child, parents));
                let is_untried = |&node: &usize| {
                    old.spec.listed.is_empty()
                        && !below[node]
                        && !parents.contains(node)
                        && priors[node].is_finite()
                        && !self.is_drawn(*child, &parents.toggled(node))
                };
                for node in (0..nodes).filter(is_untried) {
                    // The estimate only spares fits.
                    let near = scorer.neighbourhood(*child, parents);
                    let gain = if near.gains[node] > priors[node] {
                        scorer.log_weight(*child, &parents.toggled(node)) - near.log_weight
                    } else {
                        near.gains[node]
                    };
                    ratios.push(((node, *child), weight * (gain - priors[node]).exp()));
                }
            }
            ratios
        };
        for (arc, ratio) in graphs.par_iter().flat_map_iter(of_graph).collect::<Vec<_>>() {
            *self.ratios.entry(arc).or_default() += ratio;
        }
    }

    /// The log ratio for giving a family the `extra` parents.
    fn for_addition(&self, Fitted { child, parents, counts, prior, .. }: &Fitted, extra: &NodeSet, rows: &Rows) -> f64 {
        if self.structure.cells(&parents.union(extra).toggled(*child)) > 1e18 {
            return f64::NEG_INFINITY;
        }
        let (states, strata) = (rows.arities[*child] as u64, self.structure.cells(extra) as u64);
        let prior = self.likelihoods[*prior].prior.family(*child, parents);
        let total = |cells: &[Occupied]| cells.iter().map(|cell| cell.count).sum::<u64>() as f64;
        let of_combination = |cells: &[Occupied]| {
            let combination = cells[0].number / (strata * states);
            let prior = prior.row(combination);
            let old = counts.within(combination * states..(combination + 1) * states);
            let count = |state: u64| {
                let place = old.binary_search_by_key(&state, |cell| cell.number % states);
                prior[state as usize] + place.map_or(0, |place| old[place].count) as f64
            };
            let strength = prior.iter().sum::<f64>() + total(old);
            let log_predictive = |cells: &[Occupied], share: f64| {
                cells.iter().map(|new| log_rising(share * count(new.number % states), new.count as f64)).sum::<f64>()
                    - log_rising(share * strength, total(cells))
            };
            let by_stratum = cells.chunk_by(|a, b| a.number / states == b.number / states);
            let apart = by_stratum.map(|stratum| log_predictive(stratum, total(stratum) / total(cells) / DISCOUNT));
            let by_state = cells.iter().map(|&cell| Occupied { number: cell.number % states, ..cell });
            apart.sum::<f64>() - log_predictive(&Counts::summed(by_state.collect()).cells, 1.0)
        };
        let new = Counts::over(rows, parents.iter().chain(extra.iter()).chain([*child]));
        new.by_row((strata * states) as usize).map(of_combination).sum()
    }

    /// The log ratio for `other` parents, whose old counts follow from those of the `holder`.
    fn exactly(&self, family: &Fitted, other: &NodeSet, holder: &Fitted, rows: &Rows) -> f64 {
        let Fitted { child, parents, counts, prior, .. } = family;
        let weights = |parents: &NodeSet, old: &Counts| {
            let weight = |counts: &Counts| {
                self.likelihoods[*prior].of(*child, parents, counts) + self.structure.log_weight(*child, parents)
            };
            [weight(old), weight(&old.plus(&Counts::of(rows, *child, parents)))]
        };
        let held = holder.counts.as_rows(&rows.arities, holder.parents.iter().chain([holder.child]));
        let [own_before, own_after] = weights(parents, counts);
        let [before, after] = weights(other, &Counts::of(&held, *child, other));
        // However much its odds have grown, a family that is still improbable does not matter.
        (after - own_after) + (own_before - before).min(self.size.ln())
    }

    /// The ends of the arc on which the new rows contradict the draws most, if they do.
    pub fn verdict(self) -> Option<(usize, usize)> {
        let least = LEAST_RATIO.max((self.old.variables.len() as f64).powi(2)).max(MOST_UNSEEN * self.size);

        let strong = self.ratios.into_iter().filter(|&(_, ratio)| ratio > least);
        strong.max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0))).map(|(arc, _)| arc)
    }
}
