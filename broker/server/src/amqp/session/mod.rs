//! An open connection's state, and one turn of it.

mod channels;
mod footprint;
mod frames;
mod gate;
mod oversight;
mod timers;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use leveret_amqp::{MethodId, ReplyCode};
use leveret_cluster::Event;
use leveret_queue::{ConsumerId, Reply};

use self::channels::Channels;
use self::footprint::Footprint;
use self::gate::Gate;
use self::timers::Timers;
use super::channel::Channel;
use super::exception::Result;
use super::input::Input;
use super::link::{Caller, ChannelKey, Finished, Link};
use super::output::Output;
use super::{Counter, Exception};

/// How long an ending connection waits for queues to answer what it has published.
const LANDING_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub enum Ending {
    /// The client sent `connection.close`.
    Agreed,
    Lost(String),
    /// By the broker, perhaps because of this method.
    Closed(Exception, MethodId),
}

pub struct Session {
    pub link: Link,
    /// For the next turn.
    pub finished: Vec<Finished>,
    pub sent_bytes: u64,
    received_bytes: u64,
    channels: Channels,
    /// The channels that have deliveries to send, in turn.
    serving: VecDeque<ChannelKey>,
    /// The frames of channels that cannot take them yet.
    held: BTreeMap<u16, BytesMut>,
    gate: Gate,
    footprint: Footprint,
    timers: Timers,
    /// With the time until which it waits for unanswered publishes.
    ending: Option<(Ending, Instant)>,
    can_read: bool,
    can_write: bool,
    events: Vec<Event>,
}

impl Session {
    pub fn new(caller: Caller, now: Instant) -> Self {
        let mut link = Link::new(caller, now);
        link.tally.add(Counter::ConnectionsOpened, 1);
        Self {
            footprint: Footprint::new(&link.caller.broker.room),
            link,
            finished: Vec::new(),
            sent_bytes: 0,
            received_bytes: 0,
            channels: Channels::default(),
            serving: VecDeque::new(),
            held: BTreeMap::new(),
            gate: Gate::default(),
            timers: Timers::new(now),
            ending: None,
            can_read: true,
            can_write: true,
            events: Vec::new(),
        }
    }

    /// Does all that can be done now. Gives the ending once nothing is left to wait for.
    pub fn turn(&mut self, now: Instant, input: &mut Input) -> Option<Ending> {
        self.link.now = now;
        // The lease vouches only for a view that is taken after it was checked.
        self.read_gauges();
        self.link.view.refresh(&self.link.caller.broker.node);
        self.read_quotas();
        self.take_news();
        let is_tick = self.link.next_tick <= now;
        if is_tick {
            self.link.forget_deadlines();
            self.link.check_flights();
        }
        self.take_frames(input);
        if is_tick {
            self.tick();
        }
        self.deliver();
        self.flush();
        self.rest(input);
        self.weigh(input);
        let (_, patience) = self.ending.as_ref()?;
        let is_over = self.held.is_empty() && (self.link.flights.is_empty() || self.link.is_due(*patience));
        self.ending.take_if(|_| is_over).map(|(ending, _)| ending)
    }

    fn take_news(&mut self) {
        for (key, result) in std::mem::take(&mut self.finished) {
            self.gate.note_finished(key);
            self.on_channel(key, |channel, link| channel.finish_operation(link, result));
        }
        let mut events = std::mem::take(&mut self.events);
        self.link.mailbox.take(&mut events);
        self.timers.is_active |= !events.is_empty();
        for event in events.drain(..) {
            match event {
                Event::Reply { token, reply } => match ChannelKey::of_token(token) {
                    Some(key) => self.on_channel(key, |channel, link| channel.take_reply(link, reply)),
                    None => self.land(token, &reply),
                },
                Event::Parcel(parcel) => {
                    if let Some(&key) = self.link.homes.get(&parcel.consumer) {
                        self.on_channel(key, |channel, link| channel.take_parcel(link, parcel));
                    }
                }
                Event::Cancelled(id) => self.on_home(id, |channel, link| channel.lose_consumer(link, id)),
            }
        }
        self.events = events;
    }

    fn land(&mut self, token: u64, reply: &Reply) {
        let Some(flight) = self.link.flights.answer(token, reply) else { return };
        let (waited, mut is_confirmed) = (self.link.now - flight.departed, false);
        flight.outcomes(|key, numbers, outcome| {
            self.on_channel(key, |channel, link| {
                is_confirmed |= channel.has_confirms();
                channel.take_outcome(link, numbers, outcome)
            });
        });
        if is_confirmed {
            self.link.caller.broker.traffic.confirm_seconds.observe(waited.as_secs_f64());
        }
    }

    fn on_home(&mut self, consumer: ConsumerId, work: impl FnOnce(&mut Channel, &mut Link)) {
        if let Some(&key) = self.link.homes.get(&consumer) {
            self.on_channel(key, |channel, link| {
                work(channel, link);
                Ok(())
            });
        }
    }

    /// Does nothing if the channel has closed meanwhile.
    fn on_channel(&mut self, key: ChannelKey, work: impl FnOnce(&mut Channel, &mut Link) -> Result) {
        if let Some(channel) = self.channels.touch(key.number).filter(|channel| channel.key == key)
            && let Err(exception) = work(channel, &mut self.link)
        {
            let cause = channel.awaited_method();
            self.fail(key.number, exception, cause);
        }
    }

    fn deliver(&mut self) {
        if self.ending.is_some() || !self.can_write {
            return;
        }
        self.channels.each_touched(|channel| {
            if channel.has_deliveries() && !std::mem::replace(&mut channel.is_serving, true) {
                self.serving.push_back(channel.key);
            }
        });
        while !self.link.output.is_full()
            && let Some(key) = self.serving.pop_front()
        {
            let mut has_more = false;
            self.on_channel(key, |channel, link| {
                channel.deliver(link)?;
                has_more = channel.has_deliveries();
                channel.is_serving = has_more;
                Ok(())
            });
            self.serving.extend(has_more.then_some(key));
        }
    }

    fn flush(&mut self) {
        self.link.send_publishes();
        self.channels.each_touched(|channel| channel.flush(&mut self.link));
        self.channels.forget_touched();
        self.link.caller.broker.traffic.collect(&mut self.link.tally);
        if !self.can_write {
            self.link.output = Output::default();
        }
    }

    /// What a client sent before it left is still carried out, unless an alarm would keep it waiting for nobody.
    fn end(&mut self, ending: Ending) {
        let (keeps_frames, waits) = match &ending {
            Ending::Agreed => (true, true),
            Ending::Lost(_) => (self.gate.alarm.is_none(), false),
            Ending::Closed(exception, _) => (false, exception.code == ReplyCode::ConnectionForced),
        };
        if !keeps_frames {
            self.held.clear();
        }
        if !matches!(self.ending, Some((Ending::Closed(..), _))) {
            self.ending =
                Some((ending, self.link.now + if waits { LANDING_PATIENCE } else { Duration::ZERO }));
        }
    }

    /// Gives back what the channels hold. Returns what is left to write, and whether exclusive queues remain.
    pub fn finish(&mut self) -> (Output, bool) {
        let link = &mut self.link;
        std::mem::take(&mut self.channels).into_open().for_each(|channel| channel.close(link));
        link.tally.add(Counter::ConnectionsClosed, 1);
        link.caller.broker.traffic.collect(&mut link.tally);
        // The last words can wait for seconds. If the spool fails too, they do so in memory.
        if link.output.holds_batches() || link.caller.broker.room.outbound.is_full() {
            let _ = link.output.spool(&link.caller.broker.room.spool);
        }
        (std::mem::take(&mut link.output), link.has_exclusive_queues)
    }
}

/// The socket.
impl Session {
    pub fn wants_input(&self) -> bool {
        self.can_read && !self.gate.is_stalled
    }

    pub fn has_read(&mut self, result: io::Result<usize>) {
        self.timers.is_active = true;
        match result {
            Ok(count) => self.received_bytes += count as u64,
            Err(error) => {
                self.can_read = false;
                self.end(Ending::Lost(error.to_string()));
            }
        }
    }

    /// What the client sent before it left may still be there to read.
    pub fn cannot_write(&mut self, error: &io::Error) {
        self.can_write = false;
        if self.gate.alarm.is_some() {
            self.end(Ending::Lost(error.to_string()));
        }
    }
}
