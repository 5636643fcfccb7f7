//! What a reader should know of an effect, or of a population's size.

use super::figures::grouped;
use crate::answers::{Answer, QueryOptions};
use crate::error::{Result, Setting};
use crate::graph::{NodeSet, arcs};
use crate::posterior::{Posterior, Ranked, Selection};
use crate::spec::{ResolvedEffect, listed};

/// Overlap is mentioned if this share of the population lacks it.
const LEAST_WITHOUT_OVERLAP: f64 = 0.1;
/// Lists do not identify a size if its interval runs to this many times the people found.
const UNIDENTIFIED: f64 = 20.0;

pub(super) fn notes_on_causes<'a>(answers: impl IntoIterator<Item = &'a Answer>) -> Vec<String> {
    let (causal, mut links) = (Vec::from_iter(answers.into_iter().filter(|answer| answer.causal)), Vec::new());
    for link in causal.iter().flat_map(|answer| &answer.open_links).map(|(a, b)| format!("{a} -- {b}")) {
        links.extend((!links.contains(&link) && links.len() < 6).then_some(link));
    }
    let assumption =
        "An answer with do() reads arcs as causes, and assumes that the variables have no hidden common cause.";
    let doubt = format!(
        "The answer turns on the direction of {}, which the data leave open. If you know an order in time, learn with {}.",
        links.join(" and "),
        Setting("tiers")
    );
    let lacks_size = causal.iter().any(|answer| answer.no_effect.is_some() && answer.if_effect.is_none());
    let unsized_effect = format!(
        "No graph that the run kept has an effect here. If what is known allows one, learn with {} for its size.",
        Setting("effect")
    );
    [(!causal.is_empty(), assumption.into()), (!links.is_empty(), doubt), (lacks_size, unsized_effect)]
        .into_iter()
        .filter_map(|(holds, note)| holds.then_some(note))
        .collect()
}

pub(super) fn note_on_overlap(run: &Posterior, effect: &ResolvedEffect, levels: [f64; 2]) -> Result<Option<String>> {
    let share = run.ensemble(&Selection::default())?.share_without_overlap(effect.exposure, levels)?;
    Ok((share >= LEAST_WITHOUT_OVERLAP).then(|| {
        format!("The groups hardly overlap: given the adjusters, about {:.0}% of the rows have almost no chance of one side of {}, so their part of the effect rests on the shape of the model.", 100.0 * share, effect.describe(&run.variables, levels))
    }))
}

pub(super) fn notes_on_lists(run: &Posterior) -> Vec<String> {
    let Some(population) = &run.population else { return Vec::new() };
    let answer = |shares: &[f32]| population.answer(shares, &QueryOptions::default());
    let others =
        Vec::from_iter(population.by_ess.iter().map(|(ess, shares)| format!("{} with {ess}", answer(shares).brief())));
    let (own, found) = (answer(&population.average), population.sizes[0]);
    let mut notes = vec![format!(
        "The lists found {}. The size depends on the prior for their tables: it is {} with {} {}, {}.",
        grouped(found as u64),
        own.brief(),
        Setting("ess"),
        run.settings.ess,
        others.join(", and ")
    )];
    let lists =
        NodeSet::from_iter(run.settings.lists.iter().flat_map(|text| listed(text, &run.variables).unwrap_or_default()));
    let is_complete = |model: &&Ranked| {
        2 * arcs(&run.parents(model.best)).filter(|&(from, _)| lists.contains(from)).count()
            == lists.len() * (lists.len() - 1)
    };
    if own.upper > UNIDENTIFIED * found {
        notes.push("The lists cannot identify the size: they overlap too little under some plausible graph, so its upper end is set by the prior.".into());
    } else if let Some(model) = run.models.iter().find(is_complete) {
        let name = model.name.as_deref().unwrap_or_default();
        notes.push(format!("Under '{name}' every pair of lists is linked, so the lists cannot identify the size, and the priors set it."));
    }
    notes.extend(
        (lists.len() == 2)
            .then(|| "Two lists cannot show whether they are independent, so this assumes that they are.".into()),
    );
    notes
}
