use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use foldhash::fast::FixedState;
use leveret_amqp::requested_delay;

use crate::choice::scramble;
use crate::exchange::{Bindings, Exchange};
use crate::headers::{self, Headers};
use crate::targets::{Matches, QueueKey, Target};
use crate::{HashOn, Subject, Table, topic};

/// Where one message goes, and the scratch space for finding out. Reuse it, and routing allocates nothing.
#[derive(Debug)]
pub struct Route<Q> {
    matches: Matches<Q>,
    /// The addresses of the exchanges that the message has passed, other than the first.
    visited: HashSet<usize, FixedState>,
    headers: Headers,
    has_headers: bool,
    is_repeatable: bool,
    hashed: Vec<u8>,
    /// Seeds the next random choice.
    dice: u64,
}

impl<Q> Default for Route<Q> {
    fn default() -> Self {
        Self {
            matches: Matches { queues: Vec::new(), exchanges: Vec::new(), patterns: 0 },
            visited: HashSet::default(),
            headers: Headers::default(),
            has_headers: false,
            is_repeatable: true,
            hashed: Vec::new(),
            dice: RandomState::new().hash_one(()),
        }
    }
}

impl<Q> Route<Q> {
    /// Each queue once.
    #[inline]
    pub fn queues(&self) -> &[Q] {
        &self.matches.queues
    }

    /// Whether this route holds for any message with the same exchange and keys, in the same table.
    #[inline]
    pub fn is_repeatable(&self) -> bool {
        self.is_repeatable
    }

    /// Leaves a route to nowhere.
    pub fn clear(&mut self) {
        self.matches.queues.clear();
        self.matches.patterns = 0;
        self.visited.clear();
        (self.has_headers, self.is_repeatable) = (false, true);
    }

    fn roll(&mut self) -> u64 {
        self.is_repeatable = false;
        self.dice = self.dice.wrapping_add(1);
        scramble(self.dice)
    }
}

impl<Q: QueueKey> Table<Q> {
    /// Fills `route` for a message with these routing keys: its own, then any from `CC` and `BCC`.
    /// Returns whether the exchange exists.
    #[must_use]
    pub fn route(
        &self,
        exchange: &[u8],
        keys: &[&[u8]],
        subject: Subject<'_>,
        is_local: &dyn Fn(Q) -> bool,
        route: &mut Route<Q>,
    ) -> bool {
        route.clear();
        let first = self.exchanges.get(exchange);
        match first {
            _ if exchange.is_empty() => self.pass_default(keys, &mut route.matches),
            Some(first) => pass(first, keys, subject, is_local, route),
            None => return false,
        }
        while let Some(name) = route.matches.exchanges.pop() {
            if let Some(next) = self.exchanges.get(name.as_bytes())
                && !first.is_some_and(|first| Arc::ptr_eq(first, next))
                && route.visited.insert(Arc::as_ptr(next).addr())
            {
                pass(next, keys, subject, is_local, route);
            }
        }
        if route.matches.patterns > 1 {
            route.matches.queues.sort_unstable();
            route.matches.queues.dedup();
        }
        true
    }

    fn pass_default(&self, keys: &[&[u8]], matches: &mut Matches<Q>) {
        for queue in keys.iter().filter_map(|&key| self.queues.get(key)) {
            matches.patterns += 1;
            matches.queues.push(*queue);
        }
    }
}

fn pass<Q: QueueKey>(
    exchange: &Exchange<Q>,
    keys: &[&[u8]],
    subject: Subject<'_>,
    is_local: &dyn Fn(Q) -> bool,
    route: &mut Route<Q>,
) {
    let matches = &mut route.matches;
    if let Some(queue) = exchange.delay_queue {
        route.is_repeatable = false;
        if requested_delay(subject.headers()).is_some() {
            matches.patterns += 1;
            return matches.queues.push(queue);
        }
    }
    let patterns_before = matches.patterns;
    match &exchange.bindings {
        Bindings::Direct(bound) => {
            keys.iter().filter_map(|&key| bound.get(key)).for_each(|targets| targets.add_to(matches));
        }
        Bindings::Fanout(targets) => targets.add_to(matches),
        Bindings::Topic(root) => keys.iter().for_each(|key| topic::route(root, key, matches)),
        Bindings::Headers(root) => {
            if !route.has_headers {
                (route.has_headers, route.is_repeatable) = (true, false);
                route.headers.fill(subject.headers().iter());
            }
            headers::route(root, &route.headers, matches);
        }
        Bindings::ConsistentHash(candidates) => {
            let on = &exchange.rules.hash_on;
            route.is_repeatable &= *on == HashOn::RoutingKey;
            candidates.choose(subject.hash(on, keys, &mut route.hashed), |_| true, matches);
        }
        Bindings::Random(candidates) => candidates.choose(route.roll(), |_| true, &mut route.matches),
        Bindings::LocalRandom(candidates) => {
            let admits = |target: &Target<Q>| matches!(*target, Target::Queue(queue) if is_local(queue));
            candidates.choose(route.roll(), admits, &mut route.matches);
        }
    }
    if route.matches.patterns == patterns_before {
        route.matches.exchanges.extend(exchange.rules.alternate.clone());
    }
}
