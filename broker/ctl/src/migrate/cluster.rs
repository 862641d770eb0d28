//! The Cluster, which must be able to run beside the RabbitMQ that it replaces.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::plan::{Plan, Subject, present};
use super::source::{Origin, Source, take, take_count};
use super::{Options, names};

const MAX_NAME_CHARACTERS: usize = 52;
const SUFFIX: &str = "-leveret";
/// What RabbitMQ's operator adds to a cluster's name, for its Services and its StatefulSet.
const RABBITMQ_SUFFIXES: [&str; 3] = ["", "-nodes", "-server"];
const MAX_REPLICAS: u32 = 9;
/// An export does not tell how many nodes made it.
const REPLICAS_IF_UNKNOWN: u32 = 3;

pub struct Identity {
    pub name: String,
    pub namespace: Option<String>,
}

pub fn identify(source: &Source, options: &Options) -> Result<Identity> {
    // Unless it is set, a cluster's name is its first node's, such as `rabbit@shop-server-0`.
    let old = source.cluster_name.as_deref().filter(|name| !name.contains('@'));
    let stem = old
        .map(|old| names::slug(old, MAX_NAME_CHARACTERS - SUFFIX.len()))
        .filter(|stem| starts_with_letter(stem));
    let name = options.cluster.clone().unwrap_or_else(|| stem.unwrap_or("rabbitmq".to_owned()) + SUFFIX);
    ensure!(
        starts_with_letter(&name) && names::slug(&name, MAX_NAME_CHARACTERS) == name,
        "--cluster takes a letter, then small letters, digits and single dashes: at most {MAX_NAME_CHARACTERS} in all"
    );
    let collides =
        old.and_then(|old| name.strip_prefix(old)).is_some_and(|rest| RABBITMQ_SUFFIXES.contains(&rest));
    ensure!(!collides, "RabbitMQ has a Service or a StatefulSet named {name}: give another --cluster");

    let mut namespace = options.namespace.clone().or(source.cluster_namespace.clone());
    if namespace.is_none() {
        let mut used = BTreeSet::from_iter(&source.namespaces).into_iter();
        namespace = used.next().cloned();
        ensure!(
            used.next().is_none(),
            "the manifests are of several namespaces: give the Cluster's with --namespace"
        );
    }
    Ok(Identity { name, namespace })
}

fn starts_with_letter(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_lowercase())
}

pub fn convert(old: Option<Value>, plan: &mut Plan) -> Result<()> {
    let name = plan.cluster.name.clone();
    let mut spec = match old {
        Some(old) => carry_over(&Subject::new("the RabbitmqCluster behind", "", &name), old, plan)?,
        None => json!({"replicas": REPLICAS_IF_UNKNOWN}),
    };
    let grant = |(namespace, vhosts)| json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}, "vhosts": vhosts});
    spec["access"] = plan.grants.iter().map(grant).collect();
    plan.add(
        "Cluster",
        &Origin::default(),
        &name,
        json!({"apiVersion": "leveret.dev/v1", "spec": present(spec)}),
    );
    Ok(())
}

fn carry_over(subject: &Subject, mut old: Value, plan: &mut Plan) -> Result<Value> {
    let nodes = take_count(&mut old, "/replicas").context("cannot read the RabbitmqCluster")?.unwrap_or(1);
    let replicas = (nodes | 1).min(MAX_REPLICAS);
    if replicas != nodes {
        plan.note(
            subject,
            format!("{nodes} replicas become {replicas}: the number is odd, up to {MAX_REPLICAS}"),
        );
    }
    let mut field = |pointer| take(&mut old, pointer);
    let spec = json!({
        "replicas": replicas,
        "storage": present(json!({
            // To RabbitMQ's operator, 0 means no volume.
            "size": field("/persistence/storage").filter(|size| !matches!(size.as_str(), Some("0" | "0Gi")) && size != 0),
            "storageClassName": field("/persistence/storageClassName"),
        })),
        "resources": field("/resources"),
        "tolerations": field("/tolerations"),
        // The other affinities select RabbitMQ's pods.
        "affinity": present(json!({"nodeAffinity": field("/affinity/nodeAffinity")})),
        "service": present(json!({"type": field("/service/type")})),
        "tls": present(json!({"secretName": field("/tls/secretName")})),
    });
    if spec["tls"] != json!({}) {
        plan.note(subject, "its certificate must also name the new Cluster's Service");
    }
    for (key, value) in old.as_object().into_iter().flatten() {
        match value {
            Value::Object(fields) => plan.note_unread(subject, &format!("{key}."), fields),
            _ => plan.note_unread(subject, "", &[(key.clone(), value.clone())].into_iter().collect()),
        }
    }
    Ok(spec)
}
