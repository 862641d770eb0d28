use super::*;
use crate::http::managed::{QUEUES, managed};

#[test]
fn a_classic_queue_becomes_a_quorum_queue_under_traffic_and_then_outlives_its_node() {
    let mut cluster = Cluster::start(3);
    let put = |name, kind| cluster.nodes[0].api().put(QUEUES, &managed(name, kind, json!({}))).0;
    assert_eq!([put("busy", "classic"), put("waiting", "classic")], [200; 2]);
    let client = cluster.nodes[1].client();
    client.send("waiting", &["held", "persistent"]);
    client.publish_with("", "waiting", "transient", BasicProperties::default());
    let held = client.get("waiting");
    let [one, other] = [1, 2].map(|node| cluster.nodes[node].endpoint(QueueType::Quorum));
    let traffic = Traffic::start(one, other, "busy");
    traffic.publisher.await_progress();

    assert_eq!([put("busy", "quorum"), put("waiting", "quorum"), put("busy", "classic")], [200, 200, 409]);
    traffic.publisher.await_progress();
    for queue in ["busy", "waiting"] {
        let voters = || {
            let row = cluster.nodes[1].api().get(&format!("/api/queues/%2F/{queue}")).1;
            row["replicas"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|replica| replica["voter"] == true)
                .count()
        };
        eventually_eq(voters, 3);
    }
    cluster.nodes[0].kill();
    traffic.publisher.await_progress();
    traffic.finish();
    held.ack();
    assert_eq!(client.drain("waiting"), ["persistent", "transient"]);
}
