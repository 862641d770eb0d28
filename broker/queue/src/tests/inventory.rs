use super::*;

/// Reads it two at a time, and calls `between` after each page.
fn inventory(rig: &mut Rig, mut between: impl FnMut(&mut Rig)) -> Vec<u64> {
    let (mut all, mut next) = (Vec::new(), Some(0));
    while let Some(from) = next.map(Ticket::in_inventory) {
        let Reply::Page(page) = rig.apply(Command::Browse { from, limit: 2 }) else { panic!("no page") };
        all.extend(page.messages.iter().map(|glimpse| number_of(glimpse.batch.get(0))));
        next = page.next.map(Ticket::number);
        between(rig);
    }
    all
}

#[test]
fn the_inventory_has_every_message_that_has_not_ended_in_the_order_of_arrival() {
    let retry = Retry { backoff: Backoff::Linear, min: ms(100), max: ms(100), failed: true, returned: true };
    let mut rig = Rig::new(Settings { retry: Some(retry), max_priority: 5, ..dead_lettering() });
    rig.publish(&drafts(0..4));
    rig.subscribe(1, 4);
    rig.apply(Command::Cancel(consumer(1)));
    for (number, verdict) in [(0, Verdict::Reject), (1, Verdict::Ack), (2, Verdict::Requeue)] {
        rig.settle(1, number..number + 1, verdict);
    }
    rig.publish(&[Draft { transient: true, ..plain(4) }]);
    rig.publish(&[Draft { priority: 5, ..plain(5) }]);
    let Counts { ready, unacked, delayed, dead_letters, .. } = rig.queue.counts();
    assert_eq!([ready, unacked, delayed, dead_letters], [2, 1, 1, 1]);
    assert_eq!(inventory(&mut rig, |_| {}), [0, 2, 3, 4, 5]);
}

#[test]
fn no_message_slips_between_two_pages_by_being_delivered_or_requeued() {
    let mut rig = Rig::new(Settings::default());
    rig.publish(&drafts(0..5));
    rig.publish(&Vec::from_iter((5..9).map(|number| Draft { transient: true, ..plain(number) })));
    let turn_all_over = |rig: &mut Rig| match rig.queue.counts().unacked {
        0 => drop(rig.subscribe(1, 0)),
        _ => drop(rig.apply(Command::Detach { consumer: consumer(1), unsent: u64::MAX })),
    };
    assert_eq!(inventory(&mut rig, turn_all_over), Vec::from_iter(0..9));
    assert_eq!(rig.queue.counts().unacked, 9);
}
