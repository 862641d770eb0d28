//! Links as TCP has them: ordered and whole, but delayed, stalled by a partition, or reset.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rand::RngExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, duplex, split};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::world::Dice;
use crate::{Dialer, Node, Stream};

const WINDOW_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct Network(pub Arc<Mutex<Wires>>);

pub struct Wires {
    pub dice: Dice,
    pub listening: BTreeMap<String, Node>,
    /// Nothing passes from the first address to the second.
    pub cuts: BTreeSet<(String, String)>,
    pub longest_delay_ms: u64,
    pub connections: Vec<AbortHandle>,
}

pub struct Port {
    pub network: Network,
    pub address: String,
}

impl Network {
    pub fn new(dice: Dice) -> Self {
        let wires = Wires {
            dice,
            listening: BTreeMap::new(),
            cuts: BTreeSet::new(),
            longest_delay_ms: 1,
            connections: Vec::new(),
        };
        Self(Arc::new(Mutex::new(wires)))
    }

    async fn travel(&self, way: &(String, String)) {
        let longest = self.0.lock().longest_delay_ms;
        let delay_ms = self.0.lock().dice.random_range(0..=longest);
        sleep(Duration::from_millis(delay_ms)).await;
        while self.0.lock().cuts.contains(way) {
            sleep(Duration::from_millis(100)).await;
        }
    }

    async fn carry(
        &self,
        way: (String, String),
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(WINDOW_BYTES);
        loop {
            bytes.clear();
            from.read_buf(&mut bytes).await?;
            self.travel(&way).await;
            if bytes.is_empty() {
                return to.shutdown().await;
            }
            to.write_all(&bytes).await?;
        }
    }
}

impl Dialer for Port {
    fn dial<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Stream>>> {
        Box::pin(async move {
            let (there, back) =
                ((self.address.clone(), address.to_owned()), (address.to_owned(), self.address.clone()));
            self.network.travel(&there).await;
            self.network.travel(&back).await;
            let mut wires = self.network.0.lock();
            let node = wires.listening.get(address).cloned().ok_or(io::ErrorKind::ConnectionRefused)?;
            let ((ours, near), (far, theirs)) = (duplex(WINDOW_BYTES), duplex(WINDOW_BYTES));
            let ((near_in, near_out), (far_in, far_out), network) =
                (split(near), split(far), self.network.clone());
            let carrying = tokio::spawn(async move {
                let _ = tokio::join!(biased; network.carry(there, near_in, far_out), network.carry(back, far_in, near_out));
            });
            wires.connections.retain(|connection| !connection.is_finished());
            wires.connections.push(carrying.abort_handle());
            let acceptor = node.clone();
            node.spawn(async move {
                drop(timeout(Duration::from_secs(5), acceptor.accept(Box::new(theirs))).await)
            });
            Ok(Box::new(ours) as _)
        })
    }
}
