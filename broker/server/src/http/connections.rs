//! Connections, channels and consumers, on every node that answers.

use std::collections::BTreeMap;

use leveret_catalog::Queue;
use leveret_queue::NodeId;
use serde_json::{Value, json};

use super::answer::done;
use super::listing::{self, Row};
use super::remote::{self, Call};
use super::request::Role;
use super::table::{text, to_json};
use super::{Answer, Problem, Request};
use crate::amqp::{ChannelInfo, ConnectionInfo, ConsumerInfo};

pub struct Connection {
    pub node: NodeId,
    node_name: String,
    pub info: ConnectionInfo,
}

struct Channel<'a> {
    name: String,
    connection: &'a Connection,
    info: &'a ChannelInfo,
}

pub async fn list(request: Request) -> Answer {
    listing::answer(&request, visible(&request).await).await
}

pub async fn show(request: Request) -> Answer {
    listing::one(&request, named(&request).await?[0].render())
}

pub async fn close(request: Request) -> Answer {
    let reason = request.headers.get("x-reason").map(|reason| text(reason.as_bytes()));
    let reason = reason.unwrap_or_else(|| "Closed via management plugin".to_owned());
    let mut by_node = BTreeMap::<_, Vec<_>>::new();
    for Connection { node, info, .. } in named(&request).await? {
        if !request.user.is_administrator() && info.client.user != request.user.name {
            return Err(Problem::not_authorized("only an administrator may close another user's connection"));
        }
        by_node.entry(node).or_default().push(info.client.name);
    }
    for (node, connections) in by_node {
        remote::order(&request.broker, node, &Call::Close { connections, reason: reason.clone() }).await?;
    }
    done()
}

pub async fn list_channels(request: Request) -> Answer {
    let connections = named(&request).await?;
    let channels = connections.iter().flat_map(Connection::channels).collect();
    listing::answer(&request, channels).await
}

pub async fn show_channel(request: Request) -> Answer {
    let (name, connections) = (request.path("channel"), visible(&request).await);
    let channel = connections.iter().flat_map(Connection::channels).find(|channel| channel.name == *name);
    let channel = channel.ok_or_else(|| Problem::not_found(format!("no channel '{name}'")))?;
    let mut object = channel.render();
    object["consumer_details"] = channel.consumers(&request).collect();
    listing::one(&request, object)
}

pub async fn list_consumers(request: Request) -> Answer {
    let mut connections = gather(&request, Call::Connections).await;
    connections.retain(|connection| request.covers(&connection.info.client.vhost));
    listing::answer(&request, consumers(&request, &connections)).await
}

pub async fn consumers_of(request: &Request, queue: &Queue) -> Vec<Value> {
    consumers(request, &gather(request, Call::Consumers([queue.id].into())).await)
}

/// Those that the path selects. Without the monitoring tag, a user sees only its own.
pub async fn visible(request: &Request) -> Vec<Connection> {
    let mut connections = gather(request, Call::Connections).await;
    connections.retain(|Connection { info: ConnectionInfo { client, .. }, .. }| {
        (request.is(Role::Monitoring) || client.user == request.user.name)
            && request.selects("vhost", &client.vhost)
            && request.selects("user", &client.user)
            && request.selects("connection", &client.name)
    });
    connections
}

/// The same, but one that the path names must exist.
async fn named(request: &Request) -> Result<Vec<Connection>, Problem> {
    let connections = visible(request).await;
    match request.optional("connection") {
        Some(name) if connections.is_empty() => Err(Problem::not_found(format!("no connection '{name}'"))),
        _ => Ok(connections),
    }
}

pub async fn gather(request: &Request, call: Call) -> Vec<Connection> {
    let mut connections = Vec::new();
    for (member, infos) in remote::ask_all::<Vec<ConnectionInfo>>(&request.broker, &call).await {
        let place = |info| Connection { node: member.id, node_name: member.name.clone(), info };
        connections.extend(infos.into_iter().flatten().map(place));
    }
    connections.sort_by(|left, right| left.name().cmp(right.name()));
    connections
}

fn consumers(request: &Request, connections: &[Connection]) -> Vec<Value> {
    let mut consumers = Vec::new();
    connections
        .iter()
        .flat_map(Connection::channels)
        .for_each(|channel| consumers.extend(channel.consumers(request)));
    consumers
}

impl Connection {
    pub fn peer_host(&self) -> String {
        self.info.client.peer.ip().to_canonical().to_string()
    }

    /// What the client calls its connection.
    pub fn client_name(&self) -> Option<String> {
        self.info.client.properties.get(b"connection_name")?.as_bytes().map(text)
    }

    fn channels(&self) -> impl Iterator<Item = Channel<'_>> {
        let name = |info: &ChannelInfo| format!("{} ({})", self.info.client.name, info.number);
        self.info.channels.iter().map(move |info| Channel { name: name(info), connection: self, info })
    }
}

impl Row for Connection {
    fn name(&self) -> &str {
        &self.info.client.name
    }

    fn render(&self) -> Value {
        let (info, client) = (&self.info, &self.info.client);
        json!({
            "name": client.name,
            "node": self.node_name,
            "vhost": client.vhost,
            "user": client.user,
            "state": if info.blocked { "blocked" } else { "running" },
            "type": "network",
            "protocol": "AMQP 0-9-1",
            "ssl": client.tls,
            "auth_mechanism": client.mechanism,
            "host": client.local.ip().to_canonical(),
            "port": client.local.port(),
            "peer_host": self.peer_host(),
            "peer_port": client.peer.port(),
            "connected_at": client.connected_at.0,
            "channels": info.channels.len(),
            "channel_max": client.channel_max,
            "frame_max": client.frame_max,
            "timeout": client.heartbeat_seconds,
            "recv_oct": info.received_bytes,
            "send_oct": info.sent_bytes,
            "user_provided_name": self.client_name(),
            "client_properties": to_json(&client.properties),
        })
    }
}

impl Channel<'_> {
    fn consumers(&self, request: &Request) -> impl Iterator<Item = Value> {
        self.info.consumers.iter().map(|consumer| self.consumer(request, consumer))
    }

    fn consumer(&self, request: &Request, consumer: &ConsumerInfo) -> Value {
        let client = &self.connection.info.client;
        let queue = request.view.topology.queue_by_id(consumer.queue_id);
        let timeout = queue.and_then(|queue| queue.settings.consumer_timeout);
        let timeout_ms = timeout.unwrap_or(request.broker.limits.consumer_timeout).as_millis() as i64;
        let own_timeout_ms = consumer.arguments.get(b"x-consumer-timeout").and_then(|value| value.as_i64());
        let status = request.view.queue(consumer.queue_id).and_then(|handle| handle.status());
        let is_single = queue.is_some_and(|queue| queue.settings.single_active_consumer);
        let is_waiting = is_single && status.and_then(|status| status.active_consumer) != Some(consumer.id);
        let activity = match (consumer.paused, is_waiting, is_single) {
            (true, ..) => "paused",
            (_, true, _) => "waiting",
            (.., true) => "single_active",
            _ => "up",
        };
        json!({
            "consumer_tag": consumer.tag,
            "queue": {"vhost": client.vhost, "name": consumer.queue},
            "ack_required": !consumer.no_ack,
            "exclusive": consumer.exclusive,
            "prefetch_count": consumer.prefetch,
            "arguments": to_json(&consumer.arguments),
            "consumer_timeout": own_timeout_ms.unwrap_or(timeout_ms),
            "active": !consumer.paused && !is_waiting,
            "activity_status": activity,
            "messages_unacknowledged": consumer.unacked,
            "client_name": self.connection.client_name(),
            "channel_details": {
                "name": self.name,
                "number": self.info.number,
                "connection_name": client.name,
                "node": self.connection.node_name,
                "user": client.user,
                "peer_host": self.connection.peer_host(),
                "peer_port": client.peer.port(),
            },
        })
    }
}

impl Row for Channel<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn render(&self) -> Value {
        let (info, client) = (self.info, &self.connection.info.client);
        json!({
            "name": self.name,
            "number": info.number,
            "node": self.connection.node_name,
            "vhost": client.vhost,
            "user": client.user,
            "state": "running",
            "confirm": info.confirms,
            "transactional": info.transactional,
            "prefetch_count": info.prefetch,
            "global_prefetch_count": info.global_prefetch,
            "consumer_count": info.consumers.len(),
            "messages_unacknowledged": info.unacked,
            "messages_unconfirmed": info.unconfirmed,
            "messages_uncommitted": info.uncommitted_messages,
            "acks_uncommitted": info.uncommitted_acks,
            "message_stats": {"publish": info.published, "deliver_get": info.delivered, "ack": info.acknowledged},
            "connection_details": {
                "name": client.name,
                "peer_host": self.connection.peer_host(),
                "peer_port": client.peer.port(),
            },
        })
    }
}
