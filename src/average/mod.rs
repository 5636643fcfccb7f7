//! Answers averaged over networks: quantities, predictions, imputations and simulated rows.

mod beta;
mod density;
mod fill;
mod identify;
mod predict;
mod program;
mod quantity;
mod query;
mod ranks;
mod recipe;
mod simulate;
mod summary;

pub(crate) use fill::Drawn;
pub use identify::Unidentified;
pub(crate) use predict::Worker;
pub use predict::{Forecast, PredictOptions, Predictor};
pub use quantity::QueryOptions;
pub(crate) use query::Query;
pub use ranks::Standing;
pub(crate) use simulate::Simulator;
pub use summary::Answer;

use crate::dataset::Variable;
use crate::error::Result;
use crate::graph::NodeSet;
use crate::math::{stream, thin};
use crate::network::{Dirichlets, Network, table_cells};
use crate::posterior::{Model, Posterior, Selection};
use crate::prior::ParameterPrior;
use crate::score::Memo;

#[derive(Clone, Copy)]
enum Source<'a> {
    Run(&'a Posterior),
    Fixed(&'a Network),
}

/// One weighted network.
#[derive(Clone)]
struct Member {
    weight: f64,
    /// Members of the same model share this number.
    group: u32,
    /// The number of each variable's table.
    families: Vec<u32>,
}

/// Weighted networks that answer questions together: a posterior, a part of it, or one fixed network.
pub struct Ensemble<'a> {
    source: Source<'a>,
    pub(crate) variables: &'a [Variable],
    arities: Vec<usize>,
    priors: Vec<ParameterPrior>,
    members: Vec<Member>,
    pub(crate) seed: u64,
    /// Pooled tables, whose posteriors are slow to compute.
    pooled: Memo<u32, Dirichlets>,
}

impl Posterior {
    /// The networks to average over.
    pub fn ensemble(&self, selection: &Selection) -> Result<Ensemble<'_>> {
        Ensemble::of_run(self, &self.selected(selection)?)
    }

    /// The posterior of one quantity, such as `P(y=yes | x=1)`, over the whole posterior.
    /// [`Ensemble::query`] has more choices, and prints tables.
    pub fn query(&self, query: &str) -> Result<Answer> {
        let mut answers = self.ensemble(&Selection::default())?.query(query, &QueryOptions::default())?;
        let several = || {
            crate::Error::Query(format!(
                "'{query}' is a table of quantities; give each variable a state, or use Ensemble::query"
            ))
        };
        answers.pop().filter(|_| answers.is_empty()).ok_or_else(several)
    }
}

impl<'a> Model<'a> {
    /// This model's DAGs.
    pub fn ensemble(&self) -> Result<Ensemble<'a>> {
        Ensemble::of_run(self.posterior, &self.ranked.members)
    }

    /// Its best DAG, with the posterior means of the tables.
    pub fn network(&self) -> Result<Network> {
        let (ensemble, dag) = (self.ensemble()?, self.posterior.parents(self.ranked.best));
        // With missing cells, one DAG appears with many completions.
        let mut same: Vec<_> =
            self.ranked.members.iter().copied().filter(|member| self.posterior.parents(member.0) == dag).collect();
        same.extend(same.is_empty().then_some((self.ranked.best, 1.0)));
        let total: f64 = same.iter().map(|member| member.1).sum();
        let mut tables = vec![Vec::new(); dag.len()];
        for (graph, weight) in same {
            for (sums, &family) in tables.iter_mut().zip(&self.posterior.graphs[graph as usize].families) {
                let mean = ensemble.mean_table(family)?;
                sums.resize(mean.len(), 0.0);
                sums.iter_mut().zip(mean).for_each(|(sum, mean)| *sum += mean * weight / total);
            }
        }
        Network::new(self.posterior.variables.clone(), dag, tables)
    }
}

impl Network {
    /// This network alone, with its tables fixed.
    pub fn ensemble(&self) -> Ensemble<'_> {
        let member = Member { weight: 1.0, group: 0, families: (0..self.variables.len() as u32).collect() };
        Ensemble {
            source: Source::Fixed(self),
            variables: &self.variables,
            arities: arities(&self.variables),
            priors: Vec::new(),
            members: vec![member],
            seed: 1,
            pooled: Memo::new(0, 1),
        }
    }
}

fn arities(variables: &[Variable]) -> Vec<usize> {
    variables.iter().map(|variable| variable.states.len()).collect()
}

impl<'a> Ensemble<'a> {
    fn of_run(posterior: &'a Posterior, graphs: &[(u32, f64)]) -> Result<Self> {
        let (variables, settings) = (&posterior.variables, &posterior.settings);
        let member = |&(graph, weight): &(u32, f64)| {
            let graph = &posterior.graphs[graph as usize];
            Member { weight, group: graph.group, families: graph.families.clone() }
        };
        let priors = (0..=settings.models.len())
            .map(|number| settings.parameter_prior(variables, number))
            .collect::<Result<_>>()?;
        Ok(Self {
            source: Source::Run(posterior),
            variables,
            arities: arities(variables),
            priors,
            members: graphs.iter().map(member).collect(),
            seed: settings.seed,
            pooled: Memo::new(1, 100),
        })
    }

    /// Uses another seed for its random draws.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    fn family(&self, family: u32) -> (usize, &'a NodeSet) {
        match self.source {
            Source::Run(posterior) => {
                (posterior.families[family as usize].child, &posterior.families[family as usize].parents)
            }
            Source::Fixed(network) => (family as usize, &network.graph[family as usize]),
        }
    }

    fn graph(&self, member: &Member) -> Vec<NodeSet> {
        member.families.iter().map(|&family| self.family(family).1.clone()).collect()
    }

    /// A table's posterior; `None` if the table is fixed.
    fn dirichlets(&self, family: u32) -> Result<Option<Dirichlets>> {
        let Source::Run(posterior) = self.source else { return Ok(None) };
        let fitted = &posterior.families[family as usize];
        let prior = self.priors[fitted.prior].family(&self.arities, fitted.child, &fitted.parents);
        let cells = table_cells(self.variables, fitted.child, &fitted.parents)?;
        let posterior = || Dirichlets::new(&prior, &fitted.counts, self.arities[fitted.child], cells);
        Ok(Some(if prior.is_pooled { self.pooled.get(&family, posterior) } else { posterior() }))
    }

    fn mean_table(&self, family: u32) -> Result<Vec<f64>> {
        match self.source {
            Source::Fixed(network) => Ok(network.values(family as usize).to_vec()),
            Source::Run(_) => Ok(self.dirichlets(family)?.map(Dirichlets::mean).unwrap_or_default()),
        }
    }

    /// Whether equivalent DAGs have the same posterior over distributions: BDeu with no expert's prior.
    fn is_hyper_dirichlet(&self) -> bool {
        let plain = |prior: &ParameterPrior| {
            prior.is_score_equivalent() && (0..self.arities.len()).all(|node| prior.is_default(node))
        };
        matches!(self.source, Source::Run(_)) && self.priors.iter().all(plain)
    }

    /// At most `most` of the members, weighted to stand for all.
    fn thinned(&self, members: &[Member], most: usize) -> Vec<Member> {
        let weights: Vec<f64> = members.iter().map(|member| member.weight).collect();
        thin(&mut stream(self.seed, "thin", 0), &weights, most)
            .into_iter()
            .map(|(index, weight)| Member { weight, ..members[index].clone() })
            .collect()
    }

    /// Exactly `count` equally weighted members, each with its own draw of every table.
    fn with_drawn_tables(&self, count: usize) -> Result<program::Networks> {
        use rayon::prelude::*;
        let ends: Vec<f64> = self
            .members
            .iter()
            .scan(0.0, |sum, member| Some(std::mem::replace(sum, *sum + member.weight) + member.weight))
            .collect();
        let draw = |index: usize| {
            let mut random = stream(self.seed, "tables", index as u64);
            let point = (index as f64 + rand::RngExt::random::<f64>(&mut random)) / count as f64;
            let member = &self.members[ends.partition_point(|&end| end < point).min(ends.len() - 1)];
            let mut table = |&family: &u32| {
                let Some(posterior) = self.dirichlets(family)? else { return self.mean_table(family) };
                let mut table = Vec::new();
                posterior.draw(&mut random, &mut table);
                Ok(table)
            };
            Ok((self.graph(member), member.families.iter().map(&mut table).collect::<Result<Vec<_>>>()?))
        };
        let mut networks = program::Networks::default();
        for (graph, tables) in (0..count).into_par_iter().map(draw).collect::<Result<Vec<_>>>()? {
            let first = networks.tables.len() as u32;
            networks.tables.extend(tables);
            networks.push(1.0 / count as f64, &graph, &self.arities, (first..networks.tables.len() as u32).collect());
        }
        Ok(networks)
    }

    /// At most `most` members with their posterior-mean tables, each distinct table stored once.
    fn with_mean_tables(&self, most: usize) -> Result<program::Networks> {
        self.with_tables(most, |family| self.mean_table(family))
    }

    fn with_tables(&self, most: usize, table: impl Fn(u32) -> Result<Vec<f64>>) -> Result<program::Networks> {
        let mut members = self.members.clone();
        members.sort_by_key(|member| member.group);
        if self.is_hyper_dirichlet() && matches!(self.source, Source::Run(run) if run.is_complete()) {
            // Equivalent DAGs then predict alike, so one speaks for its class.
            members.dedup_by(|later, kept| {
                kept.weight += if later.group == kept.group { later.weight } else { 0.0 };
                later.group == kept.group
            });
        }
        let (mut networks, mut places) = (program::Networks::default(), rustc_hash::FxHashMap::default());
        for member in self.thinned(&members, most) {
            for &family in &member.families {
                if let std::collections::hash_map::Entry::Vacant(place) = places.entry(family) {
                    place.insert(networks.tables.len() as u32);
                    networks.tables.push(table(family)?);
                }
            }
            networks.push(
                member.weight,
                &self.graph(&member),
                &self.arities,
                member.families.iter().map(|family| places[family]).collect(),
            );
        }
        Ok(networks)
    }
}
