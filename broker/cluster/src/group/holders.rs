//! This node's consumers of one queue: where their parcels go, and how to subscribe them again if the
//! queue has forgotten them.

use std::collections::BTreeMap;

use leveret_queue::{Command, ConsumerId, DeliveryNumber, Notice, Parcel, Reply, StreamOffset, Subscription};

use super::{Event, Mailbox};

struct Holder {
    mailbox: Mailbox,
    next: DeliveryNumber,
    /// The `Subscribe` that would go on from here. `None` for gets, and once cancelled.
    subscribe: Option<Command>,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Subscribing,
    Resubscribing,
    Settled,
}

#[derive(Default)]
pub struct Holders(BTreeMap<ConsumerId, Holder>);

impl Holders {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn cursors(&self) -> Vec<(ConsumerId, DeliveryNumber)> {
        self.0.iter().map(|(id, holder)| (*id, holder.next)).collect()
    }

    /// Sees each command when it is requested.
    pub fn note_command(&mut self, command: &Command, mailbox: Option<&Mailbox>) {
        match (command, mailbox) {
            (Command::Subscribe { consumer, first, .. }, Some(mailbox)) => {
                let (mailbox, subscribe) = (mailbox.clone(), Some(command.clone()));
                self.0.insert(
                    *consumer,
                    Holder { mailbox, next: *first, subscribe, standing: Standing::Subscribing },
                );
            }
            (
                Command::Get { consumer, number } | Command::GetAtMost { consumer, number, .. },
                Some(mailbox),
            ) => {
                let holder = || Holder {
                    mailbox: mailbox.clone(),
                    next: *number,
                    subscribe: None,
                    standing: Standing::Settled,
                };
                self.0.entry(*consumer).or_insert_with(holder);
            }
            (Command::Cancel(consumer), _) => {
                self.0.get_mut(consumer).into_iter().for_each(|holder| holder.subscribe = None)
            }
            (Command::Detach { consumer, .. }, _) => drop(self.0.remove(consumer)),
            (&Command::Adjust { consumer, prefetch, paused }, _) => {
                if let Some(Holder { subscribe: Some(Command::Subscribe { options, .. }), .. }) =
                    self.0.get_mut(&consumer)
                {
                    *options = Subscription { prefetch, paused, ..*options };
                }
            }
            _ => {}
        }
    }

    /// Sees each reply, and returns what the requester is told.
    pub fn note_reply(&mut self, command: &Command, reply: Reply) -> Reply {
        match (command, &reply) {
            (Command::Subscribe { consumer, .. }, _) => self.note_subscribed(*consumer, &reply),
            // The consumer was evicted before its parcel got here, so the message is ready again.
            (
                Command::Get { consumer, number } | Command::GetAtMost { consumer, number, .. },
                Reply::Counts(_),
            ) if self.0.get(consumer).is_some_and(|holder| holder.next <= *number) => {
                return Reply::Empty;
            }
            // The next session does not bring the consumer back.
            (Command::Cancel(_), Reply::Unavailable) => return Reply::Done,
            _ => {}
        }
        reply
    }

    fn note_subscribed(&mut self, id: ConsumerId, reply: &Reply) {
        let Some(holder) = self.0.get_mut(&id) else { return };
        match (std::mem::replace(&mut holder.standing, Standing::Settled), reply) {
            (_, Reply::Done) | (Standing::Resubscribing, Reply::Unavailable) => {}
            (Standing::Subscribing, _) => drop(self.0.remove(&id)),
            _ => holder.cancel(id),
        }
    }

    /// Returns the command that subscribes a lost consumer again.
    pub fn take_notice(&mut self, notice: Notice) -> Option<Command> {
        match notice {
            Notice::Parcel(parcel) => {
                self.0.get_mut(&parcel.consumer)?.deliver(parcel);
                None
            }
            Notice::Lost(id) => self.0.get_mut(&id)?.resubscribe(),
        }
    }

    pub fn resubscribe_all(&mut self) -> impl Iterator<Item = Command> {
        self.0.values_mut().filter_map(Holder::resubscribe)
    }

    pub fn cancel_all(&mut self) {
        self.0.iter_mut().for_each(|(id, holder)| holder.cancel(*id));
    }
}

impl Holder {
    fn deliver(&mut self, parcel: Parcel) {
        self.next = parcel.first + parcel.picks.len() as u64;
        if let (Some(offset), Some(Command::Subscribe { reading, .. })) = (parcel.offset, &mut self.subscribe)
        {
            let last = parcel.picks.iter().last().unwrap_or(0) as u64;
            reading.get_or_insert_default().from = StreamOffset::Number(offset + last + 1);
        }
        self.mailbox.push(Event::Parcel(parcel));
    }

    /// Its numbers go on, so that late acknowledgements of what it lost match nothing.
    fn resubscribe(&mut self) -> Option<Command> {
        let mut command = self.subscribe.clone().filter(|_| self.standing == Standing::Settled)?;
        self.standing = Standing::Resubscribing;
        if let Command::Subscribe { first, .. } = &mut command {
            *first = self.next;
        }
        Some(command)
    }

    fn cancel(&mut self, id: ConsumerId) {
        if self.subscribe.take().is_some() {
            self.mailbox.push(Event::Cancelled(id));
        }
    }
}
