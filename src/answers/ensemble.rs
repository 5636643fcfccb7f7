//! Weighted networks that answer questions together.

use std::sync::Arc;

use super::answer::{Answer, QueryOptions};
use super::batch_plan::Networks;
use super::component::Share;
use super::sampling_error::Sampling;
use crate::data::{Variable, arities, table_cells};
use crate::error::Result;
use crate::family::{FamilyPosterior, Memo, Schema};
use crate::graph::NodeSet;
use crate::inference::Network;
use crate::math::{Random, running_sums, stream, thin};
use crate::monitor::Deadline;
use crate::posterior::{Average, Draw, Graph, Model, Posterior, Ranked, Saved, Selection};
use crate::spec::Form;

/// The most cells of tables that are held at once.
const MOST_CELLS_HELD: f64 = 5e7;
/// Roughly the nanoseconds that a cell's draw takes, and its mean.
const DRAWING: f64 = 80.0;
const AVERAGING: f64 = 20.0;

/// A regression with more cells than this is not written out as a table.
const MOST_EXPANDED_CELLS: f64 = 2000.0;

#[derive(Clone)]
pub(super) enum Origin {
    Run(Posterior),
    Fixed(Arc<Network>, Arc<Schema>),
}

impl Origin {
    pub fn schema(&self) -> &Schema {
        match self {
            Self::Run(run) => &run.schema,
            Self::Fixed(_, schema) => schema,
        }
    }

    pub fn variables(&self) -> &[Variable] {
        &self.schema().variables
    }
}

/// One weighted network.
#[derive(Clone)]
pub(super) struct Member {
    pub(super) weight: f64,
    /// Its place among the run's graphs.
    pub(super) graph: u32,
    /// Members of the same model share this number.
    pub(super) group: u32,
    /// The part of its weight that it holds for members that were thinned away.
    pub(super) stand_in: f64,
    /// The number of each variable's table.
    pub(super) families: Vec<u32>,
}

impl Member {
    pub(super) fn share(&self) -> Share {
        Share { graph: self.graph, group: self.group, weight: self.weight, stand_in: self.stand_in }
    }
}

/// Weighted networks that answer questions together: a posterior, a part of it, or one fixed network.
#[derive(Clone)]
pub struct Ensemble {
    pub(super) origin: Origin,

    pub(super) arities: Vec<usize>,

    pub(super) members: Vec<Member>,
    pub(super) sampling: Sampling,
    pub(crate) seed: u64,
    /// If time is short, answers rest on fewer networks and draws.
    pub(crate) deadline: Deadline,
    /// The families whose posteriors are slow to compute.
    slow: Arc<Memo<u32, FamilyPosterior>>,
}

impl Posterior {
    /// The networks to average over.
    pub fn ensemble(&self, selection: &Selection) -> Result<Ensemble> {
        let window = (selection.average == Average::Window).then(|| self.window(selection)).transpose()?;
        let models: Option<Vec<&Ranked>> =
            window.as_ref().map(|window| window.models.iter().map(Model::ranked).collect());
        let models = models.or((selection.average == Average::Best).then(|| vec![&self.models[0]]));
        let mut ensemble = Ensemble::of_run(self, &self.selected(selection)?, Sampling::of(self, models.as_deref()));
        let is_thinned = |member: &&mut Member| models.is_none() && member.weight < 1.001 * self.thinned_weight;
        ensemble.members.iter_mut().filter(is_thinned).for_each(|member| member.stand_in = 1.0);
        Ok(ensemble)
    }

    /// The posterior of one quantity, such as `P(y=yes | x=1)`, over the whole posterior.
    /// [`Ensemble::query`] has more choices, and prints tables.
    pub fn query(&self, query: &str) -> Result<Answer> {
        let mut answers = self.ensemble(&Selection::default())?.query(query, &QueryOptions::default())?;
        let several =
            || fault!(Query, "'{query}' is a table of quantities; give each variable a state, or use Ensemble::query");
        answers.pop().filter(|_| answers.is_empty()).ok_or_else(several)
    }
}

impl Model {
    /// This model's DAGs.
    pub fn ensemble(&self) -> Result<Ensemble> {
        Ok(Ensemble::of_run(
            &self.posterior,
            &self.ranked().members,
            Sampling::of(&self.posterior, Some(&[self.ranked()])),
        ))
    }

    /// Its best DAG, with the posterior means of the tables. Regressions are written out as tables, over bins.
    pub fn network(&self) -> Result<Network> {
        let (ensemble, dag) = (self.ensemble()?, self.best_dag());
        // With missing cells, one DAG appears with many completions.
        let mut same: Vec<_> = self
            .ranked()
            .members
            .iter()
            .copied()
            .filter(|member| self.posterior.parents(member.graph) == dag)
            .collect();
        same.extend(same.is_empty().then_some(Draw { graph: self.ranked().best, weight: 1.0 }));
        let mut tables = vec![Vec::new(); dag.len()];
        for Draw { graph, weight } in Draw::merged(same) {
            for (sums, &family) in tables.iter_mut().zip(&self.posterior.graphs[graph as usize].families) {
                let mean = ensemble.mean_table(family)?;
                sums.resize(mean.len(), 0.0);
                sums.iter_mut().zip(mean).for_each(|(sum, mean)| *sum += mean * weight);
            }
        }
        Network::new(self.posterior.variables.iter().map(Variable::in_bins).collect(), dag, tables)
    }
}

impl Network {
    /// This network alone, with its tables fixed.
    pub fn ensemble(&self) -> Ensemble {
        let member = Member {
            weight: 1.0,
            graph: 0,
            stand_in: 0.0,
            group: 0,
            families: (0..self.variables.len() as u32).collect(),
        };
        Ensemble::new(
            Origin::Fixed(self.clone().into(), Schema::new(&self.variables, &[]).into()),
            vec![member],
            Sampling::default(),
            1,
        )
    }
}

impl Saved {
    /// The networks to average over.
    pub fn ensemble(&self, selection: &Selection) -> Result<Ensemble> {
        match self {
            Self::Run(run) => run.posterior.ensemble(selection),
            Self::Network(network) => Ok(network.ensemble()),
        }
    }
}

impl Ensemble {
    fn new(origin: Origin, members: Vec<Member>, sampling: Sampling, seed: u64) -> Self {
        let (arities, deadline) = (arities(origin.variables()), Deadline::default());
        Self { origin, arities, members, sampling, seed, deadline, slow: Memo::new(2, 100).into() }
    }

    pub(super) fn of_run(run: &Posterior, draws: &[Draw], sampling: Sampling) -> Self {
        let member = |&Draw { graph, weight }: &Draw| {
            let Graph { group, families } = run.graphs[graph as usize].clone();
            Member { weight, graph, stand_in: 0.0, group, families }
        };
        Self::new(Origin::Run(run.clone()), draws.iter().map(member).collect(), sampling, run.settings.seed)
    }

    pub(crate) fn variables(&self) -> &[Variable] {
        self.origin.variables()
    }

    pub(crate) fn schema(&self) -> &Schema {
        self.origin.schema()
    }

    pub(crate) fn has_regressions(&self) -> bool {
        !self.schema().encodings.is_empty()
    }

    /// Whether its families cannot all be written out as tables.
    pub(crate) fn needs_sampling(&self) -> bool {
        let is_large = |run: &Posterior| {
            (0..)
                .zip(&run.families)
                .any(|(number, family)| family.regression.is_some() && self.cells(number) > MOST_EXPANDED_CELLS)
        };
        self.variables().iter().any(|variable| variable.whole) || self.run().is_some_and(is_large)
    }

    /// The same models, with their DAGs weighed as `do()` needs them.
    pub(super) fn directed(&self) -> Self {
        let Some(run) = self.run().filter(|run| !run.directions.is_empty()) else { return self.clone() };
        // Each model's weight, and the part of it that stands in for others.
        let mut weights = std::collections::BTreeMap::<u32, (f64, f64)>::new();
        for &Member { group, weight, stand_in, .. } in &self.members {
            let sums = weights.entry(group).or_default();
            *sums = (sums.0 + weight, sums.1 + weight * stand_in);
        }
        let draws = weights.iter().flat_map(|(&group, &(weight, _))| {
            run.directions[group as usize].iter().map(move |draw| draw.times(weight))
        });
        let mut members = Self::of_run(run, &Vec::from_iter(draws), Sampling::default()).members;
        for member in &mut members {
            let (weight, standing_in) = weights[&member.group];
            member.stand_in = standing_in / weight.max(f64::MIN_POSITIVE);
        }
        Self { members, ..self.clone() }
    }

    pub(super) fn run(&self) -> Option<&Posterior> {
        if let Origin::Run(run) = &self.origin { Some(run) } else { None }
    }

    /// Whether some variable's families have this form in some model.
    pub(super) fn has(&self, form: Form) -> bool {
        self.run().is_some_and(|run| run.spec.priors.iter().any(|prior| prior.has(form)))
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

    pub(super) fn family(&self, family: u32) -> (usize, &NodeSet) {
        match &self.origin {
            Origin::Run(posterior) => {
                (posterior.families[family as usize].child, &posterior.families[family as usize].parents)
            }
            Origin::Fixed(network, _) => (family as usize, &network.graph[family as usize]),
        }
    }

    pub(super) fn graph(&self, member: &Member) -> Vec<NodeSet> {
        member.families.iter().map(|&family| self.family(family).1.clone()).collect()
    }

    pub(super) fn posterior(&self, family: u32) -> Result<FamilyPosterior> {
        let run = match &self.origin {
            Origin::Run(run) => run,
            Origin::Fixed(network, _) => return Ok(FamilyPosterior::Fixed(network.values(family as usize).to_vec())),
        };
        if let Some(known) = self.slow.known(&family) {
            return Ok(known);
        }
        let posterior = run.families[family as usize].posterior(&run.spec, &run.schema)?;
        Ok(if posterior.dirichlets().is_some() { posterior } else { self.slow.get(&family, || posterior) })
    }

    pub(super) fn mean_table(&self, family: u32) -> Result<Vec<f64>> {
        self.posterior(family)?.mean()
    }

    /// Whether equivalent DAGs have the same posterior over distributions: BDeu with no expert's prior.
    pub(super) fn is_hyper_dirichlet(&self) -> bool {
        self.run().is_some_and(|run| run.spec.priors[0].is_score_equivalent() && run.collection.targets.is_empty())
            && !self.has_regressions()
            && !self.has(Form::Expert)
            && !self.has(Form::Pooled)
    }

    /// At most `most` of the members, weighted to stand for all.
    pub(super) fn thinned(&self, members: &[Member], most: usize) -> Vec<Member> {
        let weights: Vec<f64> = members.iter().map(|member| member.weight).collect();
        thin(&mut stream(self.seed, "thin", 0), &weights, most)
            .into_iter()
            .map(|(index, weight)| Member {
                weight,
                stand_in: 1.0 - (1.0 - members[index].stand_in) * weights[index] / weight,
                ..members[index].clone()
            })
            .collect()
    }

    pub(super) fn cells(&self, family: u32) -> f64 {
        let (child, parents) = self.family(family);
        parents.iter().chain([child]).map(|node| self.arities[node] as f64).product()
    }

    /// Roughly the numbers in one draw of a family.
    pub(super) fn held_cells(&self, family: u32) -> f64 {
        let regression = self.run().and_then(|run| run.families[family as usize].regression.as_ref());
        20.0 + regression.map_or(1.0, |own| own.table_weight) * self.cells(family).min(1e18)
    }

    /// The mean number of cells in a member's tables.
    pub(super) fn mean_cells(&self) -> f64 {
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
            bail!(
                TooLarge,
                "{job} needs {networks} draws of tables with {cells:.0} cells, and the limit is {MOST_CELLS_HELD} cells in all; give '{}' fewer parents or states",
                self.variables()[largest.map_or(0, |family| self.family(family).0)].name
            );
        }
        Ok(())
    }

    /// Exactly `count` equally weighted members, each with its own draw of every table.
    pub(super) fn with_drawn_tables(&self, count: usize) -> Result<Networks> {
        use rayon::prelude::*;
        let (mut networks, draw) = (Networks::default(), self.drawer(count));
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

    /// Gives the member of each of `count` equally weighted draws, by its number, and the draw's random stream.
    pub(super) fn picker<'s>(&'s self, count: usize) -> impl Fn(usize) -> (&'s Member, Random) + Sync + Send {
        let ends = running_sums(self.members.iter().map(|member| member.weight));
        move |index: usize| {
            let mut random = stream(self.seed, "tables", index as u64);
            let point = (index as f64 + rand::RngExt::random::<f64>(&mut random)) / count as f64;
            (&self.members[ends.partition_point(|&end| end < point).min(ends.len() - 1)], random)
        }
    }

    /// The same, with the draw's tables.
    pub(super) fn drawer<'s>(
        &'s self,
        count: usize,
    ) -> impl Fn(usize) -> Result<(&'s Member, Vec<Vec<f64>>)> + Sync + Send {
        let pick = self.picker(count);
        move |index: usize| {
            let (member, mut random) = pick(index);
            let mut table = |&family: &u32| {
                let (posterior, (child, parents)) = (self.posterior(family)?, self.family(family));
                let mut table = vec![0.0; table_cells(self.variables(), child, parents)?];
                posterior.draw_rows((0..table.len()).step_by(self.arities[child]), &mut random, &mut table);
                Ok(table)
            };
            Ok((member, member.families.iter().map(&mut table).collect::<Result<Vec<_>>>()?))
        }
    }

    /// At most `most` members with their posterior-mean tables, each distinct table stored once.
    pub(super) fn with_mean_tables(&self, most: usize) -> Result<Networks> {
        self.with_tables(most, |family| self.mean_table(family))
    }

    /// At most `most` of the members, and fewer if there is no memory or time for their distinct tables.
    pub(super) fn within_room(&self, members: &[Member], mut most: usize) -> Vec<Member> {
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

    pub(super) fn with_tables(&self, most: usize, table: impl Fn(u32) -> Result<Vec<f64>>) -> Result<Networks> {
        let mut members = self.members.clone();
        members.sort_by_key(|member| member.group);
        if self.is_hyper_dirichlet() && self.run().is_some_and(|run| run.is_complete()) {
            // Equivalent DAGs then predict alike, so one speaks for its class.
            members.dedup_by(|later, kept| {
                kept.weight += if later.group == kept.group { later.weight } else { 0.0 };
                later.group == kept.group
            });
        }
        let (mut networks, mut places) = (Networks::default(), rustc_hash::FxHashMap::default());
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
