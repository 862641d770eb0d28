//! A real folder, written through the page cache, which then also serves consumers that lag a little.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File, TryLockError};
use std::io::{self, IoSlice};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Disk, FileName};
use crate::Error;

const MAX_READ_HANDLES: usize = 256;

pub struct FileDisk {
    path: PathBuf,
    folder: File,
    _lock: Option<File>,
    /// The most recently used comes first.
    readers: Mutex<VecDeque<(FileName, Arc<File>)>>,
    /// Apart from the readers, so that a file stays open from a write to its sync and no error is lost.
    writer: Mutex<Option<(FileName, File)>>,
    head_writer: Mutex<Option<(FileName, File)>>,
    blocking_hook: fn(&mut dyn FnMut()),
}

impl FileDisk {
    /// Makes the folder if it is missing, and locks it against other processes.
    pub fn open(path: &Path) -> Result<Self, Error> {
        create_durably(path).map_err(failed("make the folder", path))?;
        let disk = Self::open_untouched(path)?;
        let lock = File::create(path.join("lock")).map_err(failed("write in", path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked { folder: disk.path(None) },
            TryLockError::Error(cause) => failed("lock", path)(cause),
        })?;
        Ok(Self { _lock: Some(lock), ..disk })
    }

    /// Opens a folder that exists, and changes nothing in it.
    pub fn open_untouched(path: &Path) -> Result<Self, Error> {
        let folder = File::open(path).map_err(failed("open", path))?;
        // This holds even if `lock` is removed. Some network file systems can lock only that.
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            return Err(Error::Locked { folder: path.display().to_string() });
        }
        Ok(Self {
            path: path.to_owned(),
            folder,
            _lock: None,
            readers: Mutex::default(),
            writer: Mutex::default(),
            head_writer: Mutex::default(),
            blocking_hook: |read| read(),
        })
    }

    /// Runs each read that may have to wait for the device through `hook`, which must call its argument.
    pub fn with_blocking_hook(self, hook: fn(&mut dyn FnMut())) -> Self {
        Self { blocking_hook: hook, ..self }
    }

    fn path_of(&self, file: FileName) -> PathBuf {
        self.path.join(file.to_string())
    }

    fn reader(&self, file: FileName) -> io::Result<Arc<File>> {
        let mut readers = self.readers.lock();
        let known =
            readers.iter().position(|(name, _)| *name == file).and_then(|index| readers.remove(index));
        let handle = match known {
            Some((_, handle)) => handle,
            None => Arc::new(File::open(self.path_of(file))?),
        };
        readers.truncate(MAX_READ_HANDLES - 1);
        readers.push_front((file, handle.clone()));
        Ok(handle)
    }

    fn writer_of(&self, file: FileName) -> &Mutex<Option<(FileName, File)>> {
        if file == FileName::Head { &self.head_writer } else { &self.writer }
    }

    fn change(&self, file: FileName, change: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let mut writer = self.writer_of(file).lock();
        let handle = match writer.take() {
            Some((name, handle)) if name == file => handle,
            _ => File::options().write(true).open(self.path_of(file))?,
        };
        change(&writer.insert((file, handle)).1)
    }

    /// An open handle would keep a removed file's space.
    fn close(&self, file: FileName) {
        self.readers.lock().retain(|(name, _)| *name != file);
        self.writer_of(file).lock().take_if(|(name, _)| *name == file);
    }
}

impl Disk for FileDisk {
    fn list(&self) -> io::Result<BTreeMap<FileName, u64>> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if let Some(file) = entry.file_name().to_str().and_then(FileName::parse) {
                match entry.metadata() {
                    // The writer has removed it meanwhile.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    metadata => drop(files.insert(file, metadata?.len())),
                }
            }
        }
        Ok(files)
    }

    fn create(&self, file: FileName) -> io::Result<()> {
        self.close(file);
        File::options().write(true).create(true).truncate(false).open(self.path_of(file)).map(drop)
    }

    fn rename(&self, from: FileName, to: FileName) -> io::Result<()> {
        self.close(from);
        fs::rename(self.path_of(from), self.path_of(to))
    }

    fn remove(&self, file: FileName) -> io::Result<()> {
        self.close(file);
        fs::remove_file(self.path_of(file))
    }

    fn sync_folder(&self) -> io::Result<()> {
        self.folder.sync_all()
    }

    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let handle = self.reader(file)?;
        let cached = read_cached(&handle, offset, buffer);
        if cached == buffer.len() {
            return Ok(());
        }
        let mut result = Err(io::Error::other("the blocking hook did not run the read"));
        (self.blocking_hook)(&mut || {
            result = handle.read_exact_at(&mut buffer[cached..], offset + cached as u64)
        });
        result
    }

    fn read_uncached(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        match read_direct(&self.path_of(file), offset, buffer) {
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                File::open(self.path_of(file))?.read_exact_at(buffer, offset)
            }
            result => result,
        }
    }

    fn write(&self, file: FileName, mut offset: u64, parts: &[IoSlice<'_>]) -> io::Result<()> {
        let mut parts: Vec<_> = parts.iter().copied().filter(|part| !part.is_empty()).collect();
        let mut rest = &mut parts[..];
        self.change(file, |handle| {
            while !rest.is_empty() {
                let written = rustix::io::retry_on_intr(|| rustix::io::pwritev(handle, rest, offset))?;
                if written == 0 {
                    return Err(io::ErrorKind::WriteZero.into());
                }
                offset += written as u64;
                IoSlice::advance_slices(&mut rest, written);
            }
            Ok(())
        })
    }

    fn truncate(&self, file: FileName, len: u64) -> io::Result<()> {
        self.change(file, |handle| handle.set_len(len))
    }

    fn allocate(&self, file: FileName, len: u64) -> io::Result<()> {
        self.change(file, |handle| {
            Ok(rustix::fs::fallocate(handle, rustix::fs::FallocateFlags::empty(), 0, len)?)
        })
    }

    fn sync(&self, file: FileName) -> io::Result<()> {
        self.change(file, File::sync_data)
    }

    fn free_bytes(&self) -> io::Result<u64> {
        let space = rustix::fs::fstatvfs(&self.folder)?;
        Ok(space.f_bavail.saturating_mul(space.f_frsize))
    }

    fn path(&self, file: Option<FileName>) -> String {
        file.map_or_else(|| self.path.clone(), |file| self.path_of(file)).display().to_string()
    }

    fn random(&self) -> u64 {
        rand::random()
    }
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { action, file: path.display().to_string(), cause }
}

/// A new folder survives a power cut only once its parent is synced.
fn create_durably(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    fs::DirBuilder::new().recursive(true).mode(0o770).create(&path)?;
    path.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())
}

/// Reads as much as the page cache holds. A real error shows again in the blocking read that follows.
#[cfg(target_os = "linux")]
fn read_cached(handle: &File, offset: u64, buffer: &mut [u8]) -> usize {
    let flags = rustix::io::ReadWriteFlags::NOWAIT;
    rustix::io::preadv2(handle, &mut [io::IoSliceMut::new(buffer)], offset, flags).unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
fn read_cached(_handle: &File, _offset: u64, _buffer: &mut [u8]) -> usize {
    0
}

/// Fails with `InvalidInput` on a file system that has no direct reads.
#[cfg(target_os = "linux")]
fn read_direct(path: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    use rustix::fs::{Mode, OFlags, open};
    const BLOCK_BYTES: usize = 4096;

    let handle = File::from(open(path, OFlags::RDONLY | OFlags::DIRECT | OFlags::CLOEXEC, Mode::empty())?);
    let skipped = offset as usize % BLOCK_BYTES;
    let len = (skipped + buffer.len()).next_multiple_of(BLOCK_BYTES);
    let mut room = vec![0; len + BLOCK_BYTES];
    let aligned = room.as_ptr().addr().wrapping_neg() % BLOCK_BYTES;
    let blocks = &mut room[aligned..][..len];
    let read = handle.read_at(blocks, offset - skipped as u64)?;
    buffer.copy_from_slice(
        blocks[..read].get(skipped..skipped + buffer.len()).ok_or(io::ErrorKind::UnexpectedEof)?,
    );
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn read_direct(_path: &Path, _offset: u64, _buffer: &mut [u8]) -> io::Result<()> {
    Err(io::ErrorKind::InvalidInput.into())
}
