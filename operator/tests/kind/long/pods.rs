//! Which pod goes, when an address does not name it or it is unready.
//!
//! The pods only idle. The test consumes in their place, through a port-forward, which hides addresses as NAT does.

use futures::StreamExt;
use lapin::message::Delivery;
use lapin::{Connection, ConnectionProperties, Consumer};
use tokio::process::Child;

use crate::broker::{Broker, forward};
use crate::namespace::{Namespace, unscheduled_workers};

const GATE: &str = "leveret.dev/test";

struct Scene {
    namespace: Namespace,
    broker: Broker,
    pods: Vec<String>,
}

struct Worker {
    jobs: Consumer,
    _connection: Connection,
    _forward: Child,
}

impl Scene {
    /// Two ready pods, and the queue `jobs`.
    async fn new(purpose: &str) -> Self {
        let namespace = Namespace::with_cluster(purpose).await;
        let idle = "orders-worker:dev\n          args: [work]\n          env: [{name: AMQP_URI, value: 'amqp://127.0.0.1:1'}]";
        let deployment =
            unscheduled_workers("Deployment", "workers").replace("orders-worker:dev", idle).replace(
                "nodeSelector: {leveret.dev/no-such-node: ''}",
                &format!("readinessGates: [{{conditionType: {GATE}}}]"),
            );
        namespace.apply(&deployment).await;
        namespace.becomes("pods", "{.items[*].status.containerStatuses[0].ready}", "true true true").await;
        let broker = Broker::connect(&namespace).await;
        broker.declare("jobs", Default::default()).await;
        let mut scene = Self { namespace, broker, pods: Vec::new() };
        scene.pods = scene.living().await;
        for pod in &scene.pods {
            scene.set_ready(pod, "True").await;
        }
        scene
    }

    async fn living(&self) -> Vec<String> {
        let arguments = ["get", "pods", "--selector", "app=workers", "--output", "name"];
        self.namespace.kubectl(&arguments).await.lines().map(String::from).collect()
    }

    async fn set_ready(&self, pod: &str, status: &str) {
        let patch =
            format!(r#"{{"status": {{"conditions": [{{"type": "{GATE}", "status": "{status}"}}]}}}}"#);
        self.namespace.kubectl(&["patch", pod, "--subresource", "status", "--patch", &patch]).await;
        self.namespace.becomes(pod, "{.status.conditions[?(@.type=='Ready')].status}", status).await;
    }

    async fn worker(&self, connection_name: &str) -> Worker {
        let (forward, address) = forward(&self.namespace.name, "pod/shop-0", 5672).await.unwrap();
        let password = self.namespace.secret("shop-default-user", "password").await;
        let named = ConnectionProperties::default().with_connection_name(connection_name.into());
        let uri = format!("amqp://default_user:{password}@{address}/%2F");
        let connection = Connection::connect(&uri, named).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        let jobs = channel.basic_consume("jobs".into(), "".into(), Default::default(), Default::default());
        Worker { jobs: jobs.await.unwrap(), _connection: connection, _forward: forward }
    }

    /// A worker with a job, and then one without. The Autoscaler that comes with them wants only one.
    async fn one_too_many(&self, busy: &str, idle: &str) -> (Delivery, [Worker; 2]) {
        let mut busy = self.worker(busy).await;
        self.broker.fill("jobs", 1).await;
        let job = busy.jobs.next().await.unwrap().unwrap();
        let idle = self.worker(idle).await;
        let spec = "targetRef: {kind: Deployment, name: workers}, queues: [{name: jobs, messagesPerReplica: 1}], \
                    minReplicas: 1, maxReplicas: 2, scaleDownDelay: 1s";
        self.namespace.put("Autoscaler", "jobs", spec).await;
        (job, [busy, idle])
    }

    /// What the drain waits for, which shows only when it has waited long.
    async fn stays_at_two(&self) -> String {
        let obstacle = self.namespace.reaches("lva/jobs", "Draining").await;
        assert_eq!(self.living().await, self.pods);
        obstacle
    }

    async fn survivor(&self) -> String {
        let left = crate::commands::until("a pod to go", async || self.living().await, |pods| pods.len() < 2);
        left.await.concat()
    }
}

#[tokio::test]
async fn behind_nat_the_connections_name_spares_the_busy_pod() {
    // Either way round, for Kubernetes might pick the right one by chance.
    for busy in [0, 1] {
        let scene = Scene::new("named").await;
        let _at_work = scene.one_too_many(&scene.pods[busy], &scene.pods[1 - busy]).await;
        assert_eq!(scene.survivor().await, scene.pods[busy]);
    }
}

#[tokio::test]
async fn behind_nat_and_without_names_no_pod_goes_while_any_has_a_job() {
    let scene = Scene::new("nameless").await;
    let (job, _workers) = scene.one_too_many("one", "another").await;
    assert!(scene.stays_at_two().await.ends_with("until no unknown one has a job"));
    job.ack(Default::default()).await.unwrap();
    assert!(scene.pods.contains(&scene.survivor().await));
}

#[tokio::test]
async fn an_unready_pod_is_drained_although_another_is_idle() {
    let scene = Scene::new("unready").await;
    scene.set_ready(&scene.pods[0], "False").await;
    let (job, _workers) = scene.one_too_many(&scene.pods[0], &scene.pods[1]).await;
    assert!(scene.stays_at_two().await.ends_with("is finishing its jobs"));
    job.ack(Default::default()).await.unwrap();
    assert_eq!(scene.survivor().await, scene.pods[1]);
}
