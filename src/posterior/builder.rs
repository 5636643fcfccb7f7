//! Gathers graphs into a posterior's tables, storing each distinct family and graph once.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::data::{Dataset, Rows};
use crate::family::{Counts, Fitted};
use crate::graph::{Family, NodeSet};
use crate::math::{BATCHES_PER_CHAIN, mix};
use crate::missing::{GapValues, Statistics};

/// One DAG with its counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Graph {
    /// Graphs of the same model share this number.
    pub group: u32,
    /// Each variable's family, by its place in [`Findings::families`].
    pub families: Vec<u32>,
}

/// A place in [`Findings::graphs`], with a weight.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draw {
    pub graph: u32,
    pub weight: f64,
}

/// A graph that has no weight: the best one with one more arc. It gives the size of an effect that no drawn graph has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spare {
    pub from: usize,
    pub to: usize,
    pub graph: u32,
}

/// Consecutive draws of one chain, as (graph, share).
pub(crate) type Batch = Vec<(u32, f32)>;

impl Draw {
    pub fn times(self, factor: f64) -> Self {
        Self { weight: self.weight * factor, ..self }
    }

    /// Adds up the weights of repeated graphs, and scales them to a total of 1.
    pub fn merged(draws: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut draws = Vec::from_iter(draws);
        draws.sort_by_key(|draw| draw.graph);
        let weight = |some: &[Self]| some.iter().map(|draw| draw.weight).sum::<f64>();
        let total = weight(&draws);
        draws.chunk_by(|a, b| a.graph == b.graph).map(|same| Self { weight: weight(same) / total, ..same[0] }).collect()
    }

    /// Gathers graphs, each given with the number of its batch.
    pub fn batches(mut graphs: Vec<(usize, u32)>) -> Vec<Batch> {
        graphs.sort_unstable();
        let mut batches =
            vec![Batch::new(); graphs.last().map_or(0, |&(last, _)| last + 1).next_multiple_of(BATCHES_PER_CHAIN)];
        for same in graphs.chunk_by(|a, b| a == b) {
            let (batch, graph) = same[0];
            batches[batch].push((graph, same.len() as f32));
        }
        batches
    }
}

/// Where a family's counts come from.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Counting {
    /// To be counted in one of the builder's tables.
    Table(usize),
    /// With the name of the completion, if regressions are fitted on one.
    Given(Counts, u64),
}

pub(crate) type Completions = BTreeMap<(usize, u64), GapValues>;

#[derive(Default)]
pub(crate) struct Builder {
    /// The table, or several completions of it; or none, if the families are fitted later.
    tables: Vec<Arc<Rows>>,
    /// In place of the one table, those of the children that were set in some of its rows.
    unset: Vec<(NodeSet, Arc<Rows>)>,
    families: FxHashMap<(Family, usize, Counting), u32>,
    graphs: FxHashMap<Graph, u32>,
    groups: FxHashMap<u64, u32>,
    /// By the number of their prior, and their name.
    pub completions: Completions,
}

fn number<K: std::hash::Hash + Eq>(numbers: &mut FxHashMap<K, u32>, key: K) -> u32 {
    let next = numbers.len() as u32;
    *numbers.entry(key).or_insert(next)
}

fn in_order<K>(numbers: FxHashMap<K, u32>) -> Vec<K> {
    let mut entries: Vec<(K, u32)> = numbers.into_iter().collect();
    entries.sort_unstable_by_key(|&(_, number)| number);
    entries.into_iter().map(|(key, _)| key).collect()
}

impl Builder {
    pub fn new(tables: Vec<Arc<Rows>>) -> Self {
        Self { tables, ..Self::default() }
    }

    pub fn of_table(data: &Dataset) -> Self {
        Self {
            unset: data.unset.iter().map(|(nodes, own)| (nodes.clone(), own.rows.clone())).collect(),
            ..Self::new(vec![data.rows.clone()])
        }
    }

    /// The parent sets of each graph so far, by its number.
    pub fn dags(&self) -> impl Fn(u32) -> Vec<NodeSet> + '_ {
        let (mut families, mut graphs) = (vec![None; self.families.len()], vec![None; self.graphs.len()]);
        self.families.iter().for_each(|(((_, parents), ..), &number)| families[number as usize] = Some(parents));
        self.graphs.iter().for_each(|(graph, &number)| graphs[number as usize] = Some(graph));
        move |number| {
            graphs[number as usize]
                .iter()
                .flat_map(|graph| &graph.families)
                .filter_map(|&family| families[family as usize].cloned())
                .collect()
        }
    }

    pub fn tables(&self) -> usize {
        self.tables.len().max(1)
    }

    /// Adds a DAG of the model named by `key`, to be counted in one of the tables.
    pub fn graph(&mut self, key: u64, dag: &[NodeSet], table: usize) -> u32 {
        let source =
            table.checked_rem(self.tables.len()).map_or_else(|| Counting::Given(Counts::default(), 0), Counting::Table);
        self.add(key, dag, 0, std::iter::repeat(source))
    }

    /// Adds a DAG whose counts are known.
    pub fn counted_graph(&mut self, key: u64, dag: &[NodeSet], prior: usize, counts: Vec<Counts>) -> u32 {
        self.add(key, dag, prior, counts.into_iter().map(|counts| Counting::Given(counts, 0)))
    }

    /// Keeps a completion, and returns its name.
    pub fn completion(&mut self, prior: usize, values: GapValues) -> u64 {
        let name = values.iter().fold(prior as u64, |name, value| mix(name) ^ value.to_bits()) >> 12 | 1;
        self.completions.insert((prior, name), values);
        name
    }

    /// Adds a DAG whose families are fitted later, each on the `completion` that is named for it.
    pub fn unfitted_graph(
        &mut self,
        key: u64,
        dag: &[NodeSet],
        prior: usize,
        completion: impl Fn(usize) -> u64,
    ) -> u32 {
        self.add(key, dag, prior, (0..dag.len()).map(|child| Counting::Given(Counts::default(), completion(child))))
    }

    /// Adds a DAG that was drawn with a completion.
    pub fn drawn_graph(&mut self, key: u64, dag: &[NodeSet], prior: usize, statistics: Statistics) -> u32 {
        match statistics {
            Statistics::Counts(counts) => self.counted_graph(key, dag, prior, counts),
            Statistics::Values(values) => {
                let name = self.completion(prior, values);
                self.unfitted_graph(key, dag, prior, |_| name)
            }
        }
    }

    /// Adds a DAG of another run, without its regressions.
    pub fn copied_graph(&mut self, key: u64, families: &[&Fitted]) -> u32 {
        let dag = Vec::from_iter(families.iter().map(|family| family.parents.clone()));
        self.add(
            key,
            &dag,
            families[0].prior,
            families.iter().map(|family| Counting::Given(family.counts.clone(), family.completion)),
        )
    }

    fn add(&mut self, key: u64, dag: &[NodeSet], prior: usize, sources: impl Iterator<Item = Counting>) -> u32 {
        let families = dag
            .iter()
            .cloned()
            .enumerate()
            .zip(sources)
            .map(|(family, source)| number(&mut self.families, (family, prior, source)))
            .collect();
        let graph = Graph { group: number(&mut self.groups, key), families };
        number(&mut self.graphs, graph)
    }

    pub fn finish(self) -> (Vec<Graph>, Vec<Fitted>) {
        let fit = |((child, parents), prior, source): (Family, usize, Counting)| {
            let (counts, completion) = match source {
                Counting::Table(table) => {
                    let own = self.unset.iter().find(|(nodes, _)| nodes.contains(child));
                    (Counts::of(own.map_or(&self.tables[table], |(_, rows)| rows), child, &parents), 0)
                }
                Counting::Given(counts, completion) => (counts, completion),
            };
            Fitted { child, parents, counts, prior, completion, regression: None }
        };
        (in_order(self.graphs), in_order(self.families).into_par_iter().map(fit).collect())
    }
}
