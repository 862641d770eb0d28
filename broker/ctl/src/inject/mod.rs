//! Adds the sidecar to the workloads of a manifest. It edits the text, by its `outline`, so comments stay.

mod outline;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use self::outline::{Edit, Node};
use crate::input;

const NAME: &str = "leveret";
const PROBE_PORT: u16 = 15692;

#[derive(clap::Args)]
pub struct Arguments {
    /// Manifests, as YAML or JSON; - is standard input
    file: PathBuf,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args, Default)]
struct Options {
    /// The Secret that holds the Cluster's URI, such as shop-default-user
    #[arg(long)]
    secret: String,
    /// The key of the URI in that Secret
    #[arg(long, default_value = "uri")]
    key: String,
    /// Leveret's image
    #[arg(long, default_value = concat!("leveret:", env!("CARGO_PKG_VERSION")))]
    image: String,
    /// Confirm once a message is on this persistent volume, which the workload must have
    #[arg(long, value_name = "VOLUME")]
    store_on: Option<String>,
}

impl Arguments {
    pub fn run(self) -> Result<String> {
        inject(&input::text(&self.file)?, &self.options).with_context(|| input::name(&self.file))
    }
}

fn inject(text: &str, options: &Options) -> Result<String> {
    let (roots, container) =
        (outline::parse(text).context("it is neither YAML nor JSON")?, container(options));
    let resources = roots
        .iter()
        .flat_map(|root| root.at(&["items"]).map_or(std::slice::from_ref(root), |list| &list.children));
    let (mut edits, mut workloads) = (Vec::new(), 0);
    for resource in resources {
        let kind = resource.at(&["kind"]).and_then(Node::text).unwrap_or_default();
        let Some(path) = pod_path(kind) else { continue };
        let name = resource.at(&["metadata", "name"]).and_then(Node::text).unwrap_or_default();
        let edit = edit(text, resource, path, &container, options);
        edits.extend(edit.with_context(|| format!("cannot add the sidecar to {kind} {name:?}"))?);
        workloads += 1;
    }
    ensure!(workloads > 0, "it holds no Pod, Deployment, StatefulSet, DaemonSet, ReplicaSet, Job or CronJob");
    let (mut edited, mut kept_from) = (String::new(), 0);
    for (range, addition) in edits {
        edited.extend([&text[kept_from..range.start], &addition]);
        kept_from = range.end;
    }
    edited += &text[kept_from..];
    outline::parse(&edited).ok().context("its layout is too unusual: add the sidecar by hand")?;
    Ok(edited)
}

fn pod_path(kind: &str) -> Option<&'static [&'static str]> {
    match kind {
        "Pod" => Some(&["spec"]),
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "Job" => {
            Some(&["spec", "template", "spec"])
        }
        "CronJob" => Some(&["spec", "jobTemplate", "spec", "template", "spec"]),
        _ => None,
    }
}

/// None if it has the sidecar. That goes first, so that init containers can publish too.
fn edit(
    text: &str,
    resource: &Node,
    path: &[&str],
    container: &Value,
    options: &Options,
) -> Result<Option<Edit>> {
    let pod = resource.at(path).with_context(|| format!("it has no {}", path.join(".")))?;
    ensure!(pod.at(&["<<"]).is_none(), "its pod is merged from an anchor: write that out");
    let has = |list: Option<&Node>, field: &[&str], name: &str| {
        list.is_some_and(|list| {
            list.children.iter().any(|item| item.at(field).and_then(Node::text) == Some(name))
        })
    };
    if has(pod.at(&["initContainers"]), &["name"], NAME) {
        ensure!(options.store_on.is_none(), "it has the sidecar already: remove that to change it");
        return Ok(None);
    }
    ensure!(!has(pod.at(&["containers"]), &["name"], NAME), "it has a container named {NAME}");
    ensure!(
        pod.at(&["hostNetwork"]).and_then(Node::text) != Some("true"),
        "with hostNetwork, all of the node could use the sidecar's login"
    );
    if let Some(volume) = &options.store_on {
        let claims = resource.at(&["spec", "volumeClaimTemplates"]);
        let mut volumes = pod.at(&["volumes"]).into_iter().flat_map(|list| &list.children);
        let outlives_pod = |one: &Node| {
            one.at(&["name"]).and_then(Node::text) == Some(volume)
                && ["emptyDir", "ephemeral"].iter().all(|kind| one.at(&[kind]).is_none())
        };
        let is_there = volumes.any(outlives_pod) || has(claims, &["metadata", "name"], volume);
        ensure!(is_there, "it has no volume {volume:?} that outlives the pod");
    }
    pod.prepend(text, "initContainers", "containers", container).map(Some)
}

fn container(Options { secret, key, image, store_on }: &Options) -> Value {
    let plain = |name: &str, value: &str| json!({"name": name, "value": value});
    let mut variables = vec![
        json!({"name": "LEVERET_UPSTREAM", "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}),
        plain("LEVERET_METRICS_LISTEN", &format!("0.0.0.0:{PROBE_PORT}")),
    ];
    let mut container = json!({
        "name": NAME,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "restartPolicy": "Always",
        "command": ["/usr/local/bin/leveret-broker"],
        "startupProbe": {
            "httpGet": {"path": "/health/ready", "port": PROBE_PORT},
            "periodSeconds": 1,
            "failureThreshold": 120,
        },
        "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "256Mi"}},
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 65532,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    });
    if let Some(volume) = store_on {
        variables.extend([
            plain("LEVERET_CONFIRM_WHEN", "stored"),
            plain("LEVERET_DATA_DIR", "/var/lib/leveret/outbox"),
        ]);
        container["volumeMounts"] = json!([{"name": volume, "mountPath": "/var/lib/leveret"}]);
    }
    container["env"] = variables.into();
    container
}
