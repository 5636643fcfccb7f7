//! How a table was read.

use super::numbers::Decimal;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A few distinct values.
    Category,
    /// A few values in order.
    Ordinal,
    /// Numbers.
    Measurement,
    /// A variable that counts events.
    Events,
    /// The denominator of such a count.
    Exposure,
    /// How many times each row occurs.
    Count,
    /// Sampling weights.
    Weight,
    /// The variables that were set in each row.
    Intervened,
    /// A name or number for each row.
    Identifier,
    /// Prose, or labels that hardly repeat.
    Text,
    /// Dates or times.
    Date,
    /// One value throughout.
    Constant,
    /// No values.
    Empty,
    /// Declared in a study, and never observed.
    Latent,
    /// Left out on request, and not examined.
    Dropped,
}

impl Kind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Category => "a category",
            Self::Measurement => "a measurement",
            Self::Ordinal => "an ordinal",
            Self::Events => "a count",
            Self::Exposure => "an exposure",
            Self::Count => "the count",
            Self::Weight => "the weight",
            Self::Intervened => "the intervention",
            Self::Identifier => "an identifier",
            Self::Text => "free text",
            Self::Date => "a date",
            Self::Constant => "constant",
            Self::Empty => "empty",
            Self::Latent => "latent",
            Self::Dropped => "dropped",
        }
    }
}

/// What was said or found about a table's files, apart from their columns.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dialect {
    pub separator: Option<String>,
    pub encoding: Option<String>,
    pub has_header: Option<bool>,
    pub sheet: Option<String>,
    pub count_decimal: Option<Decimal>,
}

/// How one column was read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Column {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
    /// Whether it became a variable.
    pub used: bool,
    /// Whether that variable is modelled by its values, and not by its bins.
    pub whole: bool,
    /// Its states or bins.
    pub states: Vec<String>,
    /// Its distinct values.
    pub distinct: usize,
    /// Its least and greatest value, if it holds measurements or counts.
    pub range: Vec<f64>,
    /// Why it was taken to be of its kind.
    pub reason: String,
    /// Its missing cells, with their rows' counts summed.
    pub missing: u64,
}

/// How a table was read.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Description {
    /// The files.
    pub files: Vec<String>,
    /// The rows, with their counts summed.
    pub rows: u64,
    /// The missing cells of the columns that are used.
    pub missing_cells: u64,
    /// Every column, and then any latent variables.
    pub columns: Vec<Column>,
    /// Whatever else was decided, such as titles skipped and spellings merged.
    pub notes: Vec<String>,
    pub(crate) dialect: Dialect,
}
