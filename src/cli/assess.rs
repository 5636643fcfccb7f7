//! `manydags assess`

use std::path::PathBuf;
use std::time::Instant;

use manydags::{AssessOptions, NamedQuantity, Result, Results, Run, View, assess};

use super::files::{Files, unless_closed, write};
use super::flags::{FormatFlag, LearnFlags, TableFlags};
use super::terminal::{Terminal, TimeLimit, command_line, notice};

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
        let files = Files::reading(self.table.inputs());
        let (page, screen) = (files.create_if(self.report)?, files.screen()?);
        let (mut study, paths) = self.table.study()?;
        study.settings.quantities.extend(self.query.iter().map(|query| NamedQuantity::from(query.as_str())));
        self.learn.apply(&mut study)?;
        let (limit, table) = (TimeLimit { started, seconds: study.settings.seconds }, study.read_table(&paths)?);
        let options = AssessOptions { folds: self.folds, target: self.target, top: self.top, seconds: None };
        notice(&table.description().summary());
        options.check(table.dataset()).map_err(|error| table.explain(error))?;
        let terminal = Terminal::new(None);
        // The runs share a time limit: one for each fold and each prior, and two shares for the checks.
        let share = limit.left_until(1.0).map(|left| left / (self.folds.unwrap_or(0) as f64 + 5.0));
        let posterior = terminal.learn(&table, &study.settings, share)?;
        let options = AssessOptions { seconds: limit.left_until(if page.is_some() { 0.85 } else { 0.95 }), ..options };
        let mut assessment = assess(table.dataset(), &posterior, &options, &terminal)?;
        drop(terminal);
        table.locate(&mut assessment.outliers);
        posterior.warning().iter().for_each(|warning| notice(warning));
        if let Some(page) = page {
            let run = Run { command: Some(command_line()), table: Some(table.description().clone()), posterior };
            let view = View { top: Some(self.top), seconds: limit.left_until(1.0), ..View::default() };
            unless_closed(write(page, &assessment.to_html(&Results::new(&run, &view)?)?))?;
        }
        write(screen, &assessment.to_format(self.format.or(study.format)))
    }
}
