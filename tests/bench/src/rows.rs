//! What is measured. A load is written as the flags of `leveretctl perf` that repeat it.

use std::ops::Range;

use anyhow::Result;
use clap::Parser;
use leveret_perf::Load;

use crate::draw::Draw;
use crate::figure::Goal;

#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    pub group: &'static str,
    pub procedure: Procedure,
}

#[derive(Clone, Copy)]
pub enum Procedure {
    Rate { nodes: usize, load: &'static str, target: f64 },
    Random { seed: u64 },
    Latency,
    Shovel,
    Sidecar,
    Failover,
    Refill,
    IdleQueues,
    Idle,
    Pattern { name: &'static str, spread: u32 },
    ManyDelayed,
    Connections,
    Queues,
    ManyQueues,
    Backlog { load: &'static str, restart: Goal },
}

const fn one_node(name: &'static str, target: f64, load: &'static str) -> Row {
    Row { name, group: "loads", procedure: Procedure::Rate { nodes: 1, load, target } }
}

const fn three_nodes(name: &'static str, target: f64, load: &'static str) -> Row {
    Row { name, group: "cluster", procedure: Procedure::Rate { nodes: 3, load, target } }
}

const fn footprint(name: &'static str, procedure: Procedure) -> Row {
    Row { name, group: "footprint", procedure }
}

const fn backlog(name: &'static str, restart: Goal, load: &'static str) -> Row {
    footprint(name, Procedure::Backlog { load, restart })
}

const fn pattern(name: &'static str, spread: u32) -> Row {
    Row { name, group: "patterns", procedure: Procedure::Pattern { name, spread } }
}

#[rustfmt::skip]
static ROWS: &[Row] = &[
    one_node("firehose", 25.0, "--size 16 --confirm-window 0 --ack-every 0"),
    one_node("work-queue", 12.0, "--publishers 2 --consumers 4 --prefetch 100 --ack-every 1"),
    one_node("durable", 12.0, "--persistent"),
    one_node("durable-many", 15.0, "--persistent --queues 100 --publishers 4 --consumers 4"),
    one_node("fanout", 20.0, "--size 256 --exchange fanout --queues 20 --consumers 2"),
    one_node("topic", 20.0, "--size 256 --exchange topic --bindings 10000 --queues 100"),
    one_node("headers", 150.0, "--size 256 --exchange headers --bindings 1000 --queues 100"),
    one_node("large", 1.3, "--size 1048576 --confirm-window 16 --prefetch 16 --ack-every 1"),
    one_node("churn", 20.0, "--churn"),
    three_nodes("quorum", 8.0, "--queue-type quorum --persistent"),
    three_nodes("quorum-many", 12.0, "--queue-type quorum --persistent --queues 100 --publishers 4 --consumers 4"),
    three_nodes("quorum-sync", 2.0, "--queue-type quorum --persistent --confirm-window 1"),
    three_nodes("stream", 8.0, "--queue-type stream --size 256"),
    pattern("deduplication", 200),
    pattern("ordering", 1000),
    pattern("expiry", 60_000),
    pattern("retry", 20),
    pattern("delay", 20),
    Row { name: "many-delayed", group: "patterns", procedure: Procedure::ManyDelayed },
    Row { name: "shovel", group: "links", procedure: Procedure::Shovel },
    Row { name: "sidecar", group: "links", procedure: Procedure::Sidecar },
    Row { name: "failover", group: "failures", procedure: Procedure::Failover },
    Row { name: "refill", group: "failures", procedure: Procedure::Refill },
    Row { name: "idle-queues", group: "failures", procedure: Procedure::IdleQueues },
    footprint("idle", Procedure::Idle),
    footprint("latency", Procedure::Latency),
    footprint("connections", Procedure::Connections),
    footprint("queues", Procedure::Queues),
    footprint("many-queues", Procedure::ManyQueues),
    backlog("backlog-classic", Goal::Ratio(300.0), ""),
    backlog("backlog-quorum", Goal::Ratio(20.0), "--queue-type quorum"),
    // With as many queues as unconfirmed messages, a queue gets its messages one at a time.
    backlog("backlog-many-classic", Goal::None, "--queues 1000 --prefetch 100"),
    backlog("backlog-many-quorum", Goal::None, "--queues 1000 --prefetch 100 --queue-type quorum"),
];

impl Row {
    pub fn title(&self) -> String {
        match self.procedure {
            Procedure::Random { seed } => format!("{seed}. {}", Draw::of(seed)),
            _ => self.name.to_owned(),
        }
    }

    pub fn heading(&self) -> &'static str {
        match self.group {
            "footprint" => "Footprint",
            "failures" => "Three nodes",
            "random" => "Seed and load: one run",
            _ => "Load: median of three runs (first run)",
        }
    }

    /// RabbitMQ lacks the patterns, and places leaders and replaces a node in other ways.
    pub fn is_compared(&self) -> bool {
        !["patterns", "failures"].contains(&self.group) && self.name != "sidecar"
    }
}

pub fn names() -> impl Iterator<Item = &'static str> {
    ["loads", "cluster", "patterns", "links", "failures", "footprint", "random"]
        .into_iter()
        .chain(ROWS.iter().map(|row| row.name))
}

pub fn select(names: &[String], seeds: Range<u64>) -> Vec<Row> {
    let drawn =
        seeds.map(|seed| Row { name: "random", group: "random", procedure: Procedure::Random { seed } });
    let is_named = |row: &Row| names.iter().any(|name| name == row.name || name == row.group);
    ROWS.iter().copied().chain(drawn).filter(is_named).collect()
}

pub fn load(flags: &str) -> Result<Load> {
    #[derive(Parser)]
    #[command(no_binary_name = true)]
    struct Flags {
        #[command(flatten)]
        load: Load,
    }
    Ok(Flags::try_parse_from(flags.split_whitespace())?.load)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_load_is_written_in_flags_that_the_generator_takes() {
        for row in ROWS {
            if let Procedure::Rate { load: flags, .. } | Procedure::Backlog { load: flags, .. } =
                row.procedure
            {
                assert!(load(flags).is_ok(), "{}", row.name);
            }
        }
    }
}
