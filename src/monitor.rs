//! How a long job tells its caller of progress and hears that it should stop.

use std::time::{Duration, Instant};

/// Callbacks from a long job. Both may be called from any thread.
pub trait Monitor: Sync {
    /// The job is `fraction` of the way through `stage`.
    fn progress(&self, _stage: &str, _fraction: f64) {}

    /// Something that the user should know before a long stage, such as the memory that it needs.
    fn notice(&self, _text: &str) {}

    /// Whether to stop early. A sampler then returns what it has. Once true, it should stay true.
    fn interrupted(&self) -> bool {
        false
    }
}

/// A [`Monitor`] that shows nothing and never interrupts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Silent;

impl Monitor for Silent {}

/// A monitor with an optional time limit.
#[derive(Clone, Copy)]
pub(crate) struct Clock<'a> {
    pub monitor: &'a dyn Monitor,
    deadline: Option<Instant>,
}

impl<'a> Clock<'a> {
    pub fn new(monitor: &'a dyn Monitor, seconds: Option<f64>) -> Self {
        let deadline =
            seconds.and_then(|seconds| Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?));
        Self { monitor, deadline }
    }

    pub fn seconds_left(&self) -> Option<f64> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()).as_secs_f64())
    }

    /// A clock for a stage that may use this share of the time left.
    pub fn share(&self, share: f64) -> Self {
        Self::new(self.monitor, self.seconds_left().map(|left| left * share))
    }

    pub fn expired(&self) -> bool {
        self.monitor.interrupted() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}
