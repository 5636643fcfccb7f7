//! The rules of `docs/architecture.md` that the compiler does not enforce.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::common::*;

const LAYERS: &str =
    "error monitor math graph data spec family inference missing structure posterior answers report io";

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The library's files, each with its layer and its code.
fn library() -> impl Iterator<Item = (PathBuf, usize, String)> {
    sources(&project("src")).into_iter().filter_map(|path| {
        let top = Path::new(path.strip_prefix(project("src")).unwrap().iter().next()?).file_stem()?;
        let layer = LAYERS.split(' ').position(|layer| top == layer)?;
        let text = std::fs::read_to_string(&path).unwrap();
        let code = Vec::from_iter(text.lines().filter(|line| !line.trim().starts_with("//"))).join("\n");
        Some((path, layer, code))
    })
}

/// The modules that follow `prefix` in paths.
fn named_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(prefix).skip(1).filter_map(|rest| rest.split([':', ';']).next())
}

#[test]
fn a_folder_uses_only_those_before_it() {
    for (path, layer, code) in library() {
        let later = Vec::from_iter(LAYERS.split(' ').skip(layer + 1));
        assert!(!named_after(&code, "crate::").any(|name| later.contains(&name)), "{}", path.display());
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let siblings = |(path, _, code): (PathBuf, _, String)| {
        let uses = named_after(&code, "use super::").map(|name| path.with_file_name(format!("{name}.rs")));
        (path.clone(), Vec::from_iter(uses))
    };
    let (mut left, mut count): (BTreeMap<_, _>, _) = (library().map(siblings).collect(), 0);
    while let Some(free) = left.keys().find(|path| !left[*path].iter().any(|used| left.contains_key(used))).cloned() {
        left.remove(&free);
        count += 1;
    }
    assert!(left.is_empty() && count > 100, "{:?}", left.keys());
}

#[test]
fn structure_knows_no_form_of_family_and_the_library_names_no_flag() {
    for (path, _, code) in library().filter(|(path, ..)| !path.ends_with("tests.rs")) {
        let is_flag = |rest: &str| rest.starts_with(|letter: char| letter.is_ascii_lowercase());
        assert!(!code.split(" --").skip(1).any(is_flag), "{}", path.display());
        let knows_a_form =
            ["arit", "Counts", "Likelihood", "TableScorer"].iter().any(|word| code.replace("parit", "").contains(word));
        assert!(!(knows_a_form && path.starts_with(project("src/structure"))), "{}", path.display());
    }
}
