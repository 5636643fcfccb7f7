//! `manydags report`

use std::path::PathBuf;

use manydags::{Output, Result, Results, Run, Study, View};

use super::files::{Files, write};
use super::flags::{Threads, ViewFlags};
use super::terminal::use_threads;

/// Write a run as one self-contained HTML page
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags report table.run --query 'P(y=yes | x=1)' -o table.html")]
pub struct Report {
    /// A file saved by `learn -o`
    run: PathBuf,
    /// Where to write the page [default: standard output]
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    view: ViewFlags,
}

pub fn write_page(run: &Run, view: &View, output: Output) -> Result<()> {
    write(output, &Results::new(run, &View { top: view.top.or(Some(10)), ..view.clone() })?.to_html()?)
}

impl Report {
    pub fn run(self) -> Result<()> {
        use_threads(self.threads.threads)?;
        let output = Files::reading([&self.run]).create(self.output.as_deref())?;
        write_page(&Run::read(self.run)?, &self.view.over(&Study::default()), output)
    }
}
