//! What goes wrong, and what an administrator does meanwhile.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use leveret_log::SimDisk;
use rand::RngExt;
use tokio::time::{Instant, sleep, timeout};

use super::clients::{self, CLASSIC};
use super::world::World;
use super::{admin, checks};
use crate::Departure;
use crate::group::Input;

/// For this long a wiped node can pass for alive, and a retirement may leave it as one of two voters.
const UNNOTICED: Duration = Duration::from_secs(2);
const MAX_MACHINES: usize = 6;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    PowerCut,
    PowerCutEverywhere,
    FailWrites,
    Restart,
    Boot,
    Isolate,
    CutOneWay,
    ResetLink,
    Mend,
    Delay,
    SlowDisk,
    JumpClock,
    Wipe,
    Damage,
    Rebirth,
    Join,
    Retire,
    Declare,
    Convert,
}

use Fault::*;

const FAULTS: &[Fault] = &[
    Kill,
    PowerCut,
    PowerCut,
    PowerCutEverywhere,
    FailWrites,
    Restart,
    Boot,
    Boot,
    Boot,
    Boot,
    Boot,
    Isolate,
    CutOneWay,
    ResetLink,
    ResetLink,
    Mend,
    Mend,
    Mend,
    Delay,
    SlowDisk,
    JumpClock,
    Wipe,
    Wipe,
    Damage,
    Damage,
    Rebirth,
    Join,
    Retire,
    Declare,
    Declare,
    Convert,
];

pub async fn attack(world: &mut World) {
    let end = Instant::now() + Duration::from_secs(world.dice.random_range(2..11));
    while Instant::now() < end {
        let longest_ms = [20, 250, 1500][world.dice.random_range(0..3)];
        sleep(Duration::from_millis(world.dice.random_range(0..longest_ms))).await;
        tidy(world).await;
        let (fault, victim) = (
            FAULTS[world.dice.random_range(0..FAULTS.len())],
            world.dice.random_range(0..world.machines.len()),
        );
        world.say(|| format!("{fault:?} {}", world.machines[victim].address));
        inflict(world, fault, victim).await;
    }
}

/// Resets links while commands wait for the disks, so that they are sent again before they are applied.
pub async fn provoke_resends(world: &mut World) {
    world.machines.iter().for_each(|machine| machine.sync_ms.store(700, Relaxed));
    for _ in 0..10 {
        sleep(Duration::from_millis(500)).await;
        inflict(world, ResetLink, 0).await;
    }
}

/// Does what a supervisor would: ends a process whose disk failed, and takes away a retired node.
pub async fn tidy(world: &mut World) {
    for index in (0..world.machines.len()).rev() {
        let machine = &world.machines[index];
        let has_left = machine.id.is_some_and(|id| {
            world.nodes().iter().any(|node| node.departure_of(id) == Some(Departure::Retired))
        });
        if has_left
            || machine
                .running
                .as_ref()
                .is_some_and(|(node, writing)| node.has_failed() || writing.is_finished())
        {
            let cuts_power = world.dice.random();
            world.kill(index, cuts_power).await;
        }
        if has_left {
            world.say(|| format!("{} is gone", world.machines[index].address));
            world.machines.remove(index);
            world.tell_peers();
        }
    }
}

async fn inflict(world: &mut World, fault: Fault, victim: usize) {
    let (address, count) = (world.machines[victim].address.clone(), world.machines.len());
    let node = world.machines[victim].running.as_ref().map(|(node, _)| node.clone());
    let other = world.machines[world.dice.random_range(0..count)].address.clone();
    match (fault, node) {
        (Kill, _) => world.kill(victim, false).await,
        (PowerCut, _) => world.kill(victim, true).await,
        (PowerCutEverywhere, _) => {
            for index in 0..count {
                world.kill(index, true).await;
            }
            (0..count).for_each(|index| world.boot(index));
        }
        (FailWrites, Some(_)) => world.machines[victim].disk.fail_after(world.dice.random_range(0..20)),
        (Restart, Some(node)) => {
            node.hand_over().await;
            let _ = timeout(Duration::from_secs(5), node.stop()).await;
            sleep(Duration::from_millis(20)).await;
            world.kill(victim, false).await;
            world.boot(victim);
        }
        (Boot, _) => (victim..count).for_each(|index| world.boot(index)),
        (Isolate, _) => {
            let others = world.machines.iter().map(|machine| machine.address.clone());
            world
                .network
                .0
                .lock()
                .cuts
                .extend(others.flat_map(|it| [(address.clone(), it.clone()), (it, address.clone())]));
        }
        (CutOneWay, _) => drop(world.network.0.lock().cuts.insert((address, other))),
        (ResetLink, _) => {
            let wires = world.network.0.lock();
            wires
                .connections
                .get(world.dice.random_range(0..=wires.connections.len()))
                .inspect(|it| it.abort());
        }
        (Mend, _) => world.network.0.lock().cuts.clear(),
        (Delay, _) => world.network.0.lock().longest_delay_ms = [1, 10, 150][world.dice.random_range(0..3)],
        (SlowDisk, _) => {
            world.machines[victim].sync_ms.store([5, 50, 700, 9000][world.dice.random_range(0..4)], Relaxed)
        }
        (JumpClock, _) => {
            world.ledger.book().has_clock_jumped = true;
            let offset = &world.machines[victim].clock_offset_ms;
            offset.store(offset.load(Relaxed) - 4000 + world.dice.random_range(0..8000), Relaxed);
        }
        // Raft bears the loss of one disk at a time, of three or more. A retirement may leave two.
        (Wipe | Damage | Rebirth, _) if world.ledger.book().unanswered_retirements > 0 => {}
        (Wipe, Some(node)) if count >= 3 && checks::unrest(world).is_none() => {
            if node.view().topology.queue("/", CLASSIC).is_some_and(|queue| queue.members == [node.id]) {
                world.ledger.book().lost.insert(CLASSIC);
            }
            world.ledger.book().wiped_at = Some(Instant::now());
            world.say(|| "wiped".to_owned());
            world.kill(victim, true).await;
            world.machines[victim].disk = Arc::new(SimDisk::new(world.dice.random()));
            world.boot(victim);
        }
        (Damage, Some(node)) if count >= 3 && checks::unrest(world).is_none() => {
            world.ledger.book().wiped_at = Some(Instant::now());
            // Of two that are damaged at once, one must keep its replica and stop.
            let second = world.nodes().into_iter().find(|node| node.profile.name == other);
            for view in [node].into_iter().chain(second).map(|node| node.view()) {
                for queue in view.topology.queues().filter(|queue| queue.members.len() >= 3) {
                    let (file, holds) = ("simulated".to_owned(), String::new());
                    let damage = leveret_log::Error::Missing { file, holds };
                    view.queue(queue.id).inspect(|handle| handle.push(Input::Fail(Box::new(damage.into()))));
                }
            }
            // Until the leaders have heard of it, the cluster passes for whole.
            sleep(UNNOTICED).await;
        }
        (Rebirth, Some(_)) if count >= 3 && checks::unrest(world).is_none() => {
            world.ledger.book().wiped_at = Some(Instant::now());
            world.kill(victim, true).await;
            world.rejoin(victim);
        }
        (Join, _) if count < MAX_MACHINES => {
            world.add_machine();
            world.boot(count);
        }
        (Retire, _) if world.ledger.book().wiped_at.is_some_and(|at| at.elapsed() < UNNOTICED) => {}
        (Retire, Some(node)) => {
            let ledger = world.ledger.clone();
            ledger.book().unanswered_retirements += 1;
            node.clone().spawn(async move {
                if !matches!(node.retire(&other).await, Err(crate::Error::Unavailable(_))) {
                    ledger.book().unanswered_retirements -= 1;
                }
            });
        }
        (Declare, Some(node)) => {
            let name = format!("extra-{address}-{}", node.next_number());
            let (network, ledger) = (world.network.clone(), world.ledger.clone());
            node.clone().spawn(async move {
                for exists in [true, false] {
                    if !clients::declare_or_delete(node.clone(), name.clone(), exists).await {
                        return;
                    }
                    let nodes: Vec<_> = network.0.lock().listening.values().cloned().collect();
                    if nodes
                        .iter()
                        .any(|node| node.may_route() && clients::handle(node, &name).is_some() != exists)
                    {
                        ledger
                            .book()
                            .findings
                            .push(format!("a node routes without obeying the change of {name}"));
                    }
                }
            });
        }
        (Convert, Some(node)) => drop(node.spawn(admin::convert(node.clone(), world.ledger.clone()))),
        _ => {}
    }
}
