//! `manydags query`

use std::path::PathBuf;

use manydags::{Answers, Format, QueryOptions, Result, Saved, Selection};

use super::files::{Files, write};
use super::flags::{FormatFlag, SelectionFlags, Threads};
use super::terminal::{notice, use_threads};

const EXAMPLES: &str = "Examples:
  manydags query table.run 'P(y=yes | x=1, do(z=no))' --above 0.5
  manydags query table.run 'P(y=yes | do(x=1)) / P(y=yes | do(x=0))'
  manydags query table.run 'E(weight | do(x=1), age>=65) - E(weight | do(x=0), age>=65)'
  manydags query table.run 'odds(y=yes | x in (a, b)) / odds(y=yes | x=c)'
  manydags query table.run --effects-on y
  manydags query table.run 'P(y | x)'";

/// Give the posterior of a probability or a mean, or of the difference or ratio of two
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Query {
    /// A file saved by `learn -o`, or a network file
    run: PathBuf,
    /// A query, or the name of a study's quantity. A variable without a state gives a table
    #[arg(required_unless_present = "effects_on")]
    query: Option<String>,
    /// Instead, give the total effect of every other variable on this one
    #[arg(long, value_name = "Y", conflicts_with = "query")]
    effects_on: Option<String>,
    /// Also give the probability that the quantity exceeds this
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    above: Option<f64>,
    /// Multiply every figure, such as by 1000 for a rate per thousand
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// The random seed [default: the run's]
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    format: FormatFlag,
}

impl Query {
    pub fn run(self) -> Result<()> {
        use_threads(self.threads.threads)?;
        let screen = Files::reading([&self.run]).screen()?;
        let (options, format) =
            (QueryOptions { above: self.above, scale: self.scale, ..QueryOptions::default() }, self.format.or(None));
        let (saved, selection) = (Saved::read(self.run)?, self.selection.over(Selection::default()));
        let answers = match self.effects_on {
            Some(outcome) => Answers::effects_on(&saved, &outcome, &selection, &options, self.seed)?,
            None => Answers::new(&saved, &self.query.unwrap_or_default(), &selection, &options, self.seed)?,
        };
        answers.notes.iter().filter(|_| matches!(format, Format::Csv | Format::Latex)).for_each(|note| notice(note));
        write(screen, &answers.to_format(format))
    }
}
