//! Gathers graphs into a posterior's tables, storing each distinct family and graph once.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{BATCHES_PER_CHAIN, Batch, Fitted, Graph, Weighted};
use crate::counts::Counts;
use crate::dataset::Rows;
use crate::graph::{Family, NodeSet};

/// Where a family's counts come from.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Source {
    /// To be counted in one of the builder's tables.
    Table(usize),
    Given(Counts),
}

#[derive(Default)]
pub(crate) struct Builder {
    /// The table, or several completions of it.
    tables: Vec<Arc<Rows>>,
    families: FxHashMap<(Family, usize, Source), u32>,
    graphs: FxHashMap<Graph, u32>,
    groups: FxHashMap<u64, u32>,
}

fn number<K: std::hash::Hash + Eq>(numbers: &mut FxHashMap<K, u32>, key: K) -> u32 {
    let next = numbers.len() as u32;
    *numbers.entry(key).or_insert(next)
}

fn in_order<K>(numbers: FxHashMap<K, u32>) -> Vec<K> {
    let mut entries: Vec<(K, u32)> = numbers.into_iter().collect();
    entries.sort_unstable_by_key(|entry| entry.1);
    entries.into_iter().map(|entry| entry.0).collect()
}

impl Builder {
    pub fn new(tables: Vec<Arc<Rows>>) -> Self {
        Self { tables, ..Self::default() }
    }

    pub fn tables(&self) -> usize {
        self.tables.len()
    }

    /// Adds a DAG of the model named by `key`, to be counted in one of the tables.
    pub fn graph(&mut self, key: u64, dag: &[NodeSet], table: usize) -> u32 {
        self.add(key, dag, 0, std::iter::repeat(Source::Table(table % self.tables.len())))
    }

    /// Adds a DAG whose counts are known.
    pub fn counted_graph(&mut self, key: u64, dag: &[NodeSet], prior: usize, counts: Vec<Counts>) -> u32 {
        self.add(key, dag, prior, counts.into_iter().map(Source::Given))
    }

    fn add(&mut self, key: u64, dag: &[NodeSet], prior: usize, sources: impl Iterator<Item = Source>) -> u32 {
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

    /// Adds up the weights of repeated graphs, and scales them to a total of 1.
    pub fn merged(mut graphs: Weighted) -> Weighted {
        graphs.sort_by_key(|graph| graph.0);
        let total: f64 = graphs.iter().map(|graph| graph.1).sum();
        graphs
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| (same[0].0, same.iter().map(|graph| graph.1).sum::<f64>() / total))
            .collect()
    }

    /// Gathers (batch, graph, weight) into batches.
    pub fn batches(mut draws: Vec<(usize, u32, f64)>) -> Vec<Batch> {
        draws.sort_by_key(|&(batch, graph, _)| (batch, graph));
        let mut batches =
            vec![Batch::new(); draws.last().map_or(0, |last| last.0 + 1).next_multiple_of(BATCHES_PER_CHAIN)];
        for same in draws.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            batches[same[0].0].push((same[0].1, same.iter().map(|draw| draw.2).sum::<f64>() as f32));
        }
        batches
    }

    pub fn finish(self) -> (Vec<Graph>, Vec<Fitted>) {
        let fit = |((child, parents), prior, source): (Family, usize, Source)| {
            let counts = match source {
                Source::Table(table) => Counts::of(&self.tables[table], child, &parents),
                Source::Given(counts) => counts,
            };
            Fitted { child, parents, counts, prior }
        };
        (in_order(self.graphs), in_order(self.families).into_par_iter().map(fit).collect())
    }
}
