use super::*;
use leveret_amqp::FieldValue;

fn origin(numbers: Range<u64>, after: Option<u64>) -> Option<Origin> {
    Some(Origin { source: QueueId(1), incarnation: 0, floor: 0, numbers: numbers.collect(), after })
}

fn letter(batch: &Batch, reason: Reason) -> Letter {
    Letter { number: 0, reason, at: Timestamp(7000), encoded: batch.bytes().slice(batch.span(0)) }
}

fn obituary(batch: &Batch, queue: &str, reason: Reason) -> Obituary {
    Obituary::write(&letter(batch, reason), queue, dead_lettering().dead_letter.as_ref()).unwrap()
}

fn republished(obituary: &Obituary, dead_lettered: bool) -> Batch {
    let mut builder = BatchBuilder::default();
    builder.push(&Message {
        exchange: b"dead",
        properties: &obituary.properties,
        dead_lettered,
        ..Message::default()
    });
    builder.finish().unwrap()
}

/// The last obituary of a message that dies in each of these queues in turn.
fn after_deaths(deaths: &[(&str, Reason)]) -> Obituary {
    let first = obituary(&batch_of(&[Draft { ttl: Some(1), ..plain(0) }]), deaths[0].0, deaths[0].1);
    deaths[1..]
        .iter()
        .fold(first, |last, (queue, reason)| obituary(&republished(&last, true), queue, *reason))
}

fn headers(obituary: &Obituary) -> FieldTable {
    Properties::parse(&obituary.properties).unwrap().headers.unwrap().into()
}

fn deaths(obituary: &Obituary) -> Vec<FieldTable> {
    let Some(FieldValue::Array(deaths)) = headers(obituary).remove(b"x-death") else { panic!("no history") };
    deaths
        .into_iter()
        .filter_map(|death| if let FieldValue::Table(death) = death { Some(death) } else { None })
        .collect()
}

#[test]
fn a_dead_letter_loses_its_expiration_and_gains_its_history() {
    let last = after_deaths(&[
        ("wait", Reason::Expired),
        ("work", Reason::Rejected),
        ("wait", Reason::Expired),
        ("full", Reason::MaxLength),
    ]);
    assert_eq!(Properties::parse(&last.properties).unwrap().expiration, None);
    for (name, value) in
        [("x-first-death-queue", "wait"), ("x-first-death-exchange", "x"), ("x-last-death-reason", "maxlen")]
    {
        assert_eq!(headers(&last).get(name.as_bytes()), Some(&value.into()));
    }
    let deaths = deaths(&last);
    let summary = Vec::from_iter(
        deaths.iter().map(|death| [&b"queue"[..], b"count"].map(|name| death.get(name).unwrap().clone())),
    );
    assert_eq!(summary, [["full".into(), 1.into()], ["wait".into(), 2.into()], ["work".into(), 1.into()]]);
    assert_eq!(deaths[1].get(b"original-expiration"), Some(&"1".into()));
}

#[test]
fn a_retry_loop_is_no_cycle() {
    let round = [("work", Reason::Rejected), ("wait", Reason::Expired)];
    assert!(!after_deaths(&round.repeat(3)).would_cycle("work"));
    assert!(!after_deaths(&round.repeat(3)[..5]).would_cycle("wait"));
}

#[test]
fn a_loop_with_no_rejection_is_a_cycle_for_those_destinations_alone() {
    let last = after_deaths(&[("a", Reason::MaxLength), ("b", Reason::Expired)]);
    assert_eq!(["a", "b", "c"].map(|queue| last.would_cycle(queue)), [true, true, false]);
}

#[test]
fn a_clients_publish_starts_a_new_history() {
    let again = obituary(&republished(&after_deaths(&[("a", Reason::Expired)]), false), "b", Reason::Expired);
    assert_eq!((again.would_cycle("a"), deaths(&again).len()), (false, 1));
}

#[test]
fn dead_letters_leave_oldest_first_and_stay_under_their_numbers_until_forwarded() {
    let mut rig = Rig::new(Settings { max_length: Some(1), ..dead_lettering() });
    rig.publish(&drafts(0..4));
    rig.apply(Command::Forwarded { below: 1 });
    rig.restart(true);
    rig.move_house();
    assert_eq!(rig.dead(), [(1, Reason::MaxLength), (2, Reason::MaxLength)]);
    assert_eq!(Vec::from_iter(rig.letters().iter().map(|letter| letter.number)), [1, 2]);
}

#[test]
fn a_target_stores_each_dead_letter_once_and_in_order() {
    for stream in [None, Some(Retention::default())] {
        let mut rig = Rig::new(Settings { stream, ..Settings::default() });
        let mut send = |numbers: Range<u64>, after| {
            rig.enqueue(&batch_of(&drafts(numbers.clone())), origin(numbers, after))
        };
        assert_eq!([send(0..2, None), send(0..2, None), send(1..4, Some(0))], [const { Reply::Done }; 3]);
        assert_eq!(send(6..7, Some(5)), Reply::Rejected(Picks(1)));
        assert!(rig.browse().into_iter().map(|(number, _)| number).eq(0..4));
    }
}

#[test]
fn after_a_change_of_routes_a_target_stores_just_the_letters_that_it_lacks() {
    for stream in [None, Some(Retention::default())] {
        let mut rig = Rig::new(Settings { stream, ..Settings::default() });
        for (floor, numbers) in
            [(0, vec![1, 3]), (0, vec![0, 1, 2, 3, 4]), (6, vec![7]), (0, vec![4, 5, 6, 7])]
        {
            let batch = batch_of(&Vec::from_iter(numbers.iter().copied().map(plain)));
            rig.enqueue(&batch, origin(0..0, None).map(|origin| Origin { floor, numbers, ..origin }));
        }
        assert_eq!(Vec::from_iter(rig.browse().iter().map(|(number, _)| *number)), [1, 3, 0, 2, 4, 7, 6]);
    }
}

#[test]
fn a_full_target_rejects_dead_letters_from_the_first_that_does_not_fit() {
    for overflow in [Overflow::RejectPublish, Overflow::RejectPublishDlx] {
        let mut rig = Rig::new(Settings { max_length_bytes: Some(20), overflow, ..Settings::default() });
        let batch = batch_of(&[plain(0), Draft { padding: 9, ..plain(1) }, plain(2)]);
        assert_eq!(rig.enqueue(&batch, origin(0..3, None)), Reply::Rejected(Picks(0b110)));
    }
}

#[test]
fn waiting_dead_letters_count_against_a_deletion_if_empty_and_the_removal_of_their_exchange() {
    let mut rig = Rig::new(Settings { max_length: Some(0), ..dead_lettering() });
    rig.publish(&drafts(0..3));
    assert_eq!(rig.apply(Command::WouldDiscard(Box::new(dead_lettering()))), Reply::Count(0));
    assert_eq!(rig.apply(Command::WouldDiscard(Box::default())), Reply::Count(3));
    let if_empty = Command::Close(Condition { no_ready: true, ..Condition::default() });
    assert!(matches!(rig.apply(if_empty), Reply::Refused(Refusal::NotEmpty(_))));
}

#[test]
fn stuck_dead_letters_block_no_delivery_and_past_the_bound_refuse_publishes() {
    let mut rig = Rig::new(Settings { max_length: Some(1), ..dead_lettering() });
    let batch = batch_of(&drafts(0..64));
    (0..=MAX_STUCK_DEAD_LETTERS / 64 + 1).for_each(|_| assert_eq!(rig.enqueue(&batch, None), Reply::Done));
    rig.wait(6000);
    assert_eq!(rig.publish(&[plain(0)]), Reply::Rejected(Picks(1)));
    rig.subscribe(1, 0);
    assert_eq!(rig.delivered(), [63]);
    assert_eq!(rig.enqueue(&batch_of(&[plain(0)]), origin(0..1, None)), Reply::Done);
    rig.apply(Command::Forwarded { below: 1 });
    assert_eq!(rig.publish(&[plain(0)]), Reply::Done);
}

#[test]
fn a_requeue_keeps_the_original_deadline_and_position() {
    let mut rig = Rig::new(Settings { message_ttl: Some(ms(100)), ..dead_lettering() });
    rig.publish(&[plain(0)]);
    rig.apply(Command::Get { consumer: consumer(1), number: 0 });
    rig.wait(60);
    rig.publish(&[plain(1)]);
    rig.settle(1, 0..1, Verdict::Requeue);
    assert_eq!(rig.browse()[0].0, 0);
    rig.wait(40);
    assert_eq!(rig.dead(), [(0, Reason::Expired)]);
}

#[test]
fn a_ttl_of_zero_still_reaches_a_ready_consumer() {
    let mut rig = Rig::new(Settings { message_ttl: Some(ms(0)), ..dead_lettering() });
    rig.subscribe(1, 1);
    rig.publish(&drafts(0..2));
    assert_eq!((rig.delivered(), rig.dead()), (vec![0], vec![(1, Reason::Expired)]));
}

#[test]
fn a_redriven_message_goes_where_it_died_under_its_old_key_whatever_a_client_claims() {
    let last = after_deaths(&[("work", Reason::Rejected)]);
    for (is_genuine, queue, exchange) in [(true, "work", "x"), (false, "parked", "dead")] {
        let batch = republished(&last, is_genuine);
        let letter = letter(&batch, Reason::Redriven);
        let redriven = Obituary::write(&letter, "parked", None).unwrap();
        assert_eq!(
            (redriven.addressee.as_deref(), redriven.message(&letter).exchange),
            (Some(queue.as_bytes()), exchange.as_bytes())
        );
    }
}

#[test]
fn a_delayed_message_keeps_its_ttl_and_gains_no_history() {
    let batch = batch_of(&[Draft { delay: Some(5), ttl: Some(1), key: Some(7), ..plain(0) }]);
    let released = obituary(&batch, "q", Reason::Delayed);
    let mut expected = FieldTable::from(batch.get(0).parsed().headers.unwrap());
    expected.insert("x-delay", -5);
    assert_eq!(headers(&released), expected);
    let letter = letter(&batch, Reason::Delayed);
    assert_eq!(
        (released.message(&letter).ttl, released.message(&letter).dead_lettered),
        (Some(ms(1)), false)
    );
}
