//! What applications do on each node. They die with it, and no other failure may show to them.

use std::time::Duration;

use leveret_catalog::{Asker, Command as Topology, DeclareQueue, Deletion, ManageQueue, QueueKind};
use leveret_queue::{
    BatchBuilder, Command, Condition, Message, Reading, Reply, StreamOffset, Subscription, Verdict,
    credit_cost,
};
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, sleep, timeout_at};

use super::ledger::{Ledger, MessageId, Phase, body};
use super::patterns::{self, DELAYS, KEYED, LATER, MIXED};
use super::streams::STREAM;
use super::world::Dice;
use crate::{Event, Mailbox, Node, QueueHandle, ReplyTo};

pub const QUEUES: [&str; 10] = ["plain", WORK, "waits", DEAD, CLASSIC, KEYED, LATER, DELAYS, MIXED, STREAM];
/// They send to `DEAD`: the first by rejection and at its delivery limit, the others by expiry.
pub const DEAD_LETTERING: [&str; 3] = [WORK, "waits", MIXED];
pub const WORK: &str = "work";
pub const DEAD: &str = "dead";
/// Until it is converted.
pub const CLASSIC: &str = "classic";

fn declaration(name: &str) -> Topology {
    match name {
        DELAYS => patterns::delayed_exchange(),
        CLASSIC => managed(name, QueueKind::Classic),
        STREAM => Topology::DeclareQueue(queue(name, "stream")),
        _ => Topology::DeclareQueue(queue(name, "quorum")),
    }
}

/// As a resource declares it.
pub fn managed(name: &str, kind: QueueKind) -> Topology {
    let queue = queue(name, if kind == QueueKind::Classic { "classic" } else { "quorum" });
    Topology::ManageQueue(ManageQueue { owner: "simulation".into(), queue })
}

fn queue(name: &str, kind: &str) -> DeclareQueue {
    let mut arguments = patterns::arguments(name);
    arguments.insert("x-queue-type", kind);
    if DEAD_LETTERING.contains(&name) {
        arguments.insert("x-dead-letter-exchange", "");
        arguments.insert("x-dead-letter-routing-key", DEAD);
    }
    if name == "waits" {
        arguments.insert("x-message-ttl", 200);
    }
    DeclareQueue::durable("/".into(), name.into(), arguments)
}

pub async fn declare(node: &Node, ledger: &Ledger) {
    let commands = QUEUES.map(declaration).into_iter().chain([patterns::delayed_binding()]);
    node.request_all(commands.collect()).await.expect("a healthy cluster takes a declare");
    ledger.book().phase = Phase::Working;
}

/// Returns whether it is done, and must then be obeyed by every node that routes.
pub async fn declare_or_delete(node: Node, name: String, exists: bool) -> bool {
    if exists {
        return node.request(Asker::Broker, declaration(&name)).await.is_ok();
    }
    let deletion = Deletion { vhost: "/".into(), name: name.into(), id: None, owner: None };
    node.delete_queue(Asker::Broker, deletion, Condition::default()).await.is_ok()
}

pub fn handle(node: &Node, queue: &str) -> Option<QueueHandle> {
    let view = node.view();
    view.queue(view.topology.queue("/", queue)?.id).cloned()
}

pub fn start(node: &Node, ledger: &Ledger, dice: &mut Dice) {
    for queue in QUEUES {
        let mut client =
            || Client { node: node.clone(), ledger: ledger.clone(), dice: Dice::from_rng(dice), queue };
        let (mut publisher, consumer, mut admin) = (client(), client(), client());
        if ![DEAD, DELAYS].contains(&queue) && publisher.dice.random_ratio(1, 3) {
            node.spawn(publisher.publish());
        }
        if queue != DELAYS {
            node.spawn(consumer.consume());
        }
        if [DEAD, DELAYS, CLASSIC, KEYED, MIXED].contains(&queue) && admin.dice.random_ratio(1, 3) {
            node.spawn(admin.administer());
        }
    }
}

pub struct Client {
    node: Node,
    pub ledger: Ledger,
    pub dice: Dice,
    pub queue: &'static str,
}

impl Client {
    pub fn phase(&self) -> Phase {
        self.ledger.book().phase
    }

    pub async fn pause(&mut self, longest_ms: u64) {
        sleep(Duration::from_millis(self.dice.random_range(0..=longest_ms))).await;
    }

    pub async fn connect(&mut self) -> Option<QueueHandle> {
        self.node.ready().await;
        while self.phase() == Phase::Declaring {
            self.pause(100).await;
        }
        handle(&self.node, self.queue)
    }

    pub fn complain(&self, what: String) {
        let mut book = self.ledger.book();
        if !book.lost.contains(self.queue) {
            book.findings.push(format!("a client of {} {what}", self.queue));
        }
    }

    async fn publish(mut self) {
        let Some(queue) = self.connect().await else { return };
        let queue = handle(&self.node, DELAYS).filter(|_| self.queue == LATER).unwrap_or(queue);
        let mailbox = Mailbox::default();
        self.ledger.book().publishers += 1;
        let publisher = self.ledger.book().publishers;
        let (mut batches, mut open, mut next) = (Vec::<Vec<MessageId>>::new(), 0, 0);
        while self.phase() == Phase::Working || open > 0 {
            if self.phase() == Phase::Working && open < 8 && self.node.may_route() {
                let ids: Vec<_> =
                    (next..next + self.dice.random_range(1..5)).map(|number| (publisher, number)).collect();
                let mut builder = BatchBuilder::default();
                let repeated = Some((publisher, self.dice.random_range(0..=next))).filter(|id| {
                    self.queue == KEYED || self.queue == CLASSIC && self.ledger.book().confirmed.contains(id)
                });
                for id in ids.iter().chain(&repeated) {
                    builder.push(&Message {
                        body: &body(*id),
                        properties: &patterns::properties(self.queue, *id),
                        persistent: true,
                        ttl: patterns::ttl(self.queue, *id),
                        ..Message::default()
                    });
                    self.ledger.book().sent.entry(*id).or_insert((self.queue, Instant::now()));
                }
                queue.publish(&mailbox, [(builder.finish().unwrap(), batches.len() as u64)]);
                (next, open) = (next + ids.len() as u32, open + 1);
                batches.push(ids);
            }
            let longest_ms = if self.dice.random() { 10 } else { 1200 };
            self.pause(longest_ms).await;
            for event in take(&mailbox) {
                open -= 1;
                match event {
                    Event::Reply { token, reply: Reply::Done } => {
                        self.ledger.book().confirmed.extend(&batches[token as usize])
                    }
                    Event::Reply { reply: Reply::Unavailable, .. }
                        if self.queue == CLASSIC || self.node.is_stopping() => {}
                    other => self.complain(format!("was answered {other:?}")),
                }
            }
        }
    }

    /// Comes and goes, so that backlogs build up, until the time comes to drain them.
    async fn consume(mut self) {
        let Some(queue) = self.connect().await else { return };
        loop {
            self.pause(if self.phase() == Phase::Draining { 200 } else { 6000 }).await;
            if self.phase() != Phase::Resting {
                self.hold_session(&queue).await;
            }
        }
    }

    async fn hold_session(&mut self, queue: &QueueHandle) {
        let (mailbox, consumer, phase) = (Mailbox::default(), self.node.consumer_id(), self.phase());
        let reply_to = |token| ReplyTo { mailbox: mailbox.clone(), token };
        if phase == Phase::Working && self.queue != STREAM && self.dice.random_ratio(1, 5) {
            (0..4).for_each(|number| queue.request(Command::Get { consumer, number }, reply_to(number)));
        } else {
            let options = Subscription {
                prefetch: [0, 1, 5, 50][self.dice.random_range(0..4)],
                ..Subscription::default()
            };
            let known = self.ledger.book().readings.known.len() as u64;
            let from = StreamOffset::Number(self.dice.random_range(known.saturating_sub(20)..=known));
            let reading = (self.queue == STREAM).then(|| Box::new(Reading { from, ..Reading::default() }));
            queue.request(Command::Subscribe { consumer, options, first: 0, reading }, reply_to(0));
        }
        let seconds = if phase == Phase::Working { self.dice.random_range(0.1..3.0) } else { 1000.0 };
        let (end, mut next) = (Instant::now() + Duration::from_secs_f64(seconds), 0);
        'session: while timeout_at(end, mailbox.wait()).await.is_ok()
            && self.phase() == phase
            && Instant::now() < end
        {
            for event in take(&mailbox) {
                let parcel = match event {
                    Event::Parcel(parcel) => parcel,
                    Event::Reply { reply: Reply::Unavailable, .. } => break 'session,
                    Event::Reply { .. } => continue,
                    Event::Cancelled(_) if self.node.is_stopping() => return,
                    Event::Cancelled(_) => return self.complain("was cancelled".to_owned()),
                };
                if parcel.first < std::mem::replace(&mut next, parcel.first + parcel.picks.len() as u64) {
                    self.complain(format!("got delivery number {} again", parcel.first));
                }
                for (number, index) in (parcel.first..).zip(parcel.picks.iter()) {
                    let (message, mut book) = (parcel.batch.get(index), self.ledger.book());
                    let id = match parcel.offset {
                        Some(offset) => book.note_reading(consumer, offset as usize + index, message),
                        None => book.note_delivery(self.queue, &parcel, message),
                    };
                    let verdict = match self.dice.random_range(0..10) {
                        _ if self.queue == STREAM => Verdict::Ack,
                        0 if phase == Phase::Working => continue,
                        1 if phase == Phase::Working => Verdict::Requeue,
                        2..6 if self.queue == WORK => Verdict::Reject,
                        _ => Verdict::Ack,
                    };
                    book.acknowledged.extend((verdict == Verdict::Ack).then_some(id));
                    let amount = credit_cost(&message);
                    queue.send_all([
                        Command::Settle { consumer, numbers: number..number + 1, verdict },
                        Command::Credit { consumer, amount },
                    ]);
                }
            }
            self.pause(if phase == Phase::Working { 100 } else { 0 }).await;
        }
        queue.send(Command::Detach { consumer, unsent: u64::MAX });
    }
}

fn take(mailbox: &Mailbox) -> Vec<Event> {
    let mut events = Vec::new();
    mailbox.take(&mut events);
    events
}
