//! Each move, alone, must leave the enumerated posterior of four nodes unchanged.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::RngExt;

use rustc_hash::FxHashMap;

use super::archive::Archive;
use super::chain::{Chain, Imputed};
use super::proposals::{Doubt, Proposals};
use super::start::{Target, starts};
use crate::data::{Dataset, MISSING, Variable};
use crate::family::{Counts, Likelihood, Neighbourhood, Scorer, TableScorer, Visitor};
use crate::graph::{FamilyWeights, NodeSet, every_dag};
use crate::math::{log_sum_exp, normalise_logs, pick, stream};
use crate::missing::{Augmentation, Completion, Gaps, MissingData};
use crate::monitor::{Clock, Monitor};
use crate::spec::{Belief, GraphPrior, Knowledge, ParameterPrior, Score, StructurePrior, TablePrior};
use crate::structure::search::Effort;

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
    let likelihood = Likelihood::new(ParameterPrior::new(&data.variables, score, 2.0, &[]).unwrap());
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
            let scorer = TableScorer::new(rows.clone().into(), &self.structure, &self.likelihood);
            dags.iter().map(|dag| scorer.graph_weight(dag)).collect::<Vec<_>>()
        };
        let weights: Vec<Vec<f64>> = (0..1 << gaps.len()).map(weights_under).collect();
        let mut posterior: Vec<f64> =
            (0..dags.len()).map(|dag| log_sum_exp(weights.iter().map(|weights| weights[dag]))).collect();
        normalise_logs(&mut posterior);
        posterior
    }
}

/// A proposals with uneven attention, whose lists lack some sets, and whose archive lacks some orders and repeats others.
fn patchy_proposals(scorer: &dyn Scorer, dags: &[Vec<NodeSet>]) -> Proposals {
    let families = dags
        .iter()
        .flat_map(|dag| dag.iter().cloned().enumerate())
        .filter(|(child, parents)| scorer.log_weight(*child, parents).is_finite());
    let visits = families
        .filter(|(child, parents)| (child + parents.iter().sum::<usize>()) % 5 != 4)
        .map(|family| (family, 1.0))
        .collect();
    let mut proposals = Proposals::new(scorer, &visits, &[], &[0.0, 0.03, 0.1, 0.02], 0.0, Clock::unlimited());
    let archived: Vec<&[NodeSet]> = dags.iter().step_by(31).map(Vec::as_slice).collect();
    proposals.archive = Archive::new(&archived, &mut stream(4, "test", 0));
    let doubt = |(parent, child, log_odds)| Doubt { parent, child, log_odds };
    proposals.doubts = [(0, 1, 2.0), (2, 1, -3.0), (1, 3, 0.5)].map(doubt).into();
    proposals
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
fn drift(case: &Case, step: impl Fn(&mut Chain, &dyn Scorer, &Proposals)) -> f64 {
    let dags = every_dag(4);
    let (posterior, scorer) =
        (case.posterior(&dags), TableScorer::new(case.data.rows.clone(), &case.structure, &case.likelihood));
    let (proposals, places): (_, FxHashMap<_, _>) = (patchy_proposals(&scorer, &dags), dags.iter().zip(0..).collect());
    let (mut chain, mut counts, mut moved) =
        (Chain::new(dags[0].clone(), None, stream(1, "test", 0)), vec![0; dags.len()], 0);
    for _ in 0..TRIALS {
        let start = &dags[pick(&mut chain.random, 1.0, posterior.iter().copied())];
        let families: Vec<_> = start
            .iter()
            .enumerate()
            .map(|(child, parents)| (child, chain.registry.number(child, parents.clone())))
            .collect();
        chain.adopt(&families);
        (0..4).for_each(|_| step(&mut chain, &scorer, &proposals));
        counts[places[&chain.graph]] += 1;
        moved += usize::from(chain.graph != *start);
    }
    assert!(moved > TRIALS / 10, "the move hardly ever moves");
    surprise(&counts, &posterior)
}

impl Case {
    /// With a prior that tells the states of `a` apart, and that makes equivalent DAGs weigh differently.
    fn with_expert(self) -> Self {
        let prior = |variable: &str, given: &[(&str, &str)], counts: [f64; 2]| TablePrior {
            variable: variable.into(),
            given: given.iter().map(|&(name, state)| (name.into(), state.into())).collect(),
            belief: Belief::Counts(vec![("0".into(), counts[0]), ("1".into(), counts[1])]),
        };
        let priors = [prior("a", &[], [3.0, 1.0]), prior("b", &[("a", "1")], [0.5, 4.0])];
        Self {
            likelihood: Likelihood::new(
                ParameterPrior::new(&self.data.variables, Score::Bdeu, 2.0, &[&priors]).unwrap(),
            ),
            ..self
        }
    }
}

fn cases() -> [Case; 3] {
    let knowledge = Knowledge { require: vec!["a->b".into()], forbid: vec!["d->c".into()], ..Knowledge::default() };
    [
        case(16, &[], &Knowledge::default(), Score::Bdeu),
        case(16, &[], &knowledge, Score::K2),
        case(16, &[], &Knowledge::default(), Score::Bdeu).with_expert(),
    ]
}

#[test]
fn toggles_keep_the_posterior() {
    let step = |chain: &mut Chain, scorer: &dyn Scorer, proposals: &Proposals| {
        let child = proposals.pick_node(&mut chain.random);
        chain.toggle_parents(scorer, proposals, child);
    };
    cases().iter().for_each(|case| assert!(drift(case, step) < 4.0));
}

#[test]
fn reversals_keep_the_posterior() {
    cases()
        .iter()
        .for_each(|case| assert!(drift(case, |chain, scorer, proposals| chain.reverse_arc(scorer, proposals)) < 4.0));
}

#[test]
fn block_moves_keep_the_posterior_with_patchy_lists() {
    let step = |chain: &mut Chain, scorer: &dyn Scorer, proposals: &Proposals| {
        let block = proposals.pick_block(&mut chain.random);
        chain.resample_block(scorer, proposals, &proposals.lists, &block);
    };
    cases().iter().for_each(|case| assert!(drift(case, step) < 4.0));
}

#[test]
fn mode_jumps_keep_the_posterior_with_a_patchy_archive() {
    let step = |chain: &mut Chain, scorer: &dyn Scorer, proposals: &Proposals| {
        let block = proposals.pick_block(&mut chain.random);
        chain.jump_modes(scorer, proposals, &block);
    };
    cases().iter().for_each(|case| assert!(drift(case, step) < 4.0));
}

#[test]
fn a_move_with_no_hastings_correction_is_caught() {
    // Choosing the node by the current graph needs a correction that this move lacks.
    let step = |chain: &mut Chain, scorer: &dyn Scorer, proposals: &Proposals| {
        let child = pick(
            &mut chain.random,
            (4 + chain.graph.iter().map(NodeSet::len).sum::<usize>()) as f64,
            chain.graph.iter().map(|parents| 1.0 + parents.len() as f64),
        );
        chain.toggle_parents(scorer, proposals, child);
    };
    assert!(drift(&cases()[0], step) > 10.0);
}

/// The same weights, with gains that are only estimates.
struct Estimating<'a>(&'a dyn Scorer);

impl FamilyWeights for Estimating<'_> {
    fn log_weight(&self, child: usize, parents: &NodeSet) -> f64 {
        self.0.log_weight(child, parents)
    }

    fn is_even(&self, nodes: &NodeSet) -> bool {
        self.0.is_even(nodes)
    }
}

impl Scorer for Estimating<'_> {
    fn structure(&self) -> &StructurePrior {
        self.0.structure()
    }

    fn neighbourhood(&self, child: usize, parents: &NodeSet) -> Arc<Neighbourhood> {
        let near = self.0.neighbourhood(child, parents);
        Neighbourhood::new(near.log_weight, near.gains.iter().map(|gain| 0.7 * gain - 0.3).collect(), near.cost).into()
    }

    fn has_exact_gains(&self) -> bool {
        false
    }

    fn pass_cost(&self) -> f64 {
        self.0.pass_cost()
    }

    fn rounding(&self) -> f64 {
        self.0.rounding()
    }

    fn passes_to_enumerate(&self, _: usize, _: f64) -> Option<f64> {
        None
    }

    fn visit_families(&self, _: usize, _: Clock, _: Vec<(usize, Visitor)>) -> Option<()> {
        None
    }

    fn tied_sets(&self, _: RangeInclusive<usize>, _: f64, _: Clock) -> Vec<NodeSet> {
        Vec::new()
    }

    fn draft(&self) -> Option<Arc<dyn Scorer + '_>> {
        None
    }
}

/// How far the graphs of whole sweeps are from the posterior.
fn surprise_of_sweeps(case: &Case, has_exact_gains: bool) -> f64 {
    let (dags, mut random) = (every_dag(4), stream(2, "test", 0));
    let gaps = (!case.data.rows.is_complete())
        .then(|| Gaps::new(&case.data, &case.structure, &case.likelihood, Default::default()).unwrap());
    let start = case.structure.required.clone();
    let mut completion = gaps.as_ref().map(|gaps| Imputed { gaps, values: gaps.augment(&start, &mut random).unwrap() });
    let scorer: &dyn Scorer = &*match &mut completion {
        Some(Imputed { gaps, values }) => gaps.surrogate(&[values.filling(&start)]).unwrap(),
        None => Arc::new(TableScorer::new(case.data.rows.clone(), &case.structure, &case.likelihood)),
    };
    let scorer = if has_exact_gains { scorer } else { &Estimating(scorer) };
    let (proposals, places): (_, FxHashMap<_, _>) = (patchy_proposals(scorer, &dags), dags.iter().zip(0..).collect());
    let (mut chain, mut counts) = (Chain::new(start, completion, random), vec![0; dags.len()]);
    for _ in 0..12_000 {
        (0..if gaps.is_some() { 16 } else { 4 })
            .for_each(|_| chain.sweep(scorer, &proposals, Clock::unlimited()).unwrap());
        counts[places[&chain.graph]] += 1;
    }
    surprise(&counts, &case.posterior(&dags))
}

#[test]
fn with_no_rows_the_chain_returns_the_prior() {
    assert!(surprise_of_sweeps(&case(0, &[], &Knowledge::default(), Score::Bdeu), true) < 4.0);
}

#[test]
fn with_gaps_the_chain_matches_the_sum_over_completions() {
    let gaps = [(0, 0), (0, 1), (1, 1), (2, 1), (3, 1), (4, 1), (5, 2), (5, 3), (6, 1)];
    assert!(surprise_of_sweeps(&case(12, &gaps, &Knowledge::default(), Score::Bdeu), true) < 4.0);
}

#[test]
fn with_gaps_and_estimated_gains_the_true_weights_have_the_last_word() {
    let gaps = [(0, 0), (1, 0), (2, 0), (3, 1), (4, 1), (5, 2), (6, 2), (7, 3)];
    assert!(surprise_of_sweeps(&case(12, &gaps, &Knowledge::default(), Score::K2), false) < 4.0);
}

#[test]
fn with_few_gaps_in_each_column_the_chain_matches_the_sum_over_completions() {
    // Most sweeps then draw one variable at a time.
    let gaps = [(0, 0), (0, 1), (1, 1), (1, 2), (2, 2), (2, 3), (3, 0), (4, 3)];
    assert!(surprise_of_sweeps(&case(14, &gaps, &Knowledge::default(), Score::K2), true) < 4.0);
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
    assert!(completion.rows.weights.iter().any(|&weight| weight > 1), "no row is shared out");
    for step in 0..2000 {
        completion.try_with_graph(&[step % 2], &graph, &[(1, parents.clone())], f64::NEG_INFINITY, &mut random);
        assert_eq!(*completion.counts(1, &parents), Counts::of(&gaps.with(&completion.rows), 1, &parents));
    }
}

#[test]
fn with_a_latent_variable_and_an_experts_prior_the_chain_sums_over_its_values_and_labellings() {
    let mut case = case(8, &Vec::from_iter((0..8).map(|row| (row, 0))), &Knowledge::default(), Score::Bdeu);
    case.data.variables[0].latent = true;
    assert!(surprise_of_sweeps(&case.with_expert(), true) < 4.0);
}

#[test]
fn chains_whose_searches_had_no_time_start_from_one_that_had() {
    /// Interrupts once it has been asked this often.
    struct Countdown(AtomicUsize, usize);
    impl Monitor for Countdown {
        fn interrupted(&self) -> bool {
            self.0.fetch_add(1, Ordering::Relaxed) >= self.1
        }
    }
    let [whole, gapped] = [&[][..], &[(0, 1), (5, 2)]].map(|gaps| case(300, gaps, &Knowledge::default(), Score::Bdeu));
    let scorer = TableScorer::new(whole.data.rows.clone(), &whole.structure, &whole.likelihood);
    let gaps = Gaps::new(&gapped.data, &gapped.structure, &gapped.likelihood, Default::default()).unwrap();
    let effort = Effort { patience: 0.5, work: 1e8, stall: 1e7, interactions: 1.0, parities: 0.0, wander: 0.0 };
    let one_core = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for target in [Target::Complete(Arc::new(scorer)), Target::Incomplete(&gaps)] {
        let graphs = |chains: usize, monitor: &Countdown| {
            one_core.install(|| {
                let (_, starts) = starts(&target, &[], chains, effort, 1, Clock::new(monitor, None)).unwrap();
                Vec::from_iter(starts.into_iter().map(|start| start.found.graph))
            })
        };
        let patient = Countdown(0.into(), usize::MAX);
        let first = graphs(1, &patient).remove(0);
        assert_eq!(first.iter().map(NodeSet::len).sum::<usize>(), 3);
        assert_eq!(graphs(4, &Countdown(0.into(), patient.0.into_inner())), vec![first; 4]);
    }
}
