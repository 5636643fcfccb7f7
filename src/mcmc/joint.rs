//! The moves of a chain on a table with gaps: the check of every graph move against the
//! current completion, and a move that changes an arc and the imputed values together.

use rand::RngExt;

use super::chain::Chain;
use super::guide::Guide;
use crate::error::Result;
use crate::math::pick;
use crate::score::Scorer;

impl Chain<'_> {
    /// The second stage of delayed acceptance: the ratio of true to guiding weights.
    pub(super) fn confirms(&mut self, scorer: &Scorer, changes: &[(usize, u32)]) -> bool {
        let Some(completion) = &mut self.completion else { return true };
        let mut excess = |family: u32| {
            let guiding = self.notebook.neighbourhood(scorer, family).log_weight;
            let (child, parents) = self.notebook.family(family);
            completion.log_weight(*child, parents) - guiding
        };
        let log_ratio: f64 = changes.iter().map(|&(child, family)| excess(family) - excess(self.families[child])).sum();
        self.random.random::<f64>().ln() < log_ratio
    }

    /// Makes the joint moves of one sweep, then redraws every gap.
    pub(super) fn move_with_gaps(&mut self, scorer: &Scorer, guide: &Guide) -> Result<()> {
        let Some(shares) = self.completion.as_ref().map(|completion| &completion.gaps.shares) else { return Ok(()) };
        // The more of a variable is missing, the more its imputed values hold the graph in place.
        let total: f64 = shares.iter().sum();
        for _ in 0..if self.graph.len() > 1 { (8.0 * total + self.random.random::<f64>()) as usize } else { 0 } {
            let node = pick(&mut self.random, total, shares.iter().copied());
            self.move_arc_and_values(scorer, guide, node, shares[node])?;
        }
        self.completion.as_mut().map_or(Ok(()), |completion| completion.redraw(&self.graph, &mut self.random))
    }

    /// Deletes, reverses or adds an arc at `node`. The pair is chosen without regard to the graph.
    pub(super) fn move_arc_and_values(
        &mut self,
        scorer: &Scorer,
        guide: &Guide,
        node: usize,
        share_missing: f64,
    ) -> Result<()> {
        let other = guide.pick_neighbour(&mut self.random, node);
        let (parent, child) = if self.random.random() { (node, other) } else { (other, node) };
        let mut toggles = vec![(child, parent)];
        toggles.extend(self.graph[parent].contains(child).then_some((parent, child)));
        let changed: Vec<_> =
            toggles.iter().map(|&(child, parent)| (child, self.graph[child].toggled(parent))).collect();
        if !changed.iter().all(|(child, parents)| scorer.structure.allows(*child, parents)) {
            return Ok(());
        }
        self.lineage.choose(&[child]);
        if self.graph[parent].iter().any(|other| other != child && self.lineage.of(&self.graph, other) != 0) {
            return Ok(());
        }
        // A cheap first stage spares the pass over the rows where the observed cells already object.
        let gain: f64 = toggles
            .iter()
            .map(|&(child, parent)| {
                self.notebook.neighbourhood(scorer, self.families[child]).gains[parent].clamp(-1e6, 1e6)
            })
            .sum();
        let screen = 0.4 * (1.0 - share_missing).powi(3) * gain;
        if self.random.random::<f64>().ln() >= screen {
            return Ok(());
        }
        let log_threshold = self.random.random::<f64>().ln() + screen;
        if let Some(completion) = &mut self.completion
            && completion.try_with_graph(node, &self.graph, &changed, log_threshold, &mut self.random)?
        {
            let changes: Vec<_> =
                changed.into_iter().map(|(child, parents)| (child, self.notebook.number(child, parents))).collect();
            self.adopt(&changes);
        }
        Ok(())
    }
}
