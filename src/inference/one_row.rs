//! The gaps of one row under one drawn network: a Markov chain on them, and their sum.

use rand::RngExt;
use smallvec::SmallVec;

use super::drawn::DrawnNetwork;
use crate::data::Measured;
use crate::family::{Case, Local};
use crate::graph::{NodeSet, reached};
use crate::math::{Random, log_sum_exp, normalise_logs, sum};

/// The steps from a fresh start to a draw of a row's gaps.
const BURN_IN: usize = 15;
/// A state that falls this many nats behind another is given up.
const NEGLIGIBLE: f64 = 20.0;
/// The most times that a slice shrinks.
const MOST_SHRINKS: usize = 60;
/// The most points that stand for one measurement in a sum.
const MOST_POINTS: f64 = 48.0;

impl DrawnNetwork {
    fn log_of_children(&self, node: usize, value: f64, case: &mut Case) -> f64 {
        case.set(node, value);
        self.log_kernel(self.children[node].iter(), case)
    }

    /// The probability of each state of a variable given the rest of the row, and the log of their total, in terms of
    /// [`DrawnNetwork::log_kernel`], before that was scaled to 1. The case is left with some state.
    pub fn state_shares(&self, node: usize, case: &mut Case) -> (SmallVec<[f64; 8]>, f64) {
        let Local::States(mut shares) = self.local(node, case) else { unreachable!("the variable has states") };
        // Tables are read along one axis, with no logarithm for each state.
        let (mut log_of_tables, mut regressions) = (0.0, SmallVec::<[usize; 8]>::new());
        for child in self.children[node].iter() {
            let Some(chances) = self.conditionals[child].by_state(child, &self.graph[child], node, case) else {
                regressions.push(child);
                continue;
            };
            shares.iter_mut().zip(chances).for_each(|(share, chance)| *share *= chance);
            let total = sum(&shares);
            let scale = 1.0 / total.max(f64::MIN_POSITIVE);
            shares.iter_mut().for_each(|share| *share *= scale);
            log_of_tables += total.ln();
        }
        if regressions.is_empty() {
            return (shares, log_of_tables);
        }
        // The current state goes first, since it is seldom far from the best.
        let (current, mut floor) = (case.values[node] as usize, f64::MIN);
        for state in (current..shares.len()).chain(0..current) {
            let mut log = shares[state].ln();
            if log > floor {
                case.set(node, state as f64);
            }
            for &child in &regressions {
                log = if log > floor {
                    log + self.conditionals[child].log_kernel(child, &self.graph[child], case)
                } else {
                    f64::NEG_INFINITY
                };
            }
            (shares[state], floor) = (log, floor.max(log - NEGLIGIBLE));
        }
        let log_total = normalise_logs(&mut shares);
        (shares, log_total + log_of_tables)
    }

    /// Slice sampling (Neal 2003) of the level that a number has in its own family's distribution.
    fn slice(&self, node: usize, local: &Local, case: &mut Case, random: &mut Random) {
        let value = case.values[node];
        let (before, mass) = local.between(value, value.next_up());
        let (level, mut ends) = (before + mass * random.random::<f64>(), [0.0, 1.0]);
        let floor = self.log_kernel(self.children[node].iter(), case) + random.random::<f64>().ln();
        for _ in 0..MOST_SHRINKS {
            let tried = ends[0] + (ends[1] - ends[0]) * random.random::<f64>();
            if self.log_of_children(node, local.quantile(tried), case) >= floor {
                return;
            }
            ends[usize::from(tried > level)] = tried;
        }
        case.set(node, value);
    }

    /// Draws each gap given its parents alone, which is a start for [`DrawnNetwork::redraw`].
    pub fn draw_forwards(&self, gaps: &NodeSet, case: &mut Case, random: &mut Random) {
        for &node in self.order.iter().filter(|&&node| gaps.contains(node)) {
            case.set(node, self.local(node, case).quantile(random.random()));
        }
    }

    /// Proposes all the gaps at once, since one at a time they would hold each other in place if closely tied.
    fn redraw_together(&self, gaps: &NodeSet, case: &mut Case, random: &mut Random) {
        let children = gaps.iter().flat_map(|node| self.children[node].iter());
        if !children.clone().any(|child| gaps.contains(child)) {
            return;
        }
        let seen: NodeSet = children.filter(|&child| !gaps.contains(child)).collect();
        let old: SmallVec<[f64; 8]> = gaps.iter().map(|node| case.values[node]).collect();
        let floor = self.log_kernel(seen.iter(), case) + random.random::<f64>().ln();
        self.draw_forwards(gaps, case, random);
        if self.log_kernel(seen.iter(), case) < floor {
            gaps.iter().zip(old).for_each(|(node, value)| case.set(node, value));
        }
    }

    /// One step of a chain whose stationary distribution is that of the `gaps` given the rest of the row.
    /// `note` hears of each gap's new value, and of its distribution given all the others where that is known.
    pub fn redraw(
        &self,
        gaps: &NodeSet,
        case: &mut Case,
        random: &mut Random,
        mut note: impl FnMut(usize, f64, Option<&Local>),
    ) {
        self.redraw_together(gaps, case, random);
        for node in gaps.iter() {
            let (old, is_whole) = (case.values[node], case.schema.variables[node].whole);
            let (local, log_total) = match is_whole {
                true => (self.local(node, case), 0.0),
                false => {
                    let (shares, log_total) = self.state_shares(node, case);
                    (Local::States(shares), log_total)
                }
            };
            let is_known = log_total.is_finite() && (!is_whole || self.children[node].is_empty());
            match is_known {
                true => case.set(node, local.quantile(random.random())),
                false if is_whole => self.slice(node, &local, case, random),
                false => case.set(node, old),
            }
            note(node, case.values[node], is_known.then_some(&local));
        }
    }

    /// Fills the case with a row, and draws its gaps.
    pub fn complete(&self, row: &Measured, case: &mut Case, random: &mut Random) {
        let gaps = row.gaps();
        case.fill(row);
        self.draw_forwards(&gaps, case, random);
        (0..if gaps.is_empty() { 0 } else { BURN_IN }).for_each(|_| self.redraw(&gaps, case, random, |_, _, _| {}));
    }

    /// The log of an unbiased estimate of the density of a row's observed cells, from about this many `points`.
    /// It is exact if they suffice for every way to fill the gaps that have observed descendants.
    pub fn log_observed(&self, gaps: &NodeSet, case: &mut Case, points: f64, random: &mut Random) -> f64 {
        let seen = (0..self.graph.len()).filter(|&node| !gaps.contains(node));
        let needed = reached(self.graph.len(), |node| &self.graph[node], seen);
        let is_free = |&node: &usize| self.graph[node].iter().chain([node]).any(|member| gaps.contains(member));
        let (free, fixed): (Vec<usize>, Vec<usize>) =
            self.order.iter().copied().filter(|&node| needed[node]).partition(is_free);
        self.log_density(fixed.into_iter(), case) + self.log_sum(&free, gaps, case, points, random)
    }

    fn log_sum(&self, nodes: &[usize], gaps: &NodeSet, case: &mut Case, points: f64, random: &mut Random) -> f64 {
        let (seen, rest) = nodes.split_at(nodes.iter().position(|&node| gaps.contains(node)).unwrap_or(nodes.len()));
        let log_seen = self.log_density(seen.iter().copied(), case);
        let Some((&node, rest)) = rest.split_first().filter(|_| log_seen.is_finite()) else { return log_seen };
        let (local, shift) = (self.local(node, case), random.random::<f64>());
        let values: Vec<(f64, f64)> = match &local {
            Local::States(shares) if shares.len() as f64 <= points => {
                shares.iter().enumerate().map(|(state, &share)| (state as f64, share)).collect()
            }
            _ => {
                let left = 1 + rest.iter().filter(|&&node| gaps.contains(node)).count();
                let count = points.powf(1.0 / left as f64).clamp(1.0, MOST_POINTS).floor();
                (0..count as usize).map(|point| (local.quantile((point as f64 + shift) / count), 1.0 / count)).collect()
            }
        };
        let term = |&(value, weight): &(f64, f64)| {
            case.set(node, value);
            weight.ln() + self.log_sum(rest, gaps, case, points / values.len() as f64, random)
        };
        log_seen + log_sum_exp(Vec::from_iter(values.iter().map(term)).into_iter())
    }
}
