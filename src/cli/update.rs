//! `manydags update`

use std::path::PathBuf;

use manydags::{Result, Run, Study, TableOptions};

use super::files::{Files, unless_closed};
use super::flags::{FileFlags, ResultFlags, Threads};
use super::show::print_results;
use super::terminal::{Terminal, use_threads};

/// Take more rows into a saved run, in one pass over them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags update old.run new.csv --earlier old.csv -o new.run")]
pub struct Update {
    /// A file saved by `learn -o`
    run: PathBuf,
    /// The new rows
    #[arg(required = true, value_name = "TABLE")]
    tables: Vec<PathBuf>,
    /// Save the updated run
    #[arg(short, long, value_name = "NEW")]
    output: Option<PathBuf>,
    /// The rows that the run has seen. With them, the graphs are learned again on all the rows
    #[arg(long, value_name = "TABLE")]
    earlier: Vec<PathBuf>,
    /// Take a label that the model has never seen as a missing value
    #[arg(long)]
    unknown_as_missing: bool,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    file: FileFlags,
    #[command(flatten)]
    results: ResultFlags,
}

impl Update {
    pub fn run(self) -> Result<()> {
        use_threads(self.threads.threads)?;
        let files =
            Files::reading(self.tables.iter().chain(&self.earlier).chain([&self.run]).chain(&self.results.compare));
        let (output, screen) = (files.create_if(self.output)?, files.screen()?);
        let ((view, format), mut options) = (self.results.view(&Study::default())?, TableOptions::default());
        self.file.apply(&mut options);
        let (old, terminal) = (Run::read(&self.run)?, Terminal::new(Some(&files)));
        let run = old.update(&self.tables, &self.earlier, &options, self.unknown_as_missing, &terminal)?;
        drop((terminal, old));
        unless_closed(output.map_or(Ok(()), |output| run.write(output)))?;
        print_results(&run, &view, format, screen)
    }
}
