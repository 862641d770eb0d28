//! The nodes of one round, and what has been done to them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use crate::network::{self, Network};
use crate::node::{Node, PEER_PORT, USER};

/// Five nodes, and one that joins.
pub const PLACES: usize = 6;

pub struct Cluster<'a> {
    pub nodes: Vec<Node>,
    /// The places of the nodes that should be running.
    pub members: Vec<usize>,
    /// How many it was founded with.
    pub size: usize,
    network: &'a Network,
    cuts: BTreeSet<(usize, usize)>,
    folder: PathBuf,
    history: File,
}

impl<'a> Cluster<'a> {
    pub fn start(network: &'a Network, broker: &Path, folder: &Path, size: usize) -> Result<Self> {
        for (file, text) in [("username", USER), ("password", USER), ("secret", "what these nodes share")] {
            fs::write(folder.join(file), text)?;
        }
        let mut cluster = Self {
            nodes: (0..PLACES)
                .map(|place| Node::new(network, place, broker, folder))
                .collect::<Result<_>>()?,
            members: (0..size).collect(),
            size,
            network,
            cuts: BTreeSet::new(),
            folder: folder.to_owned(),
            history: File::create(folder.join("faults.log"))?,
        };
        cluster.list_members()?;
        cluster.heal()?;
        Ok(cluster)
    }

    /// In the form of the nodes' logs, so that all sort together.
    pub fn note(&self, event: &str) -> Result<()> {
        Ok(writeln!(&self.history, "{} {event}", humantime::format_rfc3339_micros(SystemTime::now()))?)
    }

    pub fn list_members(&self) -> Result<()> {
        let line = |&place: &usize| format!("{}:{PEER_PORT}\n", network::address(place));
        let draft = self.folder.join("peers.new");
        fs::write(&draft, self.members.iter().map(line).collect::<String>())?;
        Ok(fs::rename(draft, self.folder.join("peers"))?)
    }

    /// Drops all that `senders` send to `receivers`.
    pub fn cut(&mut self, senders: &[usize], receivers: &[usize]) -> Result<()> {
        let links = senders.iter().flat_map(|&from| receivers.iter().map(move |&to| (from, to)));
        links.filter(|&link| self.cuts.insert(link)).try_for_each(|link| self.network.cut(link))
    }

    pub fn separate(&mut self, some: &[usize], others: &[usize]) -> Result<()> {
        self.cut(some, others)?;
        self.cut(others, some)
    }

    pub fn mend(&mut self) -> Result<()> {
        std::mem::take(&mut self.cuts).into_iter().try_for_each(|link| self.network.mend(link))
    }

    /// Undoes every fault. Fails if a node has ended by itself.
    pub fn heal(&mut self) -> Result<()> {
        self.mend()?;
        self.members.iter().try_for_each(|&place| {
            self.nodes[place].check()?;
            self.nodes[place].revive()
        })
    }

    /// Saves what each node believes, for whoever looks into a failure.
    pub fn record_views(&self) -> Result<()> {
        for node in self.nodes.iter().filter(|node| node.is_running()) {
            let views = [&["leveret", "cluster"][..], &["queues"]].map(|path| match node.get(path) {
                Ok(view) => format!("{view:#}\n"),
                Err(error) => format!("{error:#}\n"),
            });
            fs::write(self.folder.join(format!("{}.views", node.name)), views.concat())?;
        }
        Ok(())
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        let _ = self.mend();
    }
}
