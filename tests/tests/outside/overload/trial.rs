//! A broker with little memory, and a well-behaved client that must be served all along.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use leveret_amqp::method::*;
use leveret_tests::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub const MIB: usize = 1 << 20;
pub const LARGEST: usize = 16 * MIB;
const MEMORY_BYTES: usize = 256 * MIB;
/// Any value asks for the full sizes.
const FULL_SIZE: &str = "LEVERET_TEST_FULL_SIZE";
/// A cgroup with the memory controller. Each broker then runs in a child of it, under the kernel's own cap.
const CGROUP: &str = "LEVERET_TEST_CGROUP";

pub const MANY_CHANNELS: Login = Login { channel_max: 2047, ..Login::GUEST };

/// Each trial wants much of the disk, and thousands of files.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub fn size(quick: usize, full: usize) -> usize {
    if env::var_os(FULL_SIZE).is_some() { full } else { quick }
}

pub struct Trial<'a> {
    pub broker: &'a Broker,
    rounds: &'a AtomicUsize,
}

impl Trial<'_> {
    pub fn wire(&self) -> Wire {
        Wire::open(self.broker.address("amqp"), &MANY_CHANNELS)
    }

    /// Waits until the well-behaved client has done each of its things once more.
    #[track_caller]
    pub fn assert_served(&self) {
        let before = self.rounds.load(Relaxed);
        eventually("the other client to be served", || {
            (self.rounds.load(Relaxed) > before + 1).then_some(())
        });
    }

    /// Declares a queue, and has `count` messages confirmed in it.
    pub fn fill(&self, queue: &str, count: usize, body_bytes: usize) {
        let mut wire = self.wire();
        declare(&mut wire, queue);
        publish_confirmed(&mut wire, queue, count, body_bytes);
    }

    pub fn metric(&self, name: &str) -> usize {
        self.broker.metrics().sum(name).unwrap() as usize
    }
}

/// Gives the number of ready messages.
pub fn declare(wire: &mut Wire, queue: &str) -> usize {
    let declare = QueueDeclare { queue: queue.as_bytes(), durable: true, ..Default::default() };
    let answer = wire.call(declare, QueueDeclareOk::ID);
    let Method::QueueDeclareOk(declared) = answer.method() else { unreachable!() };
    declared.message_count as usize
}

pub fn body(bytes: usize) -> Vec<u8> {
    let mut body = b"a pattern of 23 letters".repeat(bytes / 23 + 1);
    body.truncate(bytes);
    body
}

pub fn publish_confirmed(wire: &mut Wire, queue: &str, count: usize, body_bytes: usize) {
    wire.select_confirms();
    let (message, at_once) =
        (wire.message(queue, &body(body_bytes)), (MIB / (body_bytes + 100)).clamp(1, count));
    let messages = message.repeat(at_once);
    for done in (0..count).step_by(at_once) {
        wire.write(&messages[..message.len() * at_once.min(count - done)]).unwrap();
    }
    assert_eq!(Confirms::of(wire, count).acked().count(), count);
}

/// Runs `work` for each number, on threads of their own.
pub fn together<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Passes if the other client was served throughout, memory stayed below the alarm, and all came back.
pub fn under_a_cap(overload: impl FnOnce(&Trial)) {
    let _alone = ONE_AT_A_TIME.lock();
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let (cgroup, mut broker) =
        (env::var_os(CGROUP).map(|parent| Cgroup::new(parent.into())), Broker::stopped());
    broker.set("--memory-limit", MEMORY_BYTES);
    broker.spawn();
    cgroup
        .iter()
        .for_each(|cgroup| fs::write(cgroup.0.join("cgroup.procs"), broker.pid().to_string()).unwrap());
    broker.await_ready();

    let (rounds, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let trial = Trial { broker: &broker, rounds: &rounds };
    let slowest = thread::scope(|scope| {
        let bystander = scope.spawn(|| behave(&trial, &is_over));
        let ending = SetOnDrop(&is_over);
        trial.assert_served();
        overload(&trial);
        trial.assert_served();
        drop(ending);
        bystander.join().unwrap()
    });
    let peak_mib = broker.memory_bytes("VmHWM") as usize / MIB;
    println!(
        "peak {peak_mib} MiB; the other client's slowest of {} rounds took {slowest:.2?}",
        rounds.load(Relaxed)
    );
    assert!(peak_mib * MIB < MEMORY_BYTES / 100 * 80, "the broker took {peak_mib} MiB");
    eventually_eq(
        || ["leveret_pool_used_bytes", "leveret_spooled_bytes"].map(|name| trial.metric(name)),
        [0; 2],
    );
}

/// Each round connects, and passes a small and a large message through a queue. Gives the slowest.
fn behave(trial: &Trial, is_over: &AtomicBool) -> Duration {
    let (address, mut slowest) = (trial.broker.address("amqp"), Duration::ZERO);
    while !is_over.load(Relaxed) {
        let (started, mut wire) = (Instant::now(), Wire::open(address, &Login::GUEST));
        declare(&mut wire, "bystander");
        wire.select_confirms();
        for bytes in [100, 200_000] {
            wire.publish("bystander", &body(bytes));
            wire.expect(BasicAck::ID);
        }
        assert!(wire.call(BasicGet { queue: b"bystander", no_ack: true }, BasicGetOk::ID).body == body(100));
        wire.consume("bystander");
        assert!(wire.expect(BasicDeliver::ID).body == body(200_000));
        wire.send(BasicAck { delivery_tag: 2, multiple: false });
        wire.call(ChannelClose::default(), ChannelCloseOk::ID);
        slowest = slowest.max(started.elapsed());
        trial.rounds.fetch_add(1, Relaxed);
        thread::sleep(Duration::from_millis(25));
    }
    slowest
}

/// Ends other threads, also when the test fails.
pub struct SetOnDrop<'a>(pub &'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

struct Cgroup(PathBuf);

impl Cgroup {
    fn new(parent: PathBuf) -> Self {
        let cgroup = Self(parent.join(unique("leveret")));
        fs::create_dir(&cgroup.0).unwrap();
        let limit = ["memory.max", "memory.limit_in_bytes"].map(|name| cgroup.0.join(name));
        let limit = limit.iter().find(|file| file.exists()).expect("the cgroup has no memory controller");
        fs::write(limit, MEMORY_BYTES.to_string()).unwrap();
        cgroup
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
