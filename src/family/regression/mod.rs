//! Regressions: logistic, multinomial, ordered, normal and over-dispersed Poisson, with smooth terms, products and
//! shrinkage.

mod anchor;
mod bge;
mod bound;
mod derivatives;
mod design;
mod draws;
mod earlier;
mod encoding;
mod estimates;
mod extensions;
mod fit;
mod foothold;
mod form_fit;
mod laplace;
mod links;
mod multinomial;
mod observations;
mod ordered;
mod scale;
mod start;
mod strong_parents;
mod terms;
#[cfg(test)]
mod tests;
mod update;

pub(crate) use anchor::RegressionAnchor;
pub(crate) use bge::Bge;
pub(crate) use design::Design;
pub(crate) use draws::{Linear, Regression, RegressionPosterior, StoredForm};
pub(crate) use encoding::{Encoding, Numeric};
pub(crate) use fit::RegressionFit;
pub(crate) use laplace::Noise;
pub(crate) use scale::Scale;
pub(crate) use terms::{Link, Schema, Shrinkage};
