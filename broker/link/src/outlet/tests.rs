use std::collections::BTreeSet;

use leveret_amqp::method::BasicPublish;
use leveret_amqp::{Frame, FrameKind};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;

fn content(body: &[u8]) -> Content<'_> {
    Content { properties: &[0, 0], body }
}

fn push(outlet: &mut Outlet, id: u8, routing_key: &[u8]) {
    outlet.push(id.into(), Letter::new(&BasicPublish { routing_key, ..Default::default() }, content(&[id])));
}

fn transmitted(outlet: &mut Outlet) -> Vec<u8> {
    let mut out = Output::new();
    outlet.transmit(1, &mut out);
    let mut rest = &out.frames[..];
    let frames = std::iter::from_fn(|| Frame::parse(&mut rest, 4096).unwrap());
    frames.filter(|frame| frame.kind == FrameKind::Body).map(|frame| frame.payload[0]).collect()
}

fn give_back(outlet: &mut Outlet, id: u8, routing_key: &[u8]) {
    outlet.returned(&BasicReturn { routing_key, ..Default::default() }, content(&[id]));
}

#[test]
fn a_returned_message_holds_up_its_own_address_and_no_other() {
    let mut outlet = Outlet::default();
    push(&mut outlet, 1, b"lost");
    assert_eq!(transmitted(&mut outlet), [1]);
    give_back(&mut outlet, 1, b"lost");
    assert_eq!(outlet.answer(1, false, true), 1);
    push(&mut outlet, 2, b"lost");
    push(&mut outlet, 3, b"fine");
    assert_eq!(transmitted(&mut outlet), [3]);
    assert!(!outlet.retry());
    outlet.answer(2, false, true);
    outlet.receipts(|receipt| assert_eq!(receipt, Receipt { id: 3, multiple: false, is_confirmed: true }));
    assert!(outlet.retry());
    assert_eq!(transmitted(&mut outlet), [1]);
    outlet.answer(3, false, true);
    assert_eq!(transmitted(&mut outlet), [2]);
}

#[test]
fn a_nack_holds_up_all() {
    let mut outlet = Outlet::default();
    push(&mut outlet, 1, b"full");
    transmitted(&mut outlet);
    outlet.answer(1, false, false);
    push(&mut outlet, 2, b"other");
    assert!(transmitted(&mut outlet).is_empty());
    outlet.retry();
    assert_eq!(transmitted(&mut outlet), [1]);
}

#[test]
fn whatever_the_far_side_does_each_message_gets_one_receipt_and_only_once_it_is_stored() {
    const COUNT: u8 = 60;
    for seed in 0..300 {
        let (mut dice, mut outlet) = (Xoshiro256PlusPlus::seed_from_u64(seed), Outlet::default());
        let (mut stored, mut open) = (BTreeSet::new(), BTreeSet::new());
        let (mut pushed, mut tag, mut under_way) = (0, 0, Vec::new());
        for step in 0.. {
            assert!(step < 10_000, "seed {seed} makes no progress");
            match dice.random_range(0..if step < 300 { 12 } else { 8 }) {
                0..3 if pushed < COUNT => {
                    pushed += 1;
                    open.insert(u64::from(pushed));
                    push(&mut outlet, pushed, &[pushed % 3]);
                }
                3 => drop(outlet.retry()),
                fate @ (4..10) if !under_way.is_empty() => {
                    let (tag, id) = under_way.swap_remove(dice.random_range(0..under_way.len()));
                    match fate {
                        8 => give_back(&mut outlet, id, &[id % 3]),
                        9 => {}
                        _ => drop(stored.insert(u64::from(id))),
                    }
                    outlet.answer(tag, false, fate != 9);
                }
                fate @ 10.. => {
                    if fate == 10 {
                        outlet.interrupted()
                    } else {
                        _ = outlet.rejected()
                    }
                    (tag, under_way) = (0, Vec::new());
                }
                _ => {}
            }
            for id in transmitted(&mut outlet) {
                tag += 1;
                under_way.push((tag, id));
            }
            outlet.receipts(|Receipt { id, multiple, .. }| {
                assert!(open.contains(&id), "seed {seed}: {id} twice");
                let mut covered = open.extract_if(if multiple { 0 } else { id }..=id, |_| true);
                assert!(covered.all(|id| stored.contains(&id)), "seed {seed}: one up to {id} is lost");
            });
            if pushed == COUNT && open.is_empty() {
                break;
            }
        }
        assert_eq!((outlet.count(), outlet.bytes()), (0, 0));
    }
}
