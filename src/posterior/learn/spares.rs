//! Keeps a graph for each improbable arc, so that a run can say how large that effect would be.

use super::Job;
use crate::graph::{NodeSet, reached};
use crate::monitor::Clock;
use crate::posterior::builder::Spare;
use crate::posterior::outcome::Outcome;
use crate::spec::Method;

/// An arc less probable than this may be in none of the graphs that an answer looks at.
const IMPROBABLE: f64 = 0.02;
/// The most spare graphs times their variables, and the most of them times the table's distinct rows.
const MOST_FAMILIES: usize = 30_000;
const MOST_ROWS_READ: usize = 5_000_000;

/// Adds the spares, if there is room for them all.
pub(super) fn with_spares(job: Job, mut outcome: Outcome, clock: Clock) -> Outcome {
    let (structure, nodes) = (&job.spec.structure, job.data.variables.len());
    let can_count = job.schema.is_some() || !outcome.convergence.by_model;
    if !can_count
        || !job.spec.listed.is_empty()
        || outcome.method == Method::Best
        || nodes.pow(3) > MOST_FAMILIES
        || clock.expired()
    {
        return outcome;
    }
    let best = outcome.builder.dags()(outcome.ranking.models[0].best);
    let is_likely = |from: usize, to: usize| {
        outcome.arcs.iter().any(|arc| (arc.from, arc.to) == (from, to) && arc.probability >= IMPROBABLE)
    };
    let with_arc = |(from, to): (usize, usize)| {
        // Arcs on the way back give way.
        let (ancestors, mut dag) = (reached(nodes, |node| &best[node], [from]), best.clone());
        for child in (0..nodes).filter(|&child| ancestors[child] && best[child].contains(to)) {
            dag[child].toggle(to);
        }
        dag[to].insert(from);
        (0..nodes).all(|child| structure.allows(child, &dag[child])).then_some((from, to, dag))
    };
    let pairs = (0..nodes).flat_map(|from| (0..nodes).map(move |to| (from, to)));
    let spares = Vec::from_iter(
        pairs.filter(|&(from, to)| structure.may_link(from, to) && !is_likely(from, to)).filter_map(with_arc),
    );
    if spares.len() * job.data.weights().len() <= MOST_ROWS_READ {
        let store = |(from, to, dag): (usize, usize, Vec<NodeSet>)| Spare {
            from,
            to,
            graph: outcome.builder.graph(structure.class_of(&dag).key(), &dag, 0),
        };
        outcome.spares = spares.into_iter().map(store).collect();
    }
    outcome
}
