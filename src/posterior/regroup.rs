//! Rebuilds a posterior's arcs and ranked models from reweighted draws.

use std::collections::BTreeMap;

use super::{Posterior, Ranked};
use crate::error::Result;
use crate::graph::{Class, Orienter, arcs};
use crate::math::{argmax, log_sum_exp};
use crate::mcmc::ArcEstimate;
use crate::prior::StructurePrior;
use crate::score::Likelihood;

/// A model's probability is resolved if it has the weight of this many effective draws.
const LEAST_DRAWS: f64 = 20.0;
const MOST_MODELS: usize = 1000;

/// A graph of an importance sample.
#[derive(Clone, Copy)]
pub(crate) struct Particle {
    pub graph: u32,
    pub log_weight: f64,
    /// The number of independent draws that it stands for.
    pub effective_draws: f64,
}

impl Particle {
    /// One particle for each graph, with weights that add up to 1.
    pub fn merged(mut particles: Vec<Self>) -> Vec<Self> {
        particles.sort_by_key(|particle| particle.graph);
        let log_weight = |some: &[Self]| log_sum_exp(some.iter().map(|particle| particle.log_weight));
        let log_total = log_weight(&particles);
        let merge = |same: &[Self]| Self {
            graph: same[0].graph,
            log_weight: (log_weight(same) - log_total).max(f64::MIN),
            effective_draws: same.iter().map(|particle| particle.effective_draws).sum(),
        };
        particles.chunk_by(|a, b| a.graph == b.graph).map(merge).collect()
    }
}

/// Some of an importance sample: its weight, and its part of the reciprocal of the effective sample size.
#[derive(Clone, Copy, Default)]
struct Share {
    weight: f64,
    spread: f64,
}

impl Share {
    fn with(self, particle: &Particle) -> Self {
        let weight = particle.log_weight.exp();
        Self { weight: self.weight + weight, spread: self.spread + weight * weight / particle.effective_draws }
    }

    /// The standard error of its weight, by the delta method. Three more draws allow for the graphs that were missed.
    fn error(self, whole: Self) -> f64 {
        let (inside, outside) = (self.spread, (whole.spread - self.spread).max(0.0));
        (inside * (1.0 - self.weight).powi(2) + outside * self.weight.powi(2) + (3.0 * whole.spread).powi(2)).sqrt()
    }
}

impl Posterior {
    /// The number of a graph's prior; see [`Settings::parameter_prior`](super::Settings::parameter_prior).
    pub(crate) fn prior_of(&self, graph: u32) -> usize {
        self.families[self.graphs[graph as usize].families[0] as usize].prior
    }

    /// The key that names a graph's model in any run.
    pub(crate) fn model_key(&self, graph: u32) -> u64 {
        match self.prior_of(graph) {
            0 => Class::of(&self.parents(graph)).key(),
            listed => listed as u64,
        }
    }

    /// The marginal likelihood under each prior, by its number.
    pub(crate) fn likelihoods(&self) -> Result<Vec<Likelihood>> {
        let arities: Vec<usize> = self.variables.iter().map(|variable| variable.states.len()).collect();
        let likelihood =
            |prior: usize| Ok(Likelihood::new(self.settings.parameter_prior(&self.variables, prior)?, arities.clone()));
        (0..=self.settings.models.len()).map(likelihood).collect()
    }

    /// Ranks models and weighs arcs by the `particles`.
    pub(crate) fn regroup(&mut self, particles: &[Particle], structure: &StructurePrior, likelihoods: &[Likelihood]) {
        let whole = particles.iter().fold(Share::default(), Share::with);
        let (mut groups, mut shares) =
            (BTreeMap::<u32, Vec<Particle>>::new(), BTreeMap::<(usize, usize), Share>::new());
        for particle in particles {
            groups.entry(self.graphs[particle.graph as usize].group).or_default().push(*particle);
            for arc in arcs(&self.parents(particle.graph)) {
                let share = shares.entry(arc).or_default();
                *share = share.with(particle);
            }
        }
        let estimate = |((from, to), share): ((usize, usize), Share)| match structure.required[to].contains(from) {
            true => ArcEstimate { from, to, probability: 1.0, error: 0.0 },
            false => ArcEstimate { from, to, probability: share.weight.min(1.0), error: share.error(whole) },
        };
        self.arcs = shares.into_iter().filter(|(_, share)| share.weight > 0.0).map(estimate).collect();
        let log_weight = |members: &[Particle]| log_sum_exp(members.iter().map(|member| member.log_weight));
        let mut groups: Vec<(f64, Vec<Particle>)> =
            groups.into_values().map(|members| (log_weight(&members), members)).collect();
        groups.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.complete_to =
            groups[0].0.exp() / groups.get(MOST_MODELS).map_or(0.0, |group| group.0.exp()).max(whole.spread);
        let mut orienter = Orienter::new(structure);
        let rank = |(log_weight, members): (f64, Vec<Particle>)| {
            let (best, share) = (
                members[argmax(members.iter().map(|member| member.log_weight))].graph,
                members.iter().fold(Share::default(), Share::with),
            );
            let members = super::Builder::merged(
                members.iter().map(|member| (member.graph, (member.log_weight - log_weight).exp())).collect(),
            );
            let (dag, listed) = (self.parents(best), self.prior_of(best).checked_sub(1));
            let model = match listed {
                Some(listed) => Ranked::listed(Some(self.settings.models[listed].name.clone()), best, members),
                None => Ranked::of_class(&orienter.members(&Class::of(&dag)), &dag, best, members),
            };
            let families = self.graphs[best as usize].families.iter().map(|&family| &self.families[family as usize]);
            let score = || {
                families.map(|family| likelihoods[family.prior].of(family.child, &family.parents, &family.counts)).sum()
            };
            let is_resolved = listed.is_some() || share.weight >= LEAST_DRAWS * whole.spread;
            Ranked {
                log_weight,
                probability: is_resolved.then_some(share.weight.min(1.0)),
                error: is_resolved.then(|| share.error(whole)),
                log_marginal_likelihood: (self.is_complete() && log_weight > f64::MIN).then(score),
                ..model
            }
        };
        self.models = groups.into_iter().take(MOST_MODELS).map(rank).collect();
    }
}
