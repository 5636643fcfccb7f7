//! For a table of one probability across strata: each stratum's raw rate, and its rank with an interval.

use super::answer::Standing;
use super::batch_plan::{BatchPlan, Results};
use super::ensemble::Ensemble;
use crate::data::{Collection, MISSING};
use crate::error::Result;
use crate::inference::{FactorGraph, Splitter};
use crate::spec::{Query, Role};

/// The joint draws from which ranks are read, for a small network.
const DRAWS: usize = 4000;
/// With room for fewer draws than this, no ranks are given.
const LEAST_DRAWS: usize = 200;
const MOST_STRATA: usize = 1000;

fn ranks(values: &[f64]) -> Vec<usize> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    values.iter().map(|value| 1 + sorted.partition_point(|other| other < value)).collect()
}

impl Ensemble {
    /// The standing of each of the `strata`, whose posterior `means` are given, if they compare one plain probability.
    pub(super) fn standings(&self, strata: &[&Query], means: &[f64]) -> Result<Vec<Standing>> {
        let (Some(run), Some([events])) = (self.run(), strata.first().map(|query| query.terms.as_slice())) else {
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
        let (mut plan, mut results) = (BatchPlan::default(), Results::default());
        plan.compile(&networks, &rows[0], |node| node == outcome.node, &mut Splitter::default());
        let mut draw = |row: &Vec<u16>| {
            plan.run(&networks, row, || self.seed, &mut results);
            plan.by_network(outcome.node, state, &results)
        };
        let draws: Vec<Vec<(f64, f64)>> = rows.iter().map(&mut draw).collect();
        let by_draw: Vec<Vec<usize>> = (0..draws[0].len())
            .map(|draw| ranks(&draws.iter().map(|draws| draws[draw].0).collect::<Vec<_>>()))
            .collect();
        let (best, states) = (run.models[0].best, self.arities[outcome.node] as u64);
        let (family, factors) = (
            &run.families[run.graphs[best as usize].families[outcome.node] as usize],
            FactorGraph::new(&run.parents(best), &self.arities),
        );
        let is_counted = !family.counts.cells.is_empty()
            && run.is_complete()
            && run.collection == Collection::default()
            && family.parents == given.iter().map(|event| event.node).collect();
        let standing = |(stratum, rank): (usize, usize)| {
            let mut own: Vec<usize> = by_draw.iter().map(|ranks| ranks[stratum]).collect();
            own.sort_unstable();
            let first = factors.offset(outcome.node, &rows[stratum]) as u64;
            let count =
                |cells: std::ops::Range<u64>| family.counts.within(cells).iter().map(|cell| cell.count).sum::<u64>();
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
