//! A leader's side of the sessions: it tells each attached front what was applied and what to deliver.

use std::collections::{BTreeMap, VecDeque};

use leveret_log::Position;
use leveret_queue::{Context, NodeId, Notice};

use super::packet::{Attach, Feed};
use super::{Packet, Turn};
use crate::error::Result;
use crate::machine::{Epoch, Sender, Sessions, State};
use crate::store::Store;

struct Listener {
    attempt: u64,
    epoch: Epoch,
    /// The last numbers that it was told are applied and stable.
    told: Option<(u64, u64)>,
}

#[derive(Default)]
pub struct Feeder {
    listeners: BTreeMap<NodeId, Listener>,
    /// Those that wait for this replica to start serving.
    applicants: BTreeMap<NodeId, Box<Attach>>,
    /// Of a classic queue: bundles that are applied, and durable only at this position.
    unstable: VecDeque<(Position, Sender)>,
}

impl Feeder {
    pub fn apply_for(&mut self, node: NodeId, attach: Box<Attach>) {
        // A packet of an ended link can overtake one of its successor.
        let latest = self
            .applicants
            .get(&node)
            .map(|it| it.attempt)
            .max(self.listeners.get(&node).map(|it| it.attempt));
        if latest < Some(attach.attempt) {
            self.listeners.remove(&node);
            self.applicants.insert(node, attach);
        }
    }

    pub fn is_listening(&self, node: NodeId, attempt: u64) -> bool {
        self.listeners.get(&node).is_some_and(|listener| listener.attempt == attempt)
    }

    pub fn forget(&mut self, node: NodeId) {
        self.listeners.remove(&node);
        self.applicants.remove(&node);
    }

    pub fn hold_until(&mut self, position: Position, sender: Sender) {
        self.unstable.push_back((position, sender));
    }

    pub fn redirect_all(&mut self, turn: &mut Turn, leader: Option<NodeId>) {
        let listeners = std::mem::take(&mut self.listeners).into_iter().map(|(node, it)| (node, it.attempt));
        let applicants =
            std::mem::take(&mut self.applicants).into_iter().map(|(node, it)| (node, it.attempt));
        listeners
            .chain(applicants)
            .for_each(|(node, attempt)| turn.send(node, Packet::Redirect { attempt, leader }));
    }

    pub fn feed(&mut self, turn: &mut Turn, store: &mut Store, state: &mut State, term: u64) -> Result<()> {
        let State { machine, sessions } = state;
        for (node, attach) in std::mem::take(&mut self.applicants) {
            let Attach { attempt, epoch, term: known_term, cursors } = *attach;
            if known_term > term {
                turn.send(node, Packet::Redirect { attempt, leader: None });
                continue;
            }
            self.listeners.insert(node, Listener { attempt, epoch, told: None });
            machine.queue().into_iter().for_each(|queue| queue.resume(node, &cursors));
        }
        let mut all_notices = Vec::new();
        if let Some(queue) = machine.queue() {
            // Until its session has begun, a node's consumers are those of an earlier one.
            let listens =
                |node| self.listeners.get(&node).is_some_and(|it| is_open(sessions, node, it.epoch));
            queue.feed_into(store, turn, listens, |node, notice| all_notices.push((node, notice)))?;
            if queue.has_put_off() {
                turn.await_outlet();
            }
        }
        while self.unstable.pop_front_if(|(position, _)| turn.is_durable(*position)).is_some() {}
        for (&node, listener) in &mut self.listeners {
            let session = sessions.of.get(&node).filter(|session| session.epoch == listener.epoch);
            let applied = session.map_or(0, |session| session.applied);
            let is_its = |sender: &&Sender| (sender.node, sender.epoch) == (node, listener.epoch);
            let stable = self
                .unstable
                .iter()
                .map(|(_, sender)| sender)
                .find(is_its)
                .map_or(applied, |it| it.first - 1);
            let its_notices = all_notices.extract_if(.., |(to, _)| *to == node).map(|(_, notice)| notice);
            let notices: Vec<_> =
                if node == turn.node.id { its_notices.collect() } else { its_notices.map(lighten).collect() };
            let told = listener.told.replace((applied, stable));
            if told != listener.told || !notices.is_empty() {
                let is_new = |(number, _): &&(u64, _)| told.is_none_or(|(told, _)| *number > told);
                let cx = &mut Context { store, now: sessions.time };
                let answers = (session.iter().flat_map(|session| &session.answers).filter(is_new))
                    .map(|(number, answer)| Ok((*number, machine.complete(cx, answer)?)))
                    .collect::<Result<_>>()?;
                let (attempt, incarnation) = (listener.attempt, sessions.incarnation);
                turn.send(
                    node,
                    Packet::Feed(Box::new(Feed {
                        attempt,
                        term,
                        incarnation,
                        applied,
                        stable,
                        answers,
                        notices,
                    })),
                );
            }
        }
        Ok(())
    }

    pub fn rest(&mut self) {
        self.unstable.shrink_to_fit();
    }
}

fn is_open(sessions: &Sessions, node: NodeId, epoch: Epoch) -> bool {
    sessions.of.get(&node).is_some_and(|session| session.epoch == epoch)
}

/// Another node is sent only the messages that are meant for its consumer.
fn lighten(mut notice: Notice) -> Notice {
    if let Notice::Parcel(parcel) = &mut notice {
        parcel.batch = parcel.batch.blank_all_but(parcel.picks);
    }
    notice
}
