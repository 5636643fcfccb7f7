//! Everything that decides a run, apart from the table.

use crate::dataset::Variable;
use crate::error::{Error, Result};
use crate::graph::{NodeSet, arcs};
use crate::prior::{CellLimit, GraphPrior, Knowledge, ParameterPrior, Score, StructurePrior, TablePrior, graph_with};

/// How the posterior is found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Exact where that takes a few seconds at most, and otherwise by sampling.
    #[default]
    Auto,
    /// Sums over all graphs, for complete tables of up to 25 variables.
    Exact,
    /// Markov chains that run until they agree.
    Mcmc,
    /// A search for the single best network, which claims no probabilities.
    Best,
}

/// A model listed by name. When there are any, no other graph is considered.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// The name of its row in the ranked table.
    pub name: String,
    /// Its arcs, in addition to the required ones, such as `"a->b, b->c"`.
    pub arcs: Vec<String>,
    /// Its prior weight, relative to the other candidates'.
    pub weight: f64,
    /// Priors that hold in this model alone.
    pub priors: Vec<TablePrior>,
}

/// The least and the most latent classes to compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClassRange(pub usize, pub usize);

impl std::str::FromStr for ClassRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (least, most) = text.split_once("..").unwrap_or((text, text));
        let range = least.trim().parse().ok().zip(most.trim_start_matches('=').trim().parse().ok());
        range
            .map(|(least, most)| Self(least, most))
            .ok_or_else(|| Error::Settings("--classes must be a number, or a range such as 1..5".into()))
    }
}

/// A quantity to report for each model and averaged.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedQuantity {
    /// What to call it.
    pub name: String,
    /// A query, such as `P(downs=yes)`.
    pub query: String,
    /// A factor for every figure, such as 1000 for a rate per thousand.
    pub scale: f64,
}

impl From<&str> for NamedQuantity {
    fn from(query: &str) -> Self {
        Self { name: query.trim().into(), query: query.into(), scale: 1.0 }
    }
}

fn arc_text(variables: &[Variable], (parent, child): (usize, usize)) -> String {
    format!("'{}->{}'", variables[parent].name, variables[child].name)
}

impl Candidate {
    /// Its DAG, with the required arcs.
    pub(crate) fn graph(&self, structure: &StructurePrior, variables: &[Variable]) -> Result<Vec<NodeSet>> {
        let dag = graph_with(structure.required.clone(), &self.arcs, variables)?;
        structure.check_size(&dag, variables)?;
        let forbidden = arcs(&dag).find(|&(parent, child)| !structure.may_link(parent, child));
        forbidden.map_or(Ok(dag), |arc| {
            Err(Error::Settings(format!(
                "its arc {} is forbidden; remove the arc or the rule",
                arc_text(variables, arc)
            )))
        })
    }

    /// Refuses a model's own prior that could never apply, for want of the `needed` arcs.
    pub(crate) fn check_prior(needed: &[(usize, usize)], dag: &[NodeSet], variables: &[Variable]) -> Result<()> {
        let lacking = needed.iter().find(|&&(parent, child)| !dag[child].contains(parent));
        lacking.map_or(Ok(()), |&arc| {
            Err(Error::Settings(format!(
                "a prior needs the arc {}, which the model lacks; add the arc",
                arc_text(variables, arc)
            )))
        })
    }
}

/// The model, what is known, and how hard to search. Start from [`Settings::default`].
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The default prior of every table.
    pub score: Score,
    /// The equivalent sample size of BDeu.
    pub ess: f64,
    /// How graphs are weighed before the data.
    pub graph_prior: GraphPrior,
    /// The most parents of any node.
    pub max_parents: Option<usize>,
    /// The most cells of a family with two or more parents.
    pub max_cells: CellLimit,
    /// Required and forbidden arcs.
    pub knowledge: Knowledge,
    /// Experts' priors for tables.
    pub priors: Vec<TablePrior>,
    /// Listed models.
    pub models: Vec<Candidate>,
    /// Use naive Bayes for this variable as the only model.
    pub naive_bayes: Option<String>,
    /// Add a latent class as the only parent of every variable, with a model for each number of classes.
    pub classes: Option<ClassRange>,
    /// Quantities that the run is meant to answer.
    pub quantities: Vec<NamedQuantity>,
    /// How the posterior is found.
    pub method: Method,
    /// The standard error at which sampling stops. The default is 0.01 for an arc, and
    /// 0.002 for a model where models are weighed one by one.
    pub tolerance: Option<f64>,
    /// A time limit. Without a tolerance, all of it is spent on accuracy.
    pub seconds: Option<f64>,
    /// The number of Markov chains.
    pub chains: usize,
    /// The seed of every random stream.
    pub seed: u64,
    /// Occam's window holds the models at least 1/`window` as probable as the best.
    pub window: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            score: Score::default(),
            ess: 1.0,
            graph_prior: GraphPrior::default(),
            max_parents: None,
            max_cells: CellLimit::default(),
            knowledge: Knowledge::default(),
            priors: Vec::new(),
            models: Vec::new(),
            naive_bayes: None,
            classes: None,
            quantities: Vec::new(),
            method: Method::default(),
            tolerance: None,
            seconds: None,
            chains: 4,
            seed: 1,
            window: 20.0,
        }
    }
}

pub(crate) fn require(holds: bool, message: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Settings(message.into())) }
}

pub(crate) fn check_window(ratio: f64) -> Result<()> {
    require(
        ratio >= 1.0 && ratio.is_finite(),
        "--window must be a number of at least 1; 20 keeps the models at least 1/20 as probable as the best",
    )
}

impl Settings {
    /// Refuses numbers that are out of range.
    pub fn check(&self) -> Result<()> {
        require((1e-6..=1e9).contains(&self.ess), "--ess must be from 0.000001 to 1000000000")?;
        require(
            self.tolerance.is_none_or(|tolerance| tolerance > 0.0 && tolerance < 1.0),
            "--tolerance must be above 0 and below 1, such as 0.01",
        )?;
        require(
            self.seconds.is_none_or(|seconds| seconds > 0.0 && seconds.is_finite()),
            "--seconds must be a number above 0",
        )?;
        require((1..=256).contains(&self.chains), "--chains must be from 1 to 256")?;
        require(
            self.models.iter().all(|model| model.weight > 0.0 && model.weight.is_finite()),
            "a model's weight must be a number above 0",
        )?;
        require(
            self.quantities.iter().all(|quantity| quantity.scale > 0.0 && quantity.scale.is_finite()),
            "a quantity's scale must be a number above 0",
        )?;
        let is_repeat =
            |(index, model): (usize, &Candidate)| self.models[..index].iter().any(|other| other.name == model.name);
        require(!self.models.iter().enumerate().any(is_repeat), "two models have the same name; rename one")?;
        require(
            self.classes.is_none_or(|ClassRange(least, most)| 1 <= least && least <= most && most <= 12),
            "--classes must rise, from at least 1 to at most 12",
        )?;
        let ways = [!self.models.is_empty(), self.naive_bayes.is_some(), self.classes.is_some()];
        require(
            ways.into_iter().filter(|&way| way).count() < 2,
            "--naive-bayes, --classes and listed models each fix the graph; use only one of them",
        )?;
        check_window(self.window)
    }

    /// The prior on tables: number 0 is the shared one, and number i + 1 is that of listed model i.
    pub(crate) fn parameter_prior(&self, variables: &[Variable], number: usize) -> Result<ParameterPrior> {
        let own = number.checked_sub(1).map_or(&[][..], |model| &self.models[model].priors);
        ParameterPrior::new(variables, self.score, self.ess, &[&self.priors, own])
    }
}
