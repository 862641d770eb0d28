//! A node's life in the cluster, and the lease under which it routes.

use leveret_catalog::{Cause, Command, Outcome, Refusal};
use leveret_queue::NodeId;
use serde::{Deserialize, Serialize};

use super::Registry;
use crate::estate::Estate;
use crate::seat::Seat;

/// What a node says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub name: String,
    pub zone: Option<String>,
    /// Where its peers reach it. Empty without a cluster port.
    pub address: String,
}

/// A node that joins, or has started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Applicant {
    pub profile: Profile,
    pub newest_format: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    /// It does not vote on the registry yet.
    Joining,
    Active,
    /// Its replicas are moving to other nodes.
    Retiring,
    /// It holds only the registry, which is removing it.
    Leaving,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Departure {
    /// All that it held has moved.
    Retired,
    /// A node with an empty disk came under its name.
    Replaced,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    pub profile: Profile,
    newest_format: u32,
    pub stage: Stage,
    pub renewals: u64,
    /// Its lease has run out, so it routes nothing until it has caught up. No change waits for it.
    pub is_fenced: bool,
    /// The revision that it last said it has reached.
    pub reached: u64,
    /// The queues that want it as a member, and as their leader.
    pub(super) held: i64,
    pub(super) led: i64,
}

impl Registry {
    fn member(&mut self, node: NodeId) -> Result<&mut Standing, Refusal> {
        self.members
            .get_mut(&node)
            .ok_or_else(|| Refusal::new(Cause::NotFound, format!("node {node} is no member")))
    }

    pub fn named(&self, name: &str) -> Option<NodeId> {
        self.members.iter().find(|(_, member)| member.profile.name == name).map(|(node, _)| *node)
    }

    pub(super) fn join(
        &mut self,
        node: NodeId,
        applicant: &Applicant,
        estate: &Estate,
    ) -> Result<(), Refusal> {
        let Applicant { profile, newest_format } = applicant.clone();
        if self.members.contains_key(&node) || self.departed.contains_key(&node) {
            return Ok(());
        }
        if let Some(old) = self.named(&profile.name) {
            if !self.members[&old].is_fenced {
                return Err(Refusal::new(
                    Cause::InUse,
                    format!("a running node is named '{}'", profile.name),
                ));
            }
            self.depart(old, Departure::Replaced)?;
        }
        let stage = Stage::Joining;
        self.members.insert(
            node,
            Standing {
                profile,
                newest_format,
                stage,
                renewals: 0,
                is_fenced: true,
                reached: 0,
                held: 0,
                led: 0,
            },
        );
        self.bequeath(estate, node);
        self.members_changed();
        Ok(())
    }

    pub(super) fn started(&mut self, node: NodeId, applicant: &Applicant) -> Result<Outcome, Refusal> {
        let member = self.member(node)?;
        (member.profile, member.newest_format) = (applicant.profile.clone(), applicant.newest_format);
        // It has no lease yet. But it is running, and a node that is alone never renews.
        (member.is_fenced, member.renewals) = (member.stage == Stage::Leaving, member.renewals + 1);
        self.revision += 1;
        self.log(Command::NodeStarted { node })
    }

    pub(super) fn advance(&mut self, node: NodeId, stage: Stage) -> Result<(), Refusal> {
        let others_are_active = self.members.iter().any(|(id, it)| *id != node && it.stage == Stage::Active);
        let holds_queues = self.holdings(node) > 0;
        let member = self.member(node)?;
        let name = &member.profile.name;
        match stage {
            _ if stage <= member.stage => return Ok(()),
            Stage::Retiring if !others_are_active => {
                return Err(Refusal::new(
                    Cause::InUse,
                    format!("no other node could take over from '{name}'"),
                ));
            }
            Stage::Leaving if holds_queues => {
                return Err(Refusal::new(Cause::InUse, format!("'{name}' still holds queues")));
            }
            _ => member.stage = stage,
        }
        self.is_uneven |= stage == Stage::Active;
        let active = self.members.values().filter(|member| member.stage == Stage::Active).count();
        if active >= self.founding_size {
            self.founding_size = 0;
        }
        self.members_changed();
        Ok(())
    }

    pub(super) fn remove(&mut self, node: NodeId) -> Result<(), Refusal> {
        let member = self.member(node)?;
        if member.stage == Stage::Leaving && member.is_fenced {
            self.depart(node, Departure::Retired)?;
            self.members_changed();
        }
        Ok(())
    }

    /// Gives up every other member, and returns the survivor's new seat in the registry's group.
    pub fn survive(&mut self, survivor: NodeId, estate: &Estate) -> Result<Seat, Refusal> {
        self.member(survivor)?.stage = Stage::Active;
        for other in self.members.clone().keys().filter(|node| **node != survivor) {
            self.depart(*other, Departure::Replaced)?;
        }
        self.founding_size = 0;
        self.forgotten.push(self.catalog.skip_queue_ids(u32::MAX.into()));
        self.bequeath(estate, survivor);
        self.members_changed();
        Ok(self.seats.give(survivor, self.seats.of(survivor).number() + 1))
    }

    pub(super) fn raise_format(&mut self, format: u32) -> Result<(), Refusal> {
        let reason = match self.members.values().find(|member| member.newest_format < format) {
            Some(Standing { profile, newest_format, .. }) => {
                format!("node '{}' knows no format above {newest_format}: upgrade it first", profile.name)
            }
            None if format < self.format => format!("the format is {}, and cannot be lowered", self.format),
            None => {
                (self.format, self.revision) = (format, self.revision + 1);
                return Ok(());
            }
        };
        Err(Refusal::new(Cause::InUse, reason))
    }

    fn depart(&mut self, node: NodeId, departure: Departure) -> Result<(), Refusal> {
        self.log(Command::NodeStarted { node })?;
        self.members.remove(&node);
        self.departed.insert(node, departure);
        Ok(())
    }

    fn members_changed(&mut self) {
        self.revision += 1;
        self.placed_at = self.revision;
        self.place_all();
        self.spread_leaders();
    }

    pub(super) fn renew(&mut self, node: NodeId, revision: u64) -> Result<(), Refusal> {
        let member = self.member(node)?;
        if member.stage == Stage::Leaving {
            return Err(Refusal::new(Cause::NotAllowed, "the node is leaving"));
        }
        (member.renewals, member.is_fenced, member.reached) = (member.renewals + 1, false, revision);
        Ok(())
    }

    pub(super) fn fence(&mut self, node: NodeId, renewals: Option<u64>) -> Result<(), Refusal> {
        let member = self.member(node)?;
        member.is_fenced |= renewals.is_none_or(|renewals| renewals == member.renewals);
        Ok(())
    }
}
