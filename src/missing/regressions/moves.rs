//! Moves on a filling that the Gibbs step would take very long to make.

use rand::RngExt;
use rand::seq::IteratorRandom;
use statrs::function::factorial::ln_factorial;

use super::state::Filled;
use super::table::GappedTable;
use crate::error::Result;
use crate::family::Case;
use crate::graph::{Family, NodeSet};
use crate::inference::DrawnNetwork;
use crate::math::{Random, pick};

/// Two ways to fill a repeated row, by their rows, and the copies that each has.
#[derive(Clone, Copy)]
pub(super) struct Split {
    rows: [usize; 2],
    counts: [u64; 2],
}

impl Filled<'_> {
    /// A random pair of ways to fill a heavy row, and all that row's copies.
    fn pick_split(&self, random: &mut Random) -> Option<(Split, u64)> {
        let own = self.table.rows.heavy().choose(random)?;
        let rows = rand::seq::index::sample_array(random, own.rows.len())?.map(|way| own.rows.start + way);
        Some((Split { rows, counts: rows.map(|row| self.cases.weights[row]) }, own.copies))
    }

    /// Returns the log of the number of ways to deal the copies out so, up to a constant.
    pub fn set_split(&mut self, Split { rows, counts }: Split) -> f64 {
        rows.into_iter().zip(counts).for_each(|(row, count)| self.set_count(row, count));
        self.update_versions();
        -counts.map(ln_factorial).iter().sum::<f64>()
    }

    /// Moves some of a heavy row's copies to another way of filling it, with the parameters integrated out.
    pub fn shift_copies(&mut self, graph: &[NodeSet], random: &mut Random) {
        let Some((old @ Split { counts: [from, to], .. }, copies)) = self.pick_split(random) else { return };
        let moved = (copies as f64).powf(random.random_range(0.4..1.0)) as u64;
        let Some(left) = from.checked_sub(moved) else { return };
        let mut height = |split: Split| self.set_split(split) + self.log_likelihood(graph);
        if height(old) + random.random::<f64>().ln() > height(Split { counts: [left, to + moved], ..old }) {
            height(old);
        }
    }

    /// Shares two ways' copies out anyhow, and half the time gives them all to one, as a table's sparse prior favours.
    /// Returns what they were, and the log Metropolis–Hastings ratio apart from the families.
    pub fn split_afresh(&mut self, random: &mut Random) -> Option<(Split, f64)> {
        let (old, _) = self.pick_split(random)?;
        let total = old.counts[0] + old.counts[1];
        let first = if random.random() { total * random.random_range(0..=1) } else { random.random_range(0..=total) };
        let mut height = |split: Split| {
            self.set_split(split) - (1.0 / (total + 1) as f64 + 0.5 * f64::from(split.counts.contains(&0))).ln()
        };
        Some((old, -height(old) + height(Split { counts: [first, total - first], ..old })))
    }

    /// Gives state s of a latent variable the label `labels[s]`.
    pub fn relabel(&mut self, latent: usize, labels: &[usize]) {
        let (rows, mut case) = (&self.table.rows, Case::new(&self.table.schema));
        for row in 0..rows.single.len() {
            self.read(row, &mut case);
            case.set(latent, labels[case.values[latent] as usize] as f64);
            self.write(row, latent, &case);
        }
        for own in &rows.shared {
            let stride: usize = own
                .gaps
                .iter()
                .take_while(|&node| node != latent)
                .map(|node| case.schema.variables[node].states.len())
                .product();
            let counts = self.cases.weights[own.rows.clone()].to_vec();
            for (way, count) in counts.into_iter().enumerate() {
                let state = way / stride % labels.len();
                self.set_count(own.rows.start + way - state * stride + labels[state] * stride, count);
            }
        }
        self.update_versions();
    }

    /// Swaps latent labels while the priors prefer that or, among equals, while a commoner state comes later.
    pub fn order_labels(&mut self, graph: &[NodeSet]) {
        let GappedTable { data, likelihood, .. } = self.table;
        for (latent, variable) in data.variables.iter().enumerate().filter(|(_, variable)| variable.latent) {
            // Only an expert's tables can tell the labels apart.
            let tables = Vec::from_iter((0..graph.len()).filter(|&child| {
                !likelihood.prior.is_default(child) && (child == latent || graph[child].contains(latent))
            }));
            let height = |this: &mut Self| {
                let rank: f64 = this.cases.columns[latent]
                    .iter()
                    .zip(&this.cases.weights)
                    .map(|(state, &count)| state * count as f64)
                    .sum();
                tables.iter().map(|&child| this.log_evidence(child, &graph[child])).sum::<f64>()
                    - 1e-3 * rank / data.row_count() as f64
            };
            let states = variable.states.len();
            for (a, b) in (0..2).flat_map(|_| (0..states).flat_map(|a| (a + 1..states).map(move |b| (a, b)))) {
                let (before, mut labels) = (height(self), Vec::from_iter(0..states));
                labels.swap(a, b);
                self.relabel(latent, &labels);
                if height(self) <= before {
                    self.relabel(latent, &labels);
                }
            }
        }
    }

    /// The log of the density of a variable's gaps and their children over their chance of being drawn under the
    /// `network`, apart from the `integrated` families. With `random`, they are first drawn.
    fn pass(
        &mut self,
        node: usize,
        network: &DrawnNetwork,
        integrated: &NodeSet,
        mut random: Option<&mut Random>,
    ) -> f64 {
        let (rows, mut case, mut log_ratio) = (&self.table.rows, Case::new(&self.table.schema), 0.0);
        let involved =
            Vec::from_iter(network.children[node].iter().chain([node]).filter(|&child| integrated.contains(child)));
        for row in (0..rows.single.len()).filter(|&row| rows.single[row].contains(node)) {
            self.read(row, &mut case);
            let (old, (shares, log_total)) = (case.values[node], network.state_shares(node, &mut case));
            case.set(node, random.as_mut().map_or(old, |random| pick(random, 1.0, shares.iter().copied()) as f64));
            self.write(row, node, &case);
            log_ratio += log_total - network.log_kernel(involved.iter().copied(), &case);
            self.work += 50 * (shares.len() * (1 + network.children[node].len())) as u64;
        }
        log_ratio
    }

    /// Tries `changed` families together with new states for one variable's gaps. The other families are drawn, and
    /// the changed ones propose from their centres. The states are kept if the log ratio exceeds `log_threshold`.
    pub fn try_with_states(
        &mut self,
        node: usize,
        graph: &[NodeSet],
        changed: &[Family],
        log_threshold: f64,
        random: &mut Random,
    ) -> Result<bool> {
        let (integrated, mut other) = (NodeSet::from_iter(changed.iter().map(|&(child, _)| child)), graph.to_vec());
        changed.iter().for_each(|(child, parents)| other[*child].clone_from(parents));
        let [mut old, mut new] = [graph.to_vec(), other].map(DrawnNetwork::new);
        for child in old.children[node].union(&new.children[node]).iter().chain([node]) {
            if integrated.contains(child) {
                old.conditionals[child] = self.centre((child, &old.graph[child]))?;
                new.conditionals[child] = self.centre((child, &new.graph[child]))?;
            } else {
                old.conditionals[child] = self.draw_family(child, &graph[child], random)?;
                new.conditionals[child] = old.conditionals[child].clone();
            }
        }
        let weigh = |this: &mut Self, graph: &[NodeSet]| {
            let weight = |child: usize| {
                this.log_evidence(child, &graph[child]) + this.table.spec.structure.log_weight(child, &graph[child])
            };
            integrated.iter().map(weight).sum::<f64>()
        };
        let (before, saved) =
            (weigh(self, graph) + self.pass(node, &old, &integrated, None), self.cases.columns[node].clone());
        let drawn = self.pass(node, &new, &integrated, Some(random));
        self.update_versions();
        let is_accepted = weigh(self, &new.graph) + drawn - before > log_threshold;
        let mut case = Case::new(&self.table.schema);
        for (row, value) in saved.into_iter().enumerate().filter(|_| !is_accepted) {
            case.set(node, value);
            self.write(row, node, &case);
        }
        self.update_versions();
        Ok(is_accepted)
    }
}
