use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;
use leveret_crds::Cluster;

use super::names::{METRICS, Names, PEER, Port, client_ports, metadata};

/// It may face the world, so it has no port that needs no password.
pub fn client_service(cluster: &Cluster) -> Service {
    let (names, given) = (Names::of(cluster), &cluster.spec.service);
    Service {
        metadata: ObjectMeta {
            annotations: given.annotations.clone(),
            ..metadata(cluster, names.cluster.to_owned())
        },
        spec: Some(ServiceSpec {
            type_: Some(format!("{:?}", given.kind)),
            ..spec(&names, &client_ports(cluster))
        }),
        status: None,
    }
}

/// Gives each broker a name of its own.
pub fn headless_service(cluster: &Cluster) -> Service {
    let names = Names::of(cluster);
    Service {
        metadata: metadata(cluster, names.headless_service()),
        spec: Some(ServiceSpec {
            cluster_ip: Some("None".to_owned()),
            // Brokers that restart together must find each other before any of them is ready.
            publish_not_ready_addresses: Some(true),
            ..spec(&names, &[METRICS, PEER])
        }),
        status: None,
    }
}

fn spec(names: &Names, ports: &[Port]) -> ServiceSpec {
    let port = |port: &Port| ServicePort {
        name: Some(port.name.to_owned()),
        port: port.number,
        protocol: Some("TCP".to_owned()),
        target_port: Some(IntOrString::String(port.name.to_owned())),
        ..ServicePort::default()
    };
    ServiceSpec {
        selector: Some(names.pod_labels()),
        ports: Some(ports.iter().map(port).collect()),
        ..ServiceSpec::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::resource;

    #[test]
    fn services_of_a_default_cluster() {
        let cluster = resource("shop", "");
        insta::assert_snapshot!(
            serde_saphyr::to_string(&[client_service(&cluster), headless_service(&cluster)]).unwrap()
        );
    }
}
