//! Whether the observable variables can identify a model's parameters, and a quantity.
//!
//! At generic tables, the gradients of the rows' log probabilities span the directions that
//! data can inform. A quantity that moves along any other direction rests on the prior.

use std::collections::BTreeSet;

use rand::RngExt;

use super::query::Query;
use super::recipe::{Recipe, wiring_for};
use crate::dataset::MISSING;
use crate::error::Result;
use crate::math::{Random, stream};
use crate::network::{Splitter, Wiring, Work};
use crate::posterior::Model;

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
        let along: f64 = vector.iter().zip(direction).map(|(a, b)| a * b).sum();
        vector.iter_mut().zip(direction).for_each(|(value, direction)| *value -= along * direction);
    }
    vector.iter().map(|value| value * value).sum::<f64>().sqrt()
}

/// Multiplies each cell by a factor, and renormalises the rows.
fn tilted(tables: &[Vec<f64>], arities: &[usize], mut factor: impl FnMut() -> f64) -> Vec<Vec<f64>> {
    let mut tables = tables.to_vec();
    for row in tables.iter_mut().zip(arities).flat_map(|(table, &states)| table.chunks_exact_mut(states)) {
        row.iter_mut().for_each(|cell| *cell *= factor());
        let total: f64 = row.iter().sum();
        row.iter_mut().for_each(|cell| *cell /= total);
    }
    tables
}

/// The gradient of a row's log probability with respect to the cells' logs; `None` if it is too wide.
fn gradient(
    wiring: &Wiring,
    tables: &[Vec<f64>],
    arities: &[usize],
    row: &[u16],
    splitter: &mut Splitter,
) -> Option<Vec<f64>> {
    let (mut counts, mut work): (Vec<Vec<f64>>, _) =
        (tables.iter().map(|table| vec![0.0; table.len()]).collect(), Work::default());
    (0..row.len())
        .filter(|&child| wiring.is_observed(child, row))
        .for_each(|child| counts[child][wiring.offset(child, row)] = 1.0);
    for piece in splitter.pieces(wiring, row, |_| true) {
        let (plan, offsets) = (splitter.plan(wiring, row, &piece)?, piece.offsets(wiring, row));
        piece.run(plan, &offsets, |child| &tables[child], &mut work);
        plan.condition(&mut work);
        plan.for_each_cell(&work, |factor, cell, share| {
            counts[usize::from(piece.families[factor])][offsets[factor] + cell] += share
        });
    }
    let rows = counts
        .iter()
        .zip(tables)
        .zip(arities)
        .flat_map(|((counts, table), &states)| counts.chunks_exact(states).zip(table.chunks_exact(states)));
    Some(
        rows.flat_map(|(counts, table)| {
            counts.iter().zip(table).map(|(count, cell)| count - cell * counts.iter().sum::<f64>())
        })
        .collect(),
    )
}

/// An orthonormal basis of the directions that rows inform, with the `hidden` variables unseen.
fn informed(
    wiring: &Wiring,
    tables: &[Vec<f64>],
    arities: &[usize],
    hidden: impl Fn(usize) -> bool,
    random: &mut Random,
) -> Option<Vec<Vec<f64>>> {
    let cells: usize = tables.iter().map(Vec::len).sum();
    let (mut rows, mut basis, mut splitter, mut idle) = (BTreeSet::new(), Vec::new(), Splitter::default(), 0);
    for _ in 0..200 * cells {
        let mut row = vec![MISSING; tables.len()];
        wiring.fill_forwards(&wiring.order, |child| &tables[child], &mut row, random);
        (0..row.len()).filter(|&node| hidden(node)).for_each(|node| row[node] = MISSING);
        if rows.insert(row.clone()) {
            let mut direction = gradient(wiring, tables, arities, &row, &mut splitter)?;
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

impl Model<'_> {
    /// If the observed variables cannot identify this model's parameters: by how much, and which of the `queries` suffer.
    pub fn unidentified(&self, queries: &[&str]) -> Result<Option<Unidentified>> {
        let variables = &self.posterior.variables;
        if !variables.iter().any(|variable| variable.latent) {
            return Ok(None);
        }
        let ensemble = super::Ensemble::of_run(self.posterior, &[(self.ranked.best, 1.0)], Default::default())?;
        let (member, arities, mut random) = (&ensemble.members[0], &ensemble.arities, stream(0, "identify", 0));
        let possible = |&family: &u32| {
            Ok(ensemble.mean_table(family)?.iter().map(|&cell| f64::from(u8::from(cell > 0.0))).collect())
        };
        let possible: Vec<Vec<f64>> = member.families.iter().map(possible).collect::<Result<_>>()?;
        if possible.iter().map(Vec::len).sum::<usize>() > MOST_CELLS {
            return Ok(None);
        }
        let (tables, graph) = (tilted(&possible, arities, || 0.25 + random.random::<f64>()), ensemble.graph(member));
        let wiring = Wiring::new(&graph, arities);
        let mut basis =
            |hide: bool| informed(&wiring, &tables, arities, |node| hide && variables[node].latent, &mut random);
        let (Some(all), Some(seen)) = (basis(false), basis(true)) else { return Ok(None) };
        if seen.len() >= all.len() {
            return Ok(None);
        }
        let mut unseen: Vec<f64> = tables.iter().flatten().map(|_| random.random::<f64>() - 0.5).collect();
        project_out(&mut unseen, &seen);
        let mut affects = Vec::new();
        for text in queries {
            let query = Query::parse(text, variables)?;
            let wirings: Vec<_> = query.terms.iter().map(|events| wiring_for(&graph, arities, events)).collect();
            let mut moves = false;
            for row in query.rows(variables)? {
                let recipe = Recipe::new(&row, member, &wirings, &mut Splitter::default());
                let mut own = recipe.tables(&ensemble)?;
                let [down, up] = [-1e-4, 1e-4].map(|step: f64| {
                    let mut steps = unseen.iter();
                    own.values = tilted(&tables, arities, || steps.next().map_or(1.0, |change| (step * change).exp()));
                    recipe.value(&mut own, 1, &mut random).0
                });
                moves |= (up - down).abs() > 1e-10;
            }
            affects.push(moves);
        }
        Ok(Some(Unidentified { parameters: all.len(), degrees_of_freedom: seen.len(), affects }))
    }
}
