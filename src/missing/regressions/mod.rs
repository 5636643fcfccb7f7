//! Gaps where families may be regressions.

mod augmentation;
mod evidence;
mod guesses;
mod labellings;
mod layout;
mod moves;
mod state;
mod table;

pub(crate) use augmentation::RegressionGaps;
pub(crate) use evidence::RegressionEvidence;
pub(crate) use table::GappedTable;
