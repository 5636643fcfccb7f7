//! Inference in many networks at once, compiled for one pattern of missing values.
//! Sampled networks share most of their families, so each distinct table lookup and each
//! distinct piece is computed once for a row, whatever the number of networks that have it.

use rustc_hash::FxHashMap;

use crate::data::MISSING;
use crate::graph::NodeSet;
use crate::inference::{FactorGraph, Piece, Splitter, Work};
use crate::math::{Wide, mix, stream, thin};

/// The particles for a piece that is too wide for exact inference.
const PARTICLES: usize = 20_000;

pub(super) struct Entry {
    pub weight: f64,
    pub factors: FactorGraph,
    /// The place of each variable's table.
    pub tables: Vec<u32>,
    /// For each variable, a hash of the tables that involve it.
    blankets: Vec<u64>,
}

/// A network that has a table, the table's child, and the number of networks that have it.
#[derive(Clone, Copy, Default)]
struct Owner {
    entry: u32,
    child: u16,
    users: u32,
}

/// Weighted networks over one store of tables.
#[derive(Default)]
pub(super) struct Networks {
    pub entries: Vec<Entry>,
    pub tables: Vec<Vec<f64>>,
    owners: Vec<Owner>,
    /// The logs of the cells, for the tables that can tell networks apart or rule a row out.
    logs: Vec<Vec<f64>>,
    /// For each variable, its commonest table; and for each network, where it departs from those.
    usual: Vec<u32>,
    departures: Vec<Vec<(u32, u32)>>,
}

impl Networks {
    pub fn push(&mut self, weight: f64, graph: &[NodeSet], arities: &[usize], tables: Vec<u32>) {
        self.owners.resize(self.tables.len(), Owner::default());
        for (child, &table) in tables.iter().enumerate() {
            let owner = &mut self.owners[table as usize];
            *owner = Owner { entry: self.entries.len() as u32, child: child as u16, users: owner.users + 1 };
        }
        let factors = FactorGraph::new(graph, arities);
        let blanket = |node: usize| {
            let children = factors.children[node].iter().chain([node]);
            children.fold(node as u64, |key, child| mix(key) ^ u64::from(tables[child]))
        };
        self.entries.push(Entry { weight, blankets: (0..graph.len()).map(blanket).collect(), factors, tables });
    }

    /// At most `count` of the networks, at even steps through their weight.
    pub fn spaced(&self, count: usize, arities: &[usize]) -> Self {
        let (mut kept, weights) = (Self::default(), Vec::from_iter(self.entries.iter().map(|entry| entry.weight)));
        for (index, weight) in thin(&mut stream(0, "spaced", 0), &weights, count) {
            let (Entry { factors, tables, .. }, first) = (&self.entries[index], kept.tables.len() as u32);
            let parents = |child: usize| factors.axes(child)[1..].iter().map(|axis| usize::from(axis.node)).collect();
            kept.tables.extend(tables.iter().map(|&table| self.tables[table as usize].clone()));
            let graph = Vec::from_iter((0..tables.len()).map(parents));
            kept.push(weight, &graph, arities, (first..kept.tables.len() as u32).collect());
        }
        kept
    }

    /// Prepares for [`BatchPlan::log_likelihoods`]. Unless `in_full`, those leave out what all the networks share.
    pub fn with_logs(mut self, in_full: bool) -> Self {
        let logs = |(table, owner): (&Vec<f64>, &Owner)| {
            let matters = in_full || (owner.users as usize) < self.entries.len() || table.contains(&0.0);
            if matters { table.iter().map(|cell| cell.ln()).collect() } else { Vec::new() }
        };
        self.logs = self.tables.iter().zip(&self.owners).map(logs).collect();
        let commonest = |child: usize| {
            let tables = self.entries.iter().map(|entry| entry.tables[child]);
            tables.max_by_key(|&table| self.owners[table as usize].users).unwrap_or(0)
        };
        self.usual = (0..self.entries[0].tables.len()).map(commonest).collect();
        let departures = |entry: &Entry| {
            let pairs = entry.tables.iter().copied().zip(self.usual.iter().copied());
            pairs.filter(|(own, usual)| own != usual).collect()
        };
        self.departures = self.entries.iter().map(departures).collect();
        self
    }
}

/// A distinct piece, with a network that has it.
struct Part {
    entry: u32,
    piece: Piece,
    /// Its wanted variables, and where each one's marginal is kept.
    wanted: smallvec::SmallVec<[(u16, u32); 2]>,
}

#[derive(Default)]
pub(super) struct BatchPlan {
    /// The tables that the row shows in full.
    lookups: Vec<u32>,
    parts: Vec<Part>,
    /// Each network's parts, one network after another.
    uses: Vec<u32>,
    ends: Vec<u32>,
    marginal_cells: usize,
}

/// The results of running a plan on a row.
#[derive(Default)]
pub(super) struct Results {
    work: Work,
    totals: Vec<Wide>,
    marginals: Vec<f64>,
    terms: Vec<f64>,
    /// Each network's weight; after [`BatchPlan::weigh`], given the row.
    pub weights: Vec<f64>,
    part_weights: Vec<f64>,
    /// A bound on the error from any piece that had to be sampled.
    pub error: f64,
}

impl BatchPlan {
    pub fn size(&self) -> usize {
        self.lookups.len() + self.uses.len() + 40 * self.parts.len()
    }

    /// Compiles for the rows that lack the same values as `row`, reusing this plan's memory.
    pub fn compile(
        &mut self,
        networks: &Networks,
        row: &[u16],
        wanted: impl Fn(usize) -> bool,
        splitter: &mut Splitter,
    ) {
        let is_shown = |table: usize| {
            let Owner { entry, child, .. } = networks.owners[table];
            networks.entries[entry as usize].factors.is_observed(child.into(), row)
        };
        let shown = (0..networks.logs.len()).filter(|&table| !networks.logs[table].is_empty() && is_shown(table));
        self.lookups.clear();
        self.lookups.extend(shown.map(|table| table as u32));
        self.parts.clear();
        self.uses.clear();
        self.ends.clear();
        self.marginal_cells = 0;
        let missing: Vec<usize> = (0..row.len()).filter(|&node| row[node] == MISSING).collect();
        let sketch = FactorGraph::sketch(missing.iter().copied());
        let mut places = FxHashMap::with_capacity_and_hasher(2 * networks.entries.len(), Default::default());
        let mut piece = Piece::default();
        for (index, Entry { factors, tables, blankets, .. }) in networks.entries.iter().enumerate() {
            splitter.begin(row.len());
            for &node in &missing {
                // A gap with no missing neighbour is known by its blanket, without a walk through the graph.
                let lone_key = factors.is_alone(node, sketch).then(|| blankets[node]);
                if let Some(&place) = lone_key.and_then(|key| places.get(&key)) {
                    self.uses.push(place);
                    continue;
                } else if !splitter.piece_around(factors, row, &wanted, node, &mut piece) {
                    continue;
                }
                let hashes = piece.families.iter().map(|&child| mix(tables[usize::from(child)].into()));
                let key = hashes.fold(piece.key, u64::wrapping_add);
                let place = *places.entry(lone_key.unwrap_or(key)).or_insert(self.parts.len() as u32);
                self.uses.push(place);
                if place as usize == self.parts.len() {
                    let keep = |&node: &u16| {
                        let start = self.marginal_cells;
                        self.marginal_cells += usize::from(factors.axes(node.into())[0].arity);
                        (node, start as u32)
                    };
                    let wanted = piece.nodes.iter().filter(|&&node| wanted(node.into())).map(keep).collect();
                    let part = self.parts.push_mut(Part { entry: index as u32, piece: piece.clone(), wanted });
                    splitter.compile(factors, row, &mut part.piece);
                }
            }
            self.ends.push(self.uses.len() as u32);
        }
    }

    fn uses(&self) -> impl Iterator<Item = &[u32]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.uses[std::mem::replace(start, end as usize)..end as usize]))
    }

    /// Computes every piece's total and its wanted marginals. The `seed` is asked for only if a piece must be sampled.
    pub fn run(&self, networks: &Networks, row: &[u16], seed: impl Fn() -> u64, results: &mut Results) {
        let Results { work, totals, marginals, weights, error, .. } = results;
        totals.clear();
        marginals.clear();
        marginals.resize(self.marginal_cells, 0.0);
        weights.clear();
        weights.extend(networks.entries.iter().map(|entry| entry.weight));
        for Part { entry, piece, wanted } in &self.parts {
            let Entry { factors, tables, .. } = &networks.entries[*entry as usize];
            let table = |child: usize| networks.tables[tables[child] as usize].as_slice();
            let sampling = || ((PARTICLES / networks.entries.len()).max(500), seed());
            let solution = piece.solve((factors, row, &piece.offsets(factors, row)), table, work, sampling);
            totals.push(solution.total);
            *error = error.max(solution.error());
            if !wanted.is_empty() {
                solution.add_marginals(wanted.iter().map(|&(node, at)| (node.into(), at as usize)), marginals);
            }
        }
    }

    /// After a run, replaces each network's weight by its log probability of the row.
    pub fn log_likelihoods(&self, networks: &Networks, row: &[u16], results: &mut Results) {
        let Results { totals, terms, weights, part_weights: logs, .. } = results;
        terms.clear();
        terms.resize(networks.tables.len(), 0.0);
        for table in self.lookups.iter().map(|&table| table as usize) {
            let Owner { entry, child, .. } = networks.owners[table];
            terms[table] = networks.logs[table][networks.entries[entry as usize].factors.offset(child.into(), row)];
        }
        logs.clear();
        logs.extend(totals.iter().map(|total| total.log()));
        let term = |table: u32| terms[table as usize];
        let usual: f64 = networks.usual.iter().copied().map(term).sum();
        for (index, (weight, uses)) in weights.iter_mut().zip(self.uses()).enumerate() {
            let departed = networks.departures[index].iter().map(|&(own, usual)| term(own) - term(usual));
            // Where the usual tables rule the row out, their terms cannot be subtracted again.
            let own = networks.entries[index].tables.iter().copied().map(term);
            let shown = if usual.is_finite() { usual + departed.sum::<f64>() } else { own.sum() };
            *weight = shown + uses.iter().map(|&part| logs[part as usize]).sum::<f64>();
        }
    }

    /// After a run, reweighs the networks by the row's probability. Fails if that is zero in all of them.
    pub fn weigh(&self, networks: &Networks, row: &[u16], results: &mut Results) -> bool {
        self.log_likelihoods(networks, row, results);
        let weights = &mut results.weights;
        let largest = weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let pairs = weights.iter_mut().zip(&networks.entries);
        pairs.for_each(|(weight, entry)| *weight = entry.weight * (*weight - largest).exp());
        largest.is_finite()
    }

    /// Adds the weighted average of each wanted variable's marginal to `sums`, from `start(variable)` on.
    pub fn average(&self, arities: &[usize], start: impl Fn(usize) -> usize, results: &mut Results, sums: &mut [f64]) {
        let Results { marginals, weights, part_weights, .. } = results;
        let total: f64 = weights.iter().sum();
        part_weights.clear();
        part_weights.resize(self.parts.len(), 0.0);
        for (uses, weight) in self.uses().zip(&*weights) {
            uses.iter().for_each(|&part| part_weights[part as usize] += weight / total);
        }
        for (part, weight) in self.parts.iter().zip(&*part_weights) {
            for (node, at) in part.wanted.iter().map(|&(node, at)| (usize::from(node), at as usize)) {
                let marginal = &marginals[at..at + arities[node]];
                sums[start(node)..].iter_mut().zip(marginal).for_each(|(sum, cell)| *sum += weight * cell);
            }
        }
    }

    /// Each network's probability of one state, with the network's weight.
    pub fn by_network(&self, node: usize, state: usize, results: &Results) -> Vec<(f64, f64)> {
        let place = |uses: &[u32]| {
            let mut wanted = uses.iter().flat_map(|&part| &self.parts[part as usize].wanted);
            wanted.find_map(|&(own, at)| (usize::from(own) == node).then_some(at as usize))
        };
        let networks = self.uses().zip(&results.weights);
        networks.filter_map(|(uses, &weight)| Some((results.marginals[place(uses)? + state], weight))).collect()
    }
}
