//! Reads a file that holds a network, or either that or a run.

use std::path::Path;

use super::text::{name_of, read_text};
use super::{bif, xmlbif};
use crate::error::Result;
use crate::inference::Network;
use crate::posterior::{Run, Saved};

impl Network {
    /// Reads a BIF or XMLBIF network, gzipped or not.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_text(&read_text(path.as_ref())?).map_err(|error| error.at(name_of(path.as_ref())))
    }

    /// Reads the text of a BIF or XMLBIF network.
    pub fn from_text(text: &str) -> Result<Self> {
        if text.trim_start().starts_with('<') { xmlbif::parse(text) } else { bif::parse(text) }
    }
}

impl Saved {
    /// Reads a run file or a network, whichever the file holds.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let text = read_text(path.as_ref())?;
        let parsed = if text.trim_start().starts_with('{') {
            Run::from_text(&text).map(|run| Self::Run(run.into()))
        } else {
            Network::from_text(&text).map(Self::Network)
        };
        parsed.map_err(|error| error.at(name_of(path.as_ref())))
    }
}
