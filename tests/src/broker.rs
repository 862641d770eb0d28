//! One `leveret-broker` process, with a folder that outlives its restarts.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{Client, Endpoint, Http, Metrics, QueueType, eventually};

const LOG_LINES_SHOWN: usize = 25;

/// Killed when dropped. If the test is failing by then, the end of the log is printed.
pub struct Broker {
    /// Flags beyond the folder and the three ports. They apply from the next start.
    pub flags: Vec<String>,
    pub variables: Vec<(&'static str, &'static str)>,
    pub data_dir: PathBuf,
    folder: TempDir,
    process: Option<Child>,
    amqp_claim: Option<std::net::UdpSocket>,
}

impl Broker {
    /// A broker that is ready, on an empty folder.
    pub fn start() -> Self {
        let mut broker = Self::stopped();
        broker.resume();
        broker
    }

    /// A broker that has not run yet.
    pub fn stopped() -> Self {
        // The system's temporary folder may be in memory, where fsync does nothing.
        let folder = tempfile::Builder::new().prefix("broker-").tempdir_in(build_folder()).unwrap();
        Self {
            flags: Vec::new(),
            variables: Vec::new(),
            data_dir: folder.path().join("data"),
            folder,
            process: None,
            amqp_claim: None,
        }
    }

    /// Gives a flag a value, in place of any that it had.
    pub fn set(&mut self, flag: &str, value: impl ToString) {
        let prefix = format!("{flag}=");
        self.flags.retain(|given| !given.starts_with(&prefix));
        self.flags.push(prefix + &value.to_string());
    }

    /// From the next start on, others find it where they left it.
    pub fn keep_amqp_port(&mut self) {
        self.amqp_claim = Some(crate::cluster::claim_port());
    }

    /// Starts the process, on new ports, and does not wait for it.
    pub fn spawn(&mut self) {
        assert!(self.process.is_none(), "the broker is running already");
        let mut command = self.command();
        command.args(&self.flags).envs(self.variables.iter().copied());
        let amqp_port = self.amqp_claim.as_ref().map_or(0, |claim| claim.local_addr().unwrap().port());
        command.arg(format!("--amqp-listen=127.0.0.1:{amqp_port}"));
        command.args(["http", "metrics"].map(|protocol| format!("--{protocol}-listen=127.0.0.1:0")));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(self.path("log")).unwrap());
        self.process = Some(command.spawn().unwrap());
    }

    /// Runs a subcommand on the folder. Returns whether it succeeded, and all that it printed.
    pub fn offline(&self, arguments: &[&str]) -> (bool, String) {
        let output = self.command().args(arguments).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    /// The program, with only the folder as an argument.
    pub fn command(&self) -> Command {
        let program = build_folder().join("leveret-broker");
        assert!(program.exists(), "{} is missing: run `cargo build --bin leveret-broker`", program.display());
        let mut command = Command::new(program);
        command.env_clear().env("NO_COLOR", "1").envs(self.variables.clone());
        command.envs(env::var("RUST_BACKTRACE").map(|on| ("RUST_BACKTRACE", on)));
        command.arg("--data-dir").arg(&self.data_dir);
        command
    }

    #[track_caller]
    pub fn await_ready(&mut self) {
        eventually("the broker to be ready", || {
            assert_eq!(self.exit_status(), None, "the broker ended before it was ready");
            self.is_ready().then_some(())
        });
    }

    pub fn is_ready(&self) -> bool {
        let is_sidecar = self.flags.iter().any(|flag| flag.starts_with("--upstream="));
        ["amqp", "metrics"].iter().all(|protocol| self.announced(protocol).is_some())
            && (is_sidecar || self.announced("http").is_some())
            && self.probes().get("/health/ready").0 == 200
    }

    /// Starts the process and waits until it serves.
    #[track_caller]
    pub fn resume(&mut self) {
        self.spawn();
        self.await_ready();
    }

    /// `kill -9`.
    #[track_caller]
    pub fn kill(&mut self) {
        assert_eq!(self.exit_status(), None, "the broker had ended by itself");
        self.signal(Signal::KILL);
        self.await_exit();
    }

    /// SIGTERM, which must end in a clean exit.
    #[track_caller]
    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
        let status = self.await_exit();
        assert!(status.success(), "after SIGTERM the broker ended with {status}");
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("a running broker").id()
    }

    /// A size that Linux keeps for the process, such as `VmHWM`.
    pub fn memory_bytes(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).expect("the broker has ended");
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() << 10
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.process.as_ref().expect("a running broker")), signal).unwrap();
    }

    #[track_caller]
    pub fn await_exit(&mut self) -> ExitStatus {
        let status = eventually("the broker to end", || self.exit_status());
        self.process = None;
        status
    }

    /// Empties the disk of a stopped broker.
    pub fn wipe(&self) {
        assert!(self.process.is_none(), "the broker is still running");
        fs::remove_dir_all(&self.data_dir).unwrap();
    }

    /// A place for a test's own files, beside the data folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What the latest process has written to its standard error.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    pub fn disk_usage_bytes(&self) -> u64 {
        usage_bytes(&self.data_dir)
    }

    /// Where to connect, for queues of this type.
    pub fn endpoint(&self, queue_type: QueueType) -> Endpoint {
        Endpoint { address: self.address("amqp"), queue_type }
    }

    /// A new connection, whose queues are classic.
    #[track_caller]
    pub fn client(&self) -> Client {
        self.endpoint(QueueType::Classic).client()
    }

    /// The HTTP API, as `guest`.
    pub fn api(&self) -> Http {
        Http::new(self.address("http")).login("guest", "guest")
    }

    /// The metrics port.
    pub fn probes(&self) -> Http {
        Http::new(self.address("metrics"))
    }

    pub fn metrics(&self) -> Metrics {
        self.probes().metrics("/metrics")
    }

    #[track_caller]
    pub fn address(&self, protocol: &str) -> SocketAddr {
        eventually(&format!("the {protocol} port in the log"), || self.announced(protocol))
    }

    fn announced(&self, protocol: &str) -> Option<SocketAddr> {
        let log = self.log();
        let (_, rest) = log.split_once(&format!("listening protocol={protocol} address="))?;
        Some(rest.split_once(char::is_whitespace)?.0.parse().unwrap())
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.process.as_mut().expect("a running broker").try_wait().unwrap()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
        let log = self.log();
        if thread::panicking() {
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
            eprintln!("--- log of the broker with {:?}\n{tail}", self.flags);
        } else {
            assert!(!log.contains("panicked at"), "the broker panicked:\n{log}");
        }
    }
}

/// Cargo puts test executables in `deps`, one level below the programs.
fn build_folder() -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
}

/// Files may go while they are counted.
fn usage_bytes(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Some((entry.metadata().ok()?, entry.path())))
        .map(|(metadata, path)| if metadata.is_dir() { usage_bytes(&path) } else { metadata.blocks() * 512 })
        .sum()
}
