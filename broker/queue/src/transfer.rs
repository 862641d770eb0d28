//! Copies a queue to another node in pieces of bounded size. Places stay behind.

use crate::bodies::Stored;
use crate::dead_letter::Dead;
use crate::entry::{BatchNumber, Entry, Held, MessageId};
use crate::queue::Core;
use crate::{Batch, DeliveryNumber, Picks, Queue, Timestamp};
use leveret_pages::{Key, PagedMap, Result, Store, Value};
use serde::{Deserialize, Serialize};

const PIECE_ENTRIES: usize = 16 << 10;
const PIECE_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece(Part);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Part {
    Core(Box<Core>),
    Ready(Vec<(MessageId, Entry)>),
    Held(Vec<((u64, DeliveryNumber), Held)>),
    Dead(Vec<(u64, Dead)>),
    Bodies(Vec<(BatchNumber, Picks, Timestamp, Batch)>),
}

/// How far a copy has come.
#[derive(Debug, Default)]
pub struct Progress(Stage);

#[derive(Clone, Copy, Debug, Default)]
enum Stage {
    #[default]
    Core,
    Ready(MessageId),
    Held((u64, DeliveryNumber)),
    Dead(u64),
    Bodies(BatchNumber),
    Done,
}

impl Queue {
    /// The next piece, or `None` at the end. The queue must not change in between, and must have
    /// shed all its bodies.
    pub fn export(&self, store: &mut dyn Store, progress: &mut Progress) -> Result<Option<Piece>> {
        let (part, next) = match progress.0 {
            Stage::Core => (Part::Core(Box::new(self.core.clone())), Stage::Ready(MessageId::FIRST)),
            Stage::Ready(from) => {
                let (entries, next) = read(&self.ready, store, from, |_| true)?;
                (Part::Ready(entries), next.map_or(Stage::Held((0, 0)), Stage::Ready))
            }
            Stage::Held(from) => {
                let (entries, next) = read(&self.held, store, from, |_| true)?;
                (Part::Held(entries), next.map_or(Stage::Dead(0), Stage::Held))
            }
            Stage::Dead(from) => {
                let (entries, next) = read(&self.dead, store, from, |_| true)?;
                (Part::Dead(entries), next.map_or(Stage::Bodies(0), Stage::Dead))
            }
            Stage::Bodies(from) => {
                let mut bytes = 0;
                let (entries, next) = read(&self.bodies.stored, store, from, |stored| {
                    let fits = bytes < PIECE_BYTES;
                    bytes += stored.place.len as usize;
                    fits
                })?;
                let load = |(number, Stored { live, arrived, place })| {
                    Ok((number, live, arrived, Batch::from_bytes(store.read(place)?)))
                };
                let bodies = entries.into_iter().map(load).collect::<Result<_>>()?;
                (Part::Bodies(bodies), next.map_or(Stage::Done, Stage::Bodies))
            }
            Stage::Done => return Ok(None),
        };
        progress.0 = next;
        Ok(Some(Piece(part)))
    }

    pub fn import(&mut self, store: &mut dyn Store, piece: Piece) -> Result<()> {
        match piece.0 {
            Part::Core(core) => self.core = *core,
            Part::Ready(entries) => self.ready.extend(store, entries)?,
            Part::Held(entries) => self.held.extend(store, entries)?,
            Part::Dead(entries) => self.dead.extend(store, entries)?,
            Part::Bodies(bodies) => {
                for (number, live, arrived, batch) in bodies {
                    let place = store.put(batch.bytes().clone());
                    self.bodies.add_stored(store, number, Stored { live, arrived, place })?;
                }
            }
        }
        Ok(())
    }
}

type Page<K, V> = (Vec<(K, V)>, Option<K>);

/// Entries from a key on, and the key of the first that did not fit.
fn read<K: Key, V: Value>(
    map: &PagedMap<K, V>,
    store: &mut dyn Store,
    from: K,
    mut fits: impl FnMut(&V) -> bool,
) -> Result<Page<K, V>> {
    let (mut entries, mut next) = (Vec::new(), None);
    map.scan(store, from, |key, value| {
        if entries.len() < PIECE_ENTRIES && fits(value) {
            entries.push((key, value.clone()));
        } else {
            next = Some(key);
        }
        next.is_none()
    })?;
    Ok((entries, next))
}
