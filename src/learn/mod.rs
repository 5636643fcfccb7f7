//! The one entry point: from a table and settings to a posterior.

mod best;
mod by_model;
mod contradiction;
mod exactly;
mod merge;
mod ranking;
mod sampling;
mod score_dag;
mod update;

pub use merge::merge;
pub use score_dag::{DagScore, FamilyScore, score_dag, score_families, score_network};
pub use update::LEAST_EFFECTIVE_SAMPLE;
pub(crate) use update::{Refusal, Updater, learn_again};

use crate::average::Query;
use crate::dataset::{Dataset, Variable, find_variable};
use crate::error::{Error, Result};
use crate::exact::{self, MOST_EXACT_VARIABLES};
use crate::graph::NodeSet;
use crate::impute::Gaps;
use crate::mcmc::{ArcEstimate, ChainRecord, Problem};
use crate::monitor::{Clock, Monitor, Silent};
use crate::posterior::{
    Batch, Builder, Candidate, ClassRange, Convergence, Method, Posterior, Ranked, Settings, Stop, Weighted,
};
use crate::prior::{Belief, CellLimit, StructurePrior};
use crate::score::{Likelihood, Scorer};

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

/// What a method hands back.
struct Outcome {
    method: Method,
    convergence: Convergence,
    log_normaliser: Option<f64>,
    arcs: Vec<ArcEstimate>,
    chains: Vec<ChainRecord>,
    models: Vec<Ranked>,
    complete_to: f64,
    draws: Weighted,
    /// The number of equal draws that they stand for.
    sample_size: f64,
    batches: Vec<Batch>,
    builder: Builder,
}

impl Convergence {
    fn finished() -> Self {
        Self {
            converged: true,
            stop: Stop::Done,
            by_model: false,
            largest_error: 0.0,
            tolerance: 0.0,
            r_hat: None,
            sweeps: 0,
            effective_sample: None,
        }
    }
}

fn why_stopped(converged: bool, clock: Clock) -> Stop {
    match (clock.monitor.interrupted(), converged, clock.expired()) {
        (true, ..) => Stop::Interrupted,
        (_, true, _) => Stop::Done,
        (_, _, true) => Stop::Time,
        _ => Stop::Budget,
    }
}

fn no_possible_graph() -> Error {
    Error::Input(
        "the search found no graph under which the table is possible; relax the probabilities fixed at 0 or 1".into(),
    )
}

fn structure_prior(variables: &[Variable], rows: u64, settings: &Settings) -> Result<StructurePrior> {
    let most_cells = match settings.max_cells {
        CellLimit::Rows => Some(rows),
        CellLimit::Cells(cells) => Some(cells),
        CellLimit::None => None,
    };
    StructurePrior::new(variables, settings.graph_prior, &settings.knowledge, settings.max_parents, most_cells)
}

fn priors(data: &Dataset, settings: &Settings) -> Result<(StructurePrior, Likelihood)> {
    settings.check()?;
    let mut beliefs = settings.priors.iter().chain(settings.models.iter().flat_map(|model| &model.priors));
    if beliefs.any(|prior| prior.belief == Belief::Pooled) && !data.rows.is_complete() {
        return Err(Error::Settings("a pooled prior needs a table with no missing cells or latent variables; fill the gaps with `impute`, or do not pool".into()));
    }
    let likelihood = Likelihood::new(settings.parameter_prior(&data.variables, 0)?, data.rows.arities.clone());
    Ok((structure_prior(&data.variables, data.row_count(), settings)?, likelihood))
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
    let listed = |models| Settings { models, naive_bayes: None, classes: None, ..settings.clone() };
    match (&settings.naive_bayes, settings.classes) {
        (Some(target), _) => {
            learn_from(data, &listed(vec![Candidate::naive_bayes(&data.variables, target)?]), &[], monitor)
        }
        (_, Some(ClassRange(least, most))) => {
            let name = if find_variable(&data.variables, "class").is_ok() { "latent_class" } else { "class" };
            let data = data.with_latent(Variable::new(name, (1..=most).map(|class| class.to_string())))?;
            let latent = find_variable(&data.variables, name)?;
            learn_from(
                &data,
                &listed((least..=most).map(|classes| Candidate::classes(&data.variables, latent, classes)).collect()),
                &[],
                monitor,
            )
        }
        _ => learn_from(data, settings, &[], monitor),
    }
}

/// Learns with any chains starting from these graphs, as far as they go.
fn learn_from(
    data: &Dataset,
    settings: &Settings,
    starts: &[Vec<NodeSet>],
    monitor: &dyn Monitor,
) -> Result<Posterior> {
    let (structure, likelihood) = priors(data, settings)?;
    for quantity in &settings.quantities {
        Query::parse(&quantity.query, &data.variables)?;
        if settings.quantities.iter().any(|other| other.name == quantity.name && other != quantity) {
            return Err(Error::Settings(format!("two quantities are named '{}'; rename one", quantity.name)));
        }
    }
    if let Some(Variable { name, .. }) =
        data.variables.iter().find(|variable| variable.latent && variable.states.len() > MOST_LATENT_STATES)
    {
        return Err(Error::TooLarge(format!(
            "the latent variable '{name}' has more than the limit of {MOST_LATENT_STATES} states"
        )));
    }
    let problem = Problem { data, structure: &structure, likelihood: &likelihood, gaps: None, starts };
    let outcome = dispatch(problem, settings, Clock::new(monitor, settings.seconds))?;
    let (graphs, families) = outcome.builder.finish();
    let observed: Vec<usize> = (0..data.variables.len()).filter(|&node| !data.variables[node].latent).collect();
    Ok(Posterior {
        variables: data.variables.clone(),
        settings: settings.clone(),
        rows: data.row_count(),
        missing_cells: data.missing_cells(),
        fingerprint: data.rows.fingerprint(&observed),
        seeds: vec![settings.seed],
        sample_size: outcome.sample_size,
        method: outcome.method,
        convergence: outcome.convergence,
        log_normaliser: outcome.log_normaliser,
        arcs: outcome.arcs,
        chains: outcome.chains,
        models: outcome.models,
        complete_to: outcome.complete_to,
        draws: outcome.draws,
        graphs,
        families,
        batches: outcome.batches,
        reweighting: None,
    })
}

fn dispatch(problem: Problem, settings: &Settings, clock: Clock) -> Result<Outcome> {
    let (data, is_complete) = (problem.data, problem.data.rows.is_complete());
    if settings.method == Method::Exact && !is_complete {
        return Err(Error::Settings("--method exact needs a table with no missing cells or latent variables; use --method mcmc, which keeps every row".into()));
    }
    if let Some(entries) = by_model::entries(problem, settings)? {
        return by_model::weigh(problem, settings, entries, clock);
    }
    if is_complete {
        by_model::check_possible(problem)?;
    }
    let gaps =
        if is_complete { None } else { Some(Gaps::new(data, problem.structure, problem.likelihood, clock.deadline)?) };
    let problem = Problem { gaps: gaps.as_ref(), ..problem };
    let nodes = data.variables.len();
    match settings.method {
        Method::Best => best::search(problem, settings, clock),
        Method::Exact => exact_or_sampled(problem, settings, clock),
        Method::Auto if is_complete && nodes <= MOST_EXACT_VARIABLES => exact_or_sampled(problem, settings, clock),
        _ => sampling::sample(problem, settings, false, clock),
    }
}

/// The exact method if it is asked for, or quick, or still feasible when the chains cannot agree.
fn exact_or_sampled(problem: Problem, settings: &Settings, clock: Clock) -> Result<Outcome> {
    let nodes = problem.structure.nodes();
    exactly::check_size(nodes, 0.0)?;
    let new_scorer = || Scorer::new(problem.data.rows.clone(), problem.structure, problem.likelihood);
    let scorer = new_scorer();
    let passes = scorer.passes_to_enumerate(nodes, f64::INFINITY).unwrap_or(f64::INFINITY);
    let (cost, memory) = (exact::cost(&scorer, passes), exactly::size_text(exact::bytes_needed(nodes, passes)));
    if settings.method == Method::Exact {
        exactly::check_size(nodes, passes)?;
        clock.monitor.notice(&format!("The exact method needs about {memory} of memory."));
    } else if cost > AUTO_EXACT_COST.min(settings.seconds.map_or(f64::INFINITY, |seconds| 5e8 * seconds)) {
        drop(scorer);
        let can_fall_back = cost <= FALLBACK_EXACT_COST && settings.seconds.is_none();
        let mut sampled = sampling::sample(problem, settings, can_fall_back, clock)?;
        if !can_fall_back || sampled.convergence.stop != Stop::Budget {
            return Ok(sampled);
        }
        let notice =
            format!("Sampling has not converged, so the exact method takes over. It needs about {memory} of memory.");
        clock.monitor.notice(&notice);
        sampled.convergence.stop = Stop::Interrupted;
        return match exactly::solve(&new_scorer(), settings, clock) {
            Err(Error::Interrupted) => Ok(sampled),
            solved => solved,
        };
    }
    exactly::solve(&scorer, settings, clock).map_err(|error| match error {
        Error::Interrupted if !clock.monitor.interrupted() => Error::TooLarge(
            "the exact method did not finish within --seconds; allow more time, or use --method mcmc".into(),
        ),
        error => error,
    })
}
