//! The Monte Carlo error of an average over a run's graphs.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::component::Component;
use crate::math::BATCHES_PER_CHAIN;
use crate::posterior::{Posterior, Ranked};
use crate::spec::Method;

/// The completions of its table that a search for the best network keeps, at most.
const COMPLETIONS: usize = 16;

/// How the members of an ensemble were sampled.
#[derive(Clone, Default)]
pub(super) struct Sampling {
    /// For each graph, the batches that it is in, with its share in each.
    shares: FxHashMap<u32, SmallVec<[(u32, f32); 2]>>,
    batches: usize,
    /// Without batches, the reciprocal of the effective sample size.
    spread: f64,
    /// Where models were weighed one by one: by group, the variance that a model's squared departure from the average is multiplied by.
    by_model: Option<FxHashMap<u32, f64>>,
}

impl Sampling {
    /// For the graphs of some `models`, or else of the whole posterior.
    pub fn of(run: &Posterior, models: Option<&[&Ranked]>) -> Self {
        let (by_model, is_updated) = (run.convergence.by_model, run.convergence.effective_sample.is_some());
        let all: Vec<&Ranked> = run.models.iter().collect();
        let ranked_by_draws = by_model || is_updated || (!run.is_complete() && run.models[0].probability.is_some());
        if !ranked_by_draws && let Some(models) = models.or((run.method == Method::Best).then_some(&all)) {
            // These members were listed or drawn within their classes.
            let spread = |model: &&Ranked| match model.members.len() {
                count if !run.is_complete() => 1.0 / count.min(COMPLETIONS) as f64,
                count if model.dags > count as f64 => 1.0 / count as f64,
                _ => 0.0,
            };
            let spread = models.iter().map(spread).sum::<f64>() / (models.len() as f64).powi(2);
            return Self { spread, ..Self::default() };
        }
        let mass =
            models.filter(|_| !by_model).map_or(1.0, |models| models.iter().map(|model| model.log_weight.exp()).sum());
        let mut shares: FxHashMap<u32, SmallVec<[(u32, f32); 2]>> = FxHashMap::default();
        for (batch, draws) in (0..).zip(&run.batches) {
            draws.iter().for_each(|&(graph, share)| shares.entry(graph).or_default().push((batch, share)));
        }
        let variance = |model: &&Ranked| {
            let variance = model.error.unwrap_or(0.0).powi(2) / (1.0 - model.probability.unwrap_or(0.0)).max(1e-9);
            (run.graphs[model.best as usize].group, variance)
        };
        let is_exact = run.method == Method::Exact && by_model;
        let spread = if is_exact { 0.0 } else { 1.0 / (run.effective_size() * mass).max(1.0) };
        let by_model = by_model.then(|| models.unwrap_or(&all).iter().map(variance).collect());
        Self { shares, batches: run.batches.len(), spread, by_model }
    }

    /// The standard error of the weighted mean of the components' `values`, each given as (mean, the variance of that mean).
    pub fn error(&self, components: &[Component], values: &[(f64, f64)]) -> f64 {
        let pairs = || components.iter().zip(values);
        let members = || pairs().flat_map(|(own, &(mean, _))| own.members.iter().map(move |member| (member, mean)));
        let mean: f64 = members().map(|(member, value)| member.weight * value).sum();
        let mut variance: f64 = pairs().map(|(component, (_, variance))| component.weight.powi(2) * variance).sum();
        let mut groups: FxHashMap<u32, (f64, f64)> = FxHashMap::default();
        if let Some(variances) = &self.by_model {
            for (member, value) in members() {
                let (weight, sum) = groups.entry(member.group).or_default();
                (*weight, *sum) = (*weight + member.weight, *sum + member.weight * value);
            }
            let squares = groups.iter().map(|(group, (weight, sum))| (group, (sum / weight - mean).powi(2)));
            variance += squares.map(|(group, square)| variances.get(group).unwrap_or(&0.0) * square).sum::<f64>();
        }
        let mut by_batch = vec![0.0; self.batches];
        for (member, value) in members() {
            let departure = value - groups.get(&member.group).map_or(mean, |(weight, sum)| sum / weight);
            let shares = self.shares.get(&member.graph).map_or(&[][..], |shares| shares);
            let total: f32 = shares.iter().map(|share| share.1).sum();
            for &(batch, share) in shares {
                by_batch[batch as usize] += member.weight * departure * f64::from(share / total);
            }
            // The batches already show the thinning of a graph that is in only one of them.
            let thinning = if shares.len() == 1 { 0.0 } else { member.weight * member.stand_in };
            let unbatched = if shares.is_empty() { self.spread } else { 0.0 };
            variance += member.weight * departure.powi(2) * (thinning + unbatched);
        }
        let across = |size: usize| {
            let parts = (self.batches / size) as f64;
            let squares: f64 = by_batch.chunks(size).map(|part| part.iter().sum::<f64>().powi(2)).sum();
            if parts > 1.0 { squares * parts / (parts - 1.0) } else { 0.0 }
        };
        // Batches measure the noise better, and whole chains show a disagreement that lasts.
        (variance + across(1).max(across(BATCHES_PER_CHAIN))).sqrt()
    }
}
