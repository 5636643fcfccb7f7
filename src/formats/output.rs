//! Output that appears whole or not at all, and never in place of an input.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use crate::error::{Error, Result};

enum Sink {
    /// Standard output, or a device or pipe, which cannot be replaced.
    Stream(Box<dyn Write>),
    File(AtomicWriteFile),
}

/// A destination for results. A file is replaced only by [`Output::finish`].
pub struct Output {
    path: PathBuf,
    sink: BufWriter<Sink>,
}

impl Output {
    /// Opens `path` now, so that a path that cannot be written fails before any work. It must not
    /// be one of the `inputs`, nor lie in a folder among them. `None` and `-` mean standard output.
    pub fn create(path: Option<&Path>, inputs: &[impl AsRef<Path>]) -> Result<Self> {
        let (path, sink) = match path.filter(|path| *path != Path::new("-")) {
            None => (Path::new("standard output"), Sink::Stream(Box::new(io::stdout()))),
            Some(path) if path.is_dir() => {
                return Err(Error::Settings(format!("{}: it is a folder; give the name of a file", path.display())));
            }
            Some(path) if path.exists() && !path.is_file() => {
                (path, Sink::Stream(Box::new(File::options().write(true).open(path).map_err(Error::io(path))?)))
            }
            Some(path) => {
                // Through a symbolic link, the file that it points to is the one to replace.
                let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
                let real = path
                    .canonicalize()
                    .or_else(|_| Ok(folder.canonicalize()?.join(path.file_name().unwrap_or_default())))
                    .map_err(Error::io(path))?;
                let is_input = |input: &Path| {
                    let handle = if input == Path::new("-") {
                        same_file::Handle::stdin()
                    } else {
                        return input.canonicalize().is_ok_and(|input| real.starts_with(input));
                    };
                    handle.is_ok_and(|input| same_file::Handle::from_path(&real).is_ok_and(|output| output == input))
                };
                if inputs.iter().any(|input| is_input(input.as_ref())) {
                    return Err(Error::Settings(format!(
                        "{}: it is also an input, or in a folder that is; write to another path",
                        path.display()
                    )));
                }
                (path, Sink::File(AtomicWriteFile::open(real).map_err(Error::io(path))?))
            }
        };
        Ok(Self { path: path.to_owned(), sink: BufWriter::with_capacity(1 << 16, sink) })
    }

    /// Writes some bytes.
    pub fn put(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.sink.write_all(bytes.as_ref()).map_err(Error::io(&self.path))
    }

    /// Completes the output. Without this, a file is left as it was.
    pub fn finish(self) -> Result<()> {
        let done = match self.sink.into_inner().map_err(io::IntoInnerError::into_error) {
            Ok(Sink::File(file)) => file.commit(),
            other => other.and_then(|mut sink| sink.flush()),
        };
        done.map_err(Error::io(&self.path))
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stream(stream) => stream.write(bytes),
            Self::File(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stream(stream) => stream.flush(),
            Self::File(file) => file.flush(),
        }
    }
}
