//! The end of each run: mend everything, wait for the cluster to settle, and look at what is left.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::FutureExt;
use leveret_log::{GroupId, Log, SimDisk};
use leveret_queue::{Command, Context, Progress, Queue, Reply, Ticket};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::clients::{self, CLASSIC, QUEUES};
use super::ledger::Phase;
use super::patterns::{LONG_TTL, MIXED};
use super::streams::STREAM;
use super::world::{SEGMENT_BYTES, World};
use super::{admin, faults};
use crate::group::Input;
use crate::machine::{Machine, State};
use crate::store::{Store, encode};

const PATIENCE: Duration = Duration::from_secs(90);
/// The segment being written, one that holds the last snapshots, and two that are not worth emptying.
const IDLE_SEGMENTS: u64 = 4;
/// Beside segments this small, the leases of six nodes count as a load, for which the log keeps free files.
const SPARE_SEGMENTS: u64 = 9;

pub async fn heal_and_check(world: &mut World) {
    world.say(|| "healing".to_owned());
    world.network.0.lock().cuts.clear();
    world.network.0.lock().longest_delay_ms = 1;
    for machine in &world.machines {
        machine.sync_ms.store(20, Relaxed);
        machine.disk.heal();
    }
    world.ledger.book().phase = Phase::Resting;
    await_calm(world, async |world| unrest(world).or(differing_replica(world).await)).await;
    await_calm(world, async |world| unexpired(world).await.or(unconverted(world))).await;

    world.say(|| "draining".to_owned());
    world.ledger.book().phase = Phase::Draining;
    await_calm(world, async |world| unrest(world).or(undrained(world))).await;
    check_nothing_is_owed(world);
    world.ledger.book().lost.insert(STREAM);
    assert!(clients::declare_or_delete(world.nodes()[0].clone(), STREAM.to_owned(), false).await);
    world.say(|| "waiting for the disks to shrink".to_owned());

    world.machines.iter().for_each(|machine| machine.sync_ms.store(400, Relaxed));
    await_calm(world, async |world| {
        let used = world.machines.iter().map(|machine| machine.disk.used_bytes()).max()?;
        let spares = if world.machines.len() > 5 { SPARE_SEGMENTS } else { 0 };
        (used > (IDLE_SEGMENTS + spares) * u64::from(SEGMENT_BYTES))
            .then(|| format!("a disk still holds {used} bytes"))
    })
    .await;
}

fn check_nothing_is_owed(world: &World) {
    let book = world.ledger.book();
    let is_owed = |id: &&_| !book.may_be_gone(**id) && !book.lost.contains(book.sent[*id].0);
    if let Some(id) = book.confirmed.iter().find(is_owed) {
        panic!("{id:?} in {} was confirmed and never delivered, or left without an ack", book.sent[id].0);
    }
}

/// Until there has been no objection twice in a row.
async fn await_calm(world: &mut World, objection: impl AsyncFn(&World) -> Option<String>) {
    let (deadline, mut was_calm) = (Instant::now() + PATIENCE, false);
    loop {
        faults::tidy(world).await;
        (0..world.machines.len()).for_each(|index| world.boot(index));
        if Instant::now() + PATIENCE / 2 > deadline {
            delete_doomed_queues(world);
        }
        sleep(Duration::from_millis(300)).await;
        if let Some(finding) = world.ledger.book().findings.first() {
            panic!("{finding}");
        }
        match objection(world).await {
            None if was_calm => return,
            Some(objection) if Instant::now() > deadline => {
                for index in 0..world.machines.len() {
                    world.kill(index, false).await;
                }
                panic!("the cluster did not settle: {objection}");
            }
            objection => was_calm = objection.is_none(),
        }
    }
}

/// Some queues never have a leader again, and keep a node from retiring until an administrator deletes them: a
/// classic queue whose disk is gone, and one that was declared on two nodes, one of them wiped and not yet replaced.
fn delete_doomed_queues(world: &World) {
    for node in world.nodes().into_iter().filter(|_| world.ledger.book().wiped_at.is_some()) {
        let view = node.view();
        let is_doomed = |name: &str| name.starts_with("extra-") || world.ledger.book().lost.contains(name);
        let is_leaderless = |id| view.queue(id).is_some_and(|handle| handle.status().is_none());
        for queue in view.topology.queues().filter(|it| is_doomed(&it.name) && is_leaderless(it.id)) {
            node.spawn(clients::declare_or_delete(node.clone(), queue.name.to_string(), false).map(drop));
        }
    }
}

fn kept_queues(world: &World) -> Vec<&'static str> {
    QUEUES.into_iter().filter(|queue| !world.ledger.book().lost.contains(queue)).collect()
}

/// What keeps the cluster from being whole: every node ready, and every replica in place and voting.
pub fn unrest(world: &World) -> Option<String> {
    let nodes = world.nodes();
    if nodes.len() < world.machines.len() {
        return Some("a node is down".to_owned());
    }
    nodes.iter().find_map(|node| {
        let (name, members, view) = (&node.profile.name, node.members(), node.view());
        let is_whole =
            members.len() == nodes.len() && members.iter().all(|it| it.voter && it.reachable && !it.retiring);
        let registry = node
            .registry_status()
            .filter(|status| status.replicas.iter().filter(|it| it.is_current()).count() == nodes.len());
        let (book, active) = (world.ledger.book(), members.iter().filter(|it| !it.retiring).count());
        let misplaced =
            view.topology.queues().filter(|queue| !book.lost.contains(&*queue.name)).find_map(|queue| {
                let size = if queue.kind.is_replicated() { active.min(3) } else { 1 };
                let status = view.queue(queue.id)?.status();
                let is_placed = status.as_ref().is_some_and(|status| {
                    let is_due = |replica: &crate::ReplicaStatus| {
                        replica.is_current() && queue.members.contains(&replica.node)
                    };
                    status.replicas.len() == size && status.replicas.iter().all(is_due)
                });
                (!is_placed).then(|| {
                    format!("{name} sees {} as {status:?}, and wants {:?}", queue.name, queue.members)
                })
            });
        let is_in_place = node.is_ready()
            && is_whole
            && registry.is_some_and(|status| status.replicas.len() == nodes.len());
        let absent = || {
            format!("{name} is ready: {}, with {members:?} and {:?}", node.is_ready(), node.registry_status())
        };
        let objections: Vec<_> = (!is_in_place).then(absent).into_iter().chain(misplaced).collect();
        (!objections.is_empty()).then(|| objections.join("; "))
    })
}

fn undrained(world: &World) -> Option<String> {
    let node = &world.nodes()[0];
    kept_queues(world).into_iter().find_map(|queue| {
        let counts = clients::handle(node, queue)?.status().map(|status| status.counts);
        let read = if queue == STREAM { world.ledger.book().readings.known.len() as u64 } else { 0 };
        let is_empty = counts.is_some_and(|counts| {
            counts.ready + counts.unacked + counts.delayed + counts.dead_letters == read
        });
        (!is_empty).then(|| format!("{queue} has {counts:?}"))
    })
}

/// Nobody consumes now, so only its own timer can take the short TTLs from behind the long ones.
async fn unexpired(world: &World) -> Option<String> {
    let queue = clients::handle(&world.nodes()[0], MIXED)?;
    let waiting = timeout(Duration::from_secs(1), admin::browse(&queue)).await.ok().flatten();
    let is_done =
        waiting.is_some_and(|all| all.iter().all(|it| it.batch.get(0).ttl.is_none_or(|ttl| ttl == LONG_TTL)));
    (!is_done).then(|| format!("{MIXED} keeps a message past its time"))
}

fn unconverted(world: &World) -> Option<String> {
    let is_classic = !world.nodes()[0].view().topology.queue("/", CLASSIC)?.kind.is_replicated();
    (is_classic && world.ledger.book().is_converted).then(|| format!("{CLASSIC} was not converted"))
}

async fn differing_replica(world: &World) -> Option<String> {
    for queue in kept_queues(world) {
        let mut contents = Vec::new();
        for handle in world.nodes().iter().filter_map(|node| clients::handle(node, queue)) {
            let (sender, answer) = oneshot::channel();
            handle.push(Input::Probe(Box::new(|state, store| drop(sender.send(content(state, store))))));
            contents.extend(timeout(Duration::from_secs(1), answer).await.ok().and_then(Result::ok));
        }
        if contents.windows(2).any(|pair| pair[0] != pair[1]) {
            return Some(format!("the replicas of {queue} differ"));
        }
    }
    None
}

/// The sessions, the queue's core, and every waiting message as a copy of the queue shows it.
fn content(state: &mut State, store: &mut Store) -> Vec<u8> {
    let (log, ..) =
        Log::open(Arc::new(SimDisk::new(0)), leveret_log::Options { reserve_bytes: 0, ..Default::default() })
            .unwrap();
    let (mut scratch, mut copy) = (Store::new(log.group(GroupId(1))), Machine::default());
    let (frozen, mut progress, mut pieces) =
        (state.machine.freeze(store).unwrap(), Progress::default(), Vec::new());
    while !frozen.export(store, &mut progress, &mut pieces).unwrap() {}
    let mut content = encode(&(&state.sessions, &pieces[0]));
    pieces.into_iter().for_each(|piece| copy.import(&mut scratch, piece).unwrap());
    let copy: &mut Queue = copy.queue().unwrap();
    let (cx, mut next) =
        (&mut Context { store: &mut scratch, now: state.sessions.time }, Some(Ticket::default()));
    while let Some(from) = next
        && let Reply::Page(page) = copy.apply(cx, &Command::Browse { from, limit: 100 }, None).unwrap()
    {
        content.extend(encode(&page));
        next = page.next;
    }
    content
}
