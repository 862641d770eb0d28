//! The `leveret-broker` process: its allocator, logging and threads. The rest is in the library.

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;
use leveret_broker::options::{LogFormat, Options, Task};
use leveret_broker::{life, repair, survival};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing_subscriber::EnvFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long freed memory stays with the process. The default, a second, makes a busy broker a third larger.
const PURGE_DELAY_MS: std::ffi::c_long = 50;
/// These wait for the disk and for DNS. Each that has stood in for a worker keeps a heap of its own.
const BLOCKING_THREADS: usize = 4;

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MS);
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_mult, 1);
    let options = Options::parse();
    start_logging(options.log_format);
    // A panic means that an invariant broke. In every build, stop and let recovery start from the log.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    // Each connection is a file, and the usual soft limit is 1,024. If it cannot be raised, accepting says so later.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

    let ended = match options.task {
        None => serve(options),
        Some(Task::Check) => match repair::check(&options.data_dir) {
            Ok(verdict) => return verdict,
            Err(error) => Err(error),
        },
        Some(Task::Repair) => repair::repair(&options.data_dir),
        Some(Task::Survive { yes }) => survival::survive(&options.data_dir, yes),
        Some(Task::Rejoin) => survival::rejoin(&options.data_dir),
    };
    ended.map_or_else(
        |error| {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn serve(options: Options) -> anyhow::Result<()> {
    let runtime = runtime()?;
    let ended = runtime.block_on(life::run(options));
    runtime.shutdown_background();
    ended
}

/// One core is left to the log's writer. A worker that competes with it adds wake-ups, and delays each fsync.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let workers = std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1));
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(workers).max_blocking_threads(BLOCKING_THREADS).enable_all().build()
}

fn start_logging(format: LogFormat) {
    let filter =
        EnvFilter::builder().with_default_directive(tracing::Level::INFO.into()).with_env_var("LEVERET_LOG");
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter.from_env_lossy())
        .with_writer(std::io::stderr)
        .with_target(false);
    match format {
        LogFormat::Plain => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}
