//! The order of a classic queue: commands apply at once. They are logged only while the queue has
//! something to lose, and a replay of them rebuilds it.

use bytes::Bytes;
use leveret_log::{Place, Position};
use leveret_pages::Store as _;
use leveret_queue::{Batch, Context, Timestamp};
use serde::{Deserialize, Serialize};

use super::Turn;
use super::packet::Proposal;
use crate::error::Result;
use crate::image::{self, Order};
use crate::machine::{Bundle, Machine, Sessions, State};
use crate::store::Store;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Solo {
    /// Where Raft left off, and where it goes on when the queue next moves to another node.
    pub term: u64,
    pub index: u64,
    pub is_logging: bool,
    /// Only in the snapshot of an orderly stop.
    is_stopped: bool,
}

type Record = (Timestamp, Bundle, Vec<Place>);

impl Solo {
    pub fn after_raft(term: u64, index: u64, is_logging: bool) -> Self {
        Self { term, index, is_logging, is_stopped: false }
    }

    /// Returns the position at which the commands are durable, if they were logged.
    pub fn run(
        &mut self,
        turn: &Turn,
        store: &mut Store,
        state: &mut State,
        time: Timestamp,
        proposal: Proposal,
    ) -> Result<Option<Position>> {
        let Proposal { bundle, batches, awaits_disk } = proposal;
        if !self.is_logging
            && awaits_disk
            && turn.charter.is_durable()
            && batches.iter().any(Batch::has_persistent)
        {
            self.is_logging = true;
            image::save(store, state, Order::Solo(*self), None);
        }
        let (mut places, mut position) = (Vec::new(), None);
        if self.is_logging {
            places = store.put_batches(&batches);
            position = Some(store.append(&(time, &bundle, &places)));
        }
        apply(store, state, &(time, bundle, places), &batches)?;
        Ok(position)
    }

    pub fn save(&mut self, store: &mut Store, state: &mut State, is_stopped: bool) -> Position {
        self.is_logging &= state.machine.queue().is_some_and(|queue| queue.has_persistent_messages());
        image::save(store, state, Order::Solo(Self { is_stopped, ..*self }), None)
    }

    /// Returns the position from which the queue may serve.
    pub fn recover(
        &mut self,
        turn: &Turn,
        store: &mut Store,
        state: &mut State,
        records: Vec<Bytes>,
    ) -> Result<Position> {
        let crashed = self.replay(store, state, &records)?;
        state.sessions =
            Sessions { incarnation: turn.node.draw(), time: turn.node.now(), ..Sessions::default() };
        state.machine.queue().into_iter().for_each(|queue| queue.skip_numbers(turn.node.draw()));
        let cx = &mut Context { store, now: state.sessions.time };
        state.machine.queue().map_or(Ok(()), |queue| queue.restart(cx, crashed))?;
        Ok(self.save(store, state, false))
    }

    /// Returns whether the queue's node had crashed.
    pub fn replay(&mut self, store: &mut Store, state: &mut State, records: &[Bytes]) -> Result<bool> {
        if !self.is_logging {
            store.log.release_all();
            state.machine = Machine::default();
        }
        for record in records {
            let record = Self::decode(record)?;
            record.2.iter().for_each(|place| store.retain(*place));
            let batches = store.read_batches(&record.2)?;
            apply(store, state, &record, &batches)?;
        }
        Ok(!std::mem::take(&mut self.is_stopped) || !records.is_empty())
    }

    pub fn decode(record: &[u8]) -> Result<Record> {
        Ok(postcard::from_bytes(record)?)
    }
}

fn apply(
    store: &mut Store,
    state: &mut State,
    (time, bundle, places): &Record,
    batches: &[Batch],
) -> Result<()> {
    state.apply(store, *time, std::slice::from_ref(bundle), batches, places)?;
    places.iter().for_each(|place| store.release(*place));
    Ok(())
}
