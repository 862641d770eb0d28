//! Sets the pace of the log's scrub.

use std::time::Duration;

use leveret_log::{Error, Log, Scrub};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

const STEP_BYTES: u32 = 1 << 20;
/// Writes to a file that someone has removed are lost at the next start, so this is short.
const COUNT_INTERVAL: Duration = Duration::from_secs(10);
/// A node that restarts more often than the interval is still scrubbed, though not while it warms up.
const FIRST_PASS_AFTER: Duration = Duration::from_secs(600);

#[derive(clap::Args, Clone, Copy)]
pub struct ScrubOptions {
    /// The pause between two searches of the whole log for damage
    #[arg(long, env = "LEVERET_SCRUB_INTERVAL", default_value = "6h", value_parser = interval, value_name = "DURATION")]
    scrub_interval: Duration,
    /// How much a search reads in a second
    #[arg(long, env = "LEVERET_SCRUB_RATE", default_value = "8MiB", value_parser = rate, value_name = "SIZE")]
    scrub_rate: u64,
}

fn interval(text: &str) -> anyhow::Result<Duration> {
    let (interval, year) = (humantime::parse_duration(text)?, Duration::from_secs(365 * 86_400));
    anyhow::ensure!((Duration::from_millis(10)..=year).contains(&interval), "choose between 10ms and 365d");
    Ok(interval)
}

fn rate(text: &str) -> anyhow::Result<u64> {
    let rate = parse_size::parse_size(text)?;
    anyhow::ensure!(rate >= 1 << 20, "choose at least 1MiB");
    Ok(rate)
}

pub async fn run(log: Log, ScrubOptions { scrub_interval, scrub_rate }: ScrubOptions) {
    let (mut scrub, count_interval) = (Scrub::new(log), COUNT_INTERVAL.min(scrub_interval));
    let mut step_at = Instant::now() + FIRST_PASS_AFTER.min(scrub_interval);
    let mut count_at = Instant::now() + count_interval;
    loop {
        sleep(step_at.min(count_at).saturating_duration_since(Instant::now())).await;
        let is_count = count_at <= step_at;
        let work = move || -> (Scrub, Result<Option<u32>, Error>) {
            let done = if is_count { scrub.count_files().map(|()| None) } else { scrub.step(STEP_BYTES) };
            (scrub, done)
        };
        let Ok((returned, done)) = spawn_blocking(work).await else { return };
        scrub = returned;
        let pause = match done {
            Ok(Some(bytes)) => Duration::from_secs_f64(f64::from(bytes) / scrub_rate as f64),
            Ok(None) if !is_count => scrub_interval,
            Ok(None) => count_interval,
            Err(error) => {
                tracing::warn!("the scrub will try again: {error}");
                count_interval
            }
        };
        *(if is_count { &mut count_at } else { &mut step_at }) = Instant::now() + pause;
    }
}
