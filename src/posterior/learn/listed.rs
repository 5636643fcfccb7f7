//! Weighs listed models on a complete table with regressions, weights or experiments, where each has a closed form.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Job, no_possible_graph};
use crate::error::Result;
use crate::family::{Counts, Likelihood};
use crate::graph::arcs;
use crate::math::log_sum_exp;
use crate::monitor::Clock;
use crate::posterior::builder::{Builder, Draw};
use crate::posterior::convergence::Convergence;
use crate::posterior::outcome::Outcome;
use crate::posterior::ranking::{Ranked, Ranking};
use crate::spec::{Listed, Method};
use crate::structure::ArcEstimate;

pub(super) fn weigh_listed(job: Job, clock: Clock) -> Result<Outcome> {
    let (spec, mut builder) = (job.spec, Builder::default());
    let evidence = |(index, model): (usize, &Listed)| {
        let likelihood = Likelihood::new(spec.priors[index + 1].clone());
        model.dag.iter().enumerate().map(|(child, parents)| job.log_evidence(&likelihood, child, parents)).sum()
    };
    let evidences: Vec<f64> = spec.listed.par_iter().enumerate().map(evidence).collect();
    let log_weights =
        Vec::from_iter(spec.listed.iter().zip(&evidences).map(|(model, evidence)| model.log_prior + evidence));
    let log_total = Some(log_sum_exp(log_weights.iter().copied()))
        .filter(|total| total.is_finite())
        .ok_or_else(no_possible_graph)?;
    let is_best = job.settings.method == Method::Best;
    let (mut draws, mut shares) = (Vec::new(), BTreeMap::<_, f64>::new());
    let ranking = Ranking::new(
        log_weights.iter().copied().zip(0..).collect(),
        if is_best { 1 } else { usize::MAX },
        f64::MAX,
        |index: usize| {
            let (dag, weight) = (&spec.listed[index].dag, (log_weights[index] - log_total).exp());
            let counts = |child: usize| {
                if job.schema.is_some() {
                    Counts::default()
                } else {
                    Counts::of(job.data.rows_of(child), child, &dag[child])
                }
            };
            let graph = builder.counted_graph(index as u64 + 1, dag, index + 1, (0..dag.len()).map(counts).collect());
            draws.push(Draw { graph, weight });
            arcs(dag).for_each(|arc| *shares.entry(arc).or_default() += weight);
            let model = Ranked::new(spec, index + 1, dag, graph, vec![Draw { graph, weight: 1.0 }])
                .estimated((!is_best).then_some((weight, 0.0)));
            Ranked { log_marginal_likelihood: Some(evidences[index]).filter(|evidence| evidence.is_finite()), ..model }
        },
    );
    let convergence = Convergence { by_model: true, ..Convergence::reached(true, clock) };
    let outcome = Outcome {
        sample_size: 1e12,
        ..Outcome::new(Method::Exact, convergence, builder, ranking, Draw::merged(draws))
    };
    if is_best {
        return Ok(Outcome { method: Method::Best, ..outcome });
    }
    let estimate = |((from, to), share): (_, f64)| ArcEstimate { from, to, probability: share.min(1.0), error: 0.0 };
    Ok(Outcome { log_normaliser: Some(log_total), arcs: shares.into_iter().map(estimate).collect(), ..outcome })
}
