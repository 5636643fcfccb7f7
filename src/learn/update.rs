//! Takes in more rows by reweighting a run's draws (Madigan and Ridgeway 2002, section 4.5).

use rayon::prelude::*;

use super::{learn_from, structure_prior};
use crate::counts::Counts;
use crate::dataset::{Dataset, MISSING, Rows, check_total};
use crate::error::{Error, Result};
use crate::graph::NodeSet;
use crate::math::{Random, Wide, normalise_logs, pick, stream, thin};
use crate::monitor::Monitor;
use crate::network::{Dirichlets, Splitter, Wiring, Work, table_cells};
use crate::posterior::{Builder, Convergence, Method, Posterior, Stop};
use crate::prior::CellLimit;
use crate::score::Likelihood;

/// Below this effective sample size, the weights give no answer.
pub const LEAST_EFFECTIVE_SAMPLE: f64 = 400.0;
/// Rows with gaps give each draw counts of its own, so they wait for the end and meet fewer draws.
const MOST_ROWS_WITH_GAPS: u64 = 20_000;
const DRAWS_WITH_GAPS: usize = 4000;

/// Reweights a posterior by chunks of new rows. Its memory does not grow with them.
pub(crate) struct Updater {
    posterior: Posterior,
    likelihoods: Vec<Likelihood>,
    /// The log marginal likelihood of each family before the new rows, and whether any draw has it.
    before: Vec<f64>,
    is_used: Vec<bool>,
    with_gaps: Rows,
    /// The effective sample size, once it has fallen too low.
    collapsed: Option<f64>,
}

impl Updater {
    pub fn new(mut posterior: Posterior) -> Result<Self> {
        if posterior.method == Method::Best {
            return Err(Error::Settings(
                "a run made with --method best has no draws to reweight; learn again from all the rows".into(),
            ));
        }
        let arities: Vec<usize> = posterior.variables.iter().map(|variable| variable.states.len()).collect();
        let likelihood = |prior: usize| {
            Ok(Likelihood::new(posterior.settings.parameter_prior(&posterior.variables, prior)?, arities.clone()))
        };
        let likelihoods: Vec<Likelihood> =
            (0..=posterior.settings.models.len()).map(likelihood).collect::<Result<_>>()?;
        let mut is_used = vec![false; posterior.families.len()];
        posterior
            .draws
            .iter()
            .flat_map(|draw| &posterior.graphs[draw.0 as usize].families)
            .for_each(|&family| is_used[family as usize] = true);
        if posterior.settings.max_cells == CellLimit::Rows {
            posterior.settings.max_cells = CellLimit::Cells(posterior.rows);
        }
        let with_gaps = Rows { columns: vec![Vec::new(); arities.len()], arities, weights: Vec::new() };
        let mut updater = Self { posterior, likelihoods, before: Vec::new(), is_used, with_gaps, collapsed: None };
        updater.before = updater.family_scores();
        Ok(updater)
    }

    fn family_scores(&self) -> Vec<f64> {
        let families = self.posterior.families.par_iter().zip(&self.is_used);
        families
            .map(|(family, &is_used)| {
                if is_used {
                    self.likelihoods[family.prior].of(family.child, &family.parents, &family.counts)
                } else {
                    0.0
                }
            })
            .collect()
    }

    /// Each draw's log probability of the complete new rows.
    fn log_ratios(&self) -> Vec<f64> {
        let after = self.family_scores();
        let gain = |&family: &u32| after[family as usize] - self.before[family as usize];
        self.posterior
            .draws
            .iter()
            .map(|draw| self.posterior.graphs[draw.0 as usize].families.iter().map(gain).sum())
            .collect()
    }

    pub fn has_collapsed(&self) -> bool {
        self.collapsed.is_some()
    }

    pub fn add(&mut self, rows: &Rows) -> Result<()> {
        let posterior = &mut self.posterior;
        check_total(&[posterior.rows, rows.total()])?;
        let observed = posterior.observed();
        posterior.rows += rows.total();
        posterior.missing_cells += observed.iter().map(|&node| rows.missing_in(node)).sum::<u64>();
        posterior.fingerprint = posterior.fingerprint.wrapping_add(rows.fingerprint(&observed));
        let (gapped, complete): (Vec<usize>, Vec<usize>) =
            (0..rows.len()).partition(|&row| rows.row(row).any(|code| code == MISSING));
        self.with_gaps.append(&rows.select(&gapped));
        let complete = rows.select(&complete);
        let families = posterior.families.par_iter_mut().zip(&self.is_used).filter(|family| *family.1);
        families.for_each(|(family, _)| {
            family.counts = family.counts.plus(&Counts::of(&complete, family.child, &family.parents))
        });
        let size =
            reweighted(self.posterior.draws.iter().map(|draw| draw.1), &self.log_ratios(), self.posterior.sample_size)
                .1;
        self.collapsed = (size < LEAST_EFFECTIVE_SAMPLE)
            .then_some(size)
            .or((self.with_gaps.total() > MOST_ROWS_WITH_GAPS).then_some(f64::NAN));
        Ok(())
    }

    /// Passes one draw through the rows with gaps: each row weighs it by the probability of the observed
    /// cells, and is then imputed and counted (Kong, Liu and Wong 1994). Returns the log weight and the counts.
    fn through_gaps(&self, graph: u32, splitter: &mut Splitter, random: &mut Random) -> Result<(f64, Vec<Counts>)> {
        let (posterior, rows) = (&self.posterior, &self.with_gaps);
        let families: Vec<_> = posterior.graphs[graph as usize]
            .families
            .iter()
            .map(|&family| &posterior.families[family as usize])
            .collect();
        let (wiring, mut work, mut weight) =
            (Wiring::new(&posterior.parents(graph), &rows.arities), Work::default(), Wide::ONE);
        let (mut dirichlets, mut means, mut added) = (Vec::new(), Vec::new(), Vec::new());
        for family in &families {
            let (prior, cells) = (
                self.likelihoods[family.prior].prior.family(&rows.arities, family.child, &family.parents),
                table_cells(&posterior.variables, family.child, &family.parents)?,
            );
            let table = Dirichlets::new(&prior, &family.counts, rows.arities[family.child], cells);
            if table.is_pooled() {
                return Err(Error::Settings("a pooled prior needs rows with no missing cells".into()));
            }
            means.push(table.clone().mean());
            dirichlets.push(table);
            added.push(vec![0; cells]);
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
                    (counts[cell], added[child][cell]) = (counts[cell] + 1.0, added[child][cell] + 1);
                    let cells = cell - cell % *states..cell - cell % *states + *states;
                    let total: f64 = counts[cells.clone()].iter().sum();
                    cells.for_each(|cell| means[child][cell] = counts[cell] / total);
                }
            }
        }
        Ok((
            weight.log(),
            families.iter().zip(added).map(|(family, added)| family.counts.plus(&Counts::from_dense(&added))).collect(),
        ))
    }

    /// The updated posterior, or else the effective sample size to which the weights fell (NaN if there were too many gaps to try).
    pub fn finish(self) -> Result<Result<Posterior, f64>> {
        if let Some(size) = self.collapsed {
            return Ok(Err(size));
        }
        let (old, seed) = (&self.posterior, self.posterior.settings.seed ^ self.posterior.rows);
        let (weights, mut size) = reweighted(old.draws.iter().map(|draw| draw.1), &self.log_ratios(), old.sample_size);
        let mut draws: Vec<(u32, f64)> =
            old.draws.iter().map(|draw| draw.0).zip(weights.iter().copied()).filter(|draw| draw.1 > 1e-14).collect();
        let stored = |graph: u32| {
            old.graphs[graph as usize]
                .families
                .iter()
                .map(|&family| old.families[family as usize].counts.clone())
                .collect()
        };
        let mut counts: Vec<Option<Vec<Counts>>> = vec![None; draws.len()];
        if self.with_gaps.len() > 0 {
            // A heavy draw is split, so that each copy can impute for itself.
            let kept = thin(&mut stream(seed, "update", 0), &weights, DRAWS_WITH_GAPS / 2)
                .into_iter()
                .map(|(index, weight)| (old.draws[index].0, weight, (weight * DRAWS_WITH_GAPS as f64).ceil()));
            draws = kept
                .flat_map(|(graph, weight, copies)| std::iter::repeat_n((graph, weight / copies), copies as usize))
                .collect();
            let pass = |splitter: &mut Splitter, (index, draw): (usize, &(u32, f64))| {
                self.through_gaps(draw.0, splitter, &mut stream(seed, "update", 1 + index as u64))
            };
            let passed: Vec<(f64, Vec<Counts>)> =
                draws.par_iter().enumerate().map_init(Splitter::default, pass).collect::<Result<_>>()?;
            let (weights, fewer) = reweighted(
                draws.iter().map(|draw| draw.1),
                &passed.iter().map(|passed| passed.0).collect::<Vec<_>>(),
                size.min(DRAWS_WITH_GAPS as f64),
            );
            draws.iter_mut().zip(weights).for_each(|(draw, weight)| draw.1 = weight);
            (size, counts) = (fewer, passed.into_iter().map(|passed| Some(passed.1)).collect());
        }
        if size < LEAST_EFFECTIVE_SAMPLE {
            return Ok(Err(size));
        }
        let mut builder = Builder::default();
        let prior = |graph: u32| old.families[old.graphs[graph as usize].families[0] as usize].prior;
        let mut store = |((graph, weight), counts): ((u32, f64), Option<_>)| {
            (
                builder.counted_graph(
                    old.model_key(graph),
                    &old.parents(graph),
                    prior(graph),
                    counts.unwrap_or_else(|| stored(graph)),
                ),
                weight,
            )
        };
        let draws =
            Builder::merged(draws.into_iter().zip(counts).filter(|draw| draw.0.1 > 0.0).map(&mut store).collect());
        let (graphs, families) = builder.finish();
        let mut posterior = Posterior {
            draws,
            graphs,
            families,
            method: Method::Mcmc,
            sample_size: size,
            chains: Vec::new(),
            log_normaliser: None,
            ..self.posterior
        };
        posterior.regroup(&structure_prior(&posterior.variables, posterior.rows, &posterior.settings)?, size)?;
        // The draws' own error carries over.
        let inherited = posterior.convergence.largest_error;
        posterior.arcs.iter_mut().for_each(|arc| {
            arc.error = arc.error.hypot(2.0 * inherited * (arc.probability * (1.0 - arc.probability)).sqrt())
        });
        let largest_error = posterior.arcs.iter().map(|arc| arc.error).fold(0.0, f64::max);
        posterior.convergence = Convergence {
            largest_error,
            effective_sample: Some(size),
            by_model: false,
            r_hat: None,
            stop: Stop::Done,
            ..posterior.convergence
        };
        Ok(Ok(posterior))
    }
}

/// The new weights, and the effective size left of a sample of `size` equal draws.
fn reweighted(weights: impl Iterator<Item = f64> + Clone, log_ratios: &[f64], size: f64) -> (Vec<f64>, f64) {
    let mut new: Vec<f64> = weights.clone().zip(log_ratios).map(|(weight, ratio)| weight.ln() + ratio).collect();
    let is_possible = normalise_logs(&mut new).is_finite();
    let spread: f64 = new.iter().zip(weights).filter(|pair| pair.1 > 0.0).map(|(new, old)| new * new / old).sum();
    (new, if is_possible { size / spread } else { 0.0 })
}

/// Resamples the run's graphs by their weights under all the rows, and moves them by Markov chains
/// until those agree (the resample-move step of sequential Monte Carlo).
pub(crate) fn resample_and_move(
    old: &Posterior,
    earlier: Rows,
    new: &Rows,
    monitor: &dyn Monitor,
) -> Result<Posterior> {
    if earlier.fingerprint(&old.observed()) != old.fingerprint {
        return Err(Error::Input(format!(
            "--earlier must give exactly the {} rows that the run has seen, but it has {} or they differ",
            old.rows,
            earlier.total()
        )));
    }
    let mut updater = Updater::new(old.clone())?;
    updater.add(new)?;
    let weights = reweighted(old.draws.iter().map(|draw| draw.1), &updater.log_ratios(), 1.0).0;
    let mut random = stream(old.settings.seed, "resample", 0);
    let starts: Vec<Vec<NodeSet>> = (0..old.settings.chains)
        .map(|_| old.parents(old.draws[pick(&mut random, 1.0, weights.iter().copied())].0))
        .collect();
    let (mut rows, mut settings) = (earlier, updater.posterior.settings);
    rows.append(new);
    settings.method =
        if settings.method == Method::Exact && !rows.is_complete() { Method::Auto } else { settings.method };
    learn_from(&Dataset { variables: old.variables.clone(), rows: rows.merged().into() }, &settings, &starts, monitor)
}
