//! The shape of a study file. Top-level keys are the names of settings.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use crate::data::Decimal;
use crate::error::Result;
use crate::posterior::Average;
use crate::report::Format;
use crate::spec::{GraphPrior, Method, Score};

/// One value, or a list of them.
pub(super) struct Many<T>(pub Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected text in quotes, or a list such as [\"a\", \"b\"]")]
        enum Either<T> {
            One(T),
            List(Vec<T>),
        }
        Ok(match Either::deserialize(deserializer)? {
            Either::One(one) => Self(vec![one]),
            Either::List(list) => Self(list),
        })
    }
}

/// A label, which may be written without quotes if it is a number or true or false.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a label in quotes")]
pub(super) enum Label {
    Text(String),
    Number(f64),
    Truth(bool),
}

impl From<&Label> for String {
    fn from(label: &Label) -> Self {
        match label {
            Label::Text(text) => text.clone(),
            Label::Number(number) => number.to_string(),
            Label::Truth(truth) => truth.to_string(),
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number of bins, or a list of cut points")]
pub(super) enum ColumnBins {
    Count(usize),
    Cuts(Vec<f64>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number of bins, or a table such as { age = [18, 65], weight = 4 }")]
pub(super) enum AllBins {
    Count(usize),
    ByColumn(BTreeMap<String, ColumnBins>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected one count for every state, or a table such as { yes = 4, no = 2 }")]
pub(super) enum Counts {
    Even(f64),
    ByState(BTreeMap<String, f64>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Declared {
    pub states: Vec<Label>,
    #[serde(default)]
    pub latent: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Prior {
    pub of: String,
    #[serde(default)]
    pub given: BTreeMap<String, Label>,
    pub counts: Option<Counts>,
    pub mean: Option<BTreeMap<String, f64>>,
    pub strength: Option<f64>,
    #[serde(default)]
    pub pooled: bool,
    pub fixed: Option<BTreeMap<String, f64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Model {
    pub name: Spanned<String>,
    pub arcs: Option<Spanned<Many<String>>>,
    pub weight: Option<Spanned<f64>>,
    #[serde(default)]
    pub prior: Vec<Spanned<Prior>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Quantity {
    pub name: Option<String>,
    pub query: Spanned<String>,
    pub scale: Option<Spanned<f64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SizePrior {
    pub mean: f64,
    pub sd: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct File {
    #[serde(alias = "count_column")]
    pub count_column: Option<Spanned<String>>,
    pub weights: Option<Spanned<String>>,
    pub intervened: Option<Spanned<String>>,
    pub drop: Option<Spanned<Many<String>>>,
    pub keep: Option<Spanned<Many<String>>>,
    #[serde(alias = "no_header")]
    pub no_header: bool,
    pub header: Option<bool>,
    pub separator: Option<Spanned<String>>,
    pub encoding: Option<Spanned<String>>,
    pub decimal: Option<Decimal>,
    pub missing: Many<Label>,
    #[serde(alias = "blank_as_state")]
    pub blank_as_state: Option<Spanned<Many<String>>>,
    pub bins: Option<Spanned<AllBins>>,
    #[serde(rename = "type")]
    pub types: Option<Spanned<Many<String>>>,
    pub exposure: Option<Spanned<Many<String>>>,
    pub sheet: Option<Label>,

    pub score: Option<Score>,
    pub ess: Option<Spanned<f64>>,
    #[serde(alias = "graph_prior")]
    pub graph_prior: Option<GraphPrior>,
    #[serde(alias = "max_parents")]
    pub max_parents: Option<usize>,
    #[serde(alias = "max_cells")]
    pub max_cells: Option<Spanned<Label>>,

    pub require: Option<Spanned<Many<String>>>,
    pub forbid: Option<Spanned<Many<String>>>,
    pub tiers: Option<Spanned<Many<String>>>,
    pub outcome: Option<Spanned<Many<String>>>,
    #[serde(alias = "arc_probability")]
    pub arc_probability: BTreeMap<String, Spanned<f64>>,

    #[serde(alias = "naive_bayes")]
    pub naive_bayes: Option<String>,
    pub effect: Option<Spanned<String>>,
    pub adjust: Option<Spanned<Many<String>>>,
    pub by: Option<Spanned<Many<String>>>,
    pub contrast: Option<String>,
    pub lists: Option<Spanned<Many<String>>>,
    pub population: Option<Spanned<SizePrior>>,
    pub classes: Option<Spanned<Label>>,

    pub method: Option<Method>,
    pub tolerance: Option<Spanned<f64>>,
    pub seconds: Option<Spanned<f64>>,
    pub chains: Option<Spanned<usize>>,
    pub threads: Option<usize>,
    pub seed: Option<u64>,

    pub window: Option<Spanned<f64>>,
    pub razor: bool,
    pub top: Option<usize>,
    pub average: Option<Average>,
    pub query: Option<Spanned<Many<String>>>,
    pub format: Option<Format>,

    pub variables: BTreeMap<String, Spanned<Declared>>,
    pub prior: Vec<Spanned<Prior>>,
    pub model: Vec<Model>,
    pub quantity: Vec<Quantity>,
}
