//! How arcs and quantities move with BDeu's equivalent sample size.

use std::collections::BTreeMap;

use crate::answers::answer::QueryOptions;
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::monitor::Clock;
use crate::posterior::{Posterior, Selection, learn_from};
use crate::spec::{Method, Score, Settings};

const SIZES: [f64; 3] = [0.1, 1.0, 10.0];
/// An arc is listed if its probability moves by this much.
const LEAST_SHIFT: f64 = 0.1;

/// A figure under each equivalent sample size.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Shift {
    /// An arc as `a -> b`, or a quantity.
    pub name: String,
    /// The arc's probability, or the quantity's median.
    pub values: [f64; 3],
}

/// The same analysis under three equivalent sample sizes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sensitivity {
    /// The sizes.
    pub ess: [f64; 3],
    /// Whether each run converged.
    pub converged: [bool; 3],
    /// The expected number of arcs.
    pub arc_count: [f64; 3],
    /// The arcs whose probability moves by 0.1 or more, the furthest first.
    pub arcs: Vec<Shift>,
    /// Every quantity of the run.
    pub quantities: Vec<Shift>,
}

pub(super) fn vary_ess(data: &Dataset, base: &Posterior, clock: Clock) -> Result<Option<Sensitivity>> {
    if base.settings.score != Score::Bdeu {
        return Ok(None);
    }
    let (mut arcs, mut quantities, mut converged) =
        (BTreeMap::<String, [f64; 3]>::new(), BTreeMap::<String, [f64; 3]>::new(), [true; 3]);
    for (column, ess) in SIZES.into_iter().enumerate() {
        let runs_left = SIZES[column..].iter().filter(|&&ess| ess != base.settings.ess).count() as f64;
        let (monitor, deadline) =
            (clock.monitor, clock.deadline.share(if ess == base.settings.ess { 0.1 } else { 1.0 / runs_left }));
        let seconds =
            deadline.limit(if base.settings.quantities.is_empty() { 1.0 } else { 0.7 }, base.settings.seconds);
        let other = (ess != base.settings.ess)
            .then(|| learn_from(data, &Settings { ess, seconds, ..base.settings.clone() }, &[], monitor))
            .transpose()?;
        if monitor.interrupted() {
            return Err(Error::Interrupted);
        }
        let posterior = other.as_ref().unwrap_or(base);
        converged[column] = posterior.convergence.converged;
        let window = posterior.window(&Selection::default())?;
        let best = window.models[0]
            .arcs()
            .into_iter()
            .filter(|_| posterior.method == Method::Best)
            .map(|(from, to)| (from, to, 1.0));
        for (from, to, probability) in
            posterior.arcs().into_iter().map(|arc| (arc.from, arc.to, arc.probability)).chain(best)
        {
            arcs.entry(format!("{from} -> {to}")).or_default()[column] = probability;
        }
        for quantity in &base.settings.quantities {
            let answers = posterior
                .ensemble(&Selection::default())?
                .until(deadline.share(1.0 / base.settings.quantities.len() as f64))
                .named(quantity, QueryOptions::default().draws)?;
            answers.into_iter().for_each(|answer| quantities.entry(answer.name).or_default()[column] = answer.median);
        }
    }
    let arc_count = std::array::from_fn(|column| arcs.values().map(|values| values[column]).sum());
    let shifts = |figures: BTreeMap<String, [f64; 3]>| {
        figures.into_iter().map(|(name, values)| Shift { name, values }).collect::<Vec<_>>()
    };
    let range = |shift: &Shift| {
        shift.values.into_iter().fold(f64::MIN, f64::max) - shift.values.into_iter().fold(f64::MAX, f64::min)
    };
    let mut arcs = shifts(arcs);
    arcs.retain(|arc| range(arc) >= LEAST_SHIFT);
    arcs.sort_by(|a, b| range(b).total_cmp(&range(a)));
    Ok(Some(Sensitivity { ess: SIZES, converged, arc_count, arcs, quantities: shifts(quantities) }))
}
