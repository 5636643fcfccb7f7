//! The files that manydags reads and writes, apart from tables.

mod bif;
mod export;
mod guard;
mod imputations;
mod network_file;
mod output;
mod predictions;
mod rows;
mod run;
mod study;
mod updates;
mod xmlbif;

use std::io::Read;
use std::path::Path;

pub use export::{ExportFormat, Exported};
pub use guard::Guard;
pub use imputations::{ImputationSummary, ImputeOptions, write_imputations};
pub use output::Output;
pub use predictions::{PredictionSummary, TargetScore, write_predictions};
pub(crate) use rows::RowWriter;
pub use rows::write_simulated;
pub use run::{FORMAT_VERSION, Run};
pub use study::Study;

use crate::average::Ensemble;
use crate::error::{Error, Result};
use crate::input::{decoded, name_of, open_bytes};
use crate::network::Network;
use crate::posterior::Selection;

/// The largest run, network or study file, once unzipped.
const MOST_BYTES: u64 = 2 << 30;

/// A whole file as text, unzipped if need be.
fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    decoded(open_bytes(path)?.1, None)?.take(MOST_BYTES + 1).read_to_end(&mut bytes).map_err(Error::io(path))?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(Error::TooLarge(format!(
            "{}: it is larger than the limit of {} GB",
            name_of(path),
            MOST_BYTES >> 30
        )));
    }
    String::from_utf8(bytes).map_err(|error| {
        let line =
            1 + error.as_bytes()[..error.utf8_error().valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
        Error::Input(format!(
            "{}: line {line} is not UTF-8 text; if this is the right file, save it as UTF-8",
            name_of(path)
        ))
    })
}

/// A file that can answer questions.
pub enum Saved {
    /// A run saved by `learn`.
    Run(Box<Run>),
    /// A network with fixed tables.
    Network(Network),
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

    /// The networks to average over.
    pub fn ensemble(&self, selection: &Selection) -> Result<Ensemble<'_>> {
        match self {
            Self::Run(run) => run.posterior.ensemble(selection),
            Self::Network(network) => Ok(network.ensemble()),
        }
    }
}
