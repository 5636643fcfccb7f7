//! `manydags show`

use std::path::PathBuf;

use manydags::{Format, Output, Result, Results, Run, Study, View};

use super::files::{Files, write};
use super::flags::{ResultFlags, Threads};
use super::terminal::{notice, use_threads};

/// Print a saved run again, with another window, more models or new quantities
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags show table.run --window 100 --top 30")]
pub struct Show {
    /// A file saved by `learn -o`
    run: PathBuf,
    /// Print this variable's forms and coefficients instead
    #[arg(long, value_name = "VARIABLE")]
    node: Option<String>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    results: ResultFlags,
}

/// Formats that have no room for a warning get it on standard error.
pub fn print_results(run: &Run, view: &View, format: Format, screen: Output) -> Result<()> {
    if let Some(warning) = run.posterior.warning().filter(|_| !matches!(format, Format::Text | Format::Markdown)) {
        notice(&warning);
    }
    let top = view.top.or((format == Format::Text).then_some(if run.posterior.settings().knowledge.effect.is_some() {
        1
    } else {
        10
    }));
    let results = Results::new(run, &View { top, ..view.clone() })?;
    results.notes.iter().filter(|_| matches!(format, Format::Csv | Format::Latex)).for_each(|note| notice(note));
    write(screen, &results.to_format(format))
}

impl Show {
    pub fn run(self) -> Result<()> {
        use_threads(self.threads.threads)?;
        let screen = Files::reading([&self.run].into_iter().chain(&self.results.compare)).screen()?;
        let (run, (view, format)) = (Run::read(self.run)?, self.results.view(&Study::default())?);
        let Some(node) = self.node else { return print_results(&run, &view, format, screen) };
        run.posterior.warning().inspect(|warning| notice(warning));
        write(screen, &run.posterior.ensemble(&view.selection)?.node(&node)?.to_format(format))
    }
}
