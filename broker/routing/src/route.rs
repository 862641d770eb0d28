use std::collections::HashSet;
use std::sync::Arc;

use foldhash::fast::FixedState;
use leveret_amqp::TableRef;

use crate::exchange::{Bindings, Exchange};
use crate::headers::{self, Headers};
use crate::targets::{Matches, QueueKey};
use crate::{Table, topic};

/// Where one message goes, and the scratch space for finding out. Reuse it, and routing allocates nothing.
#[derive(Debug)]
pub struct Route<Q> {
    matches: Matches<Q>,
    /// The addresses of the exchanges that the message has passed, other than the first.
    visited: HashSet<usize, FixedState>,
    headers: Headers,
    used_headers: bool,
}

impl<Q> Default for Route<Q> {
    fn default() -> Self {
        Self {
            matches: Matches { queues: Vec::new(), exchanges: Vec::new(), patterns: 0 },
            visited: HashSet::default(),
            headers: Headers::default(),
            used_headers: false,
        }
    }
}

impl<Q> Route<Q> {
    /// Each queue once.
    #[inline]
    pub fn queues(&self) -> &[Q] {
        &self.matches.queues
    }

    /// If not, this route holds for any message with the same exchange and keys, in the same table.
    #[inline]
    pub fn used_headers(&self) -> bool {
        self.used_headers
    }

    /// Leaves a route to nowhere.
    pub fn clear(&mut self) {
        self.matches.queues.clear();
        self.matches.patterns = 0;
        self.visited.clear();
        self.used_headers = false;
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
        headers: TableRef<'_>,
        route: &mut Route<Q>,
    ) -> bool {
        route.clear();
        let first = self.exchanges.get(exchange);
        match first {
            _ if exchange.is_empty() => self.pass_default(keys, &mut route.matches),
            Some(first) => pass(first, keys, headers, route),
            None => return false,
        }
        while let Some(name) = route.matches.exchanges.pop() {
            if let Some(next) = self.exchanges.get(name.as_bytes())
                && !first.is_some_and(|first| Arc::ptr_eq(first, next))
                && route.visited.insert(Arc::as_ptr(next).addr())
            {
                pass(next, keys, headers, route);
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

fn pass<Q: QueueKey>(exchange: &Exchange<Q>, keys: &[&[u8]], headers: TableRef<'_>, route: &mut Route<Q>) {
    let matches = &mut route.matches;
    let patterns_before = matches.patterns;
    match &exchange.bindings {
        Bindings::Direct(bound) => {
            keys.iter().filter_map(|&key| bound.get(key)).for_each(|targets| targets.add_to(matches));
        }
        Bindings::Fanout(targets) => targets.add_to(matches),
        Bindings::Topic(root) => keys.iter().for_each(|key| topic::route(root, key, matches)),
        Bindings::Headers(root) => {
            if !route.used_headers {
                route.used_headers = true;
                route.headers.fill(headers.iter());
            }
            headers::route(root, &route.headers, matches);
        }
    }
    if matches.patterns == patterns_before {
        matches.exchanges.extend(exchange.alternate.clone());
    }
}
