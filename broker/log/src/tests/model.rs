use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::body;
use crate::{Chore, Error, GroupId, GroupLog, Log, Options, Place, Position, Recovered, SimDisk, Writer};

/// Blobs by message number, each with the serial number of its contents.
type Blobs = BTreeMap<u64, (u64, Place)>;
/// Each group's snapshot and records.
type Contents = BTreeMap<GroupId, (Option<Bytes>, Vec<Bytes>)>;

#[derive(Serialize, Deserialize)]
enum Record {
    Stored(u64, (u64, Place)),
    Removed(u64),
    Cleared,
}

enum Write {
    Record(Bytes),
    Snapshot(Bytes),
    Destroy,
}

pub struct Queue {
    pub log: GroupLog,
    pub blobs: Blobs,
}

pub struct Node {
    pub disk: Arc<SimDisk>,
    pub log: Log,
    pub writer: Writer,
    pub queues: BTreeMap<GroupId, Queue>,
    pub evacuated_bytes: u64,
    options: Options,
    serial: u64,
    /// What the last recovery returned, and all that was written since.
    recovered: Contents,
    history: Vec<(Position, GroupId, Write)>,
}

impl Node {
    pub fn new(disk: SimDisk, options: Options) -> Self {
        let disk = Arc::new(disk);
        let (log, writer, _) = Log::open(disk.clone(), options.clone()).unwrap();
        let (queues, recovered, history) = Default::default();
        Self { disk, log, writer, queues, evacuated_bytes: 0, options, serial: 1, recovered, history }
    }

    pub fn queue(&mut self, id: GroupId) -> &mut Queue {
        self.queues.entry(id).or_insert_with(|| Queue { log: self.log.group(id), blobs: Blobs::new() })
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn append(&mut self, id: GroupId, record: Record) {
        let record = postcard::to_stdvec(&(self.next_serial(), record)).unwrap();
        let position = self.queue(id).log.append(&record);
        self.history.push((position, id, Write::Record(record.into())));
    }

    pub fn publish(&mut self, ids: &[GroupId], len: u32) {
        let serial = self.next_serial();
        let blob = body(serial, len);
        for id in ids {
            let message = self.next_serial();
            let queue = self.queue(*id);
            let entry = (serial, queue.log.put(blob.clone()));
            queue.blobs.insert(message, entry);
            self.append(*id, Record::Stored(message, entry));
        }
    }

    /// Releases the message at `index`, if there is one, without a record.
    pub fn forget(&mut self, id: GroupId, index: usize) -> Option<u64> {
        let queue = self.queue(id);
        let message = *queue.blobs.keys().nth(index)?;
        queue.log.release(queue.blobs.remove(&message)?.1);
        Some(message)
    }

    pub fn ack(&mut self, id: GroupId, index: usize) -> bool {
        self.forget(id, index).map(|message| self.append(id, Record::Removed(message))).is_some()
    }

    pub fn clear(&mut self, id: GroupId) {
        let queue = self.queue(id);
        queue.log.release_all();
        queue.blobs.clear();
        self.append(id, Record::Cleared);
    }

    pub fn snapshot(&mut self, id: GroupId) {
        let state = Bytes::from(postcard::to_stdvec(&(self.next_serial(), &self.queue(id).blobs)).unwrap());
        let position = self.queue(id).log.snapshot(state.clone());
        self.history.push((position, id, Write::Snapshot(state)));
    }

    pub fn destroy(&mut self, id: GroupId) {
        let position = self.queues.remove(&id).map(|queue| queue.log.destroy()).unwrap_or_default();
        if position != Position::default() {
            self.history.push((position, id, Write::Destroy));
        }
    }

    pub fn do_chores(&mut self, tick: bool) -> Result<(), Error> {
        for (id, chore) in self.log.chores(tick) {
            let Queue { log, blobs } = self.queues.get_mut(&id).unwrap();
            if let Chore::Evacuate(segments) = chore {
                for (_, place) in blobs.values_mut().filter(|(_, place)| segments.contains(&place.segment)) {
                    let moved = log.put(log.read(*place)?);
                    log.release(std::mem::replace(place, moved));
                    self.evacuated_bytes += u64::from(moved.len);
                }
            }
            self.snapshot(id);
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        if self.writer.flush()?.rolled { self.do_chores(false) } else { Ok(()) }
    }

    pub fn idle(&mut self, ticks: usize) {
        for _ in 0..ticks {
            self.do_chores(true).unwrap();
            // A running writer goes on until it has removed all surplus files.
            while self.writer.flush().is_ok_and(|_| self.log.0.state.lock().wants_tidy) {}
        }
    }

    pub fn check_blobs(&self) -> Result<(), String> {
        for queue in self.queues.values() {
            for (serial, place) in queue.blobs.values() {
                if queue.log.read(*place).map_err(|error| error.to_string())? != body(*serial, place.len) {
                    return Err(format!("{place:?} has other contents"));
                }
            }
        }
        Ok(())
    }

    pub fn try_open(&self) -> Result<(Log, Writer, Vec<Recovered>), Error> {
        Log::open(self.disk.clone(), self.options.clone())
    }

    /// Recovers, and checks the result against all that was written.
    pub fn restart(&mut self) -> Result<(), String> {
        let (log, writer, groups) = self.try_open().map_err(|error| error.to_string())?;
        let contents =
            |found: &Recovered| (found.group.id(), (found.snapshot.clone(), found.records.clone()));
        self.check_prefix(&groups.iter().map(contents).collect())?;
        self.queues = groups.into_iter().map(|found| (found.group.id(), replay(found))).collect();
        (self.log, self.writer) = (log, writer);
        self.check_blobs()
    }

    fn check_prefix(&mut self, found: &Contents) -> Result<(), String> {
        let synced = self.log.synced();
        for (position, id, write) in self.history.drain(..) {
            if position > synced && self.recovered == *found {
                break;
            }
            match write {
                Write::Record(record) => self.recovered.entry(id).or_default().1.push(record),
                Write::Snapshot(state) => drop(self.recovered.insert(id, (Some(state), Vec::new()))),
                Write::Destroy => drop(self.recovered.remove(&id)),
            }
        }
        if self.recovered == *found { Ok(()) } else { Err("no prefix with all synced writes matches".into()) }
    }
}

pub fn replay(Recovered { group: mut log, snapshot, records }: Recovered) -> Queue {
    let mut blobs =
        snapshot.map_or_else(Blobs::new, |state| postcard::from_bytes::<(u64, _)>(&state).unwrap().1);
    for record in records {
        match postcard::from_bytes::<(u64, Record)>(&record).unwrap().1 {
            Record::Stored(message, entry) => {
                log.retain(entry.1);
                blobs.insert(message, entry);
            }
            Record::Removed(message) => log.release(blobs.remove(&message).unwrap().1),
            Record::Cleared => {
                log.release_all();
                blobs.clear();
            }
        }
    }
    Queue { log, blobs }
}
