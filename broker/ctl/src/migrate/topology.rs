//! Vhosts, exchanges and bindings.

use leveret_api::{Arguments, DestinationType};
use serde_json::{Value, json};

use super::model::Model;
use super::names;
use super::plan::{Plan, Subject, present};
use super::source::{Binding, Entry, Exchange, Vhost};

pub const AUTO_DELETE: &str = "it is auto-delete, so its application must declare it";

pub fn convert_vhosts(vhosts: Vec<Entry<Vhost>>, plan: &mut Plan) {
    for Entry { mut origin, item: vhost, rest, .. } in vhosts {
        let subject = Subject::new("vhost", "", &vhost.name);
        if !plan.begin(&subject, &rest) {
            continue;
        }
        let known = [("max-connections", "maxConnections"), ("max-queues", "maxQueues")];
        let limits = limits(&subject, vhost.limits, known, plan);
        if limits != json!({}) {
            // Only the Cluster's own namespace may set limits.
            origin.namespace = None;
        }
        // RabbitMQ writes `classic` unasked. Without it, what clients declare from now on is replicated.
        let default = vhost.default_queue_type.filter(|kind| matches!(kind.as_str(), "quorum" | "stream"));
        let is_builtin = vhost.name == "/";
        let description =
            vhost.description.filter(|text| !matches!(text.as_str(), "" | "Default virtual host"));
        let spec =
            present(json!({"description": description, "defaultQueueType": default, "limits": limits}));
        if !is_builtin || spec != json!({}) {
            plan.grant(&origin, &vhost.name);
            plan.add_named("Vhost", &origin, &subject, spec);
        }
    }
}

/// The `known` ones, each given by RabbitMQ's name and by its field in a resource. Any other is noted.
pub fn limits(subject: &Subject, mut given: Arguments, known: [(&str, &str); 2], plan: &mut Plan) -> Value {
    // A negative limit means none.
    given.retain(|_, limit| limit.as_i64().is_none_or(|limit| limit >= 0));
    let limits = known.into_iter().filter_map(|(name, field)| Some((field, given.remove(name)?))).collect();
    plan.note_unread(subject, "the limit ", &given);
    limits
}

pub fn convert_exchanges(exchanges: Vec<Entry<Exchange>>, model: &mut Model, plan: &mut Plan) {
    for Entry { origin, vhost, item: mut exchange, rest } in exchanges {
        let subject = Subject::new("exchange", &vhost, &exchange.name);
        let kind = exchange.kind.take().unwrap_or("direct".to_owned());
        if Model::has_builtin_exchange(&exchange.name) || !plan.begin(&subject, &rest) {
            continue;
        }
        if exchange.auto_delete || exchange.name.starts_with("amq.") {
            plan.leave_out(
                &subject,
                if exchange.auto_delete { AUTO_DELETE } else { "a plugin of RabbitMQ made it" },
            );
        } else if let Err(refusal) = model.put_exchange(&vhost, &kind, &exchange) {
            plan.leave_out(&subject, refusal.text);
        } else {
            let delayed_kind =
                exchange.arguments.remove("x-delayed-type").filter(|_| kind == "x-delayed-message");
            if delayed_kind.is_some() {
                plan.note(&subject, "its delayed messages are in no queue: keep RabbitMQ and the Shovels until the last is due");
            }
            let alternate = exchange.arguments.remove("alternate-exchange").filter(|name| name != "");
            keep_prefixed(&subject, &mut exchange.arguments, plan);
            let spec = json!({
                "delayed": delayed_kind.is_some().then_some(true),
                "type": delayed_kind.unwrap_or(kind.into()),
                "durable": exchange.durable.filter(|durable| !durable),
                "internal": exchange.internal.then_some(true),
                "alternateExchange": alternate,
                "arguments": exchange.arguments,
            });
            plan.add_named("Exchange", &origin, &subject, spec);
        }
    }
}

/// A resource takes only arguments that start with `x-`, and the `hash-` ones of an exchange.
pub fn keep_prefixed(subject: &Subject, arguments: &mut Arguments, plan: &mut Plan) {
    let is_taken = |key: &str| {
        key.starts_with("x-") || subject.kind == "exchange" && matches!(key, "hash-header" | "hash-property")
    };
    let (kept, others) = std::mem::take(arguments).into_iter().partition(|(key, _)| is_taken(key));
    *arguments = kept;
    plan.note_unread(subject, "the argument ", &others);
}

pub fn convert_bindings(bindings: Vec<Entry<Binding>>, plan: &mut Plan) {
    // Every queue has its binding to the default exchange.
    for Entry { origin, vhost, item, rest } in
        bindings.into_iter().filter(|entry| !entry.item.source.is_empty())
    {
        let Binding { source, destination, destination_type, routing_key, arguments } = item;
        let kind = if destination_type == DestinationType::Queue { "queue" } else { "exchange" };
        let table = Value::from(arguments);
        let name = format!("{source} to {kind} {destination} by {routing_key}");
        let subject = Subject::new("binding", &vhost, &name);
        let identity = json!([vhost, source, kind, destination, routing_key, table]).to_string();
        if !plan.begin(&Subject::new("binding", "", &identity), &Arguments::new()) {
            continue;
        }
        plan.note_unread(&subject, "", &rest);
        let ends = [Subject::new("exchange", &vhost, &source), Subject::new(kind, &vhost, &destination)];
        if let Some(end) = ends.iter().find(|end| plan.is_left_out(end)) {
            plan.leave_out(&subject, format!("so is its {} {:?}", end.kind, end.name));
            continue;
        }
        let name = origin
            .name
            .clone()
            .unwrap_or_else(|| names::hashed(&format!("{source} {destination}"), &identity));
        let spec = json!({
            "source": source,
            "destination": destination,
            "destinationType": (kind != "queue").then_some(kind),
            "routingKey": (!routing_key.is_empty()).then_some(routing_key),
            "arguments": table,
        });
        plan.add_placed("Binding", &origin, &name, &vhost, spec);
    }
}
