//! Blocks publishers before any node's disk or this one's memory runs out. Consumers go on, and so make room.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use leveret_cluster::Node;
use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::sync::watch;

const INTERVAL: Duration = Duration::from_millis(100);
/// Of the memory limit. The rest is for what consumers and the disk's writer still need.
const WATERMARK_PERCENT: u64 = 80;

#[derive(Clone)]
pub struct Alarms(Arc<Readings>);

struct Readings {
    memory_limit_bytes: u64,
    disk_limit_bytes: u64,
    resident_bytes: AtomicU64,
    disk_free_bytes: AtomicU64,
    is_memory_low: AtomicBool,
    is_disk_low: AtomicBool,
    is_a_peers_disk_low: AtomicBool,
    blocked: watch::Sender<Option<&'static str>>,
}

/// The cgroup's limit, or the machine's memory.
pub fn available_memory_bytes() -> Result<u64, sysinfo::Error> {
    let mut system = System::new()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let limits = own_process(&mut system).and_then(Process::cgroup_limits).or(system.cgroup_limits());
    Ok(limits.map_or(system.total_memory(), |limits| limits.total_memory))
}

fn own_process(system: &mut System) -> Option<&Process> {
    let pid = sysinfo::Pid::from_u32(std::process::id());
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
    system.process(pid)
}

impl Alarms {
    /// Reads the gauges now, and from now on.
    pub fn start(node: Node, memory_limit_bytes: u64, disk_limit_bytes: u64) -> Result<Self, sysinfo::Error> {
        let alarms = Self(Arc::new(Readings {
            memory_limit_bytes,
            disk_limit_bytes,
            resident_bytes: AtomicU64::new(0),
            disk_free_bytes: AtomicU64::new(0),
            is_memory_low: AtomicBool::new(false),
            is_disk_low: AtomicBool::new(false),
            is_a_peers_disk_low: AtomicBool::new(false),
            blocked: watch::Sender::new(None),
        }));
        let (reader, mut system) = (alarms.clone(), System::new()?);
        reader.read(&node, &mut system);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(INTERVAL).await;
                reader.read(&node, &mut system);
            }
        });
        Ok(alarms)
    }

    fn read(&self, node: &Node, system: &mut System) {
        let resident_bytes = own_process(system).map_or(0, Process::memory);
        // A disk that cannot say what is free is not one to write to.
        let free_bytes = node.log().free_bytes().unwrap_or(0);
        self.0.resident_bytes.store(resident_bytes, Relaxed);
        self.0.disk_free_bytes.store(free_bytes, Relaxed);
        self.0
            .is_memory_low
            .store(resident_bytes > self.0.memory_limit_bytes / 100 * WATERMARK_PERCENT, Relaxed);
        self.0.is_disk_low.store(free_bytes < self.0.disk_limit_bytes, Relaxed);
        node.set_short_of_disk(self.disk_alarm());
        self.0.is_a_peers_disk_low.store(node.is_a_peer_short_of_disk(), Relaxed);
        let reason = self.blocked();
        if self.0.blocked.send_if_modified(|told| std::mem::replace(told, reason) != reason) {
            match reason {
                Some(reason) => {
                    tracing::warn!(resident_bytes, free_bytes, "publishers are blocked: {reason}")
                }
                None => tracing::info!("publishers are no longer blocked"),
            }
        }
    }

    /// Why publishers must wait, in RabbitMQ's words.
    pub fn blocked(&self) -> Option<&'static str> {
        let is_a_disk_low = self.disk_alarm() || self.0.is_a_peers_disk_low.load(Relaxed);
        is_a_disk_low.then_some("low on disk").or(self.memory_alarm().then_some("low on memory"))
    }

    pub fn subscribe(&self) -> watch::Receiver<Option<&'static str>> {
        self.0.blocked.subscribe()
    }

    pub fn memory_limit_bytes(&self) -> u64 {
        self.0.memory_limit_bytes
    }

    pub fn disk_limit_bytes(&self) -> u64 {
        self.0.disk_limit_bytes
    }

    pub fn resident_bytes(&self) -> u64 {
        self.0.resident_bytes.load(Relaxed)
    }

    pub fn disk_free_bytes(&self) -> u64 {
        self.0.disk_free_bytes.load(Relaxed)
    }

    pub fn memory_alarm(&self) -> bool {
        self.0.is_memory_low.load(Relaxed)
    }

    pub fn disk_alarm(&self) -> bool {
        self.0.is_disk_low.load(Relaxed)
    }
}
