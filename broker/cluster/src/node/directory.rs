//! Follows the registry and the exclusive queues of all nodes: starts and ends groups to match, and
//! publishes the view that connections route by.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use imbl::OrdMap;
use leveret_catalog::{Change, Command, ExclusiveCommand, Outcome, Refusal, Topology};
use leveret_log::{GroupId, Recovered};
use leveret_queue::{NodeId, QueueId};

use super::{Node, REGISTRY, View};
use crate::group::{self, Input, QueueHandle, Seed};
use crate::link::{Mark, Message, Push};
use crate::registry::{News, Registry, Step};
use crate::repair;

pub struct Directory {
    pub registry: Registry,
    topology: Topology,
    handles: OrdMap<QueueId, QueueHandle>,
    /// What recovery found. It waits until the registry has caught up, and says what it is.
    pub parked: BTreeMap<GroupId, Recovered>,
    pub is_started: bool,
    pub exclusive_commands: u64,
    /// Pushes that are ahead of this node's registry.
    early: VecDeque<(NodeId, Push)>,
    /// What the changes so far call for. Any node may log them.
    pub follow_ups: Vec<Command>,
}

impl Directory {
    pub fn new(node: NodeId, found: Vec<Recovered>) -> Self {
        Self {
            registry: Registry::default(),
            topology: Topology::for_node(node),
            handles: OrdMap::new(),
            parked: found.into_iter().map(|found| (found.group.id(), found)).collect(),
            is_started: false,
            exclusive_commands: 0,
            early: VecDeque::new(),
            follow_ups: Vec::new(),
        }
    }

    pub fn seed(&mut self, group: GroupId) -> Seed {
        self.parked.remove(&group).map_or(Seed::Empty, |found| Seed::Recovered(Box::new(found)))
    }

    pub fn mark(&self) -> Mark {
        Mark { revision: self.registry.revision, exclusive: self.exclusive_commands }
    }
}

impl Node {
    pub(crate) fn follow_registry(&self, registry: &Registry, news: News) {
        let directory = &mut *self.directory.lock();
        directory.registry = registry.clone();
        self.note_format(registry.format);
        let (mut changes, mut moved) = (Vec::new(), Vec::new());
        match news {
            News::Restored => {
                directory.topology.restore(registry.catalog.clone(), &mut changes);
                moved.extend(directory.handles.keys());
            }
            News::Steps(steps) => steps.into_iter().for_each(|step| match step {
                Step::Catalog(command) => {
                    directory.topology.apply(&command, &mut changes).expect("the registry took it");
                }
                Step::Placed(queue) => moved.push(queue),
            }),
        }
        self.lease.note_members(directory);
        self.publish(directory, changes, moved);
        self.changed.notify_waiters();
    }

    /// The registry has caught up with this start of the node, so it can be trusted on what exists.
    pub(super) fn start_queues(&self) {
        let directory = &mut *self.directory.lock();
        directory.is_started = true;
        let queues = directory.topology.queues().map(|queue| queue.id).collect();
        self.publish(directory, Vec::new(), queues);
        self.lease.note_members(directory);
    }

    /// Deals with what recovery found and no queue has taken. Only what is known to be deleted is erased.
    pub(super) fn clear_up_parked(&self) {
        let mut directory = self.directory.lock();
        let registry = directory.registry.clone();
        let next = GroupId(registry.catalog.next_queue_id().0);
        let unclaimed: Vec<_> = directory.parked.extract_if(..next, |_, _| true).collect();
        for GroupId(queue) in directory.parked.keys() {
            tracing::error!(queue, "the log holds a queue that the catalog has never had; it is kept");
        }
        drop(directory);
        for (GroupId(queue), found) in unclaimed {
            if registry.has_given_out(QueueId(queue)) {
                found.group.destroy();
                continue;
            }
            tracing::warn!(queue, "the log holds a queue that only the lost majority knew; it is set aside");
            if let Err(failure) = repair::set_aside(found) {
                tracing::error!(queue, "it cannot be set aside, so the log may grow without end: {failure}");
            }
        }
    }

    /// Applies a command on an exclusive queue here, and sends it to the peers.
    pub(super) fn command_exclusive(&self, command: ExclusiveCommand) -> Result<Outcome, Refusal> {
        let (directory, mut changes) = (&mut *self.directory.lock(), Vec::new());
        let outcome = directory.topology.apply_exclusive(&command, &mut changes)?;
        if !changes.is_empty() {
            directory.exclusive_commands += 1;
            self.links.broadcast(&Message::Push(Push { mark: directory.mark(), commands: vec![command] }));
            self.publish(directory, changes, Vec::new());
        }
        Ok(outcome)
    }

    /// Tells a peer that has just been linked of all this node's exclusive queues.
    pub(super) fn push_all(&self, to: NodeId) {
        let directory = self.directory.lock();
        let commands = [ExclusiveCommand::NodeLost(self.id)]
            .into_iter()
            .chain(directory.topology.exclusive_commands(self.id));
        self.links.send(to, &Message::Push(Push { mark: directory.mark(), commands: commands.collect() }));
    }

    pub(super) fn take_push(&self, from: NodeId, push: Push) {
        let directory = &mut *self.directory.lock();
        directory.early.push_back((from, push));
        self.publish(directory, Vec::new(), Vec::new());
    }

    /// A node that is out of reach and has no lease cannot be routed to.
    pub(super) fn drop_exclusive_of_lost_nodes(&self) {
        let (directory, mut changes) = (&mut *self.directory.lock(), Vec::new());
        let fenced =
            directory.registry.members.iter().filter(|(_, member)| member.is_fenced).map(|(node, _)| node);
        for node in
            fenced.chain(directory.registry.departed.keys()).filter(|node| self.down_since(**node).is_some())
        {
            let _ = directory.topology.apply_exclusive(&ExclusiveCommand::NodeLost(*node), &mut changes);
        }
        self.publish(directory, changes, Vec::new());
    }

    fn publish(&self, directory: &mut Directory, mut changes: Vec<Change>, moved: Vec<QueueId>) {
        if !directory.is_started {
            return;
        }
        let (revision, mut obeyed) = (directory.registry.revision, Vec::new());
        for (from, push) in std::mem::take(&mut directory.early) {
            if push.mark.revision > revision {
                directory.early.push_back((from, push));
                continue;
            }
            // A refusal means that the logged layer, or a rival of the same name, has won.
            push.commands
                .iter()
                .for_each(|command| drop(directory.topology.apply_exclusive(command, &mut changes)));
            obeyed.push((from, push.mark));
        }
        let named = changes.iter().filter_map(|change| match change {
            Change::QueueCreated(queue) | Change::QueueConfigured(queue) | Change::QueueDeleted(queue) => {
                Some(queue.id)
            }
            _ => None,
        });
        let touched: BTreeSet<_> = named.chain(moved).collect();
        let starting: Vec<_> = touched.iter().filter_map(|id| directory.match_group(*id)).collect();
        if !changes.is_empty() || !touched.is_empty() || self.view.load().revision != revision {
            let (topology, handles) = (directory.topology.clone(), directory.handles.clone());
            let number = self.view.load().number + 1;
            self.view.store(Arc::new(View { topology, revision, number, handles }));
            self.view_number.store(number, Release);
            self.view_changed.notify_waiters();
        }
        // A group starts only once the view leads to it, so it misses no answer to its first packets.
        for (group, handle, charter) in starting {
            group::spawn(self, group, handle, charter, directory.seed(group));
        }
        if !changes.is_empty() {
            directory.follow_ups.extend(directory.topology.follow_ups(&changes));
            let _ = self.changes.send(changes.into());
        }
        obeyed.into_iter().for_each(|(to, mark)| self.links.send(to, &Message::Obeyed(mark)));
    }

    pub(super) fn tell_group(&self, group: GroupId, input: Input) {
        if group == REGISTRY {
            self.registry.push(input);
        } else if let Some(queue) = self.view.load().queue(QueueId(group.0)) {
            queue.push(input);
        }
    }

    pub(super) fn tell_all_groups(&self, input: impl Fn() -> Input) {
        self.view().handles.values().chain([&self.registry]).for_each(|handle| handle.push(input()));
    }
}

impl Directory {
    /// Tells the queue's group how things stand. Returns what it takes to start one, if that is due.
    fn match_group(&mut self, id: QueueId) -> Option<(GroupId, QueueHandle, group::Charter)> {
        let charter = self.topology.queue_by_id(id).map(|queue| self.registry.charter_of(queue));
        match (charter, self.handles.get(&id)) {
            (Some(charter), Some(handle)) => handle.push(Input::Charter(Box::new(charter))),
            (None, _) => self.handles.remove(&id)?.push(Input::Delete),
            (Some(charter), None) => {
                let handle = QueueHandle::new();
                self.handles.insert(id, handle.clone());
                return Some((GroupId(id.0), handle, charter));
            }
        }
        None
    }
}
