//! The nodes of one broker, as child processes on free loopback ports, with a data folder of their own.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, bail};
use leveret_perf::Target;
use rustix::process::{Pid, Signal, kill_process};

use crate::certificate::Certificate;
use crate::management::curl;
use crate::{leveret, machine, rabbitmq};

/// Long enough for RabbitMQ to rebuild the index of a large backlog.
const START_TIMEOUT: Duration = Duration::from_secs(3600);
/// How long a broker that answers may take over any one step.
const PATIENCE: Duration = Duration::from_secs(120);
const SHOWN_OUTPUT_LINES: usize = 10;

pub enum Broker {
    /// The program.
    Leveret(PathBuf),
    /// The prefix of the installation.
    RabbitMq(PathBuf),
}

impl fmt::Display for Broker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if let Self::Leveret(_) = self { "Leveret" } else { "RabbitMQ" })
    }
}

/// Where one node listens and writes.
pub struct Site {
    pub name: String,
    pub data: PathBuf,
    pub amqp: SocketAddr,
    /// With the folder that holds `tls.crt` and `tls.key`.
    pub amqps: Option<(SocketAddr, PathBuf)>,
    pub http: SocketAddr,
    pub metrics: SocketAddr,
    pub cluster: SocketAddr,
}

/// What a row needs beyond the defaults.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    /// RabbitMQ too serves its HTTP API and its metrics.
    pub plugins: bool,
    /// The clients use TLS.
    pub tls: bool,
}

impl Extras {
    pub const PLUGINS: Self = Self { plugins: true, tls: false };
}

/// How to run a broker.
#[derive(Default)]
pub struct Plan {
    /// Runs from before the nodes start until after they end.
    pub companion: Option<Command>,
    pub nodes: Vec<Command>,
    /// Succeeds once the nodes have formed one cluster, if answering clients does not prove that.
    pub cluster_check: Option<Command>,
}

/// A child that is killed when it is dropped.
pub struct Process(pub Child);

impl Process {
    pub fn spawn(command: &mut Command, output: &File) -> Result<Self> {
        let child =
            command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?).spawn();
        child.map(Self).with_context(|| format!("cannot run {}", command.get_program().display()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Deployment {
    pub target: Target,
    /// How long the latest start took.
    pub start_time: Duration,
    plan: Plan,
    sites: Vec<Site>,
    output: File,
    processes: Vec<Process>,
}

impl Deployment {
    /// Starts the broker on an empty folder, runs `work`, and removes every trace.
    pub fn with<T>(
        broker: &Broker,
        data: &Path,
        nodes: usize,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        Self::with_extras(broker, data, nodes, Extras::default(), work)
    }

    pub fn with_extras<T>(
        broker: &Broker,
        data: &Path,
        nodes: usize,
        extras: Extras,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let folder = tempfile::tempdir_in(data.canonicalize()?)?;
        let output = folder.path().join("output");
        let run = || {
            let mut deployment = Self::plan(broker, folder.path(), nodes, extras, File::create(&output)?)?;
            let companion = deployment.plan.companion.as_mut();
            let _companion = companion.map(|one| Process::spawn(one, &deployment.output)).transpose()?;
            // What an earlier deployment left unwritten must not slow this one's fsync.
            rustix::fs::syncfs(&deployment.output)?;
            deployment.kill_and_restart(|| Ok(()))?;
            work(&mut deployment)
        };
        run().map_err(|error| {
            let text = String::from_utf8_lossy(&fs::read(&output).unwrap_or_default()).into_owned();
            let lines: Vec<_> = text.lines().collect();
            let last = lines[lines.len().saturating_sub(SHOWN_OUTPUT_LINES)..].join("\n  ");
            anyhow::anyhow!("{error:#}\nThe broker's output ended with:\n  {last}")
        })
    }

    fn plan(broker: &Broker, folder: &Path, nodes: usize, extras: Extras, output: File) -> Result<Self> {
        // All ports stay taken until all are chosen, so that no two are the same.
        let mut taken = Vec::new();
        let mut free = || -> Result<SocketAddr> {
            taken.push(TcpListener::bind("127.0.0.1:0")?);
            Ok(taken[taken.len() - 1].local_addr()?)
        };
        let mut sites = Vec::new();
        for name in (0..nodes).map(|index| format!("n{index}")) {
            let data = folder.join(&name);
            let amqps = if extras.tls { Some((free()?, folder.to_owned())) } else { None };
            sites.push(Site {
                name,
                data,
                amqp: free()?,
                amqps,
                http: free()?,
                metrics: free()?,
                cluster: free()?,
            });
        }
        let plan = match broker {
            Broker::Leveret(program) => leveret::plan(program, folder, &sites)?,
            Broker::RabbitMq(prefix) => {
                rabbitmq::plan(prefix, folder, &sites, extras.plugins, free()?.port())?
            }
        };
        let target = Target {
            addresses: sites
                .iter()
                .map(|site| site.amqps.as_ref().map_or(site.amqp, |it| it.0).to_string())
                .collect(),
            tls: extras.tls.then(|| Certificate::new()?.save(folder)?.client()).transpose()?,
            vhost: "/".into(),
            username: "guest".into(),
            password: "guest".into(),
            patience: PATIENCE,
        };
        Ok(Self { target, start_time: Duration::ZERO, plan, sites, output, processes: Vec::new() })
    }

    /// Sends SIGKILL to what runs. The start lasts until every node opens a channel and `is_whole` agrees.
    pub fn kill_and_restart(&mut self, is_whole: impl Fn() -> Result<()>) -> Result<()> {
        self.processes.clear();
        let start = Instant::now();
        for command in &mut self.plan.nodes {
            self.processes.push(Process::spawn(command, &self.output)?);
        }
        let target = self.target.clone();
        for node in 0..self.sites.len() {
            self.retry(START_TIMEOUT, || target.connect_idle(node).map(drop))?;
        }
        self.retry(PATIENCE, is_whole)?;
        self.start_time = start.elapsed();
        if let Some(check) = &mut self.plan.cluster_check
            && !Process::spawn(check, &self.output)?.0.wait()?.success()
        {
            bail!("the nodes did not form one cluster");
        }
        Ok(())
    }

    fn retry(&mut self, timeout: Duration, attempt: impl Fn() -> Result<()>) -> Result<()> {
        let start = Instant::now();
        while let Err(error) = attempt() {
            for Process(child) in &mut self.processes {
                if let Some(status) = child.try_wait()? {
                    bail!("the broker ended while starting ({status})");
                }
            }
            if start.elapsed() > timeout {
                return Err(error.context(format!("the broker was not ready in {timeout:?}")));
            }
            // This adds at most 1% to a start time, and leaves the processor to the broker.
            thread::sleep(start.elapsed() / 100);
        }
        Ok(())
    }

    /// The first node's HTTP API and metrics, once both answer.
    pub fn http_ports(&mut self) -> Result<(SocketAddr, SocketAddr)> {
        let Site { http, metrics, .. } = self.sites[0];
        self.retry(PATIENCE, || {
            curl(http, "/api/overview", &[]).and(curl(metrics, "/metrics", &[])).map(drop)
        })?;
        Ok((http, metrics))
    }

    pub fn signal(&self, node: usize, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.processes[node].0), signal)?)
    }

    /// For clients that use this node alone.
    pub fn only(&self, node: usize) -> Target {
        Target { addresses: vec![self.target.addresses[node].clone()], ..self.target.clone() }
    }

    /// Kills a node, and starts it on an empty folder without waiting for it.
    pub fn replace_disk(&mut self, node: usize) -> Result<()> {
        drop(self.processes.remove(node));
        fs::remove_dir_all(&self.sites[node].data)?;
        self.processes.insert(node, Process::spawn(&mut self.plan.nodes[node], &self.output)?);
        Ok(())
    }

    pub fn processor_times(&self) -> Result<Vec<Duration>> {
        self.processes.iter().map(|Process(child)| machine::processor_time(child.id())).collect()
    }

    pub fn memory_bytes(&self) -> Result<u64> {
        self.processes.iter().map(|Process(child)| machine::anonymous_resident_bytes(child.id())).sum()
    }

    /// Has the kernel forget what it has cached of the brokers' data.
    pub fn chill(&self) -> Result<()> {
        rustix::fs::syncfs(&self.output)?;
        self.sites.iter().try_for_each(|site| machine::uncache(&site.data))
    }

    pub fn disk_bytes(&self) -> Result<u64> {
        self.sites.iter().map(|site| machine::disk_bytes(&site.data)).sum()
    }
}
