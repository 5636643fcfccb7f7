//! The SIMD and incremental paths must equal a plain count of the rows.

use proptest::prelude::*;
use rand::RngExt;
use statrs::function::gamma::ln_gamma;

use super::likelihood::Likelihood;
use super::scorer::TableScorer;
use crate::data::{Rows, Variable};
use crate::family::scorer::{Scorer, fold_families};
use crate::graph::{Cpdag, FamilyWeights, NodeSet, every_dag};
use crate::math::stream;
use crate::monitor::Clock;
use crate::spec::{GraphPrior, Knowledge, ParameterPrior, Score, StructurePrior};

fn table(arities: &[usize], length: usize, heaviest: u64, seed: u64) -> (Vec<Variable>, Rows) {
    let mut random = stream(seed, "test", 0);
    let mut cell = |arity: usize| if random.random_bool(0.6) { 0 } else { random.random_range(0..arity) as u16 };
    let columns = arities.iter().map(|&arity| (0..length).map(|_| cell(arity)).collect()).collect();
    let variables = arities
        .iter()
        .enumerate()
        .map(|(node, &arity)| Variable::new(format!("x{node}"), (0..arity).map(|state| state.to_string())))
        .collect();
    (
        variables,
        Rows {
            arities: arities.into(),
            columns,
            weights: (0..length).map(|_| random.random_range(1..=heaviest)).collect(),
        },
    )
}

fn plain_score(rows: &Rows, score: Score, child: usize, parents: &NodeSet) -> f64 {
    let states = rows.arities[child];
    let mut table = std::collections::HashMap::<Vec<u16>, Vec<f64>>::new();
    for (row, &weight) in rows.weights.iter().enumerate() {
        let combination = parents.iter().map(|parent| rows.columns[parent][row]).collect();
        table.entry(combination).or_insert(vec![0.0; states])[usize::from(rows.columns[child][row])] += weight as f64;
    }
    let prior = if score == Score::K2 {
        1.0
    } else {
        1.0 / parents.iter().chain([child]).map(|node| rows.arities[node] as f64).product::<f64>()
    };
    let rising = |prior: f64, count: f64| ln_gamma(prior + count) - ln_gamma(prior);
    table
        .values()
        .map(|counts| {
            counts.iter().map(|&count| rising(prior, count)).sum::<f64>()
                - rising(prior * states as f64, counts.iter().sum())
        })
        .sum()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_path_equals_a_plain_count(
        arities in prop::collection::vec(prop::sample::select(vec![1, 2, 2, 3, 5, 24, 40]), 3..12),
        length in 1usize..900,
        heaviest in prop::sample::select(vec![1, 3, 300, 100_000]),
        score in prop::sample::select(vec![Score::Bdeu, Score::K2]),
        seed: u64,
    ) {
        let (variables, rows) = table(&arities, length, heaviest, seed);
        let structure = StructurePrior::new(&variables, GraphPrior::Uniform, &Knowledge::default(), None, None).unwrap();
        let likelihood = Likelihood::new(ParameterPrior::new(&variables, score, 1.0, &[]).unwrap());
        let scorer = TableScorer::new(rows.clone().into(), &structure, &likelihood);
        let is_right = |found: f64, child, parents: &NodeSet| (found - plain_score(&rows, score, child, parents)).abs() < 1e-7 + 1e-12 * rows.total() as f64;
        let parents: NodeSet = (1..arities.len()).filter(|node| seed >> node & 3 == 0).collect();
        let near = scorer.neighbourhood(0, &parents);
        prop_assert!(is_right(near.log_weight, 0, &parents) && is_right(scorer.log_weight(0, &parents), 0, &parents));
        prop_assert!((1..arities.len()).all(|node| is_right(near.log_weight + near.gains[node], 0, &parents.toggled(node))));
        let check = |right: &mut usize, child, parents: &NodeSet, found| *right += usize::from(is_right(found, child, parents));
        let sets = arities.len() + (arities.len() - 1) * (arities.len() - 2) / 2;
        prop_assert_eq!(fold_families(&scorer, 2, Clock::unlimited(), check).unwrap(), vec![sets; arities.len()]);
    }
}

#[test]
fn equivalent_dags_score_alike() {
    let (variables, rows) = table(&[2, 3, 4, 2], 60, 3, 1);
    let structure = StructurePrior::new(&variables, GraphPrior::Fair, &Knowledge::default(), None, Some(20)).unwrap();
    let likelihood = Likelihood::new(ParameterPrior::new(&variables, Score::Bdeu, 1.0, &[]).unwrap());
    let (scorer, mut classes) =
        (TableScorer::new(rows.into(), &structure, &likelihood), std::collections::HashMap::new());
    for dag in every_dag(4) {
        let (own, first) =
            (scorer.graph_weight(&dag), *classes.entry(Cpdag::of(&dag).key()).or_insert(scorer.graph_weight(&dag)));
        assert!(own == first || (own - first).abs() < 1e-9);
    }
}
