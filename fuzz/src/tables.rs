//! Any bytes as a field table. The borrowed and the owned form must agree, and survive encoding.

use leveret_amqp::{FieldTable, FieldValue, MAX_TABLE_DEPTH, TableRef};

pub(crate) fn sample() -> FieldTable {
    FieldTable::from_iter([
        ("x-delay", FieldValue::Long(5)),
        ("flag", FieldValue::Bool(true)),
        ("price", FieldValue::Decimal { scale: 2, value: 199 }),
        ("list", FieldValue::Array(vec!["text".into(), FieldValue::Void, FieldValue::Double(1)])),
        ("inner", FieldTable::from_iter([("at", FieldValue::Timestamp(1))]).into()),
    ])
}

pub fn seeds() -> Vec<Vec<u8>> {
    let deepest =
        (1..MAX_TABLE_DEPTH).fold(FieldTable::new(), |inner, _| FieldTable::from_iter([("", inner)]));
    vec![sample().to_bytes(), deepest.to_bytes()]
}

pub fn run(input: &[u8]) {
    let Ok(borrowed) = TableRef::parse(input) else { return };
    let owned = FieldTable::from(borrowed);
    owned.validate().expect("what came from the wire can go on it");
    assert_eq!(borrowed.iter().count(), owned.len());
    if let Some((key, _)) = borrowed.iter().last() {
        assert_eq!(borrowed.get(key).map(FieldValue::from).as_ref(), owned.get(key));
    }
    let encoded = owned.to_bytes();
    assert_eq!(encoded.len(), input.len());
    assert_eq!(FieldTable::from(TableRef::parse(&encoded).unwrap()), owned);
}
