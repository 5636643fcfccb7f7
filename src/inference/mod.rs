//! Answers in one network with fixed probabilities: variable elimination, and sampling.

mod circuit;
mod drawn;
mod elimination;
mod factor_graph;
mod network;
mod one_row;
mod pieces;
mod plan;

pub(crate) use circuit::Circuit;
pub(crate) use drawn::DrawnNetwork;
pub(crate) use elimination::{Eliminator, Solution};
pub(crate) use factor_graph::FactorGraph;
pub use network::Network;
pub(crate) use pieces::{Piece, Splitter};
pub(crate) use plan::Work;
