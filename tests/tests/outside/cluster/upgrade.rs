//! Two releases side by side. A debug build can play the next one.

use leveret_tests::*;
use serde_json::{Value, json};

fn switch(node: &mut Broker, is_newer: bool) {
    node.terminate();
    node.variables = Vec::from_iter(is_newer.then_some(("LEVERET_REHEARSE_FORMAT", "true")));
    node.spawn();
}

fn raise(node: &Broker, version: u32) -> (u16, Value) {
    node.api().put("/api/leveret/format-version", &json!({"version": version}))
}

#[test]
fn an_upgrade_can_be_rolled_back_until_the_format_is_raised() {
    let mut cluster = Cluster::start(3);
    let queue = cluster.nodes[0].endpoint(QueueType::Quorum).client().queue(json!({}));
    let mut roll = |steps: &[(usize, bool)]| {
        for &(index, is_newer) in steps {
            switch(&mut cluster.nodes[index], is_newer);
            cluster.nodes[index].await_ready();
            cluster.nodes[index].client().send(&queue, &["kept"]);
        }
        raise(&cluster.nodes[0], 2)
    };
    let (status, refusal) = roll(&[(0, true), (1, true), (1, false), (2, true)]);
    assert!(status >= 400 && refusal["reason"].as_str().unwrap().contains("'node-1'"), "{refusal}");
    assert_eq!(roll(&[(1, true)]).0, 204);
    assert!(raise(&cluster.nodes[0], 1).1["reason"].as_str().unwrap().contains("cannot be lowered"));
    eventually("the node to hear of it", || {
        (cluster.nodes[2].api().get("/api/leveret/cluster").1["format_version"] == 2).then_some(())
    });

    let node = &mut cluster.nodes[2];
    switch(node, false);
    for _ in ["with its folder", "with an empty one"] {
        assert!(!node.await_exit().success());
        assert!(node.log().contains("has been raised to 2"), "{}", node.log());
        node.data_dir = node.path("empty");
        node.spawn();
    }
    assert_eq!(cluster.nodes[0].client().drain(&queue), ["kept"; 5]);
}
