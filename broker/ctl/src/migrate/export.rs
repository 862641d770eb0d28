//! Reads a definitions export, of a cluster or of one vhost.

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::shovels::Shovel;
use super::source::{Entry, Origin, Policy, Source, Vhost, is_blank, take, take_text};
use crate::definitions::SECTIONS;

/// What describes the export, and not the broker.
const PREAMBLE: [&str; 7] = [
    "rabbit_version",
    "rabbitmq_version",
    "product_name",
    "product_version",
    "rabbitmq_definition_format",
    "original_cluster_name",
    "explanation",
];

pub fn read(mut export: Value, vhost: Option<&str>, source: &mut Source) -> Result<()> {
    let has_section = SECTIONS.iter().any(|section| export.get(section).is_some());
    ensure!(has_section, "it is neither a manifest, which has a kind, nor a definitions export");
    source.documents += 1;
    let original = take_text(&mut export, "/original_vhost_name");
    let vhost = vhost.or(original.as_deref());
    if let Some(name) = export["original_cluster_name"].as_str() {
        source.cluster_name.get_or_insert(name.to_owned());
    }

    let mut vhosts = items(&mut export, "vhosts")?;
    if let Some(name) = vhost.filter(|_| vhosts.is_empty()) {
        let [metadata, description, limits] =
            ["/metadata", "/description", "/limits"].map(|field| take(&mut export, field));
        vhosts
            .push(json!({"name": name, "metadata": metadata, "description": description, "limits": limits}));
    }
    for mut vhost in vhosts {
        lift_metadata(&mut vhost);
        let read: Entry<Vhost> = entry("vhosts", vhost, Some(""))?;
        let known = source.vhost(&read.item.name);
        known.item.description = known.item.description.take().or(read.item.description);
        known.item.default_queue_type = known.item.default_queue_type.take().or(read.item.default_queue_type);
        known.item.limits.extend(read.item.limits);
        known.rest.extend(read.rest);
    }
    source.users.extend(section(&mut export, "users", Some(""))?);
    source.permissions.extend(section(&mut export, "permissions", vhost)?);
    source.policies.extend(section(&mut export, "policies", vhost)?);
    source.exchanges.extend(section(&mut export, "exchanges", vhost)?);
    source.queues.extend(section(&mut export, "queues", vhost)?);
    source.bindings.extend(section(&mut export, "bindings", vhost)?);
    for parameter in items(&mut export, "parameters")? {
        read_parameter(parameter, vhost, source)?;
    }
    note_the_rest(export, source)
}

/// Releases differ in whether a vhost's settings are in `metadata`, beside it, or both.
fn lift_metadata(vhost: &mut Value) {
    if let Some(Value::Object(metadata)) = take(vhost, "/metadata") {
        for (key, value) in metadata.into_iter().filter(|(_, value)| !is_blank(value)) {
            vhost[key] = value;
        }
    }
}

fn read_parameter(mut parameter: Value, vhost: Option<&str>, source: &mut Source) -> Result<()> {
    let [component, name, own_vhost] =
        ["/component", "/name", "/vhost"].map(|field| take_text(&mut parameter, field));
    let (component, name) = component.zip(name).context("a parameter lacks its component or its name")?;
    let vhost =
        own_vhost.as_deref().or(vhost).with_context(|| format!("{name:?} names no vhost: give --vhost"))?;
    match (component.as_str(), take(&mut parameter, "/value")) {
        ("vhost-limits", Some(Value::Object(limits))) => source.vhost(vhost).item.limits.extend(limits),
        ("operator_policy", Some(Value::Object(mut policy))) => {
            policy.insert("name".to_owned(), name.into());
            let mut policy: Entry<Policy> = entry("parameters", policy.into(), Some(vhost))?;
            policy.item.is_operator = true;
            source.policies.push(policy);
        }
        ("shovel", Some(value)) => source.shovels.push(Shovel {
            origin: Origin::default(),
            vhost: vhost.to_owned(),
            name,
            value,
            secret: None,
        }),
        // The value may hold a password.
        _ => source
            .notes
            .push(format!("{component} {name:?} in vhost {vhost:?}: left out: it has no equivalent")),
    }
    Ok(())
}

fn note_the_rest(mut export: Value, source: &mut Source) -> Result<()> {
    for permission in items(&mut export, "topic_permissions")? {
        let [user, exchange, vhost] = ["user", "exchange", "vhost"].map(|field| &permission[field]);
        source.notes.push(format!(
            "topic permission of user {user} on exchange {exchange} in vhost {vhost}: left out, so the user may use \
             any routing key there until you set it through the HTTP API"
        ));
    }
    for parameter in items(&mut export, "global_parameters")? {
        match (parameter["name"].as_str(), &parameter["value"]) {
            (Some("cluster_name"), Value::String(name)) => {
                source.cluster_name.get_or_insert(name.clone());
            }
            (name, value) if name == Some("internal_cluster_id") || is_blank(value) => {}
            _ => source
                .notes
                .push(format!("global parameter {}: left out: it has no equivalent", parameter["name"])),
        }
    }
    for (key, value) in export.as_object().into_iter().flatten() {
        if !is_blank(value) && !PREAMBLE.contains(&key.as_str()) {
            source.notes.push(format!("section {key:?} of the export: left out: it is unknown"));
        }
    }
    Ok(())
}

fn section<T: DeserializeOwned>(
    export: &mut Value,
    name: &str,
    vhost: Option<&str>,
) -> Result<Vec<Entry<T>>> {
    items(export, name)?.into_iter().map(|object| entry(name, object, vhost)).collect()
}

fn entry<T: DeserializeOwned>(section: &str, object: Value, vhost: Option<&str>) -> Result<Entry<T>> {
    let name = ["name", "user", "destination"].iter().find_map(|field| object.get(field)).cloned();
    Entry::read(object, vhost, Origin::default())
        .with_context(|| format!("{} in {section}", name.unwrap_or("an entry".into())))
}

fn items(export: &mut Value, section: &str) -> Result<Vec<Value>> {
    match take(export, &format!("/{section}")) {
        None => Ok(Vec::new()),
        Some(Value::Array(items)) => Ok(items),
        Some(_) => bail!("{section} is not a list"),
    }
}
