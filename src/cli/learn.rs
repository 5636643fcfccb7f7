//! `manydags learn`

use std::path::PathBuf;
use std::time::Instant;

use manydags::{
    Average, Error, Format, Output, PredictOptions, Result, Run, Selection, TableOptions, View, write_predictions,
};

use super::files::{Files, unless_closed};
use super::flags::{LearnFlags, ResultFlags, TableFlags};
use super::report::write_page;
use super::show::print_results;
use super::terminal::{Terminal, TimeLimit, command_line, notice};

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
    /// Also write each row with its probabilities of the latent states, under the best model
    #[arg(long, value_name = "OUT.csv")]
    memberships: Option<PathBuf>,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    learn: LearnFlags,
    #[command(flatten)]
    results: ResultFlags,
}

fn write_memberships(run: &Run, paths: &[PathBuf], options: TableOptions, output: Output) -> Result<()> {
    let latent: Vec<&String> = run
        .posterior
        .variables()
        .into_iter()
        .filter(|variable| variable.latent)
        .map(|variable| &variable.name)
        .collect();
    let best = run.posterior.ensemble(&Selection { average: Average::Best, ..Selection::default() })?;
    let options = TableOptions { usual: run.table_options().usual, ..options };
    write_predictions(&best.predictor(&latent, &PredictOptions::default())?, paths, &options, true, output).map(drop)
}

impl Learn {
    pub fn run(self) -> Result<()> {
        let started = Instant::now();
        let files = Files::reading(self.table.inputs().chain(&self.results.compare));
        let (output, page, memberships) =
            (files.create_if(self.output)?, files.create_if(self.report)?, files.create_if(self.memberships)?);
        let screen = files.screen()?;
        let (mut study, paths) = self.table.study()?;
        let (mut view, format) = self.results.view(&study)?;
        study.settings.quantities.append(&mut view.quantities);
        study.settings.window = view.selection.window.unwrap_or(study.settings.window);
        self.learn.apply(&mut study)?;
        let has_latent =
            study.settings.classes.is_some() || study.table.declared.iter().any(|variable| variable.latent);
        if memberships.is_some() && (!has_latent || paths.iter().any(|path| path.as_os_str() == "-")) {
            return Err(Error::settings(
                "--memberships needs --classes or a latent variable, and a table in a file".into(),
            ));
        }
        let table = study.read_table(&paths)?;
        if matches!(format, Format::Json | Format::Csv) {
            notice(&table.description().summary());
        }
        let limit = TimeLimit { started, seconds: study.settings.seconds };
        let has_answers = !study.settings.quantities.is_empty() || page.is_some() || memberships.is_some();
        let posterior = Terminal::new(Some(&files)).learn(
            &table,
            &study.settings,
            limit.left_until(if has_answers { 0.75 } else { 1.0 }),
        )?;
        let run = Run { command: Some(command_line()), posterior, table: Some(table.description().clone()) };
        drop(table);
        unless_closed(output.map_or(Ok(()), |output| run.write(output)))?;
        unless_closed(memberships.map_or(Ok(()), |output| write_memberships(&run, &paths, study.table, output)))?;
        files.stop_gently(files.is_asked_to_stop());
        let view = View { seconds: limit.left_until(0.9), ..view };
        unless_closed(page.map_or(Ok(()), |page| write_page(&run, &view, page)))?;
        print_results(&run, &View { seconds: limit.left_until(1.0), ..view }, format, screen)
    }
}
