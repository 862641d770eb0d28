//! A seeded disk in memory that keeps only the promises of a real one.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, IoSlice};

use parking_lot::{Mutex, MutexGuard};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::{Disk, FileName};

const SECTOR_BYTES: usize = 512;

type Inode = u64;

pub struct SimDisk(Mutex<Device>);

struct Device {
    random: Xoshiro256PlusPlus,
    contents: BTreeMap<Inode, Content>,
    next_inode: Inode,
    names: BTreeMap<FileName, Inode>,
    durable_names: BTreeMap<FileName, Inode>,
    /// Each gives an inode its one name, or none.
    unsynced_names: Vec<(Inode, Option<FileName>)>,
    operations_left: Option<u64>,
    ignores_syncs: bool,
    capacity_bytes: u64,
}

#[derive(Default)]
struct Content {
    current: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
    allocated_bytes: u64,
}

enum Change {
    /// Within one sector, so it lands whole or not at all.
    Write(usize, Vec<u8>),
    Truncate(usize),
}

impl SimDisk {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(Device {
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            contents: BTreeMap::new(),
            next_inode: 0,
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            unsynced_names: Vec::new(),
            operations_left: None,
            ignores_syncs: false,
            capacity_bytes: 1 << 40,
        }))
    }

    /// Cuts the power: of what was not synced, any sectors and directory changes survive, in any order.
    /// Drop the log first. The disk works again afterwards.
    pub fn crash(&self) {
        let device = &mut *self.0.lock();
        let survival = [0.0, 0.5, 0.9, 1.0][device.random.random_range(0..4)];
        for content in device.contents.values_mut() {
            content.unsynced.retain(|_| device.random.random_bool(survival));
            content.unsynced.shuffle(&mut device.random);
            content.sync();
            content.current.clone_from(&content.durable);
        }
        device.unsynced_names.retain(|_| device.random.random_bool(0.5));
        device.sync_names();
        device.operations_left = None;
    }

    /// Lets this many operations succeed. All later ones fail, until [`crash`](Self::crash) or
    /// [`heal`](Self::heal).
    pub fn fail_after(&self, operations: u64) {
        self.0.lock().operations_left = Some(operations);
    }

    /// Ends the failures and keeps unsynced writes, as when only the process died.
    pub fn heal(&self) {
        self.0.lock().operations_left = None;
    }

    /// From now on syncs succeed and do nothing.
    pub fn ignore_syncs(&self) {
        self.0.lock().ignores_syncs = true;
    }

    pub fn set_capacity(&self, bytes: u64) {
        self.0.lock().capacity_bytes = bytes;
    }

    pub fn used_bytes(&self) -> u64 {
        self.0.lock().used_bytes()
    }

    fn operate(&self) -> io::Result<MutexGuard<'_, Device>> {
        let mut device = self.0.lock();
        if let Some(left) = &mut device.operations_left {
            *left = left.checked_sub(1).ok_or_else(|| io::Error::other("simulated failure"))?;
        }
        Ok(device)
    }
}

impl Device {
    fn content(&mut self, file: FileName) -> io::Result<&mut Content> {
        self.names.get(&file).and_then(|inode| self.contents.get_mut(inode)).ok_or(ErrorKind::NotFound.into())
    }

    /// The file's content, if the disk has room for it to reach `len`.
    fn grow(&mut self, file: FileName, len: u64) -> io::Result<&mut Content> {
        let free_bytes = self.free_bytes();
        let content = self.content(file)?;
        if len.saturating_sub(content.len()) > free_bytes {
            return Err(ErrorKind::StorageFull.into());
        }
        Ok(content)
    }

    fn used_bytes(&self) -> u64 {
        self.names.values().map(|inode| self.contents[inode].len()).sum()
    }

    fn free_bytes(&self) -> u64 {
        self.capacity_bytes.saturating_sub(self.used_bytes())
    }

    fn relink(&mut self, inode: Inode, name: Option<FileName>) {
        link(&mut self.names, inode, name);
        self.unsynced_names.push((inode, name));
    }

    fn relink_file(&mut self, file: FileName, name: Option<FileName>) -> io::Result<()> {
        let inode = *self.names.get(&file).ok_or(ErrorKind::NotFound)?;
        self.relink(inode, name);
        Ok(())
    }

    fn sync_names(&mut self) {
        for (inode, name) in self.unsynced_names.drain(..) {
            link(&mut self.durable_names, inode, name);
        }
        self.names.clone_from(&self.durable_names);
        self.contents.retain(|inode, _| self.names.values().any(|named| named == inode));
    }
}

fn link(names: &mut BTreeMap<FileName, Inode>, inode: Inode, name: Option<FileName>) {
    names.retain(|_, named| *named != inode);
    names.extend(name.map(|name| (name, inode)));
}

impl Content {
    fn len(&self) -> u64 {
        self.allocated_bytes.max(self.current.len() as u64)
    }

    fn change(&mut self, change: Change) {
        change.apply(&mut self.current);
        self.unsynced.push(change);
    }

    fn sync(&mut self) {
        self.unsynced.drain(..).for_each(|change| change.apply(&mut self.durable));
    }
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Write(offset, bytes) => {
                let end = offset + bytes.len();
                file.resize(file.len().max(end), 0);
                file[*offset..end].copy_from_slice(bytes);
            }
            Self::Truncate(len) => file.truncate(*len),
        }
    }
}

impl Disk for SimDisk {
    fn list(&self) -> io::Result<BTreeMap<FileName, u64>> {
        let device = self.operate()?;
        Ok(device.names.iter().map(|(name, inode)| (*name, device.contents[inode].len())).collect())
    }

    fn create(&self, file: FileName) -> io::Result<()> {
        let mut device = self.operate()?;
        if !device.names.contains_key(&file) {
            let inode = device.next_inode;
            device.next_inode += 1;
            device.contents.insert(inode, Content::default());
            device.relink(inode, Some(file));
        }
        Ok(())
    }

    fn rename(&self, from: FileName, to: FileName) -> io::Result<()> {
        self.operate()?.relink_file(from, Some(to))
    }

    fn remove(&self, file: FileName) -> io::Result<()> {
        self.operate()?.relink_file(file, None)
    }

    fn sync_folder(&self) -> io::Result<()> {
        let mut device = self.operate()?;
        if !device.ignores_syncs {
            device.sync_names();
        }
        Ok(())
    }

    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut device = self.operate()?;
        let range = offset as usize..offset as usize + buffer.len();
        buffer.copy_from_slice(device.content(file)?.current.get(range).ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write(&self, file: FileName, offset: u64, parts: &[IoSlice<'_>]) -> io::Result<()> {
        let bytes = parts.iter().map(|part| &**part).collect::<Vec<_>>().concat();
        let mut device = self.operate()?;
        let content = device.grow(file, offset + bytes.len() as u64)?;
        let (mut offset, mut rest) = (offset as usize, &bytes[..]);
        while !rest.is_empty() {
            let (sector, later) = rest.split_at(rest.len().min(SECTOR_BYTES - offset % SECTOR_BYTES));
            content.change(Change::Write(offset, sector.to_vec()));
            (offset, rest) = (offset + sector.len(), later);
        }
        Ok(())
    }

    fn truncate(&self, file: FileName, len: u64) -> io::Result<()> {
        self.operate()?.content(file)?.change(Change::Truncate(len as usize));
        Ok(())
    }

    fn allocate(&self, file: FileName, len: u64) -> io::Result<()> {
        self.operate()?.grow(file, len)?.allocated_bytes = len;
        Ok(())
    }

    fn sync(&self, file: FileName) -> io::Result<()> {
        let mut device = self.operate()?;
        if !device.ignores_syncs {
            device.content(file)?.sync();
        }
        Ok(())
    }

    fn free_bytes(&self) -> io::Result<u64> {
        Ok(self.0.lock().free_bytes())
    }

    fn path(&self, file: Option<FileName>) -> String {
        file.map_or_else(|| "the simulated disk".to_owned(), |file| file.to_string())
    }

    fn random(&self) -> u64 {
        self.0.lock().random.random()
    }
}
