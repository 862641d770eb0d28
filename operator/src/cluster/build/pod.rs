use k8s_openapi::DeepMerge;
use k8s_openapi::api::core::v1::{
    Affinity, ConfigMapVolumeSource, DownwardAPIVolumeFile, DownwardAPIVolumeSource, KeyToPath,
    PodAffinityTerm, PodAntiAffinity, PodSecurityContext, PodSpec, PodTemplateSpec, SeccompProfile,
    SecretVolumeSource, TopologySpreadConstraint, Volume, WeightedPodAffinityTerm,
};
use kube::api::ObjectMeta;
use leveret_crds::Cluster;
use serde_json::{Value, json};

use super::container::{self, ADMIN_VOLUME, CLUSTER_VOLUME, PEERS_VOLUME, TLS_VOLUME, ZONE_VOLUME};
use super::names::{Names, ZONE_ANNOTATION, ZONE_LABEL, labels};
use crate::verdict::{Step, Verdict};

const NON_ROOT_ID: i64 = 65532;

pub fn template(cluster: &Cluster, image: &str) -> Step<PodTemplateSpec> {
    let labelled = PodTemplateSpec {
        metadata: Some(ObjectMeta { labels: Some(labels(cluster)), ..ObjectMeta::default() }),
        spec: None,
    };
    let mut template = PodTemplateSpec { metadata: None, spec: Some(spec(cluster, image)) };
    template.merge_from(overrides(cluster)?);
    template.merge_from(labelled);
    Ok(template)
}

fn overrides(cluster: &Cluster) -> Step<PodTemplateSpec> {
    let invalid = |problem| Verdict::stalled("Invalid", format!("spec.podTemplate{problem}"));
    let written = Value::Object(cluster.spec.pod_template.clone());
    let read: PodTemplateSpec =
        serde_json::from_value(written.clone()).map_err(|error| invalid(format!(": {error}")))?;
    match dropped(&written, &json!(read)) {
        Some(path) => Err(invalid(format!("{path} is no field of a pod template"))),
        None => Ok(read),
    }
}

/// The path of a field that reading has lost: the types skip what they do not know.
fn dropped(written: &Value, read: &Value) -> Option<String> {
    match written {
        Value::Object(fields) => {
            fields.iter().filter(|(_, value)| !value.is_null()).find_map(|(key, value)| {
                let rest = read.get(key).map_or(Some(String::new()), |read| dropped(value, read));
                rest.map(|rest| format!(".{key}{rest}"))
            })
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(at, item)| Some(format!("[{at}]{}", dropped(item, &read[at])?))),
        _ => None,
    }
}

fn spec(cluster: &Cluster, image: &str) -> PodSpec {
    let (names, given) = (Names::of(cluster), cluster.spec.clone());
    let mut affinity: Affinity = given.affinity.unwrap_or_default();
    affinity.pod_anti_affinity.get_or_insert_with(|| nodes_apart(&names));
    PodSpec {
        containers: vec![container::broker(cluster, image)],
        volumes: Some(volumes(cluster)),
        affinity: Some(affinity),
        topology_spread_constraints: Some(
            given.topology_spread_constraints.unwrap_or_else(|| zones_apart(&names)),
        ),
        node_selector: given.node_selector,
        tolerations: given.tolerations,
        priority_class_name: given.priority_class_name,
        image_pull_secrets: given.image_pull_secrets,
        automount_service_account_token: Some(false),
        // A Service named `leveret` would otherwise set LEVERET_* variables.
        enable_service_links: Some(false),
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            run_as_user: Some(NON_ROOT_ID),
            run_as_group: Some(NON_ROOT_ID),
            fs_group: Some(NON_ROOT_ID),
            fs_group_change_policy: Some("OnRootMismatch".to_owned()),
            seccomp_profile: Some(SeccompProfile {
                type_: "RuntimeDefault".to_owned(),
                localhost_profile: None,
            }),
            ..PodSecurityContext::default()
        }),
        ..PodSpec::default()
    }
}

/// Not a second spread constraint: on nodes without a zone, the scheduler would ignore both.
fn nodes_apart(names: &Names) -> PodAntiAffinity {
    let pod_affinity_term = PodAffinityTerm {
        label_selector: Some(names.label_selector()),
        topology_key: "kubernetes.io/hostname".to_owned(),
        ..PodAffinityTerm::default()
    };
    PodAntiAffinity {
        preferred_during_scheduling_ignored_during_execution: Some(vec![WeightedPodAffinityTerm {
            pod_affinity_term,
            weight: 100,
        }]),
        required_during_scheduling_ignored_during_execution: None,
    }
}

fn zones_apart(names: &Names) -> Vec<TopologySpreadConstraint> {
    vec![TopologySpreadConstraint {
        label_selector: Some(names.label_selector()),
        topology_key: ZONE_LABEL.to_owned(),
        max_skew: 1,
        when_unsatisfiable: "ScheduleAnyway".to_owned(),
        ..TopologySpreadConstraint::default()
    }]
}

fn volumes(cluster: &Cluster) -> Vec<Volume> {
    let names = Names::of(cluster);
    let named = |name: &str| Volume { name: name.to_owned(), ..Volume::default() };
    let secret = |name, secret_name| Volume {
        secret: Some(SecretVolumeSource { secret_name: Some(secret_name), ..SecretVolumeSource::default() }),
        ..named(name)
    };
    let peers = ConfigMapVolumeSource { name: names.peers(), ..ConfigMapVolumeSource::default() };
    let zone = DownwardAPIVolumeFile {
        path: ZONE_VOLUME.to_owned(),
        field_ref: Some(container::own_field(&format!("metadata.annotations['{ZONE_ANNOTATION}']"))),
        ..DownwardAPIVolumeFile::default()
    };
    let zone = DownwardAPIVolumeSource { items: Some(vec![zone]), default_mode: None };
    let mut volumes = vec![
        secret(ADMIN_VOLUME, names.admin_secret()),
        secret(CLUSTER_VOLUME, names.cluster_secret()),
        Volume { config_map: Some(peers), ..named(PEERS_VOLUME) },
        Volume { downward_api: Some(zone), ..named(ZONE_VOLUME) },
    ];
    volumes.extend(cluster.spec.tls.as_ref().map(|tls| {
        let item = |key: &&str| KeyToPath { key: (*key).to_owned(), path: (*key).to_owned(), mode: None };
        let mut volume = secret(TLS_VOLUME, tls.secret_name.clone());
        volume.secret.get_or_insert_default().items = Some(tls.keys().iter().map(item).collect());
        volume
    }));
    volumes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::resource;

    fn with(overrides: &str) -> Step<Value> {
        template(&resource("shop", &format!("podTemplate: {overrides}")), "leveret:1")
            .map(|template| json!(template))
    }

    #[test]
    fn an_override_merges_by_name_and_cannot_take_the_pods_out_of_their_cluster() {
        let merged = with(
            "{metadata: {labels: {team: red, leveret.dev/cluster: other}}, \
              spec: {containers: [{name: broker, env: [{name: RUST_LOG, value: debug}]}, {name: side}]}}",
        )
        .unwrap();
        let (labels, containers) = (&merged["metadata"]["labels"], &merged["spec"]["containers"]);
        assert_eq!([&labels["team"], &labels["leveret.dev/cluster"]], ["red", "shop"]);
        assert_eq!([&containers[0]["image"], &containers[1]["name"]], ["leveret:1", "side"]);
        let variables = containers[0]["env"].to_string();
        assert!(variables.contains("RUST_LOG") && variables.contains("LEVERET_DATA_DIR"));
    }

    #[test]
    fn a_misspelt_override_is_named() {
        let message = with("{spec: {containers: [{name: broker, envs: []}]}}").unwrap_err().message;
        assert_eq!(message, "spec.podTemplate.spec.containers[0].envs is no field of a pod template");
    }
}
