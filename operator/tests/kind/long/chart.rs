//! The operator is upgraded, confined to a namespace, and removed.

use crate::broker::Broker;
use crate::commands::{attempt, chart, run, until};
use crate::namespace::{Namespace, operator_to_itself, resource};
use crate::operator::{HOME, helm, install};

#[tokio::test]
async fn the_operator_comes_and_goes_and_disturbs_nothing() {
    let _alone = operator_to_itself().await;
    let namespace = Namespace::beside_no_other("uninstall").await;
    namespace.put("Cluster", "shop", "").await;
    namespace.apply(&["q0", "q1"].map(|name| resource("Queue", name, "")).concat()).await;
    namespace.all_ready().await;
    let broker = Broker::connect(&namespace).await;
    broker.fill("q0", 3).await;

    let versions = async || {
        namespace.get("statefulsets,services,secrets,pods", "{.items[*].metadata.resourceVersion}").await
    };
    let finalizers =
        async || namespace.get("lvq", "{.items[*].metadata.finalizers[*]}").await.split_whitespace().count();
    let before = versions().await;
    helm(&["uninstall", "leveret"]).await;
    assert_eq!(finalizers().await, 0);
    namespace.kubectl(&["delete", "lvq/q1"]).await;

    // A new operator must still reach a paused Cluster, for its topology is not paused.
    namespace.kubectl(&["annotate", "lvc/shop", "leveret.dev/paused=true"]).await;
    install(&["--set", "cluster.name=first"]).await;
    namespace.reaches("lvc/shop", "Paused").await;
    until("the finalizer to return", finalizers, |count| *count == 1).await;
    run(
        "kubectl",
        &["--namespace", HOME, "wait", "lvc/first", "--for", "condition=Ready", "--timeout", "120s"],
    )
    .await;

    let names = ["get", "crd/queues.leveret.dev", "--output", "jsonpath={.spec.names.shortNames[*]}"];
    run(
        "kubectl",
        &[
            "patch",
            "crd/queues.leveret.dev",
            "--type",
            "merge",
            "--patch",
            r#"{"spec": {"names": {"shortNames": ["old"]}}}"#,
        ],
    )
    .await;
    install(&["--set", "logLevel=warn"]).await;
    assert_eq!(run("kubectl", &names).await, "lvq");
    run("kubectl", &["--namespace", HOME, "get", "lvc/first"]).await;
    assert_eq!(versions().await, before);

    run("kubectl", &["delete", "namespace", HOME]).await;
    assert_eq!(finalizers().await, 0);
    assert_eq!(broker.drain("q0").await, [0, 1, 2]);
    namespace.delete().await;
    install(&[]).await;
}

#[tokio::test]
async fn an_operator_for_one_namespace_serves_it_and_sees_no_other() {
    let _alone = operator_to_itself().await;
    let (served, other) =
        (Namespace::beside_no_other("served").await, Namespace::beside_no_other("other").await);
    install(&["--set", &format!("watchNamespace={}", served.name)]).await;
    let operator = format!("system:serviceaccount:{HOME}:leveret-operator");
    assert!(
        attempt(
            "kubectl",
            &["auth", "can-i", "get", "secrets", "--namespace", &other.name, "--as", &operator],
            ""
        )
        .await
        .is_err()
    );
    for namespace in [&other, &served] {
        namespace.apply(&(resource("Cluster", "shop", "") + &resource("Queue", "jobs", ""))).await;
    }
    served.all_ready().await;
    assert_eq!(other.get("leveret", "{.items[*].status}").await, "");
    install(&["--set", "watchNamespace="]).await;
}

#[tokio::test]
async fn the_output_of_helm_template_runs_a_first_cluster() {
    let _alone = operator_to_itself().await;
    helm(&["uninstall", "leveret"]).await;
    let render = async |crds: &str| {
        let values = "image.tag=dev,cluster.name=shop";
        run(
            "helm",
            &["template", "leveret", &chart(), "--namespace", HOME, "--no-hooks", "--set", values, crds],
        )
        .await
    };
    let kubectl = async |verb: &str, yaml: &str| {
        let arguments = verb.split(' ').chain(["--namespace", HOME, "--filename", "-"]);
        attempt("kubectl", &arguments.collect::<Vec<_>>(), yaml).await.unwrap();
    };
    let (rendered, queue) = (render("--include-crds").await, resource("Queue", "jobs", ""));
    kubectl("apply --server-side", &rendered).await;
    kubectl("apply", &queue).await;
    kubectl("wait --for condition=Ready --timeout 170s", &queue).await;
    assert_eq!(render("--include-crds").await, rendered, "a sync would find a difference");

    kubectl("delete", &queue).await;
    kubectl("delete", &render("--skip-crds").await).await;
    run("kubectl", &["delete", "namespace", HOME]).await;
    install(&[]).await;
}
