//! What a run with regressions needs beyond its graphs. A family's posterior is far larger than a table's counts, so
//! fewer graphs are kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::Job;
use super::directions::redirect;
use crate::error::Result;
use crate::family::{Fitted, Likelihood, Schema};
use crate::graph::{NodeSet, Orienter};
use crate::math::{Random, stream, thin};
use crate::posterior::builder::{Builder, Completions, Draw, Spare};
use crate::posterior::findings::Findings;
use crate::posterior::outcome::Outcome;
use crate::posterior::ranking::Ranked;
use crate::spec::StructurePrior;

/// The draws that are kept have about this many families in all. With gaps few of them are shared, so there are fewer.
const DRAWN_FAMILIES: (usize, usize) = (16_000, 5000);
/// The DAGs kept of each of the first models, and of each of the others.
const MEMBERS: (usize, usize) = (12, 2);
const FIRST_MODELS: usize = 10;
/// The completions that the other models share.
const SHARED_COMPLETIONS: usize = 8;

/// A class that is kept.
#[derive(Default)]
struct KeptClass {
    graph: u32,
    /// The DAGs that `do()` should see.
    size: f64,
    /// Those that were drawn with its graphs.
    completions: Vec<u64>,
}

struct Keeper<'a> {
    old: &'a Findings,
    has_gaps: Vec<bool>,
    /// The completions under each prior, or a 0 if the table is complete.
    pools: Vec<Vec<u64>>,
    builder: Builder,
    random: Random,
    classes: BTreeMap<u32, KeptClass>,
    numbers: BTreeMap<u32, u32>,
}

impl Keeper<'_> {
    fn store(&mut self, like: u32, dag: &[NodeSet], completion: u64) -> u32 {
        let name = |child: usize| {
            if dag[child].iter().chain([child]).any(|node| self.has_gaps[node]) { completion } else { 0 }
        };
        self.builder.unfitted_graph(self.old.graphs[like as usize].group.into(), dag, self.old.prior_of(like), name)
    }

    /// At most `most` of the draws. With a `turn` they take a shared completion in place of their own.
    fn keep(&mut self, draws: &[Draw], most: usize, turn: Option<usize>) -> Vec<Draw> {
        let (old, thinned, mut kept) =
            (self.old, thin(&mut self.random, &Vec::from_iter(draws.iter().map(|draw| draw.weight)), most), Vec::new());
        for (place, &(index, weight)) in thinned.iter().enumerate() {
            let (graph, pool) = (draws[index].graph, &self.pools[old.prior_of(draws[index].graph)]);
            let completions = match (turn, old.families[old.graphs[graph as usize].families[0] as usize].completion) {
                (Some(turn), _) => vec![pool[turn % SHARED_COMPLETIONS % pool.len()]],
                // A DAG that no chain drew has no completion of its own.
                (_, 0) => {
                    let count = (most / thinned.len()).clamp(1, pool.len().min(MEMBERS.0));
                    pool.iter().copied().cycle().skip(place * count % pool.len()).take(count).collect()
                }
                (_, own) => vec![own],
            };
            let class = self.classes.entry(old.graphs[graph as usize].group).or_default();
            (class.graph, class.size) = (graph, class.size + weight * most as f64);
            class.completions.extend(&completions);
            for &completion in &completions {
                let number = self.store(graph, &old.parents(graph), completion);
                kept.push(Draw { graph: number, weight: weight / completions.len() as f64 });
                self.numbers.entry(graph).or_insert(number);
            }
        }
        Draw::merged(kept)
    }

    /// For each class, its DAGs as the graph prior alone weighs them.
    fn directions(&mut self, structure: &StructurePrior, most: usize) -> Vec<Vec<Draw>> {
        let (mut orienter, classes) = (Orienter::new(structure), std::mem::take(&mut self.classes));
        let members = |KeptClass { graph, size, mut completions }| {
            let listed = orienter
                .members(&structure.class_of(&self.old.parents(graph)))
                .listed((size.round() as usize).clamp(1, most), &mut self.random);
            completions.dedup();
            let (count, mut draws) = (listed.len().max(completions.len()), Vec::new());
            for (turn, &completion) in (0..count).zip(completions.iter().cycle()) {
                let (weight, dag) = &listed[turn % listed.len()];
                let turns = (count - turn % listed.len()).div_ceil(listed.len());
                draws.push(Draw { graph: self.store(graph, dag, completion), weight: weight / turns as f64 });
            }
            Draw::merged(draws)
        };
        classes.into_values().map(members).collect()
    }
}

fn fit_families(job: Job, families: Vec<Fitted>, completions: &Completions, pools: &[Vec<u64>]) -> Result<Vec<Fitted>> {
    let seed = job.settings.seed;
    if !job.forms.is_empty() {
        let likelihoods = Vec::from_iter(job.spec.priors.iter().cloned().map(Likelihood::new));
        let fit = |own: Fitted| {
            let (forms, likelihood) = (&job.forms[job.data.place_of(own.child)], &likelihoods[own.prior]);
            let fit = if own.prior == 0 {
                forms.shared_fit(likelihood, own.child, &own.parents)
            } else {
                forms.fit(likelihood, own.child, &own.parents).into()
            };
            fit.stored(&own, seed)
        };
        return Ok(families.into_par_iter().with_max_len(1).map(fit).collect());
    }
    let (by_name, mut fitted) =
        (BTreeMap::from_iter(completions.iter().map(|(&(_, name), values)| (name, values))), families.clone());
    for (prior, pool) in pools.iter().enumerate() {
        let mut groups = BTreeMap::<u64, Vec<usize>>::new();
        for (place, family) in families.iter().enumerate().filter(|(_, family)| family.prior == prior) {
            groups.entry(if family.completion == 0 { pool[0] } else { family.completion }).or_default().push(place);
        }
        let Some(table) = (!groups.is_empty()).then(|| job.gapped(prior)).transpose()?.flatten() else { continue };
        let baseline =
            table.baseline(&Vec::from_iter(pool.iter().take(SHARED_COMPLETIONS).map(|name| by_name[name].clone())))?;
        let fit = |(name, places): (&u64, &Vec<usize>)| {
            table.stored(&baseline, by_name[name], &Vec::from_iter(places.iter().map(|&place| &families[place])), seed)
        };
        let found = groups.par_iter().map(fit).collect::<Result<Vec<_>>>()?;
        groups.values().flatten().zip(found.into_iter().flatten()).for_each(|(&place, family)| fitted[place] = family);
    }
    Ok(fitted)
}

/// Thins the graphs of a run whose families are not yet fitted, directs its arcs, and fits those families.
pub(super) fn fit_kept(job: Job, schema: &Arc<Schema>, mut outcome: Outcome) -> Result<Findings> {
    let (structure, completions) = (&job.spec.structure, std::mem::take(&mut outcome.builder.completions));
    let (mut old, nodes) = (outcome.findings(&job.data.variables, job.settings), job.data.variables.len());
    let is_redirected = job.is_redirected();
    if is_redirected {
        redirect(&mut old, structure);
    }
    let pool = |prior: usize| {
        let own = Vec::from_iter(completions.range((prior, 0)..(prior + 1, 0)).map(|(&(_, name), _)| name));
        if own.is_empty() { vec![completions.keys().next().map_or(0, |&(_, name)| name)] } else { own }
    };
    let mut keeper = Keeper {
        old: &old,
        has_gaps: (0..nodes).map(|node| job.data.rows.missing_in(node) > 0).collect(),
        pools: (0..job.spec.priors.len()).map(pool).collect(),
        builder: Builder::default(),
        random: stream(job.settings.seed, "kept", 0),
        classes: BTreeMap::new(),
        numbers: BTreeMap::new(),
    };
    let most = (if job.forms.is_empty() { DRAWN_FAMILIES.1 } else { DRAWN_FAMILIES.0 } / nodes).clamp(100, 1500);
    let draws = keeper.keep(&old.draws, most, None);
    // Thinning hides the batches' means, so errors then come from the number of draws.
    let is_thinned = old.draws.len() > most;
    let renumber = |&(graph, share): &(u32, f32)| Some((*keeper.numbers.get(&graph)?, share));
    let batches =
        old.batches.iter().filter(|_| !is_thinned).map(|batch| batch.iter().filter_map(renumber).collect()).collect();
    let model = |(rank, model): (usize, &Ranked)| {
        let is_first = rank < FIRST_MODELS || model.name.is_some();
        let (most, turn) = if is_first { (MEMBERS.0, None) } else { (MEMBERS.1, Some(rank)) };
        // Each listed model is a row of results in its own right, so it keeps more of its completions.
        let members = keeper.keep(&model.members, if model.name.is_some() { 10 * most } else { most }, turn);
        Ranked {
            best: keeper.keep(&[Draw { graph: model.best, weight: 1.0 }], 1, turn)[0].graph,
            members,
            ..model.clone()
        }
    };
    let models = old.models.iter().enumerate().map(model).collect();
    let spare = |&own: &Spare| Spare {
        graph: keeper.keep(&[Draw { graph: own.graph, weight: 1.0 }], 1, Some(0))[0].graph,
        ..own
    };
    let spares = old.spares.iter().map(spare).collect();
    let mut directions = if is_redirected { keeper.directions(structure, most) } else { Vec::new() };
    let (graphs, families) = keeper.builder.finish();
    directions.sort_by_key(|members| graphs[members[0].graph as usize].group);
    let families = fit_families(job, families, &completions, &keeper.pools)?;
    let thinned_weight = if is_thinned { draws.iter().map(|draw| draw.weight).fold(1.0, f64::min) } else { 0.0 };
    Ok(Findings {
        draws,
        models,
        graphs,
        families,
        batches,
        directions,
        spares,
        thinned_weight,
        encodings: schema.encodings.clone(),
        ..old
    })
}
