//! Numbered, persistent, confirmed messages that flow while a test breaks something.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::broker::{Broker, Publisher};
use crate::commands::until;
use crate::namespace::Namespace;

/// Leaves the processor to Kubernetes.
const PAUSE: Duration = Duration::from_millis(40);
const CONFIRM_PATIENCE: Duration = Duration::from_secs(10);

/// Publishes to each queue in turn, and connects again whenever its broker goes.
pub struct Traffic {
    queues: Vec<&'static str>,
    sent: Arc<AtomicU32>,
    confirmed: Arc<Mutex<Vec<u32>>>,
    task: JoinHandle<()>,
}

impl Traffic {
    pub async fn start(namespace: &Namespace, queues: &[&'static str]) -> Self {
        let (sent, confirmed) = (Arc::<AtomicU32>::default(), Arc::<Mutex<Vec<u32>>>::default());
        let (name, uri) = (namespace.name.clone(), namespace.secret("shop-default-user", "uri").await);
        let (next, done, targets) = (sent.clone(), confirmed.clone(), queues.to_vec());
        let task = tokio::spawn(async move {
            loop {
                if let Ok(Ok(publisher)) = timeout(CONFIRM_PATIENCE, Publisher::connect(&name, &uri)).await {
                    loop {
                        let number = next.fetch_add(1, Relaxed);
                        let (queue, body) = (targets[number as usize % targets.len()], number.to_string());
                        match timeout(CONFIRM_PATIENCE, publisher.publish("", queue, &body)).await {
                            Ok(Ok(is_confirmed)) => done.lock().extend(is_confirmed.then_some(number)),
                            _ => break,
                        }
                        sleep(PAUSE).await;
                    }
                }
                sleep(Duration::from_millis(500)).await;
            }
        });
        let traffic = Self { queues: queues.to_vec(), sent, confirmed, task };
        traffic.flows().await;
        traffic
    }

    /// Waits for more confirms.
    pub async fn flows(&self) {
        let goal = self.confirmed.lock().len() + 20;
        until("more confirms", async || self.confirmed.lock().len(), |count| *count >= goal).await;
    }

    /// Checks that each confirmed message is there, once, and that none is made up.
    pub async fn finish(self, namespace: &Namespace) {
        self.flows().await;
        self.task.abort();
        let broker = Broker::connect(namespace).await;
        let mut kept = Vec::new();
        for queue in &self.queues {
            kept.extend(broker.drain(queue).await);
        }
        kept.sort_unstable();
        assert_eq!(kept.windows(2).find(|pair| pair[0] == pair[1]), None, "a message is there twice");
        assert!(kept.iter().all(|&number| number < self.sent.load(Relaxed)), "a message was made up");
        let confirmed = self.confirmed.lock();
        let lost: Vec<_> = confirmed.iter().filter(|number| kept.binary_search(number).is_err()).collect();
        assert!(lost.is_empty(), "of {} confirmed messages, these are lost: {lost:?}", confirmed.len());
        println!("{} confirmed messages, none lost", confirmed.len());
    }
}
