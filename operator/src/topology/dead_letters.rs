//! Whether a Queue's dead letters have somewhere to go.

use leveret_crds::{Exchange, Queue};

use super::object::Object;
use crate::change::{Change, ObjectKey};
use crate::context::Context;
use crate::link::{Picture, Reading};
use crate::verdict::Verdict;

/// The exchange that takes them, or the queue that the default exchange gives them to.
pub fn target(queue: &Queue) -> Option<Change> {
    let argument = |key| queue.spec.arguments.get(key).and_then(|value| value.as_str());
    let typed = queue.spec.dead_letter.as_ref();
    let exchange = typed.map(|to| &*to.exchange).or(argument("x-dead-letter-exchange"))?;
    let key = typed.and_then(|to| to.routing_key.as_deref()).or(argument("x-dead-letter-routing-key"));
    match exchange {
        "" => Some(Change::Queue(ObjectKey::of(queue, key?))),
        _ => Some(Change::Exchange(ObjectKey::of(queue, exchange))),
    }
}

pub fn warning(queue: &Queue, context: &Context) -> Option<Verdict> {
    let target = target(queue)?;
    let has_alternate =
        |exchange: &Exchange| exchange.topic() == target && exchange.spec.alternate_exchange.is_some();
    let has_alternate = !context.caches.exchanges.living_among(&target, has_alternate).is_empty();
    let problem =
        context.links.look(&queue.key().cluster, |picture| problem(&target, has_alternate, picture))??;
    Some(Verdict::warning("DeadLettersLeadNowhere", problem))
}

fn problem(target: &Change, has_alternate: bool, picture: &Picture) -> Option<String> {
    match target {
        Change::Queue(ObjectKey { vhost, name, .. }) => (picture.reading(vhost, name)
            == Reading::NoSuchQueue)
            .then(|| format!("dead letters are dropped, for there is no queue {name:?}")),
        Change::Exchange(ObjectKey { vhost, name, .. }) => match picture.bindings_from(vhost, name) {
            None => Some(format!("dead letters pile up, for there is no exchange {name:?}")),
            Some(0) if !has_alternate => {
                Some(format!("dead letters are dropped, for exchange {name:?} has no binding"))
            }
            Some(_) => None,
        },
        _ => None,
    }
}
