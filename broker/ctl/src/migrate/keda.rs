//! A ScaledObject with RabbitMQ triggers, as an Autoscaler.

use anyhow::{Context, Result, bail};
use leveret_catalog::Pattern;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::plan::{Plan, Subject, present};
use super::queues::span;
use super::source::{Origin, take, take_count, take_text};

// KEDA's defaults.
const MAX_REPLICAS: u32 = 100;
const COOLDOWN_SECONDS: u32 = 300;
const POLLING_SECONDS: u32 = 30;
const QUEUE_LENGTH: f64 = 20.0;

/// How KEDA reaches the broker, which the operator need not be told.
const CONNECTION: [&str; 11] = [
    "hostFromEnv",
    "protocol",
    "username",
    "usernameFromEnv",
    "password",
    "passwordFromEnv",
    "timeout",
    "unsafeSsl",
    "pageSize",
    "connectionName",
    "metricName",
];

pub fn convert((origin, manifest): (Origin, Value), plan: &mut Plan) -> Result<()> {
    let name = origin.name.clone().unwrap_or_default();
    let subject = Subject::new("ScaledObject", "", &name);
    let spec =
        spec(&subject, manifest, plan).with_context(|| format!("cannot read the ScaledObject {name}"))?;
    if let Some((vhost, spec)) = spec {
        plan.add_placed("Autoscaler", &origin, &name, &vhost, spec);
    }
    Ok(())
}

fn spec(subject: &Subject, mut manifest: Value, plan: &mut Plan) -> Result<Option<(String, Value)>> {
    let mut spec = take(&mut manifest, "/spec").unwrap_or_default();
    let Some(Value::Array(triggers)) = take(&mut spec, "/triggers") else {
        bail!("it has no list of triggers")
    };
    let (mut vhost, mut queues) = (None, Vec::new());
    for trigger in triggers {
        match queue(subject, trigger, plan)? {
            Err(cause) => plan.note(subject, format!("a trigger is left out: {cause}")),
            Ok((own, _)) if *vhost.get_or_insert(own.clone()) != own => {
                plan.note(
                    subject,
                    format!("the trigger in vhost {own:?} is left out: an Autoscaler reads one vhost"),
                );
            }
            Ok((_, queue)) => queues.push(queue),
        }
    }
    let Some(vhost) = vhost else {
        plan.leave_out(subject, "it has no trigger on the length of a RabbitMQ queue");
        return Ok(None);
    };
    if queues.len() > 1 {
        plan.note(
            subject,
            "KEDA follows the trigger that needs the most workers; an Autoscaler adds their needs up",
        );
    }
    let annotations = manifest["metadata"]["annotations"].as_object().into_iter().flatten();
    for (key, _) in annotations.filter(|(key, _)| key.starts_with("autoscaling.keda.sh/")) {
        plan.note(subject, format!("the annotation {key} is not carried over"));
    }

    let seconds = |seconds: u64| span(seconds.saturating_mul(1000));
    let polling = take_count(&mut spec, "/pollingInterval")?.unwrap_or(POLLING_SECONDS);
    let failures = take_count(&mut spec, "/fallback/failureThreshold")?.unwrap_or(1);
    let fallback = take_count(&mut spec, "/fallback/replicas")?.filter(|&replicas| replicas > 0);
    let mut target = take(&mut spec, "/scaleTargetRef").unwrap_or_default();
    let converted = json!({
        "targetRef": present(json!({
            "apiVersion": take_text(&mut target, "/apiVersion"),
            "kind": take_text(&mut target, "/kind").unwrap_or("Deployment".to_owned()),
            "name": take_text(&mut target, "/name").context("it has no scaleTargetRef.name")?,
        })),
        "queues": queues,
        "minReplicas": take_count(&mut spec, "/minReplicaCount")?.unwrap_or(0),
        "maxReplicas": take_count(&mut spec, "/maxReplicaCount")?.unwrap_or(MAX_REPLICAS),
        "scaleDownDelay": seconds(take_count(&mut spec, "/cooldownPeriod")?.unwrap_or(COOLDOWN_SECONDS).into()),
        "fallback": fallback.map(|replicas| json!({"replicas": replicas, "after": seconds(u64::from(polling) * u64::from(failures))})),
    });
    plan.note_unread(subject, "", spec.as_object().context("spec is not an object")?);
    Ok(Some((vhost, converted)))
}

/// A trigger's vhost and queue, or why it has no equivalent.
fn queue(subject: &Subject, mut trigger: Value, plan: &mut Plan) -> Result<Result<(String, Value), String>> {
    if trigger["type"] != "rabbitmq" {
        return Ok(Err(format!("its type is {}", trigger["type"])));
    }
    let mut settings = take(&mut trigger, "/metadata").unwrap_or_default();
    let mut setting = |key: &str| take_text(&mut settings, &format!("/{key}"));
    let name = setting("queueName").context("a trigger has no queueName")?;
    let others = [
        setting("mode").filter(|mode| mode != "QueueLength"),
        setting("operation").filter(|how| how != "sum"),
    ];
    let metric = trigger["metricType"].as_str().filter(|metric| *metric != "AverageValue").map(str::to_owned);
    if let Some(other) = others.into_iter().chain([metric]).flatten().next() {
        return Ok(Err(format!("{other} on {name:?} has no equivalent")));
    }
    let length = match setting("value").or(setting("queueLength")) {
        Some(text) => text.parse().ok().filter(|length| (f64::MIN_POSITIVE..=1e9).contains(length)),
        None => Some(QUEUE_LENGTH),
    };
    let length = length.with_context(|| format!("the value for {name:?} is no number above 0"))?;
    if length.fract() != 0.0 {
        plan.note(subject, format!("the value {length} for {name:?} is rounded up"));
    }
    let mut queue = json!({"messagesPerReplica": length.ceil() as u32});
    let is_pattern =
        setting("useRegex").is_some_and(|flag| matches!(&*flag.to_lowercase(), "true" | "t" | "1"));
    if let (true, Err(refusal)) = (is_pattern, Pattern::try_from(name.clone())) {
        return Ok(Err(refusal.text));
    }
    queue[if is_pattern { "pattern" } else { "name" }] = name.clone().into();

    let vhost = setting("vhostName").or(setting("host").map(|uri| vhost_of(&uri))).unwrap_or_else(|| {
        plan.note(
            subject,
            format!("the vhost of {name:?} is in a Secret or a variable, and is taken to be /"),
        );
        "/".to_owned()
    });
    let mut unread = settings.as_object().cloned().unwrap_or_default();
    unread.retain(|key, value| !CONNECTION.contains(&key.as_str()) && value != "false" && value != "0");
    plan.note_unread(subject, "the trigger's ", &unread);
    Ok(Ok((vhost, queue)))
}

/// The last part of the URI's path.
fn vhost_of(uri: &str) -> String {
    let address = uri.split_once("://").map_or(uri, |(_, rest)| rest);
    let address = address.rsplit('@').next().unwrap_or_default().split('?').next().unwrap_or_default();
    match address.rsplit_once('/') {
        None | Some((_, "")) => "/".to_owned(),
        Some((_, vhost)) => percent_decode_str(vhost).decode_utf8_lossy().into_owned(),
    }
}
