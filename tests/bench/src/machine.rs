//! What the benchmark needs of Linux, and reads from it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const TMPFS_MAGIC: u64 = 0x0102_1994;
/// Enough for every row. Erlang sizes tables by this limit, so a huge one would count against RabbitMQ.
const OPEN_FILES: u64 = 65_536;

/// Makes the data folder, and sets the limit on open files that the brokers inherit.
pub fn prepare(data: &Path) -> Result<()> {
    let name = data.display();
    fs::create_dir_all(data).with_context(|| format!("cannot make {name}"))?;
    let is_memory = rustix::fs::statfs(data)?.f_type as u64 == TMPFS_MAGIC;
    ensure!(!is_memory, "{name} is in memory, where fsync is free: set BENCH_DATA to a folder on a disk");
    let maximum = getrlimit(Resource::Nofile).maximum;
    let current = Some(maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES)));
    Ok(setrlimit(Resource::Nofile, Rlimit { current, maximum })?)
}

pub fn describe() -> Result<String> {
    let cores = std::thread::available_parallelism()?;
    let model = field("/proc/cpuinfo", "model name").unwrap_or_else(|_| std::env::consts::ARCH.to_owned());
    let gibibytes = size_field("/proc/meminfo", "MemTotal")? >> 30;
    Ok(format!("Client and broker on one machine: {cores} cores ({model}), {gibibytes} GiB of memory."))
}

pub fn anonymous_resident_bytes(process: u32) -> Result<u64> {
    size_field(&format!("/proc/{process}/status"), "RssAnon").context("the broker is no longer running")
}

pub fn disk_bytes(folder: &Path) -> Result<u64> {
    // A file that vanishes meanwhile makes `du` fail, but it still prints the total.
    let output = Command::new("du").arg("-sk").arg(folder).output().context("cannot run du")?;
    kibibytes(&String::from_utf8_lossy(&output.stdout))
}

fn size_field(file: &str, name: &str) -> Result<u64> {
    kibibytes(&field(file, name)?)
}

fn kibibytes(text: &str) -> Result<u64> {
    Ok(text.split_whitespace().next().context("a size is missing")?.parse::<u64>()? << 10)
}

fn field(file: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(file)?;
    let value = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    Ok(value.with_context(|| format!("{file} has no {name}"))?.1.trim().to_owned())
}

pub fn processor_time(pid: u32) -> Result<std::time::Duration> {
    /// Fixed by Linux for what it shows in `/proc`.
    const TICK_MILLIS: u64 = 10;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    // User and system time are the 14th and 15th fields, and the name before them may hold spaces.
    let fields = stat.rsplit_once(')').context("no name in /proc/PID/stat")?.1.split_whitespace();
    let ticks: u64 = fields.skip(11).take(2).map(str::parse::<u64>).sum::<Result<_, _>>()?;
    Ok(std::time::Duration::from_millis(ticks * TICK_MILLIS))
}

pub fn uncache(path: &Path) -> Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| uncache(&entry?.path()));
    }
    // A running broker may have removed the file since it was listed.
    let Ok(file) = fs::File::open(path) else { return Ok(()) };
    Ok(rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?)
}
