//! Full tables with Dirichlet priors.

mod counts;
mod dirichlets;
mod enumerate;
mod likelihood;
mod parity;
mod scorer;
#[cfg(test)]
mod tests;
mod triples;

pub(crate) use counts::{Counts, Occupied, cell_totals};
pub(crate) use dirichlets::Dirichlets;
pub(crate) use likelihood::Likelihood;
pub(crate) use parity::parities;
pub(crate) use scorer::TableScorer;
