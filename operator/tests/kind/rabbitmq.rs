//! A real RabbitMQ beside the kind cluster, from the conda environment in `RABBITMQ_PREFIX`.

use std::net::{IpAddr, TcpListener, UdpSocket};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use leveret_api::{Client, Method};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::commands::{run, until};

pub const ADMINISTRATOR: &str = "mover";

pub struct RabbitMq {
    /// Its AMQP port is open only on kind's own network, where pods reach it too.
    pub amqp: String,
    pub http: String,
    /// Of every user.
    pub password: String,
    ports: [u16; 4],
    server: Option<Child>,
    port_mapper: Option<Child>,
    folder: TempDir,
}

impl RabbitMq {
    pub async fn start() -> Self {
        let host = host_address().await;
        let taken = ["127.0.0.1:0"; 4].map(|any| TcpListener::bind(any).unwrap());
        let ports @ [amqp, http, ..] = taken.map(|listener| listener.local_addr().unwrap().port());
        let (folder, password) = (tempfile::tempdir().unwrap(), format!("{:032x}", rand::random::<u128>()));
        let settings = format!(
            "listeners.tcp.1 = {host}:{amqp}\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {http}\n\
             distribution.listener.interface = 127.0.0.1\ndefault_user = {ADMINISTRATOR}\ndefault_pass = {password}\n"
        );
        std::fs::write(folder.path().join("rabbitmq.conf"), settings).unwrap();
        std::fs::write(folder.path().join("plugins"), "[rabbitmq_management,rabbitmq_shovel].").unwrap();
        let (amqp, http) = (format!("{host}:{amqp}"), format!("http://127.0.0.1:{http}"));
        let mut rabbitmq = Self { amqp, http, password, ports, server: None, port_mapper: None, folder };
        rabbitmq.port_mapper = Some(rabbitmq.command("bin/epmd").spawn().unwrap());
        rabbitmq.resume().await;
        rabbitmq
    }

    pub fn uri(&self, user: &str) -> String {
        format!("amqp://{user}:{}@{}/%2F", self.password, self.amqp)
    }

    pub async fn call(
        &self,
        method: Method,
        path: &[&str],
        body: Option<Value>,
    ) -> Result<Value, leveret_api::Error> {
        let (client, body) = (
            Client::new(&self.http, ADMINISTRATOR, &self.password)?,
            body.map(|body| body.to_string().into()),
        );
        client.call(method, path, &[], body, Duration::from_secs(60)).await
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.server.take().unwrap().kill().await.unwrap();
    }

    pub async fn resume(&mut self) {
        let mut server = self.command("lib/rabbitmq/sbin/rabbitmq-server");
        // With the variable, the script becomes the Erlang machine, so the child is the one to kill.
        server.env("RABBITMQ_ALLOW_INPUT", "true").args(["-noinput", "+Bd", "-start_epmd", "false"]);
        self.server = Some(server.spawn().unwrap());
        let look = async || {
            self.call(Method::GET, &["health", "checks", "ready-to-serve-clients"], None).await.is_ok()
        };
        until("RabbitMQ to start", look, |&is_up| is_up).await;
    }

    fn command(&self, program: &str) -> Command {
        let prefix =
            PathBuf::from(std::env::var("RABBITMQ_PREFIX").expect("run this by `make migration-test`"));
        let (folder, [.., distribution, port_mapper]) = (self.folder.path(), self.ports);
        let mut command = Command::new(prefix.join(program));
        command.env_clear().current_dir(folder).stdin(Stdio::null()).stdout(Stdio::null()).kill_on_drop(true);
        command
            .env("PATH", format!("{}/bin:/usr/bin:/bin", prefix.display()))
            .env("HOME", folder)
            .env("LANG", "C.UTF-8");
        command.env("ERL_EPMD_ADDRESS", "127.0.0.1").env("ERL_EPMD_PORT", port_mapper.to_string());
        command.env("RABBITMQ_NODENAME", "old@localhost").env("RABBITMQ_DIST_PORT", distribution.to_string());
        for (name, file) in [
            ("CONFIG_FILE", "rabbitmq.conf"),
            ("ENABLED_PLUGINS_FILE", "plugins"),
            ("MNESIA_BASE", "data"),
            ("LOG_BASE", "logs"),
        ] {
            command.env(format!("RABBITMQ_{name}"), folder.join(file));
        }
        command
    }
}

/// The address from which this machine reaches the first node. Connecting a UDP socket sends nothing.
async fn host_address() -> IpAddr {
    let path = "jsonpath={.items[0].status.addresses[?(@.type=='InternalIP')].address}";
    let node = run("kubectl", &["get", "nodes", "--output", path]).await;
    let socket = UdpSocket::bind("0.0.0.0:0").unwrap();
    socket.connect((node.split_whitespace().next().unwrap(), 6443)).unwrap();
    socket.local_addr().unwrap().ip()
}
