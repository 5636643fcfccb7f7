//! Everything that decides a run, apart from the table.

use super::knowledge::Knowledge;
use super::parameters::{Score, TablePrior};
use super::query::NamedQuantity;
use super::structure::{CellLimit, GraphPrior};
use crate::data::{Dataset, Variable, VariableKind, find_name};
use crate::error::{Error, Result, Setting, require};

const IMPUTING_TOLERANCE: f64 = 0.2;

/// How the posterior is found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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

/// Among this few categories, a regression saves next to nothing over a table.
const FEW_VARIABLES: usize = 4;
/// More imputed cells than this in a column that is mostly missing move too slowly.
const MANY_GAPS: u64 = 1000;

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
            .ok_or_else(|| fault!(Settings, "must be a number, or a range such as 1..5").about("classes"))
    }
}

/// A negative binomial prior on the size of a population.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PopulationPrior {
    /// Its mean.
    pub mean: f64,
    /// Its standard deviation, which must be above the square root of the mean.
    pub sd: f64,
}

/// The model, what is known, and how hard to search. Start from [`Settings::default`].
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The forms that a family may take.
    pub score: Score,
    /// The equivalent sample size of BDeu.
    pub ess: f64,
    /// How graphs are weighed before the data.
    pub graph_prior: GraphPrior,
    /// The most parents of any node.
    pub max_parents: Option<usize>,
    /// The most cells of a table with two or more parents.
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
    /// The rows are the people found on at least one of these lists, and the run estimates how many there are in all.
    /// An entry may be a list with commas.
    pub lists: Vec<String>,
    /// With lists, a prior on that number. The default is proportional to its reciprocal.
    pub population_prior: Option<PopulationPrior>,
    /// Quantities that the run is meant to answer.
    pub quantities: Vec<NamedQuantity>,
    /// How the posterior is found.
    pub method: Method,
    /// The standard error at which sampling stops. The default is 0.01, or 0.002 where listed or few models of
    /// tables are weighed one by one.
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
            lists: Vec::new(),
            population_prior: None,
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

pub(crate) fn check_window(ratio: f64) -> Result<()> {
    require(
        ratio >= 1.0 && ratio.is_finite(),
        "window",
        "must be a number of at least 1; 20 keeps the models at least 1/20 as probable as the best",
    )
}

impl Settings {
    /// Whether a measurement or a count must be cut into bins.
    pub(crate) fn bins(&self, variable: &Variable) -> bool {
        let mut priors = self.priors.iter().chain(self.models.iter().flat_map(|model| &model.priors));
        let has_prior =
            priors.any(|prior| find_name(&prior.variable, std::iter::once(variable.name.as_str())).is_some());
        !self.score.has_regressions() || !self.lists.is_empty() || has_prior
    }

    /// Whether imputed values would hold the graph in place. Tables can then sum them out, and regressions cannot.
    fn needs_summed_gaps(&self, data: &Dataset) -> bool {
        let (rows, nodes) = (&data.rows, data.variables.len());
        let has_priors = !self.priors.is_empty() || self.models.iter().any(|model| !model.priors.is_empty());
        !data.observed_only()
            || (has_priors && !rows.is_complete())
            || (nodes <= FEW_VARIABLES
                && (0..nodes).any(|node| rows.missing_in(node) > MANY_GAPS.max(data.row_count() / 2)))
    }

    /// A table as these settings model it, and the settings that suit that table.
    pub(crate) fn applied_to(&self, data: &Dataset) -> Result<(Dataset, Self)> {
        let (data, is_complete) = (data.binning(&|variable| self.bins(variable))?, data.rows.is_complete());
        if self.score == Score::Bge {
            if !is_complete {
                return Err(fault!(Settings, "bge needs a table with no missing cells or latent variables")
                    .remedy("score", "auto"));
            } else if let Some(Variable { name, .. }) =
                data.variables.iter().find(|variable| !variable.whole || variable.kind != VariableKind::Measurement)
            {
                let error = fault!(Settings, "bge needs measurements alone, and '{name}' is not one");
                return Err(error
                    .remedy("type", format!("'{name}=measurement' if it holds numbers"))
                    .remedy("score", "auto"));
            }
        }
        let has_tables =
            (self.needs_summed_gaps(&data) || !self.lists.is_empty()) && !data.variables.iter().any(|own| own.whole);
        let score = if self.score == Score::Auto && has_tables { Score::Bdeu } else { self.score };
        let settings = Self { score, ..self.without_links_to_constants(&data) };
        Ok((data, settings))
    }

    /// A variable with one state says nothing of any other, so only the prior would link it.
    fn without_links_to_constants(&self, data: &Dataset) -> Self {
        let (mut settings, Knowledge { require, effect, arc_priors, .. }) = (self.clone(), &self.knowledge);
        let is_free = require.is_empty() && effect.is_none() && arc_priors.is_empty() && self.models.is_empty();
        if is_free && data.observed_only() && self.naive_bayes.is_none() && self.classes.is_none() {
            for Variable { name, .. } in data.variables.iter().filter(|own| own.states.len() == 1) {
                let quote = ['"', '\''].into_iter().find(|&quote| !name.contains(quote));
                let links = quote.map(|quote| format!("*--{quote}{name}{quote}"));
                settings.knowledge.forbid.extend(links.filter(|links| !self.knowledge.forbid.contains(links)));
            }
        }
        settings
    }

    /// The same, for a run whose only use is to fill a table. With regressions, filled values are as good long before
    /// arcs are known to the usual tolerance.
    #[must_use]
    pub fn for_imputing(&self) -> Self {
        let is_free = self.score == Score::Auto && self.seconds.is_none();
        Self { tolerance: self.tolerance.or(is_free.then_some(IMPUTING_TOLERANCE)), ..self.clone() }
    }

    /// Refuses numbers that are out of range.
    pub fn check(&self) -> Result<()> {
        let is_positive = |value: f64| value > 0.0 && value.is_finite();
        require((1e-6..=1e9).contains(&self.ess), "ess", "must be from 0.000001 to 1000000000")?;
        require(
            self.tolerance.is_none_or(|own| own > 0.0 && own < 1.0),
            "tolerance",
            "must be above 0 and below 1, such as 0.01",
        )?;
        require(self.seconds.is_none_or(is_positive), "seconds", "must be a number above 0")?;
        require((1..=256).contains(&self.chains), "chains", "must be from 1 to 256")?;
        let rises = |ClassRange(least, most)| 1 <= least && least <= most && most <= 12;
        require(self.classes.is_none_or(rises), "classes", "must rise, from at least 1 to at most 12")?;
        let is_spread = |PopulationPrior { mean, sd }| is_positive(mean) && is_positive(sd) && sd * sd > mean;
        require(
            self.population_prior.is_none_or(is_spread),
            "population",
            "must have a mean above 0, and an sd above the mean's square root",
        )?;
        let is_free = matches!(self.score, Score::Auto | Score::Bdeu)
            && self.naive_bayes.is_none()
            && self.classes.is_none()
            && self.knowledge.effect.is_none();
        require(
            self.lists.is_empty() || is_free,
            "lists",
            "must be used with the default score, and with no effect, latent class or naive Bayes",
        )?;
        let is_repeat =
            |(index, model): (usize, &Candidate)| self.models[..index].iter().any(|other| other.name == model.name);
        let ways = [!self.models.is_empty(), self.naive_bayes.is_some(), self.classes.is_some()];
        if !self.models.iter().all(|model| is_positive(model.weight)) {
            bail!(Settings, "a model's weight must be a number above 0");
        } else if !self.quantities.iter().all(|quantity| is_positive(quantity.scale)) {
            bail!(Settings, "a quantity's scale must be a number above 0");
        } else if self.models.iter().enumerate().any(is_repeat) {
            bail!(Settings, "two models have the same name; rename one");
        } else if ways.into_iter().filter(|&way| way).count() > 1 {
            let [naive, classes] = ["naive_bayes", "classes"].map(Setting);
            bail!(Settings, "{naive}, {classes} and listed models each fix the graph; use only one of them");
        }
        check_window(self.window)
    }
}
