//! Standard error, the progress bar, the time limit and the thread pool.

use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use manydags::{Error, Monitor, Posterior, Result, Settings, Table, learn_with, printable};

use super::files::Files;

pub static ARGUMENTS: std::sync::OnceLock<Vec<std::ffi::OsString>> = std::sync::OnceLock::new();

pub fn notice(text: &str) {
    let lines: Vec<String> = text.lines().map(printable).collect();
    // With standard error closed there is nobody left to tell.
    _ = writeln!(std::io::stderr(), "{}", lines.join("\n"));
}

/// This command as it could be typed again, without the flags that change no result.
pub fn command_line() -> String {
    const IDLE: [&str; 5] = ["-o", "--output", "--report", "--threads", "--format"];
    let mut words = vec!["manydags".to_owned()];
    let mut arguments = ARGUMENTS.get().into_iter().flatten().skip(1).map(|word| word.to_string_lossy().into_owned());
    while let Some(word) = arguments.next() {
        let is_plain =
            !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "-_./=,".contains(letter));
        if IDLE.contains(&word.as_str()) {
            arguments.next();
        } else if !word.starts_with("-o") && !word.split_once('=').is_some_and(|(flag, _)| IDLE.contains(&flag)) {
            words.push(if is_plain { word } else { format!("'{}'", word.replace('\'', "'\\''")) });
        }
    }
    words.join(" ")
}

/// This thread joins the pool, so that it never sleeps while others work.
pub fn use_threads(threads: Option<usize>) -> Result<()> {
    if threads.is_some_and(|threads| !(1..=1024).contains(&threads)) {
        return Err(Error::settings("--threads must be from 1 to 1024".into()));
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).use_current_thread();
    pool.build_global().map_err(|error| Error::settings(format!("--threads: {error}")))
}

/// The time limit of a whole command.
#[derive(Clone, Copy)]
pub struct TimeLimit {
    pub started: Instant,
    pub seconds: Option<f64>,
}

impl TimeLimit {
    /// The seconds until this share of the limit has passed.
    pub fn left_until(self, share: f64) -> Option<f64> {
        self.seconds.map(|seconds| (share * seconds - self.started.elapsed().as_secs_f64()).max(1e-3))
    }
}

pub struct Terminal<'a> {
    bar: ProgressBar,
    /// The command's files, if a run that is stopped early is of use to it.
    saves_to: Option<&'a Files>,
}

impl Monitor for Terminal<'_> {
    fn progress(&self, stage: &str, fraction: f64) {
        // Progress begins when the reading is over. Until then there is nothing to stop gently.
        self.saves_to.inspect(|files| files.stop_gently(true));
        self.bar.set_message(stage.to_owned());
        self.bar.set_position((fraction * 1000.0) as u64);
    }

    fn notice(&self, text: &str) {
        self.bar.suspend(|| notice(text));
    }

    fn interrupted(&self) -> bool {
        self.saves_to.is_some_and(Files::is_asked_to_stop)
    }
}

impl<'a> Terminal<'a> {
    /// Shows progress on a terminal.
    pub fn new(saves_to: Option<&'a Files>) -> Self {
        let style = ProgressStyle::with_template("{msg} [{bar:30}] {elapsed}  (Ctrl-C stops early)")
            .expect("the template is valid");
        let bar = ProgressBar::new(1000).with_style(style.progress_chars("=> "));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self { bar, saves_to }
    }

    pub fn learn(&self, table: &Table, settings: &Settings, seconds: Option<f64>) -> Result<Posterior> {
        learn_with(table.dataset(), &Settings { seconds, ..settings.clone() }, self)
            .map_err(|error| table.explain(error))
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
