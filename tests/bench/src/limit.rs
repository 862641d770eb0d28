//! What the machine allows a load: the rate if only its bytes and round trips cost anything.

use leveret_perf::{Answer, Load, QueueType};

use crate::draw::{Draw, Setting};
use crate::probes::Probes;

/// Deliveries a second: the least of what the cores, the disk and the publishers' windows allow.
pub fn per_second(probes: &Probes, draw: &Draw, load: &Load) -> f64 {
    let (size, copies) = (f64::from(load.size), load.copies() as f64);
    let is_replicated = load.queue_type != QueueType::Classic && draw.setting.nodes() > 1;
    let is_forwarded = !is_replicated && draw.setting == Setting::ClientsElsewhere;
    let stays = if load.dead_letter { 2.0 } else { 1.0 };
    let followers = if is_replicated { 2.0 } else { 0.0 };
    let writes = if load.persistent { stays * (1.0 + followers) } else { 0.0 };
    let peer_hops = if is_forwarded { 2.0 } else { stays * followers };
    let client = if draw.tls { probes.tls } else { probes.plain };
    let disk = match load.queue_type {
        QueueType::Stream => probes.append,
        _ => probes.overwrite[usize::from(is_replicated)],
    };

    let waits = if load.get { 1 } else { load.prefetch };
    let round_trips =
        1.0 / f64::from(load.confirm_window) + if waits == 0 { 0.0 } else { copies / f64::from(waits) };
    let per_byte =
        (1.0 + copies) * client.processor + peer_hops * probes.tls.processor + writes * disk.processor;
    let by_cores = probes.cores / (size * per_byte + round_trips * probes.round_trip.processor);

    let by_disk = 1.0 / (size * writes * disk.elapsed);

    let mut until_confirm = probes.round_trip.elapsed + size * client.elapsed;
    if is_replicated || is_forwarded {
        until_confirm += probes.round_trip.elapsed + size * probes.tls.elapsed;
    }
    if load.answer == Answer::Reply {
        until_confirm += probes.round_trip.elapsed + size * client.elapsed;
    }
    // A classic queue delivers, and so gets a reply, before it has synced.
    if load.persistent && (load.answer != Answer::Reply || load.queue_type != QueueType::Classic) {
        until_confirm += probes.small_sync.elapsed + size * disk.elapsed;
    }
    let by_windows = f64::from(load.publishers) * f64::from(load.confirm_window) / until_confirm;

    by_cores.min(by_disk).min(by_windows) * copies
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probes::Cost;

    fn limit(setting: Setting, flags: &str) -> f64 {
        let cost = |seconds| Cost { elapsed: seconds, processor: seconds };
        let probes = Probes {
            cores: 2.0,
            plain: cost(1e-10),
            tls: cost(2e-10),
            round_trip: cost(0.0),
            overwrite: [cost(1e-9); 2],
            append: cost(2e-9),
            small_sync: cost(1e-3),
        };
        let draw = Draw { setting, tls: false, ..Draw::of(0) };
        per_second(&probes, &draw, &crate::rows::load(flags).unwrap()).round()
    }

    #[test]
    fn the_tightest_of_cores_disk_and_windows_is_the_limit() {
        assert_eq!(limit(Setting::OneNode, "--size 1000000"), 10_000.0);
        assert_eq!(limit(Setting::OneNode, "--size 1000000 --persistent"), 1000.0);
        assert_eq!(limit(Setting::ThreeNodes, "--size 1000000 --persistent --queue-type stream"), 167.0);
        assert_eq!(limit(Setting::OneNode, "--size 0 --persistent --confirm-window 2"), 2000.0);
        assert_eq!(
            limit(Setting::OneNode, "--size 1000 --persistent --confirm-window 1 --answer reply"),
            1e6
        );
    }
}
