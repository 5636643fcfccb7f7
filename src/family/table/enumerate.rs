//! Scores every allowed family up to a size, counting each set of variables once.

use rayon::prelude::*;

use super::counts::{Groups, cell_totals};
use super::scorer::TableScorer;
use crate::family::scorer::{Scorer, Visitor};
use crate::graph::{FamilyWeights, NodeSet};
use crate::monitor::Clock;

/// A pass over many small groups costs as much as this many plain counts.
const MOST_COUNTED_SINGLY: usize = 4;

/// The sets made by adding to one set a variable from `first` on.
#[derive(Default)]
struct Branch {
    first: usize,
    /// The sum over cells for each of them and each kind of sum; NaN where the set is over the limits.
    sums: Vec<f64>,
    /// Their own branches, unless they are the largest sets needed.
    longer: Vec<Branch>,
}

static BARE: Branch = Branch { first: 0, sums: Vec::new(), longer: Vec::new() };

impl Branch {
    #[inline]
    fn with(&self, node: usize) -> &Self {
        self.longer.get(node - self.first).unwrap_or(&BARE)
    }

    #[inline]
    fn sum_with(&self, node: usize, kind: usize, kinds: usize) -> f64 {
        self.sums.get((node - self.first) * kinds + kind).copied().unwrap_or(f64::NAN)
    }
}

/// A walk through one child's parent sets, in step through the tree for the parents and for the family.
struct Walk<'a, 'v> {
    scorer: &'a TableScorer<'a>,
    child: usize,
    kind: usize,
    kinds: usize,
    most_parents: usize,
    parents: NodeSet,
    visit: Visitor<'v>,
}

impl Walk<'_, '_> {
    fn descend(&mut self, margin: &Branch, joint: &Branch) {
        let (scorer, child, size) = (self.scorer, self.child, self.parents.len() + 1);
        let (required, is_default) = (&scorer.structure.required[child], scorer.likelihood.prior.is_default(child));
        for node in (after_last(&self.parents)..scorer.nodes()).filter(|&node| scorer.structure.may_link(node, child)) {
            let (stem, last) = if node < child { (margin.with(node), child) } else { (joint, node) };
            let log_likelihood = stem.sum_with(last, 0, self.kinds) - margin.sum_with(node, self.kind, self.kinds);
            if log_likelihood.is_nan() {
                continue;
            }
            self.parents.push(node);
            if size > required.len() && required.is_subset(&self.parents) {
                let log_weight = match is_default {
                    true => log_likelihood + scorer.structure.log_weight(child, &self.parents),
                    false => scorer.log_weight(child, &self.parents),
                };
                (self.visit)(&self.parents, log_weight);
            }
            if size < self.most_parents {
                self.descend(margin.with(node), stem.with(last));
            }
            self.parents.pop();
        }
    }
}

fn after_last(set: &NodeSet) -> usize {
    set.iter().next_back().map_or(0, |last| last + 1)
}

impl TableScorer<'_> {
    pub(super) fn enumerate(&self, most_parents: usize, clock: Clock, visitors: Vec<(usize, Visitor)>) -> Option<()> {
        let mut kinds: Vec<usize> =
            self.rows.arities.iter().chain([&1]).map(|&arity| self.likelihood.kind_of_sum(arity)).collect();
        kinds.sort_unstable();
        kinds.dedup();
        let most_parents = most_parents.min(self.structure.most_parents);
        let root = self.grow(&NodeSet::default(), None, most_parents, &kinds, clock);
        let of_child = |(child, mut visit): (usize, Visitor)| {
            let kind = kinds.partition_point(|&kind| kind < self.likelihood.kind_of_sum(self.rows.arities[child]));

            let (required, parents) = (&self.structure.required[child], NodeSet::default());
            visit(required, self.log_weight(child, required));
            if most_parents > 0 {
                let mut walk = Walk { scorer: self, child, kind, kinds: kinds.len(), most_parents, parents, visit };
                walk.descend(&root, root.with(child));
            }
        };
        (!clock.expired()).then(|| visitors.into_par_iter().for_each(of_child))
    }

    /// `shorter` holds the groups of the set without its last variable, if they were needed. Sets of `depth`
    /// variables are the largest that get a branch.
    fn grow(&self, set: &NodeSet, shorter: Option<&Groups>, depth: usize, kinds: &[usize], clock: Clock) -> Branch {
        let (first, cells) = (after_last(set), self.structure.cells(set));
        let later = || first..self.nodes();
        let fits = |node: usize| self.structure.fits(set.len(), cells * self.rows.arities[node] as f64);
        if !later().any(fits) || (later().len() > MOST_COUNTED_SINGLY && clock.expired()) {
            return Branch::default();
        }
        let pass_pays = |shorter: &&Groups| {
            later().len() > MOST_COUNTED_SINGLY || 32 * shorter.totals.len() < later().len() * self.rows.len()
        };
        let groups = match set.is_empty() {
            true => Some(self.packed.groups(set)),
            false => shorter.filter(pass_pays).map(|shorter| self.packed.split(shorter, first - 1)),
        };
        let mut sums = vec![f64::NAN; later().len() * kinds.len()];
        if let Some(groups) = &groups {
            for (kind, &states) in kinds.iter().enumerate() {
                let by_node = self.extension_sums(set, groups, states, first);
                sums.chunks_exact_mut(kinds.len()).zip(&by_node[first..]).for_each(|(sums, &sum)| sums[kind] = sum);
            }
        } else {
            for (node, sums) in later().zip(sums.chunks_exact_mut(kinds.len())).filter(|(node, _)| fits(*node)) {
                let totals = cell_totals(&self.rows, set.iter().chain([node]));
                let cells = cells * self.rows.arities[node] as f64;
                for (sum, &states) in sums.iter_mut().zip(kinds) {
                    *sum = self.likelihood.cell_sum(&totals, cells, states);
                }
            }
        }
        let branch = |node: usize| self.grow(&set.toggled(node), groups.as_ref(), depth, kinds, clock);
        let longer = match set.len() {
            size if size >= depth => Vec::new(),
            0..3 => later().into_par_iter().map(branch).collect(),
            _ => later().map(branch).collect(),
        };
        Branch { first, sums, longer }
    }
}
