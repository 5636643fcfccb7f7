//! What the user asks: settings, priors, knowledge and queries, and all of them resolved against the variables.

mod effect;
mod knowledge;
mod lexer;
mod limits;
mod parameters;
mod query;
mod query_parser;
mod settings;
mod specification;
mod structure;

pub(crate) use effect::{Measure, ResolvedEffect, contrast_of, has_mean};
pub use knowledge::{ArcPrior, Effect, Knowledge};
pub(crate) use knowledge::{graph_of, listed};
pub(crate) use limits::FormLimits;
pub use parameters::{Belief, Score, TablePrior};
pub(crate) use parameters::{Form, ParameterPrior};
pub use query::NamedQuantity;
pub(crate) use query::{Contrast, Event, Query, Relation, Role};
pub(crate) use settings::check_window;
pub use settings::{Candidate, ClassRange, Method, PopulationPrior, Settings};
pub(crate) use specification::{Listed, Specification};
pub use structure::{CellLimit, GraphPrior};
pub(crate) use structure::{MOST_NUMBERED_CELLS, NARROW_TABLE, StructurePrior};
