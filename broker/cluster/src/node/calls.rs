//! What comes over a link, and calls between nodes for what is not replicated.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use leveret_queue::NodeId;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::{Node, REGISTRY};
use crate::Error;
use crate::group::{Input, Packet};
use crate::link::{Link, Message};

const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Service {
    DirectReply,
    Management,
}

type Handler = Arc<dyn Fn(Bytes) -> BoxFuture<'static, Bytes> + Send + Sync>;

#[derive(Default)]
pub struct Calls {
    handlers: RwLock<BTreeMap<Service, Handler>>,
    open: Mutex<BTreeMap<u64, oneshot::Sender<Bytes>>>,
}

impl Node {
    /// The handlers of one sender's calls are started in order.
    pub fn serve(
        &self,
        service: Service,
        handler: impl Fn(Bytes) -> BoxFuture<'static, Bytes> + Send + Sync + 'static,
    ) {
        self.calls.handlers.write().insert(service, Arc::new(handler));
    }

    pub async fn call(&self, node: NodeId, service: Service, request: Bytes) -> Result<Bytes, Error> {
        let (number, (sender, response)) = (self.next_number(), oneshot::channel());
        let unavailable = || Error::Unavailable(format!("node {node} does not answer"));
        if self.down_since(node).is_some() {
            return Err(unavailable());
        }
        self.calls.open.lock().retain(|_, sender| !sender.is_closed());
        self.calls.open.lock().insert(number, sender);
        self.send_or_take(node, Message::Call { number: Some(number), service, request });
        timeout(PATIENCE, response).await.ok().and_then(Result::ok).ok_or_else(unavailable)
    }

    /// It is lost if the node is out of reach.
    pub fn tell(&self, node: NodeId, service: Service, request: Bytes) {
        self.send_or_take(node, Message::Call { number: None, service, request });
    }

    fn send_or_take(&self, node: NodeId, message: Message) {
        if node == self.id { self.take_call(node, message) } else { self.links.send(node, &message) }
    }

    fn take_call(&self, from: NodeId, message: Message) {
        match message {
            Message::Call { number, service, request } => {
                let Some(handler) = self.calls.handlers.read().get(&service).cloned() else { return };
                let (node, mut handling) = (self.clone(), handler(request));
                let answer = move |response| {
                    number.map(|number| node.send_or_take(from, Message::Return { number, response }))
                };
                match (&mut handling).now_or_never() {
                    Some(response) => drop(answer(response)),
                    None => drop(self.spawn(handling.map(answer).map(drop))),
                }
            }
            Message::Return { number, response } => {
                drop(self.calls.open.lock().remove(&number).map(|it| it.send(response)))
            }
            _ => {}
        }
    }

    pub(crate) fn receive(&self, link: &Link, message: Message) {
        let from = link.peer.node;
        match message {
            Message::Ping { is_short_of_disk } => {
                link.is_short_of_disk.store(is_short_of_disk, Relaxed);
                self.tell_if_departed(from);
            }
            Message::Group(REGISTRY, packet @ Packet::Raft(_)) => {
                self.is_addressed.store(true, Relaxed);
                self.tell_group(REGISTRY, Input::Packet(from, packet));
            }
            Message::Group(group, packet) => self.tell_group(group, Input::Packet(from, packet)),
            Message::Push(push) => self.take_push(from, push),
            Message::Obeyed(mark) => {
                *link.obeyed.lock() = mark;
                self.changed.notify_waiters();
            }
            Message::Join(applicant, estate) => self.take_in(from, applicant, estate),
            Message::Departed(departure) => self.depart(departure),
            Message::Stopping => link.is_stopping.store(true, Relaxed),
            Message::Call { .. } | Message::Return { .. } => self.take_call(from, message),
        }
    }

    /// The registry has dropped that node's replica, so it cannot read this there.
    fn tell_if_departed(&self, node: NodeId) {
        if let Some(departure) = self.departure_of(node) {
            self.links.send(node, &Message::Departed(departure));
        }
    }

    pub(crate) fn link_changed(&self, node: NodeId) {
        self.tell_all_groups(|| Input::Link(node));
        self.push_all(node);
        if self.is_stopping() {
            self.links.send(node, &Message::Stopping);
        }
        self.changed.notify_waiters();
    }
}
