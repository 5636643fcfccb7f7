//! The one error type. It names settings, and leaves their spelling to the program in front of the user.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// An [`Error`] of one kind, with a formatted cause.
macro_rules! fault {
    ($kind:ident, $($cause:tt)+) => { $crate::Error::$kind(format!($($cause)+).into()) };
}

macro_rules! bail {
    ($($fault:tt)+) => { return Err(fault!($($fault)+)) };
}

static SPELLING: OnceLock<fn(Setting) -> String> = OnceLock::new();

/// Something that a user can set, by the name of its field, such as `count_column`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting(pub &'static str);

impl Setting {
    /// Sets how every message and report of this process writes a setting, such as a flag. Only the first call counts.
    pub fn spell_with(spelling: fn(Self) -> String) {
        _ = SPELLING.set(spelling);
    }
}

impl Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&SPELLING.get().map_or_else(|| format!("`{}`", self.0), |spell| spell(*self)))
    }
}

/// A setting that would mend a [`Problem`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remedy {
    /// What to set.
    pub setting: Setting,
    /// The value to give it and when to do so, such as `'n' if it is a variable`. It may be empty.
    pub advice: String,
}

/// What went wrong, where, and what would mend it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Problem {
    /// Where, from the widest place to the narrowest, such as a file and then a line.
    pub places: Vec<String>,
    /// The setting whose value is at fault.
    pub setting: Option<Setting>,
    /// The name that was not found, or the value that was not understood.
    pub subject: Option<Box<str>>,
    /// What is wrong.
    pub cause: String,
    /// Other settings, any of which would help.
    pub remedies: Vec<Remedy>,
}

impl From<String> for Problem {
    fn from(cause: String) -> Self {
        Self { cause, ..Self::default() }
    }
}

impl Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let colon = if self.cause.starts_with("must ") { "" } else { ":" };
        self.places.iter().try_for_each(|place| write!(formatter, "{place}: "))?;
        self.setting.iter().try_for_each(|setting| write!(formatter, "{setting}{colon} "))?;
        formatter.write_str(&self.cause)?;
        self.remedies.iter().enumerate().try_for_each(|(index, Remedy { setting, advice })| {
            let text = format!("{} {setting} {advice}", if index == 0 { "; use" } else { ", or" });
            formatter.write_str(text.trim_end())
        })
    }
}

/// Why a job could not be done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A table, network, study or run file is malformed.
    #[error("{0}")]
    Input(Problem),
    /// Settings are out of range, name something unknown, or contradict each other.
    #[error("{0}")]
    Settings(Problem),
    /// A question has no answer, such as one with impossible evidence.
    #[error("{0}")]
    Query(Problem),
    /// A row of the table has probability zero in every model.
    #[error("the row with {cells} {cause}")]
    #[non_exhaustive]
    Impossible {
        /// The row's values, as `a=yes, b=no`.
        cells: String,
        /// What is wrong with it, and the mend.
        cause: &'static str,
        /// Its codes, by which a [`Table`](crate::Table) finds its line.
        states: Vec<u16>,
    },
    /// The job is past a stated limit.
    #[error("{0}")]
    TooLarge(Problem),
    /// The [`Monitor`](crate::Monitor) asked to stop before there was anything to report.
    #[error("stopped before there was a result")]
    Interrupted,
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }

    /// An error in the settings.
    pub fn settings(cause: String) -> Self {
        Self::Settings(cause.into())
    }

    /// Its parts, unless its kind has fields of its own.
    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::Input(own) | Self::Settings(own) | Self::Query(own) | Self::TooLarge(own) => Some(own),
            _ => None,
        }
    }

    fn amended(mut self, amend: impl FnOnce(&mut Problem)) -> Self {
        if let Self::Input(own) | Self::Settings(own) | Self::Query(own) | Self::TooLarge(own) = &mut self {
            amend(own);
        }
        self
    }

    /// Adds a wider place, such as a file.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        self.amended(|problem| problem.places.insert(0, place.to_string()))
    }

    pub(crate) fn impossible(cells: String, states: Vec<u16>) -> Self {
        Self::Impossible {
            cells,
            cause: "is impossible under every model; correct the row, or relax a probability fixed at 0 or 1",
            states,
        }
    }

    /// Gives an impossible row another cause.
    pub(crate) fn because(mut self, reason: &'static str) -> Self {
        if let Self::Impossible { cause, .. } = &mut self {
            *cause = reason;
        }
        self
    }

    pub(crate) fn about(self, setting: &'static str) -> Self {
        self.amended(|problem| problem.setting = Some(Setting(setting)))
    }

    pub(crate) fn naming(self, subject: &str) -> Self {
        self.amended(|problem| problem.subject = Some(subject.into()))
    }

    pub(crate) fn remedy(self, setting: &'static str, advice: impl Display) -> Self {
        self.amended(|problem| problem.remedies.push(Remedy { setting: Setting(setting), advice: advice.to_string() }))
    }
}

/// Refuses a setting unless a condition `holds`. The `rule` begins with "must".
pub(crate) fn require(holds: bool, setting: &'static str, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(fault!(Settings, "{rule}").about(setting)) }
}
