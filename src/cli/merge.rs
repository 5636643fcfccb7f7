//! `manydags merge`

use std::path::PathBuf;

use manydags::{Result, Run, Study};

use super::files::{Files, unless_closed};
use super::flags::ResultFlags;
use super::show::print_results;

/// Pool runs of the same table that were made with different seeds
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags merge 1.run 2.run 3.run -o all.run")]
pub struct Merge {
    /// Files saved by `learn -o`
    #[arg(required = true, num_args = 2.., value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Save the pooled run
    #[arg(short, long, value_name = "NEW")]
    output: Option<PathBuf>,
    #[command(flatten)]
    results: ResultFlags,
}

impl Merge {
    pub fn run(self) -> Result<()> {
        let files = Files::reading(self.runs.iter().chain(&self.results.compare));
        let (output, screen) = (files.create_if(self.output)?, files.screen()?);
        let (view, format) = self.results.view(&Study::default())?;
        let runs: Vec<Run> = self.runs.iter().map(Run::read).collect::<Result<_>>()?;
        let run = Run::merged(&Vec::from_iter(&runs))?;
        unless_closed(output.map_or(Ok(()), |output| run.write(output)))?;
        print_results(&run, &view, format, screen)
    }
}
