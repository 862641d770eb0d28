//! A queue as the API shows it.

use std::time::{Duration, UNIX_EPOCH};

use leveret_catalog::{Applied, Queue, Terms};
use leveret_cluster::{Member, QueueStatus, View};
use leveret_queue::{NodeId, Timestamp};
use serde_json::{Map, Value, json};

use super::listing::{Row, dig};
use super::rates::{self, Activity};
use super::table::to_json;
use crate::broker::Broker;

/// What the rows of one answer share.
pub struct Setting {
    members: Vec<Member>,
    now: Timestamp,
}

pub struct QueueRow<'a> {
    pub queue: &'a Queue,
    /// None while no node in reach leads the queue.
    pub status: Option<QueueStatus>,
    pub activity: Activity,
    setting: &'a Setting,
}

/// A field that is known only while the queue has a leader.
type Figure = fn(&QueueRow, &QueueStatus) -> Value;
type Fact = fn(&QueueRow) -> Value;

/// Fields are listed one by one, so that a sort computes only its own.
const FIGURES: &[(&str, Figure)] = &[
    ("messages", |_, status| (status.counts.ready + status.counts.unacked).into()),
    ("messages_ready", |_, status| status.counts.ready.into()),
    ("messages_unacknowledged", |_, status| status.counts.unacked.into()),
    ("messages_delayed", |_, status| status.counts.delayed.into()),
    ("dead_letters_pending", |_, status| status.counts.dead_letters.into()),
    ("message_bytes", |_, status| status.counts.ready_bytes.into()),
    ("message_bytes_ready", |_, status| status.counts.ready_bytes.into()),
    ("consumers", |_, status| status.counts.consumers.into()),
    ("oldest_message_age_seconds", |row, status| {
        status.head_arrival.map(|arrival| row.setting.now.since(arrival).as_secs_f64()).into()
    }),
    ("messages_details.rate", |row, _| row.activity.growth.into()),
    ("message_stats.publish", |_, status| status.totals.published.into()),
    ("message_stats.publish_details.rate", |row, _| row.activity.publish.into()),
    ("message_stats.deliver_get", |_, status| status.totals.delivered.into()),
    ("message_stats.deliver_get_details.rate", |row, _| row.activity.deliver.into()),
    ("message_stats.ack", |_, status| status.totals.acknowledged.into()),
    ("message_stats.ack_details.rate", |row, _| row.activity.ack.into()),
];

const FACTS: &[(&str, Fact)] = &[
    ("vhost", |row| (*row.queue.vhost).into()),
    ("name", |row| (*row.queue.name).into()),
    ("type", |row| row.queue.kind.name().into()),
    ("durable", |row| row.queue.durable.into()),
    ("auto_delete", |row| row.queue.auto_delete.into()),
    ("exclusive", |row| row.queue.exclusive.is_some().into()),
    ("arguments", |row| arguments(row.queue)),
    ("state", |row| if row.status.is_some() { "running" } else { "down" }.into()),
    ("node", |row| row.setting.name(row.leader().or(row.queue.members.first().copied()))),
];

impl Setting {
    pub fn of(broker: &Broker) -> Self {
        Self { members: broker.node.members(), now: broker.node.now() }
    }

    pub fn row<'a>(&'a self, view: &View, rates: &rates::Queues, queue: &'a Queue) -> QueueRow<'a> {
        let status = view.queue(queue.id).and_then(|handle| handle.status());
        QueueRow { queue, status, activity: rates.activity(queue.id), setting: self }
    }

    fn member(&self, node: NodeId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == node)
    }

    /// A node that has left the cluster has only its id.
    fn name(&self, node: Option<NodeId>) -> Value {
        node.map(|node| self.member(node).map_or_else(|| node.to_string(), |member| member.name.clone()))
            .into()
    }

    fn is_reachable(&self, node: NodeId) -> bool {
        self.member(node).is_some_and(|member| member.reachable)
    }
}

impl QueueRow<'_> {
    fn leader(&self) -> Option<NodeId> {
        self.status.as_ref().map(|status| status.leader)
    }

    fn add_replicas(&self, object: &mut Value) {
        let (setting, members) = (self.setting, self.queue.members.iter().copied());
        object["leader"] = setting.name(self.leader());
        object["members"] = members.clone().map(|node| setting.name(Some(node))).collect();
        let online = members.filter(|&node| setting.is_reachable(node));
        object["online"] = online.map(|node| setting.name(Some(node))).collect();
        let replicas = self.status.iter().flat_map(|status| &status.replicas).map(|replica| {
            json!({
                "node": setting.name(Some(replica.node)),
                "leader": Some(replica.node) == self.leader(),
                "voter": replica.voter,
                "reachable": setting.is_reachable(replica.node),
                "lag_entries": replica.lag_entries,
            })
        });
        object["replicas"] = replicas.collect();
    }
}

impl Row for QueueRow<'_> {
    fn name(&self) -> &str {
        &self.queue.name
    }

    fn render(&self) -> Value {
        let mut object: Value = FACTS.iter().map(|(name, fact)| (*name, fact(self))).collect();
        add_governance(&mut object, &self.queue.terms, &self.queue.policies);
        if self.queue.kind.is_replicated() {
            self.add_replicas(&mut object);
        }
        let Some(status) = &self.status else { return object };
        for (path, figure) in FIGURES {
            *path.split('.').fold(&mut object, |place, key| &mut place[key]) = figure(self, status);
        }
        if let Some(since) = self.activity.idle_since {
            let since = humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(since.0));
            object["idle_since"] = since.to_string().replace('Z', "+00:00").into();
        }
        object
    }

    fn field(&self, path: &str) -> Value {
        if let Some((_, figure)) = FIGURES.iter().find(|(name, _)| *name == path) {
            return self.status.as_ref().map_or(Value::Null, |status| figure(self, status));
        }
        match FACTS.iter().find(|(name, _)| *name == path) {
            Some((_, fact)) => fact(self),
            None => dig(&self.render(), path).clone(),
        }
    }
}

/// The arguments in force, with the type among them as RabbitMQ has it.
pub fn arguments(queue: &Queue) -> Value {
    let mut arguments: Map<_, _> = to_json(queue.terms.in_force());
    arguments.insert("x-queue-type".to_owned(), queue.kind.name().into());
    arguments.into()
}

/// Who, besides clients, decides the settings of a queue or an exchange.
pub fn add_governance(object: &mut Value, terms: &Terms, policies: &Applied) {
    object["owner"] = terms.owner().map(|owner| &**owner).into();
    object["policy"] = policies.policy.as_deref().into();
    object["operator_policy"] = policies.operator_policy.as_deref().into();
    object["effective_policy_definition"] = to_json(&policies.definition).into();
}
