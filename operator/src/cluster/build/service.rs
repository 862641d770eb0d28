use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;
use leveret_crds::{Cluster, ServiceType};

use super::names::{AMQP, AMQPS, HTTP, HTTPS, METRICS, Names, PEER, Port, client_ports, metadata};

/// For clients inside Kubernetes. The operator is one, and so are those that use a Secret's `uri`.
pub fn client_service(cluster: &Cluster) -> Service {
    let (names, given) = (Names::of(cluster), &cluster.spec.service);
    let annotations = given.annotations.clone().filter(|_| given.kind == ServiceType::ClusterIP);
    Service {
        metadata: ObjectMeta { annotations, ..metadata(cluster, names.cluster.to_owned()) },
        spec: Some(ServiceSpec {
            type_: Some("ClusterIP".to_owned()),
            ..spec(&names, &client_ports(cluster))
        }),
        status: None,
    }
}

/// It faces the world, so it has no port that needs no password, and with TLS none that goes round that.
pub fn external_service(cluster: &Cluster) -> Option<Service> {
    let (names, given) = (Names::of(cluster), &cluster.spec.service);
    let ports = if cluster.spec.tls.is_some() { [AMQPS, HTTPS] } else { [AMQP, HTTP] };
    (given.kind != ServiceType::ClusterIP).then(|| Service {
        metadata: ObjectMeta {
            annotations: given.annotations.clone(),
            ..metadata(cluster, names.external_service())
        },
        spec: Some(ServiceSpec { type_: Some(format!("{:?}", given.kind)), ..spec(&names, &ports) }),
        status: None,
    })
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

    #[test]
    fn with_tls_no_plain_port_is_open_to_the_outside() {
        let exposed = |settings: &str| {
            let cluster = resource("shop", settings);
            assert_eq!(client_service(&cluster).spec.unwrap().type_.unwrap(), "ClusterIP");
            let ports = external_service(&cluster)?.spec?.ports?;
            Some(Vec::from_iter(ports.iter().map(|port| port.port)))
        };
        assert_eq!(exposed("tls: {secretName: a}"), None);
        assert_eq!(exposed("service: {type: NodePort}"), Some(vec![5672, 15672]));
        assert_eq!(exposed("service: {type: LoadBalancer}, tls: {secretName: a}"), Some(vec![5671, 15671]));
    }
}
