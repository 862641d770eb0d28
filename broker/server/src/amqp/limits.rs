use std::time::Duration;

use clap::{Args, value_parser};
use leveret_amqp::FRAME_MIN_BYTES;

/// What one AMQP client may ask of the broker.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "AMQP limits")]
pub struct Limits {
    /// The largest message body
    #[arg(long, env = "LEVERET_MAX_MESSAGE_BYTES", default_value_t = 16 << 20,
          value_parser = value_parser!(u32).range(1..=512 << 20))]
    pub max_message_bytes: u32,

    /// The largest frame that a client may ask for
    #[arg(long, env = "LEVERET_MAX_FRAME_BYTES", default_value_t = 128 << 10,
          value_parser = value_parser!(u32).range(i64::from(FRAME_MIN_BYTES)..=16 << 20))]
    pub max_frame_bytes: u32,

    /// The most channels on one connection
    #[arg(long, env = "LEVERET_MAX_CHANNELS", default_value_t = 2047, value_parser = value_parser!(u16).range(1..))]
    pub max_channels: u16,

    /// The most connections to this node. It takes no more than one for each 32 KiB of its memory limit
    #[arg(long, env = "LEVERET_MAX_CONNECTIONS", default_value_t = 65_536)]
    pub max_connections: usize,

    /// The heartbeat that is proposed to clients; 0 proposes none
    #[arg(long, env = "LEVERET_HEARTBEAT_SECONDS", default_value_t = 60)]
    pub heartbeat_seconds: u16,

    /// How long a client may take to log in
    #[arg(long = "handshake-timeout-seconds", env = "LEVERET_HANDSHAKE_TIMEOUT_SECONDS",
          value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    pub handshake_timeout: Duration,

    /// How long a delivery may stay unacknowledged, unless its queue or consumer sets x-consumer-timeout
    #[arg(long = "consumer-timeout-seconds", env = "LEVERET_CONSUMER_TIMEOUT_SECONDS",
          value_name = "SECONDS", default_value = "1800", value_parser = seconds)]
    pub consumer_timeout: Duration,

    /// How long a blocked connection may keep acknowledgements behind publishes that have no confirms
    #[arg(long = "blocked-timeout-seconds", env = "LEVERET_BLOCKED_TIMEOUT_SECONDS",
          value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub blocked_timeout: Duration,
}

impl Limits {
    /// Properties travel in one frame, which must keep room for the headers that the broker adds.
    pub(super) fn max_properties_bytes(&self) -> usize {
        let frame = self.max_frame_bytes as usize;
        frame - (frame / 4).min(4 << 10)
    }

    /// What one connection may hold of half-received messages and open transactions together.
    pub(super) fn max_unfinished_bytes(&self) -> usize {
        (self.max_message_bytes as usize * 2).max(256 << 20)
    }
}

fn seconds(text: &str) -> Result<Duration, std::num::ParseIntError> {
    text.parse::<std::num::NonZeroU32>().map(|seconds| Duration::from_secs(seconds.get().into()))
}
