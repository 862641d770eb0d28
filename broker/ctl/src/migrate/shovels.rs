//! RabbitMQ's shovels as Shovel resources, and new ones that fetch each queue's backlog.

use leveret_link::Uri;
use leveret_link::shovel::{Definition, Destination, End, Source};
use serde_json::{Value, json};

use super::plan::{Plan, Subject, present};
use super::source::{Origin, is_blank};

pub struct Shovel {
    pub origin: Origin,
    pub vhost: String,
    pub name: String,
    /// Under the names of RabbitMQ's parameter.
    pub value: Value,
    /// A manifest's Secret, which has the URIs as `srcUri` and `destUri`.
    pub secret: Option<String>,
}

impl Shovel {
    pub fn of_manifest(spec: Value, origin: Origin) -> Self {
        let text = |pointer| spec.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let dashed = |key: &String| {
            let letter =
                |one: char| if one.is_uppercase() { format!("-{}", one.to_lowercase()) } else { one.into() };
            key.chars().map(letter).collect::<String>()
        };
        let fields = spec.as_object().into_iter().flatten();
        let fields = fields
            .filter(|(key, _)| !["name", "vhost", "uriSecret", "deletionPolicy"].contains(&key.as_str()));
        let mut value: Value = fields.map(|(key, value)| (dashed(key), value.clone())).collect();
        // They only stand in, so that the rest can be checked.
        (value["src-uri"], value["dest-uri"]) = ("amqp://source".into(), "amqp://destination".into());
        Self {
            vhost: text("/vhost").unwrap_or("/".to_owned()),
            name: text("/name").or(origin.name.clone()).unwrap_or_default(),
            secret: Some(text("/uriSecret/name").unwrap_or_default()),
            origin,
            value,
        }
    }
}

pub fn convert(shovels: Vec<Shovel>, plan: &mut Plan) {
    for shovel in shovels {
        let subject = Subject::new("shovel", &shovel.vhost, &shovel.name);
        if plan.begin(&subject, &Default::default())
            && let Err(cause) = add(&shovel, &subject, plan)
        {
            plan.leave_out(&subject, cause);
        }
    }
}

fn add(
    Shovel { origin, vhost, value, secret, .. }: &Shovel,
    subject: &Subject,
    plan: &mut Plan,
) -> Result<(), String> {
    let Definition { source_uris, destination_uris, route } =
        Definition::parse(value).map_err(|error| format!("{error:#}"))?;
    if plan.tenant(origin).is_some() {
        return Err("only the Cluster's own namespace may have a Shovel".to_owned());
    } else if route.end != End::Never {
        return Err("it ends by itself, so let it end on RabbitMQ".to_owned());
    } else if secret.as_deref() == Some("") {
        return Err("it names no uriSecret".to_owned());
    }
    let own_secret = format!("{}-shovel", plan.name("Shovel", origin, subject));
    let mut data = serde_json::Map::new();
    let mut place = |uris: &[Uri], field: &str, key: &str, mut end: Value| {
        if let [uri] = uris
            && uri.is_local()
        {
            end["vhost"] = json!((uri.vhost != *vhost).then_some(&uri.vhost));
        } else {
            end["uriFrom"] = json!({"secretName": secret.as_ref().unwrap_or(&own_secret), "key": key});
            let all = value[field].as_array().map_or(std::slice::from_ref(&value[field]), Vec::as_slice);
            data.insert(
                key.to_owned(),
                Vec::from_iter(all.iter().filter_map(Value::as_str)).join(",").into(),
            );
        }
        present(end)
    };
    let source = match route.source {
        Source::Queue(queue) => json!({"queue": queue.name}),
        Source::Exchange { name, key } => json!({"exchange": name, "routingKey": key}),
    };
    let destination = match route.destination {
        Destination::Queue(queue) => json!({"queue": queue.name}),
        Destination::Exchange { name, key } => json!({"exchange": name, "routingKey": key}),
        Destination::Enclosed => json!({}),
    };
    let spec = json!({
        "source": place(&source_uris, "src-uri", "srcUri", source),
        "destination": place(&destination_uris, "dest-uri", "destUri", destination),
        "prefetch": (route.prefetch != 1000).then_some(route.prefetch),
    });
    if secret.is_none() && !data.is_empty() {
        plan.add("Secret", origin, &own_secret, json!({"apiVersion": "v1", "stringData": data}));
    }
    plan.add_named("Shovel", origin, subject, spec);
    for key in ["src-consumer-args", "src-queue-args", "dest-queue-args", "reconnect-delay"] {
        if !is_blank(&value[key]) {
            plan.note(subject, format!("{key} is not carried over"));
        }
    }
    plan.note(
        subject,
        "it runs beside RabbitMQ's own until you delete that, and a URI without a host now means the Cluster",
    );
    Ok(())
}

/// A Shovel for each Queue of the plan, from its namesake on the RabbitMQ whose URI is in `secret`.
pub fn fetch_backlogs(secret: &str, plan: &mut Plan) {
    const MANY: usize = 100;
    let queues = plan.queues();
    if queues.len() > MANY {
        plan.notes
            .push(format!("each Shovel has a connection and up to 16 MiB: apply about {MANY} at a time"));
    }
    for (vhost, queue, is_stream) in queues {
        if is_stream {
            plan.note(
                &Subject::new("queue", &vhost, &queue),
                "no Shovel fetches a stream, since reading leaves it full",
            );
            continue;
        }
        let name = format!("backlog-{}", &queue[..queue.floor_char_boundary(230)]);
        let name =
            if queue.len() > 230 { format!("{name}{}", super::names::hashed("", &queue)) } else { name };
        let source = json!({"uriFrom": {"secretName": secret}, "vhost": vhost, "queue": queue});
        let spec = json!({"source": source, "destination": {"queue": queue}});
        plan.add_named("Shovel", &Origin::default(), &Subject::new("shovel", &vhost, &name), spec);
    }
}
