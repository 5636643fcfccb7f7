//! Networks and graphs for other tools.

mod graphs;
mod names;
mod networks;

use std::path::Path;

use crate::data::quoted_list;
use crate::error::{Result, require};
use crate::posterior::{Model, Posterior};
use crate::report::Picture;
use crate::spec::Method;

const XML_HEAD: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

/// A file format for a network or a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum ExportFormat {
    /// The Bayesian Interchange Format, with tables.
    Bif,
    /// Its XML form, with tables.
    Xmlbif,
    /// Hugin's format, with tables.
    Net,
    /// GeNIe's format, with tables.
    Xdsl,
    /// A graph for Graphviz.
    Dot,
    /// A drawing.
    Svg,
    /// A graph for Gephi, igraph or NetworkX.
    Graphml,
    /// A graph for Markdown.
    Mermaid,
    /// bnlearn's model string.
    Bnlearn,
}

impl ExportFormat {
    /// The format that a path's extension stands for.
    pub fn of_path(path: &Path) -> Result<Self> {
        Ok(match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("bif") => Self::Bif,
            Some("xmlbif" | "bifxml" | "xml") => Self::Xmlbif,
            Some("net") => Self::Net,
            Some("xdsl") => Self::Xdsl,
            Some("dot" | "gv") => Self::Dot,
            Some("svg") => Self::Svg,
            Some("graphml") => Self::Graphml,
            Some("mmd" | "mermaid") => Self::Mermaid,
            Some("txt") => Self::Bnlearn,
            _ => {
                let endings = ".bif, .xmlbif, .net, .xdsl, .dot, .svg, .graphml, .mmd or .txt";
                let error = fault!(Settings, "the name must end with {endings}");
                return Err(error.at(path.display()).remedy("to", "for any other name"));
            }
        })
    }
}

/// The text of a file, and what its reader should know.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exported {
    /// The file.
    pub text: String,
    /// Directions that had to be chosen, and names that had to be changed.
    pub notes: Vec<String>,
}

impl Model {
    /// This model for another tool. A format that needs a DAG gets the best one, with posterior-mean tables.
    pub fn export(&self, format: ExportFormat) -> Result<Exported> {
        if let Some(text) = graphs::write(&Picture::of_model(self), format) {
            return Ok(Exported { text, notes: Vec::new() });
        }
        let mut exported = match format {
            ExportFormat::Bnlearn => networks::model_string(&self.posterior.variables, &self.best_dag()),
            _ => networks::write(&self.network()?, format),
        };
        let name = |node: usize| &self.posterior.variables[node].name;
        let arc = |&(parent, child): &(usize, usize)| format!("{}->{}", name(parent), name(child));
        let chosen: Vec<String> = self.ranked().reversible.iter().map(arc).collect();
        if !chosen.is_empty() {
            let chosen = quoted_list(&chosen, usize::MAX);
            let note = format!("The data leave the direction of some arcs open, so these were chosen: {chosen}.");
            exported.notes.insert(0, note);
        }
        let whole =
            self.posterior.variables().into_iter().filter(|variable| variable.whole && format != ExportFormat::Bnlearn);
        let binned =
            Vec::from_iter(whole.map(|variable| format!("{} ({})", variable.name, variable.states.join(", "))));
        if !binned.is_empty() {
            exported.notes.push(format!(
                "The format holds only tables, so regressions were written out over these bins: {}.",
                binned.join("; ")
            ));
        }
        if format == ExportFormat::Xdsl && self.best_dag().iter().any(|parents| parents.len() > 1) {
            exported.notes.push("Tables are in GeNIe's order, which pyAgrum 3.3 misreads where there are several parents; give pyAgrum a .bif.".into());
        }
        Ok(exported)
    }
}

impl Posterior {
    /// The averaged graph: every link with at least this probability. It has no tables.
    pub fn export_average(&self, format: ExportFormat, threshold: f64) -> Result<Exported> {
        require((0.0..=1.0).contains(&threshold), "threshold", "must be from 0 to 1")?;
        if self.method == Method::Best {
            bail!(Settings, "a search for the best network gives no averaged graph");
        }
        let Some(text) = graphs::write(&Picture::of_average(self, threshold), format) else {
            let formats = ".dot, .svg, .graphml or .mmd";
            bail!(Settings, "the averaged graph is not a DAG and has no tables; write it as {formats}");
        };
        Ok(Exported { text, notes: Vec::new() })
    }
}
