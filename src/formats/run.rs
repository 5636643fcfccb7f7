//! The run file: versioned JSON that holds a posterior and how its table was read.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Output, read_text};
use crate::error::{Error, Result};
use crate::input::{Description, Kind, name_of};
use crate::posterior::Posterior;

const FORMAT: &str = "manydags-run";
/// The version of the run files that this release writes. It reads this and every earlier one.
pub const FORMAT_VERSION: u64 = 1;

/// A posterior, and where it came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// The command that made it, if one did.
    pub command: Option<String>,
    /// How the table was read, if it came from files.
    pub table: Option<Description>,
    /// What was learned.
    pub posterior: Posterior,
}

#[derive(Serialize, Deserialize)]
struct Envelope<Content> {
    format: String,
    version: u64,
    #[serde(default)]
    written_by: String,
    run: Content,
}

impl From<Posterior> for Run {
    fn from(posterior: Posterior) -> Self {
        Self { command: None, table: None, posterior }
    }
}

impl Run {
    /// Reads a run file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_text(&read_text(path.as_ref())?).map_err(|error| error.at(name_of(path.as_ref())))
    }

    /// Reads the text of a run file.
    pub fn from_text(text: &str) -> Result<Self> {
        let parsed = serde_json::from_str::<Envelope<Self>>(text);
        let label = match &parsed {
            Ok(envelope) => Some((envelope.format.clone(), envelope.version)),
            Err(_) => serde_json::from_str::<Envelope<Option<serde::de::IgnoredAny>>>(text)
                .ok()
                .map(|envelope| (envelope.format, envelope.version)),
        };
        let is_ours = label.as_ref().map_or(
            text.bytes().take(60).collect::<Vec<_>>().windows(FORMAT.len()).any(|part| part == FORMAT.as_bytes()),
            |label| label.0 == FORMAT,
        );
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::Input(format!(
                "the run file cannot be used, as {cause}; save it again with `manydags learn TABLE -o RUN`"
            ))
        };
        match (parsed, label) {
            _ if !is_ours => {
                Err(Error::Input("it is not a run file; make one with `manydags learn TABLE -o RUN`".into()))
            }
            (_, Some((_, version))) if version > FORMAT_VERSION => Err(Error::Input(format!(
                "the run file has format version {version}, which is newer than this release's {FORMAT_VERSION}; upgrade manydags"
            ))),
            (Err(error), _) if error.is_eof() => Err(damaged(&"it is truncated")),
            (Err(error), _) => Err(damaged(&format!("it is damaged ({error})"))),
            (Ok(Envelope { run, .. }), _) => run.posterior.check().map(|()| run).map_err(|error| damaged(&error)),
        }
    }

    /// The column that counted the rows of its table, if one did.
    pub fn count_column(&self) -> Option<String> {
        self.table
            .iter()
            .flat_map(|table| &table.columns)
            .find(|column| column.kind == Kind::Count)
            .map(|column| column.name.clone())
    }

    /// Writes the run file.
    pub fn write(&self, mut output: Output) -> Result<()> {
        let envelope = Envelope {
            format: FORMAT.into(),
            version: FORMAT_VERSION,
            written_by: concat!("manydags ", env!("CARGO_PKG_VERSION")).into(),
            run: self,
        };
        output.put(serde_json::to_vec(&envelope).map_err(|error| Error::Input(error.to_string()))?)?;
        output.put("\n")?;
        output.finish()
    }

    /// Writes the run file to a path, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write(Output::create(Some(path.as_ref()), &[] as &[&Path])?)
    }
}
