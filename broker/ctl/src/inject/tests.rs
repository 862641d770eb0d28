use super::*;

fn options() -> Options {
    Options {
        secret: "shop-default-user".into(),
        key: "uri".into(),
        image: "leveret:0.1.0".into(),
        store_on: None,
    }
}

fn read(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[test]
fn in_any_layout_the_sidecar_comes_first_and_nothing_else_changes() {
    let pods = [
        "spec:\n  # Büro\n  containers:\n  - name: app # ours\n",
        "spec:\r\n    containers:\r\n        - name: app\r\n",
        "spec:\n  initContainers: # - first\n    # - old\n    - # a-b\n      name: setup\n  containers: [{name: app}]\n",
        "spec:\n  initContainers:\n  - {name: setup}\n  containers: [{name: app}]\n",
        "spec:\n  initContainers: []\n  containers: [{name: app}]\n",
        "spec:\n  initContainers: [{name: setup}]\n  containers: [{name: app}]\n",
        "spec:\n  initContainers: # none\n  containers: [{name: app}]\n",
        "spec: {containers: [{name: app}]}\n",
    ];
    let texts = pods.map(|pod| format!("# é\n---\nkind: Pod\n{pod}---\nkind: Service\nport: 0o17\n"));
    let json = [
        r#"{"kind": "Pod", "spec": {"containers": []}}"#,
        r#"{"kind":"Pod","spec":{"initContainers":null}}"#,
    ];
    for text in texts.iter().map(String::as_str).chain(json) {
        let (edited, mut expected) = (inject(text, &options()).unwrap(), read(text));
        let list = &mut expected[0]["spec"]["initContainers"];
        *list =
            [container(&options())].into_iter().chain(list.as_array().cloned().unwrap_or_default()).collect();
        assert_eq!(read(&edited), expected, "{edited}");
        let kept = text.replace("null", "");
        let head = kept.bytes().zip(edited.bytes()).take_while(|(old, new)| old == new).count();
        assert!(edited.ends_with(&kept[head..]), "{edited}");
        assert!(!text.starts_with('{') || serde_json::from_str::<Value>(&edited).is_ok(), "{edited}");
        assert_eq!(inject(&edited, &options()).unwrap(), edited);
    }
}

#[test]
fn each_kind_of_workload_in_a_list_gets_it() {
    let template = json!({"template": {"spec": {"containers": []}}});
    let items = json!([{"kind": "Job", "spec": template}, {"kind": "CronJob", "spec": {"jobTemplate": {"spec": template}}}]);
    let edited = inject(&json!({"kind": "List", "items": items}).to_string(), &options()).unwrap();
    assert_eq!(edited.matches("LEVERET_UPSTREAM").count(), 2);
}

#[test]
fn what_cannot_have_it_is_refused_with_the_cause() {
    let stored = Options { store_on: Some("outbox".into()), ..options() };
    for (text, options, cause) in [
        ("kind: Service", &options(), "holds no Pod"),
        ("kind: Job\nspec: {}", &options(), "no spec.template.spec"),
        ("kind: Pod\nspec: {hostNetwork: true, containers: []}", &options(), "hostNetwork"),
        ("kind: Pod\nspec: {containers: []}", &stored, "no volume \"outbox\""),
        (
            "kind: Pod\nspec: {containers: [], volumes: [{name: outbox, emptyDir: {}}]}",
            &stored,
            "outlives the pod",
        ),
        ("kind: [", &options(), "neither YAML nor JSON"),
    ] {
        let complaint = format!("{:#}", inject(text, options).unwrap_err());
        assert!(complaint.contains(cause), "{complaint}");
    }
}

#[test]
fn the_snippet_for_helm_is_the_same_container() {
    let page = include_str!("../../../../docs/sidecar.md");
    let snippet = page.split("```yaml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let rendered = snippet
        .replace("{{ .Values.leveret.image | quote }}", "leveret:0.1.0")
        .replace("{{ .Values.leveret.secret | quote }}", "shop-default-user");
    assert_eq!(read(&rendered)[0]["initContainers"][0], container(&options()));
}
