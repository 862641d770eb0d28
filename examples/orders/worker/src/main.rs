//! The application of the orders example. It is an ordinary AMQP client that knows nothing of Leveret:
//! `publish` sends orders and `work` bills them. The topology is in the manifests, so it declares none.

mod publish;
mod work;

use clap::{Parser, Subcommand};
use lapin::{Connection, ConnectionProperties};

#[derive(Parser)]
struct Cli {
    #[arg(long, env = "AMQP_URI", hide_env_values = true, default_value = "amqp://localhost:5672/%2F")]
    uri: String,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Publish orders, one in a hundred of them without an amount.
    Publish {
        count: u32,
        /// Wait this long after each.
        #[arg(long)]
        pause_ms: Option<u64>,
    },
    /// Bill orders until stopped.
    Work,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    match cli.command {
        Command::Publish { count, pause_ms } => publish::burst(&cli.uri, count, pause_ms).await,
        Command::Work => work::until_stopped(&cli.uri).await,
    }
}

async fn connect(uri: &str) -> lapin::Result<Connection> {
    Connection::connect(uri, ConnectionProperties::default()).await
}
