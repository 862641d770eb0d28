//! The small file that names the format and the newest segment. Without it, a lost or blank newest segment
//! would look like one that was never started.

use std::io::IoSlice;

use bytes::{Buf, BufMut};

use crate::frame::Salt;
use crate::{Disk, Error, FileName, SegmentId};

pub const FORMAT_VERSION: u32 = 1;
const MAGIC: &[u8; 8] = b"LEVERET\n";
/// Far less than a sector, so that an overwrite is never torn.
const HEAD_BYTES: usize = 28;
const HOLDS: &str = "the number of the newest segment";

#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub salt: Salt,
    /// The newest segment whose checkpoint is durable, or zero before the first.
    pub segment: SegmentId,
}

impl Head {
    /// Reads the head of a folder, or gives a folder without one its first.
    pub fn open(disk: &dyn Disk, len: Option<u64>, has_segments: bool) -> Result<Self, Error> {
        let found = match len {
            None => Err(Error::missing(disk, FileName::Head, HOLDS)),
            Some(len) if len < HEAD_BYTES as u64 => Err(Error::damaged(disk, FileName::Head, len, HOLDS)),
            Some(_) => Self::read(disk),
        };
        match found {
            // The folder is new, or its first start was cut short.
            Err(Error::Missing { .. } | Error::Damaged { .. }) if !has_segments => Self::create(disk),
            found => found,
        }
    }

    fn create(disk: &dyn Disk) -> Result<Self, Error> {
        disk.create(FileName::Head).map_err(Error::io(disk, "make", FileName::Head))?;
        let head = Self { salt: Salt(disk.random()), segment: SegmentId(0) };
        head.write(disk)?;
        Ok(head)
    }

    fn read(disk: &dyn Disk) -> Result<Self, Error> {
        let mut encoded = [0; HEAD_BYTES];
        disk.read(FileName::Head, 0, &mut encoded).map_err(Error::io(disk, "read", FileName::Head))?;
        let mut fields = &encoded[MAGIC.len()..];
        let version = fields.get_u32_le();
        if encoded.starts_with(MAGIC) && version != FORMAT_VERSION {
            return Err(Error::Version { file: disk.path(Some(FileName::Head)), found: version });
        }
        let head = Self { salt: Salt(fields.get_u64_le()), segment: SegmentId(fields.get_u32_le()) };
        if head.encode() != encoded {
            return Err(Error::damaged(disk, FileName::Head, 0, HOLDS));
        }
        Ok(head)
    }

    pub fn write(self, disk: &dyn Disk) -> Result<(), Error> {
        let written = disk.write(FileName::Head, 0, &[IoSlice::new(&self.encode())]);
        written.map_err(Error::io(disk, "write", FileName::Head))
    }

    pub fn sync(disk: &dyn Disk) -> Result<(), Error> {
        disk.sync(FileName::Head).map_err(Error::io(disk, "sync", FileName::Head))
    }

    fn encode(self) -> Vec<u8> {
        let mut encoded = MAGIC.to_vec();
        encoded.put_u32_le(FORMAT_VERSION);
        encoded.put_u64_le(self.salt.0);
        encoded.put_u32_le(self.segment.0);
        encoded.put_u32_le(crc32fast::hash(&encoded));
        encoded
    }
}
