//! The posterior over networks: learning it, ranking its models, merging runs and updating them.

mod builder;
mod check;
mod classes;
mod convergence;
mod crude;
mod findings;
mod learn;
mod merge;
mod outcome;
mod population;
mod ranking;
mod run;
mod update;
mod window;

pub(crate) use builder::{Draw, Graph, Spare};
pub use convergence::{Convergence, Stop};
pub(crate) use crude::Crude;
pub use findings::{ArcProbability, Posterior};
pub(crate) use findings::{Findings, Reweighting};
pub use learn::{
    DagScore, FamilyScore, MOST_LATENT_STATES, learn, learn_with, score_dag, score_families, score_network,
};
pub(crate) use learn::{comparisons, learn_from};
pub use merge::merge;
pub(crate) use population::{POPULATION, Population, grid_widths};
pub(crate) use ranking::Ranked;
pub use run::{Run, Saved};
pub use update::LEAST_EFFECTIVE_SAMPLE;
pub use window::{Average, Model, Selection, Window};
