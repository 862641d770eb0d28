use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{
    StatefulSet, StatefulSetPersistentVolumeClaimRetentionPolicy, StatefulSetSpec, StatefulSetUpdateStrategy,
};
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, VolumeResourceRequirements,
};
use kube::api::ObjectMeta;
use leveret_crds::{Cluster, Storage};

use super::names::{DATA_VOLUME, Names, metadata};
use super::{Inputs, pod};
use crate::verdict::Step;

pub fn stateful_set(cluster: &Cluster, inputs: &Inputs) -> Step<StatefulSet> {
    let names = Names::of(cluster);
    let retain = || Some("Retain".to_owned());
    let spec = StatefulSetSpec {
        replicas: Some(inputs.replicas),
        service_name: Some(names.headless_service()),
        // One at a time, the first broker would wait for a majority that is never started.
        pod_management_policy: Some("Parallel".to_owned()),
        // The operator restarts each pod, when the brokers can spare it.
        update_strategy: Some(StatefulSetUpdateStrategy {
            type_: Some("OnDelete".to_owned()),
            rolling_update: None,
        }),
        selector: names.label_selector(),
        template: pod::template(cluster, &inputs.image)?,
        volume_claim_templates: Some(vec![claim(&cluster.spec.storage, inputs)]),
        persistent_volume_claim_retention_policy: Some(StatefulSetPersistentVolumeClaimRetentionPolicy {
            when_deleted: retain(),
            when_scaled: retain(),
        }),
        ..StatefulSetSpec::default()
    };
    Ok(StatefulSet { metadata: metadata(cluster, names.cluster.to_owned()), spec: Some(spec), status: None })
}

fn claim(storage: &Storage, inputs: &Inputs) -> PersistentVolumeClaim {
    let size = inputs.claim_size.clone().unwrap_or_else(|| storage.size.clone().into());
    let requests = BTreeMap::from([("storage".to_owned(), size)]);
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

    fn build(cluster: &Cluster) -> StatefulSet {
        let inputs = Inputs { image: "leveret:1".into(), replicas: cluster.spec.replicas, claim_size: None };
        stateful_set(cluster, &inputs).unwrap()
    }

    #[test]
    fn stateful_set_of_a_default_cluster() {
        insta::assert_snapshot!(serde_saphyr::to_string(&build(&resource("shop", ""))).unwrap());
    }

    #[test]
    fn scaling_leaves_the_pod_template_alone() {
        let template = |spec| build(&resource("shop", spec)).spec.unwrap().template;
        assert_eq!(template("replicas: 1"), template("replicas: 3"));
    }

    #[test]
    fn a_clusters_labels_reach_no_child_or_claim() {
        let plain: Cluster = resource("shop", "");
        let mut labelled = plain.clone();
        labelled.labels_mut().insert("app.kubernetes.io/instance".into(), "argo".into());
        assert_eq!(build(&labelled), build(&plain));
    }
}
