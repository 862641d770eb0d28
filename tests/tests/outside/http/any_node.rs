//! Each node answers for the whole cluster.

use std::time::Duration;

use leveret_tests::*;
use serde_json::json;

use super::management::fields;

fn typed(broker: &Broker) -> leveret_api::Client {
    leveret_api::Client::new(&format!("http://{}", broker.address("http")), "guest", "guest").unwrap()
}

#[test]
fn a_client_of_one_node_is_seen_paused_and_closed_through_another() {
    let cluster = Cluster::start(3);
    let (client, api) = (cluster.nodes[0].endpoint(QueueType::Quorum).client(), cluster.nodes[1].api());
    let queue = client.queue(json!({}));
    let mut consumer = client.consume(&queue);
    client.send(&queue, &["a"]);
    let [first] = consumer.expect(["a"]);
    let (_, shown) = api.get(&format!("/api/queues/%2F/{queue}"));
    assert_eq!(
        (&shown["messages_unacknowledged"], shown["members"].as_array().unwrap().len()),
        (&json!(1), 3)
    );
    let details = &shown["consumer_details"][0]["channel_details"];
    assert_eq!(details["node"], "node-0");
    assert_eq!(
        api.get(&format!("/api/channels/{}", details["name"].as_str().unwrap())).1["consumer_count"],
        1
    );
    let totals = json!({"connections": 1, "channels": 1, "consumers": 1, "queues": 1});
    eventually_eq(|| fields(&api.get("/api/overview").1["object_totals"], &totals), totals.clone());

    let operator = typed(&cluster.nodes[2]);
    let listed = || succeed(operator.consumers("/", std::slice::from_ref(&queue))).remove(0);
    let ids = [listed().id];
    succeed(operator.pause_consumers(&ids, Duration::from_secs(600)));
    assert_eq!((listed().paused, listed().unacked, listed().peer_host.as_str()), (true, 1, "127.0.0.1"));
    first.ack();
    client.send(&queue, &["b"]);
    client.await_ready(&queue, 1);
    succeed(operator.resume_consumers(&ids));
    consumer.expect(["b"]);
    succeed(operator.pause_consumers(&ids, Duration::from_millis(100)));
    client.send(&queue, &["after the lease"]);
    consumer.expect(["after the lease"]);

    let path = format!("/api/connections/{}", details["connection_name"].as_str().unwrap());
    assert_eq!(api.delete(&path).0, 204);
    eventually_eq(|| api.get(&path).0, 404);
}

#[test]
fn a_lost_node_shows_everywhere_and_its_queue_does_not_read_as_empty() {
    let mut cluster = Cluster::start(3);
    let classic = cluster.nodes[0].client().queue(json!({}));
    let quorum = cluster.nodes[0].endpoint(QueueType::Quorum).client().queue(json!({}));
    cluster.nodes[0].client().send(&quorum, &["a", "b"]);
    let sum =
        |nodes: &[Broker], name| nodes.iter().map(|node| node.metrics().sum(name).unwrap()).sum::<f64>();
    let names = [
        "rabbitmq_queues",
        "rabbitmq_queue_messages_ready",
        "rabbitmq_queues_created_total",
        "leveret_queues_short_of_members",
    ];
    eventually_eq(|| names.map(|name| sum(&cluster.nodes, name)), [2.0, 2.0, 2.0, 0.0]);
    eventually_eq(|| succeed(typed(&cluster.nodes[0]).objection_to_stopping("node-1")), None);

    let path = format!("/api/queues/%2F/{classic}");
    let home = cluster.nodes[0].api().get(&path).1["node"].as_str().unwrap().to_owned();
    cluster.nodes.remove(home.strip_prefix("node-").unwrap().parse().unwrap()).kill();
    let (api, operator) = (cluster.nodes[0].api(), typed(&cluster.nodes[0]));
    eventually_eq(|| api.get(&path).0, 503);
    assert_eq!(api.get("/api/queues?page=1&use_regex=true&name=.").0, 503);
    assert_eq!(
        api.get(&format!("{path}?allow_unknown=true&columns=state,messages")).1,
        json!({"state": "down"})
    );
    assert_eq!(api.get(&format!("/api/nodes/{home}")).1["running"], false);
    eventually_eq(|| names.map(|name| sum(&cluster.nodes, name))[3], 1.0);
    eventually_eq(|| cluster.nodes[0].metrics().sum("leveret_queues_unavailable"), Some(1.0));

    let info = succeed(operator.cluster());
    assert!(info.members.iter().all(|member| member.report.is_some() == (member.name != home)), "{info:?}");
    assert!(succeed(operator.objection_to_stopping(&info.node)).is_some());
    let (status, check) = api.get("/api/health/checks/node-is-quorum-critical");
    assert_eq!((status, &check["queues"][0]["name"]), (503, &json!(quorum)));
}

#[test]
fn the_overview_counts_the_queues_that_it_cannot_see_and_lists_tell_who_is_active() {
    let mut cluster = Cluster::start(3);
    let (api, first, second) = (cluster.nodes[0].api(), cluster.nodes[0].client(), cluster.nodes[1].client());
    let queue = first.queue(json!({"x-single-active-consumer": true}));
    let (active, _waiting) = (first.consume(&queue), second.consume(&queue));
    let listed = || api.get("/api/consumers?columns=active,activity_status&sort=activity_status").1;
    let [single, waiting] = [("single_active", true), ("waiting", false)]
        .map(|(status, active)| json!({"active": active, "activity_status": status}));
    eventually_eq(listed, json!([single, waiting]));
    first.cancel(&active);
    eventually_eq(listed, json!([single]));

    let lost = cluster.nodes[2].client();
    lost.send(&lost.queue(json!({})), &["a"]);
    let totals = || {
        let totals = &api.get("/api/overview").1["queue_totals"];
        json!([totals["messages"], totals["uncounted_queues"]])
    };
    eventually_eq(totals, json!([1, 0]));
    cluster.nodes[2].kill();
    eventually_eq(totals, json!([0, 1]));
}
