use std::time::Duration;

use anyhow::Result;
use leveret_perf::{Load, Target};

use crate::credentials::Credentials;
use crate::progress;

#[derive(clap::Args)]
pub struct Arguments {
    /// The AMQP listener of each node to use, as host:port, separated by commas
    #[arg(long, env = "LEVERET_AMQP_ADDRESS", value_delimiter = ',', default_value = "127.0.0.1:5672")]
    address: Vec<String>,
    /// The vhost in which to declare the queues
    #[arg(long, default_value = "/")]
    vhost: String,
    /// Fail if the broker makes no progress for this many seconds
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    timeout_seconds: u32,
    #[command(flatten)]
    load: Load,
}

impl Arguments {
    pub fn run(self, Credentials { username, password }: Credentials) -> Result<String> {
        let patience = Duration::from_secs(self.timeout_seconds.into());
        let target =
            Target { addresses: self.address, tls: None, vhost: self.vhost, username, password, patience };
        let run = || leveret_perf::run(&target, &self.load);
        let report = match self.load.messages {
            Some(_) => progress::spinning("Measuring", run),
            None => progress::timed("Measuring", self.load.duration, run),
        };
        Ok(format!("{}\n", report?))
    }
}
