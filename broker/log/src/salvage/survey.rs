//! Reads segments from end to end, and notes each flaw and what it may hide.

use std::collections::BTreeMap;
use std::ops::Range;

use super::draft::Draft;
use super::{Flaw, Harm, mend};
use crate::checkpoint::Checkpoint;
use crate::frame::{HEADER_BYTES, Header, Kind, Salt};
use crate::head::Head;
use crate::scan::Scan;
use crate::{Disk, Error, FileName, GroupId, Place, Position, SegmentId};

/// A stretch of the log in which records, snapshots or a destroy may have been.
pub(super) struct Gap {
    pub span: Range<Position>,
    /// `None` if they could be any group's.
    pub of: Option<GroupId>,
}

pub(super) struct Survey<'a> {
    pub disk: &'a Draft,
    pub head: Head,
    pub files: BTreeMap<FileName, u64>,
    /// The segments that may be in use, and where their frames end if that is known.
    pub in_use: BTreeMap<SegmentId, Option<u32>>,
    pub flaws: Vec<Flaw>,
    pub gaps: Vec<Gap>,
    mends: bool,
}

impl<'a> Survey<'a> {
    /// Makes `head` again if need be. That loses nothing, and must come first: a later search for the
    /// newest segment would find the repair's own.
    pub fn new(disk: &'a Draft, mends: bool) -> Result<Self, Error> {
        let files = disk.list().map_err(Error::folder_io(disk, "list"))?;
        let head = Head { salt: Salt(0), segment: SegmentId(0), synced: 0 };
        let (in_use, flaws, gaps) = Default::default();
        let mut survey = Self { disk, head, files, in_use, flaws, gaps, mends };
        match Head::read(disk) {
            Ok(head) => survey.head = head,
            Err(error) if error.is_damage() => {
                let len = survey.files.get(&FileName::Head);
                let harm = len.map_or(Harm::Missing, |len| Harm::Garbled(0..*len as u32));
                survey.flaws.push(Flaw { file: FileName::Head, harm });
                survey.head = survey.find_head()?;
                survey.head.restore(disk)?;
                disk.commit().map_err(Error::io(disk, "write", FileName::Head))?;
            }
            Err(error) => return Err(error),
        }
        Ok(survey)
    }

    fn find_head(&self) -> Result<Head, Error> {
        let numbers = || self.files.keys().rev().filter_map(FileName::segment);
        let mut salts = numbers().map(|id| self.salt_of(id)).filter_map(Result::transpose);
        let salt = salts.next().transpose()?;
        let mut head = Head { salt: salt.unwrap_or(Salt(self.disk.random())), ..self.head };
        for id in numbers() {
            let mut scan = Scan::new(self.disk, head.salt, id, self.len(id));
            // A file with no frame under its own number was being started.
            if salt.is_none() || scan.next_frame()?.is_some() || scan.next_mark(0)?.is_some() {
                head.segment = id;
                break;
            }
        }
        Ok(head)
    }

    fn salt_of(&self, id: SegmentId) -> Result<Option<Salt>, Error> {
        let mut unsalted = Scan::new(self.disk, Salt(0), id, self.len(id));
        let Some(salt) = Checkpoint::peek_salt(unsalted.bytes(HEADER_BYTES as u32, 16)?) else {
            return Ok(None);
        };
        Ok(Scan::new(self.disk, salt, id, self.len(id)).next_frame()?.map(|_| salt))
    }

    /// The segments that have a file, up to the newest. Later ones hold nothing that was reported synced.
    pub fn segments(&self) -> impl DoubleEndedIterator<Item = SegmentId> {
        self.files.range(..=FileName::Segment(self.head.segment)).filter_map(|(file, _)| file.segment())
    }

    fn len(&self, id: SegmentId) -> u32 {
        self.files.get(&FileName::Segment(id)).map_or(0, |len| (*len).try_into().unwrap_or(u32::MAX))
    }

    pub fn scan(&self, id: SegmentId) -> Scan<'a> {
        Scan::new(self.disk, self.head.salt, id, self.len(id))
    }

    /// Mended if it can be, whatever the manner: it only says where to look.
    pub fn checkpoint(&self, id: SegmentId) -> Result<Option<Checkpoint>, Error> {
        let mut scan = self.scan(id);
        if let Some((_, _, payload)) = scan.next_frame()? {
            return Ok(Checkpoint::decode(payload));
        }
        let Some(end) = scan.next_valid()? else { return Ok(None) };
        let mut frame = scan.bytes(0, end as usize)?.to_vec();
        let Some((bit, _)) = mend::flipped_bit(&frame, self.head.salt, Position::new(id, 0)) else {
            return Ok(None);
        };
        frame[bit / 8] ^= 1 << (bit % 8);
        Ok(Checkpoint::decode(&frame[HEADER_BYTES..]))
    }

    /// Shows each valid frame of a segment in use, up to a torn write.
    pub fn walk(&mut self, id: SegmentId, mut visit: impl FnMut(Header, Place, &[u8])) -> Result<(), Error> {
        let (file, len, known_end) = (FileName::Segment(id), self.len(id), self.in_use[&id]);
        let at = |offset| Position::new(id, offset);
        if !self.files.contains_key(&file) {
            self.gaps.push(Gap { span: at(0)..at(u32::MAX), of: None });
            return Ok(());
        }
        // Without a known end, the frames must reach as far as `head` or a mark vouches for.
        let synced = known_end.unwrap_or(if id == self.head.segment { self.head.synced } else { 0 });
        let mut scan = Scan::new(self.disk, self.head.salt, id, len.min(known_end.unwrap_or(len)));
        loop {
            while let Some((header, place, payload)) = scan.next_frame()? {
                visit(header, place, payload);
            }
            let start = scan.offset;
            if start > 0 && start >= synced && scan.next_mark(start)?.is_none() {
                self.in_use.insert(id, Some(start));
                return Ok(());
            }
            let Some(end) = scan.next_valid()?.or((start < synced && synced <= len).then_some(synced)) else {
                let harm = if len < synced {
                    Harm::Short { len, written: synced }
                } else {
                    Harm::Garbled(start..len)
                };
                self.flaws.push(Flaw { file, harm });
                self.gaps.push(Gap { span: at(start)..at(u32::MAX), of: None });
                return Ok(());
            };
            let is_mended = self.judge(at(start), scan.bytes(start, (end - start) as usize)?);
            scan = Scan::new(self.disk, self.head.salt, id, len.min(known_end.unwrap_or(len)));
            scan.offset = if is_mended { start } else { end };
        }
    }

    /// Takes note of the invalid bytes between two valid frames. Returns whether they now read right.
    fn judge(&mut self, start: Position, bytes: &[u8]) -> bool {
        let (file, end) = (FileName::Segment(start.segment()), start.offset() + bytes.len() as u32);
        let flipped = mend::flipped_bit(bytes, self.head.salt, start);
        let byte_of = |bit: usize| start.offset() + (bit / 8) as u32;
        let harm = flipped
            .map_or(Harm::Garbled(start.offset()..end), |(bit, _)| Harm::FlippedBit { offset: byte_of(bit) });
        self.flaws.push(Flaw { file, harm });
        if let Some((bit, _)) = flipped.filter(|_| self.mends) {
            self.disk.patch(file, byte_of(bit).into(), 1 << (bit % 8));
            return true;
        }
        // A length that leads exactly to the next frame vouches for the kind before it, but not for the group after it.
        let is_whole = |header: &Header| header.len as usize + HEADER_BYTES == bytes.len();
        let kind =
            flipped.map(|(_, header)| header).or(Header::peek(bytes).filter(is_whole)).map(|it| it.kind);
        if !matches!(kind, Some(Kind::Blob | Kind::Mark | Kind::Checkpoint)) {
            let of = flipped.map(|(_, header)| header.group);
            self.gaps.push(Gap { span: start..Position::new(start.segment(), end), of });
        }
        false
    }

    /// A segment that a checkpoint lists may have been freed since, so it is missed only if it is needed.
    pub fn note_missing(&mut self, is_needed: impl Fn(SegmentId) -> bool) {
        let missed = self.in_use.keys().filter(|id| **id == self.head.segment || is_needed(**id));
        let missing = missed.map(|id| FileName::Segment(*id)).filter(|file| !self.files.contains_key(file));
        self.flaws.extend(missing.map(|file| Flaw { file, harm: Harm::Missing }));
    }

    pub fn is_sound(&self, id: SegmentId) -> bool {
        let file = FileName::Segment(id);
        self.files.contains_key(&file) && self.flaws.iter().all(|flaw| flaw.file != file)
    }
}
