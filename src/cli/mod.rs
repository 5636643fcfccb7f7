//! The command line: one file to a subcommand, using only the library's public API.

mod assess;
mod completions;
mod example;
mod export;
mod files;
mod flags;
mod impute;
mod inspect;
mod learn;
mod merge;
mod predict;
mod query;
mod report;
mod score;
mod show;
mod simulate;
mod terminal;
mod update;

use std::ffi::OsString;

use clap::Parser;
use manydags::{Error, Result, Setting};

/// Learns which Bayesian networks could have produced a table, and averages answers over them.
#[derive(clap::Parser)]
#[command(
    version,
    max_term_width = 110,
    after_help = "Start with:\n  manydags learn table.csv -o table.run\n  manydags query table.run 'P(y=yes | x=1)'"
)]
pub enum Command {
    Learn(learn::Learn),
    Show(show::Show),
    Inspect(inspect::Inspect),
    Score(score::Score),
    Query(query::Query),
    Predict(predict::Predict),
    Impute(impute::Impute),
    Simulate(simulate::Simulate),
    Assess(assess::Assess),
    Report(report::Report),
    Export(export::Export),
    Update(update::Update),
    Merge(merge::Merge),
    Example(example::Example),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Learn(command) => command.run(),
            Self::Show(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Score(command) => command.run(),
            Self::Query(command) => command.run(),
            Self::Predict(command) => command.run(),
            Self::Impute(command) => command.run(),
            Self::Simulate(command) => command.run(),
            Self::Assess(command) => command.run(),
            Self::Update(command) => command.run(),
            Self::Merge(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Example(command) => command.run(),
            Self::Completions(command) => command.run(),
        }
    }
}

/// Runs the command with these arguments, of which the first is its name, and returns its exit code.
pub fn main(arguments: Vec<OsString>) -> u8 {
    Setting::spell_with(|Setting(name)| format!("--{}", name.replace('_', "-")));
    match files::unless_closed(Command::parse_from(terminal::ARGUMENTS.get_or_init(|| arguments)).run()) {
        Ok(()) => 0,
        Err(error) => {
            terminal::notice(&format!("error: {error}"));
            if matches!(error, Error::Interrupted) { 130 } else { 1 }
        }
    }
}
