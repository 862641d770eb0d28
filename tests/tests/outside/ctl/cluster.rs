use leveret_tests::{Cluster, QueueType, eventually};
use serde_json::json;

use super::{assert_fails, has_row, run};

#[test]
fn retire_returns_once_the_node_can_be_stopped_and_status_shows_who_is_left() {
    let mut cluster = Cluster::start(3);
    let client = cluster.nodes[2].endpoint(QueueType::Quorum).client();
    let queue = client.queue(json!({}));
    client.send(&queue, &["kept"]);
    assert_fails(&cluster.nodes[0], &["retire", "node-9"], r#"no node "node-9""#);
    assert_fails(&cluster.nodes[2], &["retire", "node-2"], "ask another node");

    assert!(run(&cluster.nodes[0], &["retire", "node-2"]).contains("can be stopped"));
    cluster.nodes[2].kill();
    assert_eq!(cluster.nodes[0].client().drain(&queue), ["kept"]);

    cluster.nodes[1].kill();
    let status = eventually("the lost node in the status", || {
        Some(run(&cluster.nodes[0], &["status"])).filter(|status| has_row(status, &["node-1", "unreachable"]))
    });
    assert!(has_row(&status, &["node-0", "running"]) && !has_row(&status, &["node-2"]), "{status}");
    eventually("the queue without a majority in the status", || {
        has_row(&run(&cluster.nodes[0], &["status"]), &["Queues", "down", "1,"]).then_some(())
    });
}
