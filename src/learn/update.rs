//! Takes in more rows by reweighting a run's draws (Madigan and Ridgeway 2002, section 4.5).

use std::borrow::Cow;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::contradiction::Challenge;
use super::{learn_from, structure_prior};
use crate::counts::Counts;
use crate::dataset::{Dataset, MISSING, Rows, check_total};
use crate::error::{Error, Result};
use crate::graph::NodeSet;
use crate::math::{Random, Wide, log_sum_exp, normalise_logs, pick, stream, thin};
use crate::monitor::{Clock, Monitor, Silent};
use crate::network::{Dirichlets, Splitter, Wiring, Work, table_cells};
use crate::posterior::{Builder, Convergence, Method, Particle, Posterior, Reweighting, Stop};
use crate::prior::StructurePrior;
use crate::score::{Likelihood, Scorer};
use crate::search::interactions;

/// Below this effective sample size, the weights give no answer.
pub const LEAST_EFFECTIVE_SAMPLE: f64 = 400.0;
/// Rows with gaps give each draw counts of its own, so they meet fewer draws.
const MOST_ROWS_WITH_GAPS: u64 = 20_000;
const DRAWS_WITH_GAPS: usize = 4000;
/// The distinct new rows are held until they have this many cells, and are then taken in.
const BLOCK_CELLS: usize = 16 << 20;
/// Each block is checked alone, so a weak link could build up unseen over many. Earlier ones may add this share of rows.
const MOST_ADDED: f64 = 0.25;
/// The effective draws of a graph that was weighed exactly.
const EXACT: f64 = 1e12;

/// Why reweighting gives no answer.
pub(crate) enum Refusal {
    /// To this effective sample size.
    Collapsed(f64),
    TooManyGaps,
    TooManyUpdates,
    /// The new rows contradict the draws on how these two variables are linked.
    Contradicted(usize, usize),
}

/// Reweights a posterior by chunks of new rows. Its memory does not grow with them.
pub(crate) struct Updater<'a> {
    posterior: Cow<'a, Posterior>,
    waiting: Rows,
}

impl<'a> Updater<'a> {
    pub fn new(posterior: &'a Posterior) -> Result<Self> {
        if posterior.method == Method::Best {
            return Err(Error::Settings(
                "a run made with --method best has no draws to reweight; learn again from all the rows".into(),
            ));
        }
        Ok(Self { posterior: Cow::Borrowed(posterior), waiting: Rows::none(&posterior.variables) })
    }

    pub fn add(&mut self, rows: &Rows) -> Result<Option<Refusal>> {
        check_total(&[self.posterior.rows, self.waiting.total(), rows.total()])?;
        self.waiting.append(rows);
        self.waiting = self.waiting.merged();
        if self.waiting.len() * rows.arities.len() < BLOCK_CELLS { Ok(None) } else { self.take_in() }
    }

    fn take_in(&mut self) -> Result<Option<Refusal>> {
        let rows = std::mem::replace(&mut self.waiting, Rows::none(&self.posterior.variables));
        let step = Step::new(&self.posterior, &rows)?.reweight()?;
        Ok(step.map(|posterior| self.posterior = Cow::Owned(posterior)).err())
    }

    pub fn finish(mut self) -> Result<Result<Posterior, Refusal>> {
        let refusal = if self.waiting.len() > 0 { self.take_in()? } else { None };
        Ok(refusal.map_or_else(|| Ok(self.posterior.into_owned()), Err))
    }
}

/// One block of new rows, and the run that takes it in.
struct Step<'a> {
    old: &'a Posterior,
    rows: &'a Rows,
    complete: Rows,
    with_gaps: Rows,
    structure: StructurePrior,
    likelihoods: Vec<Likelihood>,
    /// Each family's counts with the complete new rows added.
    counts: Vec<Counts>,
}

/// The particles' weights, which add up to 1, and the effective sample size.
fn weigh(particles: &[Particle]) -> (Vec<f64>, f64) {
    let mut weights: Vec<f64> = particles.iter().map(|particle| particle.log_weight).collect();
    let is_possible = normalise_logs(&mut weights).is_finite();
    let spread: f64 =
        weights.iter().zip(particles).map(|(weight, particle)| weight * weight / particle.effective_draws).sum();
    (weights, if is_possible { 1.0 / spread } else { 0.0 })
}

impl<'a> Step<'a> {
    fn new(old: &'a Posterior, rows: &'a Rows) -> Result<Self> {
        let (gapped, complete): (Vec<usize>, Vec<usize>) =
            (0..rows.len()).partition(|&row| rows.row(row).any(|code| code == MISSING));
        let complete = rows.select(&complete);
        let counts = old
            .families
            .par_iter()
            .map(|family| family.counts.plus(&Counts::of(&complete, family.child, &family.parents)))
            .collect();
        Ok(Self {
            old,
            rows,
            complete,
            with_gaps: rows.select(&gapped),
            structure: structure_prior(&old.variables, old.rows + rows.total(), &old.settings)?,
            likelihoods: old.likelihoods()?,
            counts,
        })
    }

    fn effective_draws(&self) -> Vec<f64> {
        let (old, size) = (self.old, self.old.effective_size());
        let is_exact = old.method == Method::Exact && old.convergence.by_model;
        let fresh =
            || old.draws.iter().map(|draw| if is_exact { EXACT } else { (draw.1 * size).max(1e-200) }).collect();
        old.reweighting.as_ref().map_or_else(fresh, |known| known.effective_draws.clone())
    }

    /// The run's draws, weighed by the complete new rows too.
    fn particles(&self) -> Vec<Particle> {
        let old = self.old;
        let gain = |(family, counts): (&crate::posterior::Fitted, &Counts)| {
            let score = |counts| self.likelihoods[family.prior].of(family.child, &family.parents, counts);
            Some(score(counts))
                .filter(|after| after.is_finite())
                .map_or(f64::NEG_INFINITY, |after| after - score(&family.counts))
        };
        let gains: Vec<f64> = old.families.par_iter().zip(&self.counts).map(gain).collect();
        let log_total = log_sum_exp(old.models.iter().map(|model| model.log_weight));
        // A listed model's weight may have underflowed, and yet recover.
        let underflowed = |graph: u32| {
            old.models
                .iter()
                .find(|model| model.best == graph)
                .map_or(f64::NEG_INFINITY, |model| model.log_weight - log_total)
        };
        let particle = |(&(graph, weight), effective_draws): (&(u32, f64), f64)| {
            let gain: f64 = old.graphs[graph as usize].families.iter().map(|&family| gains[family as usize]).sum();
            Particle {
                graph,
                log_weight: gain + if weight > 1e-300 { weight.ln() } else { underflowed(graph) },
                effective_draws,
            }
        };
        old.draws.iter().zip(self.effective_draws()).map(particle).collect()
    }

    /// Passes one graph through the rows with gaps: each row weighs it by the probability of the observed cells,
    /// and is then imputed and counted (Kong, Liu and Wong 1994). Returns the log weight and the imputed rows.
    /// Where inference has to be sampled, the weight is unbiased, so its noise shows in the effective sample size.
    fn through_gaps(&self, graph: u32, splitter: &mut Splitter, random: &mut Random) -> Result<(f64, Rows)> {
        let (old, rows) = (self.old, &self.with_gaps);
        let (wiring, mut work, mut weight) =
            (Wiring::new(&old.parents(graph), &rows.arities), Work::default(), Wide::ONE);
        let (mut dirichlets, mut means, mut imputed) = (Vec::new(), Vec::new(), Rows::none(&old.variables));
        for &number in &old.graphs[graph as usize].families {
            let family = &old.families[number as usize];
            let prior = self.likelihoods[family.prior].prior.family(&rows.arities, family.child, &family.parents);
            let cells = table_cells(&old.variables, family.child, &family.parents)?;
            let table = Dirichlets::new(&prior, &self.counts[number as usize], rows.arities[family.child], cells);
            if table.is_pooled() {
                return Err(Error::Settings("a pooled prior needs rows with no missing cells".into()));
            }
            means.push(table.clone().mean());
            dirichlets.push(table);
        }
        for index in 0..rows.len() {
            let row: Vec<u16> = rows.row(index).collect();
            let pieces = splitter.pieces(&wiring, &row, |_| true);
            for _ in 0..rows.weights[index] {
                let mut filled = row.clone();
                let shown = (0..row.len()).filter(|&child| wiring.is_observed(child, &row));
                weight = shown
                    .fold(weight, |weight, child| weight.scaled(means[child][wiring.offset(child, &row)]).normalised());
                for piece in &pieces {
                    weight = (weight
                        * splitter.fill(&wiring, &row, piece, |child| &means[child], (&mut work, random), &mut filled))
                    .normalised();
                }
                for (child, Dirichlets { states, counts, .. }) in dirichlets.iter_mut().enumerate() {
                    let cell = wiring.offset(child, &filled);
                    counts[cell] += 1.0;
                    let cells = cell - cell % *states..cell - cell % *states + *states;
                    let total: f64 = counts[cells.clone()].iter().sum();
                    cells.for_each(|cell| means[child][cell] = counts[cell] / total);
                }
                imputed.push(&filled, 1);
            }
        }
        Ok((weight.log(), imputed))
    }

    fn stream(&self, purpose: &str, index: usize) -> Random {
        stream(self.old.settings.seed ^ (self.old.rows + self.rows.total()), purpose, index as u64)
    }

    /// Few enough particles to pass through the gaps. A heavy one is split, so that each copy imputes for itself.
    fn thinned(&self, particles: &[Particle], weights: &[f64]) -> Vec<Particle> {
        let mut kept = Vec::new();
        for (index, weight) in thin(&mut self.stream("update", 0), weights, DRAWS_WITH_GAPS / 2) {
            let (Particle { graph, effective_draws, .. }, copies) =
                (particles[index], (weight * DRAWS_WITH_GAPS as f64).ceil());
            let effective_draws = (effective_draws * weight / weights[index] / copies).min(1.0);
            kept.extend(std::iter::repeat_n(
                Particle { graph, log_weight: (weight / copies).ln(), effective_draws },
                copies as usize,
            ));
        }
        kept
    }

    fn family_counts(&self, graph: u32, imputed: Option<&Rows>) -> Vec<Counts> {
        let counts = |&number: &u32| {
            let (family, counts) = (&self.old.families[number as usize], &self.counts[number as usize]);
            imputed.map_or_else(|| counts.clone(), |rows| counts.plus(&Counts::of(rows, family.child, &family.parents)))
        };
        self.old.graphs[graph as usize].families.iter().map(counts).collect()
    }

    /// Tests some of the graphs that the new rows favour against those rows.
    fn contradiction(&self, particles: &[Particle], weights: &[f64]) -> Result<Option<(usize, usize)>> {
        let (old, effective_draws) = (self.old, self.effective_draws());
        let is_listed = !old.settings.models.is_empty();
        if is_listed && self.with_gaps.len() == 0 && effective_draws.iter().all(|&count| count >= EXACT)
            || is_listed
                && old.models.iter().all(|model| model.probability.is_some_and(|probability| probability > 0.003))
        {
            return Ok(None);
        }
        let mut challenge = Challenge::new(old, &effective_draws, &self.structure, &self.likelihoods);
        let most = (50_000 / old.variables.len().pow(2)).clamp(3, if self.with_gaps.len() > 0 { 10 } else { 40 });
        let graphs: Vec<(u32, f64)> = thin(&mut self.stream("challenge", 0), weights, most)
            .into_iter()
            .map(|(index, weight)| (particles[index].graph, weight))
            .collect();
        let mut together = None;
        for (index, graphs) in graphs.chunks(if self.with_gaps.len() > 0 { 1 } else { most }).enumerate() {
            let mut rows = self.complete.clone();
            if self.with_gaps.len() > 0 {
                rows.append(
                    &self
                        .through_gaps(graphs[0].0, &mut Splitter::default(), &mut self.stream("challenge", 1 + index))?
                        .1,
                );
            }
            let rows = std::sync::Arc::new(rows.merged());
            let screen = || {
                interactions(
                    &Scorer::new(rows.clone(), &self.structure, &self.likelihoods[0]),
                    1e8,
                    5e7,
                    Clock::new(&Silent, None),
                )
            };
            challenge.test(graphs, &rows, together.get_or_insert_with(screen));
        }
        Ok(challenge.verdict())
    }

    fn reweight(&self) -> Result<Result<Posterior, Refusal>> {
        let old = self.old;
        let rows_drawn_on = old.reweighting.as_ref().map_or(old.rows, |known| known.rows_drawn_on);
        if old.rows as f64 > (1.0 + MOST_ADDED) * rows_drawn_on as f64 && old.settings.models.is_empty() {
            return Ok(Err(Refusal::TooManyUpdates));
        } else if self.with_gaps.total() > MOST_ROWS_WITH_GAPS {
            return Ok(Err(Refusal::TooManyGaps));
        }
        let mut particles = self.particles();
        let (mut weights, mut size) = weigh(&particles);
        let mut imputed_counts = Vec::new();
        if self.with_gaps.len() > 0 && size >= LEAST_EFFECTIVE_SAMPLE {
            particles = self.thinned(&particles, &weights);
            let pass = |splitter: &mut Splitter, (index, particle): (usize, &mut Particle)| {
                let (log_weight, imputed) =
                    self.through_gaps(particle.graph, splitter, &mut self.stream("update", 1 + index))?;
                particle.log_weight += log_weight;
                Ok(self.family_counts(particle.graph, Some(&imputed)))
            };
            imputed_counts =
                particles.par_iter_mut().enumerate().map_init(Splitter::default, pass).collect::<Result<_>>()?;
            (weights, size) = weigh(&particles);
        }
        if size < LEAST_EFFECTIVE_SAMPLE {
            return Ok(Err(Refusal::Collapsed(size)));
        } else if let Some((parent, child)) = self.contradiction(&particles, &weights)? {
            return Ok(Err(Refusal::Contradicted(parent, child)));
        }
        let (mut builder, mut imputed_counts) = (Builder::default(), imputed_counts.into_iter());
        let mut store = |particle: Particle, counts: Option<Vec<Counts>>| {
            let (graph, counts) = (particle.graph, counts.unwrap_or_else(|| self.family_counts(particle.graph, None)));
            Particle {
                graph: builder.counted_graph(old.model_key(graph), &old.parents(graph), old.prior_of(graph), counts),
                ..particle
            }
        };
        // A listed model is always shown, even if no draw of it is left.
        let is_lost = |model: &&crate::posterior::Ranked| {
            model.name.is_some()
                && particles.iter().all(|particle| old.prior_of(particle.graph) != old.prior_of(model.best))
        };
        let lost: Vec<u32> = old.models.iter().filter(is_lost).map(|model| model.best).collect();
        let mut particles: Vec<Particle> =
            particles.into_iter().map(|particle| store(particle, imputed_counts.next())).collect();
        particles.extend(
            lost.into_iter()
                .map(|graph| store(Particle { graph, log_weight: f64::NEG_INFINITY, effective_draws: EXACT }, None)),
        );
        Ok(Ok(self.posterior(builder, particles, size, rows_drawn_on)))
    }

    fn posterior(&self, builder: Builder, particles: Vec<Particle>, size: f64, rows_drawn_on: u64) -> Posterior {
        let (old, (graphs, families), observed) = (self.old, builder.finish(), self.old.observed());
        let particles = Particle::merged(particles);
        let mut posterior = Posterior {
            variables: old.variables.clone(),
            settings: old.settings.clone(),
            rows: old.rows + self.rows.total(),
            missing_cells: old.missing_cells + observed.iter().map(|&node| self.rows.missing_in(node)).sum::<u64>(),
            fingerprint: old.fingerprint.wrapping_add(self.rows.fingerprint(&observed)),
            seeds: old.seeds.clone(),
            sample_size: size,
            method: Method::Mcmc,
            convergence: old.convergence.clone(),
            log_normaliser: None,
            arcs: Vec::new(),
            chains: Vec::new(),
            models: Vec::new(),
            complete_to: 1.0,
            draws: particles.iter().map(|particle| (particle.graph, particle.log_weight.exp())).collect(),
            graphs,
            families,
            batches: Vec::new(),
            reweighting: Some(Reweighting {
                rows_drawn_on,
                effective_draws: particles.iter().map(|particle| particle.effective_draws).collect(),
            }),
        };
        posterior.regroup(&particles, &self.structure, &self.likelihoods);
        // A rare arc may have mixed more slowly than the effective size allows for.
        let inherited: FxHashMap<_, _> = old.arcs.iter().map(|arc| ((arc.from, arc.to), arc.error)).collect();
        posterior
            .arcs
            .iter_mut()
            .for_each(|arc| arc.error = arc.error.max(inherited.get(&(arc.from, arc.to)).copied().unwrap_or(0.0)));
        let largest_error = posterior.arcs.iter().map(|arc| arc.error).fold(0.0, f64::max);
        let tolerance = old.settings.tolerance.unwrap_or(super::sampling::DEFAULT_TOLERANCE);
        posterior.convergence = Convergence {
            converged: old.convergence.converged && largest_error <= tolerance,
            stop: Stop::Done,
            by_model: false,
            largest_error,
            tolerance,
            r_hat: None,
            sweeps: old.convergence.sweeps,
            effective_sample: Some(size),
        };
        posterior
    }
}

/// Learns on the earlier rows and the new ones together. Any chains start from the
/// run's graphs, resampled by their weights (the resample-move step of sequential Monte Carlo).
pub(crate) fn learn_again(old: &Posterior, mut rows: Rows, new: &Rows, monitor: &dyn Monitor) -> Result<Posterior> {
    if rows.fingerprint(&old.observed()) != old.fingerprint {
        return Err(Error::Input(format!(
            "--earlier must give exactly the {} rows that the run has seen, but it has {} or they differ",
            old.rows,
            rows.total()
        )));
    }
    check_total(&[rows.total(), new.total()])?;
    let (weights, mut random) = (weigh(&Step::new(old, new)?.particles()).0, stream(old.settings.seed, "resample", 0));
    let starts: Vec<Vec<NodeSet>> = (0..old.settings.chains)
        .map(|_| old.parents(old.draws[pick(&mut random, 1.0, weights.iter().copied())].0))
        .collect();
    let mut settings = old.settings.clone();
    rows.append(new);
    settings.method =
        if settings.method == Method::Exact && !rows.is_complete() { Method::Auto } else { settings.method };
    learn_from(&Dataset { variables: old.variables.clone(), rows: rows.merged().into() }, &settings, &starts, monitor)
}
