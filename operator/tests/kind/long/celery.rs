use crate::broker::Broker;
use crate::namespace::Namespace;

#[tokio::test]
async fn the_celery_example_goes_from_zero_and_back_and_runs_each_task_once() {
    let namespace = Namespace::with_cluster("celery").await;
    namespace.apply(include_str!("../../../../examples/celery/workers.yaml")).await;
    // A task that comes back even once goes to `interrupted`.
    let once = "deadLetter: {exchange: '', routingKey: interrupted}, arguments: {x-delivery-limit: 0}";
    namespace.put("Queue", "interrupted", "").await;
    namespace.put("Queue", "celery", once).await;
    namespace.becomes("lvq/celery", "{.status.observedGeneration}", "2").await;
    namespace.all_ready().await;
    let workers = async |count| namespace.becomes("deployment/celery", "{.spec.replicas}", count).await;
    workers("0").await;

    let burst = include_str!("../../../../examples/celery/burst.yaml");
    namespace.attempt(&["create", "--filename", "-"], burst).await.unwrap();
    workers("4").await;
    namespace.becomes("jobs", "{.items[*].status.succeeded}", "1").await;
    namespace.becomes("deployment/celery", "{.spec.replicas}{.status.replicas}", "0").await;

    let broker = Broker::connect(&namespace).await;
    let queue = broker.get(&["queues", "/", "celery"]).await.unwrap();
    assert_eq!([&queue["messages"], &queue["message_stats"]["ack"]], [0, 20], "{queue}");
    assert_eq!(broker.queue("interrupted").await.unwrap().messages, 0);
}
