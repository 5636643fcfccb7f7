//! Scores every allowed family up to a size, counting each set of variables once.

use rayon::prelude::*;

use super::Scorer;
use crate::counts::Groups;
use crate::graph::{FamilyWeights, NodeSet};
use crate::monitor::Clock;

const MOST_COUNTED_SINGLY: usize = 4;

/// A set's sums, and the sets made by adding one variable above its last.
struct Branch {
    /// c for each kind of sum.
    sums: smallvec::SmallVec<[f64; 1]>,
    /// Entry i adds the (i + 1)th variable after the last; `None` where that is over the limits.
    longer: Vec<Option<Branch>>,
}

impl Branch {
    /// This set with `node` added, where `next` is the first variable above the set's last.
    #[inline]
    fn with(&self, next: usize, node: usize) -> Option<&Self> {
        self.longer.get(node - next)?.as_ref()
    }
}

/// A walk through one child's parent sets, in step through the tree for the parents and for the family.
struct Walk<'a, Visit> {
    scorer: &'a Scorer<'a>,
    child: usize,
    kind: usize,
    most_parents: usize,
    parents: NodeSet,
    visit: Visit,
}

impl<Visit: FnMut(&NodeSet, f64)> Walk<'_, Visit> {
    fn descend(&mut self, margin: &Branch, joint: &Branch) {
        let (scorer, child, next) = (self.scorer, self.child, after_last(&self.parents));
        let (required, is_default) = (&scorer.structure.required[child], scorer.likelihood.prior.is_default(child));
        for node in (next..scorer.nodes()).filter(|&node| scorer.structure.may_link(node, child)) {
            let Some(margin) = margin.with(next, node) else { continue };
            let Some(joint) =
                (if node < child { margin.with(node + 1, child) } else { joint.with(next.max(child + 1), node) })
            else {
                continue;
            };
            self.parents.push(node);
            if self.parents.len() > required.len() && required.is_subset(&self.parents) {
                let log_weight = match is_default {
                    true => joint.sums[0] - margin.sums[self.kind] + scorer.structure.log_weight(child, &self.parents),
                    false => scorer.log_weight(child, &self.parents),
                };
                (self.visit)(&self.parents, log_weight);
            }
            if self.parents.len() < self.most_parents {
                self.descend(margin, joint);
            }
            self.parents.pop();
        }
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
            if let Some(alone) = root.with(0, child).filter(|_| most_parents > 0) {
                let visit = |parents: &NodeSet, log_weight| visit(&mut result, child, parents, log_weight);
                Walk { scorer: self, child, kind, most_parents, parents: empty.clone(), visit }.descend(&root, alone);
            }
            result
        };
        (!clock.expired()).then(|| (0..self.nodes()).into_par_iter().map(of_child).collect())
    }

    fn grow(&self, set: &NodeSet, most_parents: usize, kinds: &[usize], clock: Clock) -> Vec<Option<Branch>> {
        let (first, cells) = (after_last(set), self.structure.cells(set));
        let fits = |node: usize| self.structure.fits(set.len(), cells * self.rows.arities[node] as f64);
        if !(first..self.nodes()).any(fits) || clock.expired() {
            return Vec::new();
        }
        // A pass costs as much as several plain counts, so it pays only if there are more extensions than that.
        let groups = (self.nodes() - first > MOST_COUNTED_SINGLY).then(|| Groups::of(&self.rows, set));
        let sums: Vec<Vec<f64>> = groups
            .iter()
            .flat_map(|groups| kinds.iter().map(|&states| self.extension_sums(set, groups, states, first)))
            .collect();
        drop(groups);
        let sums_with = |node: usize| {
            if !sums.is_empty() {
                return sums.iter().map(|sums| sums[node]).collect();
            }
            let totals = Groups::totals_of(&self.rows, set.iter().chain([node]));
            kinds
                .iter()
                .map(|&states| self.likelihood.cell_sum(&totals, cells * self.rows.arities[node] as f64, states))
                .collect()
        };
        let branch = |node: usize| {
            fits(node).then(|| Branch {
                sums: sums_with(node),
                longer: if set.len() < most_parents {
                    self.grow(&set.toggled(node), most_parents, kinds, clock)
                } else {
                    Vec::new()
                },
            })
        };
        if set.len() < 3.min(most_parents) {
            (first..self.nodes()).into_par_iter().map(branch).collect()
        } else {
            (first..self.nodes()).map(branch).collect()
        }
    }
}
