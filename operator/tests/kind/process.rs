//! A pod's first process, reached through its node. In kind, a node is a container of its name.

use crate::commands::{attempt, run};

pub struct Process {
    node: String,
    container: String,
}

impl Process {
    pub async fn of(namespace: &str, pod: &str) -> Self {
        let path = "jsonpath={.spec.nodeName} {.status.containerStatuses[0].containerID}";
        let place = run("kubectl", &["--namespace", namespace, "get", "pod", pod, "--output", path]).await;
        let (node, container) = place.split_once(" containerd://").expect("the pod runs");
        Self { node: node.to_owned(), container: container.to_owned() }
    }

    pub async fn signal(&self, signal: &str) -> Result<String, String> {
        let kill = ["ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", signal, &self.container];
        attempt("docker", &[&["exec", &self.node], &kill[..]].concat(), "").await
    }
}
