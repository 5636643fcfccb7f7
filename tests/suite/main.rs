//! Tests of the command and of the public API. One binary keeps the build short.

mod architecture;
mod assess;
mod common;
mod conventions;
mod docs;
mod effects;
mod errors;
mod exact;
mod export;
mod exports_of_tools;
#[cfg(target_os = "linux")]
mod files;
mod gaps;
mod impute;
mod inspect;
mod knowledge;
mod latent;
mod library;
mod limits;
mod mcmc;
mod merge;
mod missing;
mod parsers;
mod predict;
mod query;
mod regressions;
mod run_file;
mod simulate;
mod strata;
mod study;
mod update;
