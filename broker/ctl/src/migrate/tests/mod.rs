use serde_json::{Value, json};

use super::{Options, convert, parse};

const EXPORT: &str = include_str!("export.json");
const MANIFESTS: &str = include_str!("manifests.yaml");

fn migrate(files: &[&str], options: &Options) -> Result<String, String> {
    let documents: anyhow::Result<Vec<_>> = files.iter().map(|text| parse("the file", text)).collect();
    let yaml = documents.and_then(|documents| convert(documents.concat(), options)?.to_yaml());
    yaml.map_err(|error| format!("{error:#}"))
}

fn resources(files: &[&str], kind: &str) -> Vec<Value> {
    let documents = parse("the output", &migrate(files, &Options::default()).unwrap()).unwrap();
    documents.into_iter().map(|(_, resource)| resource).filter(|resource| resource["kind"] == kind).collect()
}

fn export_of(names: &[&str]) -> String {
    json!({"queues": names.iter().map(|name| json!({"vhost": "/", "name": name})).collect::<Value>()})
        .to_string()
}

#[test]
fn an_export_becomes_resources_and_notes() {
    insta::assert_snapshot!(migrate(&[EXPORT], &Options::default()).unwrap());
}

#[test]
fn manifests_become_resources_and_notes() {
    insta::assert_snapshot!(migrate(&[MANIFESTS], &Options::default()).unwrap());
}

#[test]
fn a_user_with_the_name_of_one_of_the_clusters_own_is_left_out_with_a_note() {
    let users = ["admin", "app", "default_user"].map(|name| json!({"name": name, "password": "secret"}));
    let export = json!({"users": users}).to_string();
    let names: Vec<_> =
        resources(&[&export], "User").iter().map(|user| user["metadata"]["name"].clone()).collect();
    assert_eq!(names, ["app"]);
    let output = migrate(&[&export], &Options::default()).unwrap();
    assert!(output.contains(r#"# NOTE user "admin": left out: the Cluster has its own"#), "{output}");
}

#[test]
fn every_printed_field_and_value_is_in_the_charts_definitions() {
    fn check(value: &Value, schema: &Value) {
        assert!(
            schema["enum"].as_array().is_none_or(|known| known.contains(value)),
            "{value} is not in {schema}"
        );
        let required = schema["required"].as_array().into_iter().flatten();
        required
            .for_each(|field| assert!(value.get(field.as_str().unwrap()).is_some(), "{value} lacks {field}"));
        value.as_array().into_iter().flatten().for_each(|item| check(item, &schema["items"]));
        for (key, field) in
            value.as_object().filter(|_| schema["properties"].is_object()).into_iter().flatten()
        {
            check(
                field,
                schema["properties"].get(key).unwrap_or_else(|| panic!("{key} is unknown in {value}")),
            );
        }
    }
    for (_, definition) in
        parse("the chart", include_str!("../../../../../charts/leveret/crds/leveret.dev.yaml")).unwrap()
    {
        let schema = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        let printed = resources(&[EXPORT, MANIFESTS], definition["spec"]["names"]["kind"].as_str().unwrap());
        assert!(!printed.is_empty());
        printed.iter().for_each(|resource| check(&resource["spec"], schema));
    }
}

#[test]
fn any_name_gets_a_valid_one_of_its_own_whatever_else_is_there() {
    let long = "x".repeat(255);
    let names = [
        "a",
        "A",
        "a_",
        "a.",
        "-a",
        "a..b",
        "订单",
        "账单",
        "yes",
        "007",
        "1e3",
        "1_000",
        "0x1f",
        "12:30",
        "2024-01-01",
        "~",
        " #: \t\"\u{9b}\x1b",
        &long,
    ];
    let named = |queue: &Value| {
        let name = queue["metadata"]["name"].as_str().unwrap().to_owned();
        (queue["spec"]["name"].as_str().unwrap_or(&name).to_owned(), name)
    };
    let together: Vec<_> = resources(&[&export_of(&names)], "Queue").iter().map(named).collect();
    assert_eq!(together.len(), names.len());
    for name in names {
        let (on_broker, in_kubernetes) = named(&resources(&[&export_of(&[name])], "Queue")[0]);
        assert!(on_broker == name && super::names::is_valid(&in_kubernetes), "{name:?}: {in_kubernetes}");
        assert!(together.contains(&(on_broker, in_kubernetes)));
    }
    assert!(!migrate(&[&export_of(&names)], &Options::default()).unwrap().contains(['\x1b', '\u{9b}']));
}

#[test]
fn an_object_in_both_an_export_and_a_manifest_is_printed_once_under_the_manifests_name() {
    let export =
        r#"{"queues": [{"vhost": "eu/west", "name": "Invoices_Büro"}, {"vhost": "/", "name": "invoices"}]}"#;
    let names: Vec<_> =
        resources(&[export, MANIFESTS], "Queue").iter().map(|queue| queue["metadata"].clone()).collect();
    assert_eq!(
        json!(names),
        json!([{"name": "invoices", "namespace": "billing"}, {"name": "invoices", "namespace": "messaging"}])
    );
}

#[test]
fn a_queue_that_loses_its_policy_by_becoming_quorum_is_noted() {
    let policy = json!({"vhost": "/", "name": "ha", "pattern": "", "apply-to": "classic_queues", "definition": {"ha-mode": "all", "max-length": 5}});
    let export = json!({"policies": [policy], "queues": [{"vhost": "/", "name": "a"}]}).to_string();
    let printed = migrate(&[&export], &Options::default()).unwrap();
    assert!(printed.contains(r#"as a quorum queue its policy is none, and no longer "ha""#), "{printed}");
}

#[test]
fn a_users_limits_are_carried_over_unless_it_is_a_tenants() {
    let limited = MANIFESTS
        .replace("  importCredentialsSecret:", "  limits: {channels: 9}\n  importCredentialsSecret:");
    let printed = migrate(&[&limited], &Options::default()).unwrap();
    assert!(printed.contains("its limits are not carried over") && !printed.contains("maxChannels"));
    let at_home = limited.replace("namespace: billing", "namespace: messaging");
    assert_eq!(resources(&[&at_home], "User")[0]["spec"]["limits"], json!({"maxChannels": 9}));
}

#[test]
fn an_export_of_one_vhost_needs_its_name() {
    let export = r#"{"queues": [{"name": "a"}]}"#;
    assert!(migrate(&[export], &Options::default()).unwrap_err().contains("--vhost"));
    let printed = migrate(&[export], &Options { vhost: Some("shop".into()), ..Options::default() }).unwrap();
    assert!(printed.contains("kind: Vhost") && printed.contains("vhost: shop"), "{printed}");
}

#[test]
fn each_queue_but_a_stream_can_have_its_backlog_fetched() {
    let stream = json!({"vhost": "/", "name": "log", "arguments": {"x-queue-type": "stream"}});
    let export = json!({"queues": [{"vhost": "eu", "name": "Büro"}, stream]}).to_string();
    let printed =
        migrate(&[&export], &Options { backlog_from: Some("old".into()), ..Options::default() }).unwrap();
    let mut shovels = parse("the output", &printed).unwrap();
    shovels.retain(|(_, resource)| resource["kind"] == "Shovel");
    let [(_, shovel)] = &shovels[..] else { panic!("{printed}") };
    assert_eq!(
        shovel["spec"]["source"],
        json!({"uriFrom": {"secretName": "old"}, "vhost": "eu", "queue": "Büro"})
    );
    assert_eq!(
        (&shovel["spec"]["vhost"], &shovel["spec"]["destination"]),
        (&json!("eu"), &json!({"queue": "Büro"}))
    );
    assert!(printed.contains("no Shovel fetches a stream"), "{printed}");
}

#[test]
fn of_several_clusters_one_must_be_chosen() {
    let other = "apiVersion: rabbitmq.com/v1beta1\nkind: RabbitmqCluster\nmetadata: {name: mail}";
    assert!(
        migrate(&[MANIFESTS, other], &Options::default()).unwrap_err().contains("(mail, messaging/shop)")
    );
    let printed =
        migrate(&[MANIFESTS, other], &Options { from: Some("mail".into()), ..Options::default() }).unwrap();
    assert!(printed.contains("name: mail-leveret") && !printed.contains("kind: Queue"), "{printed}");
}

#[test]
fn the_cluster_may_not_take_a_name_that_rabbitmq_uses() {
    for name in ["shop", "shop-server", "shop-nodes", "Shop"] {
        let options = Options { cluster: Some(name.into()), ..Options::default() };
        assert!(migrate(&[MANIFESTS], &options).unwrap_err().contains("--cluster"), "{name}");
    }
}

#[test]
fn bad_input_is_refused_with_its_place_and_no_secret() {
    let cases = [
        ("", "holds no definitions"),
        ("name,type\na,quorum", "neither a manifest"),
        ("{\n\"queues\": [,]}", "line 2"),
        ("password: hunter2\n  a: [", "line 2"),
        (r#"{"queues": {}}"#, "queues is not a list"),
        (r#"{"queues": [{"vhost": "/", "name": "a", "durable": "no"}]}"#, r#""a" in queues"#),
        (&MANIFESTS.replace("value: \"10\"", "value: ten"), "ScaledObject billing"),
    ];
    for (file, cause) in cases {
        let complaint = migrate(&[file], &Options::default()).unwrap_err();
        assert!(complaint.contains(cause) && !complaint.contains("hunter2"), "{complaint}");
    }
}
