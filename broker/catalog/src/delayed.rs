//! An `x-delayed-message` exchange keeps its messages in a replicated queue of its own, which comes and
//! goes with it. That queue can be counted, browsed and purged, but not bound, published to or deleted.

use std::sync::Arc;

use leveret_amqp::FieldTable;
use leveret_queue::{DeadLetter, Settings};

use crate::refusal::MAX_NAME_BYTES;
use crate::{Applied, Catalog, Cause, Exchange, Name, NodeId, Queue, QueueKind, Refusal, Terms};

const PREFIX: &str = "amq.delayed.";

impl Exchange {
    /// The name of the queue that holds its delayed messages.
    pub fn delay_queue(&self) -> Option<Name> {
        self.rules.delayed_type.map(|_| format!("{PREFIX}{}", self.name).into())
    }
}

impl Queue {
    /// The exchange whose delayed messages it holds.
    pub fn delays_for(&self) -> Option<&str> {
        self.name.strip_prefix(PREFIX).filter(|_| self.settings.delays)
    }

    pub(crate) fn check_not_for_delays(&self) -> Result<(), Refusal> {
        let Some(exchange) = self.delays_for() else { return Ok(()) };
        let text = format!(
            "{} holds the delayed messages of exchange '{exchange}', and lives as long as that does",
            self.object()
        );
        Err(Refusal::new(Cause::Reserved, text))
    }
}

impl Catalog {
    pub(crate) fn new_delay_queue(
        &self,
        exchange: &Exchange,
        members: &[NodeId],
    ) -> Result<Option<Arc<Queue>>, Refusal> {
        let Some(name) = exchange.delay_queue() else { return Ok(None) };
        let vhost = self.store.vhost(&exchange.vhost)?;
        if name.len() > MAX_NAME_BYTES || vhost.queues.contains_key(&name) {
            let (object, bytes) = (exchange.object(), MAX_NAME_BYTES - PREFIX.len());
            let text = format!(
                "{object} delays messages, so its name may have {bytes} bytes at most, and no queue may be called '{name}'"
            );
            return Err(Refusal::new(Cause::Invalid, text));
        }
        let onward = DeadLetter { exchange: exchange.name.to_string(), routing_key: None };
        let queue = Queue {
            id: self.next_queue_id,
            vhost: exchange.vhost.clone(),
            name,
            kind: QueueKind::Quorum,
            durable: true,
            auto_delete: false,
            exclusive: None,
            members: members.to_vec(),
            terms: Terms::of_client(FieldTable::new()),
            policies: Applied::default(),
            settings: Settings { delays: true, dead_letter: Some(onward), ..Settings::default() },
        };
        self.store.check_room_for(queue.object(), vhost.queues.len())?;
        Ok(Some(Arc::new(queue)))
    }
}
