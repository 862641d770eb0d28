//! Publishes and acks that count only once they are committed.

use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

fn transaction(endpoint: Endpoint) -> Wire {
    let mut wire = endpoint.wire();
    wire.call(TxSelect {}, TxSelectOk::ID);
    wire
}

#[test]
fn publishes_arrive_at_the_commit_and_never_after_a_rollback() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        let mut wire = transaction(endpoint);
        wire.publish(&queue, b"rolled back");
        wire.call(TxRollback {}, TxRollbackOk::ID);
        wire.publish(&queue, b"a");
        wire.publish(&queue, b"b");
        wire.call(BasicGet { queue: queue.as_bytes(), no_ack: true }, BasicGetEmpty::ID);
        wire.call(TxCommit {}, TxCommitOk::ID);
        wire.publish(&queue, b"abandoned");
        wire.call(ChannelClose::default(), ChannelCloseOk::ID);
        assert_eq!(client.drain(&queue), ["a", "b"]);
    });
}

#[test]
fn an_ack_that_is_rolled_back_leaves_its_message_unacked() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        client.send(&queue, &["a", "b"]);
        let mut wire = transaction(endpoint);
        wire.consume(&queue);
        wire.expect(BasicDeliver::ID);
        wire.expect(BasicDeliver::ID);
        wire.send(BasicAck { delivery_tag: 2, multiple: true });
        wire.call(TxRollback {}, TxRollbackOk::ID);
        wire.send(BasicAck { delivery_tag: 2, multiple: false });
        wire.call(TxCommit {}, TxCommitOk::ID);
        wire.call(ChannelClose::default(), ChannelCloseOk::ID);
        client.await_ready(&queue, 1);
        assert_eq!(client.drain(&queue), ["a"]);
    });
}

#[test]
fn a_refused_publish_fails_the_commit() {
    on_any_broker(|endpoint| {
        let full = endpoint.client().queue(json!({"x-max-length": 0, "x-overflow": "reject-publish"}));
        let mut wire = transaction(endpoint);
        wire.publish(&full, b"refused");
        wire.send(TxCommit {});
        wire.channel_closed().assert(406, "partial tx completion");
    });
}

#[test]
fn a_channel_has_transactions_or_confirms_and_not_both() {
    on_any_broker(|endpoint| {
        let mut wire = transaction(endpoint);
        wire.send(ConfirmSelect::default());
        wire.channel_closed().assert(406, "cannot switch from tx to confirm mode");
        wire.select_confirms();
        wire.send(TxSelect {});
        wire.channel_closed().assert(406, "cannot switch from confirm to tx mode");
        wire.send(TxCommit {});
        wire.channel_closed().assert(406, "channel is not transactional");
    });
}
