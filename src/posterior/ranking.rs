//! The ranked table of models. Methods differ in how they weigh a model, and all rank here.

use super::builder::Draw;
use crate::graph::{Members, NodeSet, Orienter, arcs};
use crate::spec::Specification;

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
    pub members: Vec<Draw>,
}

impl Ranked {
    /// A class whose best DAG is `dag`, stored as graph number `best`. It is not yet weighed.
    pub fn of_class(class: &Members, dag: &[NodeSet], best: u32, members: Vec<Draw>) -> Self {
        let possible = class.possible_parents();
        let reversible = arcs(dag).filter(|&(parent, child)| possible[parent].contains(child)).collect();
        Self { dags: class.count().min(f64::MAX), reversible, ..Self::single(None, best, members) }
    }

    fn single(name: Option<String>, best: u32, members: Vec<Draw>) -> Self {
        let (log_weight, probability, error, log_marginal_likelihood, reversible) = Default::default();
        Self { name, log_weight, probability, error, dags: 1.0, log_marginal_likelihood, best, reversible, members }
    }

    /// The listed model that has this number of `prior`, or else the class of `dag`.
    pub fn new(spec: &Specification, prior: usize, dag: &[NodeSet], best: u32, members: Vec<Draw>) -> Self {
        match prior.checked_sub(1) {
            Some(listed) => Self::single(Some(spec.listed[listed].name.clone()), best, members),
            None => Self::of_class(
                &Orienter::new(&spec.structure).members(&spec.structure.class_of(dag)),
                dag,
                best,
                members,
            ),
        }
    }

    /// With its probability and that figure's standard error, if the run resolves them.
    pub fn estimated(self, estimate: Option<(f64, f64)>) -> Self {
        let (probability, error) = estimate.map(|(probability, error)| (probability.min(1.0), error)).unzip();
        Self { probability, error, ..self }
    }
}

pub(crate) struct Ranking {
    /// Most probable first.
    pub models: Vec<Ranked>,
    /// They include every model that is at least 1/`complete_to` as probable as the best.
    pub complete_to: f64,
}

impl Ranking {
    /// Orders `candidates` by their log weights, keeps the first `most`, and only then has them described.
    /// The candidates hold every model down to 1/`searched_to` of the best.
    pub fn new<T>(
        mut candidates: Vec<(f64, T)>,
        most: usize,
        searched_to: f64,
        mut describe: impl FnMut(T) -> Ranked,
    ) -> Self {
        candidates.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let first_left_out = candidates.first().zip(candidates.get(most));
        let reach = first_left_out.map_or(f64::MAX, |((best, _), (left_out, _))| (best - left_out - 2e-9).exp());
        let ranked = |(log_weight, candidate)| Ranked { log_weight, ..describe(candidate) };
        Self { models: candidates.into_iter().take(most).map(ranked).collect(), complete_to: searched_to.min(reach) }
    }
}
