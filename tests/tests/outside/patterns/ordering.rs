use super::*;

/// Each body starts with its key.
pub fn send_keyed(client: &Client, queue: &str, bodies: &[&str]) {
    for body in bodies {
        client.publish_with("", queue, body, with_headers(json!({"customer": body[..1]})));
    }
}

#[test]
fn one_message_of_each_key_is_out_at_a_time_through_retries_and_lost_consumers() {
    on_each_leveret_queue_type(|_, endpoint| {
        let (client, other) = (endpoint.client(), endpoint.client());
        let queue = client.queue(json!({"x-ordering-header": "customer", "x-delayed-retry-type": "all", "x-delayed-retry-min": 20}));
        send_keyed(&client, &queue, &["a1", "a2", "a3", "b1", "b2"]);
        let mut consumer = other.consume(&queue);
        let [a1, b1] = consumer.expect(["a1", "b1"]);
        a1.requeue();
        let [a1] = consumer.expect(["a1"]);
        b1.ack();
        consumer.expect(["b2"])[0].ack();
        a1.ack();
        consumer.expect(["a2"]);
        let mut successor = client.consume(&queue);
        other.disconnect();
        successor.expect(["a2"])[0].reject();
        successor.expect(["a3"]);
    });
}
