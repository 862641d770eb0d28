use k8s_openapi::api::core::v1::ConfigMap;
use leveret_crds::Cluster;

use super::names::{Names, PEERS_KEY, metadata};

/// The brokers reread this file, which keeps their count out of the pod template.
pub fn peers(cluster: &Cluster, replicas: i32) -> ConfigMap {
    let names = Names::of(cluster);
    let mut lines: Vec<_> = (0..replicas).map(|ordinal| names.peer_address(ordinal)).collect();
    // A lone broker with an empty disk has no one to join, and nothing to split from.
    let id = cluster.status.as_ref().and_then(|status| status.cluster_id.as_ref()).filter(|_| replicas > 1);
    lines.extend(id.map(|id| format!("cluster {id}")));
    ConfigMap {
        metadata: metadata(cluster, names.peers()),
        data: Some([(PEERS_KEY.to_owned(), lines.join("\n") + "\n")].into()),
        ..ConfigMap::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{parse, resource};

    #[test]
    fn peers_name_no_cluster_domain_and_forbid_founding_once_there_is_an_id() {
        let mut cluster: Cluster = resource("shop", "");
        let file =
            |cluster: &Cluster, replicas| peers(cluster, replicas).data.unwrap().remove(PEERS_KEY).unwrap();
        let both = "shop-0.shop-nodes.store.svc:25672\nshop-1.shop-nodes.store.svc:25672\n";
        assert_eq!(file(&cluster, 2), both);
        cluster.status = Some(parse("clusterId: c0ffee"));
        assert_eq!(file(&cluster, 2), format!("{both}cluster c0ffee\n"));
        assert_eq!(file(&cluster, 1), "shop-0.shop-nodes.store.svc:25672\n");
    }
}
