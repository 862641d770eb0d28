use super::*;

fn retrying(backoff: Backoff) -> Settings {
    let retry = Retry { failed: true, returned: false, min: ms(100), max: ms(1000), backoff };
    Settings { retry: Some(retry), ..dead_lettering() }
}

fn keyed() -> Settings {
    Settings { ordering_header: Some("key".into()), ..Settings::default() }
}

/// How long each of the next `count` deliveries takes to come.
fn waits(rig: &mut Rig, count: usize) -> Vec<u64> {
    let (start, mut waits) = (rig.now, Vec::new());
    while waits.len() < count {
        rig.now = rig.queue.due().unwrap();
        rig.apply(Command::Tick);
        waits.extend(rig.delivered().iter().map(|_| rig.now.0 - start.0));
    }
    waits
}

#[test]
fn a_failing_message_waits_longer_each_time_and_is_parked_at_the_limit() {
    let mut rig = Rig::new(Settings { delivery_limit: Some(3), ..retrying(Backoff::Linear) });
    rig.subscribe(1, 1);
    rig.publish(&[plain(0)]);
    rig.delivered();
    for (number, expected) in [(0, 100), (1, 200), (2, 300)] {
        rig.settle(1, number..number + 1, Verdict::Fail);
        assert_eq!(waits(&mut rig, 1), [expected]);
    }
    rig.settle(1, 3..4, Verdict::Fail);
    assert_eq!(rig.dead(), [(0, Reason::DeliveryLimit)]);
}

#[test]
fn exponential_waits_double_and_spread_within_their_bounds() {
    let mut rig = Rig::new(retrying(Backoff::Exponential));
    rig.subscribe(1, 0);
    rig.publish(&drafts(0..64));
    rig.delivered();
    for (shortest, longest) in [(100, 200), (200, 400), (400, 800), (500, 1000), (500, 1000)] {
        rig.settle(1, 0..u64::MAX, Verdict::Fail);
        let waits = waits(&mut rig, 64);
        assert!(
            shortest <= waits[0] && waits[63] <= longest && waits[63] - waits[0] > shortest / 2,
            "{waits:?}"
        );
    }
}

#[test]
fn a_short_ttl_behind_a_long_one_expires_on_time() {
    let mut rig = Rig::new(dead_lettering());
    rig.publish(&[plain(0), Draft { ttl: Some(500), ..plain(1) }, Draft { ttl: Some(50), ..plain(2) }]);
    rig.wait(1000);
    let deaths = rig.letters().iter().map(|letter| letter.at.0 - 1000).collect::<Vec<_>>();
    assert_eq!((deaths, rig.dead()), (vec![50, 500], vec![(2, Reason::Expired), (1, Reason::Expired)]));
}

#[test]
fn deadlines_that_come_in_order_need_no_timetable() {
    let mut rig = Rig::new(Settings { message_ttl: Some(ms(1000)), ..Settings::default() });
    for _ in 0..10 {
        rig.publish(&drafts(0..10));
        rig.wait(7);
    }
    assert_eq!((rig.queue.counts().ready, rig.queue.deadlines.len()), (100, 0));
}

#[test]
fn delayed_messages_leave_in_order_of_time_and_none_early_or_late() {
    let mut rig = Rig::new(Settings { delays: true, ..dead_lettering() });
    let delay = |number: u64| 1 + number * 7919 % 3000;
    for first in (0..640).step_by(64) {
        rig.publish(&Vec::from_iter(
            (first..first + 64).map(|number| Draft { delay: Some(delay(number)), ..plain(number) }),
        ));
    }
    rig.move_house();
    assert_eq!((rig.queue.counts().delayed, rig.queue.counts().ready), (640, 0));
    rig.wait(3000);
    let left = Vec::from_iter(
        rig.letters().iter().map(|letter| (delay(number_of(letter.message())), letter.at.0 - 1000)),
    );
    assert!(left.len() == 640 && left.is_sorted());
    assert!(left.iter().all(|(due, at)| (*due..due + 10).contains(at)));
}

#[test]
fn a_release_reads_its_message_alone_until_compaction_has_moved_it() {
    let mut rig = Rig::new(Settings { delays: true, ..dead_lettering() });
    let draft = |number| Draft { delay: Some(1000 * (number + 1)), padding: 1000, ..plain(number) };
    rig.publish(&Vec::from_iter((0..64).map(draft)));
    for (number, reads) in [(0, 0), (1, 1)] {
        let before = rig.store.reads();
        rig.wait(1000);
        assert_eq!((rig.dead(), rig.store.reads() - before), (vec![(number, Reason::Delayed)], reads));
        rig.apply(Command::Forwarded { below: number + 1 });
        let segment = rig.store.seal();
        rig.queue.evacuate(&mut rig.store, &[segment]).unwrap();
    }
}

#[test]
fn keys_whose_hashes_share_32_bits_do_not_hold_each_other_up() {
    let mut first_with = std::collections::BTreeMap::new();
    let keys = (0u32..).find_map(|key| {
        Some([first_with.insert(crate::message::stable_hash(&key.to_le_bytes()) as u32, key)?, key])
    });
    let (mut rig, mut builder) = (Rig::new(keyed()), BatchBuilder::default());
    for key in keys.unwrap() {
        let headers = FieldTable::from_iter([("key", &key.to_le_bytes()[..])]).to_bytes();
        let properties = Properties { headers: TableRef::parse(&headers).ok(), ..Properties::default() };
        builder.push(&Message { properties: &properties.to_bytes(), body: &[0; 8], ..Message::default() });
    }
    rig.enqueue(&builder.finish().unwrap(), None);
    rig.subscribe(1, 0);
    assert_eq!(rig.delivered().len(), 2);
}

#[test]
fn ids_that_find_no_room_in_memory_still_count() {
    let deduplication = Some(Deduplication { window: ms(100), max_ids: 1000 });
    let mut rig = Rig::new(Settings { deduplication, ..Settings::default() });
    let with_ids = |ids: Range<u8>| Vec::from_iter(ids.map(|id| Draft { id: Some(id), ..plain(0) }));
    rig.publish(&with_ids(0..40));
    assert!(rig.queue.id_bytes() >= 40 * 12);
    rig.queue.fit_ids(&mut rig.store, 100).unwrap();
    rig.publish(&with_ids(0..60));
    assert_eq!((rig.queue.counts().ready, rig.queue.id_bytes()), (60, 0));
    rig.queue.fit_ids(&mut rig.store, 1 << 20).unwrap();
    rig.publish(&with_ids(50..70));
    assert!(rig.queue.counts().ready == 70 && rig.queue.id_bytes() > 0);
}

#[test]
fn a_hot_key_holds_up_no_other_however_long_its_backlog() {
    let mut rig = Rig::new(keyed());
    let hot = batch_of(&[Draft { key: Some(1), ..plain(0) }; 64]);
    (0..300).for_each(|_| drop(rig.enqueue(&hot, None)));
    rig.publish(&[Draft { key: Some(2), ..plain(1) }]);
    rig.subscribe(1, 0);
    rig.wait(0);
    assert_eq!(rig.delivered(), [0, 1]);
}

#[test]
fn dead_letters_are_never_taken_for_duplicates() {
    let deduplication = Some(Deduplication { window: ms(100), max_ids: 1 });
    let mut rig = Rig::new(Settings { deduplication, ..Settings::default() });
    let message = Draft { id: Some(1), ..plain(0) };
    assert_eq!(
        rig.publish(&[message, message, Draft { id: Some(2), ..message }]),
        Reply::Rejected(Picks(0b100))
    );
    let origin = Origin { source: QueueId(1), incarnation: 0, floor: 0, numbers: vec![0], after: None };
    rig.enqueue(&batch_of(&[message]), Some(origin));
    assert_eq!(rig.queue.counts().ready, 2);
}

#[test]
fn an_earlier_expiry_of_the_queue_would_discard_all_unless_someone_consumes() {
    let expiring = |after| Settings { expires: Some(ms(after)), ..Settings::default() };
    let mut rig = Rig::new(expiring(100));
    rig.publish(&drafts(0..3));
    let cost = |rig: &mut Rig, after| rig.apply(Command::WouldDiscard(Box::new(expiring(after))));
    assert_eq!([100, 99].map(|after| cost(&mut rig, after)), [Reply::Count(0), Reply::Count(3)]);
    rig.subscribe(1, 1);
    assert_eq!(cost(&mut rig, 99), Reply::Count(0));
}

#[test]
fn a_ticket_from_before_a_restart_selects_no_later_message() {
    let [mut before, mut after] = [1 << 40, 1 << 50].map(|random| {
        let mut rig = Rig::new(Settings::default());
        rig.queue.skip_numbers(random);
        rig.publish(&[plain(0)]);
        rig
    });
    assert_eq!(after.apply(Command::Remove(vec![before.browse()[0].1])), Reply::Count(0));
}
