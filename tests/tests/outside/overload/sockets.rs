use leveret_amqp::method::*;
use leveret_amqp::{FieldTable, PROTOCOL_HEADER};
use leveret_tests::*;

use super::trial::*;

#[test]
fn thousands_of_connections_that_come_back_together_are_all_let_in() {
    under_a_cap(|trial| {
        let (address, threads) = (trial.broker.address("amqp"), 100);
        let each = size(1000, 5000) / threads;
        for _ in 0..size(2, 4) {
            // All are in the handshake at once.
            let wires = together(threads, |_| {
                let mut wires: Vec<_> = (0..each).map(|_| Wire::connect(address)).collect();
                wires.iter_mut().for_each(|wire| drop(wire.authenticate(&Login::GUEST)));
                wires.iter_mut().for_each(|wire| wire.tune(&Login::GUEST));
                for wire in &mut wires {
                    wire.expect(ConnectionOpenOk::ID);
                    wire.open_channel(1);
                    declare(wire, "shared");
                    wire.consume("shared");
                }
                wires
            });
            trial.assert_served();
            assert!(trial.metric("rabbitmq_consumers") >= each * threads);
            drop(wires);
            eventually("the connections to end", || {
                (trial.metric("rabbitmq_connections") <= 1).then_some(())
            });
        }
    });
}

#[test]
fn sockets_that_never_finish_the_handshake_make_way_for_those_that_do() {
    under_a_cap(|trial| {
        let address = trial.broker.address("amqp");
        // All but the end of the largest frame that a stranger may send.
        let greeting = [&PROTOCOL_HEADER[..], &[1, 0, 0], &32_000_u32.to_be_bytes(), &[0; 31_000]].concat();
        let stall = |number: usize| {
            let mut wire = Wire::connect(address);
            // The broker may have hung up already.
            let _ =
                wire.write(&greeting[..[0, PROTOCOL_HEADER.len(), greeting.len()][number % size(3, 4) % 3]]);
            wire
        };
        let mut wires: Vec<_> = (0..size(3000, 15_000)).map(stall).collect();
        trial.assert_served();
        wires[0].read_to_hangup();
        assert!(trial.broker.log().contains("dropped the oldest handshake"));
    });
}

#[test]
fn the_connection_that_holds_most_is_closed_when_consumers_fill_the_memory() {
    under_a_cap(|trial| {
        let (mut modest, mut wire) = (trial.wire(), trial.wire());
        declare(&mut modest, "idle");
        modest.consume("idle");
        let arguments = FieldTable::from_iter([("large", "x".repeat(100_000))]);
        let consume = BasicConsume { queue: b"idle", arguments, ..Default::default() };
        let refusal = (0..3000).find_map(|_| {
            wire.send(consume.clone());
            wire.receive().closed()
        });
        refusal.unwrap().assert(506, "this connection holds most");
        declare(&mut modest, "idle");
    });
}
