//! The posterior over graphs. Nothing here knows what a family is made of.

mod exact;
mod mcmc;
mod search;

pub use exact::MOST_EXACT_VARIABLES;
pub(crate) use exact::{EXACT_DRAWS, Enumerator, exact_bytes, exact_cost, sum_exactly};
pub(crate) use mcmc::{
    ArcEstimate, ChainOptions, ChainRecord, Imputed, Sample, Sampled, Start, Target, largest_error, run_chains, starts,
};
pub(crate) use search::{Effort, interactions};
