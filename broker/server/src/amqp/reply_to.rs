//! Direct reply-to: an answer goes straight to the channel that asked, on any node, through no queue.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use foldhash::HashMap;
use leveret_cluster::{Event, Mailbox};
use leveret_queue::{Batch, ConsumerId, NodeId, Parcel, Picks};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::remote::{self, Request};
use crate::broker::Broker;

/// What a requester consumes from, and writes as `reply_to`.
pub const QUEUE: &[u8] = b"amq.rabbitmq.reply-to";
const PREFIX: &str = "amq.rabbitmq.reply-to.";

/// Only who was sent a request can answer it, since nobody can guess the secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    node: NodeId,
    secret: u128,
}

impl Address {
    pub fn name(self) -> String {
        let encode = |bytes: &[u8]| URL_SAFE_NO_PAD.encode(bytes);
        format!("{PREFIX}{}.{}", encode(&self.node.0.to_be_bytes()), encode(&self.secret.to_be_bytes()))
    }

    pub fn parse(name: &[u8]) -> Option<Self> {
        let (node, secret) = str::from_utf8(name.strip_prefix(PREFIX.as_bytes())?).ok()?.split_once('.')?;
        Some(Self {
            node: NodeId(u64::from_be_bytes(URL_SAFE_NO_PAD.decode(node).ok()?.try_into().ok()?)),
            secret: u128::from_be_bytes(URL_SAFE_NO_PAD.decode(secret).ok()?.try_into().ok()?),
        })
    }
}

/// The channels of this node that wait for replies.
#[derive(Default)]
pub struct Requesters(Mutex<HashMap<Address, (ConsumerId, Mailbox)>>);

impl Requesters {
    pub fn add(&self, consumer: ConsumerId, mailbox: Mailbox) -> Address {
        let address = Address { node: consumer.node, secret: rand::random() };
        self.0.lock().insert(address, (consumer, mailbox));
        address
    }

    pub fn remove(&self, address: Address) {
        self.0.lock().remove(&address);
    }

    pub fn contains(&self, address: Address) -> bool {
        self.0.lock().contains_key(&address)
    }

    /// A reply to a requester that has gone is dropped.
    pub fn deliver(&self, address: Address, batch: Batch) {
        if let Some(&(consumer, ref mailbox)) = self.0.lock().get(&address) {
            let picks = Picks::all(1);
            let parcel =
                Parcel { consumer, first: 0, batch, picks, attempts: 0, redelivered: false, offset: None };
            mailbox.push(Event::Parcel(parcel));
        }
    }
}

pub fn send(broker: &Broker, address: Address, batch: Batch) {
    if address.node == broker.node.id() {
        broker.connections.requesters.deliver(address, batch);
    } else {
        remote::tell(broker, address.node, &Request::Reply(address, batch));
    }
}

pub async fn is_listening(broker: &Broker, address: Address) -> bool {
    remote::ask(broker, address.node, &Request::IsListening(address)).await > 0
}
