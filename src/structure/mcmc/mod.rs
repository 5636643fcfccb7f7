//! Markov chain Monte Carlo over DAGs, with one file to a move.

mod adapt;
mod archive;
mod block;
mod chain;
mod class_errors;
mod delayed_acceptance;
mod heavy_row;
mod joint;
mod lineage;
mod lists;
mod mode_jump;
mod proposals;
mod record;
mod restarts;
mod reverse;
mod runner;
mod sampler;
mod start;
#[cfg(test)]
mod tests;
mod toggle;

pub(crate) use chain::Imputed;
pub(crate) use record::{ArcEstimate, ChainRecord, Sample, largest_error};
pub(crate) use sampler::{ChainOptions, Sampled, run_chains};
pub(crate) use start::{Start, Target, starts};
