//! What becomes of a queue's replica, and how the only copy of one is rebuilt.

use leveret_catalog::QueueKind;
use leveret_pages::{Store as _, unless_damaged};
use leveret_queue::{Batch, Command, Context, Payload, Picks, Queue, QueueId, Timestamp};
use rand::{Rng, RngExt};

use super::registry::orphan_name;
use super::replica::{Replica, Sharing, Step, Trace};
use super::{Fate, Repair};
use crate::consensus::{Journal, Membership};
use crate::error::Result;
use crate::group::{Charter, Solo};
use crate::image::{self, Order};
use crate::machine::{Machine, Op, Sessions, State};
use crate::seat::Seat;

/// More entries than a gap can hide. A learner that has some of them is then sent the whole state.
const HIDDEN_ENTRIES: u64 = 1 << 32;
/// The same for terms. Other nodes shun a leader of a lower term than they have seen.
const HIDDEN_TERMS: u64 = 1 << 16;

impl<R: Rng> Repair<'_, R> {
    pub(super) fn queue(&mut self, id: QueueId, mut replica: Replica) -> Result<()> {
        let (charter, trace) = (self.charter(id), replica.trace()?);
        // In a cluster the deletion may never have been committed.
        let was_deleted = !self.is_clustered
            && charter.is_none()
            && self.registry.as_ref().is_some_and(|it| it.has_given_out(id));
        let is_void = trace.is_transient || charter.as_ref().is_some_and(|charter| !charter.is_durable());
        let sharing = self.sharing(charter.as_ref(), &trace);
        let is_only_copy = sharing == Sharing::Alone && !was_deleted;
        self.holds_only_copies |= is_only_copy && charter.as_ref().is_none_or(Charter::is_durable);
        if is_only_copy && !is_void {
            // Before anything is written, which ends the way back to the snapshot.
            self.note_orphan(id, &mut replica, &trace)?;
        }
        let is_hit = trace.gap_after.is_some();
        if !is_hit && replica.carry_over(self.salvage)? {
            return Ok(());
        }
        if is_void || was_deleted {
            replica.store.log.destroy();
            return Ok(());
        }
        self.doubted.extend((is_hit && self.is_reborn).then_some(id));
        let known = self.registry.as_ref().zip(charter.as_ref().and_then(|charter| charter.queue.as_ref()));
        let given_up = match sharing {
            Sharing::Pair => Fate::Stranded,
            _ if known.is_some_and(|(registry, queue)| !registry.can_spare(queue, self.node)) => {
                Fate::Endangered
            }
            _ => Fate::Refilled,
        };
        let fate = match sharing {
            // What is kept counts only if the cluster turns out to have no other replica.
            Sharing::Alone
                if self.is_reborn && trace.is_journal && !trace.has_snapshot && charter.is_none() =>
            {
                self.rebuild(&mut replica, &trace, None).map(|_| Fate::Unplaced)?
            }
            Sharing::Alone => self.rebuild(&mut replica, &trace, charter.as_ref())?,
            // A new member drops it once the cluster has taken it in. Until then a survivor could need it.
            _ if self.is_reborn && is_hit && replica.carry_over(self.salvage)? => given_up,
            _ => {
                image::save_lost(&mut replica.store);
                given_up
            }
        };
        let unknown = || {
            if self.is_clustered {
                format!("queue number {}", id.0)
            } else {
                format!("queue '{}'", orphan_name(id))
            }
        };
        let name = charter
            .and_then(|charter| charter.queue)
            .map_or_else(unknown, |queue| queue.object().to_string());
        self.queues.push((name, fate));
        Ok(())
    }

    fn sharing(&self, charter: Option<&Charter>, trace: &Trace) -> Sharing {
        let is_raft = trace.seat.is_some();
        match charter.map(|charter| charter.holders().filter(|node| *node != self.node).count()) {
            _ if !self.is_clustered => Sharing::Alone,
            // A gap may hide that the others have left.
            Some(0) if trace.gap_after.is_some() => Sharing::Alone,
            _ if self.is_reborn && trace.gap_after.is_some() && charter.is_some_and(Charter::is_classic) => {
                Sharing::Alone
            }
            _ if trace.sharing != Sharing::Alone => trace.sharing,
            // A gap may hide that others came to vote.
            Some(others @ 1..) if !trace.has_snapshot || is_raft && trace.gap_after.is_some() => {
                if others == 1 { Sharing::Pair } else { Sharing::Dispensable }
            }
            _ => Sharing::Alone,
        }
    }

    /// Notes what a rebuilt registry must know of the queue.
    fn note_orphan(&mut self, id: QueueId, replica: &mut Replica, trace: &Trace) -> Result<()> {
        if self.is_clustered {
            return Ok(());
        }
        let (mut state, _) =
            replica.follow(&Trace { has_snapshot: trace.has_snapshot, ..Trace::default() })?;
        let queue = state.machine.queue().expect("a queue's group holds a queue");
        let mut is_stream = queue.settings().stream.is_some();
        self.revision = self.revision.max(queue.revision().unwrap_or(0));
        for command in configurations(&trace.steps) {
            if let Command::Configure { revision, settings } = command {
                (self.revision, is_stream) = (self.revision.max(*revision), settings.stream.is_some());
            }
        }
        let kind = match trace.seat {
            _ if is_stream => QueueKind::Stream,
            Some(_) => QueueKind::Quorum,
            None => QueueKind::Classic,
        };
        self.orphans.insert(id, kind);
        Ok(())
    }

    fn rebuild(&mut self, replica: &mut Replica, trace: &Trace, charter: Option<&Charter>) -> Result<Fate> {
        let (State { mut machine, sessions }, applied) = replica.follow(trace)?;
        let (store, old) = (&mut replica.store, machine.queue().expect("a queue's group holds a queue"));
        let (rest, now) = (&trace.steps[applied..], sessions.time);
        let configure = charter.and_then(Charter::configure).or_else(|| configurations(rest).next().cloned());
        if let Some(command) = configure.filter(|_| old.revision().is_none()) {
            old.apply(&mut Context { store, now }, &command, None)?;
        }
        let is_raft = trace.seat.is_some()
            || !trace.has_snapshot
                && (charter.is_some_and(|it| !it.is_classic()) || old.settings().stream.is_some());
        store.forget_all();
        let (mut later, mut unread_batches, mut time) = (Vec::new(), 0, now);
        for (its_time, _, places) in rest {
            time = time.max(*its_time);
            for place in places {
                match unless_damaged(store.read(*place))? {
                    Some(_) => later.push((time, *place)),
                    None => unread_batches += 1,
                }
            }
        }
        let mut queue = old.salvage(store, unread_batches, || Ok(self.salvage.relieve()?))?;
        let lost = old.holds(is_raft).saturating_sub(queue.holds(is_raft)) + unread_batches;
        for (now, place) in later {
            let batch = &Batch::from_bytes(store.read(place)?);
            queue.readmit(
                &mut Context { store, now },
                Payload { batch, place: Some(place) },
                Picks::all(batch.count()),
            )?;
        }
        for segment in self.salvage.condemned.clone() {
            queue.evacuate(store, &[segment])?;
            self.salvage.relieve()?;
        }
        let fate = Fate::Rebuilt {
            kept: queue.holds(is_raft),
            lost,
            doubt_since: (trace.gap_after.is_some() || !rest.is_empty()).then_some(now),
        };
        let state = &mut self.fresh_state(queue, time);
        if is_raft {
            let given = charter.map_or(Seat::new(self.node, 0), |charter| charter.seats.of(self.node));
            image::save(store, state, Order::Raft(&journal_after(trace, trace.seat.unwrap_or(given))), None);
        } else {
            Solo::after_raft(trace.term + HIDDEN_TERMS, trace.index, true).save(store, state, false);
        }
        Ok(fate)
    }

    /// Its dead letters are numbered anew, which their targets learn from the incarnation.
    fn fresh_state(&mut self, queue: Queue, time: Timestamp) -> State {
        let sessions = Sessions { incarnation: self.dice.random(), time, ..Sessions::default() };
        State { machine: Machine::Queue(Box::new(queue)), sessions }
    }
}

/// An empty journal for a sole voter whose state is rebuilt.
pub(super) fn journal_after(trace: &Trace, seat: Seat) -> Journal {
    Journal::starting_at(
        seat,
        trace.index + HIDDEN_ENTRIES,
        trace.term + HIDDEN_TERMS,
        Membership::of(vec![seat]),
    )
}

fn configurations(steps: &[Step]) -> impl Iterator<Item = &Command> {
    let ops = steps.iter().flat_map(|(_, bundles, _)| bundles).flat_map(|bundle| &bundle.ops);
    ops.filter_map(
        |op| if let Op::Queue(command @ Command::Configure { .. }) = op { Some(command) } else { None },
    )
}
