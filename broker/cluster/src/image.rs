//! A replica's snapshot in the log.

use leveret_log::{Place, Position};
use serde::{Deserialize, Serialize};

use crate::consensus::Journal;
use crate::error::Result;
use crate::group::Solo;
use crate::machine::{Machine, State};
use crate::seat::Seat;
use crate::store::{Store, encode};

/// Generic only so that it can be written from references.
#[derive(Serialize, Deserialize)]
struct Image<S, J, M> {
    state: S,
    order: Order<J>,
    /// Blobs that copies in progress hold. A restart ends those copies.
    pinned: Vec<Place>,
    half_copied: Option<M>,
}

#[derive(Serialize, Deserialize)]
pub enum Order<J> {
    Solo(Solo),
    Raft(J),
}

/// A journal in `order` must be flushed.
pub fn save(
    store: &mut Store,
    state: &mut State,
    order: Order<&Journal>,
    mut half_copied: Option<&mut Machine>,
) -> Position {
    state.machine.flush(store);
    half_copied.iter_mut().for_each(|machine| machine.flush(store));
    let image = Image { state, order, pinned: store.pinned(), half_copied };
    store.log.snapshot(encode(&image).into())
}

/// Replaces a replica by a marker. The node then asks for another seat, and is refilled.
pub fn save_lost(store: &mut Store) -> Position {
    store.forget_all();
    save(store, &mut State::default(), Order::Raft(&Journal::lost(Seat::default())), None)
}

/// Only to look at: the store does not hear of it.
pub fn order(bytes: &[u8]) -> Result<Order<Journal>> {
    Ok(postcard::from_bytes::<Image<State, Journal, Machine>>(bytes)?.order)
}

pub fn load(store: &mut Store, bytes: &[u8]) -> Result<(State, Order<Journal>)> {
    let Image::<State, Journal, Machine> { mut state, order, pinned, half_copied } =
        postcard::from_bytes(bytes)?;
    half_copied.map_or(Ok(()), |machine| machine.discard(store))?;
    pinned.into_iter().for_each(|place| store.log.release(place));
    state.machine.queue().into_iter().for_each(|queue| queue.widen_budgets());
    Ok((state, order))
}
