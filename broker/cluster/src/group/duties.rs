//! What a queue's leader does unasked: it lets time pass, expires the consumers of silent nodes,
//! forwards dead letters, and tells the registry when the queue has closed or moved.

use std::ops::Range;
use std::time::Duration;

use leveret_log::Position;
use leveret_queue::{Command, ConsumerId, Origin, Queue, QueueId};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::replica::{Order, Replica};
use super::{Input, Turn, forwarder};
use crate::error::Result;
use crate::registry::RegistryOp;

/// How long a node may be out of reach before its consumers' messages go to others.
const EVICT_AFTER: Duration = Duration::from_secs(3);
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const ROUND_BYTES: usize = 512 << 10;
/// All that is published to a delayed exchange leaves in rounds. To keep up with its publishers these are
/// larger, and the next is prepared while one waits for the disk.
const RELEASE_ROUND_BYTES: usize = 4 << 20;
const RELEASE_ROUNDS: usize = 2;

#[derive(Default)]
pub struct Duties {
    /// It decides nothing more until the entry with this index is applied.
    waits_for: u64,
    review: Review,
    rounds: Vec<Round>,
    /// Dead letters below this number are stored by their targets. The state may not know yet.
    forwarded: u64,
    logged_forwarded: u64,
    is_deleting: bool,
    /// The placement that is complete, and where the snapshot ends that proves it, until it is reported.
    placed: Option<(u64, Option<Position>)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Review {
    #[default]
    Done,
    Now,
    At(Instant),
}

struct Round {
    numbers: Range<u64>,
    task: AbortHandle,
    ended: Option<oneshot::Receiver<()>>,
}

impl Drop for Round {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Replica {
    /// The index at which all that has been proposed so far is applied, and the one that is.
    fn progress(&self) -> (u64, u64) {
        let Order::Raft(consensus) = &self.order else { return (0, u64::MAX) };
        (consensus.last_index() + u64::from(!self.proposals.is_empty()), consensus.journal().applied)
    }

    pub(super) fn review_consumers(&mut self) {
        let (proposed, _) = self.progress();
        if let Some((_, duties)) = &mut self.duties {
            (duties.review, duties.waits_for) = (Review::Now, proposed);
        }
    }

    pub(super) fn forwarded(&mut self, below: u64) {
        if let Some((_, duties)) = &mut self.duties {
            duties.forwarded = duties.forwarded.max(below);
            duties.rounds.retain(|round| round.numbers.end > below);
        }
    }

    pub(super) fn own_commands(&mut self, turn: &mut Turn) -> Vec<Command> {
        let (mut commands, (proposed, applied)) = (Vec::new(), self.progress());
        let (Some((_, duties)), Some(queue), Some(record)) =
            (&mut self.duties, self.state.machine.queue(), &turn.charter.queue)
        else {
            return commands;
        };
        if applied < duties.waits_for || queue.is_closed() {
            return commands;
        }
        if queue
            .revision()
            .is_none_or(|its| its < turn.charter.read_at && *queue.settings() != record.settings)
        {
            commands.extend(turn.charter.configure());
        }
        if duties.review == Review::Now || matches!(duties.review, Review::At(at) if at <= turn.now) {
            duties.review = review(turn, queue, &mut commands);
        }
        if duties.logged_forwarded < duties.forwarded {
            duties.logged_forwarded = duties.forwarded;
            commands.push(Command::Forwarded { below: duties.forwarded });
        }
        // Any other command lets time pass as well.
        if commands.is_empty()
            && self.proposals.is_empty()
            && queue.due().is_some_and(|due| due <= turn.node.now())
        {
            commands.push(Command::Tick);
        }
        if !commands.is_empty() {
            duties.waits_for = proposed + u64::from(self.proposals.is_empty());
        }
        commands
    }

    pub(super) fn follow_up(&mut self, turn: &mut Turn) -> Result<()> {
        let (_, applied) = self.progress();
        let incarnation = self.state.sessions.incarnation;
        let (Some((_, duties)), Some(queue), Some(record)) =
            (&mut self.duties, self.state.machine.queue(), &turn.charter.queue)
        else {
            return Ok(());
        };
        if applied >= duties.waits_for && !queue.is_closed() {
            if let Some(due) = queue.due() {
                turn.wake_at(
                    turn.now + due.since(turn.node.now()).clamp(Duration::from_millis(1), LONGEST_SLEEP),
                );
            }
            match duties.review {
                Review::Done => {}
                Review::Now => turn.wake_at(turn.now),
                Review::At(at) => turn.wake_at(at),
            }
        }
        if queue.is_closed() && !std::mem::replace(&mut duties.is_deleting, true) {
            turn.node.spawn(turn.node.clone().delete_closed_queue(record.clone()));
        }
        let (rounds, bytes) =
            if queue.settings().delays { (RELEASE_ROUNDS, RELEASE_ROUND_BYTES) } else { (1, ROUND_BYTES) };
        if duties.rounds.len() < rounds && queue.counts().dead_letters > 0 {
            let from = duties.rounds.last().map_or(duties.forwarded, |round| round.numbers.end);
            let letters = queue.letters(&mut self.store, from, bytes)?;
            if let Some((first, last)) = letters.first().zip(letters.last()) {
                let (first, below) = (first.number, last.number + 1);
                let floor = duties.rounds.first().map_or(first, |round| round.numbers.start);
                let origin =
                    Origin { source: record.id, incarnation, floor, numbers: Vec::new(), after: None };
                let (node, handle) = (turn.node.clone(), turn.handle.clone());
                let before = duties.rounds.last_mut().and_then(|round| round.ended.take());
                let (end, ended) = oneshot::channel();
                let task = turn.node.spawn(async move {
                    forwarder::forward(&node, origin, letters, before).await;
                    let _ = end.send(());
                    handle.push(Input::Forwarded(below));
                });
                duties.rounds.push(Round { numbers: first..below, task, ended: Some(ended) });
            }
        }
        self.report_placed(turn, record.id);
        Ok(())
    }

    /// The nodes that have left drop their replicas on this word, so it waits for the disk.
    fn report_placed(&mut self, turn: &mut Turn, queue: QueueId) {
        let revision = turn.charter.revision;
        let is_due = turn.charter.is_moving
            && !matches!(&self.order, Order::Raft(consensus) if !consensus.is_placed(turn.charter));
        let Some((_, duties)) = self.duties.as_ref().filter(|_| is_due) else { return };
        let mut saved = match duties.placed {
            Some((its, saved)) if its == revision => saved,
            _ => Some(self.save()),
        };
        if saved.take_if(|position| turn.is_durable(*position)).is_some() {
            drop(turn.node.submit(RegistryOp::Placed { queue, revision }));
        }
        self.duties.iter_mut().for_each(|(_, duties)| duties.placed = Some((revision, saved)));
    }
}

fn review(turn: &Turn, queue: &Queue, commands: &mut Vec<Command>) -> Review {
    let mut next: Option<Instant> = None;
    for (ConsumerId { node, number: lowest }, is_suspected) in queue.consumer_nodes() {
        match turn.node.down_since(node).map(|since| since + EVICT_AFTER) {
            Some(limit) if limit <= turn.now => {
                commands.push(Command::Evict(ConsumerId { node, number: u64::MAX }))
            }
            Some(limit) => {
                commands.extend((!is_suspected).then_some(Command::Suspect { node, suspected: true }));
                next = Some(next.map_or(limit, |next| next.min(limit)));
            }
            None => match turn.node.first_number_of(node) {
                Some(number) if lowest < number => commands.push(Command::Evict(ConsumerId { node, number })),
                _ => commands.extend(is_suspected.then_some(Command::Suspect { node, suspected: false })),
            },
        }
    }
    next.map_or(Review::Done, Review::At)
}
