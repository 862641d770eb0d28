use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{
    StatefulSet, StatefulSetPersistentVolumeClaimRetentionPolicy, StatefulSetSpec,
};
use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EnvVar, EnvVarSource, HTTPGetAction, ObjectFieldSelector,
    PersistentVolumeClaim, PersistentVolumeClaimSpec, PodSecurityContext, PodSpec, PodTemplateSpec, Probe,
    ResourceRequirements, SeccompProfile, SecretVolumeSource, SecurityContext, Volume, VolumeMount,
    VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;
use leveret_crds::{Cluster, Storage};

use super::names::{AMQP, HTTP, METRICS, Names, Port, child_metadata};

const DATA_VOLUME: &str = "data";
const DATA_MOUNT: &str = "/var/lib/leveret";
const ADMIN_VOLUME: &str = "admin";
const ADMIN_MOUNT: &str = "/etc/leveret/admin";
const NON_ROOT_ID: i64 = 65532;

pub fn build(cluster: &Cluster, image: &str) -> StatefulSet {
    let names = Names::of(cluster);
    let retain = || Some("Retain".to_owned());
    let spec = StatefulSetSpec {
        replicas: Some(cluster.spec.replicas),
        service_name: Some(names.headless_service()),
        // One at a time, the first broker would wait for a majority that is never started.
        pod_management_policy: Some("Parallel".to_owned()),
        selector: LabelSelector { match_labels: Some(names.pod_labels()), match_expressions: None },
        template: PodTemplateSpec {
            metadata: Some(ObjectMeta { labels: Some(names.pod_labels()), ..ObjectMeta::default() }),
            spec: Some(pod(&names, broker(cluster, image))),
        },
        volume_claim_templates: Some(vec![claim(&cluster.spec.storage)]),
        persistent_volume_claim_retention_policy: Some(StatefulSetPersistentVolumeClaimRetentionPolicy {
            when_deleted: retain(),
            when_scaled: retain(),
        }),
        ..StatefulSetSpec::default()
    };
    StatefulSet {
        metadata: child_metadata(cluster, names.cluster.to_owned()),
        spec: Some(spec),
        status: None,
    }
}

fn pod(names: &Names, broker: Container) -> PodSpec {
    let admin =
        SecretVolumeSource { secret_name: Some(names.admin_secret()), ..SecretVolumeSource::default() };
    PodSpec {
        containers: vec![broker],
        volumes: Some(vec![Volume {
            name: ADMIN_VOLUME.to_owned(),
            secret: Some(admin),
            ..Volume::default()
        }]),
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

fn broker(cluster: &Cluster, image: &str) -> Container {
    let port = |port: Port| ContainerPort {
        name: Some(port.name.to_owned()),
        container_port: port.number,
        protocol: Some("TCP".to_owned()),
        ..ContainerPort::default()
    };
    let mount = |name: &str, path: &str| VolumeMount {
        name: name.to_owned(),
        mount_path: path.to_owned(),
        ..VolumeMount::default()
    };
    Container {
        name: "broker".to_owned(),
        image: Some(image.to_owned()),
        image_pull_policy: Some("IfNotPresent".to_owned()),
        command: Some(vec!["/usr/local/bin/leveret-broker".to_owned()]),
        env: Some(environment()),
        ports: Some([AMQP, HTTP, METRICS].map(port).into()),
        volume_mounts: Some(vec![mount(DATA_VOLUME, DATA_MOUNT), mount(ADMIN_VOLUME, ADMIN_MOUNT)]),
        resources: Some(cluster.spec.resources.clone().unwrap_or_else(default_resources)),
        readiness_probe: Some(probe("/health/ready", 2, 3)),
        liveness_probe: Some(probe("/health/live", 10, 6)),
        // With no shell in the image, this is how `kubectl describe` shows why a broker stopped.
        termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { add: None, drop: Some(vec!["ALL".to_owned()]) }),
            ..SecurityContext::default()
        }),
        ..Container::default()
    }
}

fn environment() -> Vec<EnvVar> {
    let plain =
        |name: &str, value: String| EnvVar { name: name.to_owned(), value: Some(value), value_from: None };
    let listen = |name, port: Port| plain(name, format!("0.0.0.0:{}", port.number));
    let pod_name =
        ObjectFieldSelector { api_version: Some("v1".to_owned()), field_path: "metadata.name".to_owned() };
    vec![
        EnvVar {
            name: "LEVERET_NODE_NAME".to_owned(),
            value: None,
            value_from: Some(EnvVarSource { field_ref: Some(pod_name), ..EnvVarSource::default() }),
        },
        // The root of a volume is not the broker's own: it may hold `lost+found`.
        plain("LEVERET_DATA_DIR", format!("{DATA_MOUNT}/data")),
        plain("LEVERET_ADMIN_CREDENTIALS_DIR", ADMIN_MOUNT.to_owned()),
        listen("LEVERET_AMQP_LISTEN", AMQP),
        listen("LEVERET_HTTP_LISTEN", HTTP),
        listen("LEVERET_METRICS_LISTEN", METRICS),
    ]
}

fn probe(path: &str, period_seconds: i32, failures: i32) -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.to_owned()),
            port: IntOrString::String(METRICS.name.to_owned()),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(period_seconds),
        timeout_seconds: Some(5),
        failure_threshold: Some(failures),
        ..Probe::default()
    }
}

fn default_resources() -> ResourceRequirements {
    let amount = |name: &str, amount: &str| (name.to_owned(), Quantity(amount.to_owned()));
    ResourceRequirements {
        requests: Some([amount("cpu", "100m"), amount("memory", "256Mi")].into()),
        limits: Some([amount("memory", "1Gi")].into()),
        claims: None,
    }
}

fn claim(storage: &Storage) -> PersistentVolumeClaim {
    let requests = BTreeMap::from([("storage".to_owned(), storage.size.clone().into())]);
    PersistentVolumeClaim {
        metadata: ObjectMeta { name: Some(DATA_VOLUME.to_owned()), ..ObjectMeta::default() },
        spec: Some(PersistentVolumeClaimSpec {
            access_modes: Some(vec!["ReadWriteOnce".to_owned()]),
            storage_class_name: storage.storage_class_name.clone(),
            resources: Some(VolumeResourceRequirements { requests: Some(requests), limits: None }),
            ..PersistentVolumeClaimSpec::default()
        }),
        status: None,
    }
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;

    use super::*;
    use crate::fixture::resource;

    #[test]
    fn stateful_set_of_a_default_cluster() {
        insta::assert_snapshot!(serde_saphyr::to_string(&build(&resource("shop", ""), "leveret:1")).unwrap());
    }

    #[test]
    fn scaling_leaves_the_pod_template_alone() {
        let template = |spec| build(&resource("shop", spec), "leveret:1").spec.unwrap().template;
        assert_eq!(template("replicas: 1"), template("replicas: 3"));
    }

    #[test]
    fn a_clusters_labels_reach_no_child_or_claim() {
        let plain: Cluster = resource("shop", "");
        let mut labelled = plain.clone();
        labelled.labels_mut().insert("app.kubernetes.io/instance".into(), "argo".into());
        assert_eq!(build(&labelled, "leveret:1"), build(&plain, "leveret:1"));
    }
}
