//! The one entry point: from a table and settings to a posterior.

mod best;
mod by_model;
mod directions;
mod exactly;
mod listed;
mod lists;
mod regressions;
mod sampling;
mod score_dag;
mod spares;
mod visits;

use std::sync::Arc;

pub(crate) use directions::redirect;
use listed::weigh_listed;
use lists::estimate_population;
pub(crate) use sampling::DEFAULT_TOLERANCE;
pub use score_dag::{DagScore, FamilyScore, score_dag, score_families, score_network};
use spares::with_spares;

use super::builder::Builder;
use super::convergence::Stop;
use super::crude::crude_effects;
use super::findings::Posterior;
use super::outcome::Outcome;
use crate::data::{Collection, Dataset, Variable, find_variable};
use crate::error::{Error, Result};
use crate::family::{ByChild, Counts, FormScorer, Forms, Likelihood, Schema, Scorer, TableScorer};
use crate::graph::NodeSet;
use crate::missing::{
    Evidence, Filling, GappedTable, Gaps, GraphEvidence, MissingData, RegressionEvidence, RegressionGaps,
};
use crate::monitor::{Clock, Monitor, Silent};
use crate::spec::{ClassRange, Form, Method, Query, ResolvedEffect, Score, Settings, Specification};
use crate::structure::{MOST_EXACT_VARIABLES, Target, exact_bytes, exact_cost};

/// The most states of a latent variable. Anchoring its labels doubles in cost with each.
pub const MOST_LATENT_STATES: usize = 12;
/// `auto` is exact up to about this many nanoseconds on one core.
const AUTO_EXACT_COST: f64 = 3e9;
/// The largest such estimate at which `auto` turns to the exact method when sampling does not converge.
/// The estimate is for the worst case, and the tables that trap chains need a small part of it.
const FALLBACK_EXACT_COST: f64 = 1.8e11;
/// Beyond the window asked for, a run keeps a few hundred models down to this ratio, for a later look.
const SPARE_RATIO: f64 = 1000.0;
const SPARE_MODELS: usize = 300;

/// A table, and what is asked of it.
#[derive(Clone, Copy)]
struct Job<'a> {
    data: &'a Dataset,
    settings: &'a Settings,
    spec: &'a Specification,
    likelihood: &'a Likelihood,
    gaps: Option<&'a dyn MissingData>,
    /// If families may be regressions; and then, if the table is complete, the forms of each of [`Dataset::tables`].
    schema: Option<&'a Arc<Schema>>,
    forms: &'a [Arc<Forms>],
    /// Graphs for the first chains to start their searches from.
    starts: &'a [Vec<NodeSet>],
}

impl<'a> Job<'a> {
    fn target(self) -> Target<'a> {
        self.gaps.map_or_else(|| Target::Complete(self.scorer()), Target::Incomplete)
    }

    fn scorer(self) -> Arc<dyn Scorer + 'a> {
        let scorer = |(place, data): (usize, &Dataset)| -> Arc<dyn Scorer + 'a> {
            match self.forms.get(place) {
                Some(forms) => Arc::new(FormScorer::new(forms.clone(), self.spec, self.likelihood)),
                None => Arc::new(TableScorer::new(data.rows.clone(), &self.spec.structure, self.likelihood)),
            }
        };
        if self.data.unset.is_empty() {
            return scorer((0, self.data));
        }
        Arc::new(ByChild {
            scorers: self.data.tables().enumerate().map(scorer).collect(),
            places: (0..self.data.variables.len()).map(|child| self.data.place_of(child)).collect(),
        })
    }

    /// Whether the graph prior alone directs the arcs within a class.
    fn is_redirected(self) -> bool {
        // Among categories alone, an expert's priors are evidence of direction.
        let has_priors = !self.settings.priors.is_empty() && !self.data.variables.iter().any(|own| own.whole);
        self.settings.score == Score::Auto && self.spec.listed.is_empty() && !has_priors
    }

    /// The forms that a child's families are fitted with, if the table is complete and may have regressions.
    fn forms_of(self, child: usize) -> Option<&'a Forms> {
        self.forms.get(self.data.place_of(child)).map(|forms| &**forms)
    }

    /// The log evidence of a family of a complete table.
    fn log_evidence(self, likelihood: &Likelihood, child: usize, parents: &NodeSet) -> f64 {
        let of_table = || likelihood.of(child, parents, &Counts::of(self.data.rows_of(child), child, parents));
        self.forms_of(child).map_or_else(of_table, |forms| forms.fit(likelihood, child, parents).log_evidence())
    }

    /// A builder that counts families in the table, under each of these fillings if it has gaps.
    fn builder(self, fillings: &[Filling]) -> Builder {
        let Some(gaps) = self.gaps else {
            return if self.schema.is_some() { Builder::default() } else { Builder::of_table(self.data) };
        };
        let mut builder = Builder::new(fillings.iter().filter_map(|filling| gaps.completed(filling)).collect());
        fillings
            .iter()
            .filter(|_| self.schema.is_some())
            .for_each(|filling| _ = builder.completion(0, filling.values.clone()));
        builder
    }

    /// The table under the prior that has this number, if it has gaps and may have regressions.
    fn gapped(self, prior: usize) -> Result<Option<GappedTable<'a>>> {
        self.schema
            .filter(|_| self.forms.is_empty())
            .map(|schema| GappedTable::new(self.data, self.spec, schema, prior))
            .transpose()
    }

    /// The sampler of one graph's evidence. `table` is the job's own [`Job::gapped`] under the same prior.
    fn evidence<'t>(
        self,
        table: Option<&'t GappedTable<'t>>,
        (dag, prior): (&[NodeSet], usize),
        index: usize,
        clock: Clock,
    ) -> Result<Box<dyn GraphEvidence + 't>>
    where
        'a: 't,
    {
        self.data.collection.check_plain("summing out gaps under a fixed graph")?;
        let (seed, likelihood) = (self.settings.seed, Likelihood::new(self.spec.priors[prior].clone()));
        Ok(match table {
            Some(table) => Box::new(RegressionEvidence::new(table, dag, seed, index, clock)?),
            None => Box::new(Evidence::new(self.data, dag, &likelihood, seed, index, clock)?),
        })
    }
}

fn no_possible_graph() -> Error {
    fault!(
        Input,
        "the search found no graph under which the table is possible; relax the probabilities fixed at 0 or 1"
    )
}

/// What a job borrows.
struct Prepared {
    data: Dataset,
    settings: Settings,
    spec: Specification,
    likelihood: Likelihood,
    schema: Option<Arc<Schema>>,
    forms: Vec<Arc<Forms>>,
}

impl Prepared {
    fn job(&self) -> Job<'_> {
        let Self { data, settings, spec, likelihood, schema, forms } = self;
        Job { data, settings, spec, likelihood, gaps: None, schema: schema.as_ref(), forms, starts: &[] }
    }
}

/// The pairs of an exposure's values that an effect compares.
pub(crate) fn comparisons(effect: &ResolvedEffect, variables: &[Variable], schema: Option<&Schema>) -> Vec<[f64; 2]> {
    effect.comparisons(variables, |state| {
        schema.map_or([0.0, state as f64], |schema| schema.usual_contrast(effect.exposure, state))
    })
}

fn prepare(data: &Dataset, settings: &Settings) -> Result<Prepared> {
    let (data, mut settings) = settings.applied_to(data)?;
    let spec = Specification::new(&data.variables, data.row_count(), &data.collection, &settings)?;
    if spec.priors.iter().any(|prior| prior.has(Form::Pooled)) && data.collection.unit > 1 {
        data.collection.check_plain("a pooled prior")?;
    }
    let has_plain_search = settings.score == Score::Auto && spec.listed.is_empty() && data.observed_only();
    if !(data.rows.is_complete() || has_plain_search && data.unset.is_empty()) {
        data.collection.check_plain(if data.unset.is_empty() {
            "a run that has a latent variable, or has gaps and listed models or a score other than auto,"
        } else {
            "a table with gaps"
        })?;
    }
    if spec.priors.iter().any(|prior| prior.has(Form::Pooled)) && !data.rows.is_complete() {
        bail!(
            Settings,
            "a pooled prior needs a table with no missing cells or latent variables; fill the gaps with `impute`, or do not pool"
        );
    }
    let (likelihood, schema) =
        (Likelihood::new(spec.priors[0].clone()), Schema::of(&data, settings.score, &spec.structure));
    let forms = |(schema, own): (_, &Dataset)| {
        let cases = own.cases();
        Forms::new(schema, &spec, &cases, own.rows.clone(), 1)?.with_drafts(&spec, &cases, 1).map(Arc::new)
    };
    let forms = schema
        .iter()
        .filter(|_| data.rows.is_complete())
        .cycle()
        .zip(data.tables())
        .map(forms)
        .collect::<Result<_>>()?;
    if let Some(effect) = &spec.structure.effect {
        let quantities = effect.quantities(&data.variables, &comparisons(effect, &data.variables, schema.as_deref()));
        settings.quantities.retain(|own| !quantities.contains(own));
        settings.quantities.splice(0..0, quantities);
    }
    Ok(Prepared { data, settings, spec, likelihood, schema, forms })
}

/// Learns the posterior over networks.
///
/// It uses the current rayon pool, and gives the same result with any number of threads.
pub fn learn(data: &Dataset, settings: &Settings) -> Result<Posterior> {
    learn_with(data, settings, &Silent)
}

/// [`learn`], with a monitor that hears of progress and may stop the sampling early.
pub fn learn_with(data: &Dataset, settings: &Settings, monitor: &dyn Monitor) -> Result<Posterior> {
    settings.check()?;
    let Some(ClassRange(_, most)) = settings.classes else { return learn_from(data, settings, &[], monitor) };
    let name = if find_variable(&data.variables, "class").is_ok() { "latent_class" } else { "class" };
    let data = data.with_latent(Variable::new(name, (1..=most).map(|class| class.to_string())))?;
    learn_from(&data, settings, &[], monitor)
}

/// Learns from a table that has any latent class already, with any chains starting from these graphs.
pub(crate) fn learn_from(
    data: &Dataset,
    settings: &Settings,
    starts: &[Vec<NodeSet>],
    monitor: &dyn Monitor,
) -> Result<Posterior> {
    let (clock, prepared) = (Clock::new(monitor, settings.seconds), prepare(data, settings)?);
    let job @ Job { data, settings, .. } = Job { starts, ..prepared.job() };
    for quantity in &settings.quantities {
        Query::parse(&quantity.query, &data.variables)?;
        if settings.quantities.iter().any(|other| other.name == quantity.name && other != quantity) {
            bail!(Settings, "two quantities are named '{}'; rename one", quantity.name);
        }
    }
    if let Some(Variable { name, .. }) =
        data.variables.iter().find(|variable| variable.latent && variable.states.len() > MOST_LATENT_STATES)
    {
        bail!(TooLarge, "the latent variable '{name}' has more than the limit of {MOST_LATENT_STATES} states");
    }
    let mut findings = match job.schema {
        _ if !settings.lists.is_empty() => estimate_population(job)?,
        Some(schema) => regressions::fit_kept(job, schema, with_spares(job, dispatch(job, clock.share(0.8))?, clock))?,
        None => with_spares(job, dispatch(job, clock)?, clock).findings(&data.variables, settings),
    };
    if let Some(effect) = &job.spec.structure.effect {
        findings.crude =
            crude_effects(data, effect, &comparisons(effect, &data.variables, job.schema.map(|schema| &**schema)));
    }
    findings.collection = data.collection.clone();
    (findings.rows, findings.missing_cells) = (data.row_count(), data.missing_cells());
    findings.fingerprint = data.rows.fingerprint(&findings.observed());
    Ok(Posterior::new(findings, prepared.spec.into()))
}

fn dispatch(job: Job, clock: Clock) -> Result<Outcome> {
    let (data, is_complete) = (job.data, job.data.rows.is_complete());
    if job.settings.method == Method::Exact && !is_complete {
        let error = fault!(Settings, "the exact method needs a table with no missing cells or latent variables");
        return Err(error.remedy("method", "mcmc, which keeps every row"));
    } else if !job.spec.listed.is_empty() && (!job.forms.is_empty() || data.collection != Collection::default()) {
        by_model::check_possible(job)?;
        return weigh_listed(job, clock);
    } else if let Some(entries) = by_model::entries(job) {
        return by_model::weigh(job, entries, clock);
    } else if is_complete {
        by_model::check_possible(job)?;
    }
    let table = job.gapped(0)?;
    let gaps: Option<Box<dyn MissingData>> = match &table {
        Some(table) => Some(Box::new(RegressionGaps::new(table))),
        None if is_complete => None,
        None => Some(Box::new(Gaps::new(data, &job.spec.structure, job.likelihood, clock.deadline)?)),
    };
    let job = Job { gaps: gaps.as_deref(), ..job };
    match job.settings.method {
        Method::Best => best::find(job, clock),
        Method::Exact => exact_or_sampled(job, clock),
        Method::Auto if is_complete && data.variables.len() <= MOST_EXACT_VARIABLES => exact_or_sampled(job, clock),
        _ => sampling::sample(job, false, clock),
    }
}

/// The exact method if it is asked for, or quick, or still feasible when the chains cannot agree.
fn exact_or_sampled(job: Job, clock: Clock) -> Result<Outcome> {
    let (settings, nodes) = (job.settings, job.data.variables.len());
    exactly::check_size(nodes, 0.0)?;
    let scorer = job.scorer();
    let passes = scorer.passes_to_enumerate(nodes, f64::INFINITY).unwrap_or(f64::INFINITY);
    let (cost, memory) = (exact_cost(&*scorer, passes), exactly::size_text(exact_bytes(nodes, passes)));
    if settings.method == Method::Exact {
        exactly::check_size(nodes, passes)?;
        clock.monitor.notice(&format!("The exact method needs about {memory} of memory."));
    } else if cost > AUTO_EXACT_COST.min(settings.seconds.map_or(f64::INFINITY, |seconds| 5e8 * seconds)) {
        drop(scorer);
        // Regressions cost all of their estimate.
        let most = if job.schema.is_some() { FALLBACK_EXACT_COST / 8.0 } else { FALLBACK_EXACT_COST };
        let can_fall_back = cost <= most && settings.seconds.is_none();
        let sampled = sampling::sample(job, can_fall_back, clock)?;
        return if can_fall_back { fall_back(job, sampled, &memory, clock) } else { Ok(sampled) };
    }
    exactly::solve(job, &*scorer, clock).map_err(|error| match error {
        Error::Interrupted if !clock.monitor.interrupted() => {
            fault!(TooLarge, "the exact method did not finish in time")
                .remedy("seconds", "with more")
                .remedy("method", "mcmc")
        }
        error => error,
    })
}

/// The exact answer, if the chains spent their budget without converging.
fn fall_back(job: Job, mut sampled: Outcome, memory: &str, clock: Clock) -> Result<Outcome> {
    if sampled.convergence.stop != Stop::Budget {
        return Ok(sampled);
    }
    clock.monitor.notice(&format!(
        "Sampling has not converged, so the exact method takes over. It needs about {memory} of memory."
    ));
    sampled.convergence.stop = Stop::Interrupted;
    match exactly::solve(job, &*job.scorer(), clock) {
        Err(Error::Interrupted) => Ok(sampled),
        solved => solved,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exact_method_takes_over_only_from_chains_that_spent_their_budget() {
        let variables = ["a", "b"].map(|name| Variable::new(name, ["0", "1"])).into();
        let (data, settings) = (
            &Dataset::new(variables, vec![vec![Some(0), Some(1)]; 2], None).unwrap(),
            &Settings { score: crate::Score::Bdeu, ..Settings::default() },
        );
        let prepared = prepare(data, settings).unwrap();
        let (job, clock) = (prepared.job(), Clock::unlimited());
        for (stop, method) in [(Stop::Done, Method::Mcmc), (Stop::Budget, Method::Exact)] {
            let mut sampled = sampling::sample(job, true, clock).unwrap();
            sampled.convergence.stop = stop;
            assert_eq!(fall_back(job, sampled, "", clock).unwrap().method, method);
        }
    }
}
