//! Sorts rows into the cells of a set of variables, 64 rows at a time.

use multiversion::multiversion;
use smallvec::SmallVec;

use super::cells::for_each_margin;
use super::groups::{Groups, Run, WORD};
use super::packed::{BITMAP_LANES, MOST_PACKED_STATES, Packed};
use crate::data::Rows;
use crate::graph::NodeSet;

#[multiversion(targets = "simd")]
fn split_by_lanes(packed: &Packed, groups: &Groups, lanes: std::ops::Range<usize>) -> Groups {
    let room = (groups.runs.len() * (lanes.len() + 1)).min(packed.sources.len()) + 1;
    let most = room.min(groups.ends.len() * (lanes.len() + 1));
    let mut split = Groups { runs: Vec::new(), ends: Vec::with_capacity(most), totals: Vec::with_capacity(most) };
    let (mut kept, mut end, mut rest) = (vec![Run::default(); room], 0, groups.runs.clone());
    let mut unseen = rest.as_mut_slice();
    for (runs, &total) in groups.iter().zip(&groups.totals) {
        let (rest, mut left) = (unseen.split_off_mut(..runs.len()).unwrap_or_default(), total);
        // Every run is written, and the empty ones written over, since a branch would be mispredicted.
        for lane in lanes.clone() {
            let (strip, mut total) = (&packed.bitmaps[lane / BITMAP_LANES], 0);
            for rest in &mut *rest {
                let run = Run { mask: rest.mask & strip[rest.word as usize].0[lane % BITMAP_LANES], ..*rest };
                kept[end] = run;
                (end, total) = (end + usize::from(run.mask != 0), total + run.weight());
                rest.mask ^= run.mask;
            }
            split.close(end, total);
            left -= total;
        }
        for &run in &*rest {
            kept[end] = run;
            end += usize::from(run.mask != 0);
        }
        split.close(end, left);
    }
    kept.truncate(end);
    Groups { runs: kept, ..split }
}

impl Packed {
    pub fn groups(&self, set: &NodeSet) -> Groups {
        // Lopsided variables leave the rows in fewer runs, so they go first.
        let mut nodes: SmallVec<[usize; 12]> = set.iter().collect();
        nodes.sort_unstable_by_key(|&node| self.scatters[node]);
        let mut nodes = nodes.into_iter();
        let first = nodes.next().map_or_else(|| self.whole.clone(), |node| self.split(&self.whole, node));
        nodes.fold(first, |groups, node| self.split(&groups, node))
    }

    /// Divides each group by the states of one more variable.
    pub fn split(&self, groups: &Groups, node: usize) -> Groups {
        if self.rows.arities[node] <= MOST_PACKED_STATES {
            return split_by_lanes(self, groups, self.first_lanes[node]..self.first_lanes[node + 1]);
        }
        let (mut split, mut by_state) = (Groups::default(), vec![Vec::<Run>::new(); self.rows.arities[node]]);
        let mut seen = Vec::new();
        for runs in groups.iter() {
            for (run, row) in runs.iter().flat_map(|run| run.rows().map(move |row| (run, row))) {
                let state = self.state(node, row);
                seen.extend(by_state[state].is_empty().then_some(state));
                match by_state[state].last_mut() {
                    Some(last) if last.word == run.word => last.mask |= 1 << (row % WORD),
                    _ => by_state[state].push(Run { mask: 1 << (row % WORD), ..*run }),
                }
            }
            for state in seen.drain(..) {
                let total = by_state[state].iter().map(|run| run.weight()).sum();
                split.runs.append(&mut by_state[state]);
                split.close(split.runs.len(), total);
            }
        }
        split
    }

    #[inline]
    pub(super) fn state(&self, node: usize, stored_row: usize) -> usize {
        self.rows.columns[node][self.sources[stored_row] as usize].into()
    }

    /// Visits each variable of `set` with the totals of the groups merged across its states, some of them zero.
    pub fn for_each_margin(&self, groups: &Groups, set: &NodeSet, mut visit: impl FnMut(usize, &[u64])) {
        let firsts: Vec<usize> = groups.iter().filter_map(|runs| runs[0].rows().next()).collect();
        let occupied = Rows {
            arities: set.iter().map(|node| self.rows.arities[node]).collect(),
            columns: set.iter().map(|node| firsts.iter().map(|&row| self.state(node, row) as u16).collect()).collect(),
            weights: groups.totals.clone(),
        };
        for_each_margin(&occupied, |place, totals| visit(set.as_slice()[place].into(), totals));
    }
}
