mod choice;

use std::collections::BTreeSet;

use leveret_amqp::{FieldTable, FieldValue, TableRef};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::exchange::Bindings;
use crate::{Destination, ExchangeKind, InvalidMatch, Route, Rules, Table, UnknownKind};

const KINDS: [ExchangeKind; 4] =
    [ExchangeKind::Direct, ExchangeKind::Fanout, ExchangeKind::Topic, ExchangeKind::Headers];

fn queue(number: u32) -> Destination {
    Destination::Queue(format!("q{number}").into())
}

/// Queues `q0`, `q1`... and the exchange `x`.
fn table_with(kind: ExchangeKind, queues: u32) -> Table<u32> {
    let mut table = Table::default();
    (0..queues).for_each(|number| table.add_queue(queue(number).name(), number));
    table.put_exchange("x", kind, Rules::default());
    table
}

fn route(table: &Table<u32>, exchange: &str, keys: &[&str], headers: &FieldTable) -> Route<u32> {
    let keys: Vec<_> = keys.iter().map(|key| key.as_bytes()).collect();
    let mut route = Route::default();
    assert!(table.route(
        exchange.as_bytes(),
        &keys,
        TableRef::parse(&headers.to_bytes()).unwrap().into(),
        &|_| true,
        &mut route
    ));
    route
}

fn matches(kind: ExchangeKind, binding: (&str, FieldTable), message: (&str, FieldTable)) -> bool {
    let mut table = table_with(kind, 1);
    table.bind("x", &queue(0), binding.0.as_bytes(), &binding.1);
    !route(&table, "x", &[message.0], &message.1).queues().is_empty()
}

#[test]
fn topic_edge_cases_match_as_on_rabbitmq() {
    let cases = [
        ("*", "", false),
        ("#", "", true),
        ("", "", true),
        ("a.*", "a.", true),
        ("a.*", "a", false),
        ("*.*", ".", true),
        ("a.#", "a", true),
        ("a.b", "a.*", false),
        ("a.", "a", false),
    ];
    for (pattern, key, expected) in cases {
        let matched = matches(ExchangeKind::Topic, (pattern, FieldTable::new()), (key, FieldTable::new()));
        assert_eq!(matched, expected, "{pattern:?} against {key:?}");
    }
}

#[test]
fn a_pattern_with_many_hashes_does_not_take_exponential_time() {
    let (pattern, key) = ("#.a.".repeat(60) + "b", "a.".repeat(120));
    let matched =
        |key: &str| matches(ExchangeKind::Topic, (&pattern, FieldTable::new()), (key, FieldTable::new()));
    assert!(!matched(&(key.clone() + "c")));
    assert!(matched(&(key + "b")));
}

#[test]
fn header_values_compare_by_content() {
    let array = |items: &[&str]| FieldValue::Array(items.iter().map(|&item| item.into()).collect());
    let cases = [
        (FieldValue::Byte(1), FieldValue::Long(1), true),
        (FieldValue::Long(1), FieldValue::Bool(true), false),
        (FieldValue::Long(5), FieldValue::Timestamp(5), false),
        (FieldValue::Long(1), "1".into(), false),
        ("x".into(), FieldValue::Binary(b"x".to_vec()), true),
        (FieldValue::Float(1.5f32.to_bits()), FieldValue::Double(1.5f64.to_bits()), true),
        (FieldValue::Void, FieldValue::Long(1), true),
        (FieldValue::Long(1), FieldValue::Void, false),
        (array(&["a", "b"]), array(&["a", "b"]), true),
        (array(&["a", "b"]), array(&["aSb"]), false),
    ];
    for (wanted, given, expected) in cases {
        let table = |value: &FieldValue| FieldTable::from_iter([("h", value.clone())]);
        let matched = matches(ExchangeKind::Headers, ("", table(&wanted)), ("", table(&given)));
        assert_eq!(matched, expected, "{wanted:?} against {given:?}");
    }
}

#[test]
fn only_a_route_through_a_headers_exchange_depends_on_headers() {
    let mut table = table_with(ExchangeKind::Direct, 1);
    table.put_exchange("h", ExchangeKind::Headers, Rules::default());
    table.bind("x", &Destination::Exchange("h".into()), b"onward", &FieldTable::new());
    assert!(!route(&table, "x", &["onward"], &FieldTable::new()).is_repeatable());
    assert!(route(&table, "x", &["other"], &FieldTable::new()).is_repeatable());
}

#[test]
fn the_default_exchange_routes_by_queue_name_once_for_each_queue() {
    let table = table_with(ExchangeKind::Direct, 3);
    assert_eq!(route(&table, "", &["q2", "none", "q0", "q2"], &FieldTable::new()).queues(), [0, 2]);
    assert!(!table.route(b"missing", &[b"q0"], TableRef::default().into(), &|_| true, &mut Route::default()));
}

#[test]
fn a_long_ring_of_exchanges_ends_without_recursion() {
    let (mut table, length) = (table_with(ExchangeKind::Direct, 1), 20_000);
    (0..length)
        .for_each(|number| table.put_exchange(&number.to_string(), ExchangeKind::Fanout, Rules::default()));
    for number in 0..length {
        let next = Destination::Exchange(((number + 1) % length).to_string().into());
        table.bind(&number.to_string(), &next, b"", &FieldTable::new());
    }
    table.bind("19999", &queue(0), b"", &FieldTable::new());
    assert_eq!(route(&table, "0", &[""], &FieldTable::new()).queues(), [0]);
}

#[test]
fn a_clone_of_a_wide_fanout_does_not_see_later_edits() {
    let mut table = table_with(ExchangeKind::Fanout, 500);
    (0..500).for_each(|number| table.bind("x", &queue(number), b"", &FieldTable::new()));
    let before = table.clone();
    (1..500).for_each(|number| table.unbind("x", &queue(number), b"", &FieldTable::new()));
    let reached = route(&before, "x", &[""], &FieldTable::new());
    assert_eq!((reached.queues().len(), BTreeSet::from_iter(reached.queues()).len()), (500, 500));
    assert_eq!(route(&table, "x", &[""], &FieldTable::new()).queues(), [0]);
}

#[test]
fn bad_types_and_match_modes_are_refused_by_name() {
    assert_eq!("x-jms-topic".parse::<ExchangeKind>(), Err(UnknownKind::Unsupported("x-jms-topic".into())));
    assert_eq!("Topic".parse::<ExchangeKind>(), Err(UnknownKind::Unknown("Topic".into())));
    let check = |arguments| ExchangeKind::Headers.check_binding(&queue(0), b"", &arguments);
    assert_eq!(
        check(FieldTable::from_iter([("x-match", "some")])),
        Err(InvalidMatch::Value("some".into()).into())
    );
    assert_eq!(check(FieldTable::from_iter([("x-match", 1)])), Err(InvalidMatch::Type("long").into()));
    assert_eq!(check((0..300).map(|n| (n.to_string(), n)).collect()), Err(InvalidMatch::TooMany(300).into()));
}

/// A binding of the naive model. Exchanges are numbered, and named by their number.
#[derive(Clone, Debug)]
struct Bound {
    source: usize,
    /// A queue, or else an exchange.
    destination: Result<u32, usize>,
    key: String,
    arguments: FieldTable,
}

impl Bound {
    fn destination(&self) -> Destination {
        self.destination.map_or_else(|exchange| Destination::Exchange(exchange.to_string().into()), queue)
    }

    fn matches(&self, keys: &[String], headers: &FieldTable) -> bool {
        let words = |key| if str::is_empty(key) { Vec::new() } else { str::split(key, '.').collect() };
        match KINDS[self.source % 4] {
            ExchangeKind::Direct => keys.contains(&self.key),
            ExchangeKind::Fanout => true,
            ExchangeKind::Topic => keys.iter().any(|key| naive_topic(&words(&self.key), &words(key))),
            ExchangeKind::Headers => naive_headers(&self.arguments, headers),
            _ => unreachable!("the model has no such exchange"),
        }
    }
}

fn naive_topic(pattern: &[&str], key: &[&str]) -> bool {
    match (pattern, key) {
        ([], _) => key.is_empty(),
        (["#", rest @ ..], _) => (0..=key.len()).any(|skipped| naive_topic(rest, &key[skipped..])),
        ([wanted, rest @ ..], [word, key @ ..]) => {
            (*wanted == "*" || wanted == word) && naive_topic(rest, key)
        }
        (_, []) => false,
    }
}

fn naive_headers(arguments: &FieldTable, headers: &FieldTable) -> bool {
    let mode = arguments.get(b"x-match").and_then(FieldValue::as_bytes).unwrap_or(b"all");
    let counted =
        |name: &[u8]| name != b"x-match" && (mode.ends_with(b"-with-x") || !name.starts_with(b"x-"));
    let mut met = (arguments.iter().filter(|(name, _)| counted(name))).map(|(name, wanted)| {
        headers.get(name).is_some_and(|given| *wanted == FieldValue::Void || wanted == given)
    });
    if mode.starts_with(b"all") { met.all(|met| met) } else { met.any(|met| met) }
}

fn naive_route(
    bindings: &[Bound],
    alternates: &[Option<usize>],
    (first, keys, headers): &(usize, Vec<String>, FieldTable),
) -> Vec<u32> {
    let (mut queues, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![*first]);
    while let Some(exchange) = pending.pop() {
        if exchange >= EXCHANGES || !seen.insert(exchange) {
            continue;
        }
        let matched: Vec<_> =
            bindings.iter().filter(|b| b.source == exchange && b.matches(keys, headers)).collect();
        pending.extend(alternates[exchange].filter(|_| matched.is_empty()));
        pending.extend(matched.iter().filter_map(|binding| binding.destination.err()));
        queues.extend(matched.iter().filter_map(|binding| binding.destination.ok()));
    }
    Vec::from_iter(queues)
}

const EXCHANGES: usize = 8;
const QUEUES: u32 = 40;

fn any_key() -> impl Strategy<Value = String> {
    let word = select(&["a", "a", "b", "", "*", "#", "#", "a-word-that-is-not-stored-inline"][..]);
    prop::collection::vec(word, 0..5).prop_map(|words| words.join("."))
}

fn any_headers() -> impl Strategy<Value = FieldTable> {
    let value = select(vec![FieldValue::Void, 1.into(), 1.into(), "v".into()]);
    prop::collection::btree_map(select(&["a", "b", "c", "x-a"][..]), value, 0..4)
        .prop_map(|entries| entries.into_iter().rev().collect())
}

fn any_binding() -> impl Strategy<Value = Bound> {
    let destination = prop_oneof![9 => (0..QUEUES).prop_map(Ok), 1 => (0..EXCHANGES).prop_map(Err)];
    let mode = prop::option::of(select(&["all", "any", "all-with-x", "any-with-x"][..]));
    (0..EXCHANGES, destination, any_key(), any_headers(), mode).prop_map(
        |(source, destination, key, mut arguments, mode)| {
            mode.map(|mode| arguments.insert("x-match", mode));
            Bound { source, destination, key, arguments }
        },
    )
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn routes_agree_with_a_naive_matcher_as_bindings_come_and_go(
        mut bindings in prop::collection::vec(any_binding(), 0..150),
        alternates in prop::collection::vec(prop::option::of(0..=EXCHANGES), EXCHANGES),
        messages in prop::collection::vec((0..EXCHANGES, prop::collection::vec(any_key(), 1..3), any_headers()), 20),
    ) {
        let mut table = table_with(ExchangeKind::Direct, QUEUES);
        for (number, alternate) in alternates.iter().enumerate() {
            let rules = Rules { alternate: alternate.map(|n| n.to_string().into()), ..Rules::default() };
            table.put_exchange(&number.to_string(), KINDS[number % 4], rules);
        }
        for bound in &bindings {
            table.bind(&bound.source.to_string(), &bound.destination(), bound.key.as_bytes(), &bound.arguments);
        }
        let mut route = Route::default();
        while !bindings.is_empty() {
            for message @ (exchange, keys, headers) in &messages {
                let keys: Vec<_> = keys.iter().map(|key| key.as_bytes()).collect();
                let headers = headers.to_bytes();
                let headers = TableRef::parse(&headers).unwrap();
                let name = exchange.to_string();
                prop_assert!(table.route(name.as_bytes(), &keys, headers.into(), &|_| true, &mut route));
                let mut reached = route.queues().to_vec();
                reached.sort();
                prop_assert_eq!(reached, naive_route(&bindings, &alternates, message));
            }
            for bound in bindings.drain(..bindings.len().div_ceil(2)) {
                table.unbind(&bound.source.to_string(), &bound.destination(), bound.key.as_bytes(), &bound.arguments);
            }
        }
        for number in 0..EXCHANGES {
            let is_empty = match &table.exchanges.get(number.to_string().as_bytes()).unwrap().bindings {
                Bindings::Direct(keys) => keys.is_empty(),
                Bindings::Fanout(targets) => targets.is_empty(),
                Bindings::Topic(root) | Bindings::Headers(root) => {
                    root.words.is_empty() && root.any_word.is_none() && root.any_words.is_none() && root.targets.is_empty()
                }
                _ => unreachable!("the model has no such exchange"),
            };
            prop_assert!(is_empty, "unbinding left something in exchange {}", number);
        }
    }
}
