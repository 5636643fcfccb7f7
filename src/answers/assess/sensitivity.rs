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

/// Figures by name, under each size.
type Figures = BTreeMap<String, [f64; 3]>;

pub(super) fn vary_ess(data: &Dataset, base: &Posterior, clock: Clock) -> Result<Option<Sensitivity>> {
    let (settings, monitor) = (&base.settings, clock.monitor);
    if settings.score != Score::Bdeu {
        return Ok(None);
    }
    let (mut arcs, mut quantities, mut converged) = (Figures::new(), Figures::new(), [true; 3]);
    for (column, ess) in SIZES.into_iter().enumerate() {
        let runs_left = SIZES[column..].iter().filter(|&&ess| ess != settings.ess).count() as f64;
        let deadline = clock.deadline.share(if ess == settings.ess { 0.1 } else { 1.0 / runs_left });
        let seconds = deadline.limit(if settings.quantities.is_empty() { 1.0 } else { 0.7 }, settings.seconds);
        let learn = || learn_from(data, &Settings { ess, seconds, ..settings.clone() }, &[], monitor);
        let other = (ess != settings.ess).then(learn).transpose()?;
        if monitor.interrupted() {
            return Err(Error::Interrupted);
        }
        let posterior = other.as_ref().unwrap_or(base);
        converged[column] = posterior.convergence.converged;
        let window = posterior.window(&Selection::default())?;
        let best = window.models[0].arcs().into_iter().filter(|_| posterior.method == Method::Best);
        let averaged = posterior.arcs().into_iter().map(|arc| (arc.from, arc.to, arc.probability));
        for (from, to, probability) in averaged.chain(best.map(|(from, to)| (from, to, 1.0))) {
            arcs.entry(format!("{from} -> {to}")).or_default()[column] = probability;
        }
        for quantity in &settings.quantities {
            let share = 1.0 / settings.quantities.len() as f64;
            let ensemble = posterior.ensemble(&Selection::default())?.until(deadline.share(share));
            let answers = ensemble.named(quantity, QueryOptions::default().draws)?;
            answers.into_iter().for_each(|answer| quantities.entry(answer.name).or_default()[column] = answer.median);
        }
    }
    let arc_count = std::array::from_fn(|column| arcs.values().map(|values| values[column]).sum());
    let shifts = |figures: Figures| Vec::from_iter(figures.into_iter().map(|(name, values)| Shift { name, values }));
    let range = |&Shift { values: [a, b, c], .. }: &Shift| a.max(b).max(c) - a.min(b).min(c);
    let mut arcs = shifts(arcs);
    arcs.retain(|arc| range(arc) >= LEAST_SHIFT);
    arcs.sort_by(|a, b| range(b).total_cmp(&range(a)));
    Ok(Some(Sensitivity { ess: SIZES, converged, arc_count, arcs, quantities: shifts(quantities) }))
}
