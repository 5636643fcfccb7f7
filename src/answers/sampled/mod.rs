//! Answers by sampling, for networks that no tables of states can hold: those with measurements or large regressions.

mod fill;
mod forecast;
mod network;
mod quantity;
mod rows;
mod walk;

pub(crate) use fill::{GapPosterior, SampledFiller};
pub use forecast::Predictive;
pub(crate) use forecast::{Forecaster, Probabilities, Walks, interval};
pub(crate) use walk::Known;
