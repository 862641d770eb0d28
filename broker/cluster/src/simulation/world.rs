//! The machines, each with a disk that outlives its node.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use leveret_log::{Log, Recovered, SimDisk, Writer};
use leveret_queue::{NodeId, Timestamp};
use rand::{RngExt, SeedableRng};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::clients;
use super::ledger::Ledger;
use super::network::{Network, Port};
use crate::{Node, Options, Peers, Profile};

pub type Dice = rand::rngs::Xoshiro256PlusPlus;

pub const SEGMENT_BYTES: u32 = 32 << 10;
const START_OF_TIME: u64 = 1_800_000_000_000;

pub struct Machine {
    pub address: String,
    /// Of the node that last ran here.
    pub id: Option<NodeId>,
    pub disk: Arc<SimDisk>,
    pub clock_offset_ms: Arc<AtomicU64>,
    /// The longest that a sync takes.
    pub sync_ms: Arc<AtomicU64>,
    /// It ends on a failed write, which stops the node.
    pub running: Option<(Node, JoinHandle<()>)>,
}

impl Machine {
    fn open_log(&self) -> (Log, Writer, Vec<Recovered>) {
        let options = leveret_log::Options { segment_bytes: SEGMENT_BYTES, reserve_bytes: 0 };
        Log::open(self.disk.clone(), options).expect("the log opens")
    }
}

pub struct World {
    pub dice: Dice,
    pub network: Network,
    pub machines: Vec<Machine>,
    pub ledger: Ledger,
    pub began: Instant,
    addresses_used: usize,
}

impl World {
    pub async fn start(seed: u64) -> Self {
        let mut dice = Dice::seed_from_u64(seed);
        let network = Network::new(Dice::from_rng(&mut dice));
        let (machines, ledger, began) = (Vec::new(), Ledger::default(), Instant::now());
        let mut world = Self { dice, network, machines, ledger, began, addresses_used: 0 };
        for _ in 0..[1, 3, 3, 3, 3, 5][world.dice.random_range(0..6)] {
            world.add_machine();
        }
        (0..world.machines.len()).for_each(|index| world.boot(index));
        for node in world.nodes() {
            node.ready().await;
        }
        clients::declare(&world.nodes()[0], &world.ledger).await;
        world
    }

    pub fn say(&self, what: impl FnOnce() -> String) {
        if super::seeds().is_some_and(|seeds| seeds.count() == 1) {
            println!("{:>7.3} {}", self.began.elapsed().as_secs_f64(), what());
        }
    }

    pub fn nodes(&self) -> Vec<Node> {
        self.machines.iter().filter_map(|machine| Some(machine.running.as_ref()?.0.clone())).collect()
    }

    pub fn add_machine(&mut self) {
        self.addresses_used += 1;
        self.machines.push(Machine {
            address: format!("node-{}", self.addresses_used),
            disk: Arc::new(SimDisk::new(self.dice.random())),
            clock_offset_ms: Arc::new(AtomicU64::new(START_OF_TIME)),
            sync_ms: Arc::new(AtomicU64::new(self.dice.random_range(4..20))),
            id: None,
            running: None,
        });
        self.tell_peers();
    }

    pub fn tell_peers(&self) {
        self.nodes().iter().for_each(|node| node.set_peers(self.peers()));
    }

    fn peers(&self) -> Peers {
        Peers {
            addresses: self.machines.iter().map(|machine| machine.address.clone()).collect(),
            cluster: None,
        }
    }

    pub fn boot(&mut self, index: usize) {
        let (peers, machine) = (self.peers(), &mut self.machines[index]);
        if machine.running.is_some() {
            return;
        }
        let (log, mut writer, found) = machine.open_log();
        let (address, offset, began) = (machine.address.clone(), machine.clock_offset_ms.clone(), self.began);
        let options = Options {
            profile: Profile { name: address.clone(), zone: None, address: address.clone() },
            dialer: Some(Arc::new(Port { network: self.network.clone(), address: address.clone() })),
            peers,
            memory_limit_bytes: [1 << 10, 64 << 10, 1 << 30][self.dice.random_range(0..3)],
            clock: Box::new(move || Timestamp(offset.load(Relaxed) + began.elapsed().as_millis() as u64)),
            seed: self.dice.random(),
        };
        let node = Node::open(log, &mut writer, found, options).expect("the node opens");
        let dice = Dice::from_rng(&mut self.dice);
        let writing = tokio::spawn(write(node.clone(), writer, machine.sync_ms.clone(), dice));
        self.network.0.lock().listening.insert(address, node.clone());
        clients::start(&node, &self.ledger, &mut self.dice);
        (machine.id, machine.running) = (Some(node.id), Some((node, writing)));
    }

    /// Boots a stopped machine as a new node that keeps its classic queues.
    pub fn rejoin(&mut self, index: usize) {
        let (log, mut writer, found) = self.machines[index].open_log();
        crate::rejoin(&log, found, &mut self.dice).expect("it has a cluster");
        writer.flush().expect("the disk is sound");
        self.boot(index);
    }

    /// Ends the process at once. Without `cuts_power`, what it has written stays.
    pub async fn kill(&mut self, index: usize, cuts_power: bool) {
        let machine = &mut self.machines[index];
        let Some((node, writing)) = machine.running.take() else { return };
        self.network.0.lock().listening.remove(&machine.address);
        writing.abort();
        node.halt().await;
        if let Err(Ok(panic)) = writing.await.map_err(|error| error.try_into_panic()) {
            std::panic::resume_unwind(panic);
        }
        if let Some(failure) = futures::FutureExt::now_or_never(node.failure()) {
            // Only a disk that was made to fail or a retirement may stop a node.
            let is_expected =
                failure.to_string().contains("simulated") || matches!(failure, crate::Failure::Retired);
            assert!(is_expected, "{} failed: {failure}", machine.address);
        }
        if cuts_power { machine.disk.crash() } else { machine.disk.heal() }
    }

    pub async fn end(mut self) -> u64 {
        self.say(|| format!("{} messages were confirmed", self.ledger.book().confirmed.len()));
        for index in 0..self.machines.len() {
            self.kill(index, false).await;
        }
        self.ledger.fingerprint()
    }
}

async fn write(node: Node, mut writer: Writer, sync_ms: Arc<AtomicU64>, mut dice: Dice) {
    loop {
        sleep(Duration::from_millis(dice.random_range(1..=sync_ms.load(Relaxed)))).await;
        match writer.flush() {
            Ok(flushed) => node.flushed(flushed),
            Err(_) => return,
        }
    }
}
