//! Files: tables, studies, networks and runs in; results out.

mod bif;
mod export;
mod guard;
mod network_file;
mod output;
mod rows;
mod run;
mod saved;
mod study;
mod tables;
mod text;
mod xmlbif;

pub use export::{ExportFormat, Exported};
pub use guard::Guard;
pub use output::Output;
pub use rows::{write_imputations, write_predictions, write_simulated};
pub use run::FORMAT_VERSION;
pub use study::Study;
pub use tables::MOST_CELL_BYTES;
