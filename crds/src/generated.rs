//! What `make crds` generates from the types: the definitions, and the field reference.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition,
};
use kube::{CustomResourceExt, ResourceExt};
use serde_json::Value;

use crate::{Autoscaler, Binding, Cluster, Exchange, Policy, Queue, Shovel, User, Vhost};

/// Fields whose insides Kubernetes documents.
const KUBERNETES_OWN: &[&str] = &[
    "affinity",
    "conditions",
    "imagePullSecrets",
    "namespaceSelector",
    "resources",
    "routes",
    "tolerations",
    "topologySpreadConstraints",
];

pub fn definitions() -> Vec<CustomResourceDefinition> {
    let kinds = [
        Cluster::crd(),
        Exchange::crd(),
        Queue::crd(),
        Binding::crd(),
        Autoscaler::crd(),
        Vhost::crd(),
        Policy::crd(),
        User::crd(),
        Shovel::crd(),
    ];
    kinds.map(complete).into()
}

/// Adds what every kind has.
fn complete(mut kind: CustomResourceDefinition) -> CustomResourceDefinition {
    // Pruning a definition would delete every resource of its kind, and the brokers with them.
    let options = "Prune=false,Delete=false,ServerSideApply=true";
    kind.annotations_mut().insert("argocd.argoproj.io/sync-options".to_owned(), options.to_owned());
    let column = |name: &str, type_: &str, path: &str| CustomResourceColumnDefinition {
        name: name.to_owned(),
        type_: type_.to_owned(),
        json_path: path.to_owned(),
        ..CustomResourceColumnDefinition::default()
    };
    let columns = kind.spec.versions[0].additional_printer_columns.get_or_insert_default();
    if kind.spec.names.kind != "Cluster" {
        columns.insert(0, column("Cluster", "string", ".spec.clusterRef.name"));
    }
    columns.extend([
        column("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#),
        column("Reason", "string", r#".status.conditions[?(@.type=="Ready")].reason"#),
        column("Age", "date", ".metadata.creationTimestamp"),
    ]);
    kind
}

/// The definitions as the chart ships them.
pub fn definitions_yaml() -> String {
    let yaml = |kind| format!("---\n{}", serde_saphyr::to_string(&kind).expect("a definition is plain data"));
    let documents: String = definitions().into_iter().map(yaml).collect();
    format!("# Generated from the types in crds/ by `make crds`.\n{documents}")
}

/// The page `docs/resources.md`.
pub fn field_reference() -> String {
    let mut page = "# Field reference\n\n\
        Generated from the types in `crds/` by `make crds`. Every kind is namespaced, in `leveret.dev/v1`.\n\
        A duration is written in `ms`, `s`, `m` and `h`, as in `1h30m`. A size is a number of bytes, or has one of\n\
        `Ki`, `Mi`, `Gi`, `Ti`, `k`, `M`, `G` and `T`.\n"
        .to_owned();
    for kind in definitions() {
        let version = serde_json::to_value(&kind.spec.versions[0]).expect("a definition is plain data");
        let (schema, names) = (&version["schema"]["openAPIV3Schema"], kind.spec.names);
        page += &format!(
            "\n## {}\n\n{} Short name: `{}`.\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n",
            names.kind,
            text(&schema["description"]),
            names.short_names.unwrap_or_default().concat(),
        );
        for part in ["spec", "status"] {
            rows(part, &schema["properties"][part], &mut page);
        }
    }
    page
}

fn rows(path: &str, object: &Value, page: &mut String) {
    for (name, field) in object["properties"].as_object().into_iter().flatten() {
        let is_required =
            object["required"].as_array().is_some_and(|all| all.contains(&name.as_str().into()));
        let default = match &field["default"] {
            Value::Null if is_required => "required".to_owned(),
            Value::Null | Value::Object(_) => String::new(),
            Value::String(plain) if !plain.is_empty() => format!("`{plain}`"),
            other => format!("`{other}`"),
        };
        let fixed = if is_immutable(name, field, object) { " It cannot change." } else { "" };
        let meaning = text(&field["description"]);
        *page += &format!("| `{path}.{name}` | {} | {default} | {meaning}{fixed} |\n", type_name(field));
        if !KUBERNETES_OWN.contains(&name.as_str()) {
            rows(&format!("{path}.{name}"), field, page);
            rows(&format!("{path}.{name}[]"), &field["items"], page);
        }
    }
}

fn is_immutable(name: &str, field: &Value, parent: &Value) -> bool {
    let rules = [field, parent].map(|schema| schema["x-kubernetes-validations"].as_array());
    let refusal = format!("{name} cannot change:");
    rules.into_iter().flatten().flatten().any(|rule| text(&rule["message"]).starts_with(&refusal))
}

fn type_name(field: &Value) -> String {
    if let Some(values) = field["enum"].as_array() {
        let values: Vec<_> =
            values.iter().filter_map(Value::as_str).map(|value| format!("`{value}`")).collect();
        return values.join(", ");
    }
    match field["type"].as_str() {
        None => "size".to_owned(),
        Some("array") => format!("list of {}", type_name(&field["items"])),
        Some(_) if text(&field["x-kubernetes-validations"][0]["message"]).starts_with("write a duration") => {
            "duration".to_owned()
        }
        Some(plain) => plain.to_owned(),
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace('\n', " ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_chart_ships_the_current_definitions() {
        let shipped = include_str!("../../charts/leveret/crds/leveret.dev.yaml");
        assert!(shipped == super::definitions_yaml(), "the chart's CRDs are out of date: run `make crds`");
    }

    #[test]
    fn the_field_reference_is_current_and_explains_every_field() {
        let page = include_str!("../../docs/resources.md");
        assert!(page == super::field_reference(), "docs/resources.md is out of date: run `make crds`");
        assert_eq!(page.lines().find(|row| row.ends_with("|  |")), None);
    }
}
