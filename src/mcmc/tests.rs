//! Each move, alone, must leave the enumerated posterior of four nodes unchanged.

use rand::RngExt;

use rustc_hash::FxHashMap;

use super::guide::{Doubt, Guide};
use super::leap::Archive;
use super::*;
use crate::dataset::{MISSING, Variable};
use crate::graph::{FamilyWeights, every_dag};
use crate::impute::Completion;
use crate::math::{log_sum_exp, normalise_logs, pick};
use crate::monitor::Silent;
use crate::prior::{GraphPrior, Knowledge, ParameterPrior, Score};

const TRIALS: usize = 60_000;

struct Case {
    data: Dataset,
    structure: StructurePrior,
    likelihood: Likelihood,
}

/// A few noisy, linked rows, so that the posterior is spread over many graphs.
fn case(rows: usize, gaps: &[(usize, usize)], knowledge: &Knowledge, score: Score) -> Case {
    let mut random = stream(3, "test", 0);
    let mut columns = vec![Vec::new(); 4];
    for _ in 0..rows {
        let mut value = random.random_range(0..2);
        for column in &mut columns {
            value = if random.random_bool(0.25) { 1 - value } else { value };
            column.push(Some(value));
        }
    }
    gaps.iter().for_each(|&(row, column)| columns[column][row] = None);
    let data =
        Dataset::new(["a", "b", "c", "d"].map(|name| Variable::new(name, ["0", "1"])).into(), columns, None).unwrap();
    let structure = StructurePrior::new(&data.variables, GraphPrior::Fair, knowledge, None, None).unwrap();
    let likelihood = Likelihood::new(ParameterPrior::new(&data.variables, score, 2.0, &[]).unwrap(), vec![2; 4]);
    Case { data, structure, likelihood }
}

impl Case {
    /// Each DAG's posterior probability, summed over every completion.
    fn posterior(&self, dags: &[Vec<NodeSet>]) -> Vec<f64> {
        let mut rows = self.data.rows.select(
            &(0..self.data.rows.len())
                .flat_map(|row| vec![row; self.data.rows.weights[row] as usize])
                .collect::<Vec<_>>(),
        );
        rows.weights.fill(1);
        let gaps: Vec<(usize, usize)> = (0..4)
            .flat_map(|node| (0..rows.len()).map(move |row| (node, row)))
            .filter(|&(node, row)| rows.columns[node][row] == MISSING)
            .collect();
        let weights_under = |completion: usize| {
            gaps.iter()
                .enumerate()
                .for_each(|(bit, &(node, row))| rows.columns[node][row] = (completion >> bit & 1) as u16);
            let scorer = Scorer::new(rows.clone().into(), &self.structure, &self.likelihood);
            dags.iter().map(|dag| scorer.graph_weight(dag)).collect::<Vec<_>>()
        };
        let weights: Vec<Vec<f64>> = (0..1 << gaps.len()).map(weights_under).collect();
        let mut posterior: Vec<f64> =
            (0..dags.len()).map(|dag| log_sum_exp(weights.iter().map(|weights| weights[dag]))).collect();
        normalise_logs(&mut posterior);
        posterior
    }
}

/// A guide with uneven attention, whose lists lack some sets, and whose archive lacks some orders and repeats others.
fn patchy_guide(scorer: &Scorer, dags: &[Vec<NodeSet>]) -> Guide {
    let families = dags
        .iter()
        .flat_map(|dag| dag.iter().cloned().enumerate())
        .filter(|(child, parents)| scorer.log_weight(*child, parents).is_finite());
    let visits = families
        .filter(|(child, parents)| (child + parents.iter().sum::<usize>()) % 5 != 4)
        .map(|family| (family, 1.0))
        .collect();
    let mut guide = Guide::new(scorer, &visits, &[], &[0.0, 0.03, 0.1, 0.02], 0, Clock::new(&Silent, None));
    let archived: Vec<&[NodeSet]> = dags.iter().step_by(31).map(Vec::as_slice).collect();
    guide.archive = Archive::new(&archived, &mut stream(4, "test", 0));
    let doubt = |(parent, child, log_odds)| Doubt { parent, child, log_odds };
    guide.doubts = [(0, 1, 2.0), (2, 1, -3.0), (1, 3, 0.5)].map(doubt).into();
    guide
}

/// Pearson's statistic as a number of standard deviations, with the rare graphs pooled.
fn surprise(counts: &[usize], posterior: &[f64]) -> f64 {
    let total = counts.iter().sum::<usize>() as f64;
    let (mut cells, rare): (Vec<_>, Vec<_>) = counts
        .iter()
        .zip(posterior)
        .map(|(&count, share)| (count as f64, share * total))
        .partition(|cell| cell.1 > 20.0);
    assert!(rare.iter().all(|&(seen, expected)| expected > 0.0 || seen == 0.0), "a forbidden graph was visited");
    cells.push(rare.iter().fold((0.0, 1e-9), |sum, cell| (sum.0 + cell.0, sum.1 + cell.1)));
    let statistic: f64 = cells.iter().map(|(seen, expected)| (seen - expected).powi(2) / expected).sum();
    (statistic - cells.len() as f64) / (2.0 * cells.len() as f64).sqrt()
}

/// Draws graphs from the exact posterior, applies a move to each, and measures how far the result has drifted.
fn drift(case: &Case, step: impl Fn(&mut Chain, &Scorer, &Guide)) -> f64 {
    let dags = every_dag(4);
    let (posterior, scorer) =
        (case.posterior(&dags), Scorer::new(case.data.rows.clone(), &case.structure, &case.likelihood));
    let (guide, places): (_, FxHashMap<_, _>) = (patchy_guide(&scorer, &dags), dags.iter().zip(0..).collect());
    let (mut chain, mut counts, mut moved) =
        (Chain::new(dags[0].clone(), None, stream(1, "test", 0)), vec![0; dags.len()], 0);
    for _ in 0..TRIALS {
        let start = &dags[pick(&mut chain.random, 1.0, posterior.iter().copied())];
        let families: Vec<_> = start
            .iter()
            .enumerate()
            .map(|(child, parents)| (child, chain.notebook.number(child, parents.clone())))
            .collect();
        chain.adopt(&families);
        (0..4).for_each(|_| step(&mut chain, &scorer, &guide));
        counts[places[&chain.graph]] += 1;
        moved += usize::from(chain.graph != *start);
    }
    assert!(moved > TRIALS / 10, "the move hardly ever moves");
    surprise(&counts, &posterior)
}

fn cases() -> [Case; 2] {
    let knowledge = Knowledge { require: vec!["a->b".into()], forbid: vec!["d->c".into()], ..Knowledge::default() };
    [case(16, &[], &Knowledge::default(), Score::Bdeu), case(16, &[], &knowledge, Score::K2)]
}

#[test]
fn toggles_keep_the_posterior() {
    let step = |chain: &mut Chain, scorer: &Scorer, guide: &Guide| {
        let child = guide.pick_node(&mut chain.random);
        chain.toggle_parents(scorer, guide, child);
    };
    cases().iter().for_each(|case| assert!(drift(case, step) < 4.0));
}

#[test]
fn reversals_keep_the_posterior() {
    cases().iter().for_each(|case| assert!(drift(case, |chain, scorer, guide| chain.reverse_arc(scorer, guide)) < 4.0));
}

#[test]
fn block_moves_keep_the_posterior_with_patchy_lists() {
    let step = |chain: &mut Chain, scorer: &Scorer, guide: &Guide| {
        let block = guide.pick_block(&mut chain.random);
        chain.resample_block(scorer, guide, &guide.lists, &block);
    };
    cases().iter().for_each(|case| assert!(drift(case, step) < 4.0));
}

#[test]
fn leaps_keep_the_posterior_with_a_patchy_archive() {
    let step = |chain: &mut Chain, scorer: &Scorer, guide: &Guide| {
        let block = guide.pick_block(&mut chain.random);
        chain.leap(scorer, guide, &block);
    };
    cases().iter().for_each(|case| assert!(drift(case, step) < 4.0));
}

#[test]
fn a_move_with_no_hastings_correction_is_caught() {
    // Choosing the node by the current graph needs a correction that this move lacks.
    let step = |chain: &mut Chain, scorer: &Scorer, guide: &Guide| {
        let child = pick(
            &mut chain.random,
            (4 + chain.graph.iter().map(NodeSet::len).sum::<usize>()) as f64,
            chain.graph.iter().map(|parents| 1.0 + parents.len() as f64),
        );
        chain.toggle_parents(scorer, guide, child);
    };
    assert!(drift(&cases()[0], step) > 10.0);
}

/// How far the graphs of whole sweeps are from the posterior.
fn surprise_of_sweeps(case: &Case) -> f64 {
    let (dags, mut random) = (every_dag(4), stream(2, "test", 0));
    let gaps = (!case.data.rows.is_complete())
        .then(|| Gaps::new(&case.data, &case.structure, &case.likelihood, Default::default()).unwrap());
    let completion = gaps.as_ref().map(|gaps| Completion::new(gaps, &dags[0], &mut random).unwrap());
    let scorer = match &completion {
        Some(completion) => completion.gaps.guiding_scorer(&[&completion.rows]),
        None => Scorer::new(case.data.rows.clone(), &case.structure, &case.likelihood),
    };
    let (guide, places): (_, FxHashMap<_, _>) = (patchy_guide(&scorer, &dags), dags.iter().zip(0..).collect());
    let (mut chain, mut counts) = (Chain::new(dags[0].clone(), completion, random), vec![0; dags.len()]);
    for _ in 0..12_000 {
        (0..if gaps.is_some() { 16 } else { 4 })
            .for_each(|_| chain.sweep(&scorer, &guide, Clock::new(&Silent, None)).unwrap());
        counts[places[&chain.graph]] += 1;
    }
    surprise(&counts, &case.posterior(&dags))
}

#[test]
fn with_no_rows_the_chain_returns_the_prior() {
    assert!(surprise_of_sweeps(&case(0, &[], &Knowledge::default(), Score::Bdeu)) < 4.0);
}

#[test]
fn with_gaps_the_chain_matches_the_sum_over_completions() {
    let gaps = [(0, 0), (0, 1), (1, 1), (2, 1), (3, 1), (4, 1), (5, 2), (5, 3), (6, 1)];
    assert!(surprise_of_sweeps(&case(12, &gaps, &Knowledge::default(), Score::Bdeu)) < 4.0);
}

#[test]
fn with_few_gaps_in_each_column_the_chain_matches_the_sum_over_completions() {
    // Most sweeps then draw one variable at a time.
    let gaps = [(0, 0), (0, 1), (1, 1), (1, 2), (2, 2), (2, 3), (3, 0), (4, 3)];
    assert!(surprise_of_sweeps(&case(14, &gaps, &Knowledge::default(), Score::K2)) < 4.0);
}

#[test]
fn remembered_counts_follow_the_copies_of_a_row_with_two_gaps() {
    let gaps: Vec<(usize, usize)> = (0..12).flat_map(|row| [(row, 0), (row, 1)]).collect();
    let (case, mut random) = (case(14, &gaps, &Knowledge::default(), Score::Bdeu), stream(5, "test", 0));
    let (gaps, parents) = (
        Gaps::new(&case.data, &case.structure, &case.likelihood, Default::default()).unwrap(),
        NodeSet::from_iter([0]),
    );
    let graph = [NodeSet::default(), parents.clone(), NodeSet::default(), NodeSet::default()];
    let mut completion = Completion::new(&gaps, &graph, &mut random).unwrap();
    assert!(completion.rows.weights.len() > completion.memberships(0).len(), "no row is shared out");
    for step in 0..2000 {
        completion.try_with_graph(&[step % 2], &graph, &[(1, parents.clone())], f64::NEG_INFINITY, &mut random);
        assert_eq!(*completion.counts(1, &parents), Counts::of(&gaps.completed(&completion.rows), 1, &parents));
    }
}
