//! The moves of a chain on a table with gaps: the check of every graph move against the
//! current completion, and a move that changes an arc and the imputed values together.

use rand::RngExt;

use super::chain::Chain;
use super::guide::Guide;
use crate::error::Result;
use crate::graph::{Family, NodeSet};
use crate::math::{Wide, pick};
use crate::score::Scorer;

/// The joint moves in a sweep, for each column's worth of missing cells.
const JOINT_MOVES: f64 = 16.0;

/// New families, chosen without regard to the imputed values.
struct Proposal {
    changed: Vec<Family>,
    /// What the guiding weights think of it. The move back has the opposite gain.
    gain: f64,
    /// The log of the chance of the move back over that of this one.
    log_hastings: f64,
}

impl Chain<'_> {
    /// The second stage of delayed acceptance: the ratio of true to guiding weights.
    /// The gaps of the node `redrawn` are imputed afresh under the new families.
    pub(super) fn confirms(&mut self, scorer: &Scorer, changes: &[(usize, u32)], redrawn: Option<usize>) -> bool {
        let Some(completion) = &mut self.completion else { return true };
        let mut guiding = |family: u32| self.notebook.neighbourhood(scorer, family).log_weight;
        let expected: f64 =
            changes.iter().map(|&(child, family)| guiding(family) - guiding(self.families[child])).sum();
        let log_threshold = self.random.random::<f64>().ln() + expected;
        let new = changes.iter().map(|&(_, family)| self.notebook.family(family));
        match redrawn {
            Some(node) => completion.try_with_graph(
                node,
                &self.graph,
                &new.cloned().collect::<Vec<_>>(),
                log_threshold,
                &mut self.random,
            ),
            None => {
                new.map(|(child, parents)| {
                    completion.log_weight(*child, parents) - completion.log_weight(*child, &self.graph[*child])
                })
                .sum::<f64>()
                    > log_threshold
            }
        }
    }

    /// Confirms a block move. If it links or unlinks variables with many gaps, one of them may be
    /// imputed afresh. The chance of that is the same for the move back.
    pub(super) fn confirms_block(&mut self, scorer: &Scorer, changes: &[(usize, u32)]) -> bool {
        let Some(shares) = self.completion.as_ref().map(|completion| &completion.gaps.shares) else { return true };
        let new_parents = |child: usize| {
            changes
                .iter()
                .find(|change| change.0 == child)
                .map_or(&self.graph[child], |change| self.notebook.parents(change.1))
        };
        let is_linked_once = |&(a, b): &(usize, usize)| {
            (self.graph[a].contains(b) || self.graph[b].contains(a))
                != (new_parents(a).contains(b) || new_parents(b).contains(a))
        };
        let arcs = changes.iter().flat_map(|&(child, _)| {
            self.graph[child].iter().chain(new_parents(child).iter()).map(move |parent| (parent, child))
        });
        let ends: NodeSet = arcs.filter(is_linked_once).flat_map(|(a, b)| [a, b]).collect();
        let chances = || ends.iter().map(|node| (4.0 * shares[node]).powi(2).min(1.0));
        let total = chances().sum::<f64>();
        let chosen = pick(&mut self.random, total.max(1.0) + 0.1, chances().chain([(1.0 - total).max(0.0) + 0.1]));
        let redrawn = ends.iter().nth(chosen);
        self.confirms(scorer, changes, redrawn)
    }

    /// Makes the joint moves of one sweep, then redraws every gap.
    pub(super) fn move_with_gaps(&mut self, scorer: &Scorer, guide: &Guide) -> Result<()> {
        let Some(shares) = self.completion.as_ref().map(|completion| &completion.gaps.shares) else { return Ok(()) };
        // The more of a variable is missing, the more its imputed values hold the graph in place.
        let chances = || shares.iter().enumerate().map(|(node, share)| share * guide.attention(node));
        let (moves, total) = (JOINT_MOVES * shares.iter().sum::<f64>() + self.random.random::<f64>(), chances().sum());
        for _ in 0..if self.graph.len() > 1 { moves as usize } else { 0 } {
            let node = pick(&mut self.random, total, chances());
            let other = guide.pick_neighbour(&mut self.random, node);
            let (parent, child) = if self.random.random() { (node, other) } else { (other, node) };
            let proposal = if self.random.random_bool(0.3) {
                self.propose_arc(scorer, parent, child)
            } else {
                self.propose_family(guide, parent, child)
            };
            proposal.into_iter().for_each(|proposal| self.try_jointly(proposal, node, shares[node]));
        }
        self.completion.as_mut().map_or(Ok(()), |completion| completion.redraw(&self.graph, &mut self.random))
    }

    /// Deletes, reverses or adds one arc.
    fn propose_arc(&mut self, scorer: &Scorer, parent: usize, child: usize) -> Option<Proposal> {
        let mut toggles = vec![(child, parent)];
        toggles.extend(self.graph[parent].contains(child).then_some((parent, child)));
        let changed: Vec<_> =
            toggles.iter().map(|&(child, parent)| (child, self.graph[child].toggled(parent))).collect();
        self.lineage.choose(&[child]);
        let closes_cycle =
            self.graph[parent].iter().any(|other| other != child && self.lineage.of(&self.graph, other) != 0);
        if closes_cycle || !changed.iter().all(|(child, parents)| scorer.structure.allows(*child, parents)) {
            return None;
        }
        let gain = |&(child, parent): &(usize, usize)| {
            self.notebook.neighbourhood(scorer, self.families[child]).gains[parent].clamp(-1e6, 1e6)
        };
        Some(Proposal { gain: toggles.iter().map(gain).sum(), changed, log_hastings: 0.0 })
    }

    /// Draws a listed parent set that has `parent` if the current one lacks it, and the other way round.
    /// The guiding weights then choose the other parents, but not whether there is this one, which they misjudge most.
    fn propose_family(&mut self, guide: &Guide, parent: usize, child: usize) -> Option<Proposal> {
        let (list, had_it) = (&guide.lists[child], self.graph[child].contains(parent));
        let current = list.find(&self.graph[child])?;
        self.lineage.choose(&[child]);
        let (mut totals, mut options) = ([Wide::ZERO; 2], Vec::new());
        for (index, set) in list
            .sets
            .iter()
            .enumerate()
            .filter(|(_, set)| set.iter().all(|node| self.lineage.of(&self.graph, node) == 0))
        {
            totals[usize::from(set.contains(parent) != had_it)] += list.entries[index].weight;
            options.extend((set.contains(parent) != had_it).then_some(index));
        }
        self.work += 10 * list.sets.len() as u64;
        let chosen = *options.get(pick(
            &mut self.random,
            1.0,
            options.iter().map(|&index| list.entries[index].weight.ratio(totals[1])),
        ))?;
        let gain = totals[1].log() - totals[0].log();
        let log_hastings = gain + list.entries[current].log_weight - list.entries[chosen].log_weight;
        Some(Proposal { changed: vec![(child, list.sets[chosen].clone())], gain, log_hastings })
    }

    fn try_jointly(&mut self, Proposal { changed, gain, log_hastings }: Proposal, node: usize, share_missing: f64) {
        // A cheap first stage spares the pass over the rows where the observed cells already object.
        let screen = 0.4 * (1.0 - share_missing).powi(3) * gain;
        if self.random.random::<f64>().ln() >= screen {
            return;
        }
        let log_threshold = self.random.random::<f64>().ln() + screen - log_hastings;
        if self.completion.as_mut().is_some_and(|completion| {
            completion.try_with_graph(node, &self.graph, &changed, log_threshold, &mut self.random)
        }) {
            let changes: Vec<_> =
                changed.into_iter().map(|(child, parents)| (child, self.notebook.number(child, parents))).collect();
            self.adopt(&changes);
        }
    }
}
