//! `manydags score`

use std::path::PathBuf;

use manydags::{Format, Network, Result, score_dag, score_network};

use super::files::{Files, write};
use super::flags::{FormatFlag, ModelFlags, TableFlags, Threads};
use super::terminal::{notice, use_threads};

/// Score one graph, family by family
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags score table.csv --dag 'a->b, b->c'")]
pub struct Score {
    /// The graph's arcs, as 'a->b, b->c'; '' for none; or a BIF or XMLBIF file
    #[arg(long, required = true, value_name = "ARCS|NETWORK")]
    dag: Vec<String>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    format: FormatFlag,
}

impl Score {
    pub fn run(self) -> Result<()> {
        use_threads(self.threads.threads)?;
        let network = self.dag.iter().map(PathBuf::from).find(|dag| dag.is_file());
        let screen = Files::reading(self.table.inputs().chain(&network)).screen()?;
        let (mut study, paths) = self.table.study()?;
        self.model.apply(&mut study);
        let network = network.map(Network::read).transpose()?;
        study.table.keep.extend(network.iter().flat_map(Network::variables).map(|variable| variable.name.clone()));
        let table = study.read_table(&paths)?;
        notice(&table.description().summary());
        let score = match network {
            Some(network) => score_network(table.dataset(), &network, &study.settings),
            None => score_dag(table.dataset(), &self.dag.join(", "), &study.settings),
        };
        let score = score.map_err(|error| table.explain(error))?;
        let format = self.format.or(study.format);
        score
            .warning()
            .filter(|_| !matches!(format, Format::Text | Format::Markdown))
            .inspect(|warning| notice(warning));
        write(screen, &score.to_format(format))
    }
}
