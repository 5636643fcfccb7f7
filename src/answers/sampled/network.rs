//! Draws whole networks from an ensemble.

use rayon::prelude::*;

use crate::answers::ensemble::{Ensemble, Member};
use crate::error::Result;
use crate::inference::DrawnNetwork;

/// The most cells of drawn tables that are held at once.
const MOST_CELLS_HELD: f64 = 5e7;

impl Ensemble {
    /// Equally weighted networks: `count` of them, or as many as there is memory for.
    pub(crate) fn drawn_networks(&self, count: usize) -> Result<Vec<DrawnNetwork>> {
        let cells = |member: &Member| {
            member.weight * member.families.iter().map(|&family| self.held_cells(family)).sum::<f64>()
        };
        let count = count.min((MOST_CELLS_HELD / self.members.iter().map(cells).sum::<f64>()) as usize).max(1);
        (0..count).into_par_iter().map(self.network_drawer(count)).collect()
    }

    /// Gives each of `count` equally weighted networks, by its number.
    pub(crate) fn network_drawer(&self, count: usize) -> impl Fn(usize) -> Result<DrawnNetwork> + Sync + Send {
        let pick = self.picker(count);
        move |index: usize| {
            let (member, mut random) = pick(index);
            let conditionals = member
                .families
                .iter()
                .map(|&family| Ok(self.posterior(family)?.draw(&mut random)))
                .collect::<Result<_>>()?;
            Ok(DrawnNetwork { conditionals, ..DrawnNetwork::new(self.graph(member)) })
        }
    }
}
