use std::time::Duration;

use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicGetOptions};
use lapin::types::FieldTable;

use crate::billing::Billing;
use crate::broker::Broker;
use crate::commands::until;
use crate::namespace::{Namespace, unscheduled_workers};

const HPA: &str = "
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: cpu}
spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: workers}}
";
const SPEC: &str = "targetRef: {kind: StatefulSet, name: workers}, queues: [{name: jobs, messagesPerReplica: 2}], \
                    maxReplicas: 4, scaleDownDelay: 1s";
/// Well past the delay, so that a wrong scale-down would have come.
const A_WHILE: Duration = Duration::from_secs(4);

#[tokio::test]
async fn the_count_follows_ready_and_unacked_messages_and_holds_while_they_are_unknown() {
    let namespace = Namespace::new("scaling").await;
    let replicas = async |count| namespace.becomes("statefulset/workers", "{.spec.replicas}", count).await;
    let stays_at = async |count| {
        tokio::time::sleep(A_WHILE).await;
        assert_eq!(namespace.get("statefulset/workers", "{.spec.replicas}").await, count);
    };
    namespace.put("Autoscaler", "jobs", SPEC).await;
    namespace.reaches("lva/jobs", "TargetNotFound").await;
    namespace.apply(&unscheduled_workers("StatefulSet", "workers")).await;
    assert!(namespace.reaches("lva/jobs", "ClusterNotFound").await.starts_with("holding 2 replicas"));
    namespace.put("Cluster", "shop", "").await;
    namespace.reaches("lva/jobs", "QueueNotFound").await;
    stays_at("2").await;

    namespace.reaches("lvc/shop", "Available").await;
    let broker = Broker::connect(&namespace).await;
    broker.declare("jobs", FieldTable::default()).await;
    replicas("0").await;
    broker.fill("jobs", 5).await;
    replicas("3").await;
    broker.fill("jobs", 20).await;
    replicas("4").await;

    let long_job =
        broker.channel.basic_get("jobs".into(), BasicGetOptions::default()).await.unwrap().unwrap();
    broker.drain("jobs").await;
    replicas("1").await;
    stays_at("1").await;
    long_job.ack(BasicAckOptions::default()).await.unwrap();
    replicas("0").await;
    assert!(
        namespace
            .event("jobs", "ScaledDown")
            .await
            .contains("from 1 to 0: 0 messages in \"jobs\" at 2 a replica")
    );

    namespace.kubectl(&["scale", "statefulset/workers", "--replicas", "3"]).await;
    replicas("0").await;

    let automatic = BasicConsumeOptions { no_ack: true, ..BasicConsumeOptions::default() };
    let _consumer = broker
        .channel
        .basic_consume("jobs".into(), "".into(), automatic, FieldTable::default())
        .await
        .unwrap();
    assert!(namespace.reaches("lva/jobs", "JobsUnseen").await.contains("automatic acks"));
}

#[tokio::test]
async fn scaling_in_takes_the_idle_workers_and_spares_the_one_with_a_long_job() {
    let namespace = Namespace::new("draining").await;
    let billing = Billing::start(&namespace, 1).await;
    // Left to itself, Kubernetes would take the newest pod, which is the one that gets the long job.
    billing.order(&[12_000, 12_000]).await;
    billing.has_in_hand(2).await;
    billing.order(&[600_000]).await;
    namespace.event("billing", "ScaledDown").await;
    namespace.becomes("deployment/billing", "{.spec.replicas} {.status.replicas}", "1 1").await;
    billing.has_in_hand(1).await;
    assert_eq!(billing.interrupted().await, 0);
}

#[tokio::test]
async fn an_autoscaler_stands_down_while_another_scaler_has_its_target() {
    let namespace = Namespace::new("rivals").await;
    namespace.apply(&unscheduled_workers("StatefulSet", "workers")).await;
    namespace.put("Autoscaler", "first", SPEC).await;
    namespace.put("Autoscaler", "second", &format!("{SPEC}, minReplicas: 3")).await;
    assert!(namespace.reaches("lva/second", "TargetTaken").await.contains("older Autoscaler first"));

    namespace.apply(HPA).await;
    assert!(namespace.reaches("lva/first", "TargetTaken").await.contains("HorizontalPodAutoscaler cpu"));
    assert_eq!(namespace.get("statefulset/workers", "{.spec.replicas}").await, "2");

    namespace.kubectl(&["delete", "lva/first", "hpa/cpu"]).await;
    namespace.becomes("statefulset/workers", "{.spec.replicas}", "3").await;
}

#[tokio::test]
async fn without_a_depth_the_count_rises_to_the_fallback_in_limited_steps() {
    let namespace = Namespace::new("fallback").await;
    namespace.apply(&unscheduled_workers("StatefulSet", "workers")).await;
    let more = "fallback: {replicas: 4, after: 1s}, stepLimit: {replicas: 1, every: 1s}";
    namespace.put("Autoscaler", "jobs", &format!("{SPEC}, {more}")).await;
    let steps = async || namespace.event("jobs", "ScaledUp").await;
    let steps = until("the fallback", steps, |steps| steps.contains("from 3 to 4")).await;
    let first = "from 2 to 3: the depth is unknown, and the fallback is 4, and a step is at most 1";
    assert!(steps.contains(first), "{steps}");
    assert_eq!(namespace.get("statefulset/workers", "{.spec.replicas}").await, "4");
}
