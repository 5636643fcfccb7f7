//! For a table of one probability across strata: each stratum's raw rate, and its rank with an interval.

use super::program::{Program, Results};
use super::query::{Query, Role};
use super::{Ensemble, Source};
use crate::dataset::MISSING;
use crate::error::Result;
use crate::math::stream;
use crate::network::{Splitter, Wiring};

/// The joint draws from which ranks are read, for a small network.
const DRAWS: usize = 4000;
/// With room for fewer draws than this, no ranks are given.
const LEAST_DRAWS: usize = 200;
const MOST_STRATA: usize = 1000;

/// A stratum's place among the others. Rank 1 has the lowest probability.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Standing {
    /// The rank of its posterior mean.
    pub rank: usize,
    /// The 2.5% point of its rank.
    pub rank_lower: usize,
    /// The 97.5% point of its rank.
    pub rank_upper: usize,
    /// Its rows, if the strata are exactly the outcome's parents in the best model of a complete table.
    pub rows: Option<u64>,
    /// The share of those rows that have the outcome.
    pub raw: Option<f64>,
}

fn ranks(values: &[f64]) -> Vec<usize> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    values.iter().map(|value| 1 + sorted.partition_point(|other| other < value)).collect()
}

impl Ensemble<'_> {
    /// The standing of each of the `strata`, whose posterior `means` are given, if they compare one plain probability.
    pub(super) fn standings(&self, strata: &[&Query], means: &[f64]) -> Result<Vec<Standing>> {
        let (Source::Run(run), Some([events])) = (self.source, strata.first().map(|query| query.terms.as_slice()))
        else {
            return Ok(Vec::new());
        };
        let (outcome, given) = (events[0], &events[1..]);
        if !(3..=MOST_STRATA).contains(&strata.len())
            || given.iter().any(|event| event.role != Role::Seen)
            || strata.iter().any(|query| query.terms[0][0] != outcome)
        {
            return Ok(Vec::new());
        }
        let state = outcome.state.unwrap_or(0);
        let row_of = |query: &&Query| {
            let mut row = vec![MISSING; self.arities.len()];
            query.terms[0][1..].iter().for_each(|event| row[event.node] = event.state.unwrap_or(0) as u16);
            row
        };
        let rows: Vec<Vec<u16>> = strata.iter().map(row_of).collect();
        let count = self.room_for((20 * DRAWS / self.arities.len()).clamp(400, DRAWS));
        if count < LEAST_DRAWS {
            return Ok(Vec::new());
        }
        let networks = self.with_drawn_tables(count)?;
        let (mut program, mut results) = (Program::default(), Results::default());
        program.compile(&networks, &rows[0], |node| node == outcome.node, &mut Splitter::default());
        let mut draw = |row: &Vec<u16>| {
            program.run(&networks, row, || stream(self.seed, "particles", 0), &mut results);
            program.by_network(outcome.node, state, &results)
        };
        let draws: Vec<Vec<(f64, f64)>> = rows.iter().map(&mut draw).collect();
        let by_draw: Vec<Vec<usize>> = (0..draws[0].len())
            .map(|draw| ranks(&draws.iter().map(|draws| draws[draw].0).collect::<Vec<_>>()))
            .collect();
        let (best, states) = (run.models[0].best, self.arities[outcome.node] as u64);
        let (family, wiring) = (
            &run.families[run.graphs[best as usize].families[outcome.node] as usize],
            Wiring::new(&run.parents(best), &self.arities),
        );
        let is_counted = run.is_complete() && family.parents == given.iter().map(|event| event.node).collect();
        let standing = |(stratum, rank): (usize, usize)| {
            let mut own: Vec<usize> = by_draw.iter().map(|ranks| ranks[stratum]).collect();
            own.sort_unstable();
            let first = wiring.offset(outcome.node, &rows[stratum]) as u64;
            let count = |cells: std::ops::Range<u64>| {
                family.counts.0.iter().filter(|cell| cells.contains(&cell.0)).map(|cell| cell.1).sum::<u64>()
            };
            let rows = is_counted.then(|| count(first..first + states));
            let raw = rows
                .filter(|&rows| rows > 0)
                .map(|rows| count(first + state as u64..first + state as u64 + 1) as f64 / rows as f64);
            Standing {
                rank,
                rank_lower: own[own.len() / 40],
                rank_upper: own[own.len() - 1 - own.len() / 40],
                rows,
                raw,
            }
        };
        Ok(ranks(means).into_iter().enumerate().map(standing).collect())
    }
}
