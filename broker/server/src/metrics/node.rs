//! The metrics of the node as a whole.

use std::fs;
use std::sync::atomic::Ordering::Relaxed;

use rustix::process::{Resource, getrlimit};

use super::page::{Kind, Page, labels};
use crate::amqp::{Counter, Traffic};
use crate::broker::Broker;
use crate::http;

const PROTOCOL: &str = r#"{protocol="amqp091"}"#;

const MESSAGES: &[(&str, &[Counter], &str)] = {
    use Counter::*;
    &[
        ("received", &[Received], "Messages received from publishers"),
        ("received_confirm", &[ReceivedConfirm], "Messages received from publishers that want confirms"),
        ("confirmed", &[Confirmed], "Messages confirmed to publishers"),
        ("routed", &[Routed], "Messages routed, once for each queue"),
        ("unroutable_dropped", &[UnroutableDropped], "Messages that reached no queue and were dropped"),
        ("unroutable_returned", &[UnroutableReturned], "Messages that reached no queue and were returned"),
        ("delivered", http::DELIVERED, "Messages delivered"),
        ("delivered_consume_manual_ack", &[DeliveredConsumeManualAck], "Messages sent to consumers that ack"),
        (
            "delivered_consume_auto_ack",
            &[DeliveredConsumeAutoAck],
            "Messages sent to consumers that do not ack",
        ),
        ("delivered_get_manual_ack", &[DeliveredGetManualAck], "Messages fetched by basic.get, to be acked"),
        ("delivered_get_auto_ack", &[DeliveredGetAutoAck], "Messages fetched by basic.get with no ack"),
        ("get_empty", &[GetEmpty], "Calls of basic.get that found no message"),
        ("redelivered", &[Redelivered], "Messages delivered again"),
        ("acknowledged", &[Acknowledged], "Messages acknowledged by consumers"),
    ]
};

/// The open file descriptors, and their limit.
pub fn descriptors() -> (u64, u64) {
    let open = ["/proc/self/fd", "/dev/fd"].into_iter().find_map(|folder| fs::read_dir(folder).ok());
    (
        open.map_or(0, |entries| entries.count() as u64),
        getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX),
    )
}

pub fn write_identity(page: &mut Page, broker: &Broker, endpoint: &str) {
    let id = broker.node.cluster_id();
    let identity = labels(&[
        ("rabbitmq_node", &broker.name),
        ("rabbitmq_cluster", &http::cluster_name(&broker.node.view().topology, &id)),
        ("rabbitmq_cluster_permanent_id", &id),
        ("rabbitmq_endpoint", endpoint),
    ]);
    page.single("rabbitmq_identity_info", &identity, "The node and its cluster", 1);
    let versions =
        labels(&[("leveret_version", http::VERSION), ("rabbitmq_version", http::RABBITMQ_VERSION)]);
    page.single(
        "rabbitmq_build_info",
        &versions,
        "The release, and the RabbitMQ release whose names it uses",
        1,
    );
}

pub fn write(page: &mut Page, broker: &Broker) {
    write_traffic(page, &broker.traffic);
    let Broker { node, alarms, traffic, management, .. } = broker;
    let ((open_descriptors, max_descriptors), log) = (descriptors(), node.log().stats());
    for (name, help, value) in [
        ("rabbitmq_connections", "Open connections", traffic.connections()),
        ("rabbitmq_connections_opened_total", "Connections opened", traffic.get(Counter::ConnectionsOpened)),
        ("rabbitmq_connections_closed_total", "Connections closed", traffic.get(Counter::ConnectionsClosed)),
        ("rabbitmq_channels", "Open channels", traffic.channels()),
        ("rabbitmq_channels_opened_total", "Channels opened", traffic.get(Counter::ChannelsOpened)),
        ("rabbitmq_channels_closed_total", "Channels closed", traffic.get(Counter::ChannelsClosed)),
        ("rabbitmq_consumers", "Consumers connected to this node", traffic.consumers()),
        (
            "rabbitmq_queues_declared_total",
            "Declares of a queue by clients",
            traffic.get(Counter::QueuesDeclared),
        ),
        ("rabbitmq_queues_created_total", "Queues created", management.queues_created.load(Relaxed)),
        ("rabbitmq_queues_deleted_total", "Queues deleted", management.queues_deleted.load(Relaxed)),
        ("rabbitmq_process_resident_memory_bytes", "Memory in use", alarms.resident_bytes()),
        ("rabbitmq_resident_memory_limit_bytes", "The memory limit", alarms.memory_limit_bytes()),
        ("rabbitmq_disk_space_available_bytes", "Free space under the data folder", alarms.disk_free_bytes()),
        (
            "rabbitmq_disk_space_available_limit_bytes",
            "Publishers are blocked below this",
            alarms.disk_limit_bytes(),
        ),
        ("rabbitmq_process_open_fds", "Open file descriptors", open_descriptors),
        ("rabbitmq_process_max_fds", "The limit on file descriptors", max_descriptors),
        (
            "rabbitmq_alarms_memory_used_watermark",
            "1 while memory blocks publishers",
            alarms.memory_alarm().into(),
        ),
        (
            "rabbitmq_alarms_free_disk_space_watermark",
            "1 while the disk blocks publishers",
            alarms.disk_alarm().into(),
        ),
        ("leveret_ready", "1 while the node serves clients", http::is_in_service(broker).into()),
        ("leveret_uptime_seconds", "Time since the process started", broker.started.elapsed().as_secs()),
        ("leveret_elections_total", "Elections that this node won", node.elections()),
        (
            "leveret_dead_letters_dropped_total",
            "Dead letters with nowhere to go",
            node.dropped_dead_letters(),
        ),
        ("leveret_log_disk_bytes", "The size of the log's files", log.disk_bytes),
        ("leveret_log_live_bytes", "The part of the log that is still needed", log.live_bytes),
        ("leveret_log_written_bytes_total", "Bytes written to the log", log.written_bytes),
        ("leveret_scrub_bytes_total", "Bytes of the log that the scrub has verified", log.scrubbed_bytes),
        ("leveret_scrub_passes_total", "Searches of the whole log for damage", log.scrub_passes),
        ("leveret_log_damaged_files_total", "Files in which damage was found", log.damaged_files),
        (
            "leveret_log_damaged_segments",
            "Damaged segments that are still in use",
            log.damaged_segments as u64,
        ),
    ] {
        page.single(name, "", help, value);
    }
    let members = node.members();
    page.header("leveret_cluster_members", Kind::Gauge, "The cluster's nodes, as this one sees them");
    for (state, reachable) in [("reachable", true), ("unreachable", false)] {
        let count = members.iter().filter(|member| member.reachable == reachable).count();
        page.sample("leveret_cluster_members", &labels(&[("state", state)]), count);
    }
    page.observed(
        "leveret_fsync_duration_seconds",
        "How long each sync of the log took",
        &broker.sync_seconds,
    );
    let help = "From a batch of publishes being read until it can be confirmed";
    page.observed("leveret_confirm_duration_seconds", help, &traffic.confirm_seconds);
}

fn write_traffic(page: &mut Page, traffic: &Traffic) {
    for (name, counters, help) in MESSAGES {
        let total = counters.iter().map(|counter| traffic.get(*counter)).sum();
        page.single(&format!("rabbitmq_global_messages_{name}_total"), PROTOCOL, help, total);
    }
    page.single(
        "rabbitmq_global_publishers",
        PROTOCOL,
        "Open channels that have published",
        traffic.publishers(),
    );
    page.single(
        "rabbitmq_global_consumers",
        PROTOCOL,
        "Consumers connected to this node",
        traffic.consumers(),
    );
    let sizes = traffic.sizes();
    let buckets = Traffic::SIZE_BOUNDS_BYTES.iter().enumerate();
    let buckets: Vec<_> =
        buckets.map(|(index, bound)| (*bound as f64, sizes[..=index].iter().sum())).collect();
    let (count, sum) = (sizes.iter().sum(), traffic.get(Counter::ReceivedBytes) as f64);
    page.histogram("rabbitmq_message_size_bytes", "The sizes of the bodies received", &buckets, count, sum);
}
