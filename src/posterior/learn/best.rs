//! The best-network search, from its graph to a ranked model.

use super::{Job, no_possible_graph};
use crate::error::Result;
use crate::math::stream;
use crate::monitor::Clock;
use crate::posterior::classes::Classes;
use crate::posterior::convergence::Convergence;
use crate::posterior::outcome::Outcome;
use crate::spec::Method;
use crate::structure::{Effort, Imputed, Start, starts};

pub(super) fn find(job: Job, clock: Clock) -> Result<Outcome> {
    let (settings, nodes) = (job.settings, job.data.variables.len() as f64);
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
    let (scorer, mut starts) = starts(&job.target(), job.starts, 1, effort, settings.seed, search_clock)?;
    let (Start { found, completion }, mut fillings) = (&mut starts[0], Vec::new());
    if let Some(Imputed { values, .. }) = completion {
        let mut random = stream(settings.seed, "best", 0);
        values.anchor_labels(&found.graph);
        fillings.push(values.filling(&found.graph));
        for _ in (0..16).take_while(|_| !clock.expired()) {
            (0..3).try_for_each(|_| values.redraw(&found.graph, &mut random))?;
            fillings.push(values.filling(&found.graph));
        }
    }
    let (mut builder, mut classes) = (job.builder(&fillings), Classes::new(&*scorer, settings.seed, 1.0));
    classes.add(&found.graph);
    let mut ranking = classes.ranked(1.0, 1, 1.0, &mut builder);
    let model = ranking.models.first_mut().ok_or_else(no_possible_graph)?;
    model.log_marginal_likelihood.take_if(|_| job.gaps.is_some());
    let (draws, converged) = (model.members.clone(), !clock.monitor.interrupted() && found.is_local_optimum);
    Ok(Outcome::new(Method::Best, Convergence::reached(converged, search_clock), builder, ranking, draws))
}
