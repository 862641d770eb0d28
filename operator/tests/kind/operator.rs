//! The operator's own release, pods and metrics.

use std::time::Duration;

use crate::commands::{chart, run, until};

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

pub async fn leader() -> String {
    let holder =
        async || kubectl(&["get", "leases", "--output", "jsonpath={.items[0].spec.holderIdentity}"]).await;
    until("an operator to lead", holder, |holder| !holder.is_empty()).await
}

/// It stops in the middle of whatever it does.
pub async fn kill_leader() {
    let before = leader().await;
    kubectl(&["delete", "pod", &before, "--force", "--grace-period", "0"]).await;
    until("another operator to lead", leader, |now| *now != before).await;
}

/// The sum of the leader's series that start with `prefix`.
pub async fn metric(prefix: &str) -> u64 {
    let text = kubectl(&[
        "get",
        "--raw",
        &format!("/api/v1/namespaces/{HOME}/pods/{}:8080/proxy/metrics", leader().await),
    ])
    .await;
    let series = text.lines().filter(|line| line.starts_with(&format!("leveret_operator_{prefix}")));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

/// Waits for a spell, longer than any of its timers, in which the operator makes no pass at all.
pub async fn settle() {
    let passes = async || {
        let before = metric("reconciles_total").await;
        tokio::time::sleep(Duration::from_secs(20)).await;
        (before, metric("reconciles_total").await)
    };
    until("the operator to settle", passes, |(before, after)| *before > 0 && before == after).await;
}
