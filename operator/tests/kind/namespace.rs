//! A test's own namespace.

use std::process::Stdio;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::commands::{attempt, chart, run, until};

/// Tests share the operator, but for those that take it away.
static OPERATOR: RwLock<()> = RwLock::const_new(());

pub async fn operator_to_itself() -> RwLockWriteGuard<'static, ()> {
    OPERATOR.write().await
}

/// A resource of ours for the Cluster `shop`, with `spec` in YAML's flow style.
pub fn resource(kind: &str, name: &str, spec: &str) -> String {
    let cluster = if kind == "Cluster" { "" } else { "clusterRef: {name: shop}, " };
    format!(
        "---\napiVersion: leveret.dev/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{cluster}{spec}}}\n"
    )
}

/// The Queues `q0` and onwards, each with a Binding of its name from the exchange `orders`.
pub fn routed_queues(count: u64) -> String {
    let pair = |name: String| {
        resource("Queue", &name, "")
            + &resource("Binding", &name, &format!("source: orders, destination: {name}, routingKey: {name}"))
    };
    (0..count).map(|number| pair(format!("q{number}"))).collect()
}

/// Two pods that are never scheduled: only the count matters, and the test does the consuming.
pub fn unscheduled_workers(kind: &str, name: &str) -> String {
    format!(
        "
apiVersion: apps/v1
kind: {kind}
metadata: {{name: {name}}}
spec:
  replicas: 2
  selector: {{matchLabels: {{app: workers}}}}
  template:
    metadata: {{labels: {{app: workers}}}}
    spec:
      nodeSelector: {{leveret.dev/no-such-node: ''}}
      securityContext: {{runAsNonRoot: true, seccompProfile: {{type: RuntimeDefault}}}}
      containers:
        - name: worker
          image: orders-worker:dev
          securityContext: {{allowPrivilegeEscalation: false, capabilities: {{drop: [ALL]}}}}
"
    )
}

pub struct Namespace {
    pub name: String,
    _shared: Option<RwLockReadGuard<'static, ()>>,
}

impl Namespace {
    pub async fn new(purpose: &str) -> Self {
        let shared = OPERATOR.read().await;
        let mut namespace = Self::beside_no_other(purpose).await;
        namespace._shared = Some(shared);
        namespace
    }

    /// For a test that holds `operator_to_itself`, or another namespace.
    pub async fn beside_no_other(purpose: &str) -> Self {
        // Without the chart, kubectl may be pointed at any cluster at all.
        chart();
        let name = format!("test-{purpose}-{:04x}", rand::random::<u16>());
        run("kubectl", &["create", "namespace", &name]).await;
        run("kubectl", &["label", "namespace", &name, "pod-security.kubernetes.io/enforce=restricted"]).await;
        Self { name, _shared: None }
    }

    /// With the Cluster `shop`, ready.
    pub async fn with_cluster(purpose: &str) -> Self {
        let namespace = Self::new(purpose).await;
        namespace.put("Cluster", "shop", "").await;
        namespace.reaches("lvc/shop", "Available").await;
        namespace
    }

    pub async fn attempt(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        attempt("kubectl", &[&["--namespace", &self.name], arguments].concat(), input).await
    }

    pub async fn kubectl(&self, arguments: &[&str]) -> String {
        run("kubectl", &[&["--namespace", &self.name], arguments].concat()).await
    }

    pub async fn apply(&self, yaml: &str) {
        self.attempt(&["apply", "--filename", "-"], yaml).await.unwrap();
    }

    pub async fn put(&self, kind: &str, name: &str, spec: &str) {
        self.apply(&resource(kind, name, spec)).await;
    }

    pub async fn get(&self, object: &str, json_path: &str) -> String {
        self.kubectl(&["get", object, "--ignore-not-found", "--output", &format!("jsonpath={json_path}")])
            .await
    }

    pub async fn becomes(&self, object: &str, json_path: &str, expected: &str) {
        let what = format!("{json_path} of {object} to be {expected:?}");
        until(&what, async || self.get(object, json_path).await, |seen| seen == expected).await;
    }

    /// Waits for the verdict on the latest spec to have `reason`, and returns its message.
    pub async fn reaches(&self, object: &str, reason: &str) -> String {
        let path = "{.metadata.generation}|{.status.observedGeneration}|{.status.conditions[0].reason}|\
                    {.status.conditions[0].message}";
        let look = async || self.get(object, path).await.splitn(4, '|').map(String::from).collect::<Vec<_>>();
        let is_reached = |seen: &Vec<String>| seen.len() == 4 && seen[0] == seen[1] && seen[2] == reason;
        until(&format!("{object} to reach {reason}"), look, is_reached).await.remove(3)
    }

    pub async fn all_ready(&self) {
        self.kubectl(&["wait", "leveret", "--all", "--for", "condition=Ready", "--timeout", "170s"]).await;
    }

    /// Waits for an Event, and returns the notes of all like it.
    pub async fn event(&self, name: &str, reason: &str) -> String {
        let selector = format!("involvedObject.name={name},reason={reason}");
        let arguments =
            ["get", "events", "--field-selector", &selector, "--output", "jsonpath={.items[*].message}"];
        until(
            &format!("an Event with {selector}"),
            async || self.kubectl(&arguments).await,
            |notes| !notes.is_empty(),
        )
        .await
    }

    pub async fn secret(&self, name: &str, key: &str) -> String {
        let encoded = self.get(&format!("secret/{name}"), &format!("{{.data.{key}}}")).await;
        String::from_utf8(STANDARD.decode(encoded).unwrap()).unwrap()
    }

    /// Waits for exactly this many brokers, all ready, and for the Cluster to say so.
    pub async fn brokers_ready(&self, count: usize) {
        let pods = "{range .items[*]}{.metadata.deletionTimestamp}{.status.conditions[?(@.type=='Ready')].status} {end}";
        let look = async || {
            let brokers = [
                "get",
                "pods",
                "--selector",
                "leveret.dev/cluster=shop",
                "--output",
                &format!("jsonpath={pods}"),
            ];
            let status = self.get("lvc/shop", "{.status.readyReplicas} {.status.conditions[0].reason}").await;
            self.kubectl(&brokers).await + &status
        };
        let expected = format!("{}{count} Available", "True ".repeat(count));
        until(&format!("{count} ready brokers"), look, |seen| *seen == expected).await;
        self.reaches("lvc/shop", "Available").await;
    }

    /// Returns once the broker has a new claim.
    pub async fn wipe_broker(&self, ordinal: u8) {
        let (claim, pod) = (format!("pvc/data-shop-{ordinal}"), format!("pod/shop-{ordinal}"));
        let look = async || self.get(&claim, "{.metadata.uid}").await;
        let before = look().await;
        self.kubectl(&["delete", &claim, "--wait=false"]).await;
        self.kubectl(&["delete", &pod]).await;
        until("a new claim", look, |uid| !uid.is_empty() && *uid != before).await;
    }

    /// Returns once the namespace is gone, so it fails if anything hangs it.
    pub async fn delete(&self) {
        run("kubectl", &["delete", "namespace", &self.name, "--timeout", "100s"]).await;
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let kubectl = |arguments: &[&str]| {
            let mut command = std::process::Command::new("kubectl");
            let output =
                command.args(["--namespace", &self.name]).args(arguments).stdin(Stdio::null()).output();
            output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
        };
        if std::thread::panicking() {
            for view in [
                &["get", "leveret,pods"][..],
                &["events"],
                &["logs", "--selector", "leveret.dev/cluster", "--prefix", "--tail", "30"],
            ] {
                println!("{}", kubectl(view));
            }
        }
        kubectl(&["delete", "namespace", &self.name, "--ignore-not-found", "--wait=false"]);
    }
}
