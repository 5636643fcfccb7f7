//! What is believed before the data: which graphs are allowed, what they weigh, and
//! the Dirichlet priors of their tables.

mod knowledge;
mod parameters;
mod structure;

pub use knowledge::{ArcPrior, Knowledge};
pub(crate) use knowledge::{graph_of, graph_with};
pub use parameters::{Belief, Score, TablePrior};
pub(crate) use parameters::{FamilyPrior, ParameterPrior};
pub(crate) use structure::StructurePrior;
pub use structure::{CellLimit, GraphPrior};
