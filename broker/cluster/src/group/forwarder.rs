//! Takes one round of dead letters to their targets, however long that takes. The source keeps them
//! until it is done, and a target stores a letter once even if a new leader sends it again.

use std::collections::BTreeMap;
use std::time::Duration;

use leveret_amqp::Properties;
use leveret_catalog::Route;
use leveret_queue::{Batch, Command, Letter, Message, Obituary, Origin, Picks, QueueId, Reason, Reply};
use smallvec::{SmallVec, smallvec};
use tokio::sync::oneshot;

use crate::machine::{Answer, Op};
use crate::{Node, View};

const FIRST_RETRY: Duration = Duration::from_millis(10);
const SLOWEST_RETRY: Duration = Duration::from_secs(1);

type Queues = SmallVec<[QueueId; 2]>;

/// A letter that some target has yet to store.
struct Open {
    letter: Letter,
    obituary: Option<Obituary>,
    stored_by: Queues,
    missing_from: Queues,
}

/// It prepares at once, and sends when the round `before` has ended.
pub async fn forward(
    node: &Node,
    origin: Origin,
    letters: Vec<Letter>,
    mut before: Option<oneshot::Receiver<()>>,
) {
    let open =
        |letter| Open { letter, obituary: None, stored_by: Queues::new(), missing_from: Queues::new() };
    let mut open: Vec<_> = letters.into_iter().map(open).collect();
    let (mut routed_by, mut wait, mut most) = (None, FIRST_RETRY, usize::MAX);
    while !open.is_empty() {
        node.routable().await;
        let view = node.view();
        let Some(record) = view.topology.queue_by_id(origin.source) else { return };
        let lacks = |exchange| view.topology.exchange(&record.vhost, exchange).is_none();
        let needs_exchange = open.iter().any(|open| open.letter.reason != Reason::Redriven);
        if needs_exchange
            && record.settings.dead_letter.as_ref().is_some_and(|target| lacks(&target.exchange))
        {
            node.view_changed(&view).await;
            continue;
        }
        if routed_by.replace(view.number) != Some(view.number) {
            route(node, &view, record, &mut open);
        }
        if let Some(before) = before.take() {
            let _ = before.await;
            continue;
        }
        let stored = send(&view, &origin, &mut open, most).await;
        // A full target logs what it rejects, so it is offered little more than it last took.
        most = Batch::MAX_MESSAGES.max(2 * stored);
        wait = if stored > 0 { FIRST_RETRY } else { wait };
        open.retain(|letter| !letter.missing_from.is_empty());
        if !open.is_empty() {
            tokio::time::sleep(wait).await;
            wait = SLOWEST_RETRY.min(wait * 2);
        }
    }
}

fn route(node: &Node, view: &View, source: &leveret_catalog::Queue, letters: &mut [Open]) {
    let (topology, target) = (&view.topology, source.settings.dead_letter.as_ref());
    let mut route = Route::default();
    for open in letters {
        open.obituary = Obituary::write(&open.letter, &source.name, target);
        open.missing_from = match (&open.obituary, target) {
            // A redriven message whose queue has gone since comes back here.
            (Some(Obituary { addressee: Some(name), .. }), _) => {
                let home = topology.queue(&source.vhost, &String::from_utf8_lossy(name));
                smallvec![home.map_or(source.id, |queue| queue.id)]
            }
            (Some(obituary), Some(target)) => {
                let properties = Properties::parse(&obituary.properties).expect("an obituary is well formed");
                let keys: SmallVec<[_; 2]> = obituary.routing_keys.iter().map(Vec::as_slice).collect();
                let _ =
                    topology.route(&source.vhost, target.exchange.as_bytes(), &keys, &properties, &mut route);
                let is_onward = |id: &QueueId| {
                    topology.queue_by_id(*id).is_some_and(|queue| !obituary.would_cycle(&queue.name))
                };
                route.queues().iter().copied().filter(is_onward).collect()
            }
            _ => Queues::new(),
        };
        open.missing_from.retain(|id| !open.stored_by.contains(id));
        if open.missing_from.is_empty() && open.stored_by.is_empty() {
            node.count_dropped_dead_letters(1);
        }
    }
}

/// Offers each target up to `most` letters. Returns how many were stored.
async fn send(view: &View, origin: &Origin, letters: &mut [Open], most: usize) -> usize {
    let mut by_queue = BTreeMap::<QueueId, Vec<usize>>::new();
    for (index, open) in letters.iter().enumerate() {
        open.missing_from.iter().for_each(|queue| by_queue.entry(*queue).or_default().push(index));
    }
    let mut sent = Vec::new();
    for (queue, indices) in &by_queue {
        let (mut rest, mut after) = (&indices[..most.min(indices.len())], None);
        while !rest.is_empty() {
            let batch = Batch::of_first(rest.iter().map(|index| letters[*index].message()));
            let these = rest.split_off(..batch.count()).expect("they were taken from it");
            let numbers: Vec<_> = these.iter().map(|index| letters[*index].letter.number).collect();
            let origin = Origin {
                after: std::mem::replace(&mut after, numbers.last().copied()),
                numbers,
                ..origin.clone()
            };
            let enqueue = Op::Queue(Command::Enqueue(Some(Box::new(origin))));
            sent.push((*queue, these, view.queue(*queue).map(|handle| handle.submit(enqueue, Some(batch)))));
        }
    }
    let mut stored = 0;
    for (queue, these, answer) in sent {
        // A queue that is gone stores nothing either: its letters are routed again once the view shows that.
        let refused = match futures::future::OptionFuture::from(answer).await {
            Some(Ok(Answer::Queue(Reply::Done))) => Picks::default(),
            Some(Ok(Answer::Queue(Reply::Rejected(picks)))) => picks,
            _ => Picks::all(these.len()),
        };
        for (_, index) in these.iter().enumerate().filter(|(position, _)| !refused.contains(*position)) {
            letters[*index].missing_from.retain(|other| *other != queue);
            letters[*index].stored_by.push(queue);
            stored += 1;
        }
    }
    stored
}

impl Open {
    fn message(&self) -> Message<'_> {
        self.obituary.as_ref().expect("a letter with a target has an obituary").message(&self.letter)
    }
}
