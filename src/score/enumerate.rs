//! Scores every allowed family up to a size, counting each set of variables once.

use rayon::prelude::*;

use super::Scorer;
use crate::counts::Groups;
use crate::graph::{FamilyWeights, NodeSet};
use crate::monitor::Clock;

/// A set's sums, and the sets made by adding one variable above its last.
struct Branch {
    /// c for each kind of sum.
    sums: smallvec::SmallVec<[f64; 1]>,
    /// Entry i adds the (i + 1)th variable after the last; `None` where that is over the limits.
    longer: Vec<Option<Branch>>,
}

impl Branch {
    fn find(&self, mut set: impl Iterator<Item = usize>) -> Option<&Self> {
        set.try_fold((self, 0), |(branch, next), node| Some((branch.longer.get(node - next)?.as_ref()?, node + 1)))
            .map(|found| found.0)
    }
}

fn after_last(set: &NodeSet) -> usize {
    set.iter().next_back().map_or(0, |last| last + 1)
}

impl Scorer<'_> {
    /// The passes that [`Scorer::for_each_family`] would make, or `None` if more than `most`.
    pub fn passes_to_enumerate(&self, most_parents: usize, most: f64) -> Option<f64> {
        let mut arities = self.rows.arities.clone();
        arities.sort_unstable();
        // The number of sets with each (size, cells), built up one variable at a time.
        let mut sets = std::collections::BTreeMap::from([((0, 1u64), 1.0)]);
        for &arity in &arities {
            for ((size, cells), count) in sets.clone() {
                let wider = cells.saturating_mul(arity as u64);
                if size < most_parents && self.structure.fits(size + 1, wider as f64 * arities[0] as f64) {
                    *sets.entry((size + 1, wider)).or_default() += count;
                }
            }
            if sets.values().sum::<f64>() > most {
                return None;
            }
        }
        Some(sets.values().sum())
    }

    /// Folds `visit(child, parents, log weight)` over the allowed families with at most
    /// `most_parents` parents, giving one result for each child; `None` if time runs out.
    pub fn for_each_family<T: Default + Send>(
        &self,
        most_parents: usize,
        clock: Clock,
        visit: impl Fn(&mut T, usize, &NodeSet, f64) + Sync,
    ) -> Option<Vec<T>> {
        let mut kinds: Vec<usize> =
            self.rows.arities.iter().chain([&1]).map(|&arity| self.likelihood.kind_of_sum(arity)).collect();
        kinds.sort_unstable();
        kinds.dedup();
        let empty = NodeSet::default();
        let sums = kinds.iter().map(|&states| self.likelihood.cell_sum(&[self.rows.total()], 1.0, states)).collect();
        let root = Branch { sums, longer: self.grow(&empty, most_parents, &kinds, clock) };
        let of_child = |child: usize| {
            let kind = kinds.partition_point(|&kind| kind < self.likelihood.kind_of_sum(self.rows.arities[child]));
            let mut result = T::default();
            let required = &self.structure.required[child];
            visit(&mut result, child, required, self.log_weight(child, required));
            let mut pending = vec![(empty.clone(), &root)];
            while let Some((parents, branch)) = pending.pop() {
                let family = parents
                    .iter()
                    .filter(|&node| node < child)
                    .chain([child])
                    .chain(parents.iter().filter(|&node| node > child));
                let Some(joint) = root.find(family) else { continue };
                if parents.len() > required.len() && required.is_subset(&parents) {
                    let log_weight = match self.likelihood.prior.is_default(child) {
                        true => joint.sums[0] - branch.sums[kind] + self.structure.log_weight(child, &parents),
                        false => self.log_weight(child, &parents),
                    };
                    visit(&mut result, child, &parents, log_weight);
                }
                if parents.len() < most_parents {
                    let longer = (after_last(&parents)..)
                        .zip(&branch.longer)
                        .filter(|(node, _)| self.structure.may_link(*node, child));
                    pending.extend(longer.filter_map(|(node, branch)| Some((parents.toggled(node), branch.as_ref()?))));
                }
            }
            result
        };
        (!clock.expired()).then(|| (0..self.nodes()).into_par_iter().map(of_child).collect())
    }

    fn grow(&self, set: &NodeSet, most_parents: usize, kinds: &[usize], clock: Clock) -> Vec<Option<Branch>> {
        let (first, cells) = (after_last(set), self.structure.cells(set));
        let fits = |node: usize| self.structure.fits(set.len(), cells * self.rows.arities[node] as f64);
        if set.len() > most_parents || !(first..self.nodes()).any(fits) || clock.expired() {
            return Vec::new();
        }
        let groups = Groups::of(&self.rows, set);
        let sums: Vec<Vec<f64>> =
            kinds.iter().map(|&states| self.extension_sums(set, &groups, states, first)).collect();
        drop(groups);
        let branch = |node: usize| {
            fits(node).then(|| Branch {
                sums: sums.iter().map(|sums| sums[node]).collect(),
                longer: self.grow(&set.toggled(node), most_parents, kinds, clock),
            })
        };
        if set.len() < 3.min(most_parents) {
            (first..self.nodes()).into_par_iter().map(branch).collect()
        } else {
            (first..self.nodes()).map(branch).collect()
        }
    }
}
