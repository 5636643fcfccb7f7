//! Rebuilds a posterior's arcs and ranked models from weighted draws, after reweighting or pooling.

use std::collections::BTreeMap;

use super::{Builder, Posterior, Ranked, Weighted};
use crate::error::Result;
use crate::graph::{Class, Orienter, arcs};
use crate::math::argmax;
use crate::mcmc::ArcEstimate;
use crate::prior::StructurePrior;
use crate::score::Likelihood;

/// A model's probability is resolved if it has the weight of this many effective draws.
const LEAST_DRAWS: f64 = 20.0;
const MOST_MODELS: usize = 1000;

impl Posterior {
    /// The key that names a graph's model in any run.
    pub(crate) fn model_key(&self, graph: u32) -> u64 {
        match self.families[self.graphs[graph as usize].families[0] as usize].prior {
            0 => Class::of(&self.parents(graph)).key(),
            listed => listed as u64,
        }
    }

    /// Ranks models and weighs arcs by the draws, with the errors of a sample of this effective size.
    pub(crate) fn regroup(&mut self, structure: &StructurePrior, size: f64) -> Result<()> {
        let error = |share: f64| (share * (1.0 - share).max(0.0) / size).sqrt();
        let (mut groups, mut shares) = (BTreeMap::<u32, Weighted>::new(), BTreeMap::<(usize, usize), f64>::new());
        for &(graph, weight) in &self.draws {
            groups.entry(self.graphs[graph as usize].group).or_default().push((graph, weight));
            arcs(&self.parents(graph)).for_each(|arc| *shares.entry(arc).or_default() += weight);
        }
        let estimate = |((from, to), share): ((usize, usize), f64)| {
            let probability = if structure.required[to].contains(from) { 1.0 } else { share.min(1.0) };
            ArcEstimate { from, to, probability, error: error(probability) }
        };
        self.arcs = shares.into_iter().map(estimate).collect();
        let mut groups: Vec<(f64, Weighted)> =
            groups.into_values().map(|members| (members.iter().map(|member| member.1).sum(), members)).collect();
        groups.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.complete_to = groups[0].0 / groups.get(MOST_MODELS).map_or(0.0, |group| group.0).max(1.0 / size);
        let (mut orienter, mut models) = (Orienter::new(structure), Vec::new());
        let arities: Vec<usize> = self.variables.iter().map(|variable| variable.states.len()).collect();
        let likelihoods: Vec<Likelihood> = (0..=self.settings.models.len())
            .map(|prior| Ok(Likelihood::new(self.settings.parameter_prior(&self.variables, prior)?, arities.clone())))
            .collect::<Result<_>>()?;
        for (share, members) in groups.into_iter().take(MOST_MODELS) {
            let best = members[argmax(members.iter().map(|member| member.1))].0;
            let (dag, members) = (self.parents(best), Builder::merged(members));
            let families = self.graphs[best as usize].families.iter().map(|&family| &self.families[family as usize]);
            let model = match families.clone().next().and_then(|family| family.prior.checked_sub(1)) {
                Some(listed) => Ranked::listed(Some(self.settings.models[listed].name.clone()), best, members),
                None => Ranked::of_class(&orienter.members(&Class::of(&dag)), &dag, best, members),
            };
            let log_marginal_likelihood = self.is_complete().then(|| {
                families.map(|family| likelihoods[family.prior].of(family.child, &family.parents, &family.counts)).sum()
            });
            let probability = (share * size >= LEAST_DRAWS).then_some(share.min(1.0));
            models.push(Ranked {
                log_weight: share.ln(),
                probability,
                error: probability.map(error),
                log_marginal_likelihood,
                ..model
            });
        }
        self.models = models;
        Ok(())
    }
}
