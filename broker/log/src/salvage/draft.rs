//! A folder as a repair sees it: mended bits read right, and `head` does not change until the commit.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, IoSlice};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::is_loss;
use crate::{Disk, FileName};

const BLOCK_BYTES: u64 = 4096;

pub(super) struct Draft {
    disk: Arc<dyn Disk>,
    pub writes: bool,
    /// The bits to flip back, by their byte.
    patches: Mutex<BTreeMap<(FileName, u64), u8>>,
    /// The latest write to `head`.
    head: Mutex<Option<Vec<u8>>>,
}

impl Draft {
    pub fn new(disk: Arc<dyn Disk>, writes: bool) -> Self {
        Self { disk, writes, patches: Mutex::default(), head: Mutex::default() }
    }

    pub fn patch(&self, file: FileName, offset: u64, mask: u8) {
        self.patches.lock().insert((file, offset), mask);
    }

    /// Writes `head`, as it was last asked to.
    pub fn commit(&self) -> io::Result<()> {
        let Some(head) = self.head.lock().take() else { return Ok(()) };
        self.change(|disk| {
            disk.write(FileName::Head, 0, &[IoSlice::new(&head)])?;
            disk.sync(FileName::Head)
        })
    }

    fn change(&self, change: impl FnOnce(&dyn Disk) -> io::Result<()>) -> io::Result<()> {
        if self.writes { change(&*self.disk) } else { Ok(()) }
    }

    /// A block that the device cannot read becomes zeros, and costs only the frames that lie in it.
    fn read_by_block(&self, file: FileName, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            let len = buffer.len().min((BLOCK_BYTES - offset % BLOCK_BYTES) as usize);
            let (block, rest) = buffer.split_at_mut(len);
            match self.disk.read_uncached(file, offset, block) {
                Err(cause) if is_loss(&cause) => block.fill(0),
                read => read?,
            }
            (offset, buffer) = (offset + len as u64, rest);
        }
        Ok(())
    }
}

impl Disk for Draft {
    fn list(&self) -> io::Result<BTreeMap<FileName, u64>> {
        self.disk.list()
    }

    fn create(&self, file: FileName) -> io::Result<()> {
        self.change(|disk| disk.create(file))
    }

    fn rename(&self, from: FileName, to: FileName) -> io::Result<()> {
        self.change(|disk| disk.rename(from, to))
    }

    fn remove(&self, file: FileName) -> io::Result<()> {
        self.change(|disk| disk.remove(file))
    }

    fn sync_folder(&self) -> io::Result<()> {
        self.change(|disk| disk.sync_folder())
    }

    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        match self.disk.read(file, offset, buffer) {
            Err(cause)
                if is_loss(&cause)
                    && !matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) =>
            {
                self.read_by_block(file, offset, buffer)?
            }
            read => read?,
        }
        for ((_, at), mask) in self.patches.lock().range((file, offset)..(file, offset + buffer.len() as u64))
        {
            buffer[(at - offset) as usize] ^= mask;
        }
        Ok(())
    }

    fn write(&self, file: FileName, offset: u64, parts: &[IoSlice<'_>]) -> io::Result<()> {
        if file == FileName::Head {
            *self.head.lock() = Some(parts.iter().flat_map(|part| part.iter().copied()).collect());
            return Ok(());
        }
        self.change(|disk| disk.write(file, offset, parts))
    }

    fn truncate(&self, file: FileName, len: u64) -> io::Result<()> {
        self.change(|disk| disk.truncate(file, len))
    }

    fn allocate(&self, file: FileName, len: u64) -> io::Result<()> {
        self.change(|disk| disk.allocate(file, len))
    }

    fn sync(&self, file: FileName) -> io::Result<()> {
        self.change(|disk| disk.sync(file))
    }

    fn free_bytes(&self) -> io::Result<u64> {
        self.disk.free_bytes()
    }

    fn path(&self, file: Option<FileName>) -> String {
        self.disk.path(file)
    }

    fn random(&self) -> u64 {
        self.disk.random()
    }
}
