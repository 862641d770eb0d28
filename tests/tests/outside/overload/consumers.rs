use leveret_amqp::method::*;
use leveret_tests::*;

use super::trial::*;

/// Takes and acks this many deliveries, each with such a body.
fn take(wire: &mut Wire, count: usize, body_bytes: usize) {
    let expected = body(body_bytes);
    for _ in 0..count {
        let message = wire.expect(BasicDeliver::ID);
        assert!(message.body == expected && !message.delivery().redelivered);
        wire.channel = message.channel;
        wire.send(BasicAck { delivery_tag: message.delivery().delivery_tag, multiple: false });
    }
}

fn consume_without_waiting(wire: &mut Wire, queue: &str) {
    wire.send(BasicConsume { queue: queue.as_bytes(), no_wait: true, ..Default::default() });
}

/// Each consumer may hold `prefetch` messages. One more reads, from a backlog of its own.
fn check_consumers_that_do_not_read(consumers: usize, prefetch: u16, body_bytes: usize) {
    under_a_cap(|trial| {
        let messages = consumers * usize::from(prefetch);
        trial.fill("unread", messages, body_bytes);
        trial.fill("read", 100, 100_000);
        let mut wires: Vec<_> = (0..consumers).map(|_| trial.wire()).collect();
        for wire in &mut wires {
            wire.call(BasicQos { prefetch_count: prefetch, ..Default::default() }, BasicQosOk::ID);
        }
        wires.iter_mut().for_each(|wire| consume_without_waiting(wire, "unread"));
        let mut reader = trial.wire();
        eventually_eq(|| declare(&mut reader, "unread"), 0);
        reader.consume("read");
        take(&mut reader, 100, 100_000);
        trial.assert_served();
        wires.iter_mut().for_each(|wire| take(wire, prefetch.into(), body_bytes));
    });
}

#[test]
fn consumers_that_do_not_read_keep_no_other_from_its_backlog() {
    check_consumers_that_do_not_read(size(150, 1000), 32, 60_000);
}

#[test]
fn consumers_that_do_not_read_the_largest_messages_get_them_whole_later() {
    check_consumers_that_do_not_read(size(8, 40), 2, LARGEST);
}

#[test]
fn many_consumers_on_one_socket_that_is_not_read_give_their_messages_back() {
    under_a_cap(|trial| {
        let (consumers, mut reader) = (size(150, 1000), trial.wire());
        trial.fill("unread", consumers * 32, 60_000);
        let mut wire = trial.wire();
        (0..consumers).for_each(|_| consume_without_waiting(&mut wire, "unread"));
        eventually_eq(|| declare(&mut reader, "unread"), 0);
        eventually("parcels in the spool", || {
            (trial.metric("leveret_spooled_bytes") > 64 * MIB).then_some(())
        });
        trial.assert_served();
        drop(wire);
        eventually_eq(|| declare(&mut reader, "unread"), consumers * 32);
    });
}

#[test]
fn gets_of_large_messages_on_many_channels_take_turns() {
    under_a_cap(|trial| {
        let (connections, channels) = (size(1, 5), 18);
        trial.fill("large", connections * usize::from(channels), LARGEST);
        let mut wires: Vec<_> = (0..connections).map(|_| trial.wire()).collect();
        let mut gets = Vec::new();
        (1..=channels)
            .for_each(|channel| BasicGet { queue: b"large", no_ack: false }.encode(channel, &mut gets));
        for wire in &mut wires {
            (2..=channels).for_each(|channel| wire.open_channel(channel));
            wire.write(&gets).unwrap();
        }
        trial.assert_served();
        let expected = body(LARGEST);
        for wire in &mut wires {
            (0..channels).for_each(|_| assert!(wire.expect(BasicGetOk::ID).body == expected));
        }
    });
}

#[test]
fn gets_of_the_largest_messages_over_http_take_turns() {
    under_a_cap(|trial| {
        let (getters, api) = (size(5, 12), trial.broker.api());
        trial.fill("large", getters, LARGEST);
        let get = |_| {
            let options = r#"{"count": 1, "ackmode": "ack_requeue_false"}"#;
            succeed(api.send("POST", "/api/queues/%2F/large/get", &[], options).bytes()).len()
        };
        assert!(together(getters, get).iter().all(|bytes| *bytes > LARGEST));
        assert_eq!(declare(&mut trial.wire(), "large"), 0);
    });
}

#[test]
fn a_consumer_with_no_prefetch_that_never_acks_takes_a_huge_queue() {
    under_a_cap(|trial| {
        let (messages, body_bytes) = (size(60_000, 10_000_000), size(4096, 100));
        trial.fill("huge", messages, body_bytes);
        let mut wire = trial.wire();
        wire.consume("huge");
        (0..messages).for_each(|_| drop(wire.expect(BasicDeliver::ID)));
        trial.assert_served();
        wire.call(ChannelClose::default(), ChannelCloseOk::ID);
        wire.open_channel(1);
        assert_eq!(declare(&mut wire, "huge"), messages);
    });
}

#[test]
fn a_slow_reader_of_large_messages_drains_a_disk_that_has_no_room_for_the_spool() {
    let mut broker = Broker::start();
    let mut wire = Wire::open(broker.address("amqp"), &Login::GUEST);
    declare(&mut wire, "large");
    publish_confirmed(&mut wire, "large", 2, LARGEST);
    drop(wire);
    broker.terminate();
    broker.set("--disk-free-limit", "1000TiB");
    broker.resume();
    let mut wire = Wire::open(broker.address("amqp"), &Login::GUEST);
    wire.consume("large");
    // Nothing tells that the broker has found the reader slow.
    std::thread::sleep(std::time::Duration::from_millis(700));
    assert_eq!(broker.metrics().sum("leveret_spooled_bytes"), Some(0.0));
    take(&mut wire, 2, LARGEST);
    assert_eq!(declare(&mut wire, "large"), 0);
}

#[test]
fn many_queues_are_drained_at_once() {
    under_a_cap(|trial| {
        let (queues, mut wire) = (size(100, 1000), trial.wire());
        (0..queues).for_each(|number| trial.fill(&number.to_string(), 100, size(10_000, 16_000)));
        wire.call(BasicQos { prefetch_count: 100, ..Default::default() }, BasicQosOk::ID);
        (0..queues).for_each(|number| consume_without_waiting(&mut wire, &number.to_string()));
        take(&mut wire, queues * 100, size(10_000, 16_000));
    });
}
