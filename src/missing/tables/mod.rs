//! Gaps where every family is a table.

mod completion;
mod evidence;
mod gaps;
mod gibbs;
mod labels;
mod relabel;
mod sequential;
mod slots;

#[cfg(test)]
pub(crate) use completion::Completion;
pub(crate) use evidence::Evidence;
pub(crate) use gaps::{Gaps, impossible_row};
pub(crate) use labels::Reference;
