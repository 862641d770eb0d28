use super::*;
use crate::method::{ConnectionClose, ConnectionStartOk};
use crate::{Content, ContentHeader, FieldRef, FrameKind, MethodId};

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_method_survives_a_round_trip(pool in pool(any_bytes), channel: u16) {
        for method in pool.methods() {
            let bytes = encoded(&method, channel);
            let frame = only_frame(&bytes);
            prop_assert_eq!((frame.kind, frame.channel), (FrameKind::Method, channel));
            prop_assert_eq!(MethodId::of(frame.payload), Some(method.id()));
            prop_assert_eq!(Method::parse(frame.payload), Ok(method));
        }
    }

    #[test]
    fn properties_survive_a_round_trip(pool in pool(any_bytes)) {
        let bytes = pool.properties().to_bytes();
        prop_assert_eq!(Properties::parse(&bytes), Ok(pool.properties()));
    }

    #[test]
    fn a_table_read_in_place_has_the_same_entries(table in table(any_bytes)) {
        let bytes = table.to_bytes();
        let in_place = TableRef::parse(&bytes).unwrap();
        for (key, value) in table.iter() {
            prop_assert_eq!(&FieldValue::from(in_place.get(key).unwrap()), value);
        }
        prop_assert_eq!(FieldTable::from(in_place), table);
    }

    #[test]
    fn a_table_survives_serde(table in table(any_bytes)) {
        let stored = postcard::to_stdvec(&table).unwrap();
        prop_assert_eq!(postcard::from_bytes::<FieldTable>(&stored).unwrap(), table);
    }

    #[test]
    fn a_body_is_split_into_the_fewest_frames_that_fit(body in vec(any::<u8>(), 0..200), frame_max in 22..60u32) {
        let content = Content { properties: &[0, 0], body: &body };
        let mut bytes = Vec::new();
        content.encode(3, frame_max, &mut bytes);

        let (header, mut rest) = bytes.split_at(content.header_frame_bytes());
        let expected = ContentHeader { body_size: body.len() as u64, properties: content.properties };
        prop_assert_eq!(ContentHeader::parse(only_frame(header).payload), Ok(expected));
        let mut pieces = Vec::new();
        while let Some(frame) = Frame::parse(&mut rest, frame_max - 8).unwrap() {
            prop_assert_eq!((frame.kind, frame.channel), (FrameKind::Body, 3));
            pieces.push(frame.payload);
        }
        prop_assert!(rest.is_empty());
        prop_assert_eq!(pieces.len(), body.len().div_ceil(frame_max as usize - 8));
        prop_assert_eq!(pieces.concat(), body);
    }
}

#[test]
fn a_long_reply_text_is_cut_and_the_frame_stays_valid() {
    let close = |reply_text| ConnectionClose { reply_text, method_id: 7, ..Default::default() }.into();
    let bytes = encoded(&close(&[b'x'; 300]), 0);
    assert_eq!(Method::parse(only_frame(&bytes).payload), Ok(close(&[b'x'; 255])));
}

#[test]
fn the_standards_tag_for_a_long_is_read_too() {
    let table = TableRef::parse(b"\x01nL\xff\xff\xff\xff\xff\xff\xff\xfe").unwrap();
    assert_eq!(table.get(b"n"), Some(FieldRef::Long(-2)));
}

#[test]
fn insert_keeps_the_position_and_remove_takes_repeats() {
    let mut table = FieldTable::from_iter([("b", 1), ("a", 2), ("b", 3), ("c", 4)]);
    assert_eq!(table.insert("a", 5), Some(FieldValue::Long(2)));
    assert_eq!(table.remove(b"b"), Some(FieldValue::Long(1)));
    assert_eq!(table, FieldTable::from_iter([("a", 5), ("c", 4)]));
}

#[test]
fn debug_does_not_show_a_password() {
    let login = ConnectionStartOk { response: LongString(b"\0app\0secret"), ..Default::default() };
    assert!(format!("{login:?}").contains("response: <11 bytes>,"));
}
