use std::sync::Barrier;

use leveret_amqp::Properties;
use leveret_amqp::method::*;
use leveret_tests::*;

use super::trial::*;

#[test]
fn publishers_that_never_slow_down_are_slowed() {
    under_a_cap(|trial| {
        let (publishers, bursts, burst) = (size(300, 1000), size(1, 3), 256);
        let mut wires: Vec<_> = (0..publishers).map(|_| trial.wire()).collect();
        let queues = ["transient", "persistent"].map(|queue| (declare(&mut wires[0], queue), queue).1);
        let bursts_to = [0, 1].map(|index| {
            let publish = BasicPublish { routing_key: queues[index].as_bytes(), ..Default::default() };
            let properties = Properties { delivery_mode: Some(index as u8 + 1), ..Default::default() };
            wires[0].frames(publish, &properties, &body(4096)).repeat(burst)
        });
        let start = Barrier::new(publishers);
        together(publishers, |number| {
            let mut wire = wires[number].writer();
            start.wait();
            (0..bursts).for_each(|_| wire.write(&bursts_to[number % 2]).unwrap());
            declare(&mut wire, queues[0]);
        });
        eventually_eq(
            || queues.map(|queue| declare(&mut wires[0], queue)),
            [publishers / 2 * bursts * burst; 2],
        );
    });
}

#[test]
fn many_of_the_largest_messages_at_once_are_all_confirmed() {
    under_a_cap(|trial| {
        let (publishers, mut first) = (size(18, 100), trial.wire());
        declare(&mut first, "large");
        let (message, all_but_sent) = (first.message("large", &body(LARGEST)), Barrier::new(publishers));
        let (most, last) = message.split_at(message.len() - 10);
        together(publishers, |_| {
            let mut wire = trial.wire();
            wire.select_confirms();
            let written = wire.write(most);
            all_but_sent.wait();
            written.and_then(|()| wire.write(last)).unwrap();
            wire.expect(BasicAck::ID);
        });
        assert_eq!(declare(&mut first, "large"), publishers);
        for _ in 0..3 {
            let get = BasicGet { queue: b"large", no_ack: true };
            assert!(first.call(get, BasicGetOk::ID).body == body(LARGEST));
        }
    });
}

#[test]
fn the_largest_messages_over_http_take_turns() {
    under_a_cap(|trial| {
        let (publishers, api) = (size(3, 12), trial.broker.api());
        declare(&mut trial.wire(), "large");
        let request = format!(r#"{{"routing_key": "large", "payload": "{}"}}"#, "x".repeat(LARGEST));
        let publish =
            |_| api.send("POST", "/api/exchanges/%2F/amq.default/publish", &[], &request).status().as_u16();
        assert_eq!(together(publishers, publish), vec![200; publishers]);
        eventually_eq(|| declare(&mut trial.wire(), "large"), publishers);
    });
}

#[test]
fn half_sent_messages_on_every_channel_wait_on_disk_and_can_be_finished() {
    const BODY_BYTES: usize = 100_000;
    under_a_cap(|trial| {
        let half_send = |_| {
            let (mut wire, mut rests) = (trial.wire(), Vec::new());
            declare(&mut wire, "halves");
            (2..=2047).for_each(|channel| wire.open_channel(channel));
            let body = body(BODY_BYTES);
            let (most, rest) = body.split_at(BODY_BYTES - 100);
            for channel in 2..=2047 {
                wire.channel = channel;
                let mut frames = wire.message("halves", &body);
                frames.truncate(frames.len() - body_frame(channel, &body).len());
                wire.write(&[frames, body_frame(channel, most)].concat()).unwrap();
                rests.extend(body_frame(channel, rest));
            }
            wire.channel = 1;
            declare(&mut wire, "halves");
            (wire, rests)
        };
        let mut wires = together(size(2, 8), half_send);
        trial.assert_served();
        let (wire, rests) = &mut wires[1];
        wire.write(rests).unwrap();
        eventually_eq(|| declare(wire, "halves"), 2046);
        assert!(
            wire.call(BasicGet { queue: b"halves", no_ack: true }, BasicGetOk::ID).body == body(BODY_BYTES)
        );
    });
}

fn body_frame(channel: u16, piece: &[u8]) -> Vec<u8> {
    [&[3][..], &channel.to_be_bytes(), &(piece.len() as u32).to_be_bytes(), piece, &[0xCE]].concat()
}

#[test]
fn large_headers_without_a_body_on_every_channel_are_refused_past_the_pool() {
    under_a_cap(|trial| {
        let mut wire = trial.wire();
        (2..=2047).for_each(|channel| wire.open_channel(channel));
        let headers = leveret_amqp::FieldTable::from_iter([("large", "x".repeat(120_000))]).to_bytes();
        let headers = Some(leveret_amqp::TableRef::parse(&headers).unwrap());
        for channel in 1..=2047 {
            wire.channel = channel;
            let frames =
                wire.frames(BasicPublish::default(), &Properties { headers, ..Default::default() }, b"x");
            wire.write(&frames[..frames.len() - body_frame(channel, b"x").len()]).unwrap();
        }
        wire.receive().closed().unwrap().assert(406, "unfinished messages of all connections");
        trial.assert_served();
    });
}

#[test]
fn huge_transactions_are_refused_and_small_ones_still_commit() {
    under_a_cap(|trial| {
        let transaction = |messages: usize, body_bytes| {
            let mut wire = trial.wire();
            declare(&mut wire, "tx");
            wire.call(TxSelect {}, TxSelectOk::ID);
            let message = wire.message("tx", &body(body_bytes));
            (0..messages).for_each(|_| wire.write(&message).unwrap());
            wire.send(BasicQos::default());
            (wire.receive().closed(), wire)
        };
        for (refusal, _) in together(size(4, 20), |_| transaction(800, 100_000)) {
            refusal.unwrap().assert(406, "commit sooner");
        }
        let mut open = [transaction(62, MIB), transaction(9, 100_000), transaction(2, 100_000)];
        trial.assert_served();
        for (refusal, wire) in &mut open {
            assert!(refusal.is_none(), "{refusal:?}");
            wire.call(TxCommit {}, TxCommitOk::ID);
        }
        assert_eq!(declare(&mut open[0].1, "tx"), 73);
    });
}
