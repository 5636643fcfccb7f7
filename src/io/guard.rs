//! Keeps the outputs of one job from destroying its inputs or each other.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::output::{Output, Pending, Sink};
use super::tables::files_of;
use crate::error::{Error, Result};

/// The most symbolic links that are followed in a row, as on Linux.
const MOST_LINKS: usize = 40;

/// Where a path leads.
#[derive(Clone, PartialEq)]
enum Target {
    Stdout,
    Stderr,
    /// A device, a pipe, or a file that is open as another descriptor.
    Stream(PathBuf),
    /// A file that may not exist yet, by its path without links.
    File(PathBuf),
}

/// Whether `path` is the regular file that `stream` has open. Opening anything else might block.
fn is_behind(path: &Path, stream: io::Result<Handle>) -> bool {
    path.is_file() && stream.is_ok_and(|stream| Handle::from_path(path).is_ok_and(|file| file == stream))
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    a == b || (b.is_file() && is_behind(a, Handle::from_path(b)))
}

impl Target {
    /// Links are followed one at a time, since the last may dangle, and a descriptor's must not be followed at all.
    fn of(path: &Path) -> io::Result<Self> {
        let (mut path, descriptors) = (path.to_owned(), Path::new("/dev/fd").canonicalize().ok());
        for _ in 0..MOST_LINKS {
            let parent = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            let folder = parent.unwrap_or(Path::new(".")).canonicalize()?;
            path = folder.join(path.file_name().unwrap_or_default());
            let is_own = descriptors.as_ref() == Some(&folder);
            if (is_own && path.ends_with("1")) || is_behind(&path, Handle::stdout()) {
                return Ok(Self::Stdout);
            } else if (is_own && path.ends_with("2")) || is_behind(&path, Handle::stderr()) {
                return Ok(Self::Stderr);
            } else if is_own || (folder.starts_with("/proc") && folder.ends_with("fd")) {
                return Ok(Self::Stream(path));
            }
            match path.read_link() {
                Ok(next) => path = folder.join(next),
                Err(_) if path.exists() && !path.is_file() => return Ok(Self::Stream(path)),
                Err(_) => return Ok(Self::File(path)),
            }
        }
        Err(io::Error::other("its symbolic links form a loop"))
    }

    /// Whether writing here would change the file at `path`.
    fn alters(&self, path: &Path) -> bool {
        match self {
            Self::Stdout => is_behind(path, Handle::stdout()),
            Self::Stderr => is_behind(path, Handle::stderr()),
            Self::Stream(own) => own.is_file() && is_same_file(own, path),
            Self::File(own) => is_same_file(own, path),
        }
    }

    fn clashes_with(&self, other: &Self) -> bool {
        match other {
            Self::Stream(path) if path == Path::new("/dev/null") => false,
            Self::Stream(path) | Self::File(path) => self == other || self.alters(path),
            Self::Stdout | Self::Stderr => self == other,
        }
    }
}

/// The inputs and outputs of one job.
#[derive(Default)]
pub struct Guard {
    /// The files that are read, with those that folders hold or link to.
    files: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    targets: Vec<Target>,
    pending: Vec<Pending>,
}

impl Guard {
    /// A guard for a job that reads these files and folders. `-` is standard input.
    pub fn new(inputs: &[impl AsRef<Path>]) -> Self {
        let mut guard = Self::default();
        for input in inputs.iter().map(AsRef::as_ref) {
            // An input that cannot be listed is reported when it is read.
            guard.files.extend(files_of(input));
            guard.folders.extend(input.canonicalize().ok().filter(|input| input.is_dir()));
        }
        guard
    }

    fn is_input(&self, target: &Target) -> bool {
        let is_altered = |input: &PathBuf| match (input == Path::new("-"), target) {
            (false, _) => input.exists() && target.alters(input),
            (true, Target::File(path) | Target::Stream(path)) => is_behind(path, Handle::stdin()),
            (true, _) => target.alters(Path::new("/dev/stdin")),
        };
        let is_inside =
            matches!(target, Target::File(path) if self.folders.iter().any(|folder| path.starts_with(folder)));
        is_inside || self.files.iter().any(is_altered)
    }

    /// Opens `path` now, so that a path that cannot be written fails before any work. It must not be an
    /// input, nor lie in a folder that is, nor be another output. `None` and `-` mean standard output.
    pub fn create(&mut self, path: Option<&Path>) -> Result<Output> {
        let given = path.filter(|path| *path != Path::new("-"));
        let path = given.unwrap_or(Path::new("standard output"));
        let refuse = |cause: &str| Err(fault!(Settings, "{}: {cause}", path.display()));
        if given.is_some_and(Path::is_dir) {
            return refuse("it is a folder; give the name of a file");
        }
        let failed = Error::io(path);
        let target = given.map_or(Ok(Target::Stdout), Target::of).map_err(&failed)?;
        if self.is_input(&target) {
            return refuse("it is also an input, or in a folder that is; write to another path");
        } else if self.targets.iter().any(|other| target.clashes_with(other)) {
            return refuse("two outputs name the same file; give each its own");
        }
        let sink = match &target {
            Target::Stdout => Sink::Stream(Box::new(io::stdout())),
            Target::Stderr => Sink::Stream(Box::new(io::stderr())),
            Target::Stream(real) => Sink::Stream(Box::new(File::options().append(true).open(real).map_err(failed)?)),
            Target::File(real) => Sink::File(self.pending.push_mut(Pending::open(real).map_err(failed)?).clone()),
        };
        self.targets.push(target);
        Ok(Output::new(path, sink))
    }

    /// Where to print: standard output or, if another output has taken that, standard error.
    pub fn screen(&mut self) -> Result<Output> {
        match self.targets.contains(&Target::Stdout) {
            true => Ok(Output::new(Path::new("standard error"), Sink::Stream(Box::new(io::stderr())))),
            false => self.create(None),
        }
    }

    /// Throws away every file that is not yet finished, as a program must before it exits on a signal.
    pub fn discard(&self) {
        self.pending.iter().for_each(Pending::discard);
    }
}

impl Output {
    /// The one output of a job with these inputs; see [`Guard::create`].
    pub fn create(path: Option<&Path>, inputs: &[impl AsRef<Path>]) -> Result<Self> {
        Guard::new(inputs).create(path)
    }
}
