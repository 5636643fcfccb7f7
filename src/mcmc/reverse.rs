//! Reverses one arc. Most accepted reversals move within an equivalence class.

use rand::RngExt;

use super::chain::Chain;
use super::guide::Guide;
use crate::score::Scorer;

impl Chain<'_> {
    pub(super) fn reverse_arc(&mut self, scorer: &Scorer, guide: &Guide) {
        let child = guide.pick_node(&mut self.random);
        let choices = self.graph[child].len();
        if choices == 0 {
            return;
        }
        let parent = usize::from(self.graph[child].as_slice()[self.random.random_range(0..choices)]);
        let (of_child, of_parent) = (self.families[child], self.families[parent]);
        let gain = self.notebook.neighbourhood(scorer, of_child).gains[parent]
            + self.notebook.neighbourhood(scorer, of_parent).gains[child];
        let (forward, back) =
            (guide.attention(child) / choices as f64, guide.attention(parent) / (self.graph[parent].len() + 1) as f64);
        if gain < -20.0 || self.random.random::<f64>() * forward >= gain.exp() * back {
            return;
        }
        // Another path from the parent would close a cycle. There is none through a parent's own parent.
        if self.graph[child].iter().any(|other| other != parent && !self.graph[parent].contains(other)) {
            self.lineage.choose(&[parent]);
            if self.graph[child].iter().any(|other| other != parent && self.lineage.of(&self.graph, other) != 0) {
                return;
            }
        }
        let changes =
            [(child, self.notebook.toggled(of_child, parent)), (parent, self.notebook.toggled(of_parent, child))];
        self.offer(scorer, &changes);
    }
}
