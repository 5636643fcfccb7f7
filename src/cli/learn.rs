//! `manydags learn`

use std::path::PathBuf;
use std::time::Instant;

use manydags::{Error, Format, Output, Result, Run};

use super::flags::{LearnFlags, ResultFlags, TableFlags};
use super::report::write_page;
use super::show::print_results;
use super::terminal::{command_line, learn_watched, notice};

/// Learn the posterior over networks, and print the ranked models and the links
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  manydags learn table.csv -o table.run\n  manydags learn table.csv --tiers 'age,sex < smoking < cancer' --query 'P(cancer=yes | do(smoking=yes))'"
)]
pub struct Learn {
    /// Save the run, for show, query, predict and the other commands
    #[arg(short, long, value_name = "RUN")]
    output: Option<PathBuf>,
    /// Also write an HTML page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    learn: LearnFlags,
    #[command(flatten)]
    results: ResultFlags,
}

impl Learn {
    pub fn run(self) -> Result<()> {
        let started = Instant::now();
        if self.output.is_some() && self.output == self.report {
            return Err(Error::Settings("-o and --report name the same file; give each its own".into()));
        }
        let create =
            |path: Option<PathBuf>| path.map(|path| Output::create(Some(&path), &self.table.inputs())).transpose();
        let (output, page) = (create(self.output)?, create(self.report)?);
        let (mut study, paths) = self.table.study()?;
        let (mut view, format) = self.results.view(&study)?;
        study.settings.quantities.append(&mut view.quantities);
        study.settings.window = view.selection.window.unwrap_or(study.settings.window);
        self.learn.apply(&mut study)?;
        let table = study.read_table(&paths)?;
        if matches!(format, Format::Json | Format::Csv) {
            notice(&table.description().summary());
        }
        let run = Run {
            command: Some(command_line()),
            posterior: learn_watched(&table, &study.settings, started)?,
            table: Some(table.description().clone()),
        };
        drop(table);
        output.map(|output| run.write(output)).transpose()?;
        page.map(|page| write_page(&run, &view, page)).transpose()?;
        print_results(&run, &view, format)
    }
}
