//! Waiting messages by their tickets: show them, delete them, or send dead letters back.

use anyhow::Result;
use serde_json::{Value, json};

use crate::api::{self, Api};
use crate::output::{Column, Output};
use crate::progress;

const COLUMNS: [Column; 6] = [
    ("TICKET", "/ticket"),
    ("KEY", "/routing_key"),
    ("ATTEMPTS", "/attempts"),
    ("DIED-IN", "/died_in"),
    ("ENCODING", "/payload_encoding"),
    ("BODY", "/payload"),
];

#[derive(clap::Args)]
struct Queue {
    /// The queue's name
    queue: String,
    /// The queue's vhost
    #[arg(long, default_value = "/")]
    vhost: String,
}

#[derive(clap::Args)]
pub struct Browse {
    #[command(flatten)]
    queue: Queue,
    /// The most messages to show
    #[arg(long, short = 'n', default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// The ticket to start at
    #[arg(long, default_value = "0")]
    from: String,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct Choice {
    #[command(flatten)]
    queue: Queue,
    /// As `browse` shows them
    #[arg(required_unless_present = "all")]
    tickets: Vec<String>,
    /// Every waiting message
    #[arg(long, conflicts_with = "tickets")]
    all: bool,
}

impl Queue {
    fn messages(&self) -> [&str; 5] {
        ["leveret", "queues", &self.vhost, &self.queue, "messages"]
    }
}

impl Browse {
    pub fn run(self, api: &Api) -> Result<String> {
        const PAGE: u64 = 1000;
        let (mut messages, mut next) = (Vec::new(), Some(self.from));
        while let Some(from) = next.filter(|_| (messages.len() as u64) < self.count) {
            let limit = PAGE.min(self.count - messages.len() as u64).to_string();
            let mut page = api.query(&self.queue.messages(), &[("from", &from), ("limit", &limit)])?;
            messages.extend(api::items(page["messages"].take())?);
            next = page["next"].as_str().map(str::to_owned);
        }
        self.output.list(&COLUMNS, messages)
    }
}

impl Choice {
    pub fn remove(self, api: &Api) -> Result<String> {
        let answer = progress::spinning("Deleting", || self.post(api, "delete"))?;
        Ok(format!("Messages deleted: {}.\n", answer["count"]))
    }

    pub fn redrive(self, api: &Api) -> Result<String> {
        let answer = progress::spinning("Redriving", || self.post(api, "redrive"))?;
        Ok(format!(
            "Messages redriven: {}. Left, with no queue to go back to: {}.\n",
            answer["count"], answer["left"]
        ))
    }

    fn post(&self, api: &Api, action: &str) -> Result<Value> {
        let body = if self.all { json!({"all": true}) } else { json!({"tickets": self.tickets}) };
        api.post(&[&self.queue.messages()[..], &[action]].concat(), body)
    }
}
