use std::time::Instant;

use crate::commands::until;
use crate::namespace::{Namespace, routed_queues};
use crate::operator::{metric, settle};
use crate::report;

const QUEUES: u64 = 1000;
const APPLIERS: usize = 16;

pub async fn measure(namespace: &Namespace) {
    let ready = async || metric(&["Queue", "Binding"].map(ready_series)).await;
    let (others, writes) = (ready().await - 2, metric(&["status_writes_total"]).await);
    let start = Instant::now();
    // One kubectl is slow enough for the operator to keep pace with it, which would leave nothing to measure.
    let manifests = routed_queues(QUEUES);
    let manifests: Vec<_> = manifests.split_inclusive("}\n---").collect();
    let apply = async |part: &[&str]| {
        namespace.attempt(&["apply", "--server-side", "--filename", "-"], &part.concat()).await.unwrap()
    };
    futures::future::join_all(manifests.chunks(manifests.len() / APPLIERS).map(apply)).await;
    let applying = start.elapsed();
    until("every resource to be ready", ready, |ready| *ready >= others + 2 * QUEUES).await;
    let took = format!("{:.1?}, after {applying:.1?} of applying", start.elapsed() - applying);
    report("1,000 Queues with their Bindings Ready", &took, "30 s");

    settle().await;
    let writes = metric(&["status_writes_total"]).await - writes;
    report("Writes of their status", &format!("{writes}, and then no pass in 20 s"), "none once settled");
    let peak = metric(&["peak_resident_memory_bytes"]).await >> 20;
    report("The operator's peak memory", &format!("{peak} MiB"), "64 MiB");
}

fn ready_series(kind: &str) -> String {
    format!("resources{{kind=\"{kind}\",state=\"Ready\"}}")
}
