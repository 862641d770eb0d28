//! Generators of methods, tables and properties, and the tests that use them.

mod bad_input;
mod round_trip;
mod second_opinion;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{FieldTable, FieldValue, Frame, LongString, Method, Properties, TableRef};

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(91),
        failure_persistence: None,
        ..Default::default()
    }
}

fn any_bytes() -> BoxedStrategy<Vec<u8>> {
    prop_oneof![8 => vec(any::<u8>(), 0..20), 1 => vec(any::<u8>(), 255)].boxed()
}

fn text() -> BoxedStrategy<Vec<u8>> {
    vec(b'a'..=b'z', 0..20).boxed()
}

fn table_of(keys: BoxedStrategy<Vec<u8>>, values: BoxedStrategy<FieldValue>) -> BoxedStrategy<FieldTable> {
    btree_map(keys, values, 0..5).prop_map(FieldTable::from_iter).boxed()
}

fn table(keys: fn() -> BoxedStrategy<Vec<u8>>) -> BoxedStrategy<FieldTable> {
    let scalar = prop_oneof![
        any::<i8>().prop_map(FieldValue::Byte),
        any::<u8>().prop_map(FieldValue::UnsignedByte),
        any::<i16>().prop_map(FieldValue::Short),
        any::<u16>().prop_map(FieldValue::UnsignedShort),
        any::<i32>().prop_map(FieldValue::Int),
        any::<u32>().prop_map(FieldValue::UnsignedInt),
        any::<i64>().prop_map(FieldValue::Long),
        any::<u32>().prop_map(FieldValue::Float),
        any::<u64>().prop_map(FieldValue::Double),
        any::<u64>().prop_map(FieldValue::Timestamp),
        any::<bool>().prop_map(FieldValue::Bool),
        any::<(u8, u32)>().prop_map(|(scale, value)| FieldValue::Decimal { scale, value }),
        any_bytes().prop_map(FieldValue::String),
        any_bytes().prop_map(FieldValue::Binary),
        Just(FieldValue::Void),
    ];
    let value = scalar.prop_recursive(3, 12, 4, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(FieldValue::Array),
            table_of(keys(), inner).prop_map(FieldValue::Table),
        ]
    });
    table_of(keys(), value.boxed())
}

/// Owns what generated methods and properties borrow.
#[derive(Debug)]
struct Pool {
    numbers: Vec<u64>,
    strings: Vec<Vec<u8>>,
    table: FieldTable,
    table_bytes: Vec<u8>,
}

fn pool(strings: fn() -> BoxedStrategy<Vec<u8>>) -> impl Strategy<Value = Pool> {
    (vec(any::<u64>(), 31), vec(strings(), 7), table(strings)).prop_map(|(numbers, strings, table)| Pool {
        numbers,
        strings,
        table_bytes: table.to_bytes(),
        table,
    })
}

impl Pool {
    fn methods(&self) -> Vec<Method<'_>> {
        Method::one_of_each(&mut Samples { pool: self, drawn: 0 })
    }

    fn properties(&self) -> Properties<'_> {
        let samples = &mut Samples { pool: self, drawn: 0 };
        Properties {
            content_type: Sample::draw(samples),
            content_encoding: Sample::draw(samples),
            headers: Sample::draw(samples),
            delivery_mode: Sample::draw(samples),
            priority: Sample::draw(samples),
            correlation_id: Sample::draw(samples),
            reply_to: Sample::draw(samples),
            expiration: Sample::draw(samples),
            message_id: Sample::draw(samples),
            timestamp: Sample::draw(samples),
            kind: Sample::draw(samples),
            user_id: Sample::draw(samples),
            app_id: Sample::draw(samples),
            cluster_id: Sample::draw(samples),
        }
    }
}

pub(crate) struct Samples<'a> {
    pool: &'a Pool,
    drawn: usize,
}

impl<'a> Samples<'a> {
    fn next<T>(&mut self, from: &'a [T]) -> &'a T {
        self.drawn += 1;
        &from[self.drawn % from.len()]
    }

    fn number(&mut self) -> u64 {
        *self.next(&self.pool.numbers)
    }
}

pub(crate) trait Sample<'a> {
    fn draw(samples: &mut Samples<'a>) -> Self;
}

macro_rules! samples {
    ($samples:ident; $($type:ty = $value:expr;)*) => {$(
        impl<'a> Sample<'a> for $type {
            fn draw($samples: &mut Samples<'a>) -> Self {
                $value
            }
        }
    )*};
}

samples! {
    samples;
    bool = samples.number() % 2 == 1;
    u8 = samples.number() as u8;
    u16 = samples.number() as u16;
    u32 = samples.number() as u32;
    u64 = samples.number();
    &'a [u8] = samples.next(&samples.pool.strings).as_slice();
    LongString<'a> = LongString(Sample::draw(samples));
    FieldTable = samples.pool.table.clone();
    TableRef<'a> = TableRef::parse(&samples.pool.table_bytes).unwrap();
}

impl<'a, T: Sample<'a>> Sample<'a> for Option<T> {
    fn draw(samples: &mut Samples<'a>) -> Self {
        bool::draw(samples).then(|| T::draw(samples))
    }
}

fn encoded(method: &Method<'_>, channel: u16) -> Vec<u8> {
    let mut out = Vec::new();
    method.encode(channel, &mut out);
    out
}

fn only_frame(mut bytes: &[u8]) -> Frame<'_> {
    let frame = Frame::parse(&mut bytes, u32::MAX).unwrap().unwrap();
    assert!(bytes.is_empty());
    frame
}
