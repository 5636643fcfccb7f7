//! Measurements that need the library rather than the command. `benches/compare` runs them.
//!
//! - `families TABLE K` scores every family with at most K parents, and prints their number.
//! - `regressions TABLE K COUNTS` does so under the default score, with these columns as counts, and prints their rate.
//! - `learn TABLE SCORE` learns with `auto` or `bdeu`, and prints the seconds of reading and of learning.
//! - `coverage ROWS WORLDS` draws worlds from the prior, and prints how many 95% intervals hold the truth.

use manydags::{CellLimit, Dataset, Network, QueryOptions, Result, Selection, Settings, Table, TableOptions, Variable};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Exp1, Gamma};
use rayon::prelude::*;

/// The allocator that the command uses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The peers have tables alone.
fn tables() -> Settings {
    Settings { score: manydags::Score::Bdeu, ..Settings::default() }
}

const ARITIES: [usize; 5] = [2, 3, 2, 3, 2];
const QUERIES: [&str; 3] = ["P(x0=s0)", "P(x1=s0 | x2=s1)", "P(x4=s0 | do(x3=s0))"];

/// A DAG from the fair prior, by rejection: each node takes a uniform number of parents, chosen uniformly.
fn prior_graph(random: &mut ChaCha8Rng) -> Vec<Vec<usize>> {
    let nodes = ARITIES.len();
    loop {
        let mut parents = |child: usize| {
            let count = random.random_range(0..nodes);
            rand::seq::index::sample(random, nodes - 1, count).iter().map(|other| (child + 1 + other) % nodes).collect()
        };
        let graph: Vec<Vec<usize>> = (0..nodes).map(&mut parents).collect();
        let mut placed = Vec::new();
        while let Some(next) =
            (0..nodes).find(|node| !placed.contains(node) && graph[*node].iter().all(|parent| placed.contains(parent)))
        {
            placed.push(next);
        }
        if placed.len() == nodes {
            return graph;
        }
    }
}

/// A network whose tables are drawn from the BDeu prior.
fn prior_network(random: &mut ChaCha8Rng) -> Result<Network> {
    let states = |node: usize| (0..ARITIES[node]).map(|state| format!("s{state}")).collect::<Vec<_>>().join(", ");
    let mut text: String = (0..ARITIES.len())
        .map(|node| format!("variable x{node} {{ type discrete [{}] {{ {} }}; }}\n", ARITIES[node], states(node)))
        .collect();
    for (child, parents) in prior_graph(random).into_iter().enumerate() {
        let rows: usize = parents.iter().map(|&parent| ARITIES[parent]).product();
        let shape = 1.0 / (rows * ARITIES[child]) as f64;
        let mut row = |_| {
            let gamma = Gamma::new(shape + 1.0, 1.0).expect("the shape is positive");
            let logs: Vec<f64> = (0..ARITIES[child])
                .map(|_| gamma.sample(random).ln() - Distribution::<f64>::sample(&Exp1, random) / shape)
                .collect();
            logs.iter()
                .map(|own| (1.0 / logs.iter().map(|other| (other - own).exp()).sum::<f64>()).max(1e-87))
                .collect::<Vec<_>>()
        };
        let table: Vec<Vec<f64>> = (0..rows).map(&mut row).collect();
        let values: Vec<String> =
            (0..ARITIES[child]).flat_map(|state| table.iter().map(move |row| format!("{:e}", row[state]))).collect();
        let names: Vec<String> = parents.iter().map(|parent| format!("x{parent}")).collect();
        text += &format!("probability ( x{child} | {} ) {{ table {}; }}\n", names.join(", "), values.join(", "));
    }
    Network::from_text(&text)
}

/// For each query, whether the interval holds the truth.
fn covered(rows: usize, world: u64) -> Result<Vec<bool>> {
    let network = prior_network(&mut ChaCha8Rng::seed_from_u64(world))?;
    let data: Dataset = network.ensemble().with_seed(world).simulate(rows)?;
    assert_eq!(data.variables().iter().map(|variable: &&Variable| variable.states.len()).collect::<Vec<_>>(), ARITIES);
    let posterior = manydags::learn(&data, &Settings { max_cells: CellLimit::None, ..tables() })?;
    let (ensemble, options) =
        (posterior.ensemble(&Selection::default())?, QueryOptions { draws: 8000, ..QueryOptions::default() });
    let check = |query: &str| {
        let (truth, answer) =
            (network.ensemble().query(query, &options)?[0].median, &ensemble.query(query, &options)?[0]);
        Ok((answer.lower..=answer.upper).contains(&truth))
    };
    QUERIES.into_iter().map(check).collect()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["families", path, most] => {
            let table = Table::read(&[path], &TableOptions::default())?;
            let settings = Settings { max_parents: Some(most.parse()?), max_cells: CellLimit::None, ..tables() };
            println!(
                "{}",
                manydags::score_families(table.dataset(), &settings)?.iter().map(|node| node.0).sum::<u64>()
            );
        }
        ["regressions", path, most, counts] => {
            let table = Table::read(
                &[path],
                &TableOptions { types: vec![format!("{counts}=count")], ..TableOptions::default() },
            )?;
            let (settings, started) =
                (Settings { max_parents: Some(most.parse()?), ..Settings::default() }, std::time::Instant::now());
            let families: u64 = manydags::score_families(table.dataset(), &settings)?.iter().map(|node| node.0).sum();
            println!("{}", families as f64 / started.elapsed().as_secs_f64());
        }
        ["learn", path, score] => {
            let started = std::time::Instant::now();
            let (table, reading) = (Table::read(&[path], &TableOptions::default())?, started.elapsed());
            manydags::learn(table.dataset(), &if score == "bdeu" { tables() } else { Settings::default() })?;
            println!("[{}, {}]", reading.as_secs_f64(), (started.elapsed() - reading).as_secs_f64());
        }
        ["coverage", rows, worlds] => {
            let rows = rows.parse()?;
            let results: Vec<_> =
                (0..worlds.parse::<u64>()?).into_par_iter().map(|world| covered(rows, world)).collect::<Result<_>>()?;
            for (index, query) in QUERIES.iter().enumerate() {
                println!("{query}\t{}\t{}", results.iter().filter(|result| result[index]).count(), results.len());
            }
        }
        _ => {
            println!("usage: families TABLE K | regressions TABLE K COUNTS | learn TABLE SCORE | coverage ROWS WORLDS")
        }
    }
    Ok(())
}
