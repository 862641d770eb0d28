//! A leader tells every node how its queue stands, so that any of them can answer for it at once.

use std::time::Duration;

use leveret_queue::NodeId;
use tokio::time::Instant;

use super::replica::Replica;
use super::{Packet, QueueStatus, Turn};
use crate::error::Result;
use crate::link::Message;

const INTERVAL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Gossip {
    /// Whose word the handle shows, and of which term.
    source: Option<(NodeId, u64)>,
    quiet_until: Option<Instant>,
}

impl Gossip {
    pub fn hear(&mut self, turn: &Turn, term: u64, status: QueueStatus) {
        if self.source.is_none_or(|(_, known)| known <= term) {
            self.source = Some((status.leader, term));
            turn.handle.set_status(Some(status));
            turn.node.status_changed(turn.group);
        }
    }

    pub fn forget(&mut self, turn: &Turn, leader: NodeId) {
        if self.source.take_if(|(source, _)| *source == leader).is_some() {
            turn.handle.set_status(None);
            turn.node.status_changed(turn.group);
        }
    }

    pub fn ask(&self, turn: &mut Turn, node: NodeId) {
        if self.source.is_none() && node != turn.node.id {
            turn.send(node, Packet::WhoLeads);
        }
    }

    pub fn answer(&self, turn: &mut Turn, to: NodeId) {
        if let Some(((_, term), status)) =
            self.source.filter(|(leader, _)| *leader == turn.node.id).zip(turn.handle.status())
        {
            turn.send(to, Packet::Status { term, status: Box::new(status) });
        }
    }

    /// Takes back this node's word, if the handle shows it.
    pub fn abdicate(&mut self, turn: &Turn) {
        if self.source.is_some_and(|(leader, _)| leader == turn.node.id) {
            self.forget(turn, turn.node.id);
            turn.node.links.broadcast(&Message::Group(turn.group, Packet::Deposed));
        }
    }

    pub fn tell(&mut self, turn: &mut Turn, replica: &mut Replica) -> Result<()> {
        let me = turn.node.id;
        let Some((term, _)) = replica.duties else {
            self.abdicate(turn);
            return Ok(());
        };
        let is_known = self.source == Some((me, term));
        if let Some(at) = self.quiet_until.filter(|at| is_known && *at > turn.now) {
            turn.wake_at(at);
            return Ok(());
        }
        let (replicas, before) = (replica.replicas(turn), turn.handle.status().filter(|_| is_known));
        let mut status = QueueStatus {
            counts: Default::default(),
            totals: Default::default(),
            head_arrival: None,
            active_consumer: None,
            leader: me,
            replicas,
        };
        if let Some(queue) = replica.state.machine.queue() {
            (status.counts, status.totals) = (queue.counts(), queue.totals());
            status.active_consumer = queue.active_consumer();
            // Finding the head may read a page, which a queue that only grows has no need of.
            let departed = |status: &QueueStatus| status.totals.published.wrapping_sub(status.counts.ready);
            let known = before
                .as_ref()
                .filter(|before| departed(before) == departed(&status))
                .and_then(|it| it.head_arrival);
            status.head_arrival =
                if known.is_some() { known } else { queue.head_arrival(&mut replica.store)? };
        }
        if before.as_ref() != Some(&status) {
            self.quiet_until = Some(turn.now + INTERVAL);
            turn.node.links.broadcast(&Message::Group(
                turn.group,
                Packet::Status { term, status: Box::new(status.clone()) },
            ));
            self.source = None;
            self.hear(turn, term, status);
        }
        Ok(())
    }
}
