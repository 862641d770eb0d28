use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::apps::v1::Deployment;
use kube::runtime::{WatchStreamExt, watcher};

use crate::broker::Broker;
use crate::namespace::{Namespace, unscheduled_workers};
use crate::{report, spread};

const ROUNDS: usize = 20;
const PATIENCE: Duration = Duration::from_secs(60);

/// Each publish comes right behind the step down to zero, while the operator and Kubernetes are still busy with it.
pub async fn measure(namespace: &Namespace) {
    let spec = "targetRef: {kind: Deployment, name: workers}, queues: [{name: q0, messagesPerReplica: 1}], \
                maxReplicas: 9, scaleDownDelay: 1s";
    namespace.apply(&unscheduled_workers("Deployment", "workers")).await;
    namespace.put("Autoscaler", "workers", spec).await;
    let broker = Broker::connect(namespace).await;
    let api =
        kube::Api::<Deployment>::namespaced(kube::Client::try_default().await.unwrap(), &namespace.name);
    let mut versions = watcher(api, watcher::Config::default()).applied_objects().boxed();
    let mut reaches = async |count| {
        let seen =
            async { while versions.try_next().await.unwrap().unwrap().spec.unwrap().replicas != count {} };
        tokio::time::timeout(PATIENCE, seen).await.expect("the count did not follow");
    };
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        reaches(Some(0)).await;
        let start = Instant::now();
        broker.fill("q0", 1).await;
        reaches(Some(1)).await;
        times.push(start.elapsed());
        broker.drain("q0").await;
    }
    report("From a publish until a watch shows the new count", &spread(times), "1 s");
}
