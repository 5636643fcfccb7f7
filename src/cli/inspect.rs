//! `manydags inspect`

use manydags::Result;

use super::files::{Files, write};
use super::flags::{FormatFlag, TableFlags, Threads};
use super::terminal::use_threads;

/// Show how each column of a table would be read
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags inspect table.csv --bins 'age=18,65'")]
pub struct Inspect {
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    format: FormatFlag,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        use_threads(self.threads.threads)?;
        let screen = Files::reading(self.table.inputs()).screen()?;
        let (study, paths) = self.table.study()?;
        write(screen, &study.read_table(&paths)?.description().to_format(self.format.or(study.format)))
    }
}
