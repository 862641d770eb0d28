//! The counts in a Queue's status. They change with every message, so their writes are rationed.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use leveret_crds::{Queue, QueueCounts};

use super::object::Object;
use crate::change::{Change, name, namespace};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::link::Reading;
use crate::tenancy;

const SHOWN_AT_LEAST: SignedDuration = SignedDuration::from_secs(15);
const ROUND: Duration = Duration::from_secs(5);
const WRITES_A_ROUND: usize = 50;

/// Brings a pass for the Queues whose counts have been wrong the longest.
pub async fn refresh_counts(context: Arc<Context>) {
    loop {
        tokio::time::sleep(ROUND).await;
        let now = Timestamp::now();
        let mut stale = context.caches.queues.living(|queue| {
            let reading = context.links.reading(&queue.key());
            next(shown(queue), reading, now).as_ref() != shown(queue)
                && !queue.is_paused()
                && tenancy::check(queue, &context).is_ok()
        });
        stale.sort_by_key(|queue| shown(queue).map(|counts| counts.since.clone()));
        for queue in stale.iter().take(WRITES_A_ROUND) {
            context.changes.announce(Change::resource::<Queue>(namespace(queue), name(queue)));
        }
    }
}

pub fn shown(queue: &Queue) -> Option<&QueueCounts> {
    queue.status.as_ref()?.counts.as_ref()
}

/// Whether counts that have been shown since then must stay a little longer.
pub fn is_recent(since: &Time, now: Timestamp) -> bool {
    now.duration_since(since.0) < SHOWN_AT_LEAST
}

/// What the status should show now.
pub fn next(shown: Option<&QueueCounts>, reading: Reading, now: Timestamp) -> Option<QueueCounts> {
    if shown.is_some_and(|shown| is_recent(&shown.since, now)) {
        return shown.cloned();
    }
    let Reading::Known(depth) = reading else { return None };
    let (messages, consumers) = ((depth.ready + depth.unacked).cast_signed(), depth.consumers.cast_signed());
    let unchanged = shown.filter(|shown| (shown.messages, shown.consumers) == (messages, consumers));
    Some(unchanged.cloned().unwrap_or(QueueCounts { messages, consumers, since: Time(now) }))
}

#[cfg(test)]
mod tests {
    use leveret_api::Depth;

    use super::*;

    #[test]
    fn counts_are_written_only_when_they_changed_and_at_most_every_fifteen_seconds() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let ready = |ready| Reading::Known(Depth { ready, unacked: 1, ..Depth::default() });
        let first = next(None, ready(4), at(0));
        assert_eq!(first.as_ref().unwrap().messages, 5);
        assert_eq!(next(first.as_ref(), ready(9), at(14)), first);
        assert_eq!(next(first.as_ref(), ready(4), at(600)), first);
        assert_eq!(next(first.as_ref(), ready(9), at(15)).unwrap().messages, 10);
        assert_eq!(next(first.as_ref(), Reading::Unknown, at(15)), None);
    }
}
