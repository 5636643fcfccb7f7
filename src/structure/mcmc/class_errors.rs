//! The errors of arcs that will be directed afresh within each equivalence class.
//!
//! Which member of its class a chain is in then does not matter. What does is the share of that class's members that
//! have the arc. Where that is steadier than the arc itself, it gives the error.

use rayon::prelude::*;

use super::record::{ArcEstimate, MOST_BATCHES, Snapshot, largest_error};
use super::runner::Runner;
use crate::graph::Orienter;
use crate::math::standard_error;
use crate::spec::StructurePrior;

/// A class weighs what all its members do, so the arcs themselves must still be within this many tolerances.
const LEEWAY: f64 = 3.0;

impl Runner<'_> {
    fn note_open_arcs(&mut self, structure: &StructurePrior, warm_up: u64) {
        let mut orienter = Orienter::new(structure);
        for snapshot in self.snapshots.iter_mut().filter(|own| own.sweep > warm_up && own.open_arcs.is_none()) {
            let class = structure.class_of(&self.chain.registry.graph(&snapshot.families));
            let members = orienter.members(&class);
            let open = members.arcs().filter(|&((from, to), _)| class.reversible[to].contains(from));
            snapshot.open_arcs =
                Some(open.map(|((from, to), share)| ([from as u16, to as u16], share as f32)).collect());
        }
    }

    /// The share of a snapshot's class that has an arc.
    fn share(&self, Snapshot { families, open_arcs, .. }: &Snapshot, from: usize, to: usize) -> f64 {
        let open = open_arcs.iter().flatten().find(|(arc, _)| *arc == [from as u16, to as u16]);
        open.map_or_else(|| self.chain.registry.parents(families[to]).contains(from).into(), |own| own.1.into())
    }
}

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
    runners.par_iter_mut().for_each(|runner| runner.note_open_arcs(structure, warm_up));
    let error = |from: usize, to: usize| {
        let means = |runner: &Runner| {
            let mean = |batch: &[Snapshot]| {
                batch.iter().map(|own| runner.share(own, from, to)).sum::<f64>() / batch.len() as f64
            };
            runner.kept(warm_up)[..length].chunks_exact(length / MOST_BATCHES).map(mean).collect()
        };
        standard_error(&Vec::from_iter(runners.iter().map(means)))
    };
    for arc in arcs.iter_mut().filter(|arc| arc.error > tolerance) {
        arc.error = arc.error.min(error(arc.from, arc.to).max(error(arc.to, arc.from)));
    }
}
