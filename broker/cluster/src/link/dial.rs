//! Finds out who is at each listed address, and keeps a link to it.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use leveret_queue::NodeId;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use crate::Node;
use crate::registry::ClusterId;

const FIRST_RETRY: Duration = Duration::from_millis(25);
const SLOWEST_RETRY: Duration = Duration::from_millis(400);
const DIAL_PATIENCE: Duration = Duration::from_secs(3);

/// A connection whose other end has proved that it knows the cluster's secret.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub trait Dialer: Send + Sync {
    fn dial<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Stream>>>;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Peers {
    /// The node's own address is among them.
    pub addresses: Vec<String>,
    /// If given, the node founds no cluster and joins no other.
    pub cluster: Option<ClusterId>,
}

#[derive(Default)]
pub struct AddressBook {
    pub cluster: Option<ClusterId>,
    entries: BTreeMap<String, Entry>,
}

struct Entry {
    /// Who last answered there.
    node: Option<NodeId>,
    dialling: Option<AbortHandle>,
}

impl AddressBook {
    /// In order of address.
    pub fn nodes(&self) -> impl Iterator<Item = Option<NodeId>> {
        self.entries.values().map(|entry| entry.node)
    }

    pub fn address_of(&self, node: NodeId) -> Option<&String> {
        self.entries.iter().find(|(_, entry)| entry.node == Some(node)).map(|(address, _)| address)
    }
}

impl Node {
    pub fn set_peers(&self, Peers { addresses, cluster }: Peers) {
        let mut book = self.address_book.lock();
        book.cluster = cluster;
        let dropped = book.entries.extract_if(.., |address, _| !addresses.contains(address));
        dropped.filter_map(|(_, entry)| entry.dialling).for_each(|task| task.abort());
        for address in &addresses {
            let entry = book.entries.entry(address.clone()).or_insert(Entry { node: None, dialling: None });
            // A list of one names this node, and its name need not resolve yet.
            if addresses.len() == 1 {
                entry.node = Some(self.id);
            } else if let (None, Some(dialer)) = (&entry.dialling, &self.dialer) {
                entry.dialling =
                    Some(self.spawn(self.clone().keep_dialling(dialer.clone(), address.clone())));
            }
        }
        drop(book);
        self.changed.notify_waiters();
    }

    async fn keep_dialling(self, dialer: Arc<dyn Dialer>, address: String) {
        let (mut wait, mut complaint) = (FIRST_RETRY, String::new());
        loop {
            self.until(|| !self.is_linked(&address)).await;
            let dialling = async { self.open_link(dialer.dial(&address).await?, true).await };
            match timeout(DIAL_PATIENCE, dialling).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(node) => {
                    self.note_answer(&address, Some(node));
                    (wait, complaint) = (FIRST_RETRY, String::new());
                }
                Err(error) => {
                    if std::mem::replace(&mut complaint, error.to_string()) != complaint {
                        tracing::warn!(peer = address, "cannot link to a peer: {complaint}");
                    }
                    self.note_answer(&address, None);
                    wait = SLOWEST_RETRY.min(wait * 2);
                }
            }
            sleep(self.jitter(wait)).await;
        }
    }

    fn note_answer(&self, address: &str, node: Option<NodeId>) {
        let before =
            self.address_book.lock().entries.get_mut(address).map(|it| std::mem::replace(&mut it.node, node));
        if before != Some(node) {
            self.changed.notify_waiters();
        }
    }

    fn is_linked(&self, address: &str) -> bool {
        let book = self.address_book.lock();
        let Some(node) = book.entries.get(address).and_then(|entry| entry.node) else { return false };
        // A name can lead to the wrong node for a while, when addresses are handed out again.
        let is_certain = book.nodes().filter(|other| *other == Some(node)).count() == 1;
        is_certain && (node == self.id || self.links.table.read().contains_key(&node))
    }
}
