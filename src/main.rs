//! The `manydags` command.

mod cli;

use std::process::ExitCode;

use clap::Parser;
use manydags::{Error, Setting};

/// Inference makes many small allocations, which the system allocator serves slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    Setting::spell_with(|Setting(name)| format!("--{}", name.replace('_', "-")));
    match cli::unless_closed(cli::Command::parse().run()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            cli::notice(&format!("error: {error}"));
            ExitCode::from(if matches!(error, Error::Interrupted) { 130 } else { 1 })
        }
    }
}
