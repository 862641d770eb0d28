//! The stream of what exists and what changes. It is written only as fast as it is read.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use foldhash::{HashMap, HashSet};
use leveret_api::{Depth, HEARTBEAT_INTERVAL, ObjectState, WatchEvent};
use leveret_catalog::{Change, Difference, Exchange, Name, Queue, Terms, User};
use leveret_cluster::View;
use leveret_queue::QueueId;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, sleep_until};

use super::{Answer, Request, bindings, managed};
use crate::broker::Broker;

const DEPTH_INTERVAL: Duration = Duration::from_millis(100);
/// With room for a busy machine.
const SILENCE: Duration = HEARTBEAT_INTERVAL.saturating_sub(Duration::from_secs(1));

struct Watch {
    broker: Arc<Broker>,
    user: Arc<User>,
    changes: Receiver<Arc<[Change]>>,
    depths: Receiver<Arc<[QueueId]>>,
    /// The queues that the reader knows of, each with the depth that it was last sent.
    queues: HashMap<QueueId, Option<Depth>>,
    stale: HashSet<QueueId>,
    next_depths: Instant,
    lines: Vec<u8>,
}

pub async fn watch(request: Request) -> Answer {
    let Request { broker, user, .. } = request;
    // Subscribing comes before the view is taken, so that nothing falls between.
    let (changes, depths) = (broker.node.changes(), broker.node.depths());
    let (queues, stale, lines) = Default::default();
    let mut watch =
        Watch { broker, user, changes, depths, queues, stale, next_depths: Instant::now(), lines };
    watch.write_state();
    let chunks = futures::stream::unfold(watch, async |mut watch| {
        watch.fill().await?;
        Some((Ok::<_, Infallible>(std::mem::take(&mut watch.lines)), watch))
    });
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(chunks)).into_response())
}

impl Watch {
    fn write_state(&mut self) {
        let view = self.broker.node.view();
        let topology = &view.topology;
        topology.vhosts().for_each(|name| self.write(WatchEvent::Vhost { name: name.to_string() }));
        topology.exchanges().for_each(|exchange| self.write_exchange(exchange));
        topology.queues().for_each(|queue| self.write_queue(&view, queue));
        topology.bindings().for_each(|binding| self.write(WatchEvent::Binding(bindings::to_api(binding))));
        self.write(WatchEvent::Synced);
    }

    /// Waits until there are lines to send. None ends the stream.
    async fn fill(&mut self) -> Option<()> {
        let heartbeat = Instant::now() + SILENCE;
        while self.lines.is_empty() {
            tokio::select! {
                () = self.broker.stopping.cancelled() => return None,
                changes = self.changes.recv() => {
                    let view = self.broker.node.view();
                    let user = view.topology.user(&self.user.name)?;
                    if !user.is_administrator() || user.password != self.user.password {
                        return None;
                    }
                    changes.ok()?.iter().for_each(|change| self.write_change(&view, change));
                }
                ids = self.depths.recv() => match ids {
                    Ok(ids) => self.stale.extend(ids.iter().filter(|id| self.queues.contains_key(id))),
                    Err(RecvError::Lagged(_)) => self.stale.extend(self.queues.keys()),
                    Err(RecvError::Closed) => return None,
                },
                () = sleep_until(self.next_depths), if !self.stale.is_empty() => self.write_depths(),
                () = sleep_until(heartbeat) => self.write(WatchEvent::Heartbeat),
            }
        }
        Some(())
    }

    fn write_change(&mut self, view: &View, change: &Change) {
        let of_vhost = |name: &Name| WatchEvent::Vhost { name: name.to_string() };
        let of_user = |name: &Name| WatchEvent::User { name: name.to_string() };
        let event = match change {
            Change::VhostCreated(name) => of_vhost(name),
            Change::VhostDescribed(vhost) => of_vhost(&vhost.name),
            Change::VhostDeleted(name) => WatchEvent::VhostDeleted { name: name.to_string() },
            Change::LimitSet { limit, of, .. } if limit.is_of_vhost() => of_vhost(of),
            Change::LimitSet { of, .. } | Change::UserDeleted(of) => of_user(of),
            Change::UserPut(user) => of_user(&user.name),
            Change::PermissionsPut(granted) | Change::PermissionsDeleted(granted) => of_user(&granted.user),
            Change::TopicPermissionsPut(granted) | Change::TopicPermissionsDeleted(granted) => {
                of_user(&granted.user)
            }
            Change::PolicyPut(policy) | Change::PolicyDeleted(policy) => {
                WatchEvent::Policy { vhost: policy.vhost.to_string(), name: policy.name.to_string() }
            }
            Change::ExchangeCreated(exchange) | Change::ExchangeConfigured(exchange) => {
                return self.write_exchange(exchange);
            }
            Change::ExchangeDeleted(exchange) => WatchEvent::ExchangeDeleted {
                vhost: exchange.vhost.to_string(),
                name: exchange.name.to_string(),
            },
            Change::QueueCreated(queue) | Change::QueueConfigured(queue) => {
                return self.write_queue(view, queue);
            }
            Change::QueueDeleted(queue) if queue.exclusive.is_none() => {
                self.queues.remove(&queue.id);
                WatchEvent::QueueDeleted { vhost: queue.vhost.to_string(), name: queue.name.to_string() }
            }
            Change::BindingCreated(binding) => WatchEvent::Binding(bindings::to_api(binding)),
            Change::BindingDeleted(binding) => WatchEvent::BindingDeleted(bindings::to_api(binding)),
            _ => return,
        };
        self.write(event);
    }

    fn write_exchange(&mut self, exchange: &Exchange) {
        let state = state(&exchange.vhost, &exchange.name, &exchange.terms, exchange.differences());
        self.write(WatchEvent::Exchange(state));
    }

    fn write_queue(&mut self, view: &View, queue: &Queue) {
        if queue.exclusive.is_some() {
            return;
        }
        self.write(WatchEvent::Queue(state(&queue.vhost, &queue.name, &queue.terms, queue.differences())));
        if !self.queues.contains_key(&queue.id) {
            self.write_depth(view, queue);
        }
    }

    fn write_depths(&mut self) {
        let view = self.broker.node.view();
        for id in std::mem::take(&mut self.stale) {
            if let Some(queue) = view.topology.queue_by_id(id) {
                self.write_depth(&view, queue);
            }
        }
        self.next_depths = Instant::now() + DEPTH_INTERVAL;
    }

    fn write_depth(&mut self, view: &View, queue: &Queue) {
        let depth = view.queue(queue.id).and_then(|handle| handle.status()).map(|status| Depth {
            ready: status.counts.ready,
            unacked: status.counts.unacked,
            consumers: status.counts.consumers,
            published: status.totals.published,
            acknowledged: status.totals.acknowledged,
        });
        if self.queues.insert(queue.id, depth) != Some(depth) {
            self.write(WatchEvent::Depth {
                vhost: queue.vhost.to_string(),
                name: queue.name.to_string(),
                depth,
            });
        }
    }

    fn write(&mut self, event: WatchEvent) {
        serde_json::to_writer(&mut self.lines, &event).expect("a vector takes any event");
        self.lines.push(b'\n');
    }
}

fn state(vhost: &str, name: &str, terms: &Terms, differences: Vec<Difference>) -> ObjectState {
    ObjectState {
        vhost: vhost.to_owned(),
        name: name.to_owned(),
        owner: terms.owner().map(|owner| owner.to_string()),
        differences: managed::differences(differences),
    }
}
