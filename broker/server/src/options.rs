use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::{amqp, scrub, tls};

/// An AMQP 0-9-1 broker. With no arguments it serves on loopback, alone.
#[derive(Parser)]
#[command(name = "leveret-broker", version)]
pub struct Options {
    #[command(subcommand)]
    pub task: Option<Task>,
    /// Where messages and topology are kept. Made if missing, and locked against a second process
    #[arg(
        long,
        env = "LEVERET_DATA_DIR",
        default_value = "leveret-data",
        global = true,
        value_name = "FOLDER"
    )]
    pub data_dir: PathBuf,
    #[arg(long, env = "LEVERET_AMQP_LISTEN", default_value = "127.0.0.1:5672", value_name = "ADDRESS")]
    pub amqp_listen: SocketAddr,
    /// The HTTP API and the console
    #[arg(long, env = "LEVERET_HTTP_LISTEN", default_value = "127.0.0.1:15672", value_name = "ADDRESS")]
    pub http_listen: SocketAddr,
    /// Metrics and health
    #[arg(long, env = "LEVERET_METRICS_LISTEN", default_value = "127.0.0.1:15692", value_name = "ADDRESS")]
    pub metrics_listen: SocketAddr,
    #[arg(long, env = "LEVERET_AMQPS_LISTEN", requires = "tls_dir", value_name = "ADDRESS")]
    pub amqps_listen: Option<SocketAddr>,
    #[arg(long, env = "LEVERET_HTTPS_LISTEN", requires = "tls_dir", value_name = "ADDRESS")]
    pub https_listen: Option<SocketAddr>,
    /// Holds the files `username` and `password`, which are applied at every start and on change
    #[arg(long, env = "LEVERET_ADMIN_CREDENTIALS_DIR", value_name = "FOLDER")]
    pub admin_credentials_dir: Option<PathBuf>,
    /// Such as 512MiB [default: the cgroup's limit, or the machine's memory]
    #[arg(long, env = "LEVERET_MEMORY_LIMIT", value_parser = size, value_name = "SIZE")]
    pub memory_limit: Option<u64>,
    /// Publishers are blocked while less than this is free
    #[arg(long, env = "LEVERET_DISK_FREE_LIMIT", default_value = "256MiB", value_parser = size, value_name = "SIZE")]
    pub disk_free_limit: u64,
    /// `LEVERET_LOG` sets the level
    #[arg(long, env = "LEVERET_LOG_FORMAT", default_value = "plain")]
    pub log_format: LogFormat,
    #[command(flatten)]
    pub scrub: scrub::ScrubOptions,
    #[command(flatten, next_help_heading = "Cluster")]
    pub cluster: ClusterOptions,
    #[command(flatten, next_help_heading = "Sidecar")]
    pub sidecar: crate::sidecar::SidecarOptions,
    #[command(flatten, next_help_heading = "TLS")]
    pub tls: tls::TlsOptions,
    #[command(flatten, next_help_heading = "Limits")]
    pub limits: amqp::Limits,
}

/// Work on the folder of a stopped node.
#[derive(clap::Subcommand, Clone, Copy)]
pub enum Task {
    /// Look for damage, and say what a repair would keep. Exits with 3 if it loses nothing, and with 4 if it may
    Check,
    /// Keep all that is left of a damaged folder, and say what may be lost
    Repair,
    /// Go on alone, after a majority of the nodes is lost for good. Says what may be missing
    Survive {
        /// Do it. Without this, nothing is changed
        #[arg(long)]
        yes: bool,
    },
    /// Join a cluster that has given this node up, and bring back the queues that no other node has
    Rejoin,
}

#[derive(clap::Args, Clone)]
#[command(group(clap::ArgGroup::new("peer_list").args(["peers", "peers_file"]).requires("cluster_listen")))]
pub struct ClusterOptions {
    /// Unique in the cluster. A node with an empty disk replaces a dead one of its name [default: the host's name]
    #[arg(long, env = "LEVERET_NODE_NAME", value_name = "NAME")]
    pub node_name: Option<String>,
    /// Without it the node is alone
    #[arg(long, env = "LEVERET_CLUSTER_LISTEN", requires_all = ["cluster_secret_file", "peer_list"], value_name = "ADDRESS")]
    pub cluster_listen: Option<SocketAddr>,
    /// Every node as HOST:PORT, this one included
    #[arg(long, env = "LEVERET_PEERS", value_delimiter = ',', value_parser = crate::peers::address)]
    pub peers: Vec<String>,
    /// The same, one a line, reread on change. A line `cluster ID` forbids founding a new cluster
    #[arg(long, env = "LEVERET_PEERS_FILE", value_name = "FILE")]
    pub peers_file: Option<PathBuf>,
    /// Holds a secret of at least 16 characters that all nodes share
    #[arg(long, env = "LEVERET_CLUSTER_SECRET_FILE", requires = "cluster_listen", value_name = "FILE")]
    pub cluster_secret_file: Option<PathBuf>,
    /// A queue's replicas spread over zones
    #[arg(long, env = "LEVERET_ZONE")]
    pub zone: Option<String>,
    /// Holds the zone, or `-` for none. Read at start, after waiting up to 10 s for it to be filled
    #[arg(long, env = "LEVERET_ZONE_FILE", conflicts_with = "zone", value_name = "FILE")]
    pub zone_file: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Plain,
    Json,
}

fn size(text: &str) -> Result<u64, parse_size::Error> {
    parse_size::parse_size(text)
}
