use std::time::Duration;

use crate::billing::Billing;
use crate::namespace::{Namespace, operator_to_itself};
use crate::operator::kill_leader;

#[tokio::test]
async fn twenty_cycles_interrupt_no_job_across_a_killed_operator_and_a_new_leader() {
    let _alone = operator_to_itself().await;
    let namespace = Namespace::beside_no_other("cycles").await;
    let billing = Billing::start(&namespace, 3).await;
    for cycle in 0..20 {
        billing.order(&[4000]).await;
        let count = async || namespace.get("deployment/billing", "{.spec.replicas}").await;
        crate::commands::until("a worker", count, |count| count != "0").await;
        billing.order(&[50, 1500, 200, 6000, 50, 700, 2500, 100][cycle % 3..]).await;
        match cycle {
            // With a job that outlasts the change, so that a drain is under way.
            6 => tokio::join!(billing.order(&[25_000]), kill_leader()).0,
            12 => {
                billing.order(&[8000]).await;
                let leader = billing.broker.queue("billing").await.unwrap().node;
                namespace.kubectl(&["delete", "pod", &leader]).await;
            }
            _ => {}
        }
        namespace.becomes("deployment/billing", "{.spec.replicas}{.status.replicas}", "0").await;
        billing.broker.holds("billing", 0).await;
    }
    assert_eq!(billing.interrupted().await, 0);
}

#[tokio::test]
async fn a_long_drain_shows_and_only_its_timeout_ends_it() {
    let namespace = Namespace::new("timeout").await;
    let billing = Billing::start(&namespace, 1).await;
    billing.order(&[600_000, 600_000]).await;
    billing.has_in_hand(2).await;
    billing.rescale(&namespace, 1, "").await;
    assert!(namespace.reaches("lva/billing", "Draining").await.ends_with("is finishing its jobs"));
    assert_eq!(billing.paused().await, 1);

    billing.rescale(&namespace, 4, "").await;
    namespace.reaches("lva/billing", "Scaling").await;
    assert_eq!((billing.paused().await, billing.interrupted().await), (0, 0));

    billing.rescale(&namespace, 1, "drainTimeout: 2s").await;
    namespace.event("billing", "DrainTimedOut").await;
    // This also shows that the other tests would see an interruption.
    billing.broker.holds("interrupted", 1).await;
}

#[tokio::test]
async fn a_dead_operator_leaves_no_consumer_paused() {
    let _alone = operator_to_itself().await;
    let namespace = Namespace::beside_no_other("lease").await;
    let billing = Billing::start(&namespace, 1).await;
    billing.order(&[600_000, 600_000]).await;
    billing.has_in_hand(2).await;
    billing.rescale(&namespace, 1, "").await;
    crate::commands::until("a pause", async || billing.paused().await, |paused| *paused == 1).await;
    crate::operator::install(&["--set", "replicas=0"]).await;
    crate::commands::until("the lease to end", async || billing.paused().await, |paused| *paused == 0).await;
    crate::operator::install(&["--set", "replicas=2"]).await;
}

#[tokio::test]
async fn another_kind_is_scaled_once_the_chart_grants_it() {
    let _alone = operator_to_itself().await;
    let namespace = Namespace::beside_no_other("kinds").await;
    namespace.apply(&crate::namespace::unscheduled_workers("ReplicaSet", "workers")).await;
    namespace.put("Cluster", "shop", "").await;
    let spec = "targetRef: {kind: ReplicaSet, name: workers}, queues: [{pattern: ^jobs, messagesPerReplica: 1}], \
                maxReplicas: 9, scaleDownDelay: 1s";
    namespace.put("Autoscaler", "jobs", spec).await;
    assert!(namespace.reaches("lva/jobs", "Forbidden").await.contains("scaleTargets"));
    crate::operator::install(&[
        "--set",
        "scaleTargets[0].apiGroup=apps,scaleTargets[0].resource=replicasets",
    ])
    .await;
    namespace.becomes("replicaset/workers", "{.spec.replicas}", "0").await;
    let broker = crate::broker::Broker::connect(&namespace).await;
    for queue in ["jobs.eu", "jobs.us", "mail"] {
        broker.declare(queue, Default::default()).await;
        broker.fill(queue, 2).await;
    }
    namespace.becomes("replicaset/workers", "{.spec.replicas}", "4").await;
    crate::operator::install(&[]).await;
}

#[tokio::test]
async fn a_steady_load_with_an_empty_queue_keeps_its_workers_under_a_target_wait() {
    let namespace = Namespace::new("steady").await;
    let billing = Billing::start(&namespace, 1).await;
    let spec = "targetRef: {kind: Deployment, name: billing}, queues: [{name: billing, targetWait: 5s}], maxReplicas: 8, scaleDownDelay: 10s";
    namespace.put("Autoscaler", "billing", spec).await;
    // Five jobs a second, of half a second each, keep two and a half workers busy.
    let mut beat = tokio::time::interval(Duration::from_millis(200));
    for _ in 0..400 {
        beat.tick().await;
        billing.order(&[500]).await;
    }
    let (count, ready) = (
        namespace.get("deployment/billing", "{.spec.replicas}").await,
        billing.broker.queue("billing").await.unwrap().messages_ready,
    );
    assert!(["3", "4"].contains(&&*count) && ready <= 25, "{count} workers, and {ready} messages waiting");
    namespace.becomes("deployment/billing", "{.spec.replicas}", "0").await;
    assert_eq!(billing.interrupted().await, 0);
}
