//! Queues named after their types, with messages that a test can find on the disk.

use lapin::options::QueueDeclareOptions;
use leveret_tests::*;
use serde_json::json;

const END: &str = "end";

pub fn declare(broker: &Broker, name: &str) {
    let kind = name.split('-').next().unwrap();
    broker
        .client()
        .declare_with(name, QueueDeclareOptions::durable(), json!({"x-queue-type": kind}))
        .unwrap();
}

/// Three for each round.
pub fn bodies(queue: &str, rounds: &[&str]) -> Vec<String> {
    rounds.iter().flat_map(|round| (0..3).map(move |number| format!("{round} {queue} {number}"))).collect()
}

pub fn fill(broker: &Broker, queues: &[&str], round: &str) {
    let client = broker.client();
    for queue in queues {
        bodies(queue, &[round]).iter().for_each(|body| client.publish("", queue, body));
    }
}

/// All that a queue or a stream holds. It also shows that the queue takes new messages.
pub fn contents(broker: &Broker, queue: &str) -> Vec<String> {
    let is_stream = broker.api().get(&format!("/api/queues/%2F/{queue}")).1["type"] == "stream";
    let client = broker.client();
    client.send(queue, &[END]);
    client.prefetch(1000);
    let arguments = if is_stream { json!({"x-stream-offset": "first"}) } else { json!({}) };
    let mut consumer = client.consume_with(queue, Default::default(), arguments).unwrap();
    let next = || {
        let message = consumer.receive();
        message.ack();
        message.body().to_owned()
    };
    std::iter::repeat_with(next).take_while(|body| body != END).collect()
}
