//! Whether to trust a run.

use crate::math::Diagnosis;
use crate::monitor::Clock;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It reached its goal.
    Done,
    /// Its work budget ran out.
    Budget,
    /// Its time limit ran out.
    Time,
    /// The monitor interrupted it.
    Interrupted,
}

/// Whether to trust a run's numbers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Convergence {
    /// Whether the chains agree and every standard error is within the tolerance.
    pub converged: bool,
    /// Why the run ended.
    pub stop: Stop,
    /// Whether models were weighed one by one, so that errors are those of models, not arcs.
    pub by_model: bool,
    /// The largest Monte Carlo standard error, or an exact run's rounding error.
    pub largest_error: f64,
    /// The standard error aimed at.
    pub tolerance: f64,
    /// R-hat of the chains' scores, which is near 1 when they agree.
    pub r_hat: Option<f64>,
    /// The sweeps made by each chain.
    pub sweeps: u64,
    /// After an update by reweighting, the effective number of draws left.
    pub effective_sample: Option<f64>,
}

impl Convergence {
    /// For a method that has no sampling error, and that has or has not reached its goal.
    pub(super) fn reached(converged: bool, clock: Clock) -> Self {
        let stop = match converged {
            _ if clock.monitor.interrupted() => Stop::Interrupted,
            true => Stop::Done,
            false if clock.expired() => Stop::Time,
            false => Stop::Budget,
        };
        let (by_model, largest_error, tolerance, r_hat, sweeps, effective_sample) = Default::default();
        Self { converged, stop, by_model, largest_error, tolerance, r_hat, sweeps, effective_sample }
    }

    pub(super) fn sampled(diagnosis: Diagnosis, tolerance: f64, sweeps: u64, clock: Clock) -> Self {
        let (largest_error, r_hat) = (diagnosis.error, diagnosis.r_hat.filter(|r_hat| r_hat.is_finite()));
        Self { largest_error, tolerance, r_hat, sweeps, ..Self::reached(diagnosis.has_converged(tolerance), clock) }
    }
}
