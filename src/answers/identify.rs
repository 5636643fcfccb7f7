//! Whether the observable variables can identify a model's parameters, and a quantity.
//!
//! At generic tables, the gradients of the rows' log probabilities span the directions that
//! data can inform. A quantity that moves along any other direction rests on the prior.

use std::collections::BTreeSet;

use rand::RngExt;

use super::ensemble::Ensemble;
use super::query_plan::{QueryPlan, mutilated};
use crate::data::MISSING;
use crate::error::Result;
use crate::inference::{Eliminator, FactorGraph, Solution, Splitter};
use crate::math::{Random, dot, normalise, stream};
use crate::posterior::{Draw, Model};
use crate::spec::Query;

/// Larger models are not checked.
const MOST_CELLS: usize = 1200;

/// A model with latent variables that has more parameters than the data can inform.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unidentified {
    /// The free parameters of its tables.
    pub parameters: usize,
    /// How many combinations of them the observed variables determine.
    pub degrees_of_freedom: usize,
    /// For each query asked about, whether its answer rests partly on the prior however many rows there are.
    pub affects: Vec<bool>,
}

/// Removes the part of `vector` that an orthonormal basis spans, and returns the length of the rest.
fn project_out(vector: &mut [f64], basis: &[Vec<f64>]) -> f64 {
    for direction in basis.iter().chain(basis) {
        let along = dot(vector, direction);
        vector.iter_mut().zip(direction).for_each(|(value, direction)| *value -= along * direction);
    }
    dot(vector, vector).sqrt()
}

/// Multiplies each cell by a factor, and renormalises the rows.
fn tilted(tables: &[Vec<f64>], arities: &[usize], mut factor: impl FnMut() -> f64) -> Vec<Vec<f64>> {
    let mut tables = tables.to_vec();
    for row in tables.iter_mut().zip(arities).flat_map(|(table, &states)| table.chunks_exact_mut(states)) {
        row.iter_mut().for_each(|cell| *cell *= factor());
        normalise(row);
    }
    tables
}

/// A model's graph with generic tables.
struct Generic<'a> {
    factors: FactorGraph,
    tables: &'a [Vec<f64>],
    arities: &'a [usize],
}

impl Generic<'_> {
    /// The gradient of a row's log probability with respect to the cells' logs; `None` if it is too wide.
    fn gradient(&self, row: &[u16], eliminator: &mut Eliminator) -> Option<Vec<f64>> {
        let Self { factors, tables, arities } = self;
        let mut counts: Vec<Vec<f64>> = tables.iter().map(|table| vec![0.0; table.len()]).collect();
        let shown = (0..row.len()).filter(|&child| factors.is_observed(child, row));
        shown.for_each(|child| counts[child][factors.offset(child, row)] = 1.0);
        let mut random = stream(0, "identify", 1);
        let read = |solution: Solution, _: &mut Random| {
            let offsets = solution.piece.offsets(factors, row);
            solution.for_each_cell(&offsets, |child, cell, share| counts[child][cell] += share);
        };
        eliminator.solve_pieces((factors, row), |_| true, |child| &tables[child], &mut random, read);
        let mut gradient = Vec::new();
        for ((counts, table), &states) in counts.iter().zip(*tables).zip(*arities) {
            for (counts, cells) in counts.chunks_exact(states).zip(table.chunks_exact(states)) {
                let total: f64 = counts.iter().sum();
                gradient.extend(counts.iter().zip(cells).map(|(count, cell)| count - cell * total));
            }
        }
        (eliminator.error == 0.0).then_some(gradient)
    }

    /// An orthonormal basis of the directions that rows inform, with the `hidden` variables unseen.
    fn informed(&self, hidden: impl Fn(usize) -> bool, random: &mut Random) -> Option<Vec<Vec<f64>>> {
        let cells: usize = self.tables.iter().map(Vec::len).sum();
        let (mut rows, mut basis, mut eliminator, mut idle) = (BTreeSet::new(), Vec::new(), Eliminator::default(), 0);
        for _ in 0..200 * cells {
            let mut row = vec![MISSING; self.tables.len()];
            self.factors.fill_forwards(&self.factors.order, |child| &self.tables[child], &mut row, random);
            (0..row.len()).filter(|&node| hidden(node)).for_each(|node| row[node] = MISSING);
            if rows.insert(row.clone()) {
                let mut direction = self.gradient(&row, &mut eliminator)?;
                let length = project_out(&mut direction, &basis);
                idle = if length > 1e-7 { 0 } else { idle + 1 };
                basis.extend((idle == 0).then(|| direction.iter().map(|value| value / length).collect()));
            }
            if idle > 200 + cells {
                break;
            }
        }
        Some(basis)
    }
}

impl Model {
    /// If the observed variables cannot identify this model's parameters: by how much, and which of the `queries` suffer.
    pub fn unidentified(&self, queries: &[&str]) -> Result<Option<Unidentified>> {
        let variables = &self.posterior.variables;
        if !variables.iter().any(|variable| variable.latent) {
            return Ok(None);
        }
        let ensemble =
            Ensemble::of_run(&self.posterior, &[Draw { graph: self.ranked().best, weight: 1.0 }], Default::default());
        let (member, arities, mut random) = (&ensemble.members[0], &ensemble.arities, stream(0, "identify", 0));
        let support = |&cell: &f64| f64::from(cell > 0.0);
        let possible = |&family: &u32| Ok(ensemble.mean_table(family)?.iter().map(support).collect());
        let possible: Vec<Vec<f64>> = member.families.iter().map(possible).collect::<Result<_>>()?;
        if possible.iter().map(Vec::len).sum::<usize>() > MOST_CELLS {
            return Ok(None);
        }
        let (tables, graph) = (tilted(&possible, arities, || 0.25 + random.random::<f64>()), ensemble.graph(member));
        let generic = Generic { factors: FactorGraph::new(&graph, arities), tables: &tables, arities };
        let mut basis = |hide: bool| generic.informed(|node| hide && variables[node].latent, &mut random);
        let (Some(all), Some(seen)) = (basis(false), basis(true)) else { return Ok(None) };
        if seen.len() >= all.len() {
            return Ok(None);
        }
        let mut unseen: Vec<f64> = tables.iter().flatten().map(|_| random.random::<f64>() - 0.5).collect();
        project_out(&mut unseen, &seen);
        let mut affects = Vec::new();
        for text in queries {
            let query = Query::parse(text, variables)?;
            let factor_graphs: Vec<_> = query.terms.iter().map(|events| mutilated(&graph, arities, events)).collect();
            let mut moves = false;
            for row in query.rows(variables)? {
                let plan = QueryPlan::new(&row, member, &factor_graphs, &mut Splitter::default());
                let mut own = plan.tables(&ensemble)?;
                let [down, up] = [-1e-4, 1e-4].map(|step: f64| {
                    let mut steps = unseen.iter();
                    own.values = tilted(&tables, arities, || steps.next().map_or(1.0, |change| (step * change).exp()));
                    plan.value(&mut own, 1, &mut random).value
                });
                moves |= (up - down).abs() > 1e-10;
            }
            affects.push(moves);
        }
        Ok(Some(Unidentified { parameters: all.len(), degrees_of_freedom: seen.len(), affects }))
    }
}
