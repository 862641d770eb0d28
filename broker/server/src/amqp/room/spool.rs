//! A nameless file for what has no room in memory and no other place to wait. It stands in
//! for memory, so it is never synced, and goes with the process.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

const BLOCK_BYTES: usize = 64 << 10;
const QUICKLY_CLOSED_BLOCKS: u32 = 256;

pub struct Spool {
    folder: PathBuf,
    disk_free_bytes: Box<dyn Fn() -> u64 + Send + Sync>,
    blocks: Mutex<Blocks>,
}

/// The file is open only while a block of it is in use.
#[derive(Default)]
struct Blocks {
    file: Option<Arc<File>>,
    count: u32,
    free: Vec<u32>,
}

/// Bytes in the spool, first in and first out.
pub struct Spooled {
    spool: Arc<Spool>,
    blocks: VecDeque<(Arc<File>, u32)>,
    /// The length and the checksum of each write. None spans two blocks.
    pieces: VecDeque<(u32, u32)>,
    /// Where the first piece begins in the first block, and how much of it has been taken.
    start: usize,
    taken: usize,
    len: usize,
}

impl Spool {
    pub fn new(folder: PathBuf, disk_free_bytes: impl Fn() -> u64 + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { folder, disk_free_bytes: Box::new(disk_free_bytes), blocks: Mutex::default() })
    }

    pub fn begin(self: &Arc<Self>) -> Spooled {
        Spooled {
            spool: self.clone(),
            blocks: VecDeque::new(),
            pieces: VecDeque::new(),
            start: 0,
            taken: 0,
            len: 0,
        }
    }

    pub fn used_bytes(&self) -> u64 {
        let blocks = self.blocks.lock();
        offset(blocks.count - blocks.free.len() as u32)
    }

    /// Whether this much more fits, in whole blocks.
    pub fn has_room(&self, bytes: usize) -> bool {
        self.used_bytes() + (bytes + BLOCK_BYTES) as u64 <= (self.disk_free_bytes)()
    }

    fn take_block(&self) -> io::Result<(Arc<File>, u32)> {
        let blocks = &mut *self.blocks.lock();
        if blocks.free.is_empty() && offset(blocks.count) >= (self.disk_free_bytes)() {
            return Err(io::Error::new(
                io::ErrorKind::StorageFull,
                "the rest of the disk is kept for the log",
            ));
        }
        let file = match &blocks.file {
            Some(file) => file,
            None => blocks.file.insert(Arc::new(tempfile::tempfile_in(&self.folder)?)),
        };
        let block = blocks.free.pop().unwrap_or(blocks.count);
        blocks.count = blocks.count.max(block + 1);
        Ok((file.clone(), block))
    }

    fn give_back(&self, freed: impl Iterator<Item = (Arc<File>, u32)>) {
        let mut blocks = self.blocks.lock();
        blocks.free.extend(freed.map(|(_, block)| block));
        if blocks.free.len() == blocks.count as usize {
            let unused = std::mem::take(&mut *blocks);
            // Closing a large file waits for the disk. If no thread can be had, it is closed here.
            drop(blocks);
            if unused.count > QUICKLY_CLOSED_BLOCKS {
                let _ = std::thread::Builder::new().spawn(|| drop(unused));
            }
        }
    }
}

fn offset(block: u32) -> u64 {
    u64::from(block) * BLOCK_BYTES as u64
}

impl Spooled {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn push(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let end = self.start + self.taken + self.len;
            if end == self.blocks.len() * BLOCK_BYTES {
                self.blocks.push_back(self.spool.take_block()?);
            }
            let ((file, block), within) = (&self.blocks[end / BLOCK_BYTES], end % BLOCK_BYTES);
            let (piece, rest) = bytes.split_at(bytes.len().min(BLOCK_BYTES - within));
            file.write_all_at(piece, offset(*block) + within as u64)?;
            self.pieces.push_back((piece.len() as u32, crc32fast::hash(piece)));
            (bytes, self.len) = (rest, self.len + piece.len());
        }
        Ok(())
    }

    /// Some of the first bytes, which stay in place. There must be one.
    pub fn front(&self) -> io::Result<Vec<u8>> {
        let ((file, block), (bytes, checksum)) = (&self.blocks[0], self.pieces[0]);
        let mut piece = vec![0; bytes as usize];
        file.read_exact_at(&mut piece, offset(*block) + self.start as u64)?;
        if crc32fast::hash(&piece) != checksum {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the disk has damaged what waited on it"));
        }
        piece.drain(..self.taken);
        Ok(piece)
    }

    /// Takes this many of the bytes that [`Self::front`] gives.
    pub fn advance(&mut self, count: usize) {
        (self.taken, self.len) = (self.taken + count, self.len - count);
        if self.pieces.pop_front_if(|(bytes, _)| *bytes as usize == self.taken).is_some() {
            self.start = (self.start + std::mem::take(&mut self.taken)) % BLOCK_BYTES;
            if self.start == 0 {
                self.spool.give_back(self.blocks.drain(..1));
            }
        }
    }

    pub fn pop(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(count);
        while bytes.len() < count {
            let mut piece = self.front()?;
            piece.truncate(count - bytes.len());
            self.advance(piece.len());
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes)
    }
}

impl Drop for Spooled {
    fn drop(&mut self) {
        self.spool.give_back(self.blocks.drain(..));
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn streams_that_share_the_file_each_get_their_own_bytes_back_and_leave_nothing() {
        let (spool, mut random) = (Spool::new(std::env::temp_dir(), || u64::MAX), StdRng::seed_from_u64(1));
        let mut streams: Vec<_> = (0..4).map(|_| (spool.begin(), Vec::new())).collect();
        for step in 0..300 {
            let (stream, model) = streams.choose_mut(&mut random).unwrap();
            let size = *[1, 999, BLOCK_BYTES, 3 * BLOCK_BYTES + 7].choose(&mut random).unwrap();
            if random.random_bool(0.5) {
                let bytes = &[step as u8, 1, 2].repeat(size)[..size];
                stream.push(bytes).unwrap();
                model.extend_from_slice(bytes);
            } else {
                let bytes = stream.pop(size.min(stream.len())).unwrap();
                assert!(bytes == model.drain(..bytes.len()).as_slice(), "step {step}");
            }
        }
        drop(streams);
        assert!(spool.blocks.lock().file.is_none());
    }

    #[test]
    fn what_the_disk_has_changed_is_not_given_out() {
        let mut stream = Spool::new(std::env::temp_dir(), || u64::MAX).begin();
        stream.push(b"body").unwrap();
        stream.blocks[0].0.write_all_at(b"n", 2).unwrap();
        assert_eq!(stream.front().unwrap_err().kind(), io::ErrorKind::InvalidData);
    }

    #[test]
    fn it_grows_no_larger_than_what_is_left_of_the_disk() {
        let mut stream = Spool::new(std::env::temp_dir(), || offset(2)).begin();
        stream.push(&[0; 2 * BLOCK_BYTES]).unwrap();
        assert_eq!(stream.push(&[0]).unwrap_err().kind(), io::ErrorKind::StorageFull);
    }
}
