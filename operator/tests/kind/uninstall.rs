//! The operator stops, is upgraded, and goes for good.

use crate::broker::Broker;
use crate::commands::{chart, run, until};
use crate::namespace::{Namespace, operator_to_itself, resource};

const HOME: &str = "leveret-system";

async fn helm(arguments: &[&str]) {
    run("helm", &[arguments, &["--namespace", HOME, "--wait", "--timeout", "170s"]].concat()).await;
}

async fn install() {
    helm(&["upgrade", "--install", "leveret", &chart(), "--create-namespace", "--set", "image.tag=dev"])
        .await;
}

/// The sum of the operator's series that start with `prefix`.
async fn metric(prefix: &str) -> u64 {
    let pod = run(
        "kubectl",
        &["--namespace", HOME, "get", "pods", "--output", "jsonpath={.items[0].metadata.name}"],
    )
    .await;
    let text = run(
        "kubectl",
        &["get", "--raw", &format!("/api/v1/namespaces/{HOME}/pods/{pod}:8080/proxy/metrics")],
    )
    .await;
    let series = text.lines().filter(|line| line.starts_with(&format!("leveret_operator_{prefix}")));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

/// Waits for five seconds in which the operator makes no pass at all.
async fn settle() {
    let passes = async || {
        let before = metric("reconciles_total").await;
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        (before, metric("reconciles_total").await)
    };
    until("the operator to settle", passes, |(before, after)| *before > 0 && before == after).await;
}

#[tokio::test]
async fn the_operator_comes_and_goes_and_disturbs_nothing() {
    let _alone = operator_to_itself().await;
    let namespace = Namespace::beside_no_other("uninstall").await;
    let queues: String = (0..300).map(|number| resource("Queue", &format!("q{number}"), "")).collect();
    namespace.put("Cluster", "shop", "").await;
    namespace.attempt(&["create", "--filename", "-"], &queues).await.unwrap();
    let readiness = async || {
        namespace.get("leveret", "{.items[*].status.conditions[0].status}").await.matches("True").count()
    };
    until("every resource to be ready", readiness, |ready| *ready == 301).await;
    settle().await;
    let broker = Broker::connect(&namespace).await;
    broker.fill("q0", 3).await;

    let versions = async || {
        namespace.get("lvc,statefulsets,services,secrets,pods", "{.items[*].metadata.resourceVersion}").await
    };
    let finalizers =
        async || namespace.get("lvq", "{.items[*].metadata.finalizers[*]}").await.split_whitespace().count();
    let before = versions().await;
    helm(&["uninstall", "leveret"]).await;
    assert_eq!(finalizers().await, 0);
    namespace.kubectl(&["delete", "lvq/q1"]).await;

    install().await;
    until("the finalizers to return", finalizers, |count| *count == 299).await;
    settle().await;
    assert_eq!(versions().await, before);

    run("kubectl", &["delete", "namespace", HOME]).await;
    assert_eq!(finalizers().await, 0);
    assert_eq!(broker.drain("q0").await, [0, 1, 2]);
    namespace.delete().await;
    install().await;
}
