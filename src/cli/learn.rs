//! `manydags learn`

use std::path::PathBuf;
use std::time::Instant;

use manydags::{Average, Error, Format, Output, PredictOptions, Result, Run, Selection, write_predictions};

use super::flags::{LearnFlags, ResultFlags, TableFlags};
use super::report::write_page;
use super::show::print_results;
use super::terminal::{Terminal, command_line, notice};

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

impl Learn {
    pub fn run(self) -> Result<()> {
        let started = Instant::now();
        let files: Vec<&PathBuf> = [&self.output, &self.report, &self.memberships].into_iter().flatten().collect();
        if (1..files.len()).any(|index| files[..index].contains(&files[index])) {
            return Err(Error::Settings("two outputs name the same file; give each its own".into()));
        }
        let create =
            |path: Option<PathBuf>| path.map(|path| Output::create(Some(&path), &self.table.inputs())).transpose();
        let (output, page, memberships) = (create(self.output)?, create(self.report)?, create(self.memberships)?);
        let (mut study, paths) = self.table.study()?;
        let (mut view, format) = self.results.view(&study)?;
        study.settings.quantities.append(&mut view.quantities);
        study.settings.window = view.selection.window.unwrap_or(study.settings.window);
        self.learn.apply(&mut study)?;
        let has_latent =
            study.settings.classes.is_some() || study.table.declared.iter().any(|variable| variable.latent);
        if memberships.is_some() && (!has_latent || paths.iter().any(|path| path.as_os_str() == "-")) {
            return Err(Error::Settings(
                "--memberships needs --classes or a latent variable, and a table in a file".into(),
            ));
        }
        let table = study.read_table(&paths)?;
        if matches!(format, Format::Json | Format::Csv) {
            notice(&table.description().summary());
        }
        let posterior = Terminal::new().learn(&table, &study.settings, started)?;
        let run = Run { command: Some(command_line()), posterior, table: Some(table.description().clone()) };
        drop(table);
        output.map(|output| run.write(output)).transpose()?;
        page.map(|page| write_page(&run, &view, page)).transpose()?;
        if let Some(output) = memberships {
            let latent: Vec<&String> = run
                .posterior
                .variables()
                .into_iter()
                .filter(|variable| variable.latent)
                .map(|variable| &variable.name)
                .collect();
            let best = run.posterior.ensemble(&Selection { average: Average::Best, ..Selection::default() })?;
            write_predictions(
                &best.predictor(&latent, &PredictOptions::default())?,
                &paths,
                &study.table,
                true,
                output,
            )?;
        }
        print_results(&run, &view, format)
    }
}
