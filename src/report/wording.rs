//! The sentences of a report: the verdict, the window, a model's arcs, and what the data cannot identify.

use std::collections::BTreeMap;

use super::figures::{counted, grouped, significant};
use crate::error::{Result, Setting};
use crate::math::LARGEST_R_HAT;
use crate::monitor::Deadline;
use crate::posterior::{Convergence, Model, Posterior, Stop, Window};
use crate::spec::Method;

impl Posterior {
    /// A sentence or two on whether to trust the run.
    pub fn verdict(&self) -> String {
        let Convergence { converged, stop, by_model, largest_error, tolerance, r_hat, sweeps, effective_sample } =
            self.convergence;
        let error = significant(largest_error, 2);
        let subject = if by_model { "a model's probability" } else { "an arc's probability" };
        let agreement = r_hat.map(|r_hat| format!(" (R-hat {r_hat:.3})")).unwrap_or_default();
        let [seconds, method, earlier] = ["seconds", "method", "earlier"].map(Setting);
        let [parents, tiers, drop] = ["max_parents", "tiers", "drop"].map(Setting);
        let (cause, mend) = match stop {
            Stop::Interrupted => ("the run was interrupted", "Run it again, and let it finish.".into()),
            Stop::Time => ("the time limit ran out", format!("Allow more {seconds}.")),
            Stop::Budget | Stop::Done => (
                "the work budget ran out",
                format!("Give it longer with {seconds}, or narrow the search with {parents}, {tiers} or {drop}."),
            ),
        };
        if let Some(size) = effective_sample {
            let figures = format!(
                "the effective sample size is {}, and the largest standard error of {subject} is {error}",
                grouped(size as u64)
            );
            return match converged {
                true => format!("Updated by reweighting: {figures}."),
                false => format!(
                    "NOT CONVERGED: after reweighting {figures} (tolerance {tolerance}){}. Update with {earlier}, or learn again from all the rows.",
                    if largest_error <= tolerance { ", but the run had not converged before" } else { "" }
                ),
            };
        }
        match (self.method, converged) {
            (Method::Exact, true) => {
                "Exact: every allowed graph was summed, so these probabilities have no sampling error.".into()
            }
            (Method::Exact, false) => format!("NOT EXACT: rounding errors reached {error}. Use {method} mcmc."),
            (Method::Best, true) => format!(
                "This is the best network that the search found. It claims no probabilities; for those, leave out {method} best."
            ),
            (Method::Best, false) => {
                format!("NOT CONVERGED: {cause} before the search settled, so better networks are likely. {mend}")
            }
            (_, true) if by_model => format!(
                "Converged: the chains agree{agreement}, and the largest standard error of {subject} is {error} (tolerance {tolerance})."
            ),
            (_, true) => format!(
                "Converged: {} of {} agree{agreement}, and the largest standard error of {subject} is {error} (tolerance {tolerance}).",
                counted(self.settings.chains as u64, "chain"),
                counted(sweeps, "sweep")
            ),
            (_, false) if largest_error <= tolerance && r_hat.is_some_and(|r_hat| r_hat <= LARGEST_R_HAT) => {
                format!("NOT CONVERGED: {cause} too early to tell whether the chains agree. {mend}")
            }
            (_, false) if r_hat.is_some_and(|r_hat| r_hat <= LARGEST_R_HAT) => {
                format!(
                    "NOT CONVERGED{}: the chains' scores agree{agreement}, but {cause} with the largest standard error of {subject} at {error}, against a tolerance of {tolerance}. {mend}",
                    if largest_error <= 2.0 * tolerance { ", narrowly" } else { "" }
                )
            }
            (_, false) => format!(
                "NOT CONVERGED: {cause} before the chains agreed{agreement}. The largest standard error of {subject} is {error}, against a tolerance of {tolerance}; the errors include the chains' disagreement. {mend}"
            ),
        }
    }

    /// The verdict, if the run has not converged.
    pub fn warning(&self) -> Option<String> {
        (!self.convergence.converged).then(|| self.verdict())
    }
}

pub(super) fn window_sentence(window: &Window, razor: bool, shown: usize) -> String {
    let inside = window.models.iter().filter(|model| model.window_weight() > 0.0).count() as u64;
    let definition = format!(
        "Occam's window (the models at least 1/{} as probable as the best{})",
        window.ratio,
        if razor { ", with no more probable submodel" } else { "" }
    );
    let mass = match window.mass {
        Some(mass) => format!("and {}% of the posterior", significant(100.0 * mass, 3)),
        None => "and a share of the posterior too small for this run to resolve, so the models' own probabilities are unknown (?)".into(),
    };
    let mut text = format!(
        "{definition} holds {}{} {mass}.",
        if window.cut_short { "at least " } else { "" },
        counted(inside, "model")
    );
    if window.cut_short {
        text += " The window is cut short: there may be more such models than this run collected.";
    }
    if shown < window.models.len() {
        text += &format!(" {} {} lists them all.", Setting("top"), window.models.len());
    }
    if window.mass.is_none_or(|mass| mass < 0.2) {
        text +=
            " No one model is likely, so rely on the links and on averaged answers, which cover the whole posterior.";
    }
    text
}

/// Each link of a model as text, by its ends.
fn links<'a>(model: &'a Model) -> Vec<([&'a str; 2], String)> {
    let text = |mark: &'static str| move |(a, b): (&'a str, &'a str)| ([a.min(b), a.max(b)], format!("{a} {mark} {b}"));
    model.directed().into_iter().map(text("->")).chain(model.undirected().into_iter().map(text("--"))).collect()
}

pub(super) fn arcs_text(model: &Model) -> String {
    let texts: Vec<String> = links(model).into_iter().map(|link| link.1).collect();
    if texts.is_empty() { "no arcs".into() } else { texts.join(", ") }
}

/// What turns `best` into `model`.
pub(super) fn difference_text(model: &Model, best: &Model) -> String {
    let (own, others) = (links(model), links(best));
    let (own_texts, other_texts): (BTreeMap<_, _>, BTreeMap<_, _>) =
        (own.iter().cloned().collect(), others.iter().cloned().collect());
    let added = own.iter().filter(|link| !other_texts.contains_key(&link.0)).map(|link| format!("add {}", link.1));
    let dropped = others.iter().filter(|link| !own_texts.contains_key(&link.0)).map(|link| format!("drop {}", link.1));
    let turned = own
        .iter()
        .filter(|link| other_texts.get(&link.0).is_some_and(|text| *text != link.1))
        .map(|link| format!("now {}", link.1));
    let changes: Vec<String> = added.chain(dropped).chain(turned).collect();
    match changes.len() {
        0 => "the same arcs".into(),
        1..=12 => changes.join(", "),
        count => format!("{}, and {} more changes", changes[..10].join(", "), grouped(count as u64 - 10)),
    }
}

/// A sentence for each model whose parameters the data cannot identify. `quantities` are (name, query).
/// Unless `always`, only the models in which one of them suffers are mentioned.
pub(super) fn identification(
    models: &[Model],
    quantities: &[(&str, &str)],
    always: bool,
    deadline: Deadline,
) -> Result<Vec<String>> {
    let queries: Vec<&str> = quantities.iter().map(|quantity| quantity.1).collect();
    let mut sentences = Vec::new();
    for (model, rank) in models
        .iter()
        .zip(1..)
        .take(10)
        .filter(|(model, _)| model.probability().is_none_or(|probability| probability >= 0.01))
    {
        if deadline.has_passed() && rank > 1 && model.posterior.observed().len() < model.posterior.variables.len() {
            sentences.push(format!(
                "There was no time to check whether the data identify the models from rank {rank} on; `show` does that."
            ));
            break;
        }
        let Some(found) = model.unidentified(&queries)? else { continue };
        let affected: Vec<&str> = quantities
            .iter()
            .zip(&found.affects)
            .filter(|quantity| *quantity.1)
            .map(|(quantity, _)| quantity.0)
            .collect();
        if always || !affected.is_empty() {
            let name = model.name().map_or(format!("model {rank}"), |name| format!("'{name}'"));
            let what = if affected.is_empty() { "all the parameters".into() } else { affected.join(" or ") };
            let (parameters, freedom) = (counted(found.parameters as u64, "parameter"), found.degrees_of_freedom);
            sentences.push(format!("Under {name} the data cannot identify {what} ({parameters}, {freedom} degrees of freedom), so the prior is doing part of the work."));
        }
    }
    Ok(sentences)
}
