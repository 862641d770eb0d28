//! What the API server refuses by itself, and what the operator may not do.

use crate::commands::attempt;
use crate::namespace::{Namespace, resource};

const SCALER: &str = "targetRef: {kind: Deployment, name: w}, queues: [{name: q, messagesPerReplica: 1}]";

async fn dry_run(namespace: &Namespace, kind: &str, name: &str, spec: &str) -> Result<String, String> {
    namespace.attempt(&["apply", "--dry-run=server", "--filename", "-"], &resource(kind, name, spec)).await
}

#[tokio::test]
async fn a_bad_spec_is_refused_with_its_cause() {
    let namespace = Namespace::new("refused").await;
    let goals =
        |queue| format!("targetRef: {{kind: Deployment, name: w}}, maxReplicas: 1, queues: [{{{queue}}}]");
    for (kind, name, spec, cause) in [
        ("Cluster", "shop", "replicas: 2", "must be odd"),
        ("Cluster", "shop", "replicas: 0", "must be odd"),
        ("Cluster", &"n".repeat(53), "", "at most 52 characters"),
        ("Cluster", "my.shop", "", "no dots"),
        ("Cluster", "shop", "storage: {size: 10GB}", "such as 512Mi"),
        ("Cluster", "shop", "storage: {size: 10}", "write size with a unit"),
        ("Cluster", "shop", "resources: {limits: {memory: 512m}}", "write limits.memory with a unit"),
        ("Cluster", "shop", "resources: {requests: {memory: 2GB}}", "write requests.memory with a unit"),
        ("Cluster", "shop", "resources: {limits: {cpu: 2 cores}}", "write limits.cpu like"),
        ("Queue", "q", "maxLengthBytes: 0Gi", "such as 512Mi"),
        ("Queue", "q", "messageTTL: 7d", "168h for a week"),
        ("Queue", "q", "messageTTL: '-5s'", "write a duration"),
        ("Queue", "q", "maxLengthBytes: 500m", "such as 512Mi"),
        ("Queue", "q", "maxLength: -1", "spec.maxLength"),
        ("Queue", "q", "maxLenght: 5", "unknown field"),
        ("Queue", "q", "durable: false", "type classic"),
        ("Queue", "q", "deadLetter: {exchange: ''}", "routingKey must name the queue"),
        ("Exchange", "x", "name: amq.topic", "belong to the broker"),
        ("Binding", "b", "source: '', destination: q", "spec.source"),
        ("Autoscaler", "a", &goals("name: q"), "either messagesPerReplica or targetWait"),
        ("Autoscaler", "a", &goals("targetWait: 5s"), "either name or pattern"),
        ("Autoscaler", "a", &goals("name: q, targetWait: 0s"), "at least 1s"),
        ("User", "u", "tags: [root]", "Unsupported value"),
        ("Vhost", "v", "name: '..'", "cannot be used"),
        ("Autoscaler", "a", &format!("{SCALER}, minReplicas: 3, maxReplicas: 2"), "must not exceed"),
    ] {
        let complaint = dry_run(&namespace, kind, name, spec).await.expect_err(spec);
        assert!(complaint.contains(cause), "{kind} {name} {{{spec}}}: {complaint}");
    }
}

#[tokio::test]
async fn what_cannot_change_is_refused_and_the_rest_is_not() {
    let namespace = Namespace::new("immutable").await;
    namespace.put("Queue", "q", "").await;
    for spec in ["type: classic", "name: other", "vhost: other"] {
        let complaint = dry_run(&namespace, "Queue", "q", spec).await.expect_err(spec);
        assert!(complaint.contains("cannot change"), "{spec}: {complaint}");
    }
    namespace
        .put("Queue", "q", "messageTTL: 1h30m, maxLengthBytes: 10000000000, deletionPolicy: Retain")
        .await;
    namespace.reaches("lvq/q", "ClusterNotFound").await;

    let paused = resource("Cluster", "other", "formatVersion: 2")
        .replace("other}", "other, annotations: {leveret.dev/paused: 'true'}}");
    namespace.apply(&paused).await;
    for (spec, cause) in [
        ("storage: {size: 9Gi}", "cannot shrink"),
        ("storage: {storageClassName: fast}", "cannot change"),
        ("formatVersion: 1", "cannot be lowered"),
    ] {
        let complaint = dry_run(&namespace, "Cluster", "other", spec).await.expect_err(spec);
        assert!(complaint.contains(cause), "{spec}: {complaint}");
    }
    let spec =
        "storage: {size: 20000000000}, resources: {limits: {cpu: 2, memory: 1.5Gi}, requests: {cpu: 50m}}";
    dry_run(&namespace, "Cluster", "other", spec).await.unwrap();
}

#[tokio::test]
async fn the_operator_may_scale_workers_and_do_nothing_else_to_them() {
    let _namespace = Namespace::new("rights").await;
    let may = async |request: &str| {
        let operator = ["auth", "can-i", "--as", "system:serviceaccount:leveret-system:leveret-operator"];
        attempt("kubectl", &operator.into_iter().chain(request.split(' ')).collect::<Vec<_>>(), "")
            .await
            .is_ok()
    };
    assert!(may("patch deployments --subresource scale").await);
    for request in ["patch deployments", "delete statefulsets", "delete secrets", "create pods"] {
        assert!(!may(request).await, "the operator may {request}");
    }
}
