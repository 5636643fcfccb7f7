//! The errors of arcs that will be directed afresh within each equivalence class.
//!
//! Which member of its class a chain is in then does not matter. What does is whether a link is present, and whether
//! its class compels it either way. Where those are steadier than the arc itself, they give its error.

use rayon::prelude::*;

use super::record::{ArcEstimate, MOST_BATCHES, Snapshot, largest_error};
use super::runner::Runner;
use crate::math::standard_error;
use crate::spec::StructurePrior;

/// A class weighs what all its members do, so the arcs themselves must still be within this many tolerances.
const LEEWAY: f64 = 3.0;

/// Lowers the errors that are above the `tolerance`, from the snapshots after `warm_up`.
pub(super) fn use_class_errors(
    arcs: &mut [ArcEstimate],
    runners: &mut [Runner],
    structure: &StructurePrior,
    warm_up: u64,
    tolerance: f64,
) {
    let length = runners.iter().map(|runner| runner.kept(warm_up).len()).min().unwrap_or(0);
    if length < MOST_BATCHES || !(tolerance..LEEWAY * tolerance).contains(&largest_error(arcs)) {
        return;
    }
    runners.par_iter_mut().for_each(|Runner { chain, snapshots, .. }| {
        for snapshot in snapshots.iter_mut().filter(|own| own.sweep > warm_up && own.compelled.is_empty()) {
            snapshot.compelled = structure.class_of(&chain.registry.graph(&snapshot.families)).compelled;
        }
    });
    let error = |holds: &dyn Fn(&Runner, &Snapshot) -> bool| {
        let means = |runner: &Runner| {
            let share =
                |batch: &[Snapshot]| batch.iter().filter(|own| holds(runner, own)).count() as f64 / batch.len() as f64;
            runner.kept(warm_up)[..length].chunks_exact(length / MOST_BATCHES).map(share).collect()
        };
        standard_error(&Vec::from_iter(runners.iter().map(means)))
    };
    for arc in arcs.iter_mut().filter(|arc| arc.error > tolerance) {
        let ways = [(arc.from, arc.to), (arc.to, arc.from)];
        let of_link = error(&|runner, own| {
            ways.iter().any(|&(from, to)| runner.chain.registry.parents(own.families[to]).contains(from))
        });
        let of_ways = ways.map(|(from, to)| error(&|_, own| own.compelled[to].contains(from)));
        arc.error = arc.error.min(of_ways.into_iter().fold(of_link, f64::max));
    }
}
