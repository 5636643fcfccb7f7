//! The predictive distribution of one target, averaged over drawn networks.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::walk::{Known, requisite, walk};
use crate::family::{Case, Local};
use crate::inference::DrawnNetwork;
use crate::math::{Random, argmax, log_sum_exp, running_sums, stratified};

/// The rows drawn in each network where variables besides the target are unknown.
const PARTICLES: usize = 8;
/// The points that stand for a measurement in each network, and the normal scores that they span.
const POINTS: usize = 20;
const SPAN: f64 = 5.0;
/// The most times that those points close in on where the target's children put it.
const ZOOMS: usize = 6;

/// The prediction of a variable that is left whole.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Predictive {
    /// The predictive mean.
    pub mean: f64,
    /// The predictive standard deviation.
    pub sd: f64,
    /// The central 95% predictive interval, if intervals were asked for.
    pub interval: Option<(f64, f64)>,
}

/// Every target's probabilities in a row, and their intervals.
#[derive(Clone, Default)]
pub(crate) struct Probabilities {
    pub means: Vec<f64>,
    pub intervals: Vec<(f64, f64)>,
    /// For each target, if they were sampled.
    pub numbers: Vec<Option<Predictive>>,
}

/// The central 95% of some (value, weight) pairs.
pub(crate) fn interval(mut draws: Vec<(f64, f64)>) -> (f64, f64) {
    draws.sort_unstable_by(|(a, _), (b, _)| a.total_cmp(b));
    let (values, weights): (Vec<f64>, Vec<f64>) = draws.into_iter().unzip();
    let ends = running_sums(weights);
    let at = |level: f64| values[ends.partition_point(|&end| end < level * ends[ends.len() - 1])];
    (at(0.025), at(0.975))
}

/// For each target and pattern of unknown variables, each network's [`requisite`] variables.
pub(crate) type Walks = FxHashMap<(usize, Vec<bool>), Arc<Vec<Vec<usize>>>>;

pub(crate) struct Forecaster {
    pub networks: Vec<DrawnNetwork>,
    pub has_intervals: bool,
}

/// One target in one network.
struct Question<'a> {
    network: &'a DrawnNetwork,
    nodes: &'a [usize],
    target: usize,
    known: &'a [Known],
}

impl Question<'_> {
    /// For each of some rows of the other unknown variables, what `visit` makes of the target's distribution, as
    /// (value, log weight). `visit` is given a way to weigh a value by the variables after the target.
    fn points(
        &self,
        case: &mut Case,
        random: &mut Random,
        visit: impl Fn(&Local, &mut dyn FnMut(f64) -> f64, &mut Random) -> Vec<(f64, f64)>,
    ) -> Vec<(f64, f64)> {
        let Self { network, nodes, target, known } = *self;
        let others = || nodes.iter().copied().filter(|&node| node != target && known[node] == Known::Nothing);
        let (rows, place) = (
            if others().count() > 0 { PARTICLES } else { 1 },
            nodes.iter().position(|&node| node == target).unwrap_or(0),
        );
        let levels = if rows > 1 { stratified(known.len(), others(), rows, random) } else { Vec::new() };
        let of_row = |row: usize| {
            let level = |node: usize| levels[node][row];
            let (before, local) = (walk(network, &nodes[..place], known, case, level), network.local(target, case));
            let mut after = |value: f64| {
                if place + 1 < nodes.len() {
                    case.set(target, value);
                }
                before + walk(network, &nodes[place + 1..], known, case, level)
            };
            visit(&local, &mut after, random)
        };
        (0..rows).flat_map(of_row).collect()
    }
}

/// Quadrature on the normal scores of a measurement's or a count's own distribution.
fn quadrature(local: &Local, after: &mut dyn FnMut(f64) -> f64, random: &mut Random) -> Vec<(f64, f64)> {
    let (mut start, mut step, shift) = (-SPAN, 2.0 * SPAN / POINTS as f64, rand::RngExt::random::<f64>(random));
    for zoom in 0.. {
        let mut point = |index: usize| {
            let score = start + step * (index as f64 + shift);
            let value = local.at_score(score);
            (value, step.ln() - 0.5 * score * score + after(value))
        };
        let points = Vec::from_iter((0..POINTS).map(&mut point));
        let best = argmax(points.iter().map(|&(_, log)| log));
        let notable = || (0..POINTS).filter(|&index| points[index].1 > points[best].1 - 9.0);
        if notable().count() >= 5 || zoom == ZOOMS {
            return points;
        }
        let (first, last) =
            (notable().next().unwrap_or(best) as f64 - 1.0, notable().next_back().unwrap_or(best) as f64 + 1.0);
        (start, step) = (start + step * (first + shift), step * (last - first) / POINTS as f64);
    }
    unreachable!("the last zoom returns")
}

/// Turns log weights into shares. Fails if they are all 0.
fn normalised(mut points: Vec<(f64, f64)>) -> Option<Vec<(f64, f64)>> {
    let log_sum = Some(log_sum_exp(points.iter().map(|&(_, log)| log))).filter(|log| log.is_finite())?;
    points.iter_mut().for_each(|(_, weight)| *weight = (*weight - log_sum).exp());
    Some(points)
}

impl Forecaster {
    /// Adds a target's prediction to the `result`. The `case` holds what is `known`. Fails if that is impossible.
    pub fn add(
        &self,
        target: usize,
        known: &[Known],
        case: &mut Case,
        walks: &mut Walks,
        random: &mut Random,
        result: &mut Probabilities,
    ) -> Option<()> {
        if walks.len() > 256 {
            walks.clear();
        }
        let pattern = (target, known.iter().map(|&own| own == Known::Nothing).collect());
        let walks = walks.entry(pattern).or_insert_with(|| {
            Vec::from_iter(self.networks.iter().map(|network| requisite(network, known, &[target]))).into()
        });
        let (variable, first) = (&case.schema.variables[target], result.means.len());
        let questions =
            self.networks.iter().zip(walks.iter()).map(|(network, nodes)| Question { network, nodes, target, known });
        let states = |local: &Local, after: &mut dyn FnMut(f64) -> f64, _: &mut Random| {
            (0..variable.states.len())
                .map(|state| state as f64)
                .map(|state| (state, local.log_density(state) + after(state)))
                .collect()
        };
        let mut of_network = |question: Question| {
            if variable.whole {
                question.points(case, random, quadrature)
            } else {
                question.points(case, random, states)
            }
        };
        let by_network = Vec::from_iter(questions.filter_map(|question| normalised(of_network(question))));
        let share = 1.0 / Some(by_network.len()).filter(|&count| count > 0)? as f64;
        let points = || by_network.iter().flatten().map(|&(value, weight)| (value, weight * share));
        result.means.resize(first + variable.states.len(), 0.0);
        points().for_each(|(value, weight)| result.means[first + variable.code(value)] += weight);
        for state in (0..variable.states.len()).filter(|_| self.has_intervals) {
            let probability = |points: &Vec<(f64, f64)>| {
                (
                    points.iter().filter(|&&(value, _)| variable.code(value) == state).map(|(_, weight)| weight).sum(),
                    1.0,
                )
            };
            result.intervals.push(interval(by_network.iter().map(probability).collect()));
        }
        result.numbers.push(variable.whole.then(|| {
            let mean: f64 = points().map(|(value, weight)| weight * value).sum();
            let sd = points().map(|(value, weight)| weight * (value - mean).powi(2)).sum::<f64>().sqrt();
            let floor = case.schema.numeric(target).filter(|own| own.smallest >= 0.0).map_or(f64::MIN, |_| 0.0);
            let interval = self
                .has_intervals
                .then(|| interval(points().collect()))
                .map(|(lower, upper)| (lower.max(floor), upper.max(floor)));
            Predictive { mean: mean.max(floor), sd, interval }
        }));
        Some(())
    }
}
