use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use leveret_amqp::FieldValue;

use crate::Pattern;
use crate::stamp::STAMP_BYTES;

const MAX_BODY_BYTES: i64 = 512 << 20;
/// Bounds the routes that are encoded in advance, and the tallies that a consumer keeps.
const MAX_COMBINATIONS: usize = 4_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum QueueType {
    Classic,
    Quorum,
    Stream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ExchangeType {
    /// Straight to each queue in turn
    Default,
    /// Each message matches one binding by its key
    Direct,
    /// Each message goes to every queue
    Fanout,
    /// Each message matches one binding that ends in a wildcard
    Topic,
    /// Each message matches one binding on two headers
    Headers,
}

/// What a publisher waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Answer {
    /// The broker's confirms
    Confirm,
    /// The commit of a transaction that holds a whole window
    Commit,
    /// The consumer's reply, by direct reply-to
    Reply,
}

/// The traffic of one run.
#[derive(Clone, Debug, Args)]
pub struct Load {
    /// How long to publish
    #[arg(long = "seconds", value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    pub duration: Duration,
    /// Publish this many messages in all, however long it takes
    #[arg(long, conflicts_with = "duration", value_parser = value_parser!(u64).range(1..1 << 48))]
    pub messages: Option<u64>,
    /// Publish this many messages a second in all, and measure their latency
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pub rate: Option<u32>,
    /// The size of a body, in bytes. Under 16, messages are only counted
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(0..=MAX_BODY_BYTES))]
    pub size: u32,
    /// Mark the messages as persistent
    #[arg(long)]
    pub persistent: bool,
    /// Spread the messages over this many priorities
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u8).range(1..))]
    pub priorities: u8,

    /// Use one of Leveret's own features
    #[arg(long, value_enum, conflicts_with_all = ["churn", "exchange"])]
    pub pattern: Option<Pattern>,
    /// The size of the pattern
    #[arg(long, default_value_t = 1000, requires = "pattern", value_parser = value_parser!(u32).range(1..))]
    pub spread: u32,
    /// The shortest delay, in milliseconds
    #[arg(long, default_value_t = 1, requires = "pattern", value_parser = value_parser!(u32).range(1..))]
    pub least_delay: u32,

    /// How many durable queues to declare
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub queues: u32,
    /// The type of the queues
    #[arg(long, value_enum, default_value = "classic")]
    pub queue_type: QueueType,
    /// A further argument of each queue, such as x-message-ttl=60000
    #[arg(long = "queue-argument", value_name = "NAME=VALUE", value_parser = argument)]
    pub queue_arguments: Vec<(String, FieldValue)>,
    /// Each message reaches its queue as a dead letter, from one where it expires at once
    #[arg(long, conflicts_with = "pattern")]
    pub dead_letter: bool,
    /// The type of the exchange to publish to
    #[arg(long, value_enum, default_value = "default")]
    pub exchange: ExchangeType,
    /// How many bindings to spread over the queues [default: one for each queue]
    #[arg(long)]
    pub bindings: Option<u32>,

    /// Publishing connections; each sends to every queue in turn
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=2000))]
    pub publishers: u16,
    /// Consuming connections, which share the queues out among them
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=2000))]
    pub consumers: u16,
    /// Unconfirmed messages that a publisher may have; 0 turns confirms off
    #[arg(long, default_value_t = 1000)]
    pub confirm_window: u32,
    /// What confirms a message
    #[arg(long, value_enum, default_value = "confirm")]
    pub answer: Answer,
    /// Ask for each message with basic.get
    #[arg(long)]
    pub get: bool,
    /// Unacknowledged messages that a consumer may have from each queue; 0 is no limit
    #[arg(long, default_value_t = 1000)]
    pub prefetch: u16,
    /// Deliveries for each acknowledgement; 0 is auto-ack [default: 100, or the prefetch if less]
    #[arg(long)]
    pub ack_every: Option<u16>,
    /// Pause the publishers while this many MiB wait for the consumers
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(1..))]
    pub max_backlog_mib: u32,

    /// Send no messages: each publisher declares an exclusive queue, binds it and deletes it, over and over
    #[arg(long, conflicts_with_all = [
        "messages", "rate", "size", "persistent", "priorities", "queues", "queue_type", "queue_arguments",
        "exchange", "bindings", "consumers", "confirm_window", "prefetch", "ack_every", "max_backlog_mib",
        "dead_letter", "answer", "get",
    ])]
    pub churn: bool,
}

impl Load {
    pub(crate) fn ack_batch(&self) -> u16 {
        self.ack_every.unwrap_or(if self.prefetch == 0 { 100 } else { self.prefetch.min(100) })
    }

    pub(crate) fn is_stamped(&self) -> bool {
        self.size as usize >= STAMP_BYTES
    }

    pub(crate) fn binding_count(&self) -> u32 {
        self.bindings.unwrap_or(self.queues)
    }

    /// How many queues get each message.
    pub fn copies(&self) -> u64 {
        if self.exchange == ExchangeType::Fanout { self.queues.into() } else { 1 }
    }

    /// The number of orders to keep: one for each priority of each publisher.
    pub(crate) fn flows(&self) -> usize {
        usize::from(self.publishers) * usize::from(self.priorities)
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(
            self.prefetch == 0 || self.ack_batch() <= self.prefetch,
            "--ack-every must not pass --prefetch, or the consumers would wait for ever"
        );
        ensure!(
            self.bindings.is_none() || !matches!(self.exchange, ExchangeType::Default | ExchangeType::Fanout),
            "--bindings needs --exchange direct, topic or headers"
        );
        ensure!(
            self.is_stamped() || self.pattern.is_none() && self.rate.is_none(),
            "--pattern and --rate need a --size of at least {STAMP_BYTES}"
        );
        ensure!(
            self.answer == Answer::Confirm || self.confirm_window > 0,
            "--answer needs a --confirm-window"
        );
        ensure!(self.answer != Answer::Reply || self.copies() == 1, "a fan-out would give several replies");
        ensure!(self.binding_count() >= self.queues, "--bindings must be at least --queues");
        ensure!(
            self.queue_type != QueueType::Stream || u32::from(self.consumers) <= self.queues,
            "each consumer of a stream gets all of it, so --consumers must not pass --queues"
        );
        ensure!(self.flows() <= 1 << 16, "--publishers times --priorities must not pass 65536");
        let routes = self.binding_count() as usize * usize::from(self.priorities);
        ensure!(
            routes.max((self.queues as usize * self.flows()).saturating_mul(self.lanes().max(1)))
                <= MAX_COMBINATIONS,
            "too many combinations to check: lower --queues, --bindings, --publishers, --priorities or --spread"
        );
        ensure!(
            self.pattern != Some(Pattern::Retry) || self.ack_batch() > 0,
            "--pattern retry needs acknowledgements"
        );
        Ok(())
    }
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    ensure!((0.001..=1e6).contains(&seconds), "give between 0.001 and 1000000 seconds");
    Ok(Duration::from_secs_f64(seconds))
}

fn argument(text: &str) -> Result<(String, FieldValue)> {
    let (name, value) = text.split_once('=').context("write it as NAME=VALUE")?;
    let flag = value.parse().map(FieldValue::Bool).ok();
    let number = value.parse().map(FieldValue::Long).ok();
    Ok((name.to_owned(), flag.or(number).unwrap_or_else(|| value.into())))
}
