//! Runs kubectl and helm, and waits for what they set off.

use std::fmt::Debug;
use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

const PATIENCE: Duration = Duration::from_secs(180);

/// Its output, or its complaint.
pub async fn attempt(program: &str, arguments: &[&str], input: &str) -> Result<String, String> {
    let mut child = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await;
    let output = output.unwrap_or_else(|_| panic!("{program} {arguments:?} did not end")).unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

pub async fn run(program: &str, arguments: &[&str]) -> String {
    attempt(program, arguments, "").await.unwrap_or_else(|error| panic!("{program} {arguments:?}: {error}"))
}

/// The one in the image that is being tested.
pub async fn leveretctl(arguments: &[&str], input: &str) -> String {
    let docker = ["run", "--rm", "--interactive", "--network", "host", "leveret:dev", "leveretctl"];
    attempt("docker", &[&docker, arguments].concat(), input).await.unwrap()
}

/// Looks until `accept` is satisfied, and otherwise fails with what it last saw.
pub async fn until<T: Debug>(what: &str, look: impl AsyncFn() -> T, accept: impl Fn(&T) -> bool) -> T {
    let start = Instant::now();
    loop {
        let seen = look().await;
        if accept(&seen) {
            return seen;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain for {what}; last saw {seen:?}");
        // Each look costs a kubectl, whose processor time a long wait had better leave to Kubernetes.
        tokio::time::sleep((start.elapsed() / 8).clamp(Duration::from_millis(400), Duration::from_secs(1)))
            .await;
    }
}

pub fn chart() -> String {
    std::env::var("LEVERET_CHART").expect("run this by `make kind-test`, which installs the chart in kind")
}
