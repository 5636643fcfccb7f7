//! Standard output and error, the progress bar, Ctrl-C and the thread pool.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use manydags::{Error, Monitor, Output, Posterior, Result, Settings, Table, learn_with, printable};

pub fn notice(text: &str) {
    let lines: Vec<String> = text.lines().map(printable).collect();
    // With standard error closed there is nobody left to tell.
    _ = writeln!(std::io::stderr(), "{}", lines.join("\n"));
}

pub fn print(text: &str) -> Result<()> {
    let mut output = Output::create(None, &[] as &[&Path])?;
    output.put(text)?;
    output.finish()
}

/// This command as it could be typed again, without the flags that change no result.
pub fn command_line() -> String {
    const IDLE: [&str; 5] = ["-o", "--output", "--report", "--threads", "--format"];
    let mut words = vec!["manydags".to_owned()];
    let mut arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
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
        return Err(Error::Settings("--threads must be from 1 to 1024".into()));
    }
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads.unwrap_or(0))
        .use_current_thread()
        .build_global()
        .map_err(|error| Error::Settings(format!("--threads: {error}")))
}

pub struct Terminal {
    bar: ProgressBar,
    interrupted: Arc<AtomicBool>,
}

impl Monitor for Terminal {
    fn progress(&self, stage: &str, fraction: f64) {
        self.bar.set_message(stage.to_owned());
        self.bar.set_position((fraction * 1000.0) as u64);
    }

    fn notice(&self, text: &str) {
        self.bar.suspend(|| notice(text));
    }

    fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}

impl Terminal {
    /// Shows progress on a terminal. Ctrl-C then stops the sampling, and a second one ends the program.
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{msg} [{bar:30}] {elapsed}  (Ctrl-C stops early)")
            .expect("the template is valid");
        let terminal =
            Self { bar: ProgressBar::new(1000).with_style(style.progress_chars("=> ")), interrupted: Arc::default() };
        if !terminal.bar.is_hidden() {
            terminal.bar.enable_steady_tick(Duration::from_millis(200));
        }
        let interrupted = terminal.interrupted.clone();
        // Without a handler Ctrl-C ends the program as usual, which is no reason to refuse the job.
        let mut first: Option<Instant> = None;
        _ = ctrlc::set_handler(move || {
            // Wrappers such as `timeout` deliver one interrupt twice.
            let is_echo = first.is_some_and(|first| first.elapsed() < Duration::from_millis(500));
            first.get_or_insert_with(Instant::now);
            if interrupted.swap(true, Ordering::Relaxed) && !is_echo {
                std::process::exit(130);
            }
        });
        terminal
    }

    /// A time limit counts from `started`, so that it covers reading the table too.
    pub fn learn(&self, table: &Table, settings: &Settings, started: Instant) -> Result<Posterior> {
        let reserve = if settings.quantities.is_empty() { 1.0 } else { 0.85 };
        let seconds = settings.seconds.map(|seconds| (reserve * seconds - started.elapsed().as_secs_f64()).max(1e-3));
        learn_with(table.dataset(), &Settings { seconds, ..settings.clone() }, self)
            .map_err(|error| table.explain(error))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        // Nothing is left to stop gently, so the next Ctrl-C ends the program.
        self.interrupted.store(true, Ordering::Relaxed);
    }
}
