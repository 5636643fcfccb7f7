//! Posterior predictive checks: each pair's two-way table, against that of tables simulated from the posterior.

use rand::RngExt;
use rayon::prelude::*;
use statrs::function::erf::erfc;

use crate::answers::ensemble::Ensemble;
use crate::answers::fill::Drawn;
use crate::data::{Dataset, Rows, display_order};
use crate::error::Result;
use crate::family::{Case, cell_totals};
use crate::inference::DrawnNetwork;
use crate::math::{argmax, mean_and_variance, running_sums, stream};

/// A longer table is checked on a random sample of this many rows.
const MOST_ROWS: usize = 20_000;
/// Pairs with more cells are not checked, nor any pairs beyond this many cells in all.
const MOST_PAIR_CELLS: usize = 512;
const MOST_CELLS: usize = 1 << 20;
/// The fewest simulated tables, and the fewest networks that they come from.
const LEAST_REPLICATES: usize = 20;
pub(super) const LEAST_NETWORKS: usize = 4;

/// Two variables whose joint counts the posterior does not reproduce.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Misfit {
    /// The variables.
    pub pair: [String; 2],
    /// How many standard deviations further the table lies from the replicates' mean than a replicate does.
    pub z: f64,
    /// The states of the cell that fits worst.
    pub cell: [String; 2],
    /// That cell's count.
    pub observed: u64,
    /// Its mean count in the replicates.
    pub expected: f64,
}

/// The outcome of the checks on pairs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit {
    /// The pairs checked.
    pub pairs: usize,
    /// The rows of each table.
    pub rows: usize,
    /// The simulated tables.
    pub replicates: usize,
    /// The pairs that fit badly, worst first.
    pub misfits: Vec<Misfit>,
}

fn as_rows(arities: &[usize], rows: impl Iterator<Item = Vec<u16>>) -> Rows {
    let mut table = Rows { arities: arities.into(), columns: vec![Vec::new(); arities.len()], weights: Vec::new() };
    for row in rows {
        table.columns.iter_mut().zip(row).for_each(|(column, code)| column.push(code));
        table.weights.push(1);
    }
    table
}

/// The table's rows, or a sample of them, with any gaps imputed.
fn observed(data: &Dataset, ensemble: &Ensemble, drawn: Option<&Drawn>, regressions: &[DrawnNetwork]) -> Rows {
    let (mut random, mut filler, total) =
        (stream(ensemble.seed, "observed", 0), drawn.map(Drawn::filler), data.row_count());
    let (ends, cases) = (running_sums(data.weights().iter().copied()), drawn.is_none().then(|| data.cases()));
    let mut case = Case::new(ensemble.schema());
    let row = |index: u64| {
        let place = if total > MOST_ROWS as u64 { random.random_range(0..total) } else { index };
        let row = ends.partition_point(|&end| end <= place);
        if let Some(filler) = &mut filler {
            return filler.complete(&Vec::from_iter(data.rows.row(row)), 0, &mut random);
        }
        cases.iter().for_each(|cases| regressions[0].complete(&cases.row(row), &mut case, &mut random));
        data.variables.iter().zip(&case.values).map(|(variable, &value)| variable.code(value) as u16).collect()
    };
    as_rows(&data.rows.arities, (0..total.min(MOST_ROWS as u64)).map(row))
}

pub(super) fn check_pairs(data: &Dataset, ensemble: &Ensemble) -> Result<Fit> {
    let (variables, arities) = (&data.variables, &data.rows.arities);
    let nodes: Vec<usize> = display_order(variables)
        .into_iter()
        .filter(|&node| !variables[node].latent && variables[node].exposure.is_none())
        .collect();
    let rows = data.row_count().min(MOST_ROWS as u64) as usize;
    let most_pairs = (ensemble.deadline.work_left() / (2 * LEAST_REPLICATES * (rows + 300)) as f64) as usize;
    let mut room = MOST_CELLS;
    let pairs = nodes
        .iter()
        .enumerate()
        .flat_map(|(place, &b)| nodes[..place].iter().map(move |&a| [a, b]))
        .filter(|&[a, b]| arities[a] * arities[b] <= MOST_PAIR_CELLS);
    let pairs: Vec<[usize; 2]> = pairs
        .take_while(|&[a, b]| room.checked_sub(arities[a] * arities[b]).map(|left| room = left).is_some())
        .take(most_pairs.max(100))
        .collect();
    let replicates = (1_000_000_000 / (rows * (pairs.len() + 20 * arities.len())).max(20 * (MOST_CELLS - room)).max(1))
        .clamp(40, 300);
    let simulating = (300 * pairs.len()
        + rows * (pairs.len() + arities.iter().map(|arity| 20 + arity / 2).sum::<usize>())
        + 30 * (MOST_CELLS - room)) as f64;
    let replicates = replicates.min((ensemble.deadline.work_left() / simulating) as usize).max(LEAST_REPLICATES);
    if pairs.is_empty() {
        return Ok(Fit { pairs: 0, rows, replicates: 0, misfits: Vec::new() });
    }
    // With little room, several tables are simulated from each network.
    let networks = ensemble.room_for(replicates).max(LEAST_NETWORKS);
    let drawn = (!ensemble.has_regressions()).then(|| ensemble.drawn(networks)).transpose()?;
    let regressions = if drawn.is_none() { ensemble.drawn_networks(replicates)? } else { Vec::new() };
    let tables_of = |rows: Rows| {
        pairs
            .iter()
            .flat_map(|pair| cell_totals(&rows, pair.iter().copied()))
            .map(|count| count as f32)
            .collect::<Vec<f32>>()
    };
    let replicate = |index: usize| {
        let mut random = stream(ensemble.seed, "replicate", index as u64);
        let mut case = Case::new(ensemble.schema());
        let row = |_| match &drawn {
            Some(drawn) => drawn.simulate(index % networks, &mut random),
            None => {
                regressions[index % regressions.len()].simulate(&mut case, &mut random);
                variables.iter().zip(&case.values).map(|(variable, &value)| variable.code(value) as u16).collect()
            }
        };
        tables_of(as_rows(arities, (0..rows).map(row)))
    };
    let (real, simulated): (_, Vec<Vec<f32>>) = (
        tables_of(observed(data, ensemble, drawn.as_ref(), &regressions)),
        (0..replicates).into_par_iter().map(replicate).collect(),
    );
    let (mut misfits, mut start) = (Vec::new(), 0);
    for &[a, b] in &pairs {
        let cells = start..start + arities[a] * arities[b];
        start = cells.end;
        // Square roots steady the variance of counts (Freeman and Tukey 1950).
        let root = |count: f32| f64::from(count + 0.375).sqrt();
        let means: Vec<f32> = cells
            .clone()
            .map(|cell| simulated.iter().map(|table| table[cell]).sum::<f32>() / replicates as f32)
            .collect();
        let residuals = |table: &[f32]| {
            table[cells.clone()]
                .iter()
                .zip(&means)
                .map(|(&count, &mean)| (root(count) - root(mean)).powi(2))
                .collect::<Vec<f64>>()
        };
        let distance = |table: &[f32]| residuals(table).iter().sum::<f64>().cbrt();
        let (mean, variance) = mean_and_variance(simulated.iter().map(|table| distance(table)));
        let z = (distance(&real) - mean) / variance.sqrt().max(1e-9);
        // One false alarm in twenty tables at most, however many pairs there are.
        if erfc(z / std::f64::consts::SQRT_2) / 2.0 * pairs.len() as f64 <= 0.05 && z > 2.0 {
            let worst = argmax(residuals(&real));
            let cell =
                [variables[a].states[worst / arities[b]].clone(), variables[b].states[worst % arities[b]].clone()];
            misfits.push(Misfit {
                pair: [a, b].map(|node| variables[node].name.clone()),
                z,
                cell,
                observed: real[cells.start + worst] as u64,
                expected: means[worst].into(),
            });
        }
    }
    misfits.sort_by(|a, b| b.z.total_cmp(&a.z));
    Ok(Fit { pairs: pairs.len(), rows, replicates, misfits })
}
