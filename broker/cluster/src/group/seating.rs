//! How a replica comes to its seat: as a founder, from the log, or blank, to be filled by a leader.

use leveret_log::{Chore, Position, Recovered};
use leveret_queue::QueueId;

use super::replica::{Order, Replica};
use super::{Solo, Turn};
use crate::consensus::{Consensus, Journal, Membership};
use crate::error::{Failure, Result};
use crate::image;
use crate::machine::State;
use crate::node::REGISTRY;
use crate::registry::RegistryOp;
use crate::seat::Seat;
use crate::store::Store;

/// What is left of a damaged replica. It stays on disk as it is until the node has another seat.
pub struct Wreck {
    pub store: Store,
    pub seat: Seat,
}

impl Replica {
    /// A founder starts from `state`.
    pub fn create(turn: &Turn, store: Store, mut state: State) -> Self {
        let (charter, seat) = (turn.charter, turn.seat());
        if charter.is_classic() && charter.founders == [seat] {
            state.sessions.incarnation = turn.node.draw();
            state.machine.queue().into_iter().for_each(|queue| queue.skip_numbers(turn.node.draw()));
            return Self::new(store, state, Order::Solo(Solo::default()), Position::default());
        }
        let journal = match charter.founders.contains(&seat) {
            true => Journal::starting_at(seat, 1, 1, Membership::of(charter.founders.clone())),
            false => Journal::blank(seat),
        };
        Self::start(turn, store, state, journal)
    }

    pub fn recover(turn: &Turn, Recovered { group, snapshot, records, .. }: Recovered) -> Result<Self> {
        let mut store = Store::new(group);
        let Some(snapshot) = snapshot else {
            // All that it wrote was transient. The snapshot lets the log forget that.
            let mut replica = Self::create(turn, store, State::default());
            replica.chore(Chore::Snapshot)?;
            return Ok(replica);
        };
        match image::load(&mut store, &snapshot)? {
            (mut state, image::Order::Solo(mut solo)) => {
                let gate = solo.recover(turn, &mut store, &mut state, records)?;
                Ok(Self::new(store, state, Order::Solo(solo), gate))
            }
            (_, image::Order::Raft(journal)) if journal.is_lost => Ok(Self::lost(turn, store)),
            (state, image::Order::Raft(mut journal)) => {
                records.iter().try_for_each(|record| journal.replay(&mut store, record))?;
                Self::resume(turn, store, state, journal)
            }
        }
    }

    fn resume(turn: &Turn, mut store: Store, mut state: State, journal: Journal) -> Result<Self> {
        if turn.charter.founders == [turn.seat()] && journal.seat != turn.seat() {
            // The registry has given up the other replicas, so this one is all that is left.
            let journal = journal.go_alone(&mut store, &mut state, turn.seat())?;
            // It may be behind, and number its dead letters as others were numbered before.
            state.sessions.incarnation = turn.node.draw();
            return Ok(Self::start(turn, store, state, journal));
        }
        let order = Order::Raft(Box::new(Consensus::new(turn, journal, Position::default())));
        Ok(Self::new(store, state, order, Position::default()))
    }

    fn start(turn: &Turn, mut store: Store, mut state: State, journal: Journal) -> Self {
        let order = start_raft(turn, &mut store, &mut state, journal);
        Self::new(store, state, order, Position::default())
    }

    /// It takes no part until it has another seat.
    fn lost(turn: &Turn, mut store: Store) -> Self {
        store.forget_all();
        drop(turn.node.submit(reseat(turn, true)));
        Self::start(turn, store, State::default(), Journal::lost(turn.seat()))
    }

    /// The replica for the seat that the charter gives this node.
    pub fn reseat(mut self, turn: &mut Turn) -> Self {
        let Order::Raft(consensus) = &self.order else { return self };
        let seat = consensus.seat();
        if seat.node() == turn.node.id && !turn.charter.is_vacated(seat) {
            return self;
        }
        self.step_down(turn);
        self.store.forget_all();
        Self::create(turn, self.store, State::default())
    }

    /// Stops a damaged replica, and asks for a seat in which it is refilled. If that is refused, the node fails.
    pub fn give_up(mut self, turn: &mut Turn, failure: Failure) -> Result<Wreck> {
        let is_dispensable = matches!(&self.order, Order::Raft(consensus) if consensus.is_dispensable(turn));
        if !failure.is_damage() || turn.group == REGISTRY || !is_dispensable {
            return Err(failure);
        }
        self.step_down(turn);
        let (node, failure) = (turn.node.clone(), turn.charter.blame(failure));
        let ruling = node.submit(reseat(turn, false));
        turn.node.spawn(async move {
            match ruling.await {
                Ok(_) => tracing::warn!("refilling this node's replica from its peers: {failure}"),
                Err(_) => node.fail(failure),
            }
        });
        Ok(Wreck { store: self.store, seat: turn.seat() })
    }

    fn step_down(&mut self, turn: &mut Turn) {
        self.feeder.redirect_all(turn, None);
        turn.announce_start();
    }
}

fn reseat(turn: &Turn, is_lost: bool) -> RegistryOp {
    RegistryOp::Reseat { queue: QueueId(turn.group.0), seat: turn.seat(), is_lost }
}

pub fn start_raft(turn: &Turn, store: &mut Store, state: &mut State, journal: Journal) -> Order {
    let written = image::save(store, state, image::Order::Raft(&journal), None);
    Order::Raft(Box::new(Consensus::new(turn, journal, written)))
}
