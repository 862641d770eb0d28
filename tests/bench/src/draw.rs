//! Loads drawn at random, which nothing has been tuned to.

use std::fmt;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// What all publishers together may have unanswered, and all consumers together unacknowledged.
const WINDOW_BYTES: u32 = 64 << 20;
/// With at most this many unanswered messages, waiting for fsync bounds a load.
const FEW_IN_FLIGHT: u32 = 50;
/// From this size on, the disk bounds a stream, which keeps everything three times.
const LARGE_BYTES: u32 = 16 << 10;

pub struct Draw {
    /// Those of `leveretctl perf`, without the queue type.
    pub flags: String,
    pub queue_type: &'static str,
    pub setting: Setting,
    pub tls: bool,
    /// RabbitMQ's classic queues and streams never sync, so only its quorum queues are a match for such a load.
    pub waits_for_fsync: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    OneNode,
    ThreeNodes,
    /// Three nodes. The clients use another than the one through which the queues were declared.
    ClientsElsewhere,
    /// A backlog that is not in the page cache is drained while other traffic goes on.
    ColdBacklog,
}

impl Setting {
    pub fn nodes(self) -> usize {
        if matches!(self, Self::ThreeNodes | Self::ClientsElsewhere) { 3 } else { 1 }
    }
}

struct Dice(Xoshiro256PlusPlus);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).expect("there are choices")
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.0.random_ratio(1, count)
    }

    /// From 1 to `most`. Each doubling is as likely as any other.
    fn up_to(&mut self, most: u32) -> u32 {
        f64::from(most).powf(self.0.random()).round() as u32
    }

    fn one_or_up_to(&mut self, most: u32) -> u32 {
        if self.one_in(3) { 1 } else { self.up_to(most) }
    }
}

impl Draw {
    pub fn of(seed: u64) -> Self {
        use Setting::*;
        let dice = &mut Dice(Xoshiro256PlusPlus::seed_from_u64(seed));
        let queue_type = dice.pick(&["classic", "classic", "classic", "quorum", "quorum", "stream"]);
        let (is_classic, is_stream) = (queue_type == "classic", queue_type == "stream");
        let setting = match queue_type {
            "classic" => dice.pick(&[OneNode, OneNode, OneNode, OneNode, ClientsElsewhere, ColdBacklog]),
            "quorum" => dice.pick(&[OneNode, ThreeNodes, ThreeNodes, ClientsElsewhere, ColdBacklog]),
            _ => dice.pick(&[ThreeNodes, ClientsElsewhere]),
        };
        let size = if dice.one_in(12) { 0 } else { 16 * dice.up_to(1 << 18) };
        let exchange = dice.pick(&["default", "direct", "fanout", "topic", "headers"]);
        // RabbitMQ needs minutes to declare thousands of replicated queues.
        let most_queues = if is_classic { 10_000 } else { 300 };
        let most_copies = (WINDOW_BYTES / size.max(1 << 16)).min(most_queues);
        let queues = dice.one_or_up_to(if exchange == "fanout" { most_copies } else { most_queues });
        let copies = if exchange == "fanout" { queues } else { 1 };
        let in_flight = (WINDOW_BYTES / (size + 256) / copies).max(1);
        let publishers = dice.one_or_up_to(250).min(in_flight);
        let consumers = dice.one_or_up_to(250).min(if is_stream { queues } else { u32::MAX });
        let window = dice.pick(&[1, 10, 100, 1000, 1000]).min(in_flight / publishers);
        let prefetch = dice.pick(&[1, 10, 100, 1000, if is_stream { 5000 } else { 0 }]);
        let persistent = !is_classic || setting == ColdBacklog || dice.one_in(2);
        let features = match (is_stream, setting) {
            (true, _) | (_, ColdBacklog) => &[""][..],
            _ => &[
                "",
                "",
                "--priorities 5",
                "--queue-argument x-message-ttl=600000",
                "--dead-letter",
                "--answer commit",
                if copies == 1 { "--answer reply" } else { "" },
                "--get",
            ],
        };
        let feature = dice.pick(features);
        let tls = dice.one_in(6);
        let ack_every = dice.pick(&[1, 10, 100]).min(if prefetch == 0 { u32::MAX } else { prefetch });
        let ack_every = ack_every.min(WINDOW_BYTES / (size + 256) / consumers).max(1);
        let mut flags = format!(
            "--size {size} --exchange {exchange} --queues {queues} --publishers {publishers} \
             --consumers {consumers} --confirm-window {window} --prefetch {prefetch} \
             --ack-every {ack_every} {feature}"
        );
        flags += if persistent { " --persistent" } else { "" };
        // What the consumers lag behind must be drained after the run, at their pace.
        let lag_messages = if feature == "--get" || prefetch == 1 { 10_000 } else { 100_000 };
        flags +=
            &format!(" --max-backlog-mib {}", ((lag_messages * u64::from(size + 64)) >> 20).clamp(1, 256));
        let is_held_back = publishers * window <= FEW_IN_FLIGHT && feature != "--answer reply";
        let waits_for_fsync = is_classic && persistent && is_held_back && setting != ColdBacklog
            || is_stream && size >= LARGE_BYTES;
        Self { flags, queue_type, setting, tls, waits_for_fsync }
    }
}

impl fmt::Display for Draw {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let flags = self.flags.split(" --max-backlog").next().unwrap_or_default().replace("--", "");
        let tls = if self.tls { ", TLS" } else { "" };
        let versus = if self.waits_for_fsync { ", against a quorum queue" } else { "" };
        write!(f, "{}, {:?}{tls}{versus}: {flags}", self.queue_type, self.setting)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_draw_is_a_load_that_the_generator_takes() {
        for draw in (0..2000).map(Draw::of) {
            let load = crate::rows::load(&format!("{} --queue-type {}", draw.flags, draw.queue_type));
            load.and_then(|load| load.validate()).unwrap_or_else(|error| panic!("{draw}: {error}"));
        }
    }
}
