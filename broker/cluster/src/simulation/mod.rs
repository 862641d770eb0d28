//! Runs real nodes on simulated disks, links and clocks, in one thread and in paused time, so that a
//! seed decides everything. `faults` attack the `world` while `clients` use it, and after healing the
//! `checks` compare what is there with the `ledger`.
//!
//! `SIMULATION_SEEDS=17..18` replays a run, and prints its faults.

mod admin;
mod checks;
mod clients;
mod faults;
mod ledger;
mod network;
mod patterns;
mod streams;
mod world;

use std::cell::Cell;
use std::ops::Range;
use std::panic::catch_unwind;
use std::time::Duration;

use tokio::time::timeout;

use world::World;

const USUAL_SEEDS: u64 = 200;

/// Looks at a replica from inside its task.
pub type Probe = Box<dyn FnOnce(&mut crate::machine::State, &mut crate::store::Store) + Send>;

/// A fault in the broker itself, which the checks must find.
#[derive(Clone, Copy, PartialEq)]
enum Sabotage {
    NoFsync,
    NoResendCheck,
}

thread_local! {
    static SABOTAGE: Cell<Option<Sabotage>> = const { Cell::new(None) };
}

pub fn skips_resend_check() -> bool {
    SABOTAGE.get() == Some(Sabotage::NoResendCheck)
}

/// Returns a fingerprint of all that the clients saw, or the first thing that went wrong.
fn run(seed: u64, sabotage: Option<Sabotage>) -> Result<u64, String> {
    SABOTAGE.set(sabotage);
    let story = async {
        let mut world = World::start(seed).await;
        if sabotage == Some(Sabotage::NoFsync) {
            world.machines.iter().for_each(|machine| machine.disk.ignore_syncs());
        }
        match sabotage {
            Some(Sabotage::NoResendCheck) => faults::provoke_resends(&mut world).await,
            _ => faults::attack(&mut world).await,
        }
        checks::heal_and_check(&mut world).await;
        world.end().await
    };
    let runtime = runtime();
    let limited = async { timeout(Duration::from_secs(1000), story).await.expect("the run ends") };
    catch_unwind(std::panic::AssertUnwindSafe(|| runtime.block_on(limited))).map_err(|panic| {
        panic
            .downcast_ref::<String>()
            .cloned()
            .or(panic.downcast_ref::<&str>().map(ToString::to_string))
            .unwrap_or_default()
    })
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

fn seeds() -> Option<Range<u64>> {
    let range = std::env::var("SIMULATION_SEEDS").ok()?;
    let (start, end) = range.split_once("..").expect("SIMULATION_SEEDS is START..END");
    Some(start.parse().unwrap()..end.parse().unwrap())
}

fn check_every_other_seed(parity: u64) {
    let seeds = seeds().unwrap_or(0..USUAL_SEEDS).filter(|seed| seed % 2 == parity);
    let failures: Vec<_> =
        seeds.filter_map(|seed| Some(format!("seed {seed}: {}", run(seed, None).err()?))).collect();
    assert!(failures.is_empty(), "{} runs failed:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn no_fault_loses_invents_or_reorders_a_message_on_even_seeds() {
    check_every_other_seed(0);
}

#[test]
fn no_fault_loses_invents_or_reorders_a_message_on_odd_seeds() {
    check_every_other_seed(1);
}

#[test]
fn a_replica_that_is_promoted_during_its_copy_is_still_filled() {
    run(18_111, None).unwrap();
}

#[test]
fn a_seed_replays_its_run() {
    assert_eq!(run(7, None).unwrap(), run(7, None).unwrap());
    assert_ne!(run(7, None), run(8, None));
}

#[track_caller]
fn assert_caught(sabotage: Sabotage, finding: &str) {
    // Without fsync most runs end sooner, on a log that will not open.
    let is_caught = |seed| run(seed, Some(sabotage)).is_err_and(|failure| failure.contains(finding));
    assert!((0..2000).any(is_caught));
}

#[test]
fn a_removed_fsync_is_caught() {
    assert_caught(Sabotage::NoFsync, "confirmed and never delivered");
}

#[test]
fn a_removed_resend_check_is_caught() {
    assert_caught(Sabotage::NoResendCheck, "stored twice");
}

#[test]
fn the_others_go_on_when_the_disk_of_the_registrys_leader_hangs() {
    runtime().block_on(async {
        let mut seed = 0;
        let mut world = World::start(seed).await;
        while world.machines.len() != 3 {
            world.end().await;
            seed += 1;
            world = World::start(seed).await;
        }
        let leader = world.nodes()[0].registry_status().unwrap().leader;
        let index = world.machines.iter().position(|machine| machine.id == Some(leader)).unwrap();
        world.machines[index].sync_ms.store(1 << 40, std::sync::atomic::Ordering::Relaxed);
        tokio::time::sleep(Duration::from_secs(7)).await;
        let (other, before) = (world.nodes()[(index + 1) % 3].clone(), world.ledger.book().confirmed.len());
        assert!(other.is_ready() && !world.nodes()[index].is_ready());
        assert!(clients::declare_or_delete(other, "later".to_owned(), true).await);
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert!(world.ledger.book().confirmed.len() > before);
    });
}
