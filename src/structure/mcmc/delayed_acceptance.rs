//! With gaps, moves run on surrogate weights. This second stage corrects them to the true ones (delayed acceptance).

use rand::RngExt;

use super::chain::Chain;
use super::proposals::Proposals;
use crate::family::Scorer;
use crate::graph::{Family, NodeSet};

/// A smaller gain than this marks a move within an equivalence class, which no imputed value opposes.
pub(super) const TIE: f64 = 1e-6;
/// The most variables whose gaps are redrawn with one move.
const MOST_REDRAWN: usize = 6;
/// How much sooner the gaps of an arc's ends are redrawn than those of the other parents.
const PRIORITY_OF_ENDS: f64 = 3.0;

impl Chain<'_> {
    /// Whether the true weights accept families that the surrogate weights have. The gaps may be imputed
    /// afresh as well, with a chance that is the same for the move back.
    pub(super) fn passes_second_stage(
        &mut self,
        scorer: &dyn Scorer,
        proposals: &Proposals,
        changes: &[(usize, u32)],
    ) -> bool {
        let Some(gaps) = self.completion.as_ref().map(|completion| completion.gaps) else { return true };
        let changed: Vec<Family> = changes.iter().map(|&(_, family)| self.registry.family(family).clone()).collect();
        let mut surrogate = |family: u32| self.registry.neighbourhood(scorer, family).log_weight;
        let expected: f64 =
            changes.iter().map(|&(child, family)| surrogate(family) - surrogate(self.families[child])).sum();
        let log_threshold = self.random.random::<f64>().ln() + expected;
        // The more of a variable is missing, the more its imputed values hold the graph in place.
        let chance = |node: usize| gaps.shares()[node].powi(2) * (1.0 + 0.12 * proposals.attention(node));
        if expected.abs() > TIE
            && self.random.random::<f64>() < self.ends(&changed).iter().map(chance).sum::<f64>().min(0.9)
        {
            return self.accepts_with_new_values(&changed, log_threshold);
        }
        let Some(completion) = &mut self.completion else { return true };
        let gain = |(child, parents): &Family| {
            completion.values.log_weight(*child, parents) - completion.values.log_weight(*child, &self.graph[*child])
        };
        changed.iter().map(gain).sum::<f64>() > log_threshold
    }

    /// The ends of the arcs that these families would add or remove.
    fn ends(&self, changed: &[Family]) -> NodeSet {
        let mut ends = NodeSet::default();
        for (child, parents) in changed {
            let mut toggled = parents.clone();
            self.graph[*child].iter().for_each(|parent| toggled.toggle(parent));
            toggled.iter().chain([*child]).for_each(|node| ends.insert(node));
        }
        ends
    }

    /// Tries the families together with new values for their variables' gaps, which it keeps if they pass.
    pub(super) fn accepts_with_new_values(&mut self, changed: &[Family], log_threshold: f64) -> bool {
        let ends = self.ends(changed);
        let Some(completion) = &mut self.completion else { return true };
        let members = changed.iter().fold(ends.clone(), |members, (_, parents)| members.union(parents));
        let shares = completion.gaps.shares();
        let turn = |node: usize| {
            let priority = if ends.contains(node) { PRIORITY_OF_ENDS } else { 1.0 };
            (self.random.random::<f64>() / (priority * shares[node]), node)
        };
        let mut turns: Vec<(f64, usize)> = members.iter().filter(|&node| shares[node] > 0.0).map(turn).collect();
        turns.sort_by(|a, b| a.0.total_cmp(&b.0));
        let redrawn: Vec<usize> = turns.into_iter().take(MOST_REDRAWN).map(|turn| turn.1).collect();
        let mut freed = changed.to_vec();
        // The more of a variable is missing, the more its other tables hold its values in place, so they may go too.
        if let Some(&first) = redrawn.first()
            && self.random.random::<f64>() < (2.0 * shares[first]).powi(2).min(0.9)
        {
            let others = self.graph.iter().enumerate().filter(|(child, _)| changed.iter().all(|(own, _)| own != child));
            let involved = others.filter(|(child, parents)| *child == first || parents.contains(first));
            freed.extend(involved.map(|(child, parents)| (child, parents.clone())));
        }
        completion.values.try_with_graph(&redrawn, &self.graph, &freed, log_threshold, &mut self.random)
    }
}
