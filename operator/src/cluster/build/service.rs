use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use leveret_crds::Cluster;

use super::names::{AMQP, HTTP, METRICS, Names, Port, child_metadata};

pub fn client(cluster: &Cluster) -> Service {
    let names = Names::of(cluster);
    Service {
        metadata: child_metadata(cluster, names.cluster.to_owned()),
        spec: Some(spec(&names, &[AMQP, HTTP, METRICS])),
        status: None,
    }
}

/// Gives each broker a name of its own.
pub fn headless(cluster: &Cluster) -> Service {
    let names = Names::of(cluster);
    Service {
        metadata: child_metadata(cluster, names.headless_service()),
        spec: Some(ServiceSpec {
            cluster_ip: Some("None".to_owned()),
            // Brokers that restart together must find each other before any of them is ready.
            publish_not_ready_addresses: Some(true),
            ..spec(&names, &[HTTP])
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
        insta::assert_snapshot!(serde_saphyr::to_string(&[client(&cluster), headless(&cluster)]).unwrap());
    }
}
