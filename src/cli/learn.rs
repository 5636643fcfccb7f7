//! `manydags learn`

use std::path::PathBuf;
use std::time::Instant;

use manydags::{Format, Output, Result, Results, Run};

use super::flags::{LearnFlags, ResultFlags, TableFlags};
use super::show::print_results;
use super::terminal::{learn_watched, notice};

/// Learn the posterior over networks, and print the ranked models and the links
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  manydags learn table.csv -o table.run\n  manydags learn table.csv --tiers 'age,sex < smoking < cancer' --query 'P(cancer=yes | do(smoking=yes))'"
)]
pub struct Learn {
    /// Save the run, for show, query, predict and the other commands
    #[arg(short, long, value_name = "RUN")]
    output: Option<PathBuf>,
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
        let output = self.output.map(|path| Output::create(Some(&path), &self.table.inputs())).transpose()?;
        let (mut study, paths) = self.table.study()?;
        let (mut view, format) = self.results.view(&study);
        study.settings.quantities.append(&mut view.quantities);
        study.settings.window = view.selection.window.unwrap_or(study.settings.window);
        self.learn.apply(&mut study)?;
        let table = study.read_table(&paths)?;
        if matches!(format, Format::Json | Format::Csv) {
            notice(&table.description().summary());
        }
        let run = Run {
            posterior: learn_watched(&table, &study.settings, started)?,
            table: Some(table.description().clone()),
        };
        drop(table);
        output.map(|output| run.write(output)).transpose()?;
        print_results(&run, &Results::new(&run, &view)?, format)
    }
}
