//! Features that RabbitMQ has on only one type of queue.

use leveret_tests::*;

use crate::protocol::{consumers, dead_letters, declaring, messages, overflow, prefetch};

fn on_quorum_queues(check: fn(Endpoint)) {
    check(Broker::start().endpoint(QueueType::Quorum));
}

#[test]
fn a_quorum_queue_obeys_a_global_prefetch() {
    on_quorum_queues(prefetch::check_global_prefetch);
}

#[test]
fn a_quorum_queue_can_have_an_exclusive_consumer() {
    on_quorum_queues(consumers::check_exclusive_consumer);
}

#[test]
fn a_quorum_queue_can_be_deleted_on_a_condition() {
    on_quorum_queues(declaring::check_conditional_delete);
}

#[test]
fn a_quorum_queue_has_priorities() {
    on_quorum_queues(messages::check_priorities);
}

#[test]
fn a_quorum_queue_rejects_publishes_exactly_at_its_limit() {
    on_quorum_queues(overflow::check_reject_publish);
}

#[test]
fn a_quorum_queue_can_dead_letter_what_it_rejects() {
    on_quorum_queues(overflow::check_reject_publish_dlx);
}

#[test]
fn a_classic_queue_can_have_a_delivery_limit() {
    dead_letters::check_delivery_limit(Broker::start().endpoint(QueueType::Classic));
}
