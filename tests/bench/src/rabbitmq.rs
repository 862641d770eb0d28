//! RabbitMQ with its default settings, on loopback only. It has plugins only where a row needs them.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::deployment::{Plan, Site};

pub fn plan(prefix: &Path, folder: &Path, sites: &[Site], plugins: bool, epmd_port: u16) -> Result<Plan> {
    let prefix = std::path::absolute(prefix)?;
    let path = std::env::join_paths([prefix.join("bin"), "/usr/bin".into(), "/bin".into()])?;
    let command = |program: &str| {
        let mut command = Command::new(prefix.join(program));
        command.env_clear().current_dir(folder).env("PATH", &path).env("HOME", folder).env("LANG", "C.UTF-8");
        command.env("ERL_EPMD_ADDRESS", "127.0.0.1").env("ERL_EPMD_PORT", epmd_port.to_string());
        command
    };
    let mut cookie =
        OpenOptions::new().write(true).create_new(true).mode(0o400).open(folder.join(".erlang.cookie"))?;
    write!(cookie, "{:032x}", rand::random::<u128>())?;

    if plugins {
        fs::write(
            folder.join("enabled_plugins"),
            "[rabbitmq_management,rabbitmq_prometheus,rabbitmq_shovel].",
        )?;
    }

    // Erlang would leave a port mapper of its own running for good.
    let mut plan = Plan { companion: Some(command("bin/epmd")), ..Plan::default() };
    for site in sites {
        let file = folder.join(format!("{}.conf", site.name));
        fs::write(&file, configuration(site, sites, plugins))?;
        let mut node = command("lib/rabbitmq/sbin/rabbitmq-server");
        node.env("RABBITMQ_NODENAME", node_name(site))
            .env("RABBITMQ_DIST_PORT", site.cluster.port().to_string())
            .env("RABBITMQ_CONFIG_FILE", file)
            .env("RABBITMQ_MNESIA_BASE", &site.data)
            .env("RABBITMQ_LOG_BASE", folder.join("logs"))
            .env("RABBITMQ_ENABLED_PLUGINS_FILE", folder.join("enabled_plugins"))
            // The script then becomes the Erlang machine, so the child is the one to measure and kill.
            .env("RABBITMQ_ALLOW_INPUT", "true")
            .args(["-noinput", "+Bd", "-start_epmd", "false"]);
        plan.nodes.push(node);
    }
    if let [first, _, ..] = sites {
        let mut check = command("lib/rabbitmq/sbin/rabbitmqctl");
        check.env("RABBITMQ_CTL_ERL_ARGS", "-kernel inet_dist_use_interface {127,0,0,1}");
        check.args(["--node", &node_name(first), "await_online_nodes", &sites.len().to_string()]);
        plan.cluster_check = Some(check);
    }
    Ok(plan)
}

fn node_name(site: &Site) -> String {
    format!("{}@localhost", site.name)
}

fn configuration(site: &Site, sites: &[Site], plugins: bool) -> String {
    let mut text = format!("listeners.tcp.1 = {}\ndistribution.listener.interface = 127.0.0.1\n", site.amqp);
    if plugins {
        for (plugin, address) in [("management", site.http), ("prometheus", site.metrics)] {
            text += &format!("{plugin}.tcp.ip = {}\n{plugin}.tcp.port = {}\n", address.ip(), address.port());
        }
    }
    if let Some((address, folder)) = &site.amqps {
        let folder = folder.display();
        text += &format!("listeners.ssl.1 = {address}\nssl_options.certfile = {folder}/tls.crt\n");
        text += &format!("ssl_options.keyfile = {folder}/tls.key\nssl_options.verify = verify_none\n");
        text += "ssl_options.fail_if_no_peer_cert = false\n";
    }
    if sites.len() > 1 {
        text += "cluster_formation.peer_discovery_backend = classic_config\n";
        for (number, peer) in (1..).zip(sites) {
            text += &format!("cluster_formation.classic_config.nodes.{number} = {}\n", node_name(peer));
        }
    }
    text
}
