//! Holds the states of a latent variable to one labelling, so that draws can be averaged.

use rand::RngExt;

use super::{Completion, Unit};
use crate::graph::NodeSet;
use crate::math::{Random, best_assignment};

/// The memberships to which a latent variable's labels are held.
pub(crate) struct Anchor {
    pub latent: usize,
    pub memberships: Vec<Vec<f64>>,
}

impl Completion<'_> {
    /// For each unit, the share of its copies in each state of a latent variable.
    pub fn memberships(&self, latent: usize) -> Vec<Vec<f64>> {
        let of_unit = |unit: &Unit| {
            let mut shares = vec![0.0; self.rows.arities[latent]];
            unit.rows.clone().for_each(|row| {
                shares[usize::from(self.rows.columns[latent][row])] +=
                    self.rows.weights[row] as f64 / unit.copies as f64
            });
            shares
        };
        self.gaps.units.iter().map(of_unit).collect()
    }

    /// Relabels a latent variable to agree with the `reference` memberships or, without
    /// them, as its priors prefer and then with the commonest state first.
    pub fn anchor(&mut self, graph: &[NodeSet], latent: usize, reference: Option<&[Vec<f64>]>) {
        let states = self.rows.arities[latent];
        let mut agreement = vec![vec![0.0; states]; states];
        for (index, (unit, shares)) in self.gaps.units.iter().zip(self.memberships(latent)).enumerate() {
            for (sums, share) in agreement.iter_mut().zip(shares) {
                let wanted = |label: usize| reference.map_or(-(label as f64), |reference| reference[index][label]);
                sums.iter_mut().enumerate().for_each(|(label, sum)| *sum += unit.copies as f64 * share * wanted(label));
            }
        }
        self.relabel_if(graph, latent, &best_assignment(&agreement), f64::is_finite);
        for _ in 0..if reference.is_none() { states } else { 0 } {
            for (a, b) in (0..states).flat_map(|a| (0..a).map(move |b| (a, b))) {
                let mut labels: Vec<usize> = (0..states).collect();
                labels.swap(a, b);
                self.relabel_if(graph, latent, &labels, |gain| gain > 1e-3);
            }
        }
    }

    /// Reads the completion as it would be with its labels held to the `anchors`. The chain's own labels
    /// stay as they are, since a prior that tells them apart makes each labelling a different state.
    pub fn anchored<T>(&mut self, graph: &[NodeSet], anchors: &[Anchor], read: impl FnOnce(&mut Self) -> T) -> T {
        let columns: Vec<Vec<u16>> = anchors.iter().map(|anchor| self.rows.columns[anchor.latent].clone()).collect();
        anchors.iter().for_each(|anchor| self.anchor(graph, anchor.latent, Some(&anchor.memberships)));
        let result = read(self);
        for (anchor, column) in anchors.iter().zip(columns) {
            self.rows.columns[anchor.latent] = column;
            self.update_version(anchor.latent);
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
        let score = |this: &mut Self| {
            graph.iter().enumerate().map(|(child, parents)| this.log_weight(child, parents)).sum::<f64>()
        };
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
