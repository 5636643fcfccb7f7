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
mod sampling_error;
mod simulate;
mod summary;

pub(crate) use fill::Drawn;
pub use identify::Unidentified;
pub(crate) use predict::Worker;
pub use predict::{Forecast, PredictOptions, Predictor};
pub use quantity::QueryOptions;
pub(crate) use query::Query;
pub use ranks::Standing;
use sampling_error::Sampling;
pub(crate) use simulate::Simulator;
pub use summary::Answer;

use std::sync::Arc;

use crate::dataset::Variable;
use crate::error::{Error, Result};
use crate::graph::NodeSet;
use crate::math::{stream, thin};
use crate::monitor::Deadline;
use crate::network::{Dirichlets, Network, table_cells};
use crate::posterior::{Average, Model, Posterior, Ranked, Selection};
use crate::prior::ParameterPrior;
use crate::score::Memo;

/// The most cells of tables that are held at once.
const MOST_CELLS_HELD: f64 = 5e7;
/// Roughly the nanoseconds that a cell's draw takes, and its mean.
const DRAWING: f64 = 80.0;
const AVERAGING: f64 = 20.0;

#[derive(Clone, Copy)]
enum Source<'a> {
    Run(&'a Posterior),
    Fixed(&'a Network),
}

/// One weighted network.
#[derive(Clone)]
struct Member {
    weight: f64,
    /// Its place among the run's graphs.
    graph: u32,
    /// Members of the same model share this number.
    group: u32,
    /// The part of its weight that it holds for members that were thinned away.
    stand_in: f64,
    /// The number of each variable's table.
    families: Vec<u32>,
}

/// Weighted networks that answer questions together: a posterior, a part of it, or one fixed network.
#[derive(Clone)]
pub struct Ensemble<'a> {
    source: Source<'a>,
    pub(crate) variables: &'a [Variable],
    arities: Vec<usize>,
    priors: Vec<ParameterPrior>,
    members: Vec<Member>,
    sampling: Sampling,
    pub(crate) seed: u64,
    /// If time is short, answers rest on fewer networks and draws.
    pub(crate) deadline: Deadline,
    /// Pooled tables, whose posteriors are slow to compute.
    pooled: Arc<Memo<u32, Dirichlets>>,
}

impl Posterior {
    /// The networks to average over.
    pub fn ensemble(&self, selection: &Selection) -> Result<Ensemble<'_>> {
        let models: Option<Vec<&Ranked>> = match selection.average {
            Average::Posterior => None,
            Average::Window => Some(self.window(selection)?.models.iter().map(|model| model.ranked).collect()),
            Average::Best => Some(vec![&self.models[0]]),
        };
        Ensemble::of_run(self, &self.selected(selection)?, Sampling::of(self, models.as_deref()))
    }

    /// The posterior of one quantity, such as `P(y=yes | x=1)`, over the whole posterior.
    /// [`Ensemble::query`] has more choices, and prints tables.
    pub fn query(&self, query: &str) -> Result<Answer> {
        let mut answers = self.ensemble(&Selection::default())?.query(query, &QueryOptions::default())?;
        let several = || {
            Error::Query(format!(
                "'{query}' is a table of quantities; give each variable a state, or use Ensemble::query"
            ))
        };
        answers.pop().filter(|_| answers.is_empty()).ok_or_else(several)
    }
}

impl<'a> Model<'a> {
    /// This model's DAGs.
    pub fn ensemble(&self) -> Result<Ensemble<'a>> {
        Ensemble::of_run(self.posterior, &self.ranked.members, Sampling::of(self.posterior, Some(&[self.ranked])))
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
        let member = Member {
            weight: 1.0,
            graph: 0,
            stand_in: 0.0,
            group: 0,
            families: (0..self.variables.len() as u32).collect(),
        };
        Ensemble {
            source: Source::Fixed(self),
            variables: &self.variables,
            arities: arities(&self.variables),
            priors: Vec::new(),
            members: vec![member],
            sampling: Sampling::default(),
            deadline: Deadline::default(),
            seed: 1,
            pooled: Memo::new(0, 1).into(),
        }
    }
}

fn arities(variables: &[Variable]) -> Vec<usize> {
    variables.iter().map(|variable| variable.states.len()).collect()
}

impl<'a> Ensemble<'a> {
    fn of_run(posterior: &'a Posterior, graphs: &[(u32, f64)], sampling: Sampling) -> Result<Self> {
        let (variables, settings) = (&posterior.variables, &posterior.settings);
        let member = |&(graph, weight): &(u32, f64)| {
            let stored = &posterior.graphs[graph as usize];
            Member { weight, graph, stand_in: 0.0, group: stored.group, families: stored.families.clone() }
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
            sampling,
            deadline: Deadline::default(),
            pooled: Memo::new(1, 100).into(),
        })
    }

    /// Uses another seed for its random draws.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    #[must_use]
    pub(crate) fn until(self, deadline: Deadline) -> Self {
        Self { deadline, ..self }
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

    /// A table's prior counts; `None` if it is fixed or pooled.
    fn prior_counts(&self, family: u32) -> Result<Option<Vec<f64>>> {
        let Source::Run(posterior) = self.source else { return Ok(None) };
        let fitted = &posterior.families[family as usize];
        let prior = self.priors[fitted.prior].family(&self.arities, fitted.child, &fitted.parents);
        let cells = table_cells(self.variables, fitted.child, &fitted.parents)?;
        Ok((!prior.is_pooled)
            .then(|| Dirichlets::new(&prior, &Default::default(), self.arities[fitted.child], cells).counts))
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
            .map(|(index, weight)| Member { weight, stand_in: 1.0 - weights[index] / weight, ..members[index].clone() })
            .collect()
    }

    fn cells(&self, family: u32) -> f64 {
        let (child, parents) = self.family(family);
        parents.iter().chain([child]).map(|node| self.arities[node] as f64).product()
    }

    /// The mean number of cells in a member's tables.
    fn mean_cells(&self) -> f64 {
        let cells =
            |member: &Member| member.weight * member.families.iter().map(|&family| self.cells(family)).sum::<f64>();
        self.thinned(&self.members, 500).iter().map(cells).sum()
    }

    /// The most networks with drawn tables, up to `wanted`, for which there is memory and time. It may be 0.
    pub(crate) fn room_for(&self, wanted: usize) -> usize {
        let cells = self.mean_cells() + 10.0 * self.arities.len() as f64;
        wanted.min((MOST_CELLS_HELD.min(self.deadline.work_left() / 3.0 / DRAWING) / cells) as usize)
    }

    /// Refuses a `job` that needs this many networks with drawn tables, if they would not fit in memory.
    pub(crate) fn check_room(&self, networks: usize, job: &str) -> Result<()> {
        let cells = self.mean_cells();
        if cells * networks as f64 > MOST_CELLS_HELD {
            let largest =
                self.members[0].families.iter().copied().max_by(|&a, &b| self.cells(a).total_cmp(&self.cells(b)));
            return Err(Error::TooLarge(format!(
                "{job} needs {networks} draws of tables with {cells:.0} cells, and the limit is {MOST_CELLS_HELD} cells in all; give '{}' fewer parents or states",
                self.variables[largest.map_or(0, |family| self.family(family).0)].name
            )));
        }
        Ok(())
    }

    /// Exactly `count` equally weighted members, each with its own draw of every table.
    fn with_drawn_tables(&self, count: usize) -> Result<program::Networks> {
        use rayon::prelude::*;
        let (mut networks, draw) = (program::Networks::default(), self.drawer(count));
        for (member, tables) in (0..count).into_par_iter().map(draw).collect::<Result<Vec<_>>>()? {
            let first = networks.tables.len() as u32;
            networks.tables.extend(tables);
            networks.push(
                1.0 / count as f64,
                &self.graph(member),
                &self.arities,
                (first..networks.tables.len() as u32).collect(),
            );
        }
        Ok(networks)
    }

    /// Gives the member and the tables of each of `count` equally weighted draws, by its number.
    fn drawer<'s>(&'s self, count: usize) -> impl Fn(usize) -> Result<(&'s Member, Vec<Vec<f64>>)> + Sync + Send {
        let ends: Vec<f64> = self
            .members
            .iter()
            .scan(0.0, |sum, member| Some(std::mem::replace(sum, *sum + member.weight) + member.weight))
            .collect();
        move |index: usize| {
            let mut random = stream(self.seed, "tables", index as u64);
            let point = (index as f64 + rand::RngExt::random::<f64>(&mut random)) / count as f64;
            let member = &self.members[ends.partition_point(|&end| end < point).min(ends.len() - 1)];
            let mut table = |&family: &u32| {
                let Some(posterior) = self.dirichlets(family)? else { return self.mean_table(family) };
                let mut table = Vec::new();
                posterior.draw(&mut random, &mut table);
                Ok(table)
            };
            Ok((member, member.families.iter().map(&mut table).collect::<Result<Vec<_>>>()?))
        }
    }

    /// At most `most` members with their posterior-mean tables, each distinct table stored once.
    fn with_mean_tables(&self, most: usize) -> Result<program::Networks> {
        self.with_tables(most, |family| self.mean_table(family))
    }

    /// At most `most` of the members, and fewer if there is no memory or time for their distinct tables.
    fn within_room(&self, members: &[Member], mut most: usize) -> Vec<Member> {
        let room = MOST_CELLS_HELD.min(self.deadline.work_left() / 3.0 / AVERAGING);
        loop {
            let thinned = self.thinned(members, most);
            let families: rustc_hash::FxHashSet<u32> =
                thinned.iter().flat_map(|member| member.families.iter().copied()).collect();
            let cells = families.iter().map(|&family| self.cells(family)).sum::<f64>()
                + 20.0 * (thinned.len() * self.arities.len()) as f64;
            if cells <= room || thinned.len() == 1 {
                return thinned;
            }
            most = (0.9 * thinned.len() as f64 * room / cells).max(1.0) as usize;
        }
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
        for member in self.within_room(&members, most) {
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
