//! `manydags simulate`

use std::path::PathBuf;

use manydags::{Result, Saved, Selection, write_simulated};

use super::files::Files;
use super::flags::{SelectionFlags, Threads};
use super::terminal::use_threads;

/// Draw rows from a run or a network
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags simulate alarm.bif.gz --rows 1000 --seed 7 -o alarm.csv")]
pub struct Simulate {
    /// A file saved by `learn -o`, or a network file
    #[arg(value_name = "RUN-or-NETWORK")]
    source: PathBuf,
    /// The number of rows
    #[arg(long, value_name = "N")]
    rows: usize,
    /// Where to write the CSV [default: standard output]
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// The random seed
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl Simulate {
    pub fn run(self) -> Result<()> {
        use_threads(self.threads.threads)?;
        let output = Files::reading([&self.source]).create(self.output.as_deref())?;
        let saved = Saved::read(&self.source)?;
        let ensemble = saved.ensemble(&self.selection.over(Selection::default()))?.with_seed(self.seed);
        write_simulated(&ensemble, self.rows, output)
    }
}
