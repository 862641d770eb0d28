use anyhow::{Result, ensure};

use crate::api::Api;
use crate::output::{Column, Output};

#[derive(clap::Args)]
pub struct Arguments {
    kind: Kind,
    /// Only those of this vhost
    #[arg(long)]
    vhost: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Queues,
    Exchanges,
    Bindings,
    Connections,
    Channels,
    Consumers,
    Nodes,
    Vhosts,
    Users,
    Permissions,
    Policies,
    Shovels,
}

impl Arguments {
    pub fn run(self, api: &Api) -> Result<String> {
        let route = self.kind.route();
        let items = match &self.vhost {
            None => api.list(&[route])?,
            Some(vhost) => {
                let is_global = matches!(self.kind, Kind::Nodes | Kind::Vhosts | Kind::Users);
                ensure!(!is_global, "{route} belong to no vhost: leave out --vhost");
                match self.kind {
                    Kind::Connections | Kind::Channels | Kind::Permissions => {
                        api.list(&["vhosts", vhost, route])?
                    }
                    _ => api.list(&[route, vhost])?,
                }
            }
        };
        self.output.list(self.kind.columns(), items)
    }
}

const VHOST: Column = ("VHOST", "/vhost");
const NAME: Column = ("NAME", "/name");
const TYPE: Column = ("TYPE", "/type");
const USER: Column = ("USER", "/user");
const OWNER: Column = ("MANAGED-BY", "/owner");
const PREFETCH: Column = ("PREFETCH", "/prefetch_count");
const UNACKED: Column = ("UNACKED", "/messages_unacknowledged");

impl Kind {
    fn route(self) -> &'static str {
        match self {
            Self::Queues => "queues",
            Self::Exchanges => "exchanges",
            Self::Bindings => "bindings",
            Self::Connections => "connections",
            Self::Channels => "channels",
            Self::Consumers => "consumers",
            Self::Nodes => "nodes",
            Self::Vhosts => "vhosts",
            Self::Users => "users",
            Self::Permissions => "permissions",
            Self::Policies => "policies",
            Self::Shovels => "shovels",
        }
    }

    fn columns(self) -> &'static [Column] {
        match self {
            Self::Queues => &[
                VHOST,
                NAME,
                TYPE,
                ("READY", "/messages_ready"),
                UNACKED,
                ("CONSUMERS", "/consumers"),
                ("NODE", "/node"),
                OWNER,
            ],
            Self::Exchanges => &[VHOST, NAME, TYPE, ("DURABLE", "/durable"), OWNER],
            Self::Bindings => &[
                VHOST,
                ("SOURCE", "/source"),
                ("KEY", "/routing_key"),
                ("TO", "/destination_type"),
                ("DESTINATION", "/destination"),
                ("ARGUMENTS", "/arguments"),
            ],
            Self::Connections => &[
                VHOST,
                NAME,
                ("CLIENT", "/client_properties/connection_name"),
                USER,
                ("STATE", "/state"),
                ("CHANNELS", "/channels"),
                ("NODE", "/node"),
            ],
            Self::Channels => &[VHOST, NAME, USER, ("CONSUMERS", "/consumer_count"), PREFETCH, UNACKED],
            Self::Consumers => &[
                ("VHOST", "/queue/vhost"),
                ("QUEUE", "/queue/name"),
                ("TAG", "/consumer_tag"),
                PREFETCH,
                ("ACKS", "/ack_required"),
                ("CHANNEL", "/channel_details/name"),
            ],
            Self::Nodes => &[
                NAME,
                ("RUNNING", "/running"),
                ("MEMORY", "/mem_used"),
                ("MEMORY-ALARM", "/mem_alarm"),
                ("DISK-FREE", "/disk_free"),
                ("DISK-ALARM", "/disk_free_alarm"),
            ],
            Self::Vhosts => &[NAME, ("READY", "/messages_ready"), UNACKED],
            Self::Users => &[NAME, ("TAGS", "/tags")],
            Self::Permissions => {
                &[VHOST, USER, ("CONFIGURE", "/configure"), ("WRITE", "/write"), ("READ", "/read")]
            }
            Self::Shovels => &[
                VHOST,
                NAME,
                ("STATE", "/state"),
                ("FORWARDED", "/forwarded"),
                ("PENDING", "/pending"),
                ("NODE", "/node"),
                ("REASON", "/reason"),
            ],
            Self::Policies => &[
                VHOST,
                NAME,
                ("PATTERN", "/pattern"),
                ("APPLY-TO", "/apply-to"),
                ("PRIORITY", "/priority"),
                ("DEFINITION", "/definition"),
            ],
        }
    }
}
