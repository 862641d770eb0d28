//! The end of the log: gives each frame its place, and holds it until it is synced.

use std::mem;
use std::sync::Arc;

use bytes::Bytes;

use crate::chunk::Chunk;
use crate::frame::{Header, Kind, Salt};
use crate::ledger::{Ledger, Segment};
use crate::{GroupId, Place, Position, SegmentId};

/// From this size on, a payload is queued without a copy, and groups can share it.
const LARGE_BYTES: usize = 2048;

/// A frame on its way to the tail, with what could be done before taking the lock.
pub(crate) enum Frame<'a> {
    Copied { header: Header, payload: &'a [u8], payload_crc: u32 },
    Large { header: Header, payload: &'a Bytes, may_share: bool },
}

impl<'a> Frame<'a> {
    pub fn copied(kind: Kind, group: GroupId, payload: &'a [u8]) -> Self {
        Self::Copied {
            header: Header::new(kind, group, payload),
            payload,
            payload_crc: crc32fast::hash(payload),
        }
    }

    pub fn new(kind: Kind, group: GroupId, payload: &'a Bytes, may_share: bool) -> Self {
        if payload.len() < LARGE_BYTES {
            return Self::copied(kind, group, payload);
        }
        Self::Large { header: Header::new(kind, group, payload), payload, may_share }
    }
}

/// What the writer makes durable in one round.
pub(crate) struct Round {
    pub chunks: Arc<Vec<Chunk>>,
    /// Segments that no one needs once the chunks are synced.
    pub freed: Vec<(SegmentId, Segment)>,
}

pub(crate) struct Tail {
    pub ledger: Ledger,
    salt: Salt,
    segment_bytes: u32,
    segment: SegmentId,
    offset: u32,
    /// The offset from which the segment is full.
    full_at: u32,
    pending: Vec<Chunk>,
    writing: Option<Arc<Vec<Chunk>>>,
    /// The unsynced large blobs of this segment, by address and length. The chunks keep them alive, so
    /// no other bytes can have that address.
    shareable: foldhash::HashMap<(usize, usize), Place>,
    spare_buffer: Vec<u8>,
    /// Whether any frame has no mark after it.
    unmarked: bool,
    /// All blobs and records so far.
    pub queued_bytes: u64,
}

impl Tail {
    /// Starts `segment`, which follows all those in the ledger.
    pub fn new(ledger: Ledger, salt: Salt, segment_bytes: u32, segment: SegmentId) -> Self {
        let mut tail = Self {
            ledger,
            salt,
            segment_bytes,
            segment,
            offset: 0,
            full_at: 0,
            pending: Vec::new(),
            writing: None,
            shareable: foldhash::HashMap::default(),
            spare_buffer: Vec::new(),
            unmarked: false,
            queued_bytes: 0,
        };
        tail.start_segment(segment);
        tail
    }

    pub fn end(&self) -> Position {
        Position::new(self.segment, self.offset)
    }

    pub fn pending_bytes(&self) -> usize {
        self.pending.iter().map(Chunk::len).sum()
    }

    pub fn unsynced_bytes(&self) -> usize {
        self.unsynced().map(Chunk::len).sum()
    }

    /// Whether a round would write anything, if only a mark.
    pub fn has_work(&self) -> bool {
        self.unmarked
    }

    pub fn find(&self, place: Place) -> Option<Bytes> {
        self.unsynced().find_map(|chunk| chunk.find(place))
    }

    fn unsynced(&self) -> impl Iterator<Item = &Chunk> {
        self.writing.iter().flat_map(|chunks| chunks.iter()).chain(&self.pending)
    }

    pub fn push(&mut self, frame: Frame<'_>) -> Place {
        let salt = self.salt;
        let (header, place) = match frame {
            Frame::Copied { header, payload, payload_crc } => {
                (header, self.open_chunk().push_copy(salt, header, payload, payload_crc))
            }
            Frame::Large { header, payload, may_share } => {
                let identity = (payload.as_ptr().addr(), payload.len());
                if may_share && let Some(place) = self.shareable.get(&identity) {
                    return *place;
                }
                let place = self.open_chunk().push_large(header, payload.clone());
                if may_share {
                    self.shareable.insert(identity, place);
                }
                (header, place)
            }
        };
        self.offset = place.offset + place.framed_len();
        self.unmarked = true;
        if header.kind != Kind::Snapshot {
            self.queued_bytes += u64::from(place.framed_len());
        }
        place
    }

    fn open_chunk(&mut self) -> &mut Chunk {
        self.roll_if_full();
        if self.pending.is_empty() {
            self.push_mark();
        }
        self.pending.last_mut().expect("a chunk was just opened")
    }

    /// Only ever the first frame of a round, so all before it is synced by the time it is written.
    fn push_mark(&mut self) {
        let mut chunk = Chunk::new(self.segment, self.offset, mem::take(&mut self.spare_buffer));
        chunk.push_copy(self.salt, Header::MARK, &[], crc32fast::hash(&[]));
        self.offset = chunk.end;
        self.pending.push(chunk);
        self.unmarked = false;
    }

    /// A segment ends with the frame that fills it, so a frame of any size fits.
    pub fn roll_if_full(&mut self) {
        if self.offset >= self.full_at {
            self.ledger.add_segment(self.segment, self.offset);
            self.start_segment(SegmentId(self.segment.0.checked_add(1).expect("segment numbers ran out")));
        }
    }

    /// Has the groups leave a segment, whose file is then removed. Returns whether that is news.
    pub fn condemn(&mut self, id: SegmentId) -> bool {
        let Some(segment) = self.ledger.segments.get_mut(&id).filter(|it| !it.is_damaged) else {
            return false;
        };
        (segment.is_damaged, segment.watch) = (true, Default::default());
        if id == self.segment {
            self.full_at = 0;
            self.roll_if_full();
        }
        true
    }

    fn start_segment(&mut self, segment: SegmentId) {
        let checkpoint = Bytes::from(self.ledger.checkpoint().encode(self.salt));
        let mut chunk = Chunk::new(segment, 0, mem::take(&mut self.spare_buffer));
        chunk.push_large(Header::new(Kind::Checkpoint, GroupId(0), &checkpoint), checkpoint);
        (self.segment, self.offset, self.full_at) = (segment, chunk.end, chunk.end + self.segment_bytes);
        self.pending.push(chunk);
        self.unmarked = true;
        self.shareable.clear();
        self.ledger.add_segment(segment, 0);
    }

    /// Takes all that is pending. If nothing is, a mark vouches for the last round.
    pub fn start_round(&mut self) -> Round {
        if self.pending.is_empty() && self.unmarked {
            self.push_mark();
        }
        let chunks = Arc::new(mem::take(&mut self.pending));
        self.writing = Some(chunks.clone());
        Round { chunks, freed: self.ledger.take_free() }
    }

    /// Lets go of the round's chunks, which are synced up to `synced`.
    pub fn finish_round(&mut self, synced: Position) {
        self.shareable.retain(|_, place| place.end() > synced);
        self.writing = None;
    }

    pub fn recycle(&mut self, buffer: Vec<u8>) {
        self.spare_buffer = buffer;
    }

    /// Gives back the memory that only a busy log needs.
    pub fn shrink(&mut self) {
        self.spare_buffer = Vec::new();
        self.shareable.shrink_to_fit();
    }
}
