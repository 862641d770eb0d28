//! The operator's own release, pods and metrics.

use std::time::Duration;

use crate::commands::{chart, run, until};
use crate::process::Process;

pub const HOME: &str = "leveret-system";

pub async fn helm(arguments: &[&str]) {
    run("helm", &[arguments, &["--namespace", HOME, "--wait", "--timeout", "170s"]].concat()).await;
}

pub async fn install(values: &[&str]) {
    helm(
        &[
            &["upgrade", "--install", "leveret", &chart(), "--create-namespace", "--set", "image.tag=dev"],
            values,
        ]
        .concat(),
    )
    .await;
}

async fn kubectl(arguments: &[&str]) -> String {
    run("kubectl", &[&["--namespace", HOME], arguments].concat()).await
}

async fn holder() -> String {
    kubectl(&["get", "leases", "--output", "jsonpath={.items[0].spec.holderIdentity}"]).await
}

/// The Lease may still name a pod that is gone.
pub async fn leader() -> String {
    let look = async || (holder().await, kubectl(&["get", "pods", "--output", "name"]).await);
    until("an operator to lead", look, |(holder, pods)| pods.contains(&format!("pod/{holder}\n"))).await.0
}

/// By SIGKILL, so that it neither ends what it does nor gives up its Lease.
pub async fn kill_leader() {
    let before = leader().await;
    // Stopped first, for a container that died in a living pod would come back and resume its Lease.
    let process = Process::of(HOME, &before).await;
    process.signal("SIGSTOP").await.unwrap();
    kubectl(&["delete", "pod", &before, "--force", "--grace-period", "0"]).await;
    // The kubelet may have been quicker.
    process.signal("SIGKILL").await.ok();
    assert_eq!(holder().await, before, "the Lease was given up");
    until("another operator to lead", leader, |now| *now != before).await;
}

/// The sum of the leader's series that start with any of `prefixes`.
pub async fn metric(prefixes: &[impl AsRef<str>]) -> u64 {
    let text = kubectl(&[
        "get",
        "--raw",
        &format!("/api/v1/namespaces/{HOME}/pods/{}:8080/proxy/metrics", leader().await),
    ])
    .await;
    let series = text.lines().filter_map(|line| line.strip_prefix("leveret_operator_"));
    let series = series.filter(|line| prefixes.iter().any(|prefix| line.starts_with(prefix.as_ref())));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

/// Waits for a spell, longer than any of its timers, in which the operator makes no pass at all.
pub async fn settle() {
    let passes = async || {
        let before = metric(&["reconciles_total"]).await;
        tokio::time::sleep(Duration::from_secs(20)).await;
        (before, metric(&["reconciles_total"]).await)
    };
    until("the operator to settle", passes, |(before, after)| *before > 0 && before == after).await;
}
