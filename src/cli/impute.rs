//! `manydags impute`

use std::path::PathBuf;
use std::time::Instant;

use manydags::{ImputeOptions, Output, Result, Selection, write_imputations};

use super::flags::{LearnFlags, TableFlags};
use super::terminal::{Terminal, notice};

/// Write a table back with its missing cells filled
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  manydags impute table.csv --probabilities -o filled.csv\n  manydags impute table.csv --draws 20 -o long.csv"
)]
pub struct Impute {
    /// Where to write the CSV [default: standard output]
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// Add a column with the probability of each filled value
    #[arg(long, conflicts_with = "draws")]
    probabilities: bool,
    /// Write M proper imputations, in the long layout that R's mice::as.mids reads
    #[arg(long, value_name = "M", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    draws: Option<u16>,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    learn: LearnFlags,
}

impl Impute {
    pub fn run(self) -> Result<()> {
        let started = Instant::now();
        let output = Output::create(self.output.as_deref(), &self.table.inputs())?;
        let (mut study, paths) = self.table.study()?;
        self.learn.apply(&mut study)?;
        // The rest of a time limit is for filling the rows.
        let limit = study.settings.seconds;
        study.settings.seconds = limit.map(|seconds| 0.8 * seconds);
        let table = study.read_table(&paths)?;
        notice(&table.description().summary());
        let posterior = Terminal::new().learn(&table, &study.settings, started)?;
        notice(&posterior.verdict());
        let seconds = limit.map(|limit| limit - started.elapsed().as_secs_f64());
        let options = ImputeOptions { probabilities: self.probabilities, draws: self.draws.map(usize::from), seconds };
        write_imputations(&table, &posterior.ensemble(&Selection::default())?, &options, output)
    }
}
