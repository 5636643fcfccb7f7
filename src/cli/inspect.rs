//! `manydags inspect`

use manydags::Result;

use super::files::{Files, write};
use super::flags::{FormatFlag, TableFlags, Threads};
use super::terminal::use_threads;

/// Show how each column of a table would be read
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags inspect table.csv --bins 'age=18,65'")]
pub struct Inspect {
    /// Also write how the table is read as a study file, to edit
    #[arg(short, long, value_name = "STUDY.toml")]
    output: Option<std::path::PathBuf>,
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
        let files = Files::reading(self.table.inputs());
        let (output, screen) = (files.create_if(self.output)?, files.screen()?);
        let (study, paths) = self.table.study()?;
        let table = study.read_table(&paths)?;
        output.map_or(Ok(()), |output| write(output, &table.description().to_study(&study.table)))?;
        write(screen, &table.description().to_format(self.format.or(study.format)))
    }
}
