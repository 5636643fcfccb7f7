//! The density of whole rows under drawn networks.

use rayon::prelude::*;

use crate::answers::ensemble::Ensemble;
use crate::data::Cases;
use crate::error::Result;
use crate::family::Case;
use crate::inference::DrawnNetwork;
use crate::math::{log_sum_exp, stream};

/// The families evaluated in all.
const EVALUATIONS: usize = 20_000_000;
/// The points in the sum over one row's gaps.
const POINTS: f64 = 24.0;

impl Ensemble {
    /// For each row, what `summary` makes of its log densities.
    fn by_row(&self, cases: &Cases, summary: impl Fn(Vec<f64>) -> f64 + Sync) -> Result<Vec<f64>> {
        let affordable = EVALUATIONS.min((self.deadline.work_left() / 120.0) as usize)
            / ((0..cases.weights.len())
                .map(|row| if cases.gaps(row).is_empty() { 1 } else { POINTS as usize / 2 })
                .sum::<usize>()
                * self.arities.len())
            .max(1);
        let networks = self.drawn_networks(affordable.clamp(20, 1000))?;
        let of_row = |case: &mut Case, row: usize| {
            let (gaps, mut random) = (cases.gaps(row), stream(self.seed, "density", row as u64));
            case.fill(&cases.row(row));
            let log_density = |network: &DrawnNetwork| {
                if gaps.is_empty() {
                    network.log_density(0..self.arities.len(), case)
                } else {
                    network.log_observed(&gaps, case, POINTS, &mut random)
                }
            };
            summary(networks.iter().map(log_density).collect())
        };
        Ok((0..cases.weights.len()).into_par_iter().map_init(|| Case::new(self.schema()), of_row).collect())
    }

    /// The log posterior predictive density of each row.
    pub(crate) fn log_densities(&self, cases: &Cases) -> Result<Vec<f64>> {
        self.by_row(cases, |logs| log_sum_exp(logs.iter().copied()) - (logs.len() as f64).ln())
    }

    /// That of each of the table's own rows given all the others, by truncated importance sampling (Ionides 2008).
    pub(crate) fn log_densities_left_out(&self, cases: &Cases) -> Result<Vec<f64>> {
        self.by_row(cases, |logs| {
            let most = log_sum_exp(logs.iter().map(|log| -log)) - 0.5 * (logs.len() as f64).ln();
            log_sum_exp(logs.iter().map(|log| log + (-log).min(most)))
                - log_sum_exp(logs.iter().map(|log| (-log).min(most)))
        })
    }
}
