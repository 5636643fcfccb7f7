//! Results for people and for scripts.

mod answers;
mod caveats;
mod checks;
mod columns;
mod compare;
mod csv_rows;
mod effect;
mod figures;
mod html;
mod json;
mod layout;
mod names;
mod node;
mod page;
mod picture;
mod results;
mod scores;
mod svg;
mod wording;

pub use answers::Answers;
pub use compare::Comparison;
pub(crate) use csv_rows::RowWriter;
pub(crate) use page::escaped;
pub use page::{Format, printable};
pub(crate) use picture::{Edge, Picture};
pub use results::{Results, View};
