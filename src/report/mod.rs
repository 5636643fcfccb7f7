//! Results for people and for scripts.

mod answers;
mod columns;
mod figures;
mod page;
mod results;
mod scores;
mod wording;

pub use answers::Answers;
pub use page::{Format, printable};
pub use results::{Results, View};
