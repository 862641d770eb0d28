//! Keeps a connection's part of the node's pools up to date, and gives memory back when they are full.

use std::io;
use std::time::{Duration, Instant};

use leveret_amqp::MethodId;

use super::{Ending, Session};
use crate::amqp::input::Input;
use crate::amqp::room::Share;
use crate::amqp::{Exception, Room};

/// Less is not worth a trip to the spool.
const TRIFLING_BYTES: usize = 16 << 10;
/// Queues read only so much ahead for all consumers together, so one that is slow must not sit on its
/// part. It looks for such parcels less and less often while nobody needs the memory.
const FIRST_LOOK: Duration = Duration::from_millis(100);
const RAREST_LOOK: Duration = Duration::from_secs(2);

pub struct Footprint {
    outbound: Share,
    pub upkeep: Share,
    /// While it holds batches: when to look next, after how long, and the output's drains at the last look.
    look: Option<(Instant, Duration, u64)>,
}

impl Footprint {
    pub fn new(room: &Room) -> Self {
        Self { outbound: room.outbound.share(0), upkeep: room.upkeep.share(0), look: None }
    }
}

impl Session {
    /// At the end of a turn.
    pub(super) fn weigh(&mut self, input: &mut Input) {
        let held_bytes: usize = self.held.values().map(|frames| frames.capacity()).sum();
        let (room, upkeep) = (&self.link.caller.broker.room, &mut self.footprint.upkeep);
        input.set_tight(room.is_tight());
        let before = upkeep.bytes();
        upkeep.set_roughly(input.memory_bytes() + held_bytes + self.link.channel_bytes);
        if upkeep.bytes() > before && room.upkeep.is_full() {
            room.overrun.notify_one();
        }
        let looked = self.look_for_stale();
        self.check_spool(looked);
    }

    fn look_for_stale(&mut self) -> io::Result<()> {
        let link = &mut self.link;
        if link.parcel_bytes == 0 && !link.output.holds_batches() {
            self.footprint.look = None;
            return Ok(());
        }
        let (at, pause, drains) =
            *self.footprint.look.get_or_insert((link.now + FIRST_LOOK, FIRST_LOOK, link.output.drains));
        if !link.is_due(at) {
            return Ok(());
        }
        let is_wanted = link.caller.broker.node.wants_parcels_back();
        let pause = if is_wanted { FIRST_LOOK } else { (pause * 2).min(RAREST_LOOK) };
        self.footprint.look = Some((link.now + pause, pause, link.output.drains));
        link.tick_by(link.now + pause);
        let is_stuck = link.output.drains == drains;
        if is_wanted && is_stuck {
            link.output.spool(&link.caller.broker.room.spool)?;
        }
        self.channels.open_mut().try_for_each(|channel| {
            channel.spool_parcels(link, |parcels| (parcels.look_for_stale() || is_stuck) && is_wanted)
        })
    }

    /// Once the socket has taken what it can. Returns whether the session has more to do now.
    pub fn weigh_outbound(&mut self) -> bool {
        let (link, share) = (&mut self.link, &mut self.footprint.outbound);
        share.set_roughly(link.parcel_bytes + link.output.memory_bytes());
        if share.bytes() < TRIFLING_BYTES || !share.pool.is_full() || self.ending.is_some() {
            return false;
        }
        let mut spooled = link.output.spool(&link.caller.broker.room.spool);
        if spooled.is_ok() && link.parcel_bytes >= TRIFLING_BYTES {
            spooled = self.channels.open_mut().try_for_each(|channel| channel.spool_parcels(link, |_| true));
        }
        share.set_roughly(link.parcel_bytes + link.output.memory_bytes());
        self.check_spool(spooled)
    }

    /// Returns whether the spool has failed, which ends the connection.
    fn check_spool(&mut self, spooled: io::Result<()>) -> bool {
        let Err(error) = spooled else { return false };
        self.end(Ending::Closed(Exception::out_of_room(error), MethodId::default()));
        self.wake();
        true
    }
}
