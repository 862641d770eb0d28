use std::time::Duration;

use anyhow::Result;
use leveret_amqp::FieldTable;
use leveret_amqp::method::{BasicConsume, BasicGet, BasicQos};

use crate::connection::{CHANNEL, Connection};
use crate::inbox::Inbox;
use crate::progress::{POLL, Progress};
use crate::topology::{Topology, subscriptions};
use crate::{Pattern, QueueType};

pub(crate) struct Consumer {
    connection: Connection,
    inbox: Inbox,
    /// The queues that it asks in turn, if it has subscribed to none.
    polled: Vec<String>,
}

impl Consumer {
    /// Returns once every subscription stands. A queue with a backlog delivers meanwhile.
    pub fn subscribe(mut connection: Connection, topology: &Topology, id: u16) -> Result<Self> {
        let load = &topology.load;
        connection.call(BasicQos { prefetch_count: load.prefetch, ..Default::default() })?;
        let names = subscriptions(load, id).map(|queue| topology.queue_name(queue));
        let (polled, subscribed): (Vec<_>, Vec<_>) = names.partition(|_| load.get);
        let mut consumer = Self { connection, inbox: Inbox::new(load, id), polled };
        for (index, name) in subscribed.iter().enumerate() {
            let tag = index.to_string();
            let offset = (load.queue_type == QueueType::Stream).then_some(("x-stream-offset", "next"));
            let consume = BasicConsume {
                queue: name.as_bytes(),
                consumer_tag: tag.as_bytes(),
                no_ack: load.ack_batch() == 0,
                arguments: FieldTable::from_iter(offset),
                ..Default::default()
            };
            consumer.connection.send(CHANNEL, consume)?;
            while consumer.inbox.subscribed <= index {
                consumer.connection.await_input()?;
                consumer.connection.frames(|frame| consumer.inbox.handle(frame))?;
            }
        }
        Ok(consumer)
    }

    /// Consumes until the run is over.
    pub fn run(self, progress: &Progress, patience: Duration) -> Result<Inbox> {
        let Self { mut connection, mut inbox, polled } = self;
        let mut polled = polled.iter().enumerate().cycle();
        connection.socket.set_read_timeout(Some(POLL))?;
        loop {
            let is_last = progress.is_over() && !inbox.awaits_get;
            // The next message of a key waits for this acknowledgement.
            if (is_last || inbox.load.pattern == Some(Pattern::Ordering)) && inbox.unacked > 0 {
                inbox.acknowledge();
            }
            if !is_last
                && !inbox.awaits_get
                && let Some((account, name)) = polled.next()
            {
                let (queue, no_ack) = (name.as_bytes(), inbox.load.ack_batch() == 0);
                BasicGet { queue, no_ack }.encode(CHANNEL, &mut inbox.output);
                (inbox.awaits_get, inbox.account) = (true, account);
            }
            connection.write(&inbox.output)?;
            inbox.output.clear();
            progress.add_consumed(std::mem::take(&mut inbox.consumed));
            // After the end there is one more read, in which a late duplicate would show.
            if connection.poll_input()? {
                inbox.arrival_nanos = progress.nanos();
                connection.frames(|frame| inbox.handle(frame))?;
            } else {
                // A broker that never answers a get must not keep a failed run from ending.
                inbox.awaits_get &= !progress.has_failed();
            }
            if is_last {
                break;
            }
        }
        connection.socket.set_read_timeout(Some(patience))?;
        connection.close().map(|()| inbox)
    }
}
