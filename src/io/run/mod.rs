//! The run file: versioned JSON that holds a posterior and how its table was read.

mod schema;
mod stored;

use std::path::Path;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Serialize};

use stored::Stored;

use super::output::Output;
use super::text::{name_of, open_bytes, read_text};
use crate::data::{Description, VariableKind};
use crate::error::Result;
use crate::posterior::{Findings, Run};

const FORMAT: &str = "manydags-run";
/// The version of the run files that this release writes. It reads this and every earlier one.
pub const FORMAT_VERSION: u64 = 2;

/// A run whose posterior is not yet checked.
struct Content {
    command: Option<String>,
    table: Option<Description>,
    posterior: Findings,
}

#[derive(Serialize, Deserialize)]
struct Envelope<Body> {
    format: String,
    version: u64,
    #[serde(default)]
    written_by: String,
    run: Body,
}

/// The keys that say what a file is. Reading stops once both are known, since the rest depends on them.
#[derive(Default)]
struct Label {
    format: Option<String>,
    version: Option<u64>,
}

impl<'de> Visitor<'de> for &mut Label {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a run file")
    }

    fn visit_map<Map: MapAccess<'de>>(self, mut map: Map) -> Result<(), Map::Error> {
        while (self.format.is_none() || self.version.is_none())
            && let Some(key) = map.next_key::<String>()?
        {
            match key.as_str() {
                "format" => self.format = map.next_value()?,
                "version" => self.version = map.next_value()?,
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

impl Run {
    /// Reads a run file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_text(&read_text(path.as_ref())?).map_err(|error| error.at(name_of(path.as_ref())))
    }

    /// Whether a path is a file that begins as a run file does.
    pub fn is_at(path: impl AsRef<Path>) -> bool {
        let (mut label, path) = (Label::default(), path.as_ref());
        if let Some((_, bytes)) = path.is_file().then(|| open_bytes(path).ok()).flatten() {
            _ = serde_json::Deserializer::from_reader(std::io::BufReader::new(bytes)).deserialize_map(&mut label);
        }
        label.format.as_deref() == Some(FORMAT)
    }

    /// Reads the text of a run file.
    pub fn from_text(text: &str) -> Result<Self> {
        let mut label = Label::default();
        // Stopping early counts as an error. A real one shows again below.
        _ = serde_json::Deserializer::from_str(text).deserialize_map(&mut label);
        if label.format.as_deref() != Some(FORMAT) {
            bail!(Input, "it is not a run file; make one with `manydags learn TABLE -o RUN`");
        }
        let damaged = |cause: &dyn std::fmt::Display| {
            fault!(Input, "the run file cannot be used, as {cause}; save it again with `manydags learn TABLE -o RUN`")
        };
        let Content { command, table, mut posterior } = match label.version {
            Some(version) if version > FORMAT_VERSION => {
                bail!(
                    Input,
                    "the run file has format version {version}, which is newer than this release's {FORMAT_VERSION}; upgrade manydags"
                );
            }
            _ => match serde_json::from_str::<Envelope<schema::Run>>(text) {
                Ok(envelope) => envelope.run.load(),
                Err(error) if error.is_eof() => return Err(damaged(&"it is truncated")),
                Err(error) => return Err(damaged(&format!("it is damaged ({error})"))),
            },
        };
        // Format 1 has no kinds.
        posterior
            .variables
            .iter_mut()
            .filter(|own| own.kind == VariableKind::Category && own.is_binned())
            .for_each(|own| own.kind = VariableKind::Measurement);
        Ok(Self { command, table, posterior: posterior.checked().map_err(|error| damaged(&error))? })
    }

    /// Writes the run file.
    pub fn write(&self, mut output: Output) -> Result<()> {
        output.put(self.to_text()?)?;
        output.finish()
    }

    /// The text of its run file.
    pub fn to_text(&self) -> Result<String> {
        let envelope = Envelope {
            format: FORMAT.into(),
            version: FORMAT_VERSION,
            written_by: concat!("manydags ", env!("CARGO_PKG_VERSION")).into(),
            run: schema::Run::store(&Content {
                command: self.command.clone(),
                table: self.table.clone(),
                posterior: (*self.posterior).clone(),
            }),
        };
        serde_json::to_string(&envelope).map(|text| text + "\n").map_err(|error| fault!(Input, "{error}"))
    }

    /// Writes the run file to a path, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write(Output::create(Some(path.as_ref()), &[] as &[&Path])?)
    }
}
