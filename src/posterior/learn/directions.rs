//! Directs arcs by the graph prior alone within each class, since a slight misfit in a regression's shape would
//! otherwise make a direction look certain.

use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::graph::Orienter;
use crate::posterior::findings::Findings;
use crate::spec::{Method, StructurePrior};
use crate::structure::ArcEstimate;

/// A DAG of each class, with the class's probability.
fn classes(findings: &Findings) -> Vec<(u32, f64)> {
    let group = |graph: u32| findings.graphs[graph as usize].group;
    let is_exact = findings.method == Method::Exact;
    let known = findings
        .models
        .iter()
        .filter(|_| is_exact)
        .filter_map(|model| Some((group(model.best), (model.best, model.probability?))));
    let (known, mut drawn) = (BTreeMap::from_iter(known), BTreeMap::new());
    for draw in findings.draws.iter().filter(|draw| !known.contains_key(&group(draw.graph))) {
        drawn.entry(group(draw.graph)).or_insert((draw.graph, 0.0)).1 += draw.weight;
    }
    let [held, seen] = [&known, &drawn].map(|classes| classes.values().map(|(_, weight)| weight).sum::<f64>());
    known
        .into_values()
        .chain(drawn.into_values().map(|(graph, weight)| (graph, weight * (1.0 - held).max(0.0) / seen)))
        .collect()
}

/// Shares each link's probability between its two directions.
pub(crate) fn redirect(findings: &mut Findings, structure: &StructurePrior) {
    let tally = |classes: &[(u32, f64)]| {
        let (mut orienter, mut shares) = (Orienter::new(structure), BTreeMap::<(usize, usize), f64>::new());
        for &(graph, weight) in classes {
            let members = orienter.members(&structure.class_of(&findings.parents(graph)));
            members.arcs().for_each(|(arc, share)| *shares.entry(arc).or_default() += share * weight);
        }
        shares
    };
    let mut shares: BTreeMap<(usize, usize), f64> = BTreeMap::new();
    for (arc, share) in classes(findings).par_chunks(256).map(tally).collect::<Vec<_>>().into_iter().flatten() {
        *shares.entry(arc).or_default() += share;
    }
    // Each arc, with the places of its link's old estimates.
    let mut links: BTreeMap<(usize, usize), Vec<usize>> = BTreeMap::new();
    for (place, &ArcEstimate { from, to, .. }) in findings.arcs.iter().enumerate() {
        [(from, to), (to, from)].into_iter().for_each(|arc| links.entry(arc).or_default().push(place));
    }
    // A link that was never drawn goes either way that is allowed.
    let weight = |from: usize, to: usize| {
        shares.get(&(from, to)).unwrap_or(&0.0)
            + 1e-30 * f64::from(structure.may_link(from, to) && !structure.required[from].contains(to))
    };
    let share = |&(from, to): &(usize, usize)| weight(from, to) / (weight(from, to) + weight(to, from));
    links.retain(|arc, _| share(arc) > 1e-12);
    for chain in findings.chains.iter_mut().filter(|chain| !chain.arcs.is_empty()) {
        chain.arcs = links
            .iter()
            .map(|(arc, places)| share(arc) as f32 * places.iter().map(|&place| chain.arcs[place]).sum::<f32>())
            .collect();
    }
    let estimate = |(arc @ &(from, to), places): (&(usize, usize), &Vec<usize>)| {
        let old = || places.iter().map(|&place| &findings.arcs[place]);
        let probability = (share(arc) * old().map(|own| own.probability).sum::<f64>()).min(1.0);
        ArcEstimate { from, to, probability, error: old().map(|own| own.error).fold(0.0, f64::max) }
    };
    findings.arcs = links.iter().map(estimate).collect();
}
