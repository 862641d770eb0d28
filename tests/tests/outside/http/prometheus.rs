//! The chart's rules and dashboard, in a real Prometheus.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use leveret_tests::*;
use serde_json::{Value, json};

const MONITORING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../charts/leveret/monitoring");

struct Prometheus {
    process: Child,
    api: Http,
}

impl Prometheus {
    /// Scrapes the pages that the ServiceMonitor does, under the labels that it gives.
    fn scraping(cluster: &Cluster) -> Self {
        let jobs = chart_file("scrapes.json").as_object().unwrap().clone().into_iter().map(|(page, scrape)| {
            let targets = cluster.nodes.iter().enumerate().map(|(index, node)| {
                let labels = json!({"namespace": "shop", "leveret_cluster": "main", "pod": format!("main-{index}"), "page": page});
                json!({"targets": [node.address("metrics")], "labels": labels})
            });
            let targets = Value::from_iter(targets);
            json!({"job_name": page, "metrics_path": scrape["path"], "params": scrape["params"], "static_configs": targets})
        });
        let configuration = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [format!("{MONITORING}/alerts.yaml")],
            "scrape_configs": Value::from_iter(jobs),
        });
        let [file, data] = ["prometheus.yaml", "prometheus"].map(|name| cluster.nodes[0].path(name));
        fs::write(&file, configuration.to_string()).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = Command::new("prometheus");
        command.arg("--config.file").arg(file).arg("--storage.tsdb.path").arg(data);
        command.args(["--log.level=error", &format!("--web.listen-address={address}")]);
        let prometheus = Self { process: command.spawn().expect("prometheus runs"), api: Http::new(address) };
        eventually("Prometheus to listen", || std::net::TcpStream::connect(address).ok());
        prometheus
    }

    fn series(&self, query: &str) -> usize {
        let mut url = reqwest::Url::parse("http://localhost/").unwrap();
        url.query_pairs_mut().append_pair("query", query);
        let (status, body) = self.api.get(&format!("/api/v1/query?{}", url.query().unwrap()));
        assert!(status == 200 || status == 503, "{query}: {body}");
        body["data"]["result"].as_array().map_or(0, Vec::len)
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn chart_file(name: &str) -> Value {
    serde_json::from_slice(&fs::read(format!("{MONITORING}/{name}")).unwrap()).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn promtool(arguments: &[&str], input: Stdio) {
    let output = Command::new("promtool").args(arguments).stdin(input).output().expect("promtool runs");
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{said}");
}

#[test]
#[ignore = "needs prometheus and promtool: make monitoring-test"]
fn every_alert_has_a_test_that_passes() {
    let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/monitoring/alerts.yaml");
    promtool(&["test", "rules", tests], Stdio::null());
    let [rules, tests] =
        [&format!("{MONITORING}/alerts.yaml"), tests].map(|file| fs::read_to_string(file).unwrap());
    for (_, name) in rules.lines().filter_map(|line| line.split_once("- alert: ")) {
        assert!(tests.contains(&format!("alertname: {name}\n")), "{name} has no test");
    }
}

#[test]
#[ignore = "needs prometheus and promtool: make monitoring-test"]
fn the_pages_are_well_formed_and_every_query_finds_its_series() {
    let cluster = Cluster::start(3);
    let client = cluster.nodes[0].endpoint(QueueType::Quorum).client();
    for queue in ["billing", "odd \"name\" \\ é"] {
        client.declare(queue, json!({})).unwrap();
        client.send(queue, &["a", "b"]);
    }
    for node in &cluster.nodes {
        for page in
            ["/metrics", "/metrics/per-object", "/metrics/detailed?family=queue_metrics&family=queue_traffic"]
        {
            fs::write(node.path("page"), node.probes().metrics(page).0).unwrap();
            promtool(&["check", "metrics"], File::open(node.path("page")).unwrap().into());
        }
    }

    let prometheus = Prometheus::scraping(&cluster);
    eventually_eq(|| prometheus.series("up == 1"), 6);
    assert_eq!(prometheus.series("sum(rabbitmq_queue_messages_ready) == 4"), 1);
    let dashboard = chart_file("dashboard.json");
    let targets: Vec<_> =
        items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"])).collect();
    assert!(targets.len() > 20);
    for target in targets {
        let query =
            target["expr"].as_str().unwrap().replace("$namespace", "shop").replace("$cluster", "main");
        let query = query.replace("$__rate_interval", "1m");
        eventually(&query, || (prometheus.series(&query) > 0).then_some(()));
    }

    let (_, loaded) = prometheus.api.get("/api/v1/rules");
    let rules = items(&loaded["data"]["groups"][0]["rules"]);
    assert!(
        rules.len() > 10 && rules.iter().all(|rule| rule["health"] == "ok" && rule["state"] == "inactive"),
        "{loaded}"
    );
    let queries = rules
        .iter()
        .chain(items(&dashboard["templating"]["list"]))
        .map(|item| item["query"].as_str().unwrap());
    let words = queries
        .flat_map(|query| query.split(|character: char| character != '_' && !character.is_alphanumeric()));
    let names = words.filter(|word| {
        word.starts_with("rabbitmq_") || word.starts_with("leveret_") && *word != "leveret_cluster"
    });
    for name in BTreeSet::from_iter(names) {
        assert!(prometheus.series(name) > 0, "there is no series {name}");
    }
}
