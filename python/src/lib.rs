//! The native half of the Python package. It converts arguments and results, and holds no statistics.

#[path = "../../src/cli/mod.rs"]
mod cli;
mod fitted;
mod frames;
mod job;
mod keywords;
mod tables;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyfunction]
fn command(arguments: Vec<std::ffi::OsString>) -> u8 {
    cli::main(arguments)
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::command;
    #[pymodule_export]
    use super::fitted::{Fitted, FittedPredictor, merge};
    #[pymodule_export]
    use super::keywords::Keywords;
    #[pymodule_export]
    use super::tables::ReadTable;
}
