//! Vhosts, Policies and Users, in the Cluster's namespace and in others.

use serde_json::json;

use crate::broker::{Broker, Publisher};
use crate::commands::{run, until};
use crate::namespace::{Namespace, resource};

const EVERYTHING: &str = "configure: '.*', write: '.*', read: '.*'";

#[tokio::test]
async fn a_user_gets_a_ready_uri_and_follows_rotation_edits_and_drift() {
    const VHOST: &str = "équipe/a b";
    let namespace = Namespace::with_cluster("users").await;
    let user = |more: &str| format!("permissions: [{{vhost: '{VHOST}', {EVERYTHING}}}], {more}");
    let manifests = [
        resource("User", "app", &user("limits: {maxMessagesPerSecond: 500, maxBytesPerSecond: 1Mi}")),
        resource(
            "Policy",
            "cap",
            &format!(
                "vhost: '{VHOST}', pattern: '^j', definition: {{max-length: 1, overflow: reject-publish}}"
            ),
        ),
        resource("Queue", "jobs", &format!("vhost: '{VHOST}'")),
        resource("Vhost", "team", &format!("name: '{VHOST}', limits: {{maxQueues: 5, maxQueuedBytes: 1Gi}}")),
    ];
    namespace.apply(&manifests.concat()).await;
    namespace.all_ready().await;
    let login = async |uri: &str| Publisher::connect(&namespace.name, uri).await;
    let first = namespace.secret("app-user", "uri").await;
    let app = login(&first).await.unwrap();
    assert!(app.publish("", "jobs", "0").await.unwrap() && !app.publish("", "jobs", "1").await.unwrap());
    let broker = Broker::connect(&namespace).await;
    let quotas = async || broker.get(&["users", "app"]).await.unwrap()["limits"].clone();
    assert_eq!(quotas().await, json!({"max-messages-per-second": 500, "max-bytes-per-second": 1 << 20}));
    let generated = namespace.secret("app-user", "password").await;

    namespace.put("User", "app", &user("rotation: second")).await;
    namespace.reaches("lvu/app", "Applied").await;
    assert_eq!(quotas().await, json!({}));
    assert!(login(&first).await.is_err());
    login(&namespace.secret("app-user", "uri").await).await.unwrap();

    namespace.put("User", "app", &user("passwordFrom: {secretName: mine}")).await;
    namespace.reaches("lvu/app", "PasswordNotFound").await;
    namespace.kubectl(&["create", "secret", "generic", "mine", "--from-literal", "password=p@ss/é %:"]).await;
    namespace.reaches("lvu/app", "Applied").await;
    let supplied = namespace.secret("app-user", "uri").await;
    assert!(supplied.starts_with("amqp://app:p%40ss%2F%C3%A9%20%25%3A@"), "{supplied}");

    let told = namespace.kubectl(&["get", "events,leveret", "--output", "json"]).await;
    assert!(told.contains("PasswordNotFound"));
    for secret in [&generated, &namespace.secret("shop-admin", "password").await, "p@ss", "p%40ss"] {
        assert!(!told.contains(secret), "a password is in an Event or a status");
    }

    broker.api.delete_user("app").await.unwrap();
    broker.api.delete_policy(VHOST, "cap").await.unwrap();
    broker.api.set_vhost_limit(VHOST, "max-queues", None).await.unwrap();
    until("the user to return", async || login(&supplied).await.is_ok(), |is_in| *is_in).await;
    until("the policy to return", async || broker.get(&["policies", VHOST, "cap"]).await, Option::is_some)
        .await;
    let limit = async || broker.get(&["vhost-limits", VHOST]).await.unwrap()[0]["value"].clone();
    until("the limit to return", limit, |limits| {
        *limits == json!({"max-queues": 5, "max-queued-bytes": 1 << 30})
    })
    .await;

    // The salt "salt", and the password "exported".
    let hash = "hash=c2FsdI+NxjF53b4NgHweB0oHmfWMLSfWINxrvWN3+ZdaX0Ot";
    namespace.kubectl(&["create", "secret", "generic", "export", "--from-literal", hash]).await;
    namespace.put("User", "moved", &user("passwordHashFrom: {secretName: export}")).await;
    namespace.reaches("lvu/moved", "Applied").await;
    let moved = |password| format!("amqp://moved:{password}@{}", supplied.split_once('@').unwrap().1);
    assert!(login(&moved("exported")).await.is_ok() && login(&moved("guessed")).await.is_err());

    namespace.put("User", "admin", "").await;
    assert!(namespace.reaches("lvu/admin", "Conflict").await.contains("belongs to the Cluster"));
    namespace.kubectl(&["delete", "lvu,lvp,lvv", "--all"]).await;
    assert!(namespace.event("team", "InUse").await.starts_with("kept vhost"));
    assert_eq!(broker.get(&["users", "app"]).await, None);
    assert_eq!(broker.get(&["policies", VHOST, "cap"]).await, None);
    assert_eq!(broker.api.queue(VHOST, "jobs").await.unwrap().messages, 1);
}

#[tokio::test]
async fn a_tenant_gets_its_vhosts_and_nothing_more() {
    let home = Namespace::with_cluster("landlord").await;
    let tenant = Namespace::beside_no_other("tenant").await;
    let abroad = |kind, name, spec: &str| {
        resource(kind, name, spec)
            .replace("{name: shop}", &format!("{{name: shop, namespace: {}}}", home.name))
    };
    let user = format!("permissions: [{{vhost: red, {EVERYTHING}}}]");
    tenant.apply(&(abroad("Queue", "jobs", "vhost: red") + &abroad("User", "app", &user))).await;
    assert!(tenant.reaches("lvq/jobs", "Forbidden").await.contains("does not grant vhost \"red\""));

    let grant = "access: [{namespaceSelector: {matchLabels: {team: red}}, vhosts: [red]}]";
    home.apply(&(resource("Cluster", "shop", grant) + &resource("Vhost", "red", "limits: {maxQueues: 3}")))
        .await;
    run("kubectl", &["label", "namespace", &tenant.name, "team=red"]).await;
    tenant.all_ready().await;
    let uri = tenant.secret("app-user", "uri").await;
    assert!(Publisher::connect(&home.name, &uri).await.unwrap().publish("", "jobs", "0").await.unwrap());

    let broker = Broker::connect(&home).await;
    broker
        .api
        .put_user("old", &leveret_api::User { password: "kept".into(), tags: String::new() })
        .await
        .unwrap();
    let scaler =
        "targetRef: {kind: Deployment, name: w}, queues: [{name: q, messagesPerReplica: 1}], maxReplicas: 1";
    let refused = [
        ("Queue", "q", "", "does not grant vhost \"/\""),
        ("Exchange", "x", "", "does not grant"),
        ("Binding", "b", "source: amq.topic, destination: q", "does not grant"),
        ("Autoscaler", "a", scaler, "does not grant"),
        ("Vhost", "blue", "", "does not grant"),
        ("Vhost", "red", "limits: {maxQueues: 300}", "set a vhost's limits"),
        (
            "Policy",
            "p",
            "vhost: red, pattern: '', definition: {max-length: 9}, operatorPolicy: true",
            "operator policy",
        ),
        ("User", "wide", "permissions: [{vhost: red}, {vhost: /}]", "does not grant vhost \"/\""),
        ("User", "boss", "tags: [administrator]", "give the tags"),
        ("User", "fast", "limits: {maxMessagesPerSecond: 9000}", "set a user's limits"),
        ("User", "spy", "tags: [monitoring]", "give the tags"),
        ("User", "old", &user, "take over an existing user"),
    ];
    tenant.apply(&refused.map(|(kind, name, spec, _)| abroad(kind, name, spec)).concat()).await;
    for (kind, name, _, cause) in refused {
        let message = tenant.reaches(&format!("{kind}.leveret.dev/{name}"), "Forbidden").await;
        assert!(message.contains(cause), "{kind} {name}: {message}");
    }
    tenant.kubectl(&["delete", "lvu/old", "lvv/red"]).await;
    assert!(broker.get(&["users", "old"]).await.is_some());

    run("kubectl", &["label", "namespace", &tenant.name, "team-"]).await;
    let is_let_in = async || Publisher::connect(&home.name, &uri).await.is_ok();
    until("the tenant's user to lose the vhost", is_let_in, |is_in| !is_in).await;
    tenant.delete().await;
    assert_eq!(broker.api.queue("red", "jobs").await.unwrap().messages, 1);
}
