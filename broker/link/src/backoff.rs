use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::{Sleep, sleep};

const SHORTEST: Duration = Duration::from_millis(50);
pub const LONGEST: Duration = Duration::from_secs(5);

/// Pauses that double, with jitter, so that links that broke together do not come back together.
pub struct Backoff {
    next: Duration,
    longest: Duration,
    pause: Option<Pin<Box<Sleep>>>,
}

impl Backoff {
    pub fn new(longest: Duration) -> Self {
        Self { next: SHORTEST, longest, pause: None }
    }

    /// Starts a pause unless one is running.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let start = || Box::pin(sleep(self.next.mul_f64(rand::random_range(0.5..1.0))));
        ready!(self.pause.get_or_insert_with(start).as_mut().poll(cx));
        (self.pause, self.next) = (None, (self.next * 2).min(self.longest));
        Poll::Ready(())
    }

    pub fn reset(&mut self) {
        (self.pause, self.next) = (None, SHORTEST);
    }
}
