//! Where a message would go, and along which bindings, without publishing it.
//!
//! Routing keeps no record of its way. So each exchange on the way is built again with just the
//! bindings in question, and the same router is asked about those.

use std::collections::{BTreeSet, HashSet};

use leveret_amqp::{FieldTable, TableRef};
use leveret_api::Arguments;
use leveret_catalog::{Binding, Destination, Exchange, ExchangeKind, Name, Object, Rules, Topology};
use leveret_routing::{Route, Table};
use serde::{Deserialize, Serialize};

use super::answer::json;
use super::table::{from_json, text, to_json};
use super::{Answer, Problem, Request};

/// No client can declare a name that starts like this.
const RESERVED: &str = "amq.trace";

#[derive(Deserialize)]
struct Probe {
    vhost: Name,
    exchange: Name,
    routing_key: String,
    #[serde(default)]
    headers: Arguments,
}

#[derive(Default, Serialize)]
struct Trace {
    queues: BTreeSet<Name>,
    hops: Vec<Hop>,
    /// An exchange on the way chooses at random, so this is one of several outcomes.
    by_chance: bool,
}

#[derive(Serialize)]
struct Hop {
    source: Name,
    destination: Name,
    destination_type: &'static str,
    routing_key: String,
    arguments: Arguments,
    alternate: bool,
}

pub async fn trace(request: Request) -> Answer {
    let probe: Probe = request.body()?;
    request.check_vhost(&probe.vhost)?;
    if probe.headers.contains_key("CC") || probe.headers.contains_key("BCC") {
        return Err(Problem::bad_request("CC and BCC are not followed: trace each of their keys by itself"));
    }
    let traced = tokio::task::spawn_blocking(move || follow(&request.view.topology, &probe)).await;
    json(&traced.map_err(|_| Problem::unavailable("the broker is stopping"))??)
}

fn follow(topology: &Topology, probe: &Probe) -> Result<Trace, Problem> {
    let (vhost, key) = (&probe.vhost, probe.routing_key.as_bytes());
    let headers = from_json(&probe.headers);
    let invalid = |error| Problem::bad_request(format!("invalid headers: {error}"));
    let encoded = headers.validate().map(|()| headers.to_bytes()).map_err(invalid)?;
    let headers = TableRef::parse(&encoded).map_err(invalid)?;

    let mut route = Route::default();
    if !topology.route(vhost, probe.exchange.as_bytes(), &[key], headers, &mut route) {
        return Err(Object::exchange(vhost, &probe.exchange).not_found().into());
    }
    let reached: HashSet<_> =
        route.queues().iter().filter_map(|&id| Some(&topology.queue_by_id(id)?.name)).collect();
    let mut trace = Trace::default();
    if probe.exchange.is_empty() {
        for &queue in &reached {
            trace.add(
                &probe.exchange,
                &Destination::Queue(queue.clone()),
                Some((key, &FieldTable::default())),
            );
        }
        return Ok(trace);
    }

    let (mut pending, mut visited) = (vec![&probe.exchange], HashSet::new());
    while let Some(name) = pending.pop() {
        let Some(exchange) = topology.exchange(vhost, name).filter(|_| visited.insert(name)) else {
            continue;
        };
        trace.by_chance |= matches!(exchange.kind, ExchangeKind::Random | ExchangeKind::LocalRandom);
        let is_candidate = |binding: &&Binding| match &binding.destination {
            Destination::Queue(queue) => reached.contains(queue),
            Destination::Exchange(_) => true,
        };
        let candidates: Vec<_> =
            topology.bindings_from(vhost, name).map(AsRef::as_ref).filter(is_candidate).collect();
        let taken = destinations(exchange, &candidates, key, headers);
        for binding in candidates.into_iter().filter(|binding| taken.contains(&binding.destination)) {
            // Of several bindings to one destination, not all need match.
            if !destinations(exchange, &[binding], key, headers).is_empty() {
                trace.add(name, &binding.destination, Some((&binding.routing_key, &binding.arguments)));
            }
            if let Destination::Exchange(next) = &binding.destination {
                pending.push(next);
            }
        }
        if let Some(alternate) = exchange.rules.alternate.as_ref().filter(|_| taken.is_empty()) {
            trace.add(name, &Destination::Exchange(alternate.clone()), None);
            pending.push(alternate);
        }
    }
    Ok(trace)
}

/// Where `exchange` would pass the message next, if these were all of its bindings.
fn destinations<'a>(
    exchange: &Exchange,
    bindings: &[&'a Binding],
    key: &[u8],
    headers: TableRef<'_>,
) -> HashSet<&'a Destination> {
    let mut table = Table::default();
    table.put_exchange(RESERVED, exchange.kind, Rules { alternate: None, ..exchange.rules.clone() });
    let mut added = HashSet::new();
    for &Binding { destination, routing_key, arguments, .. } in bindings {
        match destination {
            _ if !added.insert(destination) => {}
            Destination::Queue(name) => table.add_queue(name, destination),
            // A queue behind the exchange shows that the message got there.
            Destination::Exchange(name) => {
                let witness = format!("{RESERVED}.{name}");
                table.add_queue(&witness, destination);
                table.put_exchange(name, ExchangeKind::Fanout, Rules::default());
                table.bind(name, &Destination::Queue(witness.into()), b"", &FieldTable::default());
            }
        }
        table.bind(RESERVED, destination, routing_key, arguments);
    }
    let mut route = Route::default();
    let _exists = table.route(RESERVED.as_bytes(), &[key], headers.into(), &|_| true, &mut route);
    route.queues().iter().copied().collect()
}

impl Trace {
    /// Without a binding's key and arguments, the hop is to an alternate exchange.
    fn add(&mut self, source: &Name, destination: &Destination, binding: Option<(&[u8], &FieldTable)>) {
        let destination_type = match destination {
            Destination::Queue(name) => {
                self.queues.insert(name.clone());
                "queue"
            }
            Destination::Exchange(_) => "exchange",
        };
        let (routing_key, arguments) =
            binding.map(|(key, table)| (text(key), to_json(table))).unwrap_or_default();
        let (source, destination, alternate) =
            (source.clone(), destination.name().clone(), binding.is_none());
        self.hops.push(Hop { source, destination, destination_type, routing_key, arguments, alternate });
    }
}
