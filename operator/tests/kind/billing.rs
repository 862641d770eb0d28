//! The example's worker, which exits at once on SIGTERM, on a queue that shows any job cut short.

use crate::broker::Broker;
use crate::commands::until;
use crate::namespace::{Namespace, resource};

pub struct Billing {
    pub broker: Broker,
}

impl Billing {
    /// Returns once the workers are at zero.
    pub async fn start(namespace: &Namespace, brokers: u8) -> Self {
        // A job that comes back even once goes to `interrupted`.
        let queue = "deadLetter: {exchange: '', routingKey: interrupted}, arguments: {x-delivery-limit: 0}";
        let cluster = resource("Cluster", "shop", &format!("replicas: {brokers}"));
        namespace
            .apply(&(cluster + &resource("Queue", "interrupted", "") + &resource("Queue", "billing", queue)))
            .await;
        namespace.all_ready().await;
        // The workers use one broker, and where possible not the queue's leader, which a test may then stop.
        let leader = Broker::connect(namespace).await.queue("billing").await.unwrap().node;
        let pod = if brokers > 1 && leader == "shop-0" { "shop-1" } else { "shop-0" };
        let billing = Self { broker: Broker::connect_to(namespace, &format!("pod/{pod}")).await };
        let uri = namespace
            .secret("shop-default-user", "uri")
            .await
            .replace("@shop.", &format!("@{pod}.shop-nodes."));
        namespace
            .kubectl(&["create", "secret", "generic", "one-broker", "--from-literal", &format!("uri={uri}")])
            .await;
        let example = include_str!("../../../examples/orders/workers.yaml").split_once("---\n").unwrap().1;
        namespace
            .apply(
                &example
                    .replace("shop-default-user", "one-broker")
                    .replace("spec:\n  #", "spec:\n  replicas: 0\n  #"),
            )
            .await;
        billing.rescale(namespace, 4, "").await;
        namespace.reaches("lva/billing", "Scaling").await;
        billing
    }

    pub async fn rescale(&self, namespace: &Namespace, most: u8, more: &str) {
        let spec =
            "targetRef: {kind: Deployment, name: billing}, queues: [{name: billing, messagesPerReplica: 1}]";
        namespace
            .put("Autoscaler", "billing", &format!("{spec}, scaleDownDelay: 1s, maxReplicas: {most}, {more}"))
            .await;
    }

    /// Publishes jobs of these milliseconds.
    pub async fn order(&self, jobs: &[u32]) {
        for milliseconds in jobs {
            assert!(self.broker.publish("", "billing", &milliseconds.to_string()).await);
        }
    }

    pub async fn has_in_hand(&self, jobs: u64) {
        let look = async || {
            self.broker
                .queue("billing")
                .await
                .map(|queue| (queue.messages_ready, queue.messages_unacknowledged))
        };
        until("the jobs to be in hand", look, |seen| *seen == Some((0, jobs))).await;
    }

    pub async fn paused(&self) -> usize {
        self.broker
            .api
            .consumers("/", &["billing".into()])
            .await
            .unwrap()
            .iter()
            .filter(|one| one.paused)
            .count()
    }

    pub async fn interrupted(&self) -> usize {
        self.broker.drain("interrupted").await.len()
    }
}
