use proptest::sample::Index;

use super::*;
use crate::{ContentHeader, DecodeError, HEARTBEAT_FRAME, MAX_TABLE_DEPTH};

fn damaged(mut bytes: Vec<u8>, damage: &[(Index, u8)]) -> Vec<u8> {
    for (place, byte) in damage {
        *place.get_mut(&mut bytes) = *byte;
    }
    bytes
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_damaged_method_is_refused_or_still_valid(pool in pool(any_bytes), damage: [(Index, u8); 2]) {
        for method in pool.methods() {
            let bytes = damaged(encoded(&method, 1), &damage);
            if let Ok(Some(frame)) = Frame::parse(&mut &bytes[..], 4096)
                && let Ok(method) = Method::parse(frame.payload)
            {
                let again = encoded(&method, 1);
                prop_assert_eq!(Method::parse(only_frame(&again).payload), Ok(method));
            }
        }
    }

    #[test]
    fn damaged_properties_are_refused_or_still_valid(pool in pool(any_bytes), damage: [(Index, u8); 8]) {
        for damage in damage.chunks(1) {
            let bytes = damaged(pool.properties().to_bytes(), damage);
            if let Ok(properties) = Properties::parse(&bytes) {
                prop_assert_eq!(&properties.to_bytes(), &bytes);
                let headers = properties.headers.unwrap_or_default();
                prop_assert_eq!(FieldTable::from(headers).to_bytes().len(), headers.as_bytes().len());
            }
        }
    }

    #[test]
    fn arbitrary_bytes_cause_no_panic(inputs in vec(vec(prop_oneof![0..4u8, any::<u8>()], 0..40), 50)) {
        for bytes in &inputs {
            let _ = Frame::parse(&mut &bytes[..], 4096);
            let _ = (Method::parse(bytes), ContentHeader::parse(bytes));
            let _ = (Properties::parse(bytes), TableRef::parse(bytes));
        }
    }

    #[test]
    fn part_of_a_frame_waits_and_part_of_a_method_is_refused(pool in pool(any_bytes), cut: Index) {
        for method in pool.methods() {
            let bytes = encoded(&method, 1);
            let part = &bytes[..cut.index(bytes.len())];
            let mut rest = part;
            prop_assert_eq!(Frame::parse(&mut rest, u32::MAX), Ok(None));
            prop_assert_eq!(rest, part);

            let payload = only_frame(&bytes).payload;
            let result = Method::parse(&payload[..cut.index(payload.len())]);
            prop_assert!(matches!(result, Err(DecodeError::Truncated(_))));
        }
    }
}

#[test]
fn a_bad_frame_is_refused_with_its_cause() {
    let parse = |mut bytes: &[u8]| Frame::parse(&mut bytes, 4096).map(|frame| frame.is_some());
    assert_eq!(parse(&HEARTBEAT_FRAME), Ok(true));
    assert_eq!(parse(b"\x08\0\0\0\0\0\0\xcd"), Err(DecodeError::BadFrameEnd(0xcd)));
    assert_eq!(parse(b"\x09\0\0\0\0\0\0"), Err(DecodeError::UnknownFrameType(9)));
    assert_eq!(parse(b"\x03\0\x01\0\0\x10\0"), Ok(false));
    assert_eq!(
        parse(b"\x03\0\x01\0\0\x10\x01"),
        Err(DecodeError::FrameTooLarge { size: 4105, frame_max: 4096 })
    );
}

#[test]
fn a_bad_payload_is_refused_with_its_cause() {
    assert_eq!(Method::parse(b"\0\x3c\0\x01"), Err(DecodeError::UnknownMethod { class: 60, method: 1 }));
    assert_eq!(Method::parse(b"\0\x5a\0\x0a\0"), Err(DecodeError::TrailingBytes("tx.select")));
    assert_eq!(ContentHeader::parse(&[0; 14]), Err(DecodeError::UnknownContentClass(0)));
    assert_eq!(Properties::parse(b"\0\x01\0\0"), Err(DecodeError::UnknownProperty(1)));
    assert_eq!(Properties::parse(b"\x02\0\x05ab"), Err(DecodeError::Truncated("the property reply_to")));
    assert_eq!(Properties::parse(b"\x20\0\0\0\0\x03\x01kZ"), Err(DecodeError::UnknownFieldType(b'Z')));
}

#[test]
fn nesting_is_limited_alike_on_the_wire_and_in_memory() {
    let nested = |depth: usize| {
        let value = (1..depth).fold(FieldValue::Void, |inner, level| match level % 2 {
            0 => vec![inner].into(),
            _ => FieldTable::from_iter([("k", inner)]).into(),
        });
        FieldTable::from_iter([("k", value)])
    };
    for (depth, expected) in
        [(MAX_TABLE_DEPTH, Ok(())), (MAX_TABLE_DEPTH + 1, Err(DecodeError::TableTooDeep))]
    {
        assert_eq!(nested(depth).validate(), expected);
        assert_eq!(TableRef::parse(&nested(depth).to_bytes()).map(drop), expected);
    }
}

#[test]
fn a_key_that_cannot_be_sent_is_not_stored() {
    let table = FieldTable::from_iter([([b'k'; 256], true)]);
    assert_eq!(table.validate(), Err(DecodeError::KeyTooLong(256)));
    assert!(postcard::to_stdvec(&table).is_err());
}
