//! Waiting until a healed cluster has all its members and replicas again.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use leveret_api::ClusterInfo;

use crate::cluster::Cluster;
use crate::node::Node;

/// Only a cluster that is stuck waits it out, however busy the machine.
pub const PATIENCE: Duration = Duration::from_secs(90);
const LONGEST_PAUSE: Duration = Duration::from_millis(300);

/// Tries until it works, and gives the last error if it does not.
pub fn patiently<T>(what: &str, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(error) if start.elapsed() > PATIENCE => {
                return Err(error.context(format!("waited in vain for {what}")));
            }
            Err(_) => thread::sleep((start.elapsed() / 4).min(LONGEST_PAUSE)),
        }
    }
}

impl Cluster<'_> {
    /// Like [`patiently`], but a node that crashes ends the wait at once.
    pub fn until<T>(&mut self, what: &str, mut attempt: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        patiently(what, || match self.heal() {
            Ok(()) => attempt(self).map(Ok),
            Err(crash) => Ok(Err(crash)),
        })?
    }

    pub fn await_whole(&mut self) -> Result<()> {
        self.until("the cluster to be whole", |cluster| {
            let nodes = || cluster.members.iter().map(|&place| &cluster.nodes[place]);
            let names = nodes().map(|node| node.name.as_str()).collect();
            nodes().try_for_each(|node| {
                check_view(node, &names).with_context(|| format!("as {} sees it", node.name))
            })
        })?;
        self.note("whole")
    }
}

pub fn members_seen_by(node: &Node) -> Result<Vec<leveret_api::Member>> {
    Ok(serde_json::from_value::<ClusterInfo>(node.get(&["leveret", "cluster"])?)?.members)
}

fn check_view(node: &Node, names: &BTreeSet<&str>) -> Result<()> {
    let members = members_seen_by(node)?;
    let listed: BTreeSet<_> = members.iter().map(|member| member.name.as_str()).collect();
    ensure!(listed == *names, "the members are {listed:?}");
    for member in &members {
        let is_ready = member.report.as_ref().is_some_and(|report| report.ready);
        ensure!(member.voter && is_ready && !member.retiring, "{} is not in service", member.name);
    }
    for queue in node.get(&["queues"])?.as_array().context("no list of queues")? {
        let (name, replicas) = (&queue["name"], &queue["replicas"]);
        let size = queue["arguments"]["x-quorum-initial-group-size"].as_u64().unwrap_or(3) as usize;
        // A replica on a disk that is gone is shown by its id, which is no member's name.
        let is_intact = |replica: &serde_json::Value| {
            replica["voter"] == true && replica["node"].as_str().is_some_and(|node| names.contains(node))
        };
        let is_whole = |all: &Vec<_>| all.len() == size.min(names.len()) && all.iter().all(is_intact);
        ensure!(replicas.as_array().is_some_and(is_whole), "the replicas of {name} are {replicas}");
    }
    Ok(())
}
