use super::*;

fn receivers(rig: &mut Rig) -> Vec<u64> {
    let mut deliveries = rig.deliveries();
    deliveries.sort();
    deliveries.iter().map(|delivery| delivery.consumer).collect()
}

#[test]
fn consumers_take_turns_within_and_across_batches() {
    let mut rig = Rig::new(Settings::default());
    (1..=3).for_each(|number| drop(rig.subscribe(number, 0)));
    for numbers in [0..4, 4..5, 5..7, 7..9] {
        rig.publish(&drafts(numbers));
    }
    assert_eq!(receivers(&mut rig), [1, 2, 3, 1, 2, 3, 1, 2, 3]);
}

#[test]
fn a_consumer_that_returns_no_credit_gets_no_more_and_stalls_no_other() {
    for stream in [None, Some(Retention::default())] {
        let mut rig = Rig::new(Settings { stream, ..Settings::default() });
        rig.subscribe(1, 0);
        (0..20).for_each(|number| drop(rig.publish(&[Draft { padding: 1 << 20, ..plain(number) }])));
        assert_eq!(rig.delivered(), [0, 1, 2, 3]);
        rig.apply(Command::Credit { consumer: consumer(1), amount: crate::command::cost_of(1 << 20, 0) });
        assert_eq!(rig.delivered(), [4]);
        rig.subscribe(2, 1);
        rig.publish(&[plain(20)]);
        assert_eq!(receivers(&mut rig), [2]);
    }
}

#[test]
fn a_new_leader_repeats_the_deliveries_that_a_node_lacks() {
    let mut rig = Rig::new(Settings::default());
    rig.subscribe(1, 0);
    rig.publish(&drafts(0..5));
    let sent = rig.deliveries();
    rig.move_house();
    rig.queue.resume(NodeId(1), &[(consumer(1), 2)]);
    assert_eq!(rig.deliveries(), sent[2..]);
    rig.queue.resume(NodeId(1), &[(consumer(3), 0)]);
    let mut notices = Vec::new();
    rig.queue.take_notices(&mut rig.store, |_| true, |_, notice| notices.push(notice)).unwrap();
    assert_eq!(notices, [Notice::Lost(consumer(3))]);
}

#[test]
fn a_single_active_consumer_hands_over_when_it_requeues_cancels_or_dies() {
    let mut rig = Rig::new(Settings { single_active_consumer: true, ..Settings::default() });
    [1, 3, 4].into_iter().for_each(|number| drop(rig.subscribe(number, 1)));
    rig.publish(&drafts(0..9));
    assert_eq!(receivers(&mut rig), [1]);
    rig.subscribe_with(2, Subscription { prefetch: 1, priority: 1, ..Subscription::default() });
    assert!(receivers(&mut rig).is_empty());
    rig.settle(1, 0..1, Verdict::Requeue);
    assert_eq!(receivers(&mut rig), [2]);
    rig.apply(Command::Cancel(consumer(2)));
    assert_eq!(receivers(&mut rig), [1]);
    rig.apply(Command::Evict(consumer(5)));
    assert_eq!(receivers(&mut rig), [4]);
}

#[test]
fn redelivered_and_the_delivery_count_survive_a_restart() {
    for crashed in [false, true] {
        let mut rig = Rig::new(Settings::default());
        rig.publish(&drafts(0..2));
        rig.subscribe(1, 1);
        rig.settle(1, 0..1, Verdict::Requeue);
        rig.restart(crashed);
        rig.publish(&[plain(2)]);
        rig.subscribe(2, 0);
        let marks =
            Vec::from_iter(rig.deliveries().iter().map(|delivery| (delivery.attempts, delivery.redelivered)));
        assert_eq!(marks, [(2, true), (0, crashed), (0, false)]);
    }
}

#[test]
fn eviction_takes_only_the_earlier_consumers_of_one_node() {
    let mut rig = Rig::new(Settings::default());
    (1..=4).for_each(|number| drop(rig.subscribe(number, 1)));
    rig.apply(Command::Suspect { node: NodeId(7), suspected: true });
    rig.apply(Command::Evict(consumer(3)));
    let absent = ConsumerId { node: NodeId(7), number: u64::MAX };
    assert_eq!(rig.queue.consumer_nodes(), [(consumer(2), false), (consumer(3), false), (absent, true)]);
}

#[test]
fn an_unused_queue_closes_and_a_use_puts_that_off() {
    let mut rig = Rig::new(Settings { expires: Some(ms(100)), ..Settings::default() });
    rig.wait(99);
    rig.apply(Command::Inspect { is_use: true });
    rig.wait(99);
    assert!(matches!(rig.apply(Command::Inspect { is_use: false }), Reply::Counts(_)));
    rig.wait(1);
    assert_eq!(rig.publish(&[plain(0)]), Reply::Gone);
}

#[test]
fn an_auto_delete_queue_closes_with_its_last_consumer_once_its_dead_letters_have_left() {
    let mut rig = Rig::new(Settings { auto_delete: true, ..dead_lettering() });
    rig.publish(&[plain(0)]);
    rig.subscribe(1, 1);
    rig.settle(1, 0..1, Verdict::Reject);
    rig.apply(Command::Cancel(consumer(1)));
    assert!(!rig.queue.is_closed());
    rig.apply(Command::Forwarded { below: 1 });
    assert!(rig.queue.is_closed());
}

#[test]
fn a_conditional_close_counts_what_is_pending() {
    let mut rig = Rig::new(Settings::default());
    rig.publish(&[plain(0)]);
    rig.apply(Command::Get { consumer: consumer(1), number: 0 });
    let unused = Command::Close(Condition { no_consumers: true, no_ready: true, no_pending: true });
    assert!(matches!(rig.apply(unused.clone()), Reply::Refused(Refusal::NotEmpty(_))));
    rig.settle(1, 0..1, Verdict::Ack);
    assert_eq!(rig.apply(unused), Reply::Counts(Counts::default()));
}

#[test]
fn a_query_changes_nothing_even_when_something_is_due() {
    let mut rig = Rig::new(Settings { message_ttl: Some(ms(1)), ..Settings::default() });
    rig.publish(&drafts(0..10));
    rig.now = Timestamp(5000);
    let before = postcard::to_stdvec(&rig.queue).unwrap();
    let shorter = Settings { max_length: Some(3), ..Settings::default() };
    assert_eq!(rig.apply(Command::WouldDiscard(Box::new(shorter))), Reply::Count(7));
    assert_eq!(rig.browse().len(), 10);
    rig.apply(Command::Inspect { is_use: false });
    assert_eq!(postcard::to_stdvec(&rig.queue).unwrap(), before);
}
