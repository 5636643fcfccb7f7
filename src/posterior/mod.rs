//! The posterior over networks: what every method produces and every answer reads.

mod builder;
mod check;
mod classes;
mod naive;
mod regroup;
mod settings;
mod window;

pub(crate) use builder::Builder;
pub(crate) use classes::Classes;
use ndarray::Array2;
pub(crate) use regroup::Particle;
pub use settings::{Candidate, ClassRange, Method, NamedQuantity, Settings};
pub use window::{Average, Model, Selection, Window};

use crate::counts::Counts;
use crate::dataset::{Dataset, Variable, display_order, find_variable};
pub(crate) use crate::diagnostics::BATCHES_PER_CHAIN;
use crate::diagnostics::effective_size;
use crate::error::{Error, Result};
use crate::graph::NodeSet;
use crate::mcmc::{ArcEstimate, ChainRecord};

/// A family with the counts from which its table's posterior follows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fitted {
    pub child: usize,
    pub parents: NodeSet,
    /// With missing cells, these are the counts of one completion.
    pub counts: Counts,
    /// The number of its prior; see [`Settings::parameter_prior`].
    pub prior: usize,
}

/// One DAG with its counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Graph {
    /// Graphs of the same model share this number.
    pub group: u32,
    /// Each variable's family, by its place in [`Posterior::families`].
    pub families: Vec<u32>,
}

/// Places in [`Posterior::graphs`], with weights that add up to 1.
pub(crate) type Weighted = Vec<(u32, f64)>;

pub(crate) type Batch = Vec<(u32, f32)>;

/// What an update must remember of the sample that it reweighted.
#[derive(Clone, Debug)]
pub(crate) struct Reweighting {
    pub rows_drawn_on: u64,
    /// For each of [`Posterior::draws`], the number of independent draws that it stands for.
    pub effective_draws: Vec<f64>,
}

/// A row of the ranked table.
#[derive(Clone, Debug)]
pub(crate) struct Ranked {
    pub name: Option<String>,
    /// Its log posterior probability, up to a constant shared by all models.
    pub log_weight: f64,
    pub probability: Option<f64>,
    pub error: Option<f64>,
    pub dags: f64,
    pub log_marginal_likelihood: Option<f64>,
    /// Its best DAG, and the arcs of that DAG which some other member turns round.
    pub best: u32,
    pub reversible: Vec<(usize, usize)>,
    pub members: Weighted,
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It reached its goal.
    Done,
    /// Its work budget ran out.
    Budget,
    /// Its time limit ran out.
    Time,
    /// The monitor interrupted it.
    Interrupted,
}

/// Whether to trust a run's numbers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Convergence {
    /// Whether the chains agree and every standard error is within the tolerance.
    pub converged: bool,
    /// Why the run ended.
    pub stop: Stop,
    /// Whether models were weighed one by one, so that errors are those of models, not arcs.
    pub by_model: bool,
    /// The largest Monte Carlo standard error, or an exact run's rounding error.
    pub largest_error: f64,
    /// The standard error aimed at.
    pub tolerance: f64,
    /// R-hat of the chains' scores, which is near 1 when they agree.
    pub r_hat: Option<f64>,
    /// The sweeps made by each chain.
    pub sweeps: u64,
    /// After an update by reweighting, the effective number of draws left.
    pub effective_sample: Option<f64>,
}

/// The posterior probability of an arc.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ArcProbability<'a> {
    /// The parent.
    pub from: &'a str,
    /// The child.
    pub to: &'a str,
    /// The share of the posterior that has this arc.
    pub probability: f64,
    /// The Monte Carlo standard error.
    pub error: f64,
}

/// The result of [`learn`](crate::learn). It holds weighted graphs and their families'
/// counts, and none of the table's rows.
#[derive(Clone, Debug)]
pub struct Posterior {
    pub(crate) variables: Vec<Variable>,
    pub(crate) settings: Settings,
    pub(crate) rows: u64,
    pub(crate) missing_cells: u64,
    /// A hash of the table's rows.
    pub(crate) fingerprint: u64,
    /// The seeds of the runs pooled in it, and the number of draws that they made.
    pub(crate) seeds: Vec<u64>,
    pub(crate) sample_size: f64,
    pub(crate) method: Method,
    pub(crate) convergence: Convergence,
    /// The log of the sum over graphs of prior weight × marginal likelihood, where that is known.
    pub(crate) log_normaliser: Option<f64>,
    pub(crate) arcs: Vec<ArcEstimate>,
    pub(crate) chains: Vec<ChainRecord>,
    /// Most probable first. They include all those at least 1/`complete_to` as probable as the best.
    pub(crate) models: Vec<Ranked>,
    pub(crate) complete_to: f64,
    /// A sample of the whole posterior.
    pub(crate) draws: Weighted,
    pub(crate) graphs: Vec<Graph>,
    pub(crate) families: Vec<Fitted>,
    /// The draws again, in [`BATCHES_PER_CHAIN`] consecutive batches from each chain, which show their Monte Carlo
    /// error. Only a graph's share in each batch has a meaning. Independent draws need none.
    pub(crate) batches: Vec<Batch>,
    pub(crate) reweighting: Option<Reweighting>,
}

impl Posterior {
    /// The variables, in the order of the table's columns.
    pub fn variables(&self) -> Vec<&Variable> {
        display_order(&self.variables).into_iter().map(|index| &self.variables[index]).collect()
    }

    /// The settings of the run.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The rows of the table, with their counts summed.
    pub fn row_count(&self) -> u64 {
        self.rows
    }

    /// The table's missing cells.
    pub fn missing_cells(&self) -> u64 {
        self.missing_cells
    }

    /// The method that ran; never [`Method::Auto`].
    pub fn method(&self) -> Method {
        self.method
    }

    /// Whether to trust the run.
    pub fn convergence(&self) -> &Convergence {
        &self.convergence
    }

    /// The log of the sum over all allowed graphs of prior weight × marginal likelihood,
    /// if the run could resolve it.
    pub fn log_normalising_constant(&self) -> Option<f64> {
        self.log_normaliser
    }

    /// The arcs of positive probability, in the order of the columns. There are none after [`Method::Best`].
    pub fn arcs(&self) -> Vec<ArcProbability<'_>> {
        let mut arcs: Vec<&ArcEstimate> = self.arcs.iter().collect();
        arcs.sort_by_key(|arc| (self.variables[arc.from].position, self.variables[arc.to].position));
        let named = |arc: &ArcEstimate| ArcProbability {
            from: &self.variables[arc.from].name,
            to: &self.variables[arc.to].name,
            probability: arc.probability,
            error: arc.error,
        };
        arcs.into_iter().map(named).collect()
    }

    /// The probability of one arc.
    pub fn arc_probability(&self, from: &str, to: &str) -> Result<f64> {
        let ends = (find_variable(&self.variables, from)?, find_variable(&self.variables, to)?);
        Ok(self.arcs.iter().find(|arc| (arc.from, arc.to) == ends).map_or(0.0, |arc| arc.probability))
    }

    /// The probability of the arc from each row's variable to each column's, in the order of [`Posterior::variables`].
    pub fn arc_matrix(&self) -> Array2<f64> {
        let mut matrix = Array2::zeros((self.variables.len(), self.variables.len()));
        self.arcs.iter().for_each(|arc| {
            matrix[(self.variables[arc.from].position, self.variables[arc.to].position)] = arc.probability
        });
        matrix
    }

    /// The number of independent draws that are worth as much as the run's, judged by whatever mixed most slowly.
    pub(crate) fn effective_size(&self) -> f64 {
        let is_sampled = |arc: &&ArcEstimate| arc.error > 0.0 && (0.1..0.9).contains(&arc.probability);
        let by_arc = self
            .arcs
            .iter()
            .filter(is_sampled)
            .map(|arc| arc.probability * (1.0 - arc.probability) / arc.error.powi(2));
        let length = self.chains.iter().map(|chain| chain.trace.len()).min().unwrap_or(0);
        let traces: Vec<Vec<f64>> = self.chains.iter().map(|chain| chain.trace[..length].to_vec()).collect();
        // A trace is thinned, so it shows a limit only where it is still correlated.
        let by_trace =
            (length >= 4).then(|| effective_size(&traces)).filter(|&size| size < 0.5 * (length * traces.len()) as f64);
        by_arc.chain(by_trace).fold(self.convergence.effective_sample.unwrap_or(self.draws_made()), f64::min).max(1.0)
    }

    /// Graph by graph, `sample_size` may count only the distinct draws, of which a small table has few.
    fn draws_made(&self) -> f64 {
        self.sample_size.max(if self.convergence.by_model { self.convergence.sweeps as f64 } else { 0.0 })
    }

    /// Whether the models' weights are known. With gaps and too few visits, only their order is, and that roughly.
    pub(crate) fn has_model_weights(&self) -> bool {
        self.is_complete() || self.method == Method::Best || self.models[0].probability.is_some()
    }

    /// The table that it was learned from, with any latent variable that learning added.
    pub(crate) fn own_table(&self, data: &Dataset) -> Result<Dataset> {
        let mut added = self.variables().into_iter().skip(data.variables.len()).filter(|variable| variable.latent);
        let data = added.try_fold(data.clone(), |data, latent| data.with_latent(latent.clone()))?;
        let codings = |variables: &[Variable]| {
            variables.iter().map(|variable| (variable.name.clone(), variable.states.len())).collect::<Vec<_>>()
        };
        if codings(&data.variables) != codings(&self.variables)
            || self.fingerprint != data.rows.fingerprint(&self.observed())
        {
            return Err(Error::Settings("the posterior was not learned from this table".into()));
        }
        Ok(data)
    }

    pub(crate) fn observed(&self) -> Vec<usize> {
        (0..self.variables.len()).filter(|&node| !self.variables[node].latent).collect()
    }

    /// Whether its table has neither missing cells nor latent variables.
    pub(crate) fn is_complete(&self) -> bool {
        self.missing_cells == 0 && !self.variables.iter().any(|variable| variable.latent)
    }

    pub(crate) fn parents(&self, graph: u32) -> Vec<NodeSet> {
        self.graphs[graph as usize]
            .families
            .iter()
            .map(|&family| self.families[family as usize].parents.clone())
            .collect()
    }
}
