//! What must hold of a peer's message whatever state this node is in. One that fails ends the link, before
//! it can reach a log from which every replica would apply it.

use leveret_log::GroupId;
use leveret_queue::{Batch, Command, Notice, Parcel, Picks};

use super::Message;
use crate::group::Packet;
use crate::machine::{Bundle, Op};
use crate::node::REGISTRY;

/// No counter gets this far, so none that starts below it can overflow.
const MOST_COUNTED: u64 = 1 << 62;

/// The error says what the peer sent.
pub type Verdict = Result<(), &'static str>;

pub fn require(holds: bool, otherwise: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub fn check_counters(counters: impl IntoIterator<Item = u64>) -> Verdict {
    require(counters.into_iter().all(|counter| counter < MOST_COUNTED), "a number that is out of range")
}

pub fn check(message: &Message) -> Verdict {
    let Message::Group(group, packet) = message else { return Ok(()) };
    check_packet(*group, packet)
}

pub fn check_packet(group: GroupId, packet: &Packet) -> Verdict {
    match packet {
        Packet::Propose { proposal, .. } => check_bundles(group, [&proposal.bundle], &proposal.batches),
        Packet::Raft(message) => message.check_shape(group),
        Packet::Shipment(shipment) => shipment.check_shape(group),
        Packet::Feed(feed) => feed.notices.iter().try_for_each(|notice| match notice {
            Notice::Parcel(parcel) => check_parcel(parcel),
            Notice::Lost(_) => Ok(()),
        }),
        _ => Ok(()),
    }
}

fn check_batch(batch: &Batch) -> Verdict {
    require(batch.is_well_formed(), "a malformed batch")
}

fn check_parcel(Parcel { first, batch, picks, offset, .. }: &Parcel) -> Verdict {
    check_batch(batch)?;
    check_counters([*first, offset.unwrap_or(0)])?;
    require(
        !picks.is_empty() && picks.0 <= Picks::all(batch.count()).0,
        "a parcel of no message in its batch",
    )
}

pub fn check_bundles<'a>(
    group: GroupId,
    bundles: impl IntoIterator<Item = &'a Bundle>,
    batches: &[Batch],
) -> Verdict {
    let mut batches = batches.iter();
    for Bundle { sender, ops } in bundles {
        check_counters(sender.map(|sender| sender.first.wrapping_sub(1)))?;
        for op in ops {
            require(
                matches!(op, Op::Registry(_)) == (group == REGISTRY),
                "a command for another kind of group",
            )?;
            match op {
                Op::Queue(Command::Enqueue(origin)) => {
                    let batch = batches.next().ok_or("a publish without its batch")?;
                    check_batch(batch)?;
                    if let Some(origin) = origin {
                        check_counters(origin.numbers.iter().copied())?;
                        require(origin.numbers.len() == batch.count(), "dead letters without their numbers")?;
                    }
                }
                Op::Queue(
                    Command::Subscribe { first: number, .. }
                    | Command::Get { number, .. }
                    | Command::GetAtMost { number, .. },
                ) => check_counters([*number])?,
                _ => {}
            }
        }
    }
    require(batches.next().is_none(), "a batch without its publish")
}

#[cfg(test)]
mod tests {
    use leveret_queue::{BatchBuilder, ConsumerId, NodeId};

    use super::*;
    use crate::machine::Sender;
    use crate::registry::RegistryOp;

    const QUEUE: GroupId = GroupId(7);

    fn batch() -> Batch {
        let mut builder = BatchBuilder::default();
        let ttl = Some(std::time::Duration::ZERO);
        builder.push(&leveret_queue::Message {
            routing_key: b"key",
            blind_copies: b"bcc",
            ttl,
            ..Default::default()
        });
        builder.push(&leveret_queue::Message { properties: b"\0\0", body: b"body", ..Default::default() });
        builder.finish().unwrap()
    }

    #[test]
    fn a_batch_that_passes_can_be_read_whichever_byte_was_changed() {
        let whole = batch().bytes().to_vec();
        let mut refused = 0;
        for (place, byte) in (0..whole.len()).flat_map(|place| (0..=255).map(move |byte| (place, byte))) {
            let mut bytes = whole.clone();
            bytes[place] = byte;
            for batch in [bytes[place..].to_vec(), bytes].map(|bytes| Batch::from_bytes(bytes.into())) {
                match check_batch(&batch) {
                    Ok(()) => assert!(batch.iter().all(|message| message.body.len() < whole.len())),
                    Err(_) => refused += 1,
                }
            }
        }
        assert!(
            refused > 0
                && check_batch(&batch()).is_ok()
                && check_batch(&Batch::from_bytes("".into())).is_err()
        );
    }

    #[test]
    fn commands_must_fit_their_group_and_their_batches() {
        let verdict = |group, first, op, batches: &[Batch]| {
            let sender = Some(Sender { node: NodeId(1), epoch: 1, first, answered: 0 });
            check_bundles(group, [&Bundle { sender, ops: vec![op] }], batches).err().unwrap_or("fine")
        };
        let (publish, raise) =
            (|| Op::Queue(Command::Enqueue(None)), Op::Registry(Box::new(RegistryOp::RaiseFormat(1))));
        assert_eq!(verdict(QUEUE, 1, publish(), &[batch()]), "fine");
        assert_eq!(verdict(QUEUE, 1, publish(), &[]), "a publish without its batch");
        assert_eq!(verdict(QUEUE, 1, publish(), &[batch(), batch()]), "a batch without its publish");
        assert_eq!(verdict(QUEUE, 0, publish(), &[batch()]), "a number that is out of range");
        assert_eq!(verdict(REGISTRY, 1, publish(), &[batch()]), "a command for another kind of group");
        assert_eq!(verdict(QUEUE, 1, raise, &[]), "a command for another kind of group");
    }

    #[test]
    fn a_parcel_must_pick_from_its_batch() {
        let consumer = ConsumerId { node: NodeId(1), number: 1 };
        let parcel = |picks| Parcel {
            consumer,
            first: 0,
            batch: batch(),
            picks,
            attempts: 0,
            redelivered: false,
            offset: None,
        };
        assert_eq!([0, 3, 4].map(|picks| check_parcel(&parcel(Picks(picks))).is_ok()), [false, true, false]);
    }
}
