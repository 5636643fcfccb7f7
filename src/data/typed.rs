//! What a typed source declares of a column.

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Typed {
    /// Nothing, as in delimited text.
    #[default]
    Unknown,
    /// Strings, of which only a null or an empty one is missing.
    Text,
    Number,
    /// Dates, times or durations.
    Date,
    /// Bytes, lists or records.
    Nested,
    /// `states` is empty where their order means nothing.
    Category {
        states: Vec<String>,
        is_ordered: bool,
    },
}
