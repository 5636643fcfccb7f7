//! What a run with regressions needs beyond its graphs. A family's posterior is far larger than a table's counts, so
//! fewer graphs are kept.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::directions::redirect;
use super::{Job, no_possible_graph};
use crate::error::Result;
use crate::family::{Counts, Forms, Likelihood};
use crate::graph::{Cpdag, NodeSet, Orienter, arcs};
use crate::math::{log_sum_exp, stream, thin};
use crate::monitor::Clock;
use crate::posterior::builder::{Builder, Draw};
use crate::posterior::convergence::Convergence;
use crate::posterior::findings::Findings;
use crate::posterior::outcome::Outcome;
use crate::posterior::ranking::{Ranked, Ranking};
use crate::spec::{Listed, Method, Score};
use crate::structure::ArcEstimate;

/// The draws that are kept have about this many families in all.
const DRAWN_FAMILIES: usize = 16_000;
/// The DAGs kept of each of the first models, and of each of the others.
const MEMBERS: (usize, usize) = (12, 2);
const FIRST_MODELS: usize = 10;

/// Weighs listed models on a complete table, where each has a closed form.
pub(super) fn weigh_listed(job: Job, forms: &Forms, clock: Clock) -> Result<Outcome> {
    let (spec, mut builder) = (job.spec, Builder::default());
    let evidence = |(index, model): (usize, &Listed)| {
        let likelihood = Likelihood::new(spec.priors[index + 1].clone());
        model.dag.iter().enumerate().map(|(child, parents)| forms.fit(&likelihood, child, parents).log_evidence()).sum()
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
            let graph = builder.counted_graph(index as u64 + 1, dag, index + 1, vec![Counts::default(); dag.len()]);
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

/// Thins the graphs of a run whose families are not yet fitted, directs its arcs, and fits those families.
pub(super) fn fit(job: Job, forms: &Forms, mut old: Findings) -> Findings {
    let (structure, seed) = (&job.spec.structure, job.settings.seed);
    let is_redirected = job.settings.score == Score::Auto && job.spec.listed.is_empty();
    if is_redirected {
        redirect(&mut old, structure);
    }
    let (mut builder, mut random, most) =
        (Builder::default(), stream(seed, "kept", 0), (DRAWN_FAMILIES / old.variables.len()).clamp(100, 1500));
    let store = |builder: &mut Builder, like: u32, dag: &[NodeSet]| {
        builder.counted_graph(
            old.graphs[like as usize].group.into(),
            dag,
            old.prior_of(like),
            vec![Counts::default(); dag.len()],
        )
    };
    // Each class that is kept, with a DAG of it and the number of DAGs that `do()` should see.
    let (mut numbers, mut classes) = (BTreeMap::new(), BTreeMap::new());
    let mut keep = |draws: &[Draw], most: usize, in_all: usize| {
        let kept = thin(&mut random, &Vec::from_iter(draws.iter().map(|draw| draw.weight)), most);
        Draw::merged(kept.into_iter().map(|(index, weight)| {
            let graph = draws[index].graph;
            classes.entry(old.graphs[graph as usize].group).or_insert((graph, 0.0)).1 += weight * in_all as f64;
            Draw {
                graph: *numbers.entry(graph).or_insert_with(|| store(&mut builder, graph, &old.parents(graph))),
                weight,
            }
        }))
    };
    let draws = keep(&old.draws, most, most);
    let model = |(rank, model): (usize, &Ranked)| {
        let most = if rank < FIRST_MODELS { MEMBERS.0 } else { MEMBERS.1 };
        Ranked {
            best: keep(&[Draw { graph: model.best, weight: 1.0 }], 1, 0)[0].graph,
            members: keep(&model.members, most, most),
            ..model.clone()
        }
    };
    let models = old.models.iter().enumerate().map(model).collect();
    let mut orienter = Orienter::new(structure);
    let members = |(graph, count): (u32, f64)| {
        let listed = orienter
            .members(&Cpdag::of(&old.parents(graph)))
            .listed((count.round() as usize).clamp(1, most), &mut random);
        Draw::merged(listed.into_iter().map(|(weight, dag)| Draw { graph: store(&mut builder, graph, &dag), weight }))
    };
    let mut directions: Vec<Vec<Draw>> = classes.into_values().filter(|_| is_redirected).map(members).collect();
    let renumber = |&(graph, share): &(u32, f32)| Some((*numbers.get(&graph)?, share));
    // Thinning hides the batches' means, so errors then come from the number of draws.
    let is_thinned = draws.len() < old.draws.len();
    let batches =
        old.batches.iter().filter(|_| !is_thinned).map(|batch| batch.iter().filter_map(renumber).collect()).collect();
    let (graphs, families) = builder.finish();
    directions.sort_by_key(|members| graphs[members[0].graph as usize].group);
    let likelihoods = Vec::from_iter(job.spec.priors.iter().cloned().map(Likelihood::new));
    let families = families
        .into_par_iter()
        .with_max_len(1)
        .map(|family| forms.stored(&likelihoods[family.prior], family, seed))
        .collect();
    let thinned_weight = if is_thinned { draws.iter().map(|draw| draw.weight).fold(1.0, f64::min) } else { 0.0 };
    Findings {
        draws,
        models,
        graphs,
        families,
        batches,
        directions,
        thinned_weight,
        encodings: forms.design.schema.encodings.clone(),
        ..old
    }
}
