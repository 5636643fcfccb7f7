//! Estimates a population's size from overlapping lists, averaged over the graphs of the lists and over which
//! covariates stratify them.

mod captures;
mod missed;

use std::collections::BTreeMap;

use rayon::prelude::*;

use captures::Captures;
use missed::{Missed, MissedSums, grid};

use super::{Job, no_possible_graph};
use crate::data::{MISSING, Rows};
use crate::error::{Result, require};
use crate::family::Counts;
use crate::graph::{Cpdag, NodeSet, all_dags, arcs};
use crate::math::{add_scaled, log_sum_exp, normalise_logs, pick, stream, thin};
use crate::monitor::Clock;
use crate::posterior::builder::{Builder, Draw};
use crate::posterior::convergence::Convergence;
use crate::posterior::findings::Findings;
use crate::posterior::outcome::Outcome;
use crate::posterior::population::Population;
use crate::posterior::ranking::{Ranked, Ranking};
use crate::spec::{GraphPrior, Listed, Method, Specification};
use crate::structure::ArcEstimate;

/// All the graphs of five lists are fewer than this.
const MOST_DAGS: usize = 30_000;
const MOST_MODELS: usize = 300;
/// A model this many nats below the best is left out, unless it is listed. So is a stratification whose likeliest graphs are.
const NEGLIGIBLE: f64 = 16.0;
/// With strata, only this many of the graphs that are best without them, and as many of the simplest, are tried at first.
const FIRST_TRIED: usize = 12;
/// The completed tables that are kept, which models share by weight.
const COMPLETIONS: f64 = 600.0;
const OTHER_ESS: [f64; 3] = [0.1, 1.0, 10.0];

/// An equivalence class of graphs of the lists, or a listed model.
struct ListModel {
    dag: Vec<NodeSet>,
    prior: usize,
    log_prior: f64,
    /// Its allowed DAGs, each with its share.
    members: Vec<(f64, Vec<NodeSet>)>,
}

struct WeighedModel<'a> {
    model: &'a ListModel,
    covariates: NodeSet,
    log_weight: f64,
    missed: Missed,
}

fn list_models(job: Job, lists: &NodeSet) -> Result<Vec<ListModel>> {
    let (Specification { structure, listed, .. }, nodes) = (job.spec, job.data.variables.len());
    let is_among_lists = |dag: &[NodeSet]| arcs(dag).all(|(from, to)| lists.contains(from) && lists.contains(to));
    require(
        is_among_lists(&structure.required) && listed.iter().all(|model| is_among_lists(&model.dag)),
        "lists",
        "must have required and listed arcs between lists alone",
    )?;
    if !listed.is_empty() {
        let of_listed = |(model, prior): (&Listed, usize)| ListModel {
            dag: model.dag.clone(),
            prior,
            log_prior: model.log_prior,
            members: vec![(1.0, model.dag.clone())],
        };
        return Ok(listed.iter().zip(1..).map(of_listed).collect());
    }
    require(job.settings.priors.is_empty(), "lists", "must have listed models if there are priors for tables")?;
    let possible = |child: usize| {
        lists.iter().filter(|&parent| lists.contains(child) && structure.may_link(parent, child)).collect()
    };
    let dags = all_dags(
        &structure.required,
        &Vec::from_iter((0..nodes).map(possible)),
        |_, parents| parents.len() <= structure.most_parents,
        MOST_DAGS,
    )
    .ok_or_else(|| {
        let error =
            fault!(TooLarge, "{} lists have more than the limit of {MOST_DAGS} graphs", lists.len()).about("lists");
        error
            .remedy("max_parents", "1")
            .remedy("forbid", "to rule links out; or join two small lists, or list models in a study")
    })?;
    // The graph prior is that of the lists alone.
    let size_weight = |size: usize, among: usize| {
        if job.settings.graph_prior == GraphPrior::Fair {
            -statrs::function::factorial::ln_binomial(among as u64 - 1, size as u64)
        } else {
            0.0
        }
    };
    let log_prior = |dag: &[NodeSet]| {
        structure.graph_weight(dag)
            + dag.iter().map(|own| size_weight(own.len(), lists.len()) - size_weight(own.len(), nodes)).sum::<f64>()
    };
    let mut classes = BTreeMap::<u64, Vec<Vec<NodeSet>>>::new();
    // Under a complete graph the lists say nothing of those whom they all missed.
    for dag in dags.into_iter().filter(|dag| 2 * arcs(dag).count() < lists.len() * (lists.len() - 1)) {
        classes.entry(Cpdag::of(&dag).key()).or_default().push(dag);
    }
    require(!classes.is_empty(), "require", "must leave two lists unlinked, or they cannot identify the size")?;
    let of_class = |dags: Vec<Vec<NodeSet>>| {
        let mut shares = Vec::from_iter(dags.iter().map(|dag| log_prior(dag)));
        ListModel {
            dag: dags[0].clone(),
            prior: 0,
            log_prior: normalise_logs(&mut shares),
            members: shares.into_iter().zip(dags).collect(),
        }
    };
    Ok(classes.into_values().map(of_class).collect())
}

/// The models that matter under this equivalent sample size, with weights that add up to 1, and the log of their total before.
fn weigh_models<'a>(
    job: Job,
    captures: &Captures,
    models: &'a [ListModel],
    grid: &[f64],
    ess: f64,
) -> Result<(Vec<WeighedModel<'a>>, f64)> {
    let sets = if job.spec.listed.is_empty() { captures.stratifications() } else { vec![NodeSet::default()] };
    let (mut weighed, mut log_best, mut first) = (Vec::new(), f64::NEG_INFINITY, Vec::from_iter(0..models.len()));
    first.sort_by_key(|&model| arcs(&models[model].dag).count());
    for (covariates, prior) in sets.iter().flat_map(|set| (0..job.spec.priors.len()).map(move |prior| (set, prior))) {
        let own = Vec::from_iter((0..models.len()).filter(|&model| models[model].prior == prior));
        let mut sums = MissedSums::new(
            captures,
            covariates,
            grid,
            job.spec.priors[prior].clone().with_ess(ess),
            job.settings.population_prior,
        );
        own.iter().for_each(|&model| sums.add(&models[model].dag));
        // Each number of covariates is as probable as any other.
        let of_set = -(sets.iter().filter(|set| set.len() == covariates.len()).count() as f64).ln();
        let rough = |&model: &usize| of_set + models[model].log_prior + sums.rough_log_evidence(&models[model].dag);
        if !covariates.is_empty() && first.iter().map(rough).all(|log| log < log_best - NEGLIGIBLE) {
            continue;
        }
        let mut ranked: Vec<(f64, usize)> = own.par_iter().map(|model| (rough(model), *model)).collect();
        ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        log_best = ranked.iter().map(|&(log, _)| log).fold(log_best, f64::max);
        if covariates.is_empty() {
            first.truncate(FIRST_TRIED);
            first.extend(ranked.iter().take(FIRST_TRIED).map(|&(_, model)| model));
        }
        ranked.retain(|&(log, _)| prior > 0 || log > log_best - NEGLIGIBLE);
        let weigh = |&(_, index): &(f64, usize)| {
            let (model, mut random) = (&models[index], stream(job.settings.seed, "missed", index as u64));
            let missed = sums.posterior(&model.dag, &mut random);
            WeighedModel {
                model,
                covariates: covariates.clone(),
                log_weight: of_set + model.log_prior + missed.log_evidence,
                missed,
            }
        };
        weighed.par_extend(ranked[..ranked.len().min(10 * MOST_MODELS)].par_iter().map(weigh));
    }
    weighed.retain(|own| own.log_weight.is_finite());
    weighed.sort_by(|a, b| b.log_weight.total_cmp(&a.log_weight));
    let log_total = Some(log_sum_exp(weighed.iter().map(|own| own.log_weight)))
        .filter(|log| log.is_finite())
        .ok_or_else(no_possible_graph)?;
    weighed.iter_mut().for_each(|own| own.log_weight -= log_total);
    Ok((weighed, log_total))
}

/// Without the negligible tail.
fn trimmed(shares: &[f64]) -> Vec<f32> {
    shares[..=shares.iter().rposition(|&share| share > 1e-12).unwrap_or(0)].iter().map(|&share| share as f32).collect()
}

fn averaged(weighed: &[WeighedModel]) -> Vec<f32> {
    let mut sums = vec![0.0; weighed[0].missed.totals.len()];
    weighed.iter().for_each(|own| add_scaled(&mut sums, own.log_weight.exp(), &own.missed.totals));
    trimmed(&sums)
}

impl WeighedModel<'_> {
    /// A graph of the lists, with the covariates as parents of each other and of every list.
    fn whole(&self, dag: &[NodeSet], lists: &NodeSet) -> Vec<NodeSet> {
        let parents = |child: usize| match lists.contains(child) {
            true => dag[child].union(&self.covariates),
            false => self.covariates.iter().filter(|&other| other < child && self.covariates.contains(child)).collect(),
        };
        (0..dag.len()).map(parents).collect()
    }

    /// Stores it with some completions of the table.
    fn ranked(&self, job: Job, captures: &Captures, key: u64, log_total: f64, builder: &mut Builder) -> Ranked {
        let (ListModel { dag, prior, members, log_prior }, weight) = (self.model, self.log_weight.exp());
        let (strata, mut random) = (captures.strata(&self.covariates), stream(job.settings.seed, "completions", key));
        let weights = Vec::from_iter(self.missed.draws.iter().map(|&(_, weight)| weight));
        let store = |(index, weight): (usize, f64)| {
            let mut unseen = Rows::none(&job.data.variables);
            strata
                .iter()
                .zip(&self.missed.draws[index].0)
                .for_each(|(stratum, &missed)| unseen.push(&stratum.unseen, missed));
            let dag = self
                .whole(&members[pick(&mut random, 1.0, members.iter().map(|&(share, _)| share))].1, &captures.lists);
            let counts = |child: usize| {
                let known = Vec::from_iter(
                    (0..job.data.rows.len()).filter(|&row| job.data.rows.columns[child][row] != MISSING),
                );
                let seen = Counts::of(&job.data.rows.select(&known), child, &dag[child]);
                if captures.lists.union(&self.covariates).contains(child) {
                    seen.plus(&Counts::of(&unseen, child, &dag[child]))
                } else {
                    seen
                }
            };
            Draw { graph: builder.counted_graph(key, &dag, *prior, (0..dag.len()).map(counts).collect()), weight }
        };
        let kept = thin(
            &mut stream(job.settings.seed, "kept", key),
            &weights,
            (COMPLETIONS * weight).max(if *prior > 0 { 40.0 } else { 4.0 }) as usize,
        );
        let draws = Draw::merged(kept.into_iter().map(store));
        let reversible = arcs(&builder.dags()(draws[0].graph))
            .filter(|&(from, to)| members.iter().any(|(_, other)| other[from].contains(to)))
            .collect();
        let model = Ranked::new(job.spec, *prior, dag, draws[0].graph, draws).estimated(Some((weight, 0.0)));
        let log_marginal_likelihood = self.covariates.is_empty().then_some(self.log_weight + log_total - log_prior);
        Ranked { dags: members.len() as f64, reversible, log_marginal_likelihood, ..model }
    }
}

pub(super) fn estimate_population(job: Job) -> Result<Findings> {
    let (captures, found) = (Captures::new(job.data, &job.settings.lists)?, job.data.rows.total() as f64);
    let (models, grid, mut builder) = (list_models(job, &captures.lists)?, grid(found), Builder::default());
    let (weighed, log_total) = weigh_models(job, &captures, &models, &grid, job.settings.ess)?;
    let candidates = weighed.iter().zip(1..).map(|own @ (model, _)| (model.log_weight, own)).collect();
    let ranking = Ranking::new(candidates, MOST_MODELS.max(job.spec.listed.len()), NEGLIGIBLE.exp(), |(own, key)| {
        own.ranked(job, &captures, key, log_total, &mut builder)
    });
    let mut shares = BTreeMap::<_, f64>::new();
    for own in &weighed {
        for (share, dag) in &own.model.members {
            arcs(&own.whole(dag, &captures.lists))
                .for_each(|arc| *shares.entry(arc).or_default() += share * own.log_weight.exp());
        }
    }
    let other = |ess: f64| Ok((ess, averaged(&weigh_models(job, &captures, &models, &grid, ess)?.0)));
    let population = Population {
        sizes: grid.iter().map(|missed| found + missed).collect(),
        average: averaged(&weighed),
        by_model: weighed.iter().take(ranking.models.len()).map(|own| trimmed(&own.missed.totals)).collect(),
        by_ess: OTHER_ESS.into_iter().filter(|&ess| ess != job.settings.ess).map(other).collect::<Result<_>>()?,
    };
    let draws = Draw::merged(
        ranking.models.iter().flat_map(|model| model.members.iter().map(|draw| draw.times(model.log_weight.exp()))),
    );
    let convergence = Convergence { by_model: true, ..Convergence::reached(true, Clock::unlimited()) };
    let arcs = shares
        .into_iter()
        .map(|((from, to), share)| ArcEstimate { from, to, probability: share.min(1.0), error: 0.0 })
        .collect();
    let outcome = Outcome {
        log_normaliser: Some(log_total),
        arcs,
        sample_size: COMPLETIONS,
        ..Outcome::new(Method::Exact, convergence, builder, ranking, draws)
    };
    Ok(Findings { population: Some(population), ..outcome.findings(&job.data.variables, job.settings) })
}
