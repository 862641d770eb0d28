//! The sidecar and the Shovel resource.

use std::collections::BTreeSet;

use futures::StreamExt;

use crate::broker::Broker;
use crate::commands::{leveretctl, until};
use crate::namespace::{Namespace, resource};

const ORDERS: usize = 1000;

#[tokio::test]
async fn a_pod_publishes_through_its_sidecar_while_every_broker_is_deleted() {
    let namespace = Namespace::new("sidecar").await;
    let topology = [
        resource("Cluster", "shop", "replicas: 3"),
        resource("Exchange", "orders", "type: fanout"),
        resource("Queue", "billing", ""),
        resource("Binding", "billing", "source: orders, destination: billing"),
    ];
    namespace.apply(&topology.concat()).await;
    namespace.all_ready().await;
    // The application knows only localhost, never reconnects, and fails unless each order is confirmed.
    let pod = format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: app}}\nspec:\n  restartPolicy: Never\n  \
         securityContext: {{runAsNonRoot: true, runAsUser: 65532, seccompProfile: {{type: RuntimeDefault}}}}\n  \
         containers:\n  - {{name: app, image: 'orders-worker:dev', args: [publish, '{ORDERS}', --pause-ms, '25'], \
         resources: {{requests: {{cpu: 200m}}}}, \
         securityContext: {{allowPrivilegeEscalation: false, capabilities: {{drop: [ALL]}}}}}}\n"
    );
    let inject = ["inject", "-", "--secret", "shop-default-user", "--image", "leveret:dev"];
    namespace.apply(&leveretctl(&inject, &pod).await).await;
    let broker = Broker::connect(&namespace).await;
    until("the first orders", async || broker.queue("billing").await.unwrap().messages, |&count| count > 0)
        .await;
    namespace.kubectl(&["delete", "pods", "shop-0", "shop-1", "shop-2"]).await;
    namespace.brokers_ready(3).await;
    let phase = async || namespace.get("pod/app", "{.status.phase}").await;
    assert_eq!(until("the pod to end", phase, |phase| phase != "Running").await, "Succeeded");

    let log = namespace.kubectl(&["logs", "app", "--container", "leveret"]).await;
    assert!(log.contains("no connection to the destination"), "it met no outage: {log}");
    assert!(!log.contains(&namespace.secret("shop-default-user", "password").await));
    let (broker, mut seen) = (Broker::connect(&namespace).await, BTreeSet::new());
    let count = crate::migration::ready(&broker.channel).await.unwrap() as usize;
    let options = lapin::options::BasicConsumeOptions { no_ack: true, ..Default::default() };
    let consumer = broker.channel.basic_consume("billing".into(), "".into(), options, Default::default());
    for delivery in consumer.await.unwrap().take(count).collect::<Vec<_>>().await {
        let order: usize =
            delivery.unwrap().properties.message_id().as_ref().unwrap().as_str().parse().unwrap();
        assert!(order <= seen.len() + 1, "order {order} overtook another");
        seen.insert(order);
    }
    assert_eq!(seen.len(), ORDERS);
}

#[tokio::test]
async fn a_shovel_takes_its_uri_from_a_secret_reports_its_counts_and_is_refused_to_a_tenant() {
    let namespace = Namespace::new("shovel").await;
    let ends = "source: {uriFrom: {secretName: old}, queue: from}, destination: {queue: to}";
    let resources = [
        resource("Shovel", "move", ends),
        resource("Queue", "from", ""),
        resource("Queue", "to", ""),
        resource("Cluster", "shop", "replicas: 1, access: [{namespaceSelector: {}, vhosts: ['/']}]"),
    ];
    namespace.apply(&resources.concat()).await;
    for queue in ["lvq/from", "lvq/to"] {
        namespace.kubectl(&["wait", queue, "--for", "condition=Ready", "--timeout", "170s"]).await;
    }
    namespace.reaches("lvs/move", "UriNotFound").await;
    let broker = Broker::connect(&namespace).await;
    broker.fill("from", 20).await;
    let uri = namespace.secret("shop-default-user", "uri").await;
    let password = namespace.secret("shop-default-user", "password").await;
    let secret = |uri: &str| {
        format!("{{apiVersion: v1, kind: Secret, metadata: {{name: old}}, stringData: {{uri: '{uri}'}}}}")
    };
    namespace.apply(&format!("---\n{}", secret(&uri.replace(&password, &format!("{password}x"))))).await;
    assert!(namespace.reaches("lvs/move", "Reconnecting").await.contains("ACCESS_REFUSED"));
    namespace.apply(&format!("---\n{}", secret(&uri))).await;
    namespace
        .becomes("lvs/move", "{.status.state} {.status.forwarded} {.status.node}", "running 20 shop-0")
        .await;
    assert_eq!(broker.drain("to").await, Vec::from_iter(0..20));
    let seen = namespace.kubectl(&["get", "lvs,events", "--output", "yaml"]).await
        + &namespace.kubectl(&["logs", "shop-0"]).await;
    assert!(!seen.contains(&password));

    let tenant = Namespace::beside_no_other("shovel-tenant").await;
    let elsewhere = format!("{{name: shop, namespace: {}}}", namespace.name);
    tenant.apply(&resource("Shovel", "steal", ends).replace("{name: shop}", &elsewhere)).await;
    assert!(tenant.reaches("lvs/steal", "Forbidden").await.contains("have a Shovel"));
    namespace.kubectl(&["delete", "lvs/move"]).await;
    assert_eq!(broker.get(&["shovels"]).await, Some(serde_json::json!([])));
}
