use anyhow::Result;
use serde_json::json;

use crate::api::{self, Api};
use crate::output::{Column, Output};

const COLUMNS: [Column; 6] = [
    ("EXCHANGE", "/exchange"),
    ("KEY", "/routing_key"),
    ("REDELIVERED", "/redelivered"),
    ("PROPERTIES", "/properties"),
    ("ENCODING", "/payload_encoding"),
    ("BODY", "/payload"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The queue's name
    queue: String,
    /// The queue's vhost
    #[arg(long, default_value = "/")]
    vhost: String,
    /// The most messages to show
    #[arg(long, short = 'n', default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Take the messages out of the queue for good
    #[arg(long)]
    remove: bool,
    #[command(flatten)]
    output: Output,
}

impl Arguments {
    pub fn run(self, api: &Api) -> Result<String> {
        let mode = if self.remove { "ack_requeue_false" } else { "ack_requeue_true" };
        let request = json!({"count": self.count, "ackmode": mode, "encoding": "auto"});
        let messages = api::items(api.post(&["queues", &self.vhost, &self.queue, "get"], request)?)?;
        self.output.list(&COLUMNS, messages)
    }
}
