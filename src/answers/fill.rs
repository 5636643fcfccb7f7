//! Fills the gaps of the rows that a posterior was learned from. Those rows have already
//! weighed the networks, so they do not reweight them as new evidence would.

use std::time::Instant;

use super::batch_plan::{BatchPlan, Networks, Results};
use super::ensemble::Ensemble;
use crate::data::MISSING;
use crate::error::Result;
use crate::inference::Eliminator;
use crate::math::Random;
use crate::monitor::Deadline;

/// The fewest draws of the tables that are better than their means.
const LEAST_DRAWS: usize = 40;

pub(crate) struct Filler<'a> {
    drawn: &'a Drawn,
    eliminator: Eliminator,
    plan: BatchPlan,
    results: Results,
}

/// Draws of the graph and its tables, from which [`Filler`]s work.
pub(crate) struct Drawn {
    networks: Networks,
    arities: Vec<usize>,
}

impl Ensemble {
    pub(crate) fn drawn(&self, count: usize) -> Result<Drawn> {
        Ok(Drawn { networks: self.with_drawn_tables(count)?, arities: self.arities.clone() })
    }

    /// Networks for finding the most probable values: `count` draws or, if there is no room for enough of them, posterior means.
    pub(crate) fn for_filling(&self, count: usize) -> Result<Drawn> {
        match self.room_for(count) {
            room if room >= LEAST_DRAWS => self.drawn(room),
            _ => Ok(Drawn { networks: self.with_mean_tables(count)?, arities: self.arities.clone() }),
        }
    }

    /// Each of `count` draws in turn, so that only one is held at a time.
    pub(crate) fn one_by_one(&self, count: usize) -> impl Iterator<Item = Result<Drawn>> {
        let alone = |(member, tables)| {
            let mut networks = Networks::default();
            networks.tables = tables;
            networks.push(1.0, &self.graph(member), &self.arities, (0..self.arities.len() as u32).collect());
            Drawn { networks, arities: self.arities.clone() }
        };
        (0..count).map(self.drawer(count)).map(move |drawn| drawn.map(alone))
    }
}

impl Drawn {
    /// Keeps as many networks as can fill this many `rows` in time, judged by filling the `trial` rows from one.
    pub fn fit_into(&mut self, deadline: Deadline, trial: impl Iterator<Item = Vec<u16>>, rows: f64) {
        let keep = |count| Self { networks: self.networks.spaced(count, &self.arities), arities: self.arities.clone() };
        let (one, started, brief) = (keep(1), Instant::now(), deadline.share(0.1));
        let mut filler = one.filler();
        let filled = trial.take_while(|_| !brief.has_passed()).map(|row| filler.marginals(&row)).count();
        let each = started.elapsed().as_secs_f64() / filled.max(1) as f64 * rows;
        let count = (0.7 * deadline.seconds_left().unwrap_or(f64::INFINITY) / each) as usize;
        if count < self.networks.entries.len() {
            *self = keep(count.max(1));
        }
    }

    /// A whole row from network number `draw`.
    pub fn simulate(&self, draw: usize, random: &mut Random) -> Vec<u16> {
        let (entry, mut row) = (&self.networks.entries[draw], vec![MISSING; self.arities.len()]);
        let table = |child: usize| self.networks.tables[entry.tables[child] as usize].as_slice();
        entry.factors.fill_forwards(&entry.factors.order, table, &mut row, random);
        row
    }

    pub fn filler(&self) -> Filler<'_> {
        let (eliminator, plan, results) = Default::default();
        Filler { drawn: self, eliminator, plan, results }
    }
}

impl Filler<'_> {
    /// A bound on the standard error from any inference so far that had to be sampled.
    pub fn inference_error(&self) -> f64 {
        self.results.error.max(self.eliminator.error)
    }

    /// The posterior of each missing value of the row, by variable; empty where it is observed.
    pub fn marginals(&mut self, row: &[u16]) -> Vec<Vec<f64>> {
        let Drawn { networks, arities } = self.drawn;
        let widths = || row.iter().zip(arities).map(|(&code, &arity)| if code == MISSING { arity } else { 0 });
        let starts = Vec::from_iter(widths().scan(0, |start, width| Some(std::mem::replace(start, *start + width))));
        let mut sums = vec![0.0; widths().sum()];
        self.plan.compile(networks, row, |_| true, &mut self.eliminator.splitter);
        self.plan.run(networks, row, || 0, &mut self.results);
        self.plan.average(arities, |node| starts[node], &mut self.results, &mut sums);
        starts.iter().zip(widths()).map(|(&start, width)| sums[start..start + width].to_vec()).collect()
    }

    /// The row with its gaps drawn jointly from network number `draw`.
    pub fn complete(&mut self, row: &[u16], draw: usize, random: &mut Random) -> Vec<u16> {
        let Networks { entries, tables, .. } = &self.drawn.networks;
        let table = |child: usize| tables[entries[draw].tables[child] as usize].as_slice();
        let (filled, _) = self.eliminator.complete((&entries[draw].factors, row), true, table, random);
        filled
    }
}
