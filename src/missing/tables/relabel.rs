//! Changes the labels of a completion's latent variables: at random, and so that draws can be averaged.

use rand::RngExt;

use super::completion::Completion;
use super::gaps::Unit;
use super::labels::{Cells, Labels, Memberships, Reference};
use crate::family::Counts;
use crate::graph::NodeSet;
use crate::inference::FactorGraph;
use crate::math::Random;
use crate::missing::Augmentation;

impl Completion<'_> {
    fn latent(&self) -> Vec<usize> {
        (0..self.tables.len()).filter(|&node| self.gaps.data.variables[node].latent).collect()
    }

    fn memberships(&self, latent: usize) -> Memberships {
        let of_unit = |unit: &Unit| {
            let (mut shares, root) = (vec![0.0; self.rows.arities[latent]], (unit.copies as f64).sqrt());
            for row in unit.rows.clone() {
                shares[usize::from(self.rows.columns[latent][row])] += self.rows.weights[row] as f64 / root;
            }
            shares
        };
        self.gaps.units.iter().map(of_unit).collect()
    }

    /// Gives each latent variable its [`Labels::reported`] labels, and returns its memberships under them.
    pub(super) fn anchor(&mut self, graph: &[NodeSet], reference: &[Memberships]) -> Reference {
        let latent = self.latent();
        let anchor = |(index, latent): (usize, usize)| {
            let (mut spans, mut prior, mut means) = (Vec::new(), Cells::new(), Cells::new());
            for (child, parents) in graph.iter().enumerate() {
                let start = prior.len();
                if (child == latent || parents.contains(latent))
                    && let Ok(mut table) = self.posterior(child, parents, &Counts::default())
                {
                    prior.extend(&table.counts);
                    self.counts(child, parents).add_to(&mut table.counts);
                    means.extend(table.mean());
                }
                spans.push(start..prior.len());
            }
            let factors = FactorGraph::new(graph, &self.rows.arities);
            let labels = Labels::new(&factors, &spans, &prior, &self.gaps.data.variables, latent);
            let reported = labels.reported(&means, &prior, &self.memberships(latent), reference.get(index));
            self.relabel_if(graph, latent, &reported, f64::is_finite);
            self.memberships(latent)
        };
        latent.into_iter().enumerate().map(anchor).collect()
    }

    /// Reads the completion as it would be with its labels anchored. The chain's own labels stay as they are,
    /// since a prior that tells them apart makes each labelling a different state.
    pub(super) fn anchored<T>(&mut self, graph: &[NodeSet], read: impl FnOnce(&mut Self) -> T) -> T {
        let own = Vec::from_iter(self.latent().into_iter().map(|node| (node, self.rows.columns[node].clone())));
        if let Some(reference) = self.gaps.reference.get() {
            self.anchor(graph, reference);
        }
        let result = read(self);
        for (node, column) in own {
            self.rows.columns[node] = column;
            self.update_version(node);
        }
        result
    }

    /// A Metropolis step that swaps two labels of each latent variable, so that the chain sums over labellings.
    pub fn swap_labels(&mut self, graph: &[NodeSet], random: &mut Random) {
        for (latent, variable) in self.gaps.data.variables.iter().enumerate().filter(|(_, variable)| variable.latent) {
            let mut labels: Vec<usize> = (0..variable.states.len()).collect();
            labels.swap(random.random_range(0..variable.states.len()), random.random_range(0..variable.states.len()));
            let log_threshold = random.random::<f64>().ln();
            self.relabel_if(graph, latent, &labels, |gain| gain > log_threshold);
        }
    }

    fn relabel_if(&mut self, graph: &[NodeSet], latent: usize, labels: &[usize], accept: impl Fn(f64) -> bool) {
        if labels.is_sorted() {
            return;
        }
        let score = |this: &mut Self| (0..graph.len()).map(|child| this.log_weight(child, &graph[child])).sum::<f64>();
        let (before, column) = (score(self), self.rows.columns[latent].clone());
        self.rows.columns[latent].iter_mut().for_each(|code| *code = labels[usize::from(*code)] as u16);
        self.update_version(latent);
        self.tables.iter_mut().for_each(Vec::clear);
        if !accept(score(self) - before) {
            self.rows.columns[latent] = column;
            self.update_version(latent);
        }
    }
}
