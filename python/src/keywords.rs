//! Keywords, which are the keys of a study file.

use std::path::PathBuf;

use manydags::{Error, Selection, Study, View};
use pyo3::prelude::*;

use crate::job::{Job, SettingsError, raised};

/// The keys that add to a study file's, and do not replace them.
const ADDED: [&str; 4] = ["query", "type", "exposure", "bins"];

#[pyclass(frozen)]
pub struct Keywords(pub Study);

fn joined(old: toml::Value, new: toml::Value) -> toml::Value {
    let items = |value: toml::Value| value.as_array().cloned().unwrap_or(vec![value]);
    match (old, new) {
        (toml::Value::Table(old), toml::Value::Table(new)) => toml::Table::from_iter(old.into_iter().chain(new)).into(),
        (_, new @ (toml::Value::Integer(_) | toml::Value::Table(_))) => new,
        (old, new) => [items(old), items(new)].concat().into(),
    }
}

/// Spells the keys in a message as keywords.
fn respelled(error: Error) -> PyErr {
    let piece = |(place, piece): (usize, &str)| if place % 2 == 1 { piece.replace('-', "_") } else { piece.to_owned() };
    SettingsError::new_err(
        Vec::from_iter(error.to_string().replace("unknown field", "unknown keyword").split('`').enumerate().map(piece))
            .join("`"),
    )
}

#[pymethods]
impl Keywords {
    /// `json` is an object of keywords, which override those of the study `file`.
    #[new]
    fn new(json: &str, file: Option<PathBuf>) -> PyResult<Self> {
        let invalid = |error: &dyn std::fmt::Display| {
            SettingsError::new_err(format!("a keyword's value cannot be used: {error}"))
        };
        let given: toml::Table = serde_json::from_str(json).map_err(|error| invalid(&error))?;
        let mut keys = toml::Table::new();
        if let Some(path) = file {
            let study = Study::read(&path).map_err(raised)?;
            if given.is_empty() {
                return Ok(Self(study));
            }
            keys = study.text().parse().map_err(|error| invalid(&error))?;
        }
        for (keyword, value) in given {
            let key = keyword.replace('_', "-");
            let old = keys.remove(&key).filter(|_| ADDED.contains(&key.as_str()));
            keys.insert(key, old.into_iter().fold(value, |new, old| joined(old, new)));
        }
        Study::from_text(&keys.to_string(), "").map(Self).map_err(respelled)
    }
}

impl Keywords {
    pub fn job(&self, progress: Option<Py<PyAny>>) -> Job {
        Job { threads: self.0.threads, progress }
    }

    /// A window that is not given is the run's own.
    pub fn selection(&self) -> Selection {
        let is_given = self.0.text().lines().any(|line| line.starts_with("window "));
        Selection { window: is_given.then_some(self.0.settings.window), ..self.0.selection }
    }

    pub fn view(&self) -> View {
        View {
            selection: self.selection(),
            top: self.0.top,
            quantities: self.0.settings.quantities.clone(),
            ..View::default()
        }
    }
}
