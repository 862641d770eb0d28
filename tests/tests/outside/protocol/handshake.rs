//! Opening a connection, keeping it alive and closing it.

use std::time::{Duration, Instant};

use leveret_amqp::method::*;
use leveret_amqp::{FieldTable, FieldValue, FrameKind, HEARTBEAT_FRAME};
use leveret_tests::*;

#[test]
fn the_broker_advertises_what_clients_switch_features_on_by() {
    on_any_broker(|endpoint| {
        let start = Wire::connect(endpoint.address).authenticate(&Login::default());
        let Method::ConnectionStart(start) = start.method() else { unreachable!() };
        let Some(FieldValue::Table(capabilities)) = start.server_properties.get(b"capabilities") else {
            panic!("no capabilities in {start:?}")
        };
        for name in [
            "publisher_confirms",
            "exchange_exchange_bindings",
            "basic.nack",
            "consumer_cancel_notify",
            "connection.blocked",
            "consumer_priorities",
            "authentication_failure_close",
            "per_consumer_qos",
            "direct_reply_to",
        ] {
            assert_eq!(capabilities.get(name.as_bytes()), Some(&FieldValue::Bool(true)), "{name}");
        }
    });
}

#[test]
fn a_client_can_log_in_with_amqplain() {
    on_any_broker(|endpoint| {
        let response = &FieldTable::from_iter([("LOGIN", "guest"), ("PASSWORD", "guest")]).to_bytes();
        let mut wire =
            Wire::open(endpoint.address, &Login { mechanism: "AMQPLAIN", response, ..Login::default() });
        wire.channel = 0;
        wire.call(ConnectionClose::default(), ConnectionCloseOk::ID);
    });
}

#[test]
fn a_wrong_password_is_refused_with_403() {
    on_any_broker(|endpoint| {
        let mut wire = Wire::connect(endpoint.address);
        wire.authenticate(&Login { response: b"\0guest\0wrong", ..Login::default() });
        wire.connection_closed().assert(403, "ACCESS_REFUSED - Login was refused");
    });
}

#[test]
fn a_missing_vhost_is_refused_with_530() {
    on_any_broker(|endpoint| {
        let login = Login { vhost: "nowhere", ..Login::default() };
        let mut wire = Wire::connect(endpoint.address);
        wire.authenticate(&login);
        wire.tune(&login);
        wire.connection_closed().assert(530, "vhost nowhere not found");
    });
}

#[test]
fn heartbeats_keep_a_connection_open_and_silence_ends_it() {
    on_any_broker(|endpoint| {
        let start = Instant::now();
        let mut silent = Wire::open(endpoint.address, &Login { heartbeat_seconds: 1, ..Login::default() });
        let mut beating = Wire::open(endpoint.address, &Login { heartbeat_seconds: 1, ..Login::default() });
        let hangup = std::thread::spawn(move || (silent.read_to_hangup(), start.elapsed()));
        let mut beats_to_outlive_it = 2;
        while beats_to_outlive_it > 0 {
            assert_eq!(beating.read_frame().unwrap().0, FrameKind::Heartbeat);
            beating.write(&HEARTBEAT_FRAME).unwrap();
            beats_to_outlive_it -= usize::from(hangup.is_finished());
        }
        let (heard, lasted) = hangup.join().unwrap();
        assert!(heard.starts_with(&HEARTBEAT_FRAME));
        assert!(lasted >= Duration::from_millis(1500), "closed after {lasted:?}");
        beating.open_channel(2);
    });
}

#[test]
fn a_channel_can_say_that_it_wants_deliveries() {
    on_any_broker(|endpoint| {
        let answer = endpoint.wire().call(ChannelFlow { active: true }, ChannelFlowOk::ID);
        assert_eq!(answer.method(), ChannelFlowOk { active: true }.into());
    });
}
