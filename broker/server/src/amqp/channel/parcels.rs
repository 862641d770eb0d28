//! What a consumer has been given and has not sent to its client: first in memory, then in the spool.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use leveret_queue::{Batch, DeliveryNumber, Parcel};

use crate::amqp::link::Link;
use crate::amqp::room::Spooled;

const OVERHEAD_BYTES: usize = 256;

#[derive(Default)]
pub struct Parcels {
    resident: VecDeque<Parcel>,
    resident_bytes: usize,
    /// With the number of its first delivery, or a lower one.
    spooled: Option<Box<(Spooled, DeliveryNumber)>>,
    /// The number after the last delivery, now and at the last look for stale parcels.
    end: DeliveryNumber,
    looked_at: DeliveryNumber,
}

impl Parcels {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.resident.is_empty() && self.spooled.is_none()
    }

    pub fn bytes(&self) -> usize {
        self.resident_bytes + self.spooled.as_ref().map_or(0, |spooled| spooled.0.len())
    }

    #[inline]
    pub fn push(&mut self, link: &mut Link, parcel: Parcel) -> io::Result<()> {
        self.end = end_of(&parcel);
        match &mut self.spooled {
            Some(spooled) => write(&mut spooled.0, parcel),
            None => {
                self.keep(link, parcel);
                Ok(())
            }
        }
    }

    #[inline]
    fn keep(&mut self, link: &mut Link, parcel: Parcel) {
        self.resident_bytes += weight(&parcel);
        link.parcel_bytes += weight(&parcel);
        self.resident.push_back(parcel);
    }

    /// There must be one.
    #[inline]
    pub fn front(&mut self, link: &mut Link) -> io::Result<&mut Parcel> {
        if let Some(spooled) = self.spooled.as_mut().filter(|_| self.resident.is_empty()) {
            let parcel = read(&mut spooled.0)?;
            spooled.1 = end_of(&parcel);
            self.spooled.take_if(|spooled| spooled.0.is_empty());
            self.keep(link, parcel);
        }
        Ok(self.resident.front_mut().expect("there is something to send"))
    }

    #[inline]
    pub fn drop_if_sent(&mut self, link: &mut Link) {
        let bytes = self.resident.pop_front_if(|parcel| parcel.picks.is_empty()).as_ref().map_or(0, weight);
        self.resident_bytes -= bytes;
        link.parcel_bytes -= bytes;
    }

    /// Drops them all, and gives numbers that cover their deliveries and none that was sent.
    pub fn clear(&mut self, link: &mut Link) -> Option<Range<DeliveryNumber>> {
        let Self { resident, resident_bytes, spooled, end, .. } = std::mem::take(self);
        link.parcel_bytes -= resident_bytes;
        Some(resident.front().map(|parcel| parcel.first).or(spooled.map(|spooled| spooled.1))?..end)
    }

    /// Whether a parcel that was here at the last look still is.
    pub fn look_for_stale(&mut self) -> bool {
        let before = std::mem::replace(&mut self.looked_at, self.end);
        self.resident.front().is_some_and(|parcel| parcel.first < before)
    }

    /// One that has come back from the spool stays, since it is ahead of those that are still there.
    pub fn spool(&mut self, link: &mut Link) -> io::Result<()> {
        // On a full disk they stay too: it is consumers who make room there.
        let may_go =
            |_: &_| self.spooled.is_none() && link.caller.broker.room.spool.has_room(self.resident_bytes);
        let Some(first) = self.resident.front().filter(may_go) else { return Ok(()) };
        let spooled = self.spooled.insert(Box::new((link.caller.broker.room.spool.begin(), first.first)));
        link.parcel_bytes -= std::mem::take(&mut self.resident_bytes);
        std::mem::take(&mut self.resident).into_iter().try_for_each(|parcel| write(&mut spooled.0, parcel))
    }
}

#[inline]
fn weight(parcel: &Parcel) -> usize {
    parcel.batch.bytes().len() + OVERHEAD_BYTES
}

#[inline]
fn end_of(parcel: &Parcel) -> DeliveryNumber {
    parcel.first + parcel.picks.len() as u64
}

/// The length of a head, the head, and the batch, which is too large to copy into the head.
fn write(spooled: &mut Spooled, mut parcel: Parcel) -> io::Result<()> {
    let batch = std::mem::replace(&mut parcel.batch, Batch::from_bytes(Default::default()));
    let batch = batch.blank_all_but(parcel.picks);
    let mut head = postcard::to_extend(&(parcel, batch.bytes().len()), vec![0]).map_err(io::Error::other)?;
    head[0] = u8::try_from(head.len() - 1).expect("a head is a few numbers");
    spooled.push(&head)?;
    spooled.push(batch.bytes())
}

fn read(spooled: &mut Spooled) -> io::Result<Parcel> {
    let head_bytes = spooled.pop(1)?[0];
    let (parcel, batch_bytes): (Parcel, usize) =
        postcard::from_bytes(&spooled.pop(head_bytes.into())?).map_err(io::Error::other)?;
    Ok(Parcel { batch: Batch::from_bytes(spooled.pop(batch_bytes)?.into()), ..parcel })
}
