//! Progress on standard error. Nothing is drawn unless that is a terminal, nor left behind.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const TICK: Duration = Duration::from_millis(100);

/// A bar of `length` things, named by `unit`. It goes when it is dropped.
pub fn counting(message: &'static str, length: u64, unit: &str) -> ProgressBar {
    start(message, length, &format!("{{msg}} [{{bar:40}}] {{pos}}/{{len}} {unit}, {{elapsed}}"))
}

/// For work whose end cannot be told.
pub fn spinning<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    let _spinner = start(message, 0, "{spinner} {msg}, {elapsed}");
    work()
}

/// For work that takes about as long as `expected`.
pub fn timed<T>(message: &'static str, expected: Duration, work: impl FnOnce() -> T) -> T {
    let bar = start(message, expected.as_millis() as u64, "{msg} [{bar:40}] {elapsed}");
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                bar.set_position(bar.elapsed().as_millis() as u64);
            }
        });
        work()
    })
}

fn start(message: &'static str, length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ");
    let bar = ProgressBar::new(length).with_style(style).with_message(message);
    bar.enable_steady_tick(TICK);
    bar.with_finish(ProgressFinish::AndClear)
}
