//! Runs work off the interpreter's thread, which stays free for signals and progress.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use manydags::{Error, Monitor};
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

pyo3::import_exception!(manydags.errors, InputError);
pyo3::import_exception!(manydags.errors, QueryError);
pyo3::import_exception!(manydags.errors, SettingsError);
pyo3::import_exception!(manydags.errors, TooLargeError);

const POLLING: Duration = Duration::from_millis(50);

/// A process and a number of threads. A forked process has none of its parent's threads.
type PoolKey = (u32, usize);

static POOLS: Mutex<Vec<(PoolKey, Arc<ThreadPool>)>> = Mutex::new(Vec::new());

pub fn raised(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Settings(_) => SettingsError::new_err(message),
        Error::Query(_) => QueryError::new_err(message),
        Error::TooLarge(_) => TooLargeError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(message),
        Error::Io { source, .. } => PyOSError::new_err((source.raw_os_error(), message)),
        _ => InputError::new_err(message),
    }
}

#[derive(Default)]
pub struct Watch {
    stage: Mutex<Option<(String, f64)>>,
    is_stopped: AtomicBool,
}

impl Monitor for Watch {
    fn progress(&self, stage: &str, fraction: f64) {
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner) = Some((stage.into(), fraction));
    }

    fn interrupted(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
pub struct Job {
    pub threads: Option<usize>,
    /// Called with a stage and a fraction.
    pub progress: Option<Py<PyAny>>,
}

impl Job {
    fn pool(&self) -> PyResult<Arc<ThreadPool>> {
        if self.threads.is_some_and(|threads| !(1..=1024).contains(&threads)) {
            return Err(SettingsError::new_err("`threads` must be from 1 to 1024"));
        }
        let key = (std::process::id(), self.threads.unwrap_or(0));
        let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, pool)) = pools.iter().find(|(own, _)| *own == key) {
            return Ok(pool.clone());
        }
        let pool = Arc::new(
            ThreadPoolBuilder::new()
                .num_threads(key.1)
                .build()
                .map_err(|error| PyOSError::new_err(error.to_string()))?,
        );
        pools.push((key, pool.clone()));
        Ok(pool)
    }

    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&Watch) -> manydags::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (watch, (sender, receiver)) = (Arc::new(Watch::default()), channel());
        let (shared, receiver) = (watch.clone(), Mutex::new(receiver));
        self.pool()?.spawn(move || _ = catch_unwind(AssertUnwindSafe(|| sender.send(work(&shared)).is_ok())));
        loop {
            match py.detach(|| receiver.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(POLLING)) {
                Ok(result) => return result.map_err(raised),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(PyRuntimeError::new_err("manydags failed internally"));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            let stage = watch.stage.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let show = || {
                self.progress
                    .as_ref()
                    .zip(stage)
                    .map_or(Ok(()), |(progress, stage)| progress.call1(py, stage).map(drop))
            };
            py.check_signals()
                .and_then(|()| show())
                .inspect_err(|_| watch.is_stopped.store(true, Ordering::Relaxed))?;
        }
    }
}
