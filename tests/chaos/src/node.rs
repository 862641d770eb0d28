//! One broker, with a folder and a log that outlive its restarts.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use leveret_api::{Client, Method};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::network::{self, Network};
use crate::wholeness::patiently;

pub const USER: &str = "chaos";
pub const PEER_PORT: u16 = 25672;
const AMQP_PORT: u16 = 5672;
const HTTP_PORT: u16 = 15672;
const LOG_LINES_SHOWN: usize = 8;
const CALL_PATIENCE: Duration = Duration::from_secs(10);

pub struct Node {
    pub name: String,
    command: Command,
    process: Option<Child>,
    data: PathBuf,
    log: PathBuf,
    api: Client,
}

pub fn amqp_address(place: usize) -> SocketAddr {
    (network::address(place), AMQP_PORT).into()
}

impl Node {
    /// `folder` holds the files `peers`, `secret`, `username` and `password`.
    pub fn new(network: &Network, place: usize, broker: &Path, folder: &Path) -> Result<Self> {
        let (name, host) = (format!("node-{place}"), network::address(place));
        let (data, log) = (folder.join(&name), folder.join(format!("{name}.log")));
        let mut command = network.inside(place, broker);
        command.args(["--node-name", &name]).arg("--data-dir").arg(&data);
        command.arg("--admin-credentials-dir").arg(folder);
        command.arg("--peers-file").arg(folder.join("peers"));
        command.arg("--cluster-secret-file").arg(folder.join("secret"));
        let ports = [("amqp", AMQP_PORT), ("http", HTTP_PORT), ("cluster", PEER_PORT)];
        command.args(ports.map(|(protocol, port)| format!("--{protocol}-listen={host}:{port}")));
        command.stderr(File::options().create(true).append(true).open(&log)?);
        let api = Client::new(&format!("http://{host}:{HTTP_PORT}"), USER, USER)?;
        Ok(Self { name, command, process: None, data, log, api })
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// Starts it, or wakes it from a pause.
    pub fn revive(&mut self) -> Result<()> {
        if self.process.is_none() {
            self.process = Some(self.command.spawn().context("cannot run nsenter")?);
        }
        self.signal(Signal::CONT)
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(self.process.iter().try_for_each(|process| kill_process(Pid::from_child(process), signal))?)
    }

    pub fn kill(&mut self) -> Result<()> {
        self.check()?;
        self.signal(Signal::KILL)?;
        self.process.take().map(|mut process| process.wait()).transpose()?;
        Ok(())
    }

    /// SIGTERM. It may come before the process listens for it, so that is a clean end too.
    pub fn stop(&mut self) -> Result<()> {
        self.check()?;
        self.signal(Signal::TERM)?;
        self.signal(Signal::CONT)?;
        let Some(process) = &mut self.process else { return Ok(()) };
        let status = patiently(&format!("{} to stop", self.name), || process.try_wait()?.context("it runs"))?;
        self.process = None;
        let was_early = status.signal() == Some(Signal::TERM.as_raw());
        if status.success() || was_early { Ok(()) } else { self.judge(status) }
    }

    pub fn wipe(&mut self) -> Result<()> {
        self.kill()?;
        Ok(fs::remove_dir_all(&self.data)?)
    }

    /// Fails if the process has ended by itself.
    pub fn check(&mut self) -> Result<()> {
        let Some(status) = self.process.as_mut().map(Child::try_wait).transpose()?.flatten() else {
            return Ok(());
        };
        self.process = None;
        self.judge(status)
    }

    /// A node that hears of its retirement only at a start is meant to exit.
    fn judge(&self, status: ExitStatus) -> Result<()> {
        let log = fs::read_to_string(&self.log)?;
        let lines = Vec::from_iter(log.lines());
        let last_words = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
        let is_retired = last_words.last().is_some_and(|line| line.contains("retired while it was away"));
        ensure!(is_retired, "{} ended by itself, with {status}:\n{}", self.name, last_words.join("\n"));
        Ok(())
    }

    /// `path` is what follows `/api`.
    pub fn call(&self, method: Method, path: &[&str], body: Option<&Value>) -> Result<Value> {
        ensure!(self.is_running(), "{} is down", self.name);
        let call = self.api.call(method, path, &[], body.map(|body| body.to_string().into()), CALL_PATIENCE);
        leveret_tests::wait(call).with_context(|| format!("{} on {}", path.join("/"), self.name))
    }

    pub fn get(&self, path: &[&str]) -> Result<Value> {
        self.call(Method::GET, path, None)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
