//! Copies a queue to another node in pieces of bounded size. Places stay behind.

use crate::bodies::Stored;
use crate::entry::BatchNumber;
use crate::queue::Core;
use crate::timetable::Runs;
use crate::{Batch, Picks, Queue, Timestamp};
use bytes::Bytes;
use leveret_pages::{Result, Store};
use serde::{Deserialize, Serialize};

const PIECE_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece(Part);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Part {
    Core { core: Box<Core>, deadlines: Runs, delayed: Runs },
    Index { position: usize, entries: Bytes },
    Bodies(Vec<(BatchNumber, Picks, Timestamp, Batch)>),
}

/// How far a copy has come.
#[derive(Debug, Default)]
pub struct Progress(Stage);

#[derive(Debug, Default)]
enum Stage {
    #[default]
    Core,
    Index {
        position: usize,
        from: Option<Vec<u8>>,
    },
    Bodies(BatchNumber),
    Done,
}

impl Queue {
    /// The next piece, or `None` at the end. The queue must not change in between, and must have
    /// shed all its bodies.
    pub fn export(&self, store: &mut dyn Store, progress: &mut Progress) -> Result<Option<Piece>> {
        let (part, next) = match progress.0 {
            Stage::Core => {
                let (deadlines, delayed) = (self.deadlines.runs.clone(), self.delayed.runs.clone());
                let core = Box::new(self.core.clone());
                (Part::Core { core, deadlines, delayed }, Stage::Index { position: 0, from: None })
            }
            Stage::Index { position, ref from } => {
                let indexes = self.portable_indexes();
                let (entries, from) = indexes[position].export(store, from.as_deref())?;
                let next = match position + usize::from(from.is_none()) {
                    position if position < indexes.len() => Stage::Index { position, from },
                    _ => Stage::Bodies(0),
                };
                (Part::Index { position, entries: entries.into() }, next)
            }
            Stage::Bodies(from) => self.export_bodies(store, from)?,
            Stage::Done => return Ok(None),
        };
        progress.0 = next;
        Ok(Some(Piece(part)))
    }

    fn export_bodies(&self, store: &mut dyn Store, from: BatchNumber) -> Result<(Part, Stage)> {
        let (mut entries, mut bytes, mut next) = (Vec::new(), 0, Stage::Done);
        self.bodies.stored.scan(store, from, |number, stored| {
            if bytes >= PIECE_BYTES {
                next = Stage::Bodies(number);
                return false;
            }
            bytes += stored.place.len as usize;
            entries.push((number, *stored));
            true
        })?;
        let load = |(number, Stored { live, arrived, place })| {
            Ok((number, live, arrived, Batch::from_bytes(store.read(place)?)))
        };
        Ok((Part::Bodies(entries.into_iter().map(load).collect::<Result<_>>()?), next))
    }

    pub fn import(&mut self, store: &mut dyn Store, piece: Piece) -> Result<()> {
        match piece.0 {
            Part::Core { core, deadlines, delayed } => {
                (self.core, self.deadlines.runs, self.delayed.runs) = (*core, deadlines, delayed);
            }
            Part::Index { position, entries } => {
                self.portable_indexes_mut()[position].import(store, &entries)?
            }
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
