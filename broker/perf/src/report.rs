use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;

const LONGEST_LATENCY: Duration = Duration::from_secs(3600);

/// The figures of a run that passed its checks.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    /// The time in which the publishers ran or, for a fixed number of messages, the whole run.
    pub elapsed: Duration,
    /// Messages consumed in that time, or rounds of churn. The drain that follows does not count.
    pub completed: u64,
    /// Messages consumed and checked in all. Churn has none.
    pub checked: Option<u64>,
    /// Whether the load has an order to check.
    pub is_ordered: bool,
    pub latency: Option<Latency>,
}

/// From just before a message's write to just after the read that completes it.
#[derive(Clone, Copy, Debug)]
pub struct Latency {
    pub p50: Duration,
    pub p99: Duration,
    pub p999: Duration,
    pub max: Duration,
}

pub(crate) fn latency_histogram() -> Histogram<u64> {
    Histogram::new_with_max(LONGEST_LATENCY.as_nanos() as u64, 3).expect("the bounds are valid")
}

impl Latency {
    pub(crate) fn of(nanos: &Histogram<u64>) -> Self {
        let at = |quantile| Duration::from_nanos(nanos.value_at_quantile(quantile));
        Self { p50: at(0.5), p99: at(0.99), p999: at(0.999), max: at(1.0) }
    }
}

impl Report {
    pub fn per_second(&self) -> f64 {
        self.completed as f64 / self.elapsed.as_secs_f64()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let unit = if self.checked.is_some() { "messages consumed" } else { "rounds" };
        write!(f, "{:.0} {unit} a second ({} in {:.2?})", self.per_second(), self.completed, self.elapsed)?;
        if let Some(Latency { p50, p99, p999, max }) = self.latency {
            write!(f, "\nlatency: p50 {p50:.1?}, p99 {p99:.1?}, p99.9 {p999:.1?}, max {max:.1?}")?;
        }
        if let Some(checked) = self.checked {
            let faults =
                if self.is_ordered { "lost, duplicated or out of order" } else { "lost or duplicated" };
            write!(f, "\n{checked} checked: none {faults}")?;
        }
        Ok(())
    }
}
