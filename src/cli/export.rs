//! `manydags export`

use std::path::{Path, PathBuf};

use manydags::{ExportFormat, Result, Run};

use super::files::{Files, write};
use super::flags::one_of;
use super::terminal::notice;

const EXAMPLES: &str = "Examples:
  manydags export table.run -o best.bif
  manydags export table.run --averaged --threshold 0.3 -o average.svg
  manydags export table.run --model 2 --to bnlearn";

/// Write a network or a graph for other tools
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    /// A file saved by `learn -o`
    run: PathBuf,
    /// The file, whose extension gives the format: .bif, .xmlbif, .net, .xdsl, .dot, .svg, .graphml, .mmd or .txt
    #[arg(short, long, value_name = "FILE", required_unless_present = "to")]
    output: Option<PathBuf>,
    /// The format, whatever the extension
    #[arg(long, value_name = "FORMAT", value_parser = one_of::<ExportFormat>())]
    to: Option<ExportFormat>,
    /// The model, by its rank or its name
    #[arg(long, default_value = "1", help_heading = "What to export")]
    model: String,
    /// The averaged graph instead of one model
    #[arg(long, conflicts_with = "model", help_heading = "What to export")]
    averaged: bool,
    /// The least probability of a link in the averaged graph
    #[arg(long, default_value_t = 0.5, requires = "averaged", help_heading = "What to export")]
    threshold: f64,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let format =
            self.to.map_or_else(|| ExportFormat::of_path(self.output.as_deref().unwrap_or(Path::new(""))), Ok)?;
        let output = Files::reading([&self.run]).create(self.output.as_deref())?;
        let posterior = Run::read(&self.run)?.posterior;
        let exported = match self.averaged {
            true => posterior.export_average(format, self.threshold)?,
            false => posterior.model(&self.model)?.export(format)?,
        };
        posterior.warning().iter().chain(&exported.notes).for_each(|note| notice(note));
        write(output, &exported.text)
    }
}
