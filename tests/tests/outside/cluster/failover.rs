//! Nodes fail under confirmed traffic.

use std::time::Duration;

use leveret_amqp::method::BasicAck;
use leveret_tests::*;
use rustix::process::Signal;
use serde_json::json;

use crate::protocol::dead_letters::with_dead_letters;

const QUORUM: QueueType = QueueType::Quorum;

/// A quorum queue declared through each node, so that each node leads some.
pub fn spread_queues(cluster: &Cluster) -> Vec<String> {
    cluster.nodes.iter().map(|node| node.endpoint(QUORUM).client().queue(json!({}))).collect()
}

/// Takes each node down and up again, while clients of the other two must notice nothing. Messages that
/// waited all along must be there at the end.
fn check_each_in_turn(take_down: fn(&mut Broker), bring_up: fn(&mut Broker)) {
    let mut cluster = Cluster::start(3);
    let (busy, waiting) = (spread_queues(&cluster), spread_queues(&cluster));
    waiting.iter().for_each(|queue| cluster.nodes[0].client().send(queue, &["a", "b"]));
    for victim in 0..3 {
        println!("taking down node {victim}");
        let [one, other] = [1, 2].map(|step| cluster.nodes[(victim + step) % 3].endpoint(QUORUM));
        let traffic: Vec<_> = busy.iter().map(|queue| Traffic::start(one, other, queue)).collect();
        let await_progress = || traffic.iter().for_each(|traffic| traffic.publisher.await_progress());
        await_progress();
        take_down(&mut cluster.nodes[victim]);
        await_progress();
        other.client().exchange("fanout");
        bring_up(&mut cluster.nodes[victim]);
        await_progress();
        traffic.into_iter().for_each(Traffic::finish);
    }
    for queue in waiting {
        assert_eq!(cluster.nodes[2].client().drain(&queue), ["a", "b"]);
    }
}

#[test]
fn clients_of_other_nodes_do_not_notice_each_node_being_killed() {
    check_each_in_turn(Broker::kill, Broker::resume);
}

#[test]
fn clients_of_other_nodes_do_not_notice_each_node_being_stopped() {
    check_each_in_turn(Broker::terminate, Broker::resume);
}

#[test]
fn clients_of_other_nodes_do_not_notice_each_node_losing_its_disk() {
    let lose_disk = |node: &mut Broker| {
        node.kill();
        node.wipe();
    };
    check_each_in_turn(lose_disk, Broker::resume);
}

#[test]
fn clients_of_other_nodes_do_not_notice_each_node_falling_silent() {
    let thaw = |node: &mut Broker| {
        node.signal(Signal::CONT);
        node.await_ready();
    };
    check_each_in_turn(|node| node.signal(Signal::STOP), thaw);
}

#[test]
fn killing_all_nodes_at_once_loses_no_confirmed_message() {
    let mut cluster = Cluster::start(3);
    let mut queues = spread_queues(&cluster);
    queues.push(cluster.nodes[2].client().queue(json!({})));
    let endpoints = cluster.nodes.iter().map(|node| node.endpoint(QUORUM)).cycle().skip(1);
    let publishers: Vec<_> =
        endpoints.zip(&queues).map(|(endpoint, queue)| Publisher::start(endpoint, queue)).collect();
    publishers.iter().for_each(Publisher::await_progress);
    cluster.nodes.iter().for_each(|node| node.signal(Signal::KILL));
    for node in &mut cluster.nodes {
        node.await_exit();
    }
    cluster.resume();
    for (publisher, queue) in publishers.into_iter().zip(queues) {
        let (confirms, _) = publisher.finish();
        assert!(confirms.acked().count() > 0);
        assert_kept(cluster.nodes[0].endpoint(QUORUM), &queue, &confirms);
    }
}

#[test]
fn dead_letters_between_quorum_queues_survive_each_node_being_killed() {
    let mut cluster = Cluster::start(3);
    let client = cluster.nodes[0].endpoint(QUORUM).client();
    let (queue, dead) = with_dead_letters(&client, json!({"x-message-ttl": 0}));
    for victim in 0..3 {
        let survivor = cluster.nodes[(victim + 1) % 3].endpoint(QUORUM);
        let publisher = Publisher::start(survivor, &queue);
        publisher.await_progress();
        cluster.nodes[victim].kill();
        publisher.await_progress();
        let (confirms, end) = publisher.finish();
        end.unwrap();
        assert_passed_on(survivor, &queue, &dead, &confirms);
        cluster.nodes[victim].resume();
    }
}

#[test]
fn what_a_consumer_on_a_dead_node_held_goes_to_another() {
    let mut cluster = Cluster::start(3);
    let (doomed, survivor) = (cluster.nodes[0].client(), cluster.nodes[1].client());
    let queues = spread_queues(&cluster);
    let mut consumers = Vec::new();
    for queue in &queues {
        survivor.send(queue, &["held"]);
        consumers.push(doomed.consume(queue));
        consumers.last_mut().unwrap().expect(["held"]);
    }
    cluster.nodes[0].kill();
    for queue in &queues {
        assert!(survivor.consume(queue).expect(["held"])[0].redelivered);
    }
}

#[test]
fn a_classic_queue_whose_node_is_down_nacks_and_is_not_made_again_empty() {
    let mut cluster = Cluster::start(3);
    let client = cluster.nodes[1].client();
    let queue = cluster.nodes[0].client().queue(json!({}));
    client.send(&queue, &["before"]);
    cluster.nodes[0].kill();
    assert!(client.try_publish("", &queue, "meanwhile", persistent()).unwrap().is_nack());
    client.sibling().declare(&queue, json!({})).unwrap_err().assert(404, &queue);
    cluster.nodes[0].resume();
    eventually("the queue to be back", || client.sibling().inspect(&queue).ok());
    client.send(&queue, &["after"]);
    assert_eq!(client.drain(&queue), ["before", "after"]);
}

#[test]
fn a_minority_confirms_nothing_and_rejoins_by_itself() {
    let mut cluster = Cluster::start(3);
    let queues = spread_queues(&cluster);
    let mut wire = cluster.nodes[0].endpoint(QUORUM).wire();
    wire.select_confirms();
    cluster.nodes[1].kill();
    cluster.nodes[2].kill();
    queues.iter().for_each(|queue| wire.publish(queue, b"waits"));
    wire.expect_silence(Duration::from_secs(1));
    cluster.nodes[1].resume();
    assert_eq!(Confirms::of(&mut wire, queues.len()).outcomes, [Some(true); 3]);
    for queue in &queues {
        wire.publish(queue, b"after");
        wire.expect(BasicAck::ID);
        assert_eq!(cluster.nodes[1].client().drain(queue), ["waits", "after"]);
    }
}
