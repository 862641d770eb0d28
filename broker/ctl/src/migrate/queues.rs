use std::collections::HashMap;

use leveret_api::Arguments;
use leveret_catalog::{Applied, QueueKind, Refusal};
use serde_json::{Value, json};

use super::model::Models;
use super::plan::{Plan, Subject, present};
use super::source::{Entry, Queue, Vhost};
use super::topology::{AUTO_DELETE, keep_prefixed};

const TYPE: &str = "x-queue-type";
/// A resource's durations have at most nine digits.
const MAX_SPAN_DIGITS: u32 = 9;

pub fn convert(queues: Vec<Entry<Queue>>, vhosts: &[Entry<Vhost>], models: &mut Models, plan: &mut Plan) {
    let defaults: HashMap<_, _> = vhosts
        .iter()
        .filter_map(|vhost| Some((&vhost.item.name, vhost.item.default_queue_type.as_deref()?)))
        .collect();
    for Entry { origin, vhost, item: queue, rest } in queues {
        let subject = Subject::new("queue", &vhost, &queue.name);
        if !plan.begin(&subject, &rest) {
            continue;
        }
        if queue.auto_delete || queue.name.starts_with("amq.") {
            plan.leave_out(
                &subject,
                if queue.auto_delete { AUTO_DELETE } else { "the broker chose its name" },
            );
            continue;
        }
        match spec(&subject, queue, defaults.get(&vhost).copied(), models, plan) {
            Ok(spec) => drop(plan.add_named("Queue", &origin, &subject, spec)),
            Err(refusal) => plan.leave_out(&subject, refusal.text),
        }
    }
}

fn spec(
    subject: &Subject,
    queue: Queue,
    default: Option<&str>,
    models: &mut Models,
    plan: &mut Plan,
) -> Result<Value, Refusal> {
    let (Subject { vhost, name, .. }, mut arguments) = (subject, queue.arguments);
    let argued = arguments.remove(TYPE);
    let named = [queue.kind.as_deref(), argued.as_ref().and_then(Value::as_str), default];
    let named = named.into_iter().flatten().find(|kind| !matches!(*kind, "" | "undefined"));
    let old_kind = named.map_or(Ok(QueueKind::Classic), str::parse)?;
    let durable = queue.durable.unwrap_or(true) || old_kind.is_replicated();

    let before = models.before.put_queue(vhost, name, old_kind, durable, Arguments::new())?;
    let mirrors = |(place, policy): &(String, String)| {
        place == vhost
            && [&before.policy, &before.operator_policy].iter().any(|name| name.as_deref() == Some(policy))
    };
    let is_mirrored = old_kind == QueueKind::Classic && models.mirroring.iter().any(mirrors);
    if is_mirrored && !durable {
        plan.note(subject, "it is transient, so it stays classic and is no longer mirrored");
    }
    let kind = if is_mirrored && durable { QueueKind::Quorum } else { old_kind };

    keep_prefixed(subject, &mut arguments, plan);
    let after = models.after.put_queue(vhost, name, kind, durable, arguments.clone())?;
    if kind != old_kind {
        note_change_of_policy(subject, &before, &after, models, plan);
    }
    let mut spec = if kind == QueueKind::Stream { json!({}) } else { typed_fields(&mut arguments, &after) };
    spec["type"] = kind.name().into();
    spec["durable"] = json!((!durable).then_some(false));
    spec["arguments"] = arguments.into();
    Ok(spec)
}

/// A policy may be for one type of queue alone.
fn note_change_of_policy(
    subject: &Subject,
    before: &Applied,
    after: &Applied,
    models: &Models,
    plan: &mut Plan,
) {
    for (old, new) in [(&before.policy, &after.policy), (&before.operator_policy, &after.operator_policy)] {
        let old = old.as_ref().filter(|old| models.after.has_policy(&subject.vhost, old));
        if old != new.as_ref() {
            let [old, new] =
                [old, new.as_ref()].map(|name| name.map_or("none".to_owned(), |name| format!("{name:?}")));
            plan.note(subject, format!("as a quorum queue its policy is {new}, and no longer {old}"));
        }
    }
}

/// Moves the arguments that a resource has fields for.
fn typed_fields(arguments: &mut Arguments, policies: &Applied) -> Value {
    let mut lift = |key: &str, convert: &dyn Fn(&Value) -> Option<Value>| {
        let converted = convert(arguments.get(key)?)?;
        arguments.remove(key).map(|_| converted)
    };
    let same = |value: &Value| Some(value.clone());
    let mut fields = json!({
        "messageTTL": lift("x-message-ttl", &|ttl| span(ttl.as_u64()?).map(Value::from)),
        "maxLength": lift("x-max-length", &same),
        "maxLengthBytes": lift("x-max-length-bytes", &|bytes| Some(bytes.to_string().into())),
        "overflow": lift("x-overflow", &same),
    });
    let key = lift("x-dead-letter-routing-key", &same);
    let exchange =
        lift("x-dead-letter-exchange", &|name| (name != "" || key.is_some()).then(|| name.clone()));
    fields["deadLetter"] = present(json!({"exchange": exchange, "routingKey": key}));
    // A resource with a limit would refuse publishes, where RabbitMQ drops the oldest message.
    if fields["overflow"].is_null() && !(fields["maxLength"].is_null() && fields["maxLengthBytes"].is_null())
    {
        let by_policy =
            policies.definition.get(b"overflow").and_then(|value| str::from_utf8(value.as_bytes()?).ok());
        fields["overflow"] = by_policy.unwrap_or("drop-head").into();
    }
    fields
}

/// In the largest unit that is exact.
pub fn span(milliseconds: u64) -> Option<String> {
    let units = [("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
    let (unit, size) = units.into_iter().find(|(_, size)| milliseconds.is_multiple_of(*size))?;
    (milliseconds / size < 10_u64.pow(MAX_SPAN_DIGITS)).then(|| format!("{}{unit}", milliseconds / size))
}
