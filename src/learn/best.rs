//! The best-network search, from its graph to a ranked model.

use super::{Outcome, no_possible_graph, why_stopped};
use crate::error::Result;
use crate::math::stream;
use crate::mcmc::{self, Problem};
use crate::monitor::Clock;
use crate::posterior::{Builder, Classes, Convergence, Method, Settings};
use crate::search::Effort;

pub(super) fn search(problem: Problem, settings: &Settings, clock: Clock) -> Result<Outcome> {
    let nodes = problem.structure.nodes() as f64;
    let effort = match settings.seconds {
        Some(_) => Effort {
            patience: 200.0,
            work: f64::INFINITY,
            stall: f64::INFINITY,
            interactions: 100.0,
            parities: 2e8,
            wander: 3.0,
        },
        None => Effort {
            patience: 6.0,
            work: 4e8 + 3.5e6 * nodes,
            stall: (900.0 * nodes * nodes).max(1e7),
            interactions: 5.0,
            parities: 8e6,
            wander: 0.0,
        },
    };
    let search_clock = clock.share(0.9);
    let (scorer, mut starts) = mcmc::starts(problem, 1, effort, settings.seed, search_clock)?;
    let (start, mut tables) = (&mut starts[0], vec![scorer.rows.clone()]);
    if let Some(completion) = &mut start.completion {
        let mut random = stream(settings.seed, "best", 0);
        tables = vec![completion.gaps.completed(&completion.rows)];
        for _ in (0..16).take_while(|_| !clock.expired()) {
            (0..3).try_for_each(|_| completion.redraw(&start.found.graph, &mut random))?;
            tables.push(completion.gaps.completed(&completion.rows));
        }
    }
    let (mut builder, mut classes) = (Builder::new(tables), Classes::new(&scorer, settings.seed, 1.0));
    classes.add(&start.found.graph);
    let mut models = classes.ranked(1.0, 1, &mut builder).0;
    let model = models.first_mut().ok_or_else(no_possible_graph)?;
    model.log_marginal_likelihood.take_if(|_| problem.gaps.is_some());
    let converged = !clock.monitor.interrupted() && start.found.is_local_optimum;
    let convergence = Convergence { converged, stop: why_stopped(converged, search_clock), ..Convergence::finished() };
    Ok(Outcome {
        method: Method::Best,
        convergence,
        log_normaliser: None,
        arcs: Vec::new(),
        chains: Vec::new(),
        draws: model.members.clone(),
        sample_size: 1.0,
        batches: Vec::new(),
        models,
        complete_to: 1.0,
        builder,
    })
}
