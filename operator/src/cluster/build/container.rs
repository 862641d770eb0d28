use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EnvVar, EnvVarSource, HTTPGetAction, ObjectFieldSelector, Probe,
    ResourceRequirements, SecurityContext, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use leveret_crds::Cluster;

use super::names::{
    AMQP, AMQPS, CLUSTER_SECRET_KEY, DATA_VOLUME, HTTP, HTTPS, METRICS, PEER, PEERS_KEY, Port, client_ports,
};

const DATA_MOUNT: &str = "/var/lib/leveret";
pub const ADMIN_VOLUME: &str = "admin";
pub const CLUSTER_VOLUME: &str = "cluster";
pub const PEERS_VOLUME: &str = "peers";
pub const ZONE_VOLUME: &str = "zone";
pub const TLS_VOLUME: &str = "tls";

pub fn broker(cluster: &Cluster, image: &str) -> Container {
    let port = |port: Port| ContainerPort {
        name: Some(port.name.to_owned()),
        container_port: port.number,
        protocol: Some("TCP".to_owned()),
        ..ContainerPort::default()
    };
    let mount =
        |name: &str, mount_path| VolumeMount { name: name.to_owned(), mount_path, ..VolumeMount::default() };
    let has_tls = cluster.spec.tls.is_some();
    let settings = [ADMIN_VOLUME, CLUSTER_VOLUME, PEERS_VOLUME, ZONE_VOLUME]
        .into_iter()
        .chain(has_tls.then_some(TLS_VOLUME));
    let mounts = settings
        .map(|volume| mount(volume, folder(volume)))
        .chain([mount(DATA_VOLUME, DATA_MOUNT.to_owned())]);
    Container {
        name: "broker".to_owned(),
        image: Some(image.to_owned()),
        image_pull_policy: Some("IfNotPresent".to_owned()),
        command: Some(vec!["/usr/local/bin/leveret-broker".to_owned()]),
        env: Some(environment(cluster)),
        ports: Some(client_ports(cluster).into_iter().chain([METRICS, PEER]).map(port).collect()),
        volume_mounts: Some(mounts.collect()),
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

fn folder(volume: &str) -> String {
    format!("/etc/leveret/{volume}")
}

pub fn own_field(path: &str) -> ObjectFieldSelector {
    ObjectFieldSelector { api_version: Some("v1".to_owned()), field_path: path.to_owned() }
}

fn environment(cluster: &Cluster) -> Vec<EnvVar> {
    let plain =
        |name: &str, value: String| EnvVar { name: name.to_owned(), value: Some(value), value_from: None };
    let listen = |name, port: Port| plain(name, format!("0.0.0.0:{}", port.number));
    let mut variables = vec![
        EnvVar {
            name: "LEVERET_NODE_NAME".to_owned(),
            value: None,
            value_from: Some(EnvVarSource {
                field_ref: Some(own_field("metadata.name")),
                ..EnvVarSource::default()
            }),
        },
        // The root of a volume is not the broker's own: it may hold `lost+found`.
        plain("LEVERET_DATA_DIR", format!("{DATA_MOUNT}/data")),
        plain("LEVERET_ADMIN_CREDENTIALS_DIR", folder(ADMIN_VOLUME)),
        plain("LEVERET_CLUSTER_SECRET_FILE", format!("{}/{CLUSTER_SECRET_KEY}", folder(CLUSTER_VOLUME))),
        plain("LEVERET_PEERS_FILE", format!("{}/{PEERS_KEY}", folder(PEERS_VOLUME))),
        plain("LEVERET_ZONE_FILE", format!("{}/{ZONE_VOLUME}", folder(ZONE_VOLUME))),
        // A lone broker has it too, so that growing restarts nothing.
        listen("LEVERET_CLUSTER_LISTEN", PEER),
        listen("LEVERET_AMQP_LISTEN", AMQP),
        listen("LEVERET_HTTP_LISTEN", HTTP),
        listen("LEVERET_METRICS_LISTEN", METRICS),
    ];
    if let Some(tls) = &cluster.spec.tls {
        let client_certificates = match (tls.keys().contains(&"ca.crt"), tls.requires_client_certificates()) {
            (false, _) => "off",
            (true, false) => "optional",
            (true, true) => "required",
        };
        variables.extend([
            plain("LEVERET_TLS_CLIENT_CERTIFICATES", client_certificates.to_owned()),
            plain("LEVERET_TLS_DIR", folder(TLS_VOLUME)),
            listen("LEVERET_AMQPS_LISTEN", AMQPS),
            listen("LEVERET_HTTPS_LISTEN", HTTPS),
        ]);
    }
    variables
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::resource;

    #[test]
    fn brokers_take_client_certificates_only_if_the_cluster_says_so() {
        let mode = |more: &str| {
            let variables = environment(&resource("shop", &format!("tls: {{secretName: a{more}}}")));
            variables.into_iter().find(|variable| variable.name == "LEVERET_TLS_CLIENT_CERTIFICATES")?.value
        };
        assert_eq!(mode("").unwrap(), "off");
        assert_eq!(mode(", clientCertificates: Optional").unwrap(), "optional");
        assert_eq!(mode(", clientCertificates: Required").unwrap(), "required");
    }
}
