//! The small file that names the format and the end of the log. Without it, a lost or blank newest segment
//! would look like one that was never started, and a shortened one like a torn write.

use std::io::IoSlice;

use bytes::{Buf, BufMut};

use crate::frame::Salt;
use crate::{Disk, Error, FileName, SegmentId};

pub const FORMAT_VERSION: u32 = 1;
const MAGIC: &[u8; 8] = b"LEVERET\n";
/// Far less than a sector, so that an overwrite is never torn.
const HEAD_BYTES: usize = 32;
const HOLDS: &str = "the number of the newest segment";

#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub salt: Salt,
    /// The newest segment whose checkpoint is durable, or zero before the first.
    pub segment: SegmentId,
    /// That segment was synced at least up to here.
    pub synced: u32,
}

impl Head {
    /// Reads the head of a folder, or gives a folder without one its first.
    pub fn open(disk: &dyn Disk, has_segments: bool) -> Result<Self, Error> {
        match Self::read(disk) {
            // The folder is new, or its first start was cut short.
            Err(error) if error.is_damage() && !has_segments => Self::create(disk),
            found => found,
        }
    }

    fn create(disk: &dyn Disk) -> Result<Self, Error> {
        disk.create(FileName::Head).map_err(Error::io(disk, "make", FileName::Head))?;
        let head = Self { salt: Salt(disk.random()), segment: SegmentId(0), synced: 0 };
        head.write(disk)?;
        Ok(head)
    }

    pub fn read(disk: &dyn Disk) -> Result<Self, Error> {
        let mut encoded = [0; HEAD_BYTES];
        let read = disk.read_uncached(FileName::Head, 0, &mut encoded);
        read.map_err(|cause| Error::of_read(disk, FileName::Head, 0, HOLDS, cause))?;
        // Every version has this layout, so that a flipped bit is not taken for another release.
        let (fields, crc) = encoded.split_at(HEAD_BYTES - 4);
        let fields = fields.strip_prefix(MAGIC).filter(|_| crc == crc32fast::hash(fields).to_le_bytes());
        let mut fields = fields.ok_or_else(|| Error::damaged(disk, FileName::Head, 0, HOLDS))?;
        let version = fields.get_u32_le();
        if version != FORMAT_VERSION {
            return Err(Error::Version { file: disk.path(Some(FileName::Head)), found: version });
        }
        let salt = Salt(fields.get_u64_le());
        Ok(Self { salt, segment: SegmentId(fields.get_u32_le()), synced: fields.get_u32_le() })
    }

    /// Writes it durably, whatever has become of the file.
    pub fn restore(self, disk: &dyn Disk) -> Result<(), Error> {
        disk.create(FileName::Head).map_err(Error::io(disk, "make", FileName::Head))?;
        self.write(disk)?;
        Self::sync(disk)?;
        disk.sync_folder().map_err(Error::folder_io(disk, "sync"))
    }

    pub fn write(self, disk: &dyn Disk) -> Result<(), Error> {
        let written = disk.write(FileName::Head, 0, &[IoSlice::new(&self.encode())]);
        written.map_err(Error::io(disk, "write", FileName::Head))
    }

    pub fn sync(disk: &dyn Disk) -> Result<(), Error> {
        disk.sync(FileName::Head).map_err(Error::io(disk, "sync", FileName::Head))
    }

    pub fn encode(self) -> Vec<u8> {
        let mut encoded = MAGIC.to_vec();
        encoded.put_u32_le(FORMAT_VERSION);
        encoded.put_u64_le(self.salt.0);
        encoded.put_u32_le(self.segment.0);
        encoded.put_u32_le(self.synced);
        encoded.put_u32_le(crc32fast::hash(&encoded));
        encoded
    }
}
