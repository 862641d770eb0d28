use leveret_amqp::Properties;

use super::*;
use crate::HashOn;

fn weighted(weights: &[(u32, &str)]) -> Table<u32> {
    let mut table = table_with(ExchangeKind::ConsistentHash, 5);
    weights
        .iter()
        .for_each(|(number, weight)| table.bind("x", &queue(*number), weight.as_bytes(), &FieldTable::new()));
    table
}

fn homes(table: &Table<u32>) -> Vec<u32> {
    let home = |key: u32| match route(table, "x", &[&key.to_string()], &FieldTable::new()).queues() {
        [queue] => *queue,
        queues => panic!("{key} went to {queues:?}"),
    };
    (0..4000).map(home).collect()
}

fn share(homes: &[u32], queue: u32) -> usize {
    homes.iter().filter(|home| **home == queue).count()
}

#[test]
fn consistent_hash_shares_keys_by_weight_whatever_the_order_of_binds() {
    let found = homes(&weighted(&[(0, "1"), (1, "1"), (2, "2"), (3, "4")]));
    for (queue, expected) in [(0, 500), (1, 500), (2, 1000), (3, 2000)] {
        assert!(share(&found, queue).abs_diff(expected) < 100, "q{queue} has {}", share(&found, queue));
    }
    assert_eq!(found, homes(&weighted(&[(3, "4"), (1, "1"), (2, "2"), (0, "1")])));
}

#[test]
fn an_unbind_moves_only_the_keys_of_that_queue() {
    let mut table = weighted(&[(0, "1"), (1, "1"), (2, "3")]);
    let before = homes(&table);
    table.unbind("x", &queue(1), b"1", &FieldTable::new());
    assert!(
        before.iter().zip(homes(&table)).all(|(before, after)| after != 1 && [1, after].contains(before))
    );
}

#[test]
fn consistent_hash_can_read_a_header_or_a_property_instead_of_the_key() {
    for hash_on in
        [HashOn::Header(b"h".to_vec()), HashOn::MessageId, HashOn::CorrelationId, HashOn::Timestamp]
    {
        let mut table = weighted(&[(0, "1"), (1, "1"), (2, "1")]);
        table.put_exchange("x", ExchangeKind::ConsistentHash, Rules { hash_on, ..Rules::default() });
        let home = |value: u8, key: u8| {
            let (headers, id) = (FieldTable::from_iter([("h", i64::from(value))]).to_bytes(), [value]);
            let properties = Properties {
                headers: TableRef::parse(&headers).ok(),
                message_id: Some(&id),
                correlation_id: Some(&id),
                timestamp: Some(value.into()),
                ..Properties::default()
            };
            let mut route = Route::default();
            assert!(table.route(b"x", &[&[key]], (&properties).into(), &|_| true, &mut route));
            assert!(!route.is_repeatable());
            route.queues()[0]
        };
        assert_eq!(BTreeSet::from_iter((0..50).map(|key| home(7, key))).len(), 1);
        assert_eq!(BTreeSet::from_iter((0..50).map(|value| home(value, 7))).len(), 3);
    }
}

#[test]
fn random_exchanges_choose_one_queue_and_local_ones_only_a_local_queue() {
    for (kind, expected) in
        [(ExchangeKind::Random, vec![0, 1, 2, 3]), (ExchangeKind::LocalRandom, vec![1, 3])]
    {
        let (mut table, mut route) = (table_with(kind, 4), Route::default());
        (0..4).for_each(|number| table.bind("x", &queue(number), b"", &FieldTable::new()));
        let chosen = (0..500).map(|_| {
            assert!(table.route(
                b"x",
                &[b"any"],
                TableRef::default().into(),
                &|queue| queue % 2 == 1,
                &mut route
            ));
            assert!(route.queues().len() == 1 && !route.is_repeatable());
            route.queues()[0]
        });
        assert_eq!(Vec::from_iter(BTreeSet::from_iter(chosen)), expected);
    }
}

#[test]
fn a_weight_must_be_a_positive_integer_and_a_local_random_key_empty() {
    let check = |kind: ExchangeKind, key: &str| {
        kind.check_binding(&queue(0), key.as_bytes(), &FieldTable::new()).is_ok()
    };
    assert_eq!(
        ["1", "0", "-1", "a", ""].map(|key| check(ExchangeKind::ConsistentHash, key)),
        [true, false, false, false, false]
    );
    assert_eq!(["", "a"].map(|key| check(ExchangeKind::LocalRandom, key)), [true, false]);
}
