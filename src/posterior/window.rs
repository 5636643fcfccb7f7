//! Occam's window, the public view of a ranked model, and the choice of what to average over.

use super::builder::Draw;
use super::findings::Posterior;
use super::ranking::Ranked;
use crate::error::{Result, Setting};
use crate::graph::{Dag, NodeSet, arcs, is_submodel};
use crate::math::mix;
use crate::spec::{Method, check_window};

/// The models that an answer averages over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Average {
    /// The whole posterior.
    #[default]
    Posterior,
    /// Occam's window, renormalised.
    Window,
    /// The most probable model alone.
    Best,
}

/// Which models to list and to average over. The default is the run's own window and the whole posterior.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    /// What answers average over.
    pub average: Average,
    /// Keep the models at least 1/`window` as probable as the best.
    pub window: Option<f64>,
    /// Also remove each model that has a more probable submodel (Madigan and Raftery 1994).
    pub razor: bool,
}

/// The plausible models, most probable first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Window {
    /// The models in the window, and any listed model outside it.
    pub models: Vec<Model>,
    /// The window's share of the posterior, if the run could resolve it.
    pub mass: Option<f64>,
    /// The ratio that defines the window.
    pub ratio: f64,
    /// Whether there may be more models in the window than were collected.
    pub cut_short: bool,
}

/// A Markov equivalence class, or a listed model.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) posterior: Posterior,
    rank: usize,
    weight: f64,
}

impl Model {
    pub(crate) fn ranked(&self) -> &Ranked {
        &self.posterior.models[self.rank]
    }

    pub(crate) fn best_dag(&self) -> Vec<NodeSet> {
        self.posterior.parents(self.ranked().best)
    }
    /// The name of a listed model.
    pub fn name(&self) -> Option<&str> {
        self.ranked().name.as_deref()
    }

    /// Its posterior probability, if the run could resolve it.
    pub fn probability(&self) -> Option<f64> {
        self.ranked().probability
    }

    /// The Monte Carlo standard error of that probability.
    pub fn error(&self) -> Option<f64> {
        self.ranked().error
    }

    /// Its share of the window, which is 0 for a listed model outside it. If the table has gaps
    /// and the best model's probability is unknown, this only ranks the models.
    pub fn window_weight(&self) -> f64 {
        self.weight
    }

    /// The number of allowed DAGs that it stands for.
    pub fn dag_count(&self) -> f64 {
        self.ranked().dags
    }

    /// The log marginal likelihood of its best DAG. A chain over missing cells does not give one.
    pub fn log_marginal_likelihood(&self) -> Option<f64> {
        self.ranked().log_marginal_likelihood
    }

    /// Its best DAG.
    pub fn dag(&self) -> Dag {
        Dag::new(self.posterior.variables.iter().map(|variable| variable.name.as_str()), &self.best_dag())
    }

    /// The arcs of its best DAG, as (parent, child), in the order of the columns.
    pub fn arcs(&self) -> Vec<(&str, &str)> {
        self.named(arcs(&self.best_dag()))
    }

    /// The arcs on which all its DAGs agree.
    pub fn directed(&self) -> Vec<(&str, &str)> {
        self.named(arcs(&self.best_dag()).filter(|arc| !self.ranked().reversible.contains(arc)))
    }

    /// The links whose direction differs among its DAGs.
    pub fn undirected(&self) -> Vec<(&str, &str)> {
        let position = |node: usize| self.posterior.variables[node].position;
        let links = arcs(&self.best_dag()).filter(|arc| self.ranked().reversible.contains(arc)).collect::<Vec<_>>();
        self.named(links.into_iter().map(|(a, b)| if position(a) < position(b) { (a, b) } else { (b, a) }))
    }

    fn named(&self, pairs: impl Iterator<Item = (usize, usize)>) -> Vec<(&str, &str)> {
        let variables = &self.posterior.variables;
        let mut pairs: Vec<_> = pairs.map(|(a, b)| (&variables[a], &variables[b])).collect();
        pairs.sort_by_key(|(a, b)| (a.position, b.position));
        pairs.into_iter().map(|(a, b)| (a.name.as_str(), b.name.as_str())).collect()
    }
}

/// A sketch of a skeleton: a subgraph's bits are a subset.
fn sketch(dag: &[NodeSet]) -> u128 {
    arcs(dag).fold(0, |bits, (a, b)| bits | 1 << (mix((a.min(b) << 20 | a.max(b)) as u64) % 128))
}

impl Posterior {
    /// The model with this name, or else with this rank from 1.
    pub fn model(&self, wanted: &str) -> Result<Model> {
        let models = self.window(&Selection { window: Some(f64::MAX), ..Selection::default() })?.models;
        let by_rank = || models.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        let unknown = || {
            fault!(
                Settings,
                "{} '{wanted}' is not in the run; give a listed model's name, or a rank from 1 to {}",
                Setting("model"),
                models.len()
            )
        };
        models.iter().find(|model| model.name() == Some(wanted)).or_else(by_rank).cloned().ok_or_else(unknown)
    }
    /// Occam's window.
    pub fn window(&self, selection: &Selection) -> Result<Window> {
        let ratio = selection.window.unwrap_or(self.settings.window);
        check_window(ratio)?;
        let relative = |model: &Ranked| (model.log_weight - self.models[0].log_weight).exp();
        let is_inside = |model: &Ranked| relative(model) * ratio >= 1.0 - 1e-9;
        let mut inside: Vec<bool> = self.models.iter().map(is_inside).collect();
        if selection.razor {
            let dags = Vec::from_iter(
                self.models.iter().take_while(|model| is_inside(model)).map(|model| self.parents(model.best)),
            );
            let sketches: Vec<u128> = dags.iter().map(|dag| sketch(dag)).collect();
            for large in 0..dags.len() {
                let is_simpler = |small: usize| {
                    sketches[small] & !sketches[large] == 0
                        && is_submodel(&dags[small], &dags[large])
                        && !is_submodel(&dags[large], &dags[small])
                };
                inside[large] = !(0..large).any(is_simpler);
            }
        }
        let weight = |rank: usize| if inside[rank] { relative(&self.models[rank]) } else { 0.0 };
        let total: f64 = (0..inside.len()).map(weight).sum();
        let shown = (0..inside.len()).filter(|&rank| inside[rank] || self.models[rank].name.is_some());
        Ok(Window {
            models: shown.map(|rank| Model { posterior: self.clone(), rank, weight: weight(rank) / total }).collect(),
            mass: self.models[0].probability.map(|best| (best * total).min(1.0)),
            ratio,
            cut_short: self.method != Method::Best
                && (ratio > self.complete_to * (1.0 + 1e-9) || !self.has_model_weights()),
        })
    }

    pub(crate) fn selected(&self, selection: &Selection) -> Result<Vec<Draw>> {
        Ok(match selection.average {
            Average::Posterior => self.draws.clone(),
            Average::Best => self.models[0].members.clone(),
            Average::Window if !self.has_model_weights() => bail!(
                Query,
                "no model was visited often enough to weigh the window; average over the whole posterior, or sample for longer"
            ),
            Average::Window => {
                let models = self.window(selection)?.models;
                let members =
                    models.iter().flat_map(|model| model.ranked().members.iter().map(|draw| draw.times(model.weight)));
                Draw::merged(members.filter(|draw| draw.weight > 0.0))
            }
        })
    }
}
