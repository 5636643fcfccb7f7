//! What every method produces and every answer reads.

use std::sync::Arc;

use ndarray::Array2;

use super::builder::{Batch, Draw, Graph, Spare};
use super::convergence::Convergence;
use super::crude::Crude;
use super::population::Population;
use super::ranking::Ranked;
use crate::data::{Collection, Dataset, Variable, find_variable, in_display_order};
use crate::error::Result;
use crate::family::{Encoding, Fitted, Schema};
use crate::graph::{Cpdag, NodeSet};
use crate::math::effective_size;
use crate::spec::{Method, Settings, Specification};
use crate::structure::{ArcEstimate, ChainRecord};

/// What an update must remember of the sample that it reweighted.
#[derive(Clone, Debug)]
pub(crate) struct Reweighting {
    pub rows_drawn_on: u64,
    /// For each of [`Findings::draws`], the number of independent draws that it stands for.
    pub effective_draws: Vec<f64>,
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

/// The result of [`learn`](crate::learn). It holds weighted graphs and their families' statistics, and none of the
/// table's rows. Its clones share their memory.
#[derive(Clone)]
pub struct Posterior {
    findings: Arc<Findings>,
    pub(crate) spec: Arc<Specification>,
    pub(crate) schema: Arc<Schema>,
}

impl std::ops::Deref for Posterior {
    type Target = Findings;

    fn deref(&self) -> &Findings {
        &self.findings
    }
}

impl std::fmt::Debug for Posterior {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.findings.fmt(formatter)
    }
}

/// The part of a [`Posterior`] that a run file holds.
#[derive(Clone, Debug)]
pub struct Findings {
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
    pub(crate) draws: Vec<Draw>,
    /// If the sample was thinned, the weight of each draw that stands for others. Otherwise 0.
    pub(crate) thinned_weight: f64,
    pub(crate) graphs: Vec<Graph>,
    pub(crate) families: Vec<Fitted>,
    /// The draws again, in [`BATCHES_PER_CHAIN`] consecutive batches from each chain, which show their Monte Carlo
    /// error. Only a graph's share in each batch has a meaning. Independent draws need none.
    pub(crate) batches: Vec<Batch>,
    pub(crate) reweighting: Option<Reweighting>,
    /// How each variable enters a regression. Empty if every family is a table.
    pub(crate) encodings: Vec<Encoding>,
    /// For each group of graphs, its DAGs as the graph prior alone weighs them, which is what `do()` averages over.
    /// Empty if the evidence may direct arcs.
    pub(crate) directions: Vec<Vec<Draw>>,
    pub(crate) spares: Vec<Spare>,
    pub(crate) collection: Collection,
    /// For an effect, its unadjusted measures.
    pub(crate) crude: Vec<Crude>,
    pub(crate) population: Option<Population>,
}

impl Posterior {
    pub(crate) fn new(findings: Findings, spec: Arc<Specification>) -> Self {
        Self { schema: Schema::new(&findings.variables, &findings.encodings).into(), findings: findings.into(), spec }
    }
    /// The variables, in the order of the table's columns.
    pub fn variables(&self) -> Vec<&Variable> {
        in_display_order(&self.variables)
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
        let data = added.try_fold(data.binning(&|variable| self.settings.bins(variable))?, |data, latent| {
            data.with_latent(latent.clone())
        })?;
        let codings = |variables: &[Variable]| {
            variables.iter().map(|variable| (variable.name.clone(), variable.states.len())).collect::<Vec<_>>()
        };
        if codings(&data.variables) != codings(&self.variables)
            || self.fingerprint != data.rows.fingerprint(&self.observed())
        {
            bail!(Settings, "the posterior was not learned from this table");
        }
        Ok(data)
    }
}

impl Findings {
    pub(crate) fn observed(&self) -> Vec<usize> {
        (0..self.variables.len()).filter(|&node| !self.variables[node].latent).collect()
    }

    /// Refuses a `job` that takes the rows to be a plain sample.
    pub(crate) fn check_plain(&self, job: &str) -> Result<()> {
        if self.population.is_some() {
            return Err(fault!(Settings, "{job} cannot take rows from lists").about("lists"));
        }
        self.collection.check_plain(job)
    }

    pub(crate) fn has_regressions(&self) -> bool {
        !self.encodings.is_empty()
    }

    /// Whether its table has no missing cells, latent variables or people on no list.
    pub(crate) fn is_complete(&self) -> bool {
        self.missing_cells == 0 && self.population.is_none() && !self.variables.iter().any(|variable| variable.latent)
    }

    pub(crate) fn families_of(&self, graph: u32) -> impl Iterator<Item = &Fitted> {
        self.graphs[graph as usize].families.iter().map(|&family| &self.families[family as usize])
    }

    pub(crate) fn parents(&self, graph: u32) -> Vec<NodeSet> {
        self.families_of(graph).map(|family| family.parents.clone()).collect()
    }

    /// The number of a graph's prior in the [`Specification`].
    pub(crate) fn prior_of(&self, graph: u32) -> usize {
        self.families[self.graphs[graph as usize].families[0] as usize].prior
    }

    /// The key that names a graph's model in any run.
    pub(crate) fn model_key(&self, graph: u32) -> u64 {
        match self.prior_of(graph) {
            0 => Cpdag::under(&self.parents(graph), &self.collection.targets).key(),
            listed => listed as u64,
        }
    }
}
