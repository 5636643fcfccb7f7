//! Tests of the command and of the public API. One binary keeps the build short.

mod assess;
mod common;
mod docs;
mod exact;
mod export;
mod impute;
mod inspect;
mod knowledge;
mod latent;
mod mcmc;
mod missing;
mod parsers;
mod predict;
mod query;
mod run_file;
mod simulate;
mod strata;
mod study;
mod update;
