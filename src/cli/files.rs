//! The command's one guard, and the signals that make it clear up.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use manydags::{Error, Guard, Output, Result};
use signal_hook::consts::{SIGINT, SIGTERM};

/// Wrappers such as `timeout` deliver one signal twice, within this time.
const ECHO: Duration = Duration::from_millis(500);
const POLLING: Duration = Duration::from_millis(20);

/// The files of one command. Ctrl-C and SIGTERM discard those that are unfinished, and end the program.
#[derive(Clone)]
pub struct Files {
    guard: Arc<Mutex<Guard>>,
    /// Whether there is a result to save, so that a first signal only asks the work to stop.
    is_gentle: Arc<AtomicBool>,
    is_asked_to_stop: Arc<AtomicBool>,
}

impl Files {
    pub fn reading<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let guard = Arc::new(Mutex::new(Guard::new(&Vec::from_iter(inputs))));
        let files = Self { guard, is_gentle: Arc::default(), is_asked_to_stop: Arc::default() };
        let received = Arc::new(AtomicUsize::new(0));
        for signal in [SIGINT, SIGTERM] {
            // Without a handler a signal ends the program as usual, which is no reason to refuse the job.
            _ = signal_hook::flag::register_usize(signal, received.clone(), signal as usize);
        }
        let watcher = files.clone();
        std::thread::spawn(move || watcher.watch(&received));
        files
    }

    fn watch(&self, received: &AtomicUsize) {
        let mut first: Option<Instant> = None;
        loop {
            std::thread::sleep(POLLING);
            let signal = received.swap(0, Ordering::Relaxed);
            let is_gentle = signal != 0 && self.is_gentle.load(Ordering::Relaxed);
            if is_gentle && first.get_or_insert_with(Instant::now).elapsed() < ECHO {
                self.is_asked_to_stop.store(true, Ordering::Relaxed);
            } else if signal != 0 {
                let guard = self.guard();
                guard.discard();
                std::process::exit(128 + signal as i32);
            }
        }
    }

    fn guard(&self) -> MutexGuard<'_, Guard> {
        self.guard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An output; standard output if there is no path.
    pub fn create(&self, path: Option<&Path>) -> Result<Output> {
        // Opening a pipe waits for its reader, and a signal must still get at the guard.
        let stream = path.filter(|path| path.exists() && !path.is_file() && !path.is_dir());
        let _held_open = stream.map(|path| std::fs::File::options().append(true).open(path));
        self.guard().create(path)
    }

    /// An output that is written only if it was asked for.
    pub fn create_if(&self, path: Option<PathBuf>) -> Result<Option<Output>> {
        path.map(|path| self.create(Some(&path))).transpose()
    }

    /// Where to print. Ask for it after the other outputs.
    pub fn screen(&self) -> Result<Output> {
        self.guard().screen()
    }

    pub fn stop_gently(&self, is_gentle: bool) {
        self.is_gentle.store(is_gentle, Ordering::Relaxed);
    }

    pub fn is_asked_to_stop(&self) -> bool {
        self.is_asked_to_stop.load(Ordering::Relaxed)
    }
}

pub fn write(mut output: Output, text: &str) -> Result<()> {
    output.put(text)?;
    output.finish()
}

/// A closed pipe is no failure: its reader has all that it wants, as with `| head`.
pub fn unless_closed(written: Result<()>) -> Result<()> {
    match written {
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}
