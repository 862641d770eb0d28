//! Every wait has an end, so a broken broker fails a test and does not hang it.

use std::fmt::Debug;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

/// Far longer than anything should take, even on a busy machine. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime for the clients"));

/// Runs a future to its end.
#[track_caller]
pub fn wait<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, future).await }).expect("no answer in time")
}

/// Runs a call that must work.
#[track_caller]
pub fn succeed<T, E: Debug>(call: impl Future<Output = Result<T, E>>) -> T {
    wait(call).expect("the call failed")
}

/// Polls until `probe` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(probe) else { panic!("waited in vain for {what}") };
    found
}

/// Polls until `probe` gives `expected`.
#[track_caller]
pub fn eventually_eq<T: PartialEq<U> + Debug, U: Debug>(mut probe: impl FnMut() -> T, expected: U) {
    if poll(|| (probe() == expected).then_some(())).is_none() {
        panic!("waited in vain for {expected:?}, and it is {:?}", probe());
    }
}

fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let found = probe();
        if found.is_some() || Instant::now() > deadline {
            return found;
        }
        thread::sleep(POLL_INTERVAL);
    }
}
