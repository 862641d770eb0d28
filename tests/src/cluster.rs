//! Several brokers that know each other.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

use crate::Broker;

/// Below the range from which kernels pick, so that no one is given the port while its node is down.
const PEER_PORTS: Range<u16> = 26_000..32_000;

pub struct Cluster {
    pub nodes: Vec<Broker>,
    /// A UDP socket on each node's port number tells other tests, in any process, that it is taken.
    claims: Vec<UdpSocket>,
}

impl Cluster {
    /// A cluster of empty nodes, all ready.
    pub fn start(size: usize) -> Self {
        let mut cluster = Self::stopped(size);
        cluster.resume();
        cluster
    }

    pub fn stopped(size: usize) -> Self {
        let mut cluster = Self { nodes: Vec::new(), claims: Vec::new() };
        for _ in 0..size {
            cluster.add_node();
        }
        cluster
    }

    /// Adds a stopped node. Every node lists it from its next start.
    pub fn add_node(&mut self) -> &mut Broker {
        let index = self.nodes.len();
        self.claims.push(claim_port());
        let mut node = Broker::stopped();
        let secret = node.path("secret");
        fs::write(&secret, "a secret that the nodes of every test share").unwrap();
        node.set("--cluster-secret-file", secret.display());
        node.set("--node-name", format!("node-{index}"));
        node.set("--cluster-listen", self.peer_address(index));
        self.nodes.push(node);
        let peers: Vec<_> = (0..=index).map(|peer| self.peer_address(peer).to_string()).collect();
        self.nodes.iter_mut().for_each(|node| node.set("--peers", peers.join(",")));
        &mut self.nodes[index]
    }

    pub fn peer_address(&self, index: usize) -> SocketAddr {
        self.claims[index].local_addr().unwrap()
    }

    /// Starts all nodes, and waits until each serves.
    pub fn resume(&mut self) {
        self.nodes.iter_mut().for_each(Broker::spawn);
        self.nodes.iter_mut().for_each(Broker::await_ready);
    }
}

pub(crate) fn claim_port() -> UdpSocket {
    let claim = |port| {
        let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok().map(|_| claim)
    };
    PEER_PORTS.into_iter().find_map(claim).expect("a free port")
}
