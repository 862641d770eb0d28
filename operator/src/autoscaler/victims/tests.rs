use super::*;

const ORDINAL: Order = Order::Ordinal { start: 0 };

/// Pods `w-0` to `w-2`, whose addresses are their ordinals.
fn workers() -> Vec<Worker> {
    (0..3)
        .map(|n| Worker { name: format!("w-{n}"), addresses: vec![n.to_string()], ..Worker::default() })
        .collect()
}

/// Consumer N is pod N's, with these jobs. The ids in `paused` are paused.
fn consumers(jobs: [u64; 3], paused: &str) -> Vec<Consumer> {
    let consumer = |(n, unacked): (u8, u64)| {
        let id = n.to_string();
        Consumer { paused: paused.contains(&id), peer_host: id.clone(), id, unacked, ..Consumer::default() }
    };
    (0..).zip(jobs).map(consumer).collect()
}

fn behind_nat(mut consumers: Vec<Consumer>) -> Vec<Consumer> {
    consumers.iter_mut().for_each(|consumer| consumer.peer_host = "127.0.0.6".into());
    consumers
}

/// The pods that may go now, and the ids to pause.
fn outcome(workers: &[Worker], consumers: &[Consumer], order: Order, keep: usize) -> (String, String) {
    let choice = choose(&Scene { workers, consumers, order, has_hidden_work: false }, keep);
    (choice.victims[..choice.drained].join(" "), choice.pause.concat())
}

fn is(going: &str, paused: &str) -> (String, String) {
    (going.to_owned(), paused.to_owned())
}

#[test]
fn an_idle_pod_is_chosen_first_and_goes_only_once_its_pause_has_taken_hold() {
    assert_eq!(outcome(&workers(), &consumers([1, 0, 1], ""), Order::Cost, 2), is("", "1"));
    assert_eq!(outcome(&workers(), &consumers([1, 0, 1], "1"), Order::Cost, 2), is("w-1", "1"));
}

#[test]
fn a_long_job_holds_back_only_its_own_pod_and_is_spared_when_another_falls_idle() {
    assert_eq!(outcome(&workers(), &consumers([1, 0, 1], "12"), Order::Cost, 1), is("w-1", "12"));
    assert_eq!(outcome(&workers(), &consumers([0, 1, 1], "2"), Order::Cost, 2), is("", "0"));
}

#[test]
fn an_unready_pod_is_drained_first_because_it_goes_first_whatever_its_cost() {
    let mut workers = workers();
    workers[2].stage = Stage::Unready;
    assert_eq!(outcome(&workers, &consumers([0, 0, 1], "02"), Order::Cost, 1), is("", "02"));
}

#[test]
fn a_stateful_set_drains_its_highest_ordinal_however_busy() {
    assert_eq!(outcome(&workers(), &consumers([0, 0, 1], "12"), ORDINAL, 1), is("", "12"));
    assert_eq!(outcome(&workers(), &consumers([1, 1, 0], "12"), ORDINAL, 1), is("w-2", "12"));
}

/// The lowest count that may be written on the way to `keep`.
fn floor(workers: &[Worker], consumers: &[Consumer], order: Order, keep: usize) -> Option<i32> {
    let choice = choose(&Scene { workers, consumers, order, has_hidden_work: false }, keep);
    let living = workers.iter().filter(|worker| worker.stage != Stage::Stopping).count();
    order.floor(&choice.victims[choice.drained..], (living - choice.drained) as i32)
}

#[test]
fn a_stateful_set_keeps_its_busy_last_pod_although_a_lower_one_is_stopping_or_missing() {
    let (mut workers, busy) = (workers(), consumers([0, 0, 1], "2"));
    workers[0].stage = Stage::Stopping;
    assert_eq!(floor(&workers, &busy, ORDINAL, 2), Some(3));
    assert_eq!(floor(&workers[1..], &busy[1..], ORDINAL, 2), Some(3));
    assert_eq!(outcome(&workers, &consumers([0, 0, 0], "2"), ORDINAL, 2), is("w-2", "02"));
    assert_eq!(floor(&workers, &consumers([0, 1, 0], "12"), ORDINAL, 1), Some(2));
}

#[test]
fn a_stateful_set_counts_from_its_first_ordinal() {
    let (order, consumers) = (Order::Ordinal { start: 1 }, consumers([0, 0, 1], ""));
    assert_eq!(outcome(&workers()[1..], &consumers[1..], order, 1), is("", "2"));
    assert_eq!(floor(&workers()[1..], &consumers[1..], order, 1), Some(2));
}

#[test]
fn where_any_pod_may_go_the_count_stays_until_every_victim_is_drained() {
    assert_eq!(floor(&workers(), &consumers([0, 0, 1], "012"), Order::Cost, 0), Some(1));
    assert_eq!(floor(&workers(), &consumers([0, 0, 1], "012"), Order::Unknown, 0), None);
    assert_eq!(floor(&workers(), &consumers([0, 0, 0], "012"), Order::Unknown, 0), Some(0));
}

#[test]
fn when_kubernetes_takes_another_pod_the_chosen_one_resumes() {
    let mut workers = workers();
    workers[0].stage = Stage::Stopping;
    assert_eq!(outcome(&workers, &consumers([0, 0, 0], "1"), Order::Cost, 2), is("", "0"));
}

#[test]
fn behind_a_mesh_the_connections_name_tells_the_pod() {
    let mut consumers = behind_nat(consumers([1, 0, 1], "1"));
    for (consumer, name) in consumers.iter_mut().zip(["w-0", "celery@w-1", "billing (w-2)"]) {
        consumer.connection_name = Some(name.to_owned());
    }
    assert_eq!(outcome(&workers(), &consumers, Order::Cost, 2), is("w-1", "1"));
}

#[test]
fn where_the_pod_is_unknown_nothing_goes_or_is_paused_until_no_one_has_a_job() {
    for (hide, order) in [(behind_nat as fn(_) -> _, Order::Cost), (|known| known, Order::Unknown)] {
        assert_eq!(outcome(&workers(), &hide(consumers([0, 0, 1], "")), order, 2), is("", ""));
        assert_eq!(outcome(&workers(), &hide(consumers([0, 0, 0], "")), order, 2), is("", "012"));
        assert_eq!(outcome(&workers(), &hide(consumers([0, 0, 0], "012")), order, 2), is("w-0", "012"));
    }
}

#[test]
fn strangers_keep_working_while_the_shrink_waits_for_something_else() {
    let mut consumers = behind_nat(consumers([0, 0, 1], ""));
    consumers[2].connection_name = Some("w-2".into());
    assert_eq!(outcome(&workers(), &consumers, ORDINAL, 1), is("", "2"));
    let hidden = Scene {
        workers: &workers(),
        consumers: &consumers[..2],
        order: Order::Unknown,
        has_hidden_work: true,
    };
    assert_eq!(choose(&hidden, 1).pause, [""; 0]);
}

#[test]
fn a_pod_without_a_consumer_stays_while_it_may_be_about_to_subscribe_or_to_hold_a_hidden_job() {
    let mut workers = workers();
    let drained = |workers: &[Worker], has_hidden_work| {
        choose(&Scene { workers, consumers: &[], order: ORDINAL, has_hidden_work }, 2).drained
    };
    assert_eq!([drained(&workers, false), drained(&workers, true)], [1, 0]);
    workers[2].is_fresh = true;
    assert_eq!(drained(&workers, false), 0);
}
