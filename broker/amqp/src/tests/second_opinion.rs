//! Agreement with amq-protocol, which is generated from RabbitMQ's own definition of the protocol.

use amq_protocol::frame::{AMQPFrame, gen_frame, parse_frame};
use amq_protocol::types::ShortString;

use super::*;
use crate::Content;

/// Reads a frame with the other codec, and checks that it writes the same bytes again.
fn read_by_the_other(bytes: &[u8]) -> AMQPFrame {
    let (_, frame) = parse_frame(bytes).unwrap();
    let (written, _) = gen_frame(&frame)(Vec::new().into()).unwrap().into_inner();
    assert_eq!(written, bytes, "{frame:?}");
    frame
}

/// The `name: value` pairs in a method's `Debug` text whose value is a flag or a number.
fn flags_and_numbers(debug: &str) -> Vec<String> {
    let is_plain = |value: &str| value.parse::<bool>().is_ok() || value.parse::<u64>().is_ok();
    debug
        .split([',', '{', '}'])
        .filter_map(|field| field.trim().split_once(": "))
        .filter(|(name, value)| is_plain(value) && *name != "prefetch_size")
        .map(|(name, value)| format!("{}: {value}", name.replace("no_wait", "nowait")))
        .collect()
}

/// The other codec drops the ticket of `access.request-ok` and the size of `basic.qos`, which RabbitMQ has no use for.
fn comparable<'a>(methods: impl IntoIterator<Item = Method<'a>>) -> Vec<Method<'a>> {
    let comparable = |method| match method {
        Method::AccessRequestOk(_) => None,
        Method::BasicQos(qos) => Some(Method::BasicQos(crate::method::BasicQos { prefetch_size: 0, ..qos })),
        method => Some(method),
    };
    methods.into_iter().filter_map(comparable).collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_method_has_the_same_bytes(pool in pool(text)) {
        for method in &comparable(pool.methods()) {
            read_by_the_other(&encoded(method, u16::from(method.id().class != 10)));
        }
    }

    #[test]
    fn flags_and_numbers_have_the_same_names(mut pool in pool(text)) {
        pool.table = FieldTable::new();
        for method in &comparable(pool.methods()) {
            let theirs = read_by_the_other(&encoded(method, u16::from(method.id().class != 10)));
            prop_assert_eq!(flags_and_numbers(&format!("{method:?}")), flags_and_numbers(&format!("{theirs:?}")));
        }
    }

    #[test]
    fn properties_mean_the_same(pool in pool(text)) {
        let ours = pool.properties();
        let mut bytes = Vec::new();
        Content { properties: &ours.to_bytes(), body: &[] }.encode(1, 4096, &mut bytes);
        let AMQPFrame::Header(1, header) = read_by_the_other(&bytes) else { panic!("not a header") };
        let theirs = header.properties;
        fn string(value: &Option<ShortString>) -> Option<&[u8]> {
            value.as_ref().map(|value| value.as_str().as_bytes())
        }
        prop_assert_eq!(theirs.headers().is_some(), ours.headers.is_some());
        prop_assert_eq!(ours, Properties {
            content_type: string(theirs.content_type()),
            content_encoding: string(theirs.content_encoding()),
            headers: ours.headers,
            delivery_mode: *theirs.delivery_mode(),
            priority: *theirs.priority(),
            correlation_id: string(theirs.correlation_id()),
            reply_to: string(theirs.reply_to()),
            expiration: string(theirs.expiration()),
            message_id: string(theirs.message_id()),
            timestamp: *theirs.timestamp(),
            kind: string(theirs.kind()),
            user_id: string(theirs.user_id()),
            app_id: string(theirs.app_id()),
            cluster_id: string(theirs.cluster_id()),
        });
    }
}
