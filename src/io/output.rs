//! Output that appears whole or not at all. [`Guard`](crate::Guard) decides where it may go.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use atomic_write_file::AtomicWriteFile;

use crate::error::{Error, Result};

/// A file that is not yet in place. Another thread may throw it away.
#[derive(Clone)]
pub(super) struct Pending(Arc<Mutex<Option<AtomicWriteFile>>>);

impl Pending {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(Some(AtomicWriteFile::open(path)?)))))
    }

    fn lock(&self) -> MutexGuard<'_, Option<AtomicWriteFile>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn discard(&self) {
        self.lock().take();
    }
}

pub(super) enum Sink {
    /// A standard stream, a device or a pipe, which is written to and never replaced.
    Stream(Box<dyn Write>),
    File(Pending),
}

/// A destination for results. A file is replaced only by [`Output::finish`].
pub struct Output {
    path: PathBuf,
    sink: BufWriter<Sink>,
}

impl Output {
    pub(super) fn new(path: &Path, sink: Sink) -> Self {
        Self { path: path.to_owned(), sink: BufWriter::with_capacity(1 << 16, sink) }
    }

    /// Writes some bytes.
    pub fn put(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.sink.write_all(bytes.as_ref()).map_err(Error::io(&self.path))
    }

    /// Completes the output. Without this, a file is left as it was.
    pub fn finish(mut self) -> Result<()> {
        let done = self.sink.flush().and_then(|()| match self.sink.get_ref() {
            Sink::File(file) => file.lock().take().ok_or_else(discarded)?.commit(),
            Sink::Stream(_) => Ok(()),
        });
        done.map_err(Error::io(&self.path))
    }
}

fn discarded() -> io::Error {
    io::Error::other("the output was discarded")
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stream(stream) => stream.write(bytes),
            Self::File(file) => file.lock().as_mut().ok_or_else(discarded)?.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stream(stream) => stream.flush(),
            Self::File(_) => Ok(()),
        }
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        if let Self::File(file) = self {
            file.discard();
        }
    }
}
