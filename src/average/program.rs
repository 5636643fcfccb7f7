//! Inference in many networks at once, compiled for one pattern of missing values.
//! Sampled networks share most of their families, so each distinct table lookup and each
//! distinct piece is computed once for a row, whatever the number of networks that have it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::dataset::MISSING;
use crate::graph::NodeSet;
use crate::math::{Random, Wide, mix, stream, thin};
use crate::network::{Piece, Plan, Splitter, Wiring, Work};

/// The particles for a piece that is too wide for exact inference.
const PARTICLES: usize = 20_000;

pub(super) struct Entry {
    pub weight: f64,
    pub wiring: Wiring,
    /// The place of each variable's table.
    pub tables: Vec<u32>,
    /// For each variable, a hash of the tables that involve it.
    blankets: Vec<u64>,
}

/// Weighted networks over one store of tables.
#[derive(Default)]
pub(super) struct Networks {
    pub entries: Vec<Entry>,
    pub tables: Vec<Vec<f64>>,
    /// For each table: a network that has it, its child, and the number of networks that have it.
    owners: Vec<(u32, u16, u32)>,
    /// The logs of the cells, for the tables that can tell networks apart or rule a row out.
    logs: Vec<Vec<f64>>,
    /// For each variable, its commonest table; and for each network, where it departs from those.
    usual: Vec<u32>,
    departures: Vec<Vec<(u32, u32)>>,
}

impl Networks {
    pub fn push(&mut self, weight: f64, graph: &[NodeSet], arities: &[usize], tables: Vec<u32>) {
        self.owners.resize(self.tables.len(), (0, 0, 0));
        for (child, &table) in tables.iter().enumerate() {
            self.owners[table as usize] = (self.entries.len() as u32, child as u16, self.owners[table as usize].2 + 1);
        }
        let wiring = Wiring::new(graph, arities);
        let blanket = |node: usize| {
            wiring.children[node]
                .iter()
                .chain([node])
                .fold(node as u64, |key, child| mix(key) ^ u64::from(tables[child]))
        };
        self.entries.push(Entry { weight, blankets: (0..graph.len()).map(blanket).collect(), wiring, tables });
    }

    /// At most `count` of the networks, at even steps through their weight.
    pub fn spaced(&self, count: usize, arities: &[usize]) -> Self {
        let (mut kept, weights) = (Self::default(), Vec::from_iter(self.entries.iter().map(|entry| entry.weight)));
        for (index, weight) in thin(&mut stream(0, "spaced", 0), &weights, count) {
            let (Entry { wiring, tables, .. }, first) = (&self.entries[index], kept.tables.len() as u32);
            let parents = |child: usize| wiring.axes(child)[1..].iter().map(|axis| usize::from(axis.node)).collect();
            kept.tables.extend(tables.iter().map(|&table| self.tables[table as usize].clone()));
            kept.push(
                weight,
                &Vec::from_iter((0..tables.len()).map(parents)),
                arities,
                (first..kept.tables.len() as u32).collect(),
            );
        }
        kept
    }

    /// Prepares for [`Program::log_likelihoods`]. Unless `in_full`, those leave out what all the networks share.
    pub fn with_logs(mut self, in_full: bool) -> Self {
        let matters =
            |table: &[f64], users: u32| in_full || (users as usize) < self.entries.len() || table.contains(&0.0);
        let logs = |(table, owner): (&Vec<f64>, &(u32, u16, u32))| {
            if matters(table, owner.2) {
                table
                    .iter()
                    .map(|cell| cell.max(f64::MIN_POSITIVE).ln() + if *cell == 0.0 { RULED_OUT } else { 0.0 })
                    .collect()
            } else {
                Vec::new()
            }
        };
        self.logs = self.tables.iter().zip(&self.owners).map(logs).collect();
        let commonest = |child: usize| {
            self.entries
                .iter()
                .map(|entry| entry.tables[child])
                .max_by_key(|&table| self.owners[table as usize].2)
                .unwrap_or(0)
        };
        self.usual = (0..self.entries[0].tables.len()).map(commonest).collect();
        self.departures = self
            .entries
            .iter()
            .map(|entry| {
                entry.tables.iter().copied().zip(self.usual.iter().copied()).filter(|pair| pair.0 != pair.1).collect()
            })
            .collect();
        self
    }
}

/// Stands in for ln 0, so that it can be subtracted again.
const RULED_OUT: f64 = -1e7;

/// A distinct piece, with a network that has it.
struct Part {
    entry: u32,
    piece: Piece,
    plan: Option<Arc<Plan>>,
    /// Its wanted variables, and where each one's marginal is kept.
    wanted: smallvec::SmallVec<[(u16, u32); 2]>,
}

#[derive(Default)]
pub(super) struct Program {
    /// The tables that the row shows in full.
    lookups: Vec<u32>,
    parts: Vec<Part>,
    /// Each network's parts, one network after another.
    uses: Vec<u32>,
    ends: Vec<u32>,
    marginal_cells: usize,
}

/// The results of running a program on a row.
#[derive(Default)]
pub(super) struct Results {
    work: Work,
    totals: Vec<Wide>,
    marginals: Vec<f64>,
    terms: Vec<f64>,
    /// Each network's weight; after [`Program::weigh`], given the row.
    pub weights: Vec<f64>,
    part_weights: Vec<f64>,
    /// A bound on the error from any piece that had to be sampled.
    pub error: f64,
}

impl Program {
    pub fn size(&self) -> usize {
        self.lookups.len() + self.uses.len() + 40 * self.parts.len()
    }

    /// Compiles for the rows that lack the same values as `row`, reusing this program's memory.
    pub fn compile(
        &mut self,
        networks: &Networks,
        row: &[u16],
        wanted: impl Fn(usize) -> bool,
        splitter: &mut Splitter,
    ) {
        let is_shown = |table: usize| {
            networks.entries[networks.owners[table].0 as usize].wiring.is_observed(networks.owners[table].1.into(), row)
        };
        self.lookups.clear();
        self.lookups.extend(
            (0..networks.logs.len())
                .filter(|&table| !networks.logs[table].is_empty() && is_shown(table))
                .map(|table| table as u32),
        );
        self.parts.clear();
        self.uses.clear();
        self.ends.clear();
        self.marginal_cells = 0;
        let missing: Vec<usize> = (0..row.len()).filter(|&node| row[node] == MISSING).collect();
        let sketch = Wiring::sketch(missing.iter().copied());
        let (mut places, mut piece) =
            (FxHashMap::with_capacity_and_hasher(2 * networks.entries.len(), Default::default()), Piece::default());
        for (index, Entry { wiring, tables, blankets, .. }) in networks.entries.iter().enumerate() {
            splitter.begin(row.len());
            for &node in &missing {
                // A gap with no missing neighbour is known by its blanket, without a walk through the graph.
                let lone_key = wiring.is_alone(node, sketch).then(|| blankets[node]);
                if let Some(&place) = lone_key.and_then(|key| places.get(&key)) {
                    self.uses.push(place);
                    continue;
                } else if !splitter.piece_around(wiring, row, &wanted, node, &mut piece) {
                    continue;
                }
                let key = piece
                    .families
                    .iter()
                    .fold(piece.key, |key, &child| key.wrapping_add(mix(tables[usize::from(child)].into())));
                let place = *places.entry(lone_key.unwrap_or(key)).or_insert(self.parts.len() as u32);
                self.uses.push(place);
                if place as usize == self.parts.len() {
                    let mut keep = |&node: &u16| {
                        self.marginal_cells += usize::from(wiring.axes(node.into())[0].arity);
                        (node, (self.marginal_cells - usize::from(wiring.axes(node.into())[0].arity)) as u32)
                    };
                    let wanted = piece.nodes.iter().filter(|&&node| wanted(node.into())).map(&mut keep).collect();
                    self.parts.push(Part {
                        entry: index as u32,
                        plan: splitter.plan(wiring, row, &piece).cloned(),
                        piece: piece.clone(),
                        wanted,
                    });
                }
            }
            self.ends.push(self.uses.len() as u32);
        }
    }

    fn uses(&self) -> impl Iterator<Item = &[u32]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.uses[std::mem::replace(start, end as usize)..end as usize]))
    }

    /// Computes every piece's total and its wanted marginals. `random` is asked for only if a piece must be sampled.
    pub fn run(&self, networks: &Networks, row: &[u16], random: impl Fn() -> Random, results: &mut Results) {
        let Results { work, totals, marginals, weights, error, .. } = results;
        totals.clear();
        marginals.clear();
        marginals.resize(self.marginal_cells, 0.0);
        weights.clear();
        weights.extend(networks.entries.iter().map(|entry| entry.weight));
        for Part { entry, piece, plan, wanted } in &self.parts {
            let Entry { wiring, tables, .. } = &networks.entries[*entry as usize];
            let table = |child: usize| networks.tables[tables[child] as usize].as_slice();
            let Some(plan) = plan else {
                let particles =
                    piece.particles(wiring, row, table, (PARTICLES / networks.entries.len()).max(500), &mut random());
                wanted
                    .iter()
                    .for_each(|&(node, at)| particles.add_marginal(node.into(), &mut marginals[at as usize..]));
                *error = error.max(particles.error());
                totals.push(particles.total);
                continue;
            };
            totals.push(piece.run(plan, &piece.offsets(wiring, row), table, work));
            if !wanted.is_empty() {
                plan.condition(work);
                wanted
                    .iter()
                    .for_each(|&(node, at)| plan.add_marginal(work, node.into(), 1.0, &mut marginals[at as usize..]));
            }
        }
    }

    /// After a run, replaces each network's weight by its log probability of the row.
    pub fn log_likelihoods(&self, networks: &Networks, row: &[u16], results: &mut Results) {
        let Results { totals, terms, weights, part_weights: logs, .. } = results;
        terms.clear();
        terms.resize(networks.tables.len(), 0.0);
        for table in self.lookups.iter().map(|&table| table as usize) {
            let (entry, child, _) = networks.owners[table];
            terms[table] = networks.logs[table][networks.entries[entry as usize].wiring.offset(child.into(), row)];
        }
        logs.clear();
        logs.extend(totals.iter().map(|total| if total.is_zero() { RULED_OUT } else { total.log() }));
        let usual: f64 = networks.usual.iter().map(|&table| terms[table as usize]).sum();
        for ((weight, departures), uses) in weights.iter_mut().zip(&networks.departures).zip(self.uses()) {
            let departed: f64 =
                departures.iter().map(|&(own, usual)| terms[own as usize] - terms[usual as usize]).sum();
            *weight = usual + departed + uses.iter().map(|&part| logs[part as usize]).sum::<f64>();
        }
    }

    /// After a run, reweighs the networks by the row's probability. Fails if that is zero in all of them.
    pub fn weigh(&self, networks: &Networks, row: &[u16], results: &mut Results) -> bool {
        self.log_likelihoods(networks, row, results);
        let weights = &mut results.weights;
        let largest = weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        weights
            .iter_mut()
            .zip(&networks.entries)
            .for_each(|(weight, entry)| *weight = entry.weight * (*weight - largest).exp());
        largest > RULED_OUT / 2.0
    }

    /// Adds the weighted average of each wanted variable's marginal to `sums`, from `start(variable)` on.
    pub fn average(&self, arities: &[usize], start: impl Fn(usize) -> usize, results: &mut Results, sums: &mut [f64]) {
        let Results { marginals, weights, part_weights, .. } = results;
        let total: f64 = weights.iter().sum();
        part_weights.clear();
        part_weights.resize(self.parts.len(), 0.0);
        self.uses()
            .zip(&*weights)
            .for_each(|(uses, weight)| uses.iter().for_each(|&part| part_weights[part as usize] += weight / total));
        for (part, weight) in self.parts.iter().zip(&*part_weights) {
            for (node, at) in part.wanted.iter().map(|&(node, at)| (usize::from(node), at as usize)) {
                sums[start(node)..]
                    .iter_mut()
                    .zip(&marginals[at..at + arities[node]])
                    .for_each(|(sum, cell)| *sum += weight * cell);
            }
        }
    }

    /// Each network's probability of one state, with the network's weight.
    pub fn by_network(&self, node: usize, state: usize, results: &Results) -> Vec<(f64, f64)> {
        let place = |uses: &[u32]| {
            uses.iter()
                .flat_map(|&part| &self.parts[part as usize].wanted)
                .find(|wanted| usize::from(wanted.0) == node)
                .map(|wanted| wanted.1 as usize)
        };
        self.uses()
            .zip(&results.weights)
            .filter_map(|(uses, &weight)| Some((results.marginals[place(uses)? + state], weight)))
            .collect()
    }
}
