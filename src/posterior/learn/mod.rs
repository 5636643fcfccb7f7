//! The one entry point: from a table and settings to a posterior.

mod best;
mod by_model;
mod directions;
mod exactly;
mod regressions;
mod sampling;
mod score_dag;
mod visits;

use std::sync::Arc;

pub(crate) use sampling::DEFAULT_TOLERANCE;
pub use score_dag::{DagScore, FamilyScore, score_dag, score_families, score_network};

use super::builder::Builder;
use super::convergence::Stop;
use super::findings::Posterior;
use super::outcome::Outcome;
use crate::data::{Dataset, Rows, Variable, find_variable};
use crate::error::{Error, Result};
use crate::family::{FormScorer, Forms, Likelihood, Scorer, TableScorer};
use crate::graph::NodeSet;
use crate::missing::Gaps;
use crate::monitor::{Clock, Monitor, Silent};
use crate::spec::{ClassRange, Form, Method, Query, Settings, Specification};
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
    gaps: Option<&'a Gaps<'a>>,
    forms: Option<&'a Forms>,
    /// Graphs for the first chains to start their searches from.
    starts: &'a [Vec<NodeSet>],
}

impl<'a> Job<'a> {
    fn target(self) -> Target<'a> {
        self.gaps.map_or_else(|| Target::Complete(self.scorer()), |gaps| Target::Incomplete(gaps))
    }

    fn scorer(self) -> Arc<dyn Scorer + 'a> {
        match self.forms {
            Some(forms) => Arc::new(FormScorer::new(forms, &self.spec.structure, self.likelihood)),
            None => Arc::new(TableScorer::new(self.data.rows.clone(), &self.spec.structure, self.likelihood)),
        }
    }

    /// A builder that counts families in the table, under each of these fillings if it has gaps.
    fn builder(self, fillings: &[Rows]) -> Builder {
        let completed = |gaps: &Gaps| fillings.iter().map(|filling| gaps.completed(filling)).collect();
        Builder::new(
            self.gaps
                .map_or_else(|| self.forms.is_none().then(|| self.data.rows.clone()).into_iter().collect(), completed),
        )
    }
}

fn no_possible_graph() -> Error {
    fault!(
        Input,
        "the search found no graph under which the table is possible; relax the probabilities fixed at 0 or 1"
    )
}

fn specify(data: &Dataset, settings: &Settings) -> Result<(Specification, Likelihood)> {
    let spec = Specification::new(&data.variables, data.row_count(), settings)?;
    if spec.priors.iter().any(|prior| prior.has(Form::Pooled)) && !data.rows.is_complete() {
        bail!(
            Settings,
            "a pooled prior needs a table with no missing cells or latent variables; fill the gaps with `impute`, or do not pool"
        );
    }
    let likelihood = Likelihood::new(spec.priors[0].clone());
    Ok((spec, likelihood))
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
    let data = data.binning(|_| true)?.with_latent(Variable::new(name, (1..=most).map(|class| class.to_string())))?;
    learn_from(&data, settings, &[], monitor)
}

/// Learns from a table that has any latent class already, with any chains starting from these graphs.
pub(crate) fn learn_from(
    data: &Dataset,
    settings: &Settings,
    starts: &[Vec<NodeSet>],
    monitor: &dyn Monitor,
) -> Result<Posterior> {
    let (data, settings) = &settings.applied_to(data)?;
    let (spec, likelihood) = specify(data, settings)?;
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
    let clock = Clock::new(monitor, settings.seconds);
    let forms = Forms::new(data, &spec, settings.score)?;
    let job = Job { data, settings, spec: &spec, likelihood: &likelihood, gaps: None, forms: forms.as_ref(), starts };
    let mut findings = match job.forms {
        Some(forms) => {
            regressions::fit(job, forms, dispatch(job, clock.share(0.8))?.findings(&data.variables, settings))
        }
        None => dispatch(job, clock)?.findings(&data.variables, settings),
    };
    (findings.rows, findings.missing_cells) = (data.row_count(), data.missing_cells());
    findings.fingerprint = data.rows.fingerprint(&findings.observed());
    Ok(Posterior::new(findings, spec.into()))
}

fn dispatch(job: Job, clock: Clock) -> Result<Outcome> {
    let (data, is_complete) = (job.data, job.data.rows.is_complete());
    if job.settings.method == Method::Exact && !is_complete {
        let error = fault!(Settings, "the exact method needs a table with no missing cells or latent variables");
        return Err(error.remedy("method", "mcmc, which keeps every row"));
    } else if let Some(forms) = job.forms.filter(|_| !job.spec.listed.is_empty()) {
        by_model::check_possible(job)?;
        return regressions::weigh_listed(job, forms, clock);
    } else if let Some(entries) = by_model::entries(job) {
        return by_model::weigh(job, entries, clock);
    } else if is_complete {
        by_model::check_possible(job)?;
    }
    let gaps =
        (!is_complete).then(|| Gaps::new(data, &job.spec.structure, job.likelihood, clock.deadline)).transpose()?;
    let job = Job { gaps: gaps.as_ref(), ..job };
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
        let most = if job.forms.is_some() { FALLBACK_EXACT_COST / 8.0 } else { FALLBACK_EXACT_COST };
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
        let (spec, likelihood) = &specify(data, settings).unwrap();
        let (job, clock) =
            (Job { data, settings, spec, likelihood, gaps: None, forms: None, starts: &[] }, Clock::unlimited());
        for (stop, method) in [(Stop::Done, Method::Mcmc), (Stop::Budget, Method::Exact)] {
            let mut sampled = sampling::sample(job, true, clock).unwrap();
            sampled.convergence.stop = stop;
            assert_eq!(fall_back(job, sampled, "", clock).unwrap().method, method);
        }
    }
}
