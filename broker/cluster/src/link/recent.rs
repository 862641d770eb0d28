//! The batches that a link has just carried, as both of its ends remember them. One that goes again, for
//! another queue of a fan-out or for a consumer, goes as its number. The peer's log then stores it once too.

use std::collections::{BTreeMap, VecDeque};

use leveret_queue::{Batch, Notice};

use super::Message;
use super::shape::Verdict;
use crate::group::Packet;

/// Both ends must forget alike, so these are part of the peer format.
const LEAST_BYTES: usize = if cfg!(test) { 16 } else { 2 << 10 };
const MOST_BYTES: usize = 4 << 20;

/// No real batch is as short as this.
type Number = [u8; 4];

#[derive(Default)]
pub struct Recent {
    batches: VecDeque<Batch>,
    bytes: usize,
    first_number: u32,
    /// A batch is kept alive here, so no other can have its address.
    numbers: BTreeMap<(usize, usize), u32>,
}

impl Recent {
    /// Puts numbers in place of the batches that the peer has. Returns the others that may wait for it uncopied.
    pub fn abbreviate(&mut self, packet: &mut Packet) -> Vec<Batch> {
        let (may_keep, mut kept) = (may_keep(packet), Vec::new());
        for batch in batches(packet).filter(|batch| batch.bytes().len() >= LEAST_BYTES) {
            match self.numbers.get(&address(batch)) {
                Some(number) => *batch = Batch::from_bytes(number.to_le_bytes().to_vec().into()),
                None if may_keep => {
                    self.remember(batch);
                    kept.push(batch.clone());
                }
                None => {}
            }
        }
        kept
    }

    pub fn expand(&mut self, message: &mut Message) -> Verdict {
        self.forget_at_ping(message);
        let Message::Group(_, packet) = message else { return Ok(()) };
        let may_keep = may_keep(packet);
        for batch in batches(packet) {
            if let Ok(number) = Number::try_from(&batch.bytes()[..]) {
                let index = u32::from_le_bytes(number).wrapping_sub(self.first_number);
                *batch = self.batches.get(index as usize).ok_or("the number of an unknown batch")?.clone();
            } else if may_keep && batch.bytes().len() >= LEAST_BYTES {
                self.remember(batch);
            }
        }
        Ok(())
    }

    /// So that an idle link holds nothing.
    pub fn forget_at_ping(&mut self, message: &Message) {
        if let Message::Ping { .. } = message {
            *self = Self::default();
        }
    }

    fn remember(&mut self, batch: &Batch) {
        self.numbers.insert(address(batch), self.first_number.wrapping_add(self.batches.len() as u32));
        self.batches.push_back(batch.clone());
        self.bytes += batch.bytes().len();
        while let Some(oldest) = self.batches.pop_front_if(|_| self.bytes > MOST_BYTES) {
            self.numbers.remove(&address(&oldest));
            self.bytes -= oldest.bytes().len();
            self.first_number = self.first_number.wrapping_add(1);
        }
    }
}

fn address(batch: &Batch) -> (usize, usize) {
    (batch.bytes().as_ptr().addr(), batch.bytes().len())
}

/// A parcel's batch may be on loan, which a slow peer must not hold up.
fn may_keep(packet: &Packet) -> bool {
    !matches!(packet, Packet::Feed(_))
}

fn batches(packet: &mut Packet) -> impl Iterator<Item = &mut Batch> {
    let (mut proposed, mut entries, mut notices): (&mut [_], &mut [_], &mut [_]) = Default::default();
    match packet {
        Packet::Propose { proposal, .. } => proposed = &mut proposal.batches,
        Packet::Raft(message) => entries = &mut message.entries,
        Packet::Feed(feed) => notices = &mut feed.notices,
        _ => {}
    }
    let parcels = notices.iter_mut().filter_map(|notice| match notice {
        Notice::Parcel(parcel) => Some(&mut parcel.batch),
        Notice::Lost(_) => None,
    });
    proposed.iter_mut().chain(entries.iter_mut().flat_map(|(_, _, batches)| batches)).chain(parcels)
}

#[cfg(test)]
mod tests {
    use leveret_log::GroupId;
    use rand::prelude::*;

    use super::*;
    use crate::group::packet::Proposal;
    use crate::machine::Bundle;

    fn proposal(batches: Vec<Batch>) -> Packet {
        let bundle = Bundle { sender: None, ops: Vec::new() };
        Packet::Propose { attempt: 0, proposal: Proposal { bundle, batches, awaits_disk: false } }
    }

    /// Gives what arrives, and how many bytes it took.
    fn carry(sender: &mut Recent, receiver: &mut Recent, sent: &[Batch]) -> (Vec<Batch>, usize) {
        let mut packet = proposal(sent.to_vec());
        sender.abbreviate(&mut packet);
        let bytes = postcard::to_stdvec(&Message::Group(GroupId(1), packet)).unwrap();
        let mut message = postcard::from_bytes(&bytes).unwrap();
        receiver.expand(&mut message).unwrap();
        let Message::Group(_, mut packet) = message else { unreachable!() };
        (batches(&mut packet).map(|batch| batch.clone()).collect(), bytes.len())
    }

    #[test]
    fn a_batch_that_goes_again_is_not_sent_and_arrives_shared() {
        let (mut sender, mut receiver, sent) =
            (Recent::default(), Recent::default(), [Batch::from_bytes(vec![7; 5000].into())]);
        let [(first, _), (second, bytes)] = [(); 2].map(|()| carry(&mut sender, &mut receiver, &sent));
        assert!(bytes < 20 && address(&first[0]) == address(&second[0]));
    }

    #[test]
    fn every_batch_arrives_as_it_was_whatever_has_been_forgotten() {
        let sizes =
            [13, LEAST_BYTES - 1, LEAST_BYTES, 70_000, MOST_BYTES / 3, MOST_BYTES / 2, MOST_BYTES + 1];
        let pool: Vec<_> =
            (0..14).map(|it| Batch::from_bytes(vec![it as u8; sizes[it % 7]].into())).collect();
        let (mut sender, mut receiver, mut random) =
            (Recent::default(), Recent::default(), StdRng::seed_from_u64(1));
        for _ in 0..200 {
            if random.random_bool(0.1) {
                let mut ping = Message::Ping { is_short_of_disk: false };
                sender.forget_at_ping(&ping);
                receiver.expand(&mut ping).unwrap();
            }
            let sent: Vec<_> = (0..3).map(|_| pool.choose(&mut random).unwrap().clone()).collect();
            assert!(carry(&mut sender, &mut receiver, &sent).0 == sent);
            assert!(sender.bytes <= MOST_BYTES && sender.bytes == receiver.bytes);
        }
    }

    #[test]
    fn a_number_that_was_never_given_is_refused() {
        let mut message = Message::Group(GroupId(1), proposal(vec![Batch::from_bytes(vec![0; 4].into())]));
        assert_eq!(Recent::default().expand(&mut message), Err("the number of an unknown batch"));
    }
}
