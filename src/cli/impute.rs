//! `manydags impute`

use std::path::PathBuf;
use std::time::Instant;

use manydags::{Error, ImputeOptions, Result, Run, Selection, write_imputations};

use super::files::Files;
use super::flags::{LearnFlags, TableFlags};
use super::terminal::{Terminal, TimeLimit, notice};

/// Write a table back with its missing cells filled, learning from it unless a saved run comes first
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  manydags impute table.csv --probabilities -o filled.csv\n  manydags impute table.csv --draws 20 -o long.csv\n  manydags impute table.run new.csv -o filled.csv"
)]
pub struct Impute {
    /// Where to write the CSV [default: standard output]
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// With a run, take a label that it has never seen as a missing value
    #[arg(long)]
    unknown_as_missing: bool,
    /// Add a column with the probability of each filled state, or the sd of each filled number
    #[arg(long, conflicts_with = "draws")]
    probabilities: bool,
    /// Write M proper imputations, in the long layout that R's mice::as.mids reads
    #[arg(long, value_name = "M", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    draws: Option<u16>,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    learn: LearnFlags,
}

impl Impute {
    pub fn run(self) -> Result<()> {
        let started = Instant::now();
        let files = Files::reading(self.table.inputs());
        let output = files.create(self.output.as_deref())?;
        let (mut study, paths) = self.table.study()?;
        self.learn.apply(&mut study)?;
        let limit = TimeLimit { started, seconds: study.settings.seconds };
        let (table, posterior) = match paths.split_first() {
            Some((run, [])) if Run::is_at(run) => {
                return Err(Error::settings(
                    "give the rows to fill after the run, as in `impute table.run new.csv`".into(),
                ));
            }
            Some((run, paths)) if Run::is_at(run) => {
                let run = Run::read(run)?;
                run.posterior.warning().inspect(|warning| notice(warning));
                (run.read_rows(paths, &study.table, self.unknown_as_missing)?, run.posterior)
            }
            _ => {
                let table = study.read_table(&paths)?;
                notice(&table.description().summary());
                // The rest of a time limit is for filling the rows.
                let posterior =
                    Terminal::new(Some(&files)).learn(&table, &study.settings.for_imputing(), limit.left_until(0.7))?;
                notice(&posterior.verdict());
                (table, posterior)
            }
        };
        files.stop_gently(files.is_asked_to_stop());
        let draws = self.draws.map(usize::from);
        let options = ImputeOptions { probabilities: self.probabilities, draws, seconds: limit.left_until(1.0) };
        let summary = write_imputations(&table, &posterior.ensemble(&Selection::default())?, &options, output)?;
        for (name, blanks) in &summary.unfilled {
            notice(&format!("'{name}' is not a variable, so its blank cells stay blank: {blanks}."));
        }
        if let Some(error) = summary.inference_error {
            notice(&format!(
                "Some rows' gaps are too entangled for exact inference in the time and memory allowed, so they were sampled, with a standard error of at most {error:.4}."
            ));
        }
        Ok(())
    }
}
