use std::time::{Duration, Instant};

use crate::broker::Broker;
use crate::namespace::Namespace;
use crate::{report, spread};

const ROUNDS: usize = 20;
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn measure(namespace: &Namespace) {
    let broker = Broker::connect(namespace).await;
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        broker.channel.queue_delete("q0".into(), Default::default()).await.unwrap();
        while !broker.publish("orders", "q0", "").await {
            assert!(start.elapsed() < PATIENCE, "the queue did not return");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        times.push(start.elapsed());
    }
    report("From deleting a queue by hand until it is back, bound, and confirms", &spread(times), "2 s");
}
