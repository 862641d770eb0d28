//! The cluster's own state machine: the catalog, the `members`, and the `placement` of each queue,
//! which `balance` evens out.

mod balance;
mod members;
mod placement;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use imbl::OrdMap;
use leveret_catalog::{Catalog, Change, Command, Effect, Outcome, Refusal};
use leveret_queue::{NodeId, QueueId};
use serde::{Deserialize, Serialize};

pub use members::{Applicant, Departure, Profile, Stage, Standing};
use placement::Placement;

use crate::estate::Estate;
use crate::group::Charter;
use crate::seat::{Seat, Seats};

/// Drawn at founding. Nodes of different clusters refuse each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterId(pub(crate) u64);

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for ClusterId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RegistryOp {
    /// A new classic queue goes to `origin`.
    Catalog {
        command: Command,
        origin: NodeId,
    },
    /// Takes the place of a member of the same name, if that one is fenced.
    Join(NodeId, Applicant, Estate),
    Started(NodeId, Applicant),
    /// Moves a member on to a later stage.
    Advance(NodeId, Stage),
    /// Ends the last stage, once the member is fenced.
    Remove(NodeId),
    /// Extends the lease under which a node routes. It has applied all up to `revision`.
    Renew {
        node: NodeId,
        revision: u64,
    },
    /// The lease of this renewal has run out, or been given up.
    Fence {
        node: NodeId,
        renewals: Option<u64>,
    },
    /// The queue's replicas are those that this revision of its placement wants.
    Placed {
        queue: QueueId,
        revision: u64,
    },
    /// The replica in this seat is damaged, or lost already, and its node needs another.
    Reseat {
        queue: QueueId,
        seat: Seat,
        is_lost: bool,
    },
    RaiseFormat(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    pub result: Result<Outcome, Refusal>,
    /// A node that has reached this revision has applied the command.
    pub revision: u64,
}

const NO_OUTCOME: Outcome = Outcome { effect: Effect::Unchanged, queue: None };

/// Clones in O(1).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Registry {
    /// See [`crate::format`].
    pub format: u32,
    pub catalog: Catalog,
    pub members: OrdMap<NodeId, Standing>,
    pub departed: OrdMap<NodeId, Departure>,
    /// Only of queues that are not where they were founded.
    placements: OrdMap<QueueId, Placement>,
    /// No client is served until this many nodes vote. Zero from then on.
    pub founding_size: usize,
    /// Rises with every change but a lease's.
    pub revision: u64,
    /// The revision at which the registry's own replicas last changed.
    placed_at: u64,
    /// In the registry's own group.
    seats: Seats,
    /// A node has arrived, and has not had its share of the queues yet.
    is_uneven: bool,
    /// Ids that a lost majority may have given to queues.
    forgotten: Vec<Range<QueueId>>,
    #[serde(skip)]
    news: Told,
}

/// What the node has yet to hear of.
#[derive(Clone, Debug, Default)]
enum Told {
    #[default]
    Nothing,
    AllBut(Vec<Step>),
    All,
}

#[derive(Clone, Debug)]
pub enum Step {
    Catalog(Box<Command>),
    Placed(QueueId),
}

pub enum News {
    /// The whole state is new.
    Restored,
    Steps(Vec<Step>),
}

impl Registry {
    pub fn found(founder: NodeId, applicant: Applicant, size: usize) -> Self {
        let mut registry = Self { format: applicant.newest_format, founding_size: size, ..Self::default() };
        for op in [
            RegistryOp::Join(founder, applicant, Estate::default()),
            RegistryOp::Advance(founder, Stage::Active),
        ] {
            registry.apply(&op);
        }
        registry.log(Command::PutVhost { name: "/".into() }).expect("the name is valid");
        registry
    }

    pub fn apply(&mut self, op: &RegistryOp) -> Ruling {
        if let Told::All = self.news {
            self.news = Told::AllBut(Vec::new());
        }
        let result = match *op {
            RegistryOp::Catalog { ref command, origin } => {
                let was_classic = self.manages_classic_queue(command);
                let result = self.log(self.with_members(command.clone(), origin));
                if was_classic && !self.manages_classic_queue(command) {
                    self.place_all();
                }
                result
            }
            RegistryOp::Join(node, ref applicant, ref estate) => {
                self.join(node, applicant, estate).map(|()| NO_OUTCOME)
            }
            RegistryOp::Started(node, ref applicant) => self.started(node, applicant),
            RegistryOp::Advance(node, stage) => self.advance(node, stage).map(|()| NO_OUTCOME),
            RegistryOp::Remove(node) => self.remove(node).map(|()| NO_OUTCOME),
            RegistryOp::Renew { node, revision } => self.renew(node, revision).map(|()| NO_OUTCOME),
            RegistryOp::Fence { node, renewals } => self.fence(node, renewals).map(|()| NO_OUTCOME),
            RegistryOp::Placed { queue, revision } => Ok(self.placed(queue, revision)),
            RegistryOp::Reseat { queue, seat, is_lost } => {
                self.reseat(queue, seat, is_lost).map(|()| NO_OUTCOME)
            }
            RegistryOp::RaiseFormat(format) => self.raise_format(format).map(|()| NO_OUTCOME),
        };
        self.balance_if_due();
        Ruling { result, revision: self.revision }
    }

    /// Such a command may turn the queue into a quorum queue, which then needs more members.
    fn manages_classic_queue(&self, command: &Command) -> bool {
        let Command::ManageQueue(manage) = command else { return false };
        let queue = self.catalog.queue(&manage.queue.vhost, &manage.queue.name);
        queue.is_some_and(|queue| !queue.kind.is_replicated())
    }

    fn log(&mut self, command: Command) -> Result<Outcome, Refusal> {
        let mut changes = Vec::new();
        let outcome = self.catalog.apply(&command, &mut changes)?;
        for change in &changes {
            match change {
                Change::QueueCreated(queue) => self.count_load(&queue.members, 1),
                Change::QueueDeleted(queue) => {
                    self.count_load(&queue.members, -1);
                    self.placements.remove(&queue.id);
                }
                _ => {}
            }
        }
        if !changes.is_empty() {
            self.note(Step::Catalog(Box::new(command)));
        }
        Ok(outcome)
    }

    fn note(&mut self, step: Step) {
        self.revision += 1;
        if let Told::AllBut(steps) = &mut self.news {
            steps.push(step);
        }
    }

    /// Whether a queue of this id is in the catalog, or has been deleted from it.
    pub fn has_given_out(&self, id: QueueId) -> bool {
        id < self.catalog.next_queue_id() && !self.forgotten.iter().any(|ids| ids.contains(&id))
    }

    pub fn take_news(&mut self) -> Option<News> {
        match std::mem::replace(&mut self.news, Told::All) {
            Told::Nothing => Some(News::Restored),
            Told::AllBut(steps) => Some(News::Steps(steps)),
            Told::All => None,
        }
    }

    /// The charter of the registry's own group: every member holds a replica.
    pub fn charter(&self) -> Charter {
        let nodes = |is_leaving| {
            let members =
                self.members.iter().filter(|(_, member)| (member.stage == Stage::Leaving) == is_leaving);
            members.map(|(node, _)| *node).collect()
        };
        let (seats, revision) = (self.seats.clone(), self.placed_at);
        Charter { wanted: nodes(false), leaving: nodes(true), seats, revision, ..Charter::default() }
    }
}
