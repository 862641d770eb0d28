//! The resources to print, and the notes on what they do not cover.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::{Display, Write};

use anyhow::Result;
use leveret_api::Arguments;
use serde_json::{Value, json};

use super::cluster::Identity;
use super::names;
use super::source::{Origin, is_blank};
use crate::output;

const KINDS: [&str; 10] =
    ["Cluster", "Vhost", "Secret", "User", "Policy", "Exchange", "Queue", "Binding", "Shovel", "Autoscaler"];

pub struct Plan {
    pub cluster: Identity,
    pub notes: Vec<String>,
    /// For each other namespace, the vhosts that its resources name.
    pub grants: BTreeMap<String, BTreeSet<String>>,
    /// By the place of their kind, namespace and name.
    resources: BTreeMap<(usize, Option<String>, String), Value>,
    seen: HashSet<Subject>,
    left_out: HashSet<Subject>,
}

/// An object on the broker.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    pub kind: &'static str,
    /// Empty for users and vhosts.
    pub vhost: String,
    pub name: String,
}

impl Subject {
    pub fn new(kind: &'static str, vhost: &str, name: &str) -> Self {
        Self { kind, vhost: vhost.to_owned(), name: name.to_owned() }
    }
}

impl Plan {
    pub fn new(cluster: Identity, notes: Vec<String>) -> Self {
        let (grants, resources, seen, left_out) = Default::default();
        Self { cluster, notes, grants, resources, seen, left_out }
    }

    /// Whether this is the first time that the input names the object. If so, notes its unread fields.
    pub fn begin(&mut self, subject: &Subject, unread: &Arguments) -> bool {
        let is_new = self.seen.insert(subject.clone());
        if is_new {
            self.note_unread(subject, "", unread);
        }
        is_new
    }

    /// Names only, since a value may be a password.
    pub fn note_unread(&mut self, subject: &Subject, prefix: &str, unread: &Arguments) {
        for (key, _) in unread.iter().filter(|(_, value)| !is_blank(value)) {
            self.note(subject, format!("{prefix}{key} is not carried over"));
        }
    }

    pub fn note(&mut self, Subject { kind, vhost, name }: &Subject, text: impl Display) {
        let place = if vhost.is_empty() { String::new() } else { format!(" in vhost {vhost:?}") };
        self.notes.push(format!("{kind} {name:?}{place}: {text}"));
    }

    pub fn leave_out(&mut self, subject: &Subject, cause: impl Display) {
        self.note(subject, format!("left out: {cause}"));
        self.left_out.insert(subject.clone());
    }

    pub fn is_left_out(&self, subject: &Subject) -> bool {
        self.left_out.contains(subject)
    }

    /// The namespace of a resource that lies outside the Cluster's.
    pub fn tenant(&self, origin: &Origin) -> Option<String> {
        origin.namespace.clone().filter(|namespace| Some(namespace) != self.cluster.namespace.as_ref())
    }

    pub fn grant(&mut self, origin: &Origin, vhost: &str) {
        if let Some(namespace) = self.tenant(origin) {
            self.grants.entry(namespace).or_default().insert(vhost.to_owned());
        }
    }

    /// The name of the manifest that the object came from, or else its own, as far as Kubernetes takes it.
    pub fn name(&self, kind: &str, origin: &Origin, subject: &Subject) -> String {
        let Subject { vhost, name, .. } = subject;
        let own = Some(name).filter(|name| matches!(vhost.as_str(), "" | "/") && names::is_valid(name));
        let mut wanted = origin.name.iter().chain(own);
        let free = wanted.find(|name| !self.resources.contains_key(&self.key(kind, origin, name)));
        let identity = json!([subject.kind, vhost, name]).to_string();
        let readable = Some(format!("{vhost} {name}")).filter(|text| !names::slug(text, 1).is_empty());
        free.cloned().unwrap_or_else(|| names::hashed(readable.as_deref().unwrap_or(kind), &identity))
    }

    /// Adds the resource for an object that has a name on the broker, and returns the resource's name.
    pub fn add_named(&mut self, kind: &str, origin: &Origin, subject: &Subject, mut spec: Value) -> String {
        let name = self.name(kind, origin, subject);
        spec["name"] = json!((name != subject.name).then_some(&subject.name));
        self.add_placed(kind, origin, &name, &subject.vhost, spec);
        name
    }

    pub fn add_placed(&mut self, kind: &str, origin: &Origin, name: &str, vhost: &str, mut spec: Value) {
        spec["clusterRef"] = json!({"name": self.cluster.name});
        if self.tenant(origin).is_some() {
            spec["clusterRef"]["namespace"] = json!(self.cluster.namespace);
        }
        if !vhost.is_empty() {
            self.grant(origin, vhost);
            spec["vhost"] = json!((vhost != "/").then_some(vhost));
        }
        self.add(kind, origin, name, json!({"apiVersion": "leveret.dev/v1", "spec": present(spec)}));
    }

    pub fn add(&mut self, kind: &str, origin: &Origin, name: &str, mut resource: Value) {
        let key = self.key(kind, origin, name);
        resource["kind"] = kind.into();
        resource["metadata"] = present(json!({"name": name, "namespace": key.1}));
        self.resources.insert(key, resource);
    }

    /// The vhost and the name of each Queue, and whether it is a stream.
    pub fn queues(&self) -> Vec<(String, String, bool)> {
        let describe = |queue: &Value| {
            let (spec, own_name) = (&queue["spec"], queue["metadata"]["name"].as_str().unwrap_or_default());
            let text = |field: &str, default| spec[field].as_str().unwrap_or(default).to_owned();
            (text("vhost", "/"), text("name", own_name), spec["type"] == "stream")
        };
        self.resources.values().filter(|resource| resource["kind"] == "Queue").map(describe).collect()
    }

    fn key(&self, kind: &str, origin: &Origin, name: &str) -> (usize, Option<String>, String) {
        let place = KINDS.iter().position(|known| *known == kind).expect("a kind that is printed");
        (place, origin.namespace.clone().or(self.cluster.namespace.clone()), name.to_owned())
    }

    pub fn to_yaml(&self) -> Result<String> {
        let mut text = String::new();
        for resource in self.resources.values() {
            let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
            write!(text, "---\n{}", serde_saphyr::to_string_with_options(resource, options)?)?;
        }
        for note in &self.notes {
            writeln!(text, "# NOTE {}", output::visible(note))?;
        }
        Ok(text)
    }
}

/// Without the fields that are null, or an empty list or table.
pub fn present(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null() && *value != json!({}) && *value != json!([]));
    }
    object
}
