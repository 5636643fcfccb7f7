//! The posterior of a quantity by two levels of sampling: parameters, and then rows under each draw of them.
//! The two sides of a contrast see the same rows.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::walk::{Known, requisite, walk};
use crate::answers::component::{Component, Shape, Share, tail_index};
use crate::answers::ensemble::{Ensemble, Member};
use crate::data::{VariableKind, format_number};
use crate::error::Result;
use crate::family::{Case, Schema};
use crate::graph::{NodeSet, reached};
use crate::inference::DrawnNetwork;
use crate::math::{Random, mix, stratified, stream, thin};
use crate::spec::{Contrast, Event, Query, Relation, Role};

/// The families evaluated for one quantity with the default number of draws, and the nanoseconds of each.
const EVALUATIONS: f64 = 6e6;
const EVALUATING: f64 = 120.0;
/// The rows of each half of a trial draw, and the number of those draws.
const TRIAL: (usize, usize) = (16, 48);
/// The share of the variance that may be noise from sampling rows.
const NOISE: f64 = 0.1;

/// One probability or mean in one graph.
struct Term {
    given: Vec<Known>,
    /// The same with the outcomes.
    joint: Vec<Known>,
    /// The variable whose mean is wanted, the numbers of its states, and whether nothing in the walk depends on it.
    mean: Option<(usize, Vec<f64>, bool)>,
    /// The variables to walk after the shared ones.
    nodes: Vec<usize>,
    has_evidence: bool,
    /// The outcomes, and whether the walk has a child of any.
    outcomes: NodeSet,
    are_inner: bool,
}

struct Plan {
    graph: Vec<NodeSet>,
    terms: Vec<Term>,
    /// The variables that no event comes before, which are drawn once for all the terms.
    shared: Vec<usize>,
    /// As (child, family).
    families: Vec<(usize, u32)>,
    /// Equal for plans that give the same answer.
    keys: Vec<u64>,
}

/// What a term's events say of each variable, with or without its outcomes.
fn knowledge(events: &[Event], schema: &Schema, with_outcomes: bool) -> Result<Vec<Known>> {
    let mut known = vec![Known::Nothing; schema.variables.len()];
    for event in events.iter().filter(|event| !event.is_asked() || (with_outcomes && event.role == Role::Outcome)) {
        let (node, variable) = (event.node, &schema.variables[event.node]);
        let [low, high] = event.range(variable);
        let is_point = event.test.map_or(!variable.whole, |(relation, _)| relation == Relation::Equal);
        let is_alone = events.iter().filter(|other| other.node == node).count() == 1;
        if let Some(states) = event.among {
            known[node] = Known::Among(states);
        } else if is_point && is_alone && event.role != Role::Outcome {
            let exposure = || schema.encodings[node].exposure;
            if schema.numeric(node).filter(|_| variable.whole).is_some_and(|own| {
                own.spike != Some(low) && own.scale.forward(low / exposure()) != own.scale.unclamped(low / exposure())
            }) {
                bail!(
                    Query,
                    "{} is far outside the values of '{}' in the table, so the model has nothing to say of it",
                    format_number(low),
                    variable.name
                );
            } else if variable.kind == VariableKind::Count && variable.whole && (low < 0.0 || low.fract() != 0.0) {
                bail!(Query, "'{}' is a count, so it cannot be {}", variable.name, format_number(low));
            }
            known[node] = if event.role == Role::Set { Known::Set(low) } else { Known::Seen(low) };
        } else {
            let [low, high] = [low, high].map(|bound| schema.edge(node, bound));
            known[node] = if let Known::Within(least, most) = known[node] {
                Known::Within(low.max(least), high.min(most))
            } else {
                Known::Within(low, high)
            };
        }
    }
    Ok(known)
}

impl Term {
    /// What one row adds, once its shared variables are drawn.
    fn of_row(&self, network: &DrawnNetwork, case: &mut Case, level: impl Fn(usize) -> f64 + Copy) -> Sums {
        let Self { given, joint, nodes, outcomes, .. } = self;
        given
            .iter()
            .enumerate()
            .filter_map(|(node, own)| Some((node, own.value()?)))
            .for_each(|(node, value)| case.set(node, value));
        if self.mean.is_none() && !self.has_evidence {
            return Sums::of(0.0, walk(network, nodes, joint, case, level).exp());
        }
        let log_weight = walk(network, nodes, given, case, level);
        let chance =
            |case: &Case| outcomes.iter().map(|node| joint[node].chance(&network.local(node, case))).product::<f64>();
        match &self.mean {
            Some((node, numbers, true)) => Sums::of(log_weight, network.local(*node, case).moments(numbers).0),
            Some((node, numbers, false)) => {
                Sums::of(log_weight, numbers.get(case.values[*node] as usize).copied().unwrap_or(case.values[*node]))
            }
            None if !self.are_inner => Sums::of(log_weight, chance(case)),
            // A second row is forced to have the outcomes, which may be rare. The two are weighed as draws from one
            // mixture (Veach and Guibas 1995).
            None => {
                let has_outcomes = outcomes.iter().all(|node| joint[node].admits(case.values[node]));
                let free = if has_outcomes {
                    Sums::of(log_weight - chance(case).recip().ln_1p(), 1.0)
                } else {
                    Sums::of(log_weight, 0.0)
                };
                let log_forced = walk(network, nodes, joint, case, level);
                free.plus(Sums::of(log_forced - chance(case).ln_1p(), 1.0))
            }
        }
    }
}

impl Plan {
    fn new(query: &Query, ensemble: &Ensemble, member: &Member) -> Result<Self> {
        let (network, schema) = (DrawnNetwork::new(ensemble.graph(member)), ensemble.schema());
        let (graph, below) = (&network.graph, &network.children);
        let affected = reached(graph.len(), |node| &below[node], query.terms.iter().flatten().map(|event| event.node));
        let (mut terms, mut keys, mut needed) = (Vec::new(), Vec::new(), vec![false; graph.len()]);
        for events in &query.terms {
            let (given, joint) = (knowledge(events, schema, false)?, knowledge(events, schema, true)?);
            let asked = Vec::from_iter(events.iter().filter(|event| event.is_asked()).map(|event| event.node));
            let mut nodes = requisite(&network, &given, &asked);
            let of_member = |key: u64, node: usize| {
                let bounds = match joint[node] {
                    Known::Nothing => [0.5; 2],
                    Known::Seen(value) | Known::Set(value) => [value, f64::MIN],
                    Known::Within(low, high) => [low, high],
                    Known::Among(states) => [states as u64, (states >> 64) as u64].map(f64::from_bits),
                };
                bounds.iter().fold(key ^ u64::from(asked.contains(&node)), |key, bound| mix(key) ^ bound.to_bits())
            };
            let of_family = |&child: &usize| {
                mix(graph[child].iter().chain([child]).fold(mix(member.families[child].into()), of_member))
            };
            keys.push(nodes.iter().map(of_family).fold(0, u64::wrapping_add));
            nodes.iter().for_each(|&node| needed[node] = true);
            nodes.retain(|&node| affected[node]);
            let is_leaf = |node: usize| nodes.iter().all(|&child| !graph[child].contains(node));
            let mean = (events[0].role == Role::Mean)
                .then(|| (asked[0], schema.variables[asked[0]].numbers().unwrap_or_default(), is_leaf(asked[0])));
            let are_inner = !asked.iter().all(|&node| is_leaf(node));
            let outcomes = asked.iter().copied().filter(|_| mean.is_none()).collect();
            nodes.retain(|&node| !matches!(mean, Some((own, _, true)) if own == node));
            terms.push(Term {
                has_evidence: nodes.iter().any(|&node| given[node] != Known::Nothing),
                given,
                joint,
                mean,
                nodes,
                outcomes,
                are_inner,
            });
        }
        let needed = network.order.iter().copied().filter(|&node| needed[node]);
        let (shared, families) = (
            needed.clone().filter(|&node| !affected[node]).collect(),
            needed.map(|node| (node, member.families[node])).collect(),
        );
        Ok(Self { graph: network.graph, terms, shared, families, keys })
    }

    /// The families evaluated for one row.
    fn cost(&self) -> f64 {
        (self.shared.len()
            + self
                .terms
                .iter()
                .map(|term| 1 + term.nodes.len() * (1 + usize::from(term.has_evidence && term.are_inner)))
                .sum::<usize>()) as f64
    }

    /// Each term's numerator and denominator, from this many rows.
    fn sums(&self, network: &DrawnNetwork, case: &mut Case, rows: usize, random: &mut Random) -> Vec<Sums> {
        let levels = stratified(self.graph.len(), self.families.iter().map(|&(node, _)| node), rows, random);
        let mut sums = vec![Sums::default(); self.terms.len()];
        let mut add = |row: usize| {
            let level = |node: usize| levels[node][row];
            walk(network, &self.shared, &self.terms[0].given, case, level);
            self.terms
                .iter()
                .zip(&mut sums)
                .for_each(|(term, sums)| *sums = sums.plus(term.of_row(network, case, level)));
        };
        (0..rows).for_each(&mut add);
        sums
    }

    /// For each of `count` draws of the parameters: the quantity, and an estimate of the variance of its noise.
    fn draws(
        &self,
        ensemble: &Ensemble,
        query: &Query,
        (count, rows): (usize, usize),
        random: &mut Random,
    ) -> Result<Vec<(f64, f64)>> {
        let posteriors = self
            .families
            .iter()
            .map(|&(node, family)| Ok((node, ensemble.posterior(family)?)))
            .collect::<Result<Vec<_>>>()?;
        let (mut network, mut case) = (DrawnNetwork::new(self.graph.clone()), Case::new(ensemble.schema()));
        let (least, most) = query.bounds();
        let value = |sums: &[Sums]| query.value(|term| sums[term].ratio());
        let is_exact = self.shared.is_empty() && self.families.len() == 1;
        let draw = |_| {
            posteriors.iter().for_each(|(node, posterior)| network.conditionals[*node] = posterior.draw(random));
            let [first, second] =
                [(); 2].map(|()| self.sums(&network, &mut case, if is_exact { 1 } else { rows }, random));
            let both = Vec::from_iter(first.iter().zip(&second).map(|(a, b)| a.plus(*b)));
            (
                value(&both),
                Some((value(&first) - value(&second)).powi(2) / 4.0).filter(|noise| noise.is_finite()).unwrap_or(0.0),
            )
        };
        Ok((0..count)
            .map(draw)
            .filter(|(value, _)| value.is_finite())
            .map(|(value, noise)| (value.clamp(least, most), noise))
            .collect())
    }
}

/// A numerator and a denominator, both over e^`log_scale`.
#[derive(Clone, Copy)]
struct Sums {
    log_scale: f64,
    above: f64,
    below: f64,
}

impl Default for Sums {
    fn default() -> Self {
        Self { log_scale: f64::MIN, above: 0.0, below: 0.0 }
    }
}

impl Sums {
    fn of(log_weight: f64, value: f64) -> Self {
        if log_weight.is_finite() { Self { log_scale: log_weight, above: value, below: 1.0 } } else { Self::default() }
    }

    fn plus(self, other: Self) -> Self {
        let (large, small) = if self.log_scale >= other.log_scale { (self, other) } else { (other, self) };
        let factor = (small.log_scale - large.log_scale).exp();
        Self { above: large.above + factor * small.above, below: large.below + factor * small.below, ..large }
    }

    fn ratio(self) -> f64 {
        self.above / self.below
    }
}

/// The mean of weighted groups of draws, their variance, and the part of it that is noise.
fn spread(groups: &[(f64, Vec<(f64, f64)>)]) -> [f64; 3] {
    let points =
        || groups.iter().flat_map(|(weight, draws)| draws.iter().map(move |&draw| (weight / draws.len() as f64, draw)));
    let mean_of = |of: &dyn Fn((f64, f64)) -> f64| {
        points().map(|(weight, draw)| weight * of(draw)).sum::<f64>() / points().map(|(weight, _)| weight).sum::<f64>()
    };
    let mean = mean_of(&|(value, _)| value);
    [mean, mean_of(&|(value, _)| (value - mean).powi(2)), mean_of(&|(_, noise)| noise)]
}

impl Ensemble {
    /// The parts of a quantity's posterior, from at most `draws` draws and about `work` nanoseconds.
    pub(in crate::answers) fn sampled_components(
        &self,
        query: &Query,
        draws: usize,
        work: f64,
    ) -> Result<Vec<Component>> {
        let evaluations = (EVALUATIONS * (draws as f64 / 2e5).powf(1.3)).min(work / 3.0 / EVALUATING).max(2e4);
        let (mut plans, mut places) = (Vec::<(Plan, Vec<Share>)>::new(), FxHashMap::default());
        for member in
            self.thinned(&self.members, (evaluations / 300.0 / self.arities.len() as f64).clamp(8.0, 1500.0) as usize)
        {
            let plan = Plan::new(query, self, &member)?;
            let place = *places.entry(plan.keys.clone()).or_insert(plans.len());
            plans.extend((place == plans.len()).then(|| (plan, Vec::new())));
            plans[place].1.push(member.share());
        }
        let weight = |members: &[Share]| members.iter().map(|member| member.weight).sum::<f64>();
        let has_effect = |plan: &Plan| query.no_effect().is_none() || plan.keys[0] != plan.keys[1];
        let weights = Vec::from_iter(plans.iter().map(|(plan, members)| weight(members) * f64::from(has_effect(plan))));
        let (total, cost) = (
            weights.iter().sum::<f64>(),
            plans.iter().zip(&weights).map(|((plan, _), weight)| plan.cost() * weight).sum::<f64>(),
        );
        // Large units of work are split, so that threads can share them.
        let run = |purpose: &str, shares: Vec<(usize, f64)>, count: f64, rows: usize| {
            let own = |(place, weight): (usize, f64)| {
                let count = ((count * weight / total).ceil() as usize).max(if self.run().is_some() { 2 } else { 1 });
                let part = |part: usize| {
                    plans[place].0.draws(
                        self,
                        query,
                        ((count - 64 * part).min(64), rows),
                        &mut stream(self.seed, purpose, (place << 24 | part) as u64),
                    )
                };
                Ok((weight, (0..count.div_ceil(64)).into_par_iter().map(part).collect::<Result<Vec<_>>>()?.concat()))
            };
            shares.into_par_iter().map(own).collect::<Result<Vec<_>>>()
        };
        let [_, variance, noise] = spread(&run(
            "trial",
            thin(&mut stream(self.seed, "trial", 0), &weights, TRIAL.1 / 2),
            TRIAL.1 as f64,
            TRIAL.0,
        )?);
        let (affordable, wanted) = (
            evaluations * total / cost / 2.0,
            if noise > 0.0 { TRIAL.0 as f64 * noise / (NOISE * (variance - noise).max(0.02 * noise)) } else { 1.0 },
        );
        let least = (draws as f64 / 200.0).clamp(60.0, 1000.0).min(affordable / 8.0).max(16.0);
        let rows = if self.run().is_some() {
            wanted.max(if noise > 0.0 { 16.0 } else { 1.0 }).min(affordable / least).ceil()
        } else {
            affordable.min(1e5).ceil()
        };
        let count = if self.run().is_some() {
            (affordable / (rows + 20.0)).clamp(least, least.max(draws as f64 / 5.0))
        } else {
            1.0
        };
        let found = run(
            "quantity",
            weights.iter().copied().enumerate().filter(|&(_, weight)| weight > 0.0).collect(),
            count,
            rows as usize,
        )?;
        // Noise from sampling rows would widen the posterior, so the draws are drawn in by as much.
        let [mean, variance, noise] = spread(&found);
        let shrinkage = if variance > 0.0 { (1.0 - noise / variance).max(0.1).sqrt() } else { 1.0 };
        let finite_moments = match (query.contrast, self.run()) {
            (contrast, _) if contrast == Some(Contrast::Ratio) || query.has_odds() => {
                tail_index(found.iter().flat_map(|(_, draws)| draws).map(|&(value, _)| value))
            }
            // A measurement's mean has Student's t.
            (_, Some(run))
                if query
                    .terms
                    .iter()
                    .any(|events| events[0].role == Role::Mean && run.variables[events[0].node].whole) =>
            {
                run.collection.effective_rows.unwrap_or(run.rows as f64) - 1.0
            }
            _ => f64::INFINITY,
        };
        let mut found = found.into_iter().map(|(_, draws)| {
            Shape::Draws(draws.into_iter().map(|(value, _)| mean + shrinkage * (value - mean)).collect())
        });
        let component = |((plan, members), own): ((Plan, Vec<Share>), &f64)| {
            let no_effect = if has_effect(&plan) {
                Shape::Draws(Vec::new())
            } else {
                Shape::NoEffect(query.no_effect().unwrap_or_default())
            };
            let shape = (*own > 0.0).then(|| found.next()).flatten().unwrap_or(no_effect);
            let inference_error = if *own > 0.0 && noise > 0.0 { (noise / count).sqrt() } else { 0.0 };
            Component { weight: weight(&members), members, shape, finite_moments, inference_error }
        };
        Ok(plans.into_iter().zip(&weights).map(component).collect())
    }
}
