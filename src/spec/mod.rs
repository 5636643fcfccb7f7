//! What the user asks: settings, priors, knowledge and queries, and all of them resolved against the variables.

mod knowledge;
mod lexer;
mod limits;
mod parameters;
mod query;
mod settings;
mod specification;
mod structure;

pub(crate) use knowledge::graph_of;
pub use knowledge::{ArcPrior, Knowledge};
pub(crate) use limits::FormLimits;
pub use parameters::{Belief, Score, TablePrior};
pub(crate) use parameters::{Form, ParameterPrior};
pub(crate) use query::{Contrast, Event, Query, Relation, Role};
pub(crate) use settings::check_window;
pub use settings::{Candidate, ClassRange, Method, NamedQuantity, Settings};
pub(crate) use specification::{Listed, Specification};
pub use structure::{CellLimit, GraphPrior};
pub(crate) use structure::{MOST_NUMBERED_CELLS, StructurePrior};
