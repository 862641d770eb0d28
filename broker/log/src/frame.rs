//! The unit that a segment is made of: a header with a checksum, then a payload.

use bytes::{Buf, BufMut, Bytes};

use crate::{Disk, Error, FileName, GroupId, Place, Position};

pub(crate) const HEADER_BYTES: usize = 17;
pub(crate) const CHECKSUM_BYTES: usize = 4;
/// The limit on a payload and on a segment. It keeps offsets, and a group's bytes in a segment, in 32 bits.
pub(crate) const MAX_BYTES: u32 = 1 << 30;

/// Zero is no kind, so zeroed space is never a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Checkpoint = 1,
    Blob = 2,
    Record = 3,
    Snapshot = 4,
    Destroy = 5,
    /// Everything before it was synced before it was written.
    Mark = 6,
}

const KINDS: [Kind; 6] =
    [Kind::Checkpoint, Kind::Blob, Kind::Record, Kind::Snapshot, Kind::Destroy, Kind::Mark];

/// The folder's secret part of each checksum. Without it a message body could be made to look like a
/// frame of a later segment that reuses its file.
#[derive(Clone, Copy)]
pub(crate) struct Salt(pub u64);

#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub kind: Kind,
    /// Zero in frames that belong to no one group, which includes blobs.
    pub group: GroupId,
    pub len: u32,
}

impl Header {
    pub const MARK: Self = Self { kind: Kind::Mark, group: GroupId(0), len: 0 };

    pub fn new(kind: Kind, group: GroupId, payload: &[u8]) -> Self {
        assert!(payload.len() <= MAX_BYTES as usize, "a {kind:?} of {} bytes is over 1 GiB", payload.len());
        Self { kind, group, len: payload.len() as u32 }
    }

    /// `payload_crc` is apart so that it can be worked out before the frame has a position.
    pub fn encode(self, salt: Salt, start: Position, payload_crc: u32) -> [u8; HEADER_BYTES] {
        let words = [start.bits(), self.group.0, u64::from(self.len) << 8 | self.kind as u64];
        let mixed = words.into_iter().fold(salt.0, |state, word| {
            let product = (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            product ^ product >> 32
        });
        let mut encoded = [0; HEADER_BYTES];
        let mut rest = &mut encoded[..];
        rest.put_u32_le(payload_crc ^ mixed as u32);
        rest.put_u8(self.kind as u8);
        rest.put_u32_le(self.len);
        rest.put_u64_le(self.group.0);
        encoded
    }

    /// Reads the header at the start of `frame`, unverified.
    pub fn peek(frame: &[u8]) -> Option<Self> {
        let mut fields = frame.get(CHECKSUM_BYTES..HEADER_BYTES)?;
        let kind = *KINDS.get(usize::from(fields.get_u8()).checked_sub(1)?)?;
        let header = Self { kind, len: fields.get_u32_le(), group: GroupId(fields.get_u64_le()) };
        let has_group = matches!(kind, Kind::Record | Kind::Snapshot | Kind::Destroy);
        (header.len <= MAX_BYTES && (has_group || header.group == GroupId(0))).then_some(header)
    }

    /// The header, if `frame` is exactly one frame that was written at `start`.
    pub fn verify(frame: &[u8], salt: Salt, start: Position) -> Option<Self> {
        let header = Self::peek(frame)?;
        let (encoded, payload) = frame.split_at(HEADER_BYTES);
        let whole = payload.len() == header.len as usize;
        (whole && header.encode(salt, start, crc32fast::hash(payload)) == encoded).then_some(header)
    }
}

/// Reads and verifies the payload of a group's blob or snapshot.
pub(crate) fn read(
    disk: &dyn Disk,
    salt: Salt,
    place: Place,
    kind: Kind,
    group: GroupId,
) -> Result<Bytes, Error> {
    let file = FileName::Segment(place.segment);
    let holds = || format!("a {kind:?} of group {}", group.0).to_lowercase();
    let damaged = || Error::damaged(disk, file, place.offset.into(), holds());
    let mut frame = vec![0; place.framed_len() as usize];
    disk.read(file, place.offset.into(), &mut frame)
        .map_err(|cause| Error::of_read(disk, file, place.offset.into(), &holds(), cause))?;
    Header::verify(&frame, salt, place.start()).filter(|header| header.kind == kind).ok_or_else(damaged)?;
    let mut payload = Bytes::from(frame);
    payload.advance(HEADER_BYTES);
    Ok(payload)
}
