use crate::broker::Broker;
use crate::commands::until;
use crate::namespace::{Namespace, operator_to_itself, resource};
use crate::operator::kill_leader;
use crate::traffic::Traffic;

#[tokio::test]
async fn a_bad_image_stalls_at_one_pod_and_good_settings_reach_all_although_the_operator_is_killed() {
    let _alone = operator_to_itself().await;
    let namespace = Namespace::beside_no_other("rollout").await;
    namespace.apply(&(resource("Cluster", "shop", "replicas: 3") + &resource("Queue", "billing", ""))).await;
    namespace.all_ready().await;
    let traffic = Traffic::start(&namespace, &["billing"]).await;
    let uid = async |ordinal: u8| namespace.get(&format!("pod/shop-{ordinal}"), "{.metadata.uid}").await;
    let before = [uid(0).await, uid(1).await];

    // The first cannot be pulled, and the second has no broker in it.
    for image in ["localhost:1/leveret:none", "orders-worker:dev"] {
        namespace.put("Cluster", "shop", &format!("replicas: 3, image: '{image}'")).await;
        assert!(namespace.reaches("lvc/shop", "RolloutStuck").await.contains("pod shop-2 does not start"));
        traffic.flows().await;
    }
    namespace.put("Cluster", "shop", "replicas: 3, image: 'leveret:dev'").await;
    namespace.brokers_ready(3).await;
    assert_eq!([uid(0).await, uid(1).await], before);

    let last = uid(2).await;
    let settings =
        "replicas: 3, resources: {limits: {memory: 256Mi}}, podTemplate: {metadata: {labels: {team: red}}}";
    namespace.put("Cluster", "shop", settings).await;
    until("the rollout to begin", async || uid(2).await, |now| *now != last).await;
    kill_leader().await;
    let look = async || {
        let pods = namespace
            .get(
                "pods",
                "{range .items[*]}{.metadata.labels.team}:{.status.containerStatuses[0].ready} {end}",
            )
            .await;
        assert!(pods.matches(":true").count() >= 2, "two brokers were down at once: {pods}");
        pods
    };
    until("every pod to have the settings", look, |pods| pods.matches("red:true").count() == 3).await;
    namespace.brokers_ready(3).await;
    traffic.finish(&namespace).await;
    let nodes = Broker::connect(&namespace).await.get(&["nodes"]).await.unwrap();
    assert!(nodes[0]["mem_limit"].as_u64().unwrap() <= 256 << 20, "{nodes}");
}

#[tokio::test]
async fn tls_comes_from_a_secret_and_the_service_from_the_spec() {
    let namespace = Namespace::new("tls").await;
    namespace
        .put(
            "Cluster",
            "shop",
            "tls: {secretName: shop-tls}, service: {type: NodePort, annotations: {team: red}}",
        )
        .await;
    namespace.reaches("lvc/shop", "CertificateNotFound").await;
    let folder = format!("{}/{}", env!("CARGO_TARGET_TMPDIR"), namespace.name);
    std::fs::create_dir_all(&folder).unwrap();
    let (certificate, key) = (format!("{folder}/tls.crt"), format!("{folder}/tls.key"));
    let request =
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=shop -addext subjectAltName=IP:127.0.0.1".split(' ');
    crate::commands::run(
        "openssl",
        &request.chain(["-out", &certificate, "-keyout", &key]).collect::<Vec<_>>(),
    )
    .await;
    namespace.kubectl(&["create", "secret", "tls", "shop-tls", "--cert", &certificate, "--key", &key]).await;
    namespace.reaches("lvc/shop", "Available").await;
    assert_eq!(
        namespace.get("service/shop", "{.spec.type} {.metadata.annotations.team}").await,
        "NodePort red"
    );
    for port in [5671, 15671] {
        let (_forward, address) =
            crate::broker::forward(&namespace.name, "service/shop", port).await.unwrap();
        let handshake = ["s_client", "-connect", &address, "-CAfile", &certificate, "-verify_return_error"];
        assert!(crate::commands::run("openssl", &handshake).await.contains("Verification: OK"));
    }
}
