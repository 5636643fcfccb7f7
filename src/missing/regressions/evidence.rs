//! The marginal likelihood of the observed cells under one graph with regressions.
//!
//! Central parameters give the gaps a distribution whose normalising constant is a sum for each row. A bridge then
//! joins draws from that to draws from the gaps' own posterior.

use rayon::prelude::*;

use super::labellings::Labellings;
use super::state::Filled;
use super::table::GappedTable;
use crate::data::MISSING;
use crate::error::{Error, Result};
use crate::family::Case;
use crate::graph::NodeSet;
use crate::inference::DrawnNetwork;
use crate::math::{
    BATCHES_PER_CHAIN, Random, argmax, best_assignment, log_permanent, mean_and_variance, r_hat, stream,
};
use crate::missing::bridge::bridge_estimate;
use crate::missing::tables::Reference;
use crate::missing::{Estimate, GapValues, GraphEvidence, Statistics};
use crate::monitor::Clock;

const CHAINS: usize = 4;
/// The rounds of warm-up, each of which ends with a new baseline, and their steps.
const WARM_UP: (usize, usize) = (3, 25);
/// The points in the sums over all the rows' gaps, and the least and the most for one row.
const POINTS: (f64, f64, f64) = (3e5, 32.0, 2000.0);
/// A latent variable mixes slowly, so each step has this many Gibbs steps.
const LATENT_STEPS: usize = 3;
/// The most completions that are kept of one extension of a chain.
const MOST_KEPT: usize = 128;

struct BridgeChain<'a> {
    random: Random,
    /// It follows the gaps' posterior, and the other their distribution under the central parameters.
    posterior: Filled<'a>,
    proposal: Filled<'a>,
    visited: Vec<f64>,
    proposed: Vec<f64>,
    kept: Vec<GapValues>,
}

pub(crate) struct RegressionEvidence<'a> {
    table: &'a GappedTable<'a>,
    centre: DrawnNetwork,
    labellings: Vec<Labellings>,
    /// The log density of the observed cells of the rows with gaps under the centre, and its standard error.
    log_observed: (f64, f64),
    chains: Vec<BridgeChain<'a>>,
    estimate: Estimate,
}

impl Filled<'_> {
    fn central_network(&self, graph: &[NodeSet]) -> Result<DrawnNetwork> {
        let conditionals = graph.iter().enumerate().map(|family| self.centre(family)).collect::<Result<_>>()?;
        Ok(DrawnNetwork { conditionals, ..DrawnNetwork::new(graph.to_vec()) })
    }

    /// The log density of the observed cells of the rows with gaps.
    fn log_observed(&self, network: &DrawnNetwork, random: &mut Random) -> f64 {
        let (rows, mut case) = (&self.table.rows, Case::new(&self.table.schema));
        let points = (POINTS.0 / self.cases.weights.len() as f64).clamp(POINTS.1, POINTS.2);
        let single = rows.single.iter().enumerate().map(|(row, gaps)| (row, gaps, 1.0, points));
        let shared = rows.shared.iter().map(|own| (own.rows.start, &own.gaps, own.copies as f64, f64::INFINITY));
        let of_row = |(row, gaps, copies, points)| {
            self.read(row, &mut case);
            copies * network.log_observed(gaps, &mut case, points, random)
        };
        single.chain(shared).map(of_row).sum()
    }

    /// The log of the completed table's evidence over the density of the filled rows under the `network`.
    fn log_ratio(&mut self, network: &DrawnNetwork) -> f64 {
        let (mut case, nodes) = (Case::new(&self.table.schema), 0..network.graph.len());
        let of_row = |row: usize| {
            self.read(row, &mut case);
            self.cases.weights[row] as f64 * network.log_density(nodes.clone(), &case)
        };
        let log_density: f64 =
            (0..self.cases.weights.len()).filter(|&row| self.cases.weights[row] > 0).map(of_row).sum();
        self.work += (60 * self.cases.weights.len() * nodes.len()) as u64;
        self.log_likelihood(&network.graph) - log_density
    }

    /// For each state of a latent variable and each label, the log density of that state's rows under that label.
    fn label_scores(
        &self,
        network: &DrawnNetwork,
        Labellings { latent, states, allowed }: &Labellings,
    ) -> Vec<Vec<f64>> {
        let (mut case, mut scores) = (Case::new(&self.table.schema), allowed.clone());
        for (row, &count) in self.cases.weights.iter().enumerate().filter(|&(_, &count)| count > 0) {
            self.read(row, &mut case);
            let Ok(own) = states.binary_search(&(case.values[*latent] as usize)) else { continue };
            let (shares, _) = network.state_shares(*latent, &mut case);
            scores[own]
                .iter_mut()
                .zip(states)
                .for_each(|(score, &state)| *score += count as f64 * shares[state].max(1e-9).ln());
        }
        scores
    }

    /// The log of the mean over labellings of the filled rows' density, over its value for the labels as they are.
    fn log_relabelled(&self, network: &DrawnNetwork, labellings: &Labellings) -> f64 {
        let scores = self.label_scores(network, labellings);
        log_permanent(&scores)
            - (0..scores.len()).map(|own| scores[own][own]).sum::<f64>()
            - log_permanent(&labellings.allowed)
    }

    /// Its values, after it has taken the labels that agree best with the `network`'s.
    fn values_like(&mut self, network: &DrawnNetwork, labellings: &[Labellings]) -> GapValues {
        for own in labellings {
            let mut labels = Vec::from_iter(0..self.table.likelihood.prior.arities[own.latent]);
            own.states
                .iter()
                .zip(best_assignment(&self.label_scores(network, own)))
                .for_each(|(&state, label)| labels[state] = own.states[label]);
            self.relabel(own.latent, &labels);
        }
        self.values()
    }
}

impl<'a> RegressionEvidence<'a> {
    /// Several chains settle, and all go on from the best. Fails with [`Error::Impossible`] if the graph rules out a row.
    pub fn new(table: &'a GappedTable<'a>, dag: &[NodeSet], seed: u64, index: usize, clock: Clock) -> Result<Self> {
        let stream_of = |purpose: &str, chain: usize| stream(seed, purpose, (index * CHAINS + chain) as u64);
        let settle = |chain: usize| {
            let mut random = stream_of("settling", chain);
            let mut filled = Filled::guessed(table, &mut random)?;
            for round in 0..WARM_UP.0 {
                filled.order_labels(dag);
                filled.rebase_on_itself()?;
                let steps = (0..WARM_UP.1).take_while(|&step| round + step < 2 || !clock.expired());
                steps.into_iter().try_for_each(|_| filled.redraw(dag, &mut random))?;
            }
            filled.order_labels(dag);
            filled.rebase_on_itself()?;
            let centre = filled.central_network(dag)?;
            Ok((filled.log_ratio(&centre) + filled.log_observed(&centre, &mut random), filled))
        };
        let mut settled = (0..CHAINS).into_par_iter().map(settle).collect::<Result<Vec<_>>>()?;
        let (height, mut best) = settled.swap_remove(argmax(settled.iter().map(|&(height, _)| height)));
        if !height.is_finite() {
            return Err(Error::impossible("some observed cells".into(), vec![MISSING; dag.len()]));
        }
        let mut random = stream_of("centre", 0);
        let completion = |_| (0..3).try_for_each(|_| best.redraw(dag, &mut random)).map(|()| best.values());
        let baseline = table.baseline(&(0..table.copies).map(completion).collect::<Result<Vec<_>>>()?)?;
        best.rebase(&baseline);
        let centre = best.central_network(dag)?;
        let sums: Vec<f64> = (0..CHAINS)
            .into_par_iter()
            .map(|chain| best.log_observed(&centre, &mut stream_of("observed", chain)))
            .collect();
        // The mean of the logs falls short by half of their variance.
        let (mean, variance) = mean_and_variance(sums.into_iter());
        let log_observed = (mean + variance / 2.0, ((variance + variance * variance / 2.0) / CHAINS as f64).sqrt());
        let chain = |chain: usize| {
            let [posterior, proposal] = [(); 2].map(|()| Filled::new(table, baseline.clone(), best.cases.clone()));
            let (visited, proposed, kept) = Default::default();
            Ok(BridgeChain {
                random: stream_of("evidence", chain),
                posterior: posterior?,
                proposal: proposal?,
                visited,
                proposed,
                kept,
            })
        };
        let estimate = Estimate { log_marginal_likelihood: height, r_hat: Some(1.0), ..Estimate::default() };
        let latent = (0..dag.len()).filter(|&node| table.data.variables[node].latent);
        let labellings = latent.map(|node| Labellings::new(&table.likelihood.prior, dag, node)).collect();
        Ok(Self {
            table,
            centre,
            labellings,
            log_observed,
            chains: (0..CHAINS).map(chain).collect::<Result<_>>()?,
            estimate,
        })
    }
}

impl GraphEvidence for RegressionEvidence<'_> {
    fn estimate(&self) -> Estimate {
        self.estimate
    }

    fn step_cost(&self) -> f64 {
        (CHAINS
            * (1 + 2 * self.labellings.len())
            * self.centre.graph.len()
            * (20_000 + 400 * self.table.rows.cases.weights.len())) as f64
    }

    fn anchor(&mut self, _: &mut Reference, _: Clock) {}

    fn warm_up(&mut self, _: f64, clock: Clock) {
        self.extend(WARM_UP.1, clock);
        self.chains.iter_mut().for_each(|chain| (chain.visited, chain.proposed, chain.kept) = Default::default());
        self.estimate.steps = 0;
    }

    fn extend(&mut self, steps: usize, clock: Clock) {
        let (centre, labellings, (log_observed, spread)) = (&self.centre, &self.labellings, self.log_observed);
        self.chains.par_iter_mut().for_each(|BridgeChain { random, posterior, proposal, visited, proposed, kept }| {
            for step in (0..steps).take_while(|&step| step < 4 || !clock.expired()) {
                for _ in 0..if labellings.is_empty() { 1 } else { LATENT_STEPS } {
                    posterior.shift_copies(&centre.graph, random);
                    // The warm-up has already drawn every family, so none is too large.
                    _ = posterior.redraw(&centre.graph, random);
                }
                proposal.impute(centre, random);
                let ratio = |filled: &mut Filled| {
                    filled.log_ratio(centre) + log_observed
                        - labellings.iter().map(|own| filled.log_relabelled(centre, own)).sum::<f64>()
                };
                visited.push(ratio(posterior));
                proposed.push(ratio(proposal));
                kept.extend(
                    step.is_multiple_of(steps.div_ceil(MOST_KEPT)).then(|| posterior.values_like(centre, labellings)),
                );
            }
        });
        let length = self.chains.iter().map(|chain| chain.visited.len()).min().unwrap_or(0);
        let visited = Vec::from_iter(self.chains.iter().map(|chain| chain.visited[..length].to_vec()));
        let (log_constant, error) = bridge_estimate(
            &visited,
            &Vec::from_iter(self.chains.iter().flat_map(|chain| chain.proposed.iter().copied())),
        );
        self.estimate = Estimate {
            log_marginal_likelihood: log_constant,
            error: error.hypot(spread),
            r_hat: Some(r_hat(&self.traces())),
            steps: length,
            work: self.estimate.work + steps as f64 * self.step_cost(),
        };
    }

    fn draws(&self, most: usize) -> Vec<(usize, Statistics)> {
        let batched = self.chains.iter().enumerate().flat_map(|(chain, BridgeChain { kept, .. })| {
            kept.iter()
                .enumerate()
                .map(move |(step, values)| (chain * BATCHES_PER_CHAIN + step * BATCHES_PER_CHAIN / kept.len(), values))
        });
        let step = batched.clone().count().div_ceil(most);
        batched.step_by(step).map(|(batch, values)| (batch, Statistics::Values(values.clone()))).collect()
    }

    fn traces(&self) -> Vec<Vec<f64>> {
        let length = self.chains.iter().map(|chain| chain.visited.len()).min().unwrap_or(0);
        let thinned = |chain: &BridgeChain| {
            chain.visited[..length]
                .iter()
                .step_by(length.div_ceil(250))
                .map(|ratio| (ratio * 1e3).round() / 1e3)
                .collect()
        };
        self.chains.iter().map(thinned).collect()
    }
}
