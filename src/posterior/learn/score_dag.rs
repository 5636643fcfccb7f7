//! The score of one graph, family by family.

use super::{Job, prepare};
use crate::data::{Dataset, display_order, match_variables};
use crate::error::{Error, Result};
use crate::family::fold_families;
use crate::graph::{NodeSet, arcs};
use crate::inference::Network;
use crate::missing::Reference;
use crate::monitor::Clock;
use crate::spec::{Settings, Specification, graph_of};

/// Roughly the nanoseconds for which chains that disagree are run on.
const MOST_WORK: f64 = 1e10;

/// The natural-log score of one family.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FamilyScore {
    /// The child.
    pub variable: String,
    /// Its parents.
    pub parents: Vec<String>,
    /// Of the child's column given its parents' columns. With missing cells there is only the total.
    pub log_marginal_likelihood: Option<f64>,
    /// For a child with two states and a logistic form, that figure with the variational lower bound in place of
    /// Laplace's approximation.
    pub log_variational_bound: Option<f64>,
    /// The log of the graph prior's weight for these parents.
    pub log_prior: f64,
}

/// The natural-log score of one graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DagScore {
    /// Of the observed cells, in the order given.
    pub log_marginal_likelihood: f64,
    /// Its Monte Carlo standard error, which is 0 for a complete table.
    pub error: f64,
    /// Whether the chains behind that estimate agree. If not, the error is too small.
    pub converged: bool,
    /// The log of the graph prior's weight, which is not normalised.
    pub log_prior: f64,
    /// The families, in the order of the columns.
    pub families: Vec<FamilyScore>,
}

/// Scores the graph with these arcs, written as `"a->b, b->c"`. Limits on families do not apply.
pub fn score_dag(data: &Dataset, arcs: &str, settings: &Settings) -> Result<DagScore> {
    score(data, graph_of(&[arcs], &data.variables).map_err(|error| error.about("dag"))?, settings)
}

/// Scores a network's graph. Its tables are not used.
pub fn score_network(data: &Dataset, network: &Network, settings: &Settings) -> Result<DagScore> {
    // A variable with no arc need not be in the table.
    let linked: NodeSet = arcs(&network.graph).flat_map(|(parent, child)| [parent, child]).collect();
    let places = match_variables(
        &linked.iter().map(|node| network.variables[node].clone()).collect::<Vec<_>>(),
        &data.variables,
    )?;
    let place = |node: usize| places[linked.as_slice().partition_point(|&other| usize::from(other) < node)];
    let mut dag = vec![NodeSet::default(); data.variables.len()];
    for (parent, child) in arcs(&network.graph) {
        dag[place(child)].insert(place(parent));
    }
    score(data, dag, settings)
}

fn unlisted(settings: &Settings) -> Settings {
    Settings { models: Vec::new(), naive_bayes: None, classes: None, lists: Vec::new(), ..settings.clone() }
}

fn score(data: &Dataset, dag: Vec<NodeSet>, settings: &Settings) -> Result<DagScore> {
    let prepared = prepare(data, &unlisted(settings))?;
    let job @ Job { data, likelihood, spec: Specification { structure, .. }, .. } = prepared.job();
    structure.check_size(&dag, &data.variables)?;
    let fit = |child: usize| job.forms_of(child).map(|forms| (forms, forms.fit(likelihood, child, &dag[child])));
    let fits = Vec::from_iter((0..dag.len()).map(fit));
    let of_table = |child: usize| job.log_evidence(likelihood, child, &dag[child]);
    let (order, is_complete) = (display_order(&data.variables), data.rows.is_complete());
    let family = |&child: &usize| FamilyScore {
        variable: data.variables[child].name.clone(),
        parents: order
            .iter()
            .filter(|&&node| dag[child].contains(node))
            .map(|&node| data.variables[node].name.clone())
            .collect(),
        log_marginal_likelihood: is_complete
            .then(|| fits[child].as_ref().map_or_else(|| of_table(child), |(_, fit)| fit.log_evidence())),
        log_variational_bound: fits[child].as_ref().and_then(|(forms, fit)| forms.log_bound(child, fit)),
        log_prior: structure.log_weight(child, &dag[child]),
    };
    let families: Vec<FamilyScore> = order.iter().map(family).collect();
    // Sums run in the order of the names, so that the order of the columns changes no digit.
    let by_name = || data.variables.iter().map(|variable| &families[variable.position]);
    let (log_marginal_likelihood, error, converged) =
        match by_name().map(|family| family.log_marginal_likelihood).sum::<Option<f64>>() {
            Some(total) if total.is_finite() => (total, 0.0, true),
            _ => {
                let (clock, table) = (Clock::unlimited(), job.gapped(0)?);
                let mut evidence = job.evidence(table.as_ref(), (&dag, 0), 0, clock)?;
                evidence.anchor(&mut Reference::new(), clock);
                evidence.warm_up(f64::NEG_INFINITY, clock);
                evidence.extend(((2e9 / evidence.step_cost()) as usize).clamp(50, 3000), clock);
                while !evidence.estimate().has_converged() && evidence.estimate().work < MOST_WORK {
                    evidence.extend(evidence.estimate().steps, clock);
                }
                let found = evidence.estimate();
                (found.log_marginal_likelihood, found.error, found.has_converged())
            }
        };
    Ok(DagScore {
        log_marginal_likelihood,
        error,
        converged,
        log_prior: by_name().map(|family| family.log_prior).sum(),
        families,
    })
}

/// Scores every family that the settings allow on a complete table. For each variable, in the
/// order of the columns, it returns the number of its parent sets and the best log score.
pub fn score_families(data: &Dataset, settings: &Settings) -> Result<Vec<(u64, f64)>> {
    const MOST_PASSES: f64 = 2e7;
    let prepared = prepare(data, &unlisted(settings))?;
    if !data.rows.is_complete() {
        bail!(Settings, "families have separate scores only on a table with no missing cells");
    }
    let scorer = prepared.job().scorer();
    scorer
        .passes_to_enumerate(scorer.nodes(), MOST_PASSES)
        .ok_or_else(|| fault!(TooLarge, "there are too many families to score").remedy("max_parents", ""))?;
    let note = |(count, best): &mut (u64, Option<f64>), _, _: &_, score: f64| {
        (*count, *best) = (*count + 1, Some(best.map_or(score, |best| best.max(score))))
    };
    let scores = fold_families(&*scorer, scorer.nodes(), Clock::unlimited(), note).ok_or(Error::Interrupted)?;
    Ok(display_order(&data.variables)
        .into_iter()
        .map(|child| scores[child])
        .map(|(count, best)| (count, best.unwrap_or(f64::NEG_INFINITY)))
        .collect())
}
