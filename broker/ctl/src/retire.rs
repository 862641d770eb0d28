use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::api::Api;
use crate::progress;

const POLL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Arguments {
    /// The node's name, as `status` shows it
    node: String,
    /// Return once the move has begun
    #[arg(long)]
    no_wait: bool,
    /// Stop waiting after this long; the move goes on
    #[arg(long, default_value_t = 3600, conflicts_with = "no_wait")]
    timeout_seconds: u64,
}

impl Arguments {
    pub fn run(self, api: &Api) -> Result<String> {
        let node = &self.node;
        let total = holdings(api, node)?.with_context(|| format!("the cluster has no node {node:?}"))?;
        // A node that has left stops answering, which could also be a crash.
        let can_tell = self.no_wait || api.get(&["overview"])?["node"] != **node;
        ensure!(
            can_tell,
            "{node:?} cannot tell when it has left: ask another node (--url), or give --no-wait"
        );
        api.post(&["leveret", "nodes", node, "retire"], json!({}))?;
        if self.no_wait {
            return Ok(format!("{node:?} is retiring. Keep it running until `status` no longer lists it.\n"));
        }
        let (bar, start) = (progress::counting("Moving", total, "queues"), Instant::now());
        let lost_sight = || format!("{node:?} goes on retiring, but this node cannot tell how far it is");
        while let Some(left) = holdings(api, node).with_context(lost_sight)? {
            bar.set_position(total.saturating_sub(left));
            let in_time = start.elapsed().as_secs() < self.timeout_seconds;
            ensure!(in_time, "{node:?} is still retiring, with {left} queues left: keep it running");
            thread::sleep(POLL);
        }
        Ok(format!("{node:?} has left the cluster, and can be stopped.\n"))
    }
}

/// How many queues have a member on the node, or none if the node is not in the cluster.
fn holdings(api: &Api, node: &str) -> Result<Option<u64>> {
    let cluster = api.get(&["leveret", "cluster"])?;
    let members = cluster["members"].as_array().context("the broker's answer lists no members")?;
    let holdings =
        |member: &Value| member["holdings"].as_u64().context("the broker's answer has no holdings");
    members.iter().find(|member| member["name"] == node).map(holdings).transpose()
}
