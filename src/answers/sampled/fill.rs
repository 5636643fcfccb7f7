//! The posterior of a row's gaps under drawn networks.

use crate::answers::ensemble::Ensemble;
use crate::data::Measured;
use crate::error::Result;
use crate::family::{Case, Local, Schema};
use crate::inference::DrawnNetwork;
use crate::math::{add_scaled, mix, stream};

/// The steps that the gaps of all the rows take together, and the least and the most for one row.
const STEPS: (f64, f64, f64) = (3e5, 100.0, 1000.0);
/// The networks through which a row passes. It takes a few steps in each, which lets it forget the last.
const MOST_NETWORKS: usize = 250;
/// Roughly the nanoseconds of one step of one gap.
const STEP_COST: f64 = 600.0;

/// What is believed of one gap.
#[derive(Clone, Default)]
pub(crate) enum GapPosterior {
    #[default]
    Observed,
    States(Vec<f64>),
    Number {
        mean: f64,
        square: f64,
    },
}

pub(crate) struct SampledFiller {
    networks: Vec<DrawnNetwork>,
    steps: usize,
    seed: u64,
}

impl Ensemble {
    /// For rows that have this many `gaps` in all.
    pub(crate) fn sampled_filler(&self, gaps: usize) -> Result<SampledFiller> {
        let gaps = gaps.max(1) as f64;
        let steps = (STEPS.0 / gaps).clamp(STEPS.1, STEPS.2).min(self.deadline.work_left() / STEP_COST / gaps).max(2.0)
            as usize;
        let networks = self.drawn_networks((steps / 2).min(MOST_NETWORKS))?;
        Ok(SampledFiller { steps: steps / networks.len(), networks, seed: self.seed })
    }
}

impl SampledFiller {
    /// By variable. The same row gets the same answer wherever it stands.
    pub fn posteriors(&self, row: &Measured, case: &mut Case) -> Vec<GapPosterior> {
        let (gaps, schema @ Schema { variables, .. }) = (row.gaps(), case.schema);
        let mut random =
            stream(row.values.iter().fold(self.seed, |hash, value| mix(hash ^ value.to_bits())), "fill", 0);
        let mut sums = vec![GapPosterior::Observed; variables.len()];
        for node in gaps.iter() {
            sums[node] = match variables[node].whole {
                true => GapPosterior::Number { mean: 0.0, square: 0.0 },
                false => GapPosterior::States(vec![0.0; variables[node].states.len()]),
            };
        }
        self.networks[0].complete(row, case, &mut random);
        let share = 1.0 / (self.networks.len() * self.steps) as f64;
        let mut note = |node: usize, value: f64, local: Option<&Local>| match (&mut sums[node], local) {
            (GapPosterior::States(sums), Some(Local::States(shares))) => add_scaled(sums, share, shares),
            (GapPosterior::States(sums), _) => sums[value as usize] += share,
            (GapPosterior::Number { mean, square }, _) => {
                // A skewed scale puts some draws far beyond the column's range, where they would swamp its mean.
                let range = schema.range(node);
                let (own, variance) =
                    local.map_or((value.clamp(range[0], range[1]), 0.0), |local| local.moments_within(range));
                (*mean, *square) = (*mean + share * own, *square + share * (variance + own * own));
            }
            (GapPosterior::Observed, _) => {}
        };
        for network in &self.networks {
            (0..self.steps).for_each(|_| network.redraw(&gaps, case, &mut random, &mut note));
        }
        sums
    }
}
