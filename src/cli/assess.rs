//! `manydags assess`

use std::path::PathBuf;
use std::time::Instant;

use manydags::{AssessOptions, NamedQuantity, Output, Result, Results, Run, View, assess};

use super::flags::{FormatFlag, LearnFlags, TableFlags};
use super::terminal::{Terminal, command_line, notice, print};

/// Check the model: predictive scores, surprising rows, fit, and sensitivity to the prior
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags assess table.csv --folds 10 --target y --report checks.html")]
pub struct Assess {
    /// Cross-validate with K shuffled folds, learning afresh in each
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    /// With --folds, also give the accuracy, log loss and calibration of predicting this variable
    #[arg(long, value_name = "COLUMN", requires = "folds")]
    target: Option<String>,
    /// The most models to score, and the most surprising rows to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// A quantity to follow as the prior changes
    #[arg(long)]
    query: Vec<String>,
    /// Also write an HTML page of the run and these checks
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    learn: LearnFlags,
    #[command(flatten)]
    format: FormatFlag,
}

impl Assess {
    pub fn run(self) -> Result<()> {
        let started = Instant::now();
        let page = self.report.map(|path| Output::create(Some(&path), &self.table.inputs())).transpose()?;
        let (mut study, paths) = self.table.study()?;
        study.settings.quantities.extend(self.query.iter().map(|query| NamedQuantity::from(query.as_str())));
        self.learn.apply(&mut study)?;
        // The runs share a time limit: one for each fold and each prior, and a share for the checks.
        study.settings.seconds = study.settings.seconds.map(|seconds| seconds / (self.folds.unwrap_or(0) as f64 + 5.0));
        let (table, options) =
            (study.read_table(&paths)?, AssessOptions { folds: self.folds, target: self.target, top: self.top });
        notice(&table.description().summary());
        options.check(table.dataset()).map_err(|error| table.explain(error))?;
        let terminal = Terminal::new();
        let posterior = terminal.learn(&table, &study.settings, started)?;
        let mut assessment = assess(table.dataset(), &posterior, &options, &terminal)?;
        drop(terminal);
        table.locate(&mut assessment.outliers);
        posterior.warning().iter().for_each(|warning| notice(warning));
        if let Some(mut page) = page {
            let run = Run { command: Some(command_line()), table: Some(table.description().clone()), posterior };
            page.put(assessment.to_html(&Results::new(&run, &View { top: Some(self.top), ..View::default() })?)?)?;
            page.finish()?;
        }
        print(&assessment.to_format(self.format.or(study.format)))
    }
}
