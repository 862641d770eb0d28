//! A broker on a disk in memory.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use clap::Parser;
use futures::FutureExt;
use leveret_broker::Embedded;
use leveret_broker::options::Options;
use leveret_cluster::{Dialer, Node, Peers, Profile, Service};
use leveret_log::{Log, SimDisk};
use leveret_queue::Timestamp;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

const SYNC_TIME: Duration = Duration::from_millis(2);
const START_OF_TIME_MS: u64 = 1_800_000_000_000;
/// On the paused clock.
const PATIENCE: Duration = Duration::from_secs(30);
/// The limit is high because the memory that the broker measures is the fuzzer's.
const FLAGS: [&str; 2] = ["leveret-broker", "--memory-limit=64GiB"];

static OPTIONS: LazyLock<Options> = LazyLock::new(|| Options::parse_from(FLAGS));

/// Runs one input. The clock jumps whenever all tasks wait.
pub fn simulate<T>(life: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(life)
}

pub async fn in_time<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}

/// What outlasts a restart.
#[derive(Clone)]
pub struct Hardware {
    pub name: &'static str,
    pub dialer: Option<Arc<dyn Dialer>>,
    pub peers: Peers,
    pub disk: Arc<SimDisk>,
    pub began: Instant,
}

pub struct Machine {
    pub node: Node,
    pub broker: Embedded,
    hardware: Hardware,
    writing: JoinHandle<()>,
}

impl Hardware {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            dialer: None,
            peers: Peers::default(),
            disk: Arc::new(SimDisk::new(0)),
            began: Instant::now(),
        }
    }

    pub async fn boot(self) -> Machine {
        self.boot_with(|_| ()).await
    }

    /// `listen` gets the node before it is ready.
    pub async fn boot_with(self, listen: impl FnOnce(&Node)) -> Machine {
        let Self { name, dialer, peers, disk, began } = self.clone();
        let options = leveret_log::Options { segment_bytes: 32 << 10, reserve_bytes: 0 };
        let (log, mut writer, found) = Log::open(disk, options).expect("the log opens");
        let options = leveret_cluster::Options {
            profile: Profile { name: name.to_owned(), zone: None, address: name.to_owned() },
            dialer,
            peers,
            // So little that bodies and pages leave the cache.
            memory_limit_bytes: 64 << 10,
            clock: Box::new(move || Timestamp(START_OF_TIME_MS + began.elapsed().as_millis() as u64)),
            seed: name.bytes().map(u64::from).sum(),
        };
        let node = Node::open(log, &mut writer, found, options).expect("the node opens");
        listen(&node);
        let woken = node.clone();
        let writing = tokio::spawn(async move {
            loop {
                sleep(SYNC_TIME).await;
                if woken.log().unwritten_bytes() > 0 {
                    woken.flushed(writer.flush().expect("the disk works"));
                }
            }
        });
        let broker = in_time("the broker to start", Embedded::start(node.clone(), &OPTIONS)).await.unwrap();
        Machine { node, broker, hardware: self, writing }
    }
}

impl Machine {
    /// Gives the reason if the node had stopped by itself. Its clients must have hung up.
    pub async fn halt(&self) -> Option<String> {
        sleep(SYNC_TIME).await;
        self.writing.abort();
        self.node.halt().await;
        // The handlers hold the broker, which holds the node, so neither would ever be freed.
        for service in [Service::DirectReply, Service::Management] {
            self.node.serve(service, |request| async { request }.boxed());
        }
        self.node.failure().now_or_never().map(|failure| failure.to_string())
    }

    pub async fn cut_power(self) -> Hardware {
        assert_eq!(self.halt().await, None, "the node stopped");
        self.hardware.disk.crash();
        self.hardware
    }
}
