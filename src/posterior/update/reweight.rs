//! Takes in more rows by reweighting a run's draws (Madigan and Ridgeway 2002, section 4.5).

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::contradiction::Challenge;
use super::particles::{Particle, Share};
use crate::data::{Cases, Dataset, Rows, Variable, check_total};
use crate::error::Result;
use crate::family::{Counts, Dirichlets, Fitted, FormScorer, Forms, Likelihood, TableScorer};
use crate::graph::{NodeSet, arcs};
use crate::inference::{Eliminator, FactorGraph};
use crate::math::{Diagnosis, Random, argmax, log_sum_exp, normalise_logs, pick, stream, thin};
use crate::monitor::{Clock, Monitor};
use crate::posterior::builder::{Builder, Draw};
use crate::posterior::convergence::{Convergence, Stop};
use crate::posterior::findings::{Findings, Posterior, Reweighting};
use crate::posterior::learn::{DEFAULT_TOLERANCE, learn_from, redirect};
use crate::posterior::outcome::Outcome;
use crate::posterior::ranking::{Ranked, Ranking};
use crate::spec::{Form, Method, Specification};
use crate::structure::{ArcEstimate, interactions, largest_error};

/// Below this effective sample size, the weights give no answer.
pub const LEAST_EFFECTIVE_SAMPLE: f64 = 400.0;
/// Rows with gaps give each draw counts of its own, so they meet fewer draws.
const MOST_ROWS_WITH_GAPS: u64 = 20_000;
const DRAWS_WITH_GAPS: usize = 4000;
/// The distinct new rows are held until they have this many cells, and are then taken in.
const BLOCK_CELLS: usize = 16 << 20;
/// Each block is checked alone, so a weak link could build up unseen over many. Earlier ones may add this share of rows.
const MOST_ADDED: f64 = 0.25;
/// A model's probability is resolved if it has the weight of this many effective draws.
const LEAST_DRAWS: f64 = 20.0;
const MOST_MODELS: usize = 1000;
/// The effective draws of a graph that was weighed exactly.
const EXACT: f64 = 1e12;

/// Why reweighting gives no answer.
pub(crate) enum Refusal {
    /// To this effective sample size.
    Collapsed(f64),
    TooManyGaps,
    GapsInRegressions,
    TooManyUpdates,
    /// The new rows contradict the draws on how these two variables are linked.
    Contradicted(usize, usize),
}

/// Reweights a posterior by chunks of new rows. Its memory does not grow with them.
pub(crate) struct Updater {
    posterior: Posterior,
    waiting: Rows,
    /// The same rows, if some variable is left whole.
    cases: Cases,
}

impl Updater {
    pub fn new(posterior: &Posterior) -> Result<Self> {
        posterior.check_plain("an update")?;
        if posterior.method == Method::Best {
            let mend = "learn again from all the rows";
            bail!(Settings, "a run that searched for the best network has no draws to reweight; {mend}");
        }
        Ok(Self { posterior: posterior.clone(), waiting: Rows::none(&posterior.variables), cases: Cases::default() })
    }

    pub fn add(&mut self, rows: &Rows, cases: Cases) -> Result<Option<Refusal>> {
        if self.posterior.has_regressions() && !rows.is_complete() {
            return Ok(Some(Refusal::GapsInRegressions));
        }
        check_exposures(&self.posterior.variables, &cases)?;
        if self.cases.weights.is_empty() {
            self.cases = cases
        } else {
            self.cases.append(&cases)
        }
        check_total(&[self.posterior.rows, self.waiting.total(), rows.total()])?;
        self.waiting.append(rows);
        self.waiting = self.waiting.merged();
        // A value, with its features, takes the room of several states.
        if (self.waiting.len() + 8 * self.cases.weights.len()) * rows.arities.len() < BLOCK_CELLS {
            Ok(None)
        } else {
            self.take_in()
        }
    }

    fn take_in(&mut self) -> Result<Option<Refusal>> {
        let rows = std::mem::replace(&mut self.waiting, Rows::none(&self.posterior.variables));
        let step = Step::new(&self.posterior, &rows, std::mem::take(&mut self.cases))?.reweight()?;
        Ok(step.map(|posterior| self.posterior = posterior).err())
    }

    pub fn finish(mut self) -> Result<Result<Posterior, Refusal>> {
        let refusal = if self.waiting.len() > 0 { self.take_in()? } else { None };
        Ok(refusal.map_or_else(|| Ok(self.posterior), Err))
    }
}

/// One block of new rows, and the run that takes it in.
struct Step<'a> {
    old: &'a Posterior,
    rows: &'a Rows,
    complete: Rows,
    with_gaps: Rows,
    spec: Arc<Specification>,
    likelihoods: Vec<Likelihood>,
    /// The new rows, if the run has regressions.
    forms: Option<Arc<Forms>>,
    /// Each family with the complete new rows added, and the log of their probability under it.
    families: Vec<Fitted>,
    gains: Vec<f64>,
}

/// The particles' weights, which add up to 1, and the effective sample size.
fn weigh(particles: &[Particle]) -> (Vec<f64>, f64) {
    let mut weights: Vec<f64> = particles.iter().map(|particle| particle.log_weight).collect();
    let is_possible = normalise_logs(&mut weights).is_finite();
    let spread: f64 = weights.iter().zip(particles).map(|(weight, own)| weight * weight / own.effective_draws).sum();
    (weights, if is_possible { 1.0 / spread } else { 0.0 })
}

impl<'a> Step<'a> {
    fn new(old: &'a Posterior, rows: &'a Rows, cases: Cases) -> Result<Self> {
        let (gapped, complete): (Vec<usize>, Vec<usize>) = (0..rows.len()).partition(|&row| rows.has_gaps(row));
        let complete = rows.select(&complete);
        let spec =
            Arc::new(Specification::new(&old.variables, old.rows + rows.total(), &old.collection, &old.settings)?);
        let likelihoods = Vec::from_iter(old.spec.priors.iter().cloned().map(Likelihood::new));
        let forms = || {
            let cases = if cases.weights.is_empty() { Cases::of_rows(&complete) } else { cases.merged(&cases.weights) };
            Forms::new(&old.schema, &spec, &cases, complete.clone().into(), 1).map(Arc::new)
        };
        let forms = old.has_regressions().then(forms).transpose()?;
        let updated = |family: &Fitted| match &forms {
            Some(forms) => forms.updated(&likelihoods[family.prior], family),
            None => family.with_rows(&likelihoods[family.prior], &complete),
        };
        let (families, gains) = old.families.par_iter().map(updated).unzip();
        Ok(Self { old, rows, complete, with_gaps: rows.select(&gapped), spec, likelihoods, forms, families, gains })
    }

    fn effective_draws(&self) -> Vec<f64> {
        let (old, size) = (self.old, self.old.effective_size());
        let is_exact = old.method == Method::Exact && old.convergence.by_model;
        let most = |draw: &Draw| if draw.weight < 1.001 * old.thinned_weight { 1.0 } else { f64::INFINITY };
        let fresh = || {
            old.draws
                .iter()
                .map(|draw| if is_exact { EXACT } else { (draw.weight * size).clamp(1e-200, most(draw)) })
                .collect()
        };
        old.reweighting.as_ref().map_or_else(fresh, |known| known.effective_draws.clone())
    }

    /// The run's draws, weighed by the complete new rows too.
    fn particles(&self) -> Vec<Particle> {
        let (old, gains) = (self.old, &self.gains);
        let log_total = log_sum_exp(old.models.iter().map(|model| model.log_weight));
        // A listed model's weight may have underflowed, and yet recover.
        let underflowed = |graph: u32| {
            let model = old.models.iter().find(|model| model.best == graph);
            model.map_or(f64::NEG_INFINITY, |model| model.log_weight - log_total)
        };
        let particle = |(&Draw { graph, weight }, effective_draws): (&Draw, f64)| {
            let gain: f64 = old.graphs[graph as usize].families.iter().map(|&family| gains[family as usize]).sum();
            let log_weight = gain + if weight > 1e-300 { weight.ln() } else { underflowed(graph) };
            Particle { graph, log_weight, effective_draws }
        };
        old.draws.iter().zip(self.effective_draws()).map(particle).collect()
    }

    /// Passes one graph through the rows with gaps: each row weighs it by the probability of the observed cells,
    /// and is then imputed and counted (Kong, Liu and Wong 1994). Returns the log weight and the imputed rows.
    /// Where inference has to be sampled, the weight is unbiased, so its noise shows in the effective sample size.
    fn through_gaps(&self, graph: u32, eliminator: &mut Eliminator, random: &mut Random) -> Result<(f64, Rows)> {
        let (old, rows, mut log_weight) = (self.old, &self.with_gaps, 0.0);
        let (factors, mut imputed) = (FactorGraph::new(&old.parents(graph), &rows.arities), Rows::none(&old.variables));
        if old.spec.priors[old.prior_of(graph)].has(Form::Pooled) {
            bail!(Settings, "a pooled prior needs rows with no missing cells");
        }
        let table = |(Fitted { child, parents, prior, .. }, counts): (&Fitted, Counts)| {
            Dirichlets::new(&old.spec.priors[*prior], &old.variables, *child, parents, &counts)
        };
        let mut tables =
            old.families_of(graph).zip(self.family_counts(graph, None)).map(table).collect::<Result<Vec<_>>>()?;
        let mut means = Vec::from_iter(tables.iter().cloned().map(Dirichlets::mean));
        for index in (0..rows.len()).flat_map(|index| std::iter::repeat_n(index, rows.weights[index] as usize)) {
            let row = Vec::from_iter(rows.row(index));
            let (filled, log) = eliminator.complete((&factors, &row), true, |child| &means[child], random);
            for (child, table) in tables.iter_mut().enumerate() {
                table.counts[factors.offset(child, &filled)] += 1.0;
                table.refresh_row(&mut means[child], factors.offset(child, &filled), 0.0);
            }
            imputed.push(&filled, 1);
            log_weight += log;
        }
        Ok((log_weight, imputed))
    }

    fn stream(&self, purpose: &str, index: usize) -> Random {
        stream(self.old.settings.seed ^ (self.old.rows + self.rows.total()), purpose, index as u64)
    }

    /// Few enough particles to pass through the gaps. A heavy one is split, so that each copy imputes for itself.
    fn thinned(&self, particles: &[Particle], weights: &[f64]) -> Vec<Particle> {
        let mut kept = Vec::new();
        for (index, weight) in thin(&mut self.stream("update", 0), weights, DRAWS_WITH_GAPS / 2) {
            let Particle { graph, effective_draws, .. } = particles[index];
            let copies = (weight * DRAWS_WITH_GAPS as f64).ceil();
            let effective_draws = (effective_draws * weight / weights[index] / copies).min(1.0);
            let copy = Particle { graph, log_weight: (weight / copies).ln(), effective_draws };
            kept.extend(std::iter::repeat_n(copy, copies as usize));
        }
        kept
    }

    fn family_counts(&self, graph: u32, imputed: Option<&Rows>) -> Vec<Counts> {
        let counts = |&number: &u32| {
            let family @ Fitted { counts, .. } = &self.families[number as usize];
            imputed.map_or_else(|| counts.clone(), |rows| counts.plus(&Counts::of(rows, family.child, &family.parents)))
        };
        self.old.graphs[graph as usize].families.iter().map(counts).collect()
    }

    /// Tests some of the graphs that the new rows favour against those rows.
    fn contradiction(&self, particles: &[Particle], weights: &[f64]) -> Result<Option<(usize, usize)>> {
        let (old, effective_draws, has_gaps) = (self.old, self.effective_draws(), self.with_gaps.len() > 0);
        let is_exact = !has_gaps && effective_draws.iter().all(|&count| count >= EXACT);
        let is_well_drawn = |model: &Ranked| model.probability.is_some_and(|probability| probability > 0.003);
        if !old.spec.listed.is_empty() && self.forms.is_none() && (is_exact || old.models.iter().all(is_well_drawn)) {
            return Ok(None);
        }
        let mut challenge = Challenge::new(old, &effective_draws, &self.spec.structure, &self.likelihoods);
        let most = (50_000 / old.variables.len().pow(2)).clamp(3, if has_gaps { 10 } else { 40 });
        let draw = |(index, weight): (usize, f64)| Draw { graph: particles[index].graph, weight };
        let graphs: Vec<Draw> = thin(&mut self.stream("challenge", 0), weights, most).into_iter().map(draw).collect();
        if let Some(forms) = &self.forms {
            challenge.test_forms(&graphs, forms, &FormScorer::new(forms.clone(), &self.spec, &self.likelihoods[0]));
            return Ok(challenge.verdict());
        }
        let mut together = None;
        for (index, graphs) in graphs.chunks(if has_gaps { 1 } else { most }).enumerate() {
            let mut rows = self.complete.clone();
            if has_gaps {
                let mut random = self.stream("challenge", 1 + index);
                let (_, imputed) = self.through_gaps(graphs[0].graph, &mut Eliminator::default(), &mut random)?;
                rows.append(&imputed);
            }
            let rows = Arc::new(rows.merged());
            let scorer = || TableScorer::new(rows.clone(), &self.spec.structure, &self.likelihoods[0]);
            let screen = || interactions(&scorer(), 1e8, 5e7, Clock::unlimited());
            challenge.test(graphs, &rows, together.get_or_insert_with(screen));
        }
        Ok(challenge.verdict())
    }

    fn rows_drawn_on(&self) -> u64 {
        self.old.reweighting.as_ref().map_or(self.old.rows, |known| known.rows_drawn_on)
    }

    fn reweight(&self) -> Result<Result<Posterior, Refusal>> {
        let old = self.old;
        if old.rows as f64 > (1.0 + MOST_ADDED) * self.rows_drawn_on() as f64 && old.spec.listed.is_empty() {
            return Ok(Err(Refusal::TooManyUpdates));
        } else if self.with_gaps.total() > MOST_ROWS_WITH_GAPS {
            return Ok(Err(Refusal::TooManyGaps));
        }
        let mut particles = self.particles();
        let (mut weights, mut size) = weigh(&particles);
        let mut imputed_counts = Vec::new();
        if self.with_gaps.len() > 0 && size >= LEAST_EFFECTIVE_SAMPLE {
            particles = self.thinned(&particles, &weights);
            let pass = |eliminator: &mut Eliminator, (index, particle): (usize, &mut Particle)| {
                let mut random = self.stream("update", 1 + index);
                let (log_weight, imputed) = self.through_gaps(particle.graph, eliminator, &mut random)?;
                particle.log_weight += log_weight;
                Ok(self.family_counts(particle.graph, Some(&imputed)))
            };
            imputed_counts =
                particles.par_iter_mut().enumerate().map_init(Eliminator::default, pass).collect::<Result<_>>()?;
            (weights, size) = weigh(&particles);
        }
        if size < LEAST_EFFECTIVE_SAMPLE {
            return Ok(Err(Refusal::Collapsed(size)));
        } else if let Some((parent, child)) = self.contradiction(&particles, &weights)? {
            return Ok(Err(Refusal::Contradicted(parent, child)));
        }
        // A listed model is always shown, even if no draw of it is left.
        let is_lost = |best: u32| particles.iter().all(|particle| old.prior_of(particle.graph) != old.prior_of(best));
        let lost = Vec::from_iter(old.models.iter().filter(|model| model.name.is_some() && is_lost(model.best)));
        let weightless = |graph: u32| Particle { graph, log_weight: f64::NEG_INFINITY, effective_draws: EXACT };
        particles.extend(lost.iter().map(|model| weightless(model.best)));
        if self.forms.is_some() {
            let found = self.findings(Builder::default(), &Particle::merged(particles), |graph| graph, size);
            let (graphs, encodings, directions) = (old.graphs.clone(), old.encodings.clone(), old.directions.clone());
            let mut found = Findings {
                graphs,
                families: self.families.clone(),
                encodings,
                directions,
                spares: old.spares.clone(),
                ..found
            };
            if !found.directions.is_empty() {
                redirect(&mut found, &self.spec.structure);
            }
            return Ok(Ok(Posterior::new(found, self.spec.clone())));
        }
        let (mut builder, mut origins) = (Builder::default(), BTreeMap::new());
        let mut imputed_counts = imputed_counts.into_iter();
        for Particle { graph, .. } in &mut particles {
            let (origin, counts) = (*graph, imputed_counts.next().unwrap_or_else(|| self.family_counts(*graph, None)));
            *graph = builder.counted_graph(old.model_key(origin), &old.parents(origin), old.prior_of(origin), counts);
            origins.insert(*graph, origin);
        }
        Ok(Ok(Posterior::new(
            self.findings(builder, &Particle::merged(particles), |graph| origins[&graph], size),
            self.spec.clone(),
        )))
    }

    /// `origin` gives the graph of the old run that a particle's came from.
    fn rank(&self, particles: &[Particle], origin: impl Fn(u32) -> u32) -> Ranking {
        let (old, whole, mut groups) = (self.old, Share::of(particles), BTreeMap::<u32, Vec<Particle>>::new());
        for particle in particles {
            groups.entry(old.graphs[origin(particle.graph) as usize].group).or_default().push(*particle);
        }
        let log_weight = |members: &[Particle]| log_sum_exp(members.iter().map(|member| member.log_weight));
        let groups = Vec::from_iter(groups.into_values().map(|members| (log_weight(&members), members)));
        let searched_to = groups.iter().map(|(log_weight, _)| log_weight.exp()).fold(0.0, f64::max) / whole.spread;
        Ranking::new(groups, MOST_MODELS, searched_to, |members| {
            let best = members[argmax(members.iter().map(|member| member.log_weight))].graph;
            let log_total = log_weight(&members);
            let weight =
                |member: &Particle| if log_total.is_finite() { (member.log_weight - log_total).exp() } else { 1.0 };
            let draws = Draw::merged(members.iter().map(|member| Draw { graph: member.graph, weight: weight(member) }));
            let (share, prior) = (Share::of(&members), old.prior_of(origin(best)));
            let families = old.families_of(origin(best)).zip(self.family_counts(origin(best), None));
            let score =
                || families.map(|(own, counts)| self.likelihoods[prior].of(own.child, &own.parents, &counts)).sum();
            let is_resolved = prior > 0 || share.weight >= LEAST_DRAWS * whole.spread;
            let model = Ranked::new(&self.spec, prior, &old.parents(origin(best)), best, draws);
            let model = model.estimated(is_resolved.then(|| (share.weight, share.error(whole))));
            let has_score =
                old.is_complete() && self.forms.is_none() && self.with_gaps.len() == 0 && log_total.is_finite();
            Ranked { log_marginal_likelihood: has_score.then(score), ..model }
        })
    }

    fn arcs(&self, particles: &[Particle], origin: impl Fn(u32) -> u32) -> Vec<ArcEstimate> {
        let (whole, mut shares) = (Share::of(particles), BTreeMap::<_, Share>::new());
        for particle in particles {
            for arc in arcs(&self.old.parents(origin(particle.graph))) {
                let share = shares.entry(arc).or_default();
                *share = share.with(particle);
            }
        }
        // A rare arc may have mixed more slowly than the effective size allows for.
        let inherited: FxHashMap<_, _> = self.old.arcs.iter().map(|arc| ((arc.from, arc.to), arc.error)).collect();
        let estimate = |((from, to), share): ((usize, usize), Share)| {
            let error = share.error(whole).max(inherited.get(&(from, to)).copied().unwrap_or(0.0));
            let is_required = self.spec.structure.required[to].contains(from);
            let (probability, error) = if is_required { (1.0, 0.0) } else { (share.weight.min(1.0), error) };
            ArcEstimate { from, to, probability, error }
        };
        shares.into_iter().filter(|(_, share)| share.weight > 0.0).map(estimate).collect()
    }

    fn findings(&self, builder: Builder, particles: &[Particle], origin: impl Fn(u32) -> u32, size: f64) -> Findings {
        let (old, observed, arcs) = (self.old, self.old.observed(), self.arcs(particles, &origin));
        let diagnosis =
            Diagnosis { error: largest_error(&arcs), r_hat: None, is_long_enough: old.convergence.converged };
        let tolerance = old.settings.tolerance.unwrap_or(DEFAULT_TOLERANCE);
        let convergence = Convergence::sampled(diagnosis, tolerance, old.convergence.sweeps, Clock::unlimited());
        let convergence = Convergence { stop: Stop::Done, effective_sample: Some(size), ..convergence };
        let draws = particles.iter().map(|own| Draw { graph: own.graph, weight: own.log_weight.exp() }).collect();
        let outcome = Outcome::new(Method::Mcmc, convergence, builder, self.rank(particles, origin), draws);
        let effective_draws = particles.iter().map(|particle| particle.effective_draws).collect();
        Findings {
            rows: old.rows + self.rows.total(),
            missing_cells: old.missing_cells + observed.iter().map(|&node| self.rows.missing_in(node)).sum::<u64>(),
            fingerprint: old.fingerprint.wrapping_add(self.rows.fingerprint(&observed)),
            seeds: old.seeds.clone(),
            sample_size: size,
            arcs,
            reweighting: Some(Reweighting { rows_drawn_on: self.rows_drawn_on(), effective_draws }),
            ..outcome.findings(&old.variables, &old.settings)
        }
    }
}

fn check_exposures(variables: &[Variable], cases: &Cases) -> Result<()> {
    let lacks = |(variable, exposures): &(&Variable, &Vec<f64>)| {
        variable.exposure.is_some() && exposures.len() < cases.weights.len()
    };
    let lacking = variables.iter().zip(&cases.exposures).find(lacks);
    lacking.map_or(Ok(()), |(variable, _)| {
        Err(fault!(Input, "some rows lack the exposure of '{}'; give it in every row", variable.name))
    })
}

/// Learns on the earlier rows and the new ones together. Any chains start from the
/// run's graphs, resampled by their weights (the resample-move step of sequential Monte Carlo).
pub(crate) fn learn_again(
    old: &Posterior,
    mut rows: Rows,
    new: &Rows,
    cases: &Cases,
    monitor: &dyn Monitor,
) -> Result<Posterior> {
    if rows.fingerprint(&old.observed()) != old.fingerprint {
        let rule = format!("must give exactly the {} rows that the run has seen", old.rows);
        return Err(fault!(Input, "{rule}, but it has {} or they differ", rows.total()).about("earlier"));
    }
    check_total(&[rows.total(), new.total()])?;
    let weights = if old.has_regressions() {
        old.draws.iter().map(|draw| draw.weight).collect()
    } else {
        weigh(&Step::new(old, new, Cases::default())?.particles()).0
    };
    let mut random = stream(old.settings.seed, "resample", 0);
    let start = |_| old.parents(old.draws[pick(&mut random, 1.0, weights.iter().copied())].graph);
    let starts: Vec<Vec<NodeSet>> = (0..old.settings.chains).map(start).collect();
    let mut settings = old.settings.clone();
    rows.append(new);
    if settings.method == Method::Exact && !rows.is_complete() {
        settings.method = Method::Auto;
    }
    check_exposures(&old.variables, cases)?;
    let data = if !cases.weights.is_empty() {
        Dataset::of_cases(&old.variables, cases, &cases.weights)
    } else {
        Dataset::of_rows(&old.variables, rows.merged())
    };
    learn_from(&data, &settings, &starts, monitor)
}
