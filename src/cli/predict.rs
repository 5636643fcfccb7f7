//! `manydags predict`

use std::path::PathBuf;

use manydags::{PredictOptions, PredictionSummary, Result, Saved, Selection, TableOptions, write_predictions};

use super::files::Files;
use super::flags::{FileFlags, SelectionFlags, Threads};
use super::terminal::{notice, use_threads};

/// Write each row of a table with the averaged predictions of its targets
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags predict table.run new.csv --target y --intervals -o predictions.csv")]
pub struct Predict {
    /// A file saved by `learn -o`, or a network file
    run: PathBuf,
    /// The rows to predict. Blank cells and absent columns are summed out
    #[arg(required = true, value_name = "TABLE")]
    tables: Vec<PathBuf>,
    /// The variables to predict. Their own columns are used only to score the predictions
    #[arg(long, required = true, value_name = "A,B")]
    target: Vec<String>,
    /// Where to write the CSV [default: standard output]
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// Add columns with each probability's 95% interval, or a number's 95% predictive interval
    #[arg(long)]
    intervals: bool,
    /// Take a label that the model has never seen as a missing value
    #[arg(long)]
    unknown_as_missing: bool,
    /// The most networks to average; more is slower and more precise [default: 4000 / variables, at least 100]
    #[arg(long, value_name = "N")]
    networks: Option<usize>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    file: FileFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

fn report(summary: &PredictionSummary) {
    if !summary.absent.is_empty() {
        let more =
            if summary.absent.len() > 8 { format!(" and {} more", summary.absent.len() - 8) } else { String::new() };
        notice(&format!(
            "Summed out the variables that have no column: {}{more}.",
            summary.absent[..summary.absent.len().min(8)].join(", ")
        ));
    }
    if summary.unknown_cells > 0 {
        notice(&format!("Cells with a new label, taken as missing: {}.", summary.unknown_cells));
    }
    if let Some(error) = summary.inference_error {
        notice(&format!(
            "A network is too wide for exact inference, so it was sampled, with a standard error of at most {error:.4}."
        ));
    }
    for score in &summary.scores {
        let of_states = || format!("log loss {:.4} and accuracy {:.4}", score.log_loss, score.accuracy);
        let figures = score.rmse.map_or_else(of_states, |rmse| format!("root mean squared error {}", rmse as f32));
        let auc = score.auc.map(|auc| format!(", and the AUC {auc:.4}")).unwrap_or_default();
        let more =
            if score.rmse.is_some() { String::new() } else { format!(" The Brier score is {:.4}{auc}.", score.brier) };
        notice(&format!("{}: {figures} on the {} rows that give it.{more}", score.name, score.rows));
    }
}

impl Predict {
    pub fn run(self) -> Result<()> {
        use_threads(self.threads.threads)?;
        let output = Files::reading(self.tables.iter().chain([&self.run])).create(self.output.as_deref())?;
        let saved = Saved::read(&self.run)?;
        let mut options = TableOptions::default();
        if let Saved::Run(run) = &saved {
            options = run.table_options();
            run.posterior.warning().iter().for_each(|warning| notice(warning));
        }
        let ensemble = saved.ensemble(&self.selection.over(Selection::default()))?;
        let predictor =
            ensemble.predictor(&self.target, &PredictOptions { intervals: self.intervals, networks: self.networks })?;
        self.file.apply(&mut options);
        report(&write_predictions(&predictor, &self.tables, &options, self.unknown_as_missing, output)?);
        Ok(())
    }
}
