//! Leveret with its default settings.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::deployment::{Plan, Site};

pub fn plan(program: &Path, folder: &Path, sites: &[Site]) -> Result<Plan> {
    let secret = folder.join("cluster-secret");
    fs::write(&secret, format!("{:032x}", rand::random::<u128>()))?;
    let peers = sites.iter().map(|site| site.cluster.to_string()).collect::<Vec<_>>().join(",");
    let node = |site: &Site| {
        let mut command = Command::new(program);
        command.env_clear().arg("--data-dir").arg(&site.data);
        command.args(["--amqp-listen", &site.amqp.to_string()]);
        command.args(["--http-listen", &site.http.to_string()]);
        command.args(["--metrics-listen", &site.metrics.to_string()]);
        if let Some((address, folder)) = &site.amqps {
            command.args(["--amqps-listen", &address.to_string()]).arg("--tls-dir").arg(folder);
        }
        if sites.len() > 1 {
            command.args(["--node-name", &site.name, "--cluster-listen", &site.cluster.to_string()]);
            command.args(["--peers", &peers]).arg("--cluster-secret-file").arg(&secret);
        }
        command
    };
    Ok(Plan { nodes: sites.iter().map(node).collect(), ..Plan::default() })
}
