//! The registry as a repair reads it, and how a lone node's is rebuilt.
//!
//! Queue ids count up, so after a gap a declaration would give one queue's name to another's messages.
//! Nothing after a gap is applied, and the queues that the catalog thereby forgets get new names.

use leveret_catalog::{Command, DeclareQueue, Limit, QueueKind};
use leveret_queue::{NodeId, QueueId};
use rand::Rng;

use super::queue::journal_after;
use super::replica::{Replica, Trace};
use super::{NodeFate, Repair};
use crate::error::Result;
use crate::image::{self, Order};
use crate::machine::{Machine, Sessions, State};
use crate::node::COUNTER_BITS;
use crate::registry::{Applicant, Profile, Registry, RegistryOp};
use crate::seat::Seat;

const VHOST: &str = "/";

pub struct Known {
    pub registry: Registry,
    sessions: Sessions,
    /// This node's, as far as the registry has heard.
    pub last_boot: u64,
    has_gap: bool,
}

pub fn orphan_name(id: QueueId) -> String {
    format!("recovered-{}", id.0)
}

pub fn read(replica: &mut Replica) -> Result<(Option<Known>, Trace)> {
    let trace = replica.trace()?;
    let (State { machine, sessions }, _) = replica.follow(&trace)?;
    let Machine::Registry(registry) = machine else { return Ok((None, trace)) };
    let own = trace.seat.and_then(|seat| sessions.of.get(&seat.node()));
    let last_boot = own.map_or(0, |session| session.epoch >> COUNTER_BITS);
    Ok((Some(Known { registry: *registry, sessions, last_boot, has_gap: trace.gap_after.is_some() }), trace))
}

impl<R: Rng> Repair<'_, R> {
    pub(super) fn rebuild_registry(
        &mut self,
        mut own: Replica,
        known: Option<Known>,
        trace: &Trace,
    ) -> Result<NodeFate> {
        let is_whole = known.as_ref().is_some_and(|known| !known.has_gap);
        let (mut registry, sessions, seat) = match known.zip(trace.seat) {
            Some((known, seat)) => (known.registry, known.sessions, seat),
            None => {
                let (profile, newest_format) = (Profile::default(), crate::newest_format());
                let founder = Applicant { profile, newest_format };
                (Registry::found(self.node, founder, 1), Sessions::default(), Seat::new(self.node, 0))
            }
        };
        // A queue heeds only settings that are newer than its own.
        registry.revision = registry.revision.max(self.revision) + 1;
        let (first, mut recovered) = (registry.catalog.next_queue_id(), Vec::new());
        for (id, kind) in self.orphans.range(first..) {
            recovered.push(declare(&mut registry, self.node, *id, *kind));
        }
        let since = sessions.time;
        let state = &mut State { machine: Machine::Registry(Box::new(registry)), sessions };
        own.store.forget_all();
        image::save(&mut own.store, state, Order::Raft(&journal_after(trace, seat)), None);
        Ok(if is_whole { NodeFate::Unchanged } else { NodeFate::CatalogCut { since, recovered } })
    }
}

/// Gives the queue a name, and returns it. Its id must be one that the catalog has not given out.
fn declare(registry: &mut Registry, origin: NodeId, id: QueueId, kind: QueueKind) -> String {
    registry.catalog.skip_queue_ids(id.0 - registry.catalog.next_queue_id().0);
    let mut name = orphan_name(id);
    while registry.catalog.queue(VHOST, &name).is_some() {
        name.push('_');
    }
    let arguments = [("x-queue-type", kind.name())].into_iter().collect();
    let declare = Command::DeclareQueue(DeclareQueue::durable(VHOST.into(), name.as_str().into(), arguments));
    let mut apply = |command| registry.apply(&RegistryOp::Catalog { command, origin }).result;
    if apply(declare.clone()).is_err() {
        let no_limit = Command::SetLimit { limit: Limit::VhostQueues, of: VHOST.into(), value: None };
        for command in [Command::PutVhost { name: VHOST.into() }, no_limit, declare] {
            apply(command).expect("a vhost with no limit takes a queue of a new name");
        }
    }
    name
}
