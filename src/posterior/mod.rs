//! The posterior over networks: learning it, ranking its models, merging runs and updating them.

mod builder;
mod check;
mod classes;
mod convergence;
mod findings;
mod learn;
mod merge;
mod outcome;
mod ranking;
mod run;
mod update;
mod window;

pub(crate) use builder::{Draw, Graph};
pub use convergence::{Convergence, Stop};
pub use findings::{ArcProbability, Posterior};
pub(crate) use findings::{Findings, Reweighting};
pub(crate) use learn::learn_from;
pub use learn::{
    DagScore, FamilyScore, MOST_LATENT_STATES, learn, learn_with, score_dag, score_families, score_network,
};
pub use merge::merge;
pub(crate) use ranking::Ranked;
pub use run::{Run, Saved};
pub use update::LEAST_EFFECTIVE_SAMPLE;
pub use window::{Average, Model, Selection, Window};
