//! Fills the gaps of the rows that a posterior was learned from. Those rows have already
//! weighed the networks, so they do not reweight them as new evidence would.

use super::Ensemble;
use super::program::{Networks, Program, Results};
use crate::dataset::MISSING;
use crate::error::Result;
use crate::math::{Random, stream};
use crate::network::{Splitter, Work};

pub(crate) struct Filler<'a> {
    networks: &'a Networks,
    arities: &'a [usize],
    splitter: Splitter,
    program: Program,
    results: Results,
}

/// Draws of the graph and its tables, from which [`Filler`]s work.
pub(crate) struct Drawn {
    networks: Networks,
    arities: Vec<usize>,
}

impl Ensemble<'_> {
    pub(crate) fn drawn(&self, count: usize) -> Result<Drawn> {
        Ok(Drawn { networks: self.with_drawn_tables(count)?, arities: self.arities.clone() })
    }
}

impl Drawn {
    /// A whole row from network number `draw`.
    pub fn simulate(&self, draw: usize, random: &mut Random) -> Vec<u16> {
        let (entry, mut row) = (&self.networks.entries[draw], vec![MISSING; self.arities.len()]);
        entry.wiring.fill_forwards(
            &entry.wiring.order,
            |child| &self.networks.tables[entry.tables[child] as usize],
            &mut row,
            random,
        );
        row
    }

    pub fn filler(&self) -> Filler<'_> {
        Filler {
            networks: &self.networks,
            arities: &self.arities,
            splitter: Splitter::default(),
            program: Program::default(),
            results: Results::default(),
        }
    }
}

impl Filler<'_> {
    /// The posterior of each missing value of the row, by variable; empty where it is observed.
    pub fn marginals(&mut self, row: &[u16]) -> Vec<Vec<f64>> {
        let widths = || row.iter().zip(self.arities).map(|(&code, &arity)| if code == MISSING { arity } else { 0 });
        let starts: Vec<usize> =
            widths().scan(0, |start, width| Some(std::mem::replace(start, *start + width))).collect();
        let mut sums = vec![0.0; widths().sum()];
        self.program.compile(self.networks, row, |_| true, &mut self.splitter);
        self.program.run(self.networks, row, || stream(0, "particles", 0), &mut self.results);
        self.program.average(self.arities, |node| starts[node], &mut self.results, &mut sums);
        starts.iter().zip(widths()).map(|(&start, width)| sums[start..start + width].to_vec()).collect()
    }

    /// The row with its gaps drawn jointly from network number `draw`.
    pub fn complete(&mut self, row: &[u16], draw: usize, random: &mut Random) -> Vec<u16> {
        let (entry, mut filled, mut work) = (&self.networks.entries[draw], row.to_vec(), Work::default());
        let table = |child: usize| self.networks.tables[entry.tables[child] as usize].as_slice();
        for piece in self.splitter.pieces(&entry.wiring, row, |_| true) {
            self.splitter.fill(&entry.wiring, row, &piece, table, (&mut work, random), &mut filled);
        }
        filled
    }
}
