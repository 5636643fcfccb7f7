//! `manydags score`

use manydags::{Result, score_dag};

use super::flags::{FormatFlag, ModelFlags, TableFlags, Threads};
use super::terminal::{notice, print, use_threads};

/// Score one graph, family by family
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags score table.csv --dag 'a->b, b->c'")]
pub struct Score {
    /// The graph's arcs, as 'a->b, b->c'; '' is the graph with none
    #[arg(long, required = true, value_name = "ARCS")]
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
        let (mut study, paths) = self.table.study()?;
        self.model.apply(&mut study);
        let table = study.read_table(&paths)?;
        notice(&table.description().summary());
        let score =
            score_dag(table.dataset(), &self.dag.join(", "), &study.settings).map_err(|error| table.explain(error))?;
        print(&score.to_format(self.format.or(study.format)))
    }
}
