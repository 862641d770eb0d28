//! Any bytes as a stream of frames. What parses must come out the same when it is encoded and parsed again.

use leveret_amqp::method::*;
use leveret_amqp::*;

use crate::client::{frames, greeting, message};

pub fn seeds() -> Vec<Vec<u8>> {
    let (arguments, headers) = (crate::tables::sample(), crate::tables::sample().to_bytes());
    let properties = Properties {
        headers: TableRef::parse(&headers).ok(),
        expiration: Some(b"1000"),
        timestamp: Some(1),
        priority: Some(3),
        ..Default::default()
    };
    vec![
        greeting().split_off(PROTOCOL_HEADER.len()),
        frames(1, QueueDeclare { queue: b"a", durable: true, arguments, ..Default::default() }),
        message(1, BasicPublish { routing_key: b"a", ..Default::default() }, &properties, b"body"),
        [frames(1, BasicAck::default()), HEARTBEAT_FRAME.to_vec()].concat(),
    ]
}

pub fn run(input: &[u8]) {
    // A mutation seldom keeps a frame's length right, so the input is also tried as a bare payload.
    check_method(input);
    check_header(input);
    let mut rest = input;
    while let Ok(Some(frame)) = Frame::parse(&mut rest, FRAME_MIN_BYTES) {
        assert!(frame.payload.len() <= FRAME_MIN_BYTES as usize);
        match frame.kind {
            FrameKind::Method => check_method(frame.payload),
            FrameKind::Header => check_header(frame.payload),
            FrameKind::Body | FrameKind::Heartbeat => {}
        }
    }
}

fn check_method(payload: &[u8]) {
    let method = match Method::parse(payload) {
        Ok(method) => method,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let encoded = frames(1, method.clone());
    let frame = Frame::parse(&mut &encoded[..], u32::MAX).unwrap().unwrap();
    assert_eq!(Method::parse(frame.payload).unwrap(), method);
}

fn check_header(payload: &[u8]) {
    if let Ok(properties) =
        ContentHeader::parse(payload).and_then(|header| Properties::parse(header.properties))
    {
        assert_eq!(Properties::parse(&properties.to_bytes()).unwrap(), properties);
        properties.headers.map(requested_delay);
    }
}
