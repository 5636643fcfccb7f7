//! The files in a folder that together make a table.

use std::fs::{DirEntry, read_dir};
use std::path::{Path, PathBuf};

use crate::data::natural_order;
use crate::error::{Error, Result};

/// A file, and the columns that its folders' names give it, as in `year=2020/part-0.csv`.
#[derive(Clone)]
pub(super) struct Part {
    pub path: PathBuf,
    pub constants: Vec<(String, String)>,
}

pub(super) fn list_parts(
    path: &Path,
    constants: &[(String, String)],
    depth: usize,
    parts: &mut Vec<Part>,
) -> Result<()> {
    if !path.is_dir() || depth > 16 {
        parts.push(Part { path: path.to_owned(), constants: constants.to_vec() });
        return Ok(());
    }
    // Such a table keeps the files that it has overwritten, and only its log says which those are.
    let is_iceberg = read_dir(path.join("metadata"))
        .is_ok_and(|files| files.flatten().any(|file| file.file_name().to_string_lossy().ends_with(".metadata.json")));
    let logs = [
        ("a Delta", path.join("_delta_log").is_dir()),
        ("an Iceberg", is_iceberg),
        ("a Hudi", path.join(".hoodie").is_dir()),
    ];
    if let Some((format, _)) = logs.iter().find(|(_, is_it)| *is_it) {
        bail!(
            Input,
            "{}: it is {format} table, whose files may hold deleted rows; export it as plain Parquet",
            path.display()
        );
    }
    let named = |entry: DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path());
    let entries = read_dir(path).and_then(|entries| entries.map(|entry| entry.map(named)).collect());
    let mut entries: Vec<(String, PathBuf)> = entries.map_err(Error::io(path))?;
    // Spark leaves markers such as `_SUCCESS`, checksums, and empty parts.
    entries.retain(|(name, path)| {
        !name.starts_with(['_', '.', '~']) && (path.is_dir() || path.metadata().is_ok_and(|file| file.len() > 0))
    });
    entries.sort_by(|(a, _), (b, _)| natural_order(a, b));
    for (name, path) in entries {
        let pair = name.split_once('=').filter(|_| path.is_dir());
        let own = pair.map(|(column, value)| (partition_value(column), partition_value(value)));
        list_parts(&path, &[constants, own.as_slice()].concat(), depth + 1, parts)?;
    }
    Ok(())
}

/// The files that a path stands for, as far as they can be listed.
pub(crate) fn files_of(path: &Path) -> impl Iterator<Item = PathBuf> {
    let mut parts = Vec::new();
    _ = list_parts(path, &[], 0, &mut parts);
    parts.into_iter().map(|part| part.path)
}

fn partition_value(text: &str) -> String {
    let text = if text == "__HIVE_DEFAULT_PARTITION__" { "" } else { text };
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}
