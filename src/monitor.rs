//! How a long job tells its caller of progress and hears that it should stop.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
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

/// When a job must end, if it must.
#[derive(Clone, Copy, Default)]
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    /// Work is counted in rough nanoseconds, which can be out by half.
    pub const WORK_A_SECOND: f64 = 5e8;

    pub fn after(seconds: Option<f64>) -> Self {
        Self(
            seconds.and_then(|seconds| Instant::now().checked_add(Duration::try_from_secs_f64(seconds.max(0.0)).ok()?)),
        )
    }

    pub fn seconds_left(self) -> Option<f64> {
        self.0.map(|deadline| deadline.saturating_duration_since(Instant::now()).as_secs_f64())
    }

    /// The work that there is time for.
    pub fn work_left(self) -> f64 {
        self.seconds_left().map_or(f64::INFINITY, |seconds| Self::WORK_A_SECOND * seconds)
    }

    /// The deadline of a stage that may use this share of the time left.
    pub fn share(self, share: f64) -> Self {
        Self::after(self.seconds_left().map(|left| left * share))
    }

    /// The time limit of a run that may use this share of the time left, or else its `usual` limit.
    pub fn limit(self, share: f64, usual: Option<f64>) -> Option<f64> {
        self.seconds_left().map(|left| (share * left).max(1e-3)).or(usual)
    }

    pub fn has_passed(self) -> bool {
        self.0.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// A monitor with a deadline.
#[derive(Clone, Copy)]
pub(crate) struct Clock<'a> {
    pub monitor: &'a dyn Monitor,
    pub deadline: Deadline,
}

impl<'a> Clock<'a> {
    pub fn unlimited() -> Self {
        Self::new(&Silent, None)
    }

    pub fn new(monitor: &'a dyn Monitor, seconds: Option<f64>) -> Self {
        Self { monitor, deadline: Deadline::after(seconds) }
    }

    pub fn seconds_left(&self) -> Option<f64> {
        self.deadline.seconds_left()
    }

    /// A clock for a stage that may use this share of the time left.
    pub fn share(&self, share: f64) -> Self {
        Self { deadline: self.deadline.share(share), ..*self }
    }

    /// Gives each of `jobs` that run in parallel a fair share of the time that is left when it starts.
    pub fn in_turn(self, jobs: usize) -> impl Fn() -> Self + Sync {
        let waiting = AtomicUsize::new(jobs);
        move || self.share((rayon::current_num_threads() as f64 / waiting.fetch_sub(1, Relaxed) as f64).min(1.0))
    }

    pub fn expired(&self) -> bool {
        self.monitor.interrupted() || self.deadline.has_passed()
    }
}
