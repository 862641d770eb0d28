mod declaring;
mod exclusive;
mod managed;
mod model;
mod patterns;
mod policies;
mod tenants;

use leveret_amqp::{FieldTable, FieldValue, TableRef};
use leveret_queue::QueueId;

use crate::*;

const ALICE: ConnectionId = ConnectionId { node: NodeId(1), boot: 1, number: 1 };
const BOB: ConnectionId = ConnectionId { number: 2, ..ALICE };

/// A node in miniature: it plans a request, applies it and then its follow-ups.
struct Broker {
    topology: Topology,
    log: Vec<Command>,
    changes: Vec<Change>,
    exclusive_ids: u64,
}

impl Broker {
    fn new() -> Self {
        let mut broker =
            Self { topology: Topology::default(), log: Vec::new(), changes: Vec::new(), exclusive_ids: 0 };
        broker.admin(Command::PutVhost { name: "/".into() }).unwrap();
        broker
            .admin(Command::PutUser(User { name: "app".into(), password: None, tags: Vec::new() }))
            .unwrap();
        broker.admin(grant(".*", ".*", ".*")).unwrap();
        broker
    }

    fn admin(&mut self, command: Command) -> Result<Effect, Refusal> {
        self.run(self.topology.plan(Asker::Broker, command)?)
    }

    fn client(&mut self, command: Command) -> Result<Effect, Refusal> {
        self.run(self.topology.plan(Asker::Client { user: "app", connection: ALICE }, command)?)
    }

    fn declare(&mut self, declare: DeclareQueue) -> Result<Effect, Refusal> {
        self.client(Command::DeclareQueue(declare))
    }

    fn declare_exclusive(&mut self, connection: ConnectionId, name: &str) -> Result<Effect, Refusal> {
        self.exclusive_ids += 1;
        let id = QueueId(1 << 63 | self.exclusive_ids);
        self.run(self.topology.plan_exclusive_queue("app", connection, &queue(name, []), id)?)
    }

    fn run(&mut self, plan: Plan) -> Result<Effect, Refusal> {
        let before = self.changes.len();
        let outcome = match plan {
            Plan::Done(outcome) => outcome,
            Plan::Log(command) => {
                self.log.push(command.clone());
                self.topology.apply(&command, &mut self.changes)?
            }
            Plan::Exclusive(command) => self.topology.apply_exclusive(&command, &mut self.changes)?,
        };
        for command in self.topology.follow_ups(&self.changes[before..]) {
            self.admin(command).unwrap();
        }
        Ok(outcome.effect)
    }

    fn queue(&self, name: &str) -> &Queue {
        self.topology.queue("/", name).unwrap()
    }
}

fn reached(topology: &Topology, exchange: &str, key: &str) -> Vec<String> {
    let mut route = Route::default();
    let _ = topology.route("/", exchange.as_bytes(), &[key.as_bytes()], TableRef::default(), &mut route);
    let mut names: Vec<_> =
        route.queues().iter().map(|id| topology.queue_by_id(*id).unwrap().name.to_string()).collect();
    names.sort();
    names
}

fn grant(configure: &str, write: &str, read: &str) -> Command {
    let [configure, write, read] =
        [configure, write, read].map(|source| source.to_owned().try_into().unwrap());
    Command::PutPermissions(Permissions { vhost: "/".into(), user: "app".into(), configure, write, read })
}

fn grant_topics(write: &str, read: &str) -> Command {
    Command::PutTopicPermissions(
        TopicPermissions::new("/".into(), "app".into(), "amq.topic".into(), write, read).unwrap(),
    )
}

fn limit(limit: Limit, of: &str, value: Option<u64>) -> Command {
    Command::SetLimit { limit, of: of.into(), value }
}

fn policy<const N: usize>(name: &str, pattern: &str, definition: [(&str, FieldValue); N]) -> Policy {
    Policy {
        vhost: "/".into(),
        name: name.into(),
        operator: false,
        pattern: pattern.to_owned().try_into().unwrap(),
        apply_to: ApplyTo::All,
        priority: 0,
        definition: FieldTable::from_iter(definition),
    }
}

fn queue<const N: usize>(name: &str, arguments: [(&str, FieldValue); N]) -> DeclareQueue {
    let declare = DeclareQueue::durable("/".into(), name.into(), FieldTable::from_iter(arguments));
    DeclareQueue { members: vec![NodeId(1), NodeId(2), NodeId(3)], ..declare }
}

fn exchange(name: &str) -> DeclareExchange {
    DeclareExchange {
        vhost: "/".into(),
        name: name.into(),
        kind: "direct".into(),
        durable: true,
        auto_delete: false,
        internal: false,
        arguments: FieldTable::new(),
        members: vec![NodeId(1)],
    }
}

fn binding(source: &str, queue: &str) -> Binding {
    Binding {
        vhost: "/".into(),
        source: source.into(),
        destination: Destination::Queue(queue.into()),
        routing_key: b"key".to_vec(),
        arguments: FieldTable::new(),
    }
}

fn exchange_binding(source: &str, destination: &str) -> Binding {
    Binding { destination: Destination::Exchange(destination.into()), ..binding(source, "") }
}

fn deletion<Id>(name: &str) -> Deletion<Id> {
    Deletion { vhost: "/".into(), name: name.into(), id: None, owner: None }
}

fn delete_exchange(name: &str, if_unused: bool) -> Command {
    Command::DeleteExchange { deletion: deletion(name), if_unused }
}

fn manage(queue: DeclareQueue) -> Command {
    Command::ManageQueue(ManageQueue { owner: "shop/q".into(), queue })
}

fn text(result: Result<Effect, Refusal>) -> String {
    result.unwrap_err().to_string()
}

fn cause(result: Result<Effect, Refusal>) -> Cause {
    result.unwrap_err().cause
}
