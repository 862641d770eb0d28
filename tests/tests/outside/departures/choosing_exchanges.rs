//! Exchanges that give each message to one of their queues.

use leveret_tests::*;

/// What each of two queues gets of 40 keys, each published twice with itself as the body.
fn shares(kind: &str) -> [Vec<String>; 2] {
    let broker = Broker::start();
    let client = broker.client();
    let exchange = client.exchange(kind);
    let queues = [(); 2].map(|()| client.bound_queue(&exchange, "1"));
    for key in (0..80).map(|number| (number % 40).to_string()) {
        client.publish_with(&exchange, &key, &key, Default::default());
    }
    let shares = queues.map(|queue| client.drain(&queue));
    assert_eq!(shares[0].len() + shares[1].len(), 80);
    assert!(shares.iter().all(|share| !share.is_empty()), "{shares:?}");
    shares
}

#[test]
fn a_consistent_hash_spreads_keys_and_keeps_each_on_one_queue() {
    let [one, other] = shares("x-consistent-hash");
    assert!(!one.iter().any(|key| other.contains(key)), "{one:?} {other:?}");
}

#[test]
fn a_random_exchange_spreads_messages_whatever_their_keys() {
    let [one, other] = shares("x-random");
    assert!(one.iter().any(|key| other.contains(key)), "{one:?} {other:?}");
}
