//! What an administrator does to queues under traffic: browses, deletes and redrives messages, and converts
//! the classic queue.

use leveret_catalog::{Asker, QueueKind};
use leveret_queue::{Command, Glimpse, Reply, Ticket};
use rand::RngExt;

use super::clients::{self, CLASSIC, Client, DEAD};
use super::ledger::{Ledger, Phase, id_of};
use super::patterns::MIXED;
use crate::{Node, QueueHandle};

pub async fn convert(node: Node, ledger: Ledger) {
    if node.request(Asker::Broker, clients::managed(CLASSIC, QueueKind::Quorum)).await.is_ok() {
        ledger.book().is_converted = true;
    }
}

/// The first waiting messages, unless the queue is out of reach.
pub async fn browse(queue: &QueueHandle) -> Option<Vec<Glimpse>> {
    match queue.ask(Command::Browse { from: Ticket::default(), limit: 1000 }).await {
        Reply::Page(page) => Some(page.messages),
        _ => None,
    }
}

impl Client {
    pub async fn administer(mut self) {
        let Some(queue) = self.connect().await else { return };
        while self.phase() == Phase::Working {
            self.pause(2000).await;
            let mut chosen = browse(&queue).await.unwrap_or_default();
            if self.queue == MIXED {
                self.check_none_is_overdue(&chosen);
            }
            chosen.retain(|_| self.dice.random_ratio(1, 3));
            if self.queue == DEAD {
                queue.ask(Command::Redrive(chosen.iter().map(|glimpse| glimpse.ticket).collect())).await;
            } else if let Some(glimpse) = chosen.last() {
                self.remove(&queue, glimpse).await;
            }
        }
    }

    /// An arrival shows how far the queue's time has come.
    fn check_none_is_overdue(&self, waiting: &[Glimpse]) {
        let Some(now) = waiting.iter().map(|glimpse| glimpse.arrived).max() else { return };
        for Glimpse { batch, arrived, .. } in waiting {
            if batch.get(0).ttl.is_some_and(|ttl| arrived.after(ttl) <= now) {
                self.complain(format!("found {:?} after its time", id_of(&batch.get(0))));
            }
        }
    }

    async fn remove(&self, queue: &QueueHandle, glimpse: &Glimpse) {
        let id = id_of(&glimpse.batch.get(0));
        *self.ledger.book().removals_asked.entry(id).or_default() += 1;
        let reply = queue.ask(Command::Remove(vec![glimpse.ticket])).await;
        let mut book = self.ledger.book();
        match reply {
            Reply::Count(0) => *book.removals_asked.entry(id).or_default() -= 1,
            Reply::Count(_) if !book.removed.insert(id) => {
                book.findings.push(format!("{id:?} was deleted twice"))
            }
            _ => {}
        }
    }
}
