//! A child given its parents. Each form of family has a folder, and gives an evidence, a posterior, draws and
//! densities. Searches, exact sums and chains see only [`Scorer`]; answers see only [`FamilyPosterior`].

mod by_child;
mod conditional;
mod form_scorer;
mod forms;
mod memo;
mod pooled;
mod posterior;
mod registry;
mod regression;
mod scorer;
mod table;

pub(crate) use by_child::ByChild;
pub(crate) use conditional::{Case, Conditional, Local};
pub(crate) use form_scorer::FormScorer;
pub(crate) use forms::{Anchor, FamilyFit, Forms};
pub(crate) use memo::Memo;
pub(crate) use posterior::{FamilyPosterior, Fitted};
pub(crate) use registry::FamilyRegistry;
pub(crate) use regression::{
    Encoding, Link, Noise, Numeric, Regression, RegressionPosterior, Scale, Schema, Shrinkage, StoredForm,
};
#[cfg(test)]
pub(crate) use scorer::Visitor;
pub(crate) use scorer::{Neighbourhood, RULED_OUT, Scorer, fold_families};
pub(crate) use table::{Counts, Dirichlets, Likelihood, Occupied, TableScorer, cell_totals};
