//! How many pods there should be now, and the next step of a shrink. It does no I/O.
//!
//! Brokers leave one at a time, highest ordinal first: retired, then its pod, then its claim. The ordinal is
//! in the Cluster's status throughout, so a removal that has begun ends even if the spec changes back.

use leveret_api::{ClusterInfo, Member};
use leveret_crds::Cluster;

use super::children::Existing;
use crate::pod;

#[derive(Default)]
pub struct Seen<'a> {
    wanted: i32,
    /// The StatefulSet's count.
    current: Option<i32>,
    retiring: Option<i32>,
    /// A broker that was no member has handed nothing over, and its volume may hold the only copy of something.
    hands_over: bool,
    is_founded: bool,
    /// None while the brokers do not answer.
    members: Option<&'a [Member]>,
    pods: Vec<i32>,
    /// Ordinals, and whether each claim has a volume.
    claims: Vec<(i32, bool)>,
}

impl<'a> Seen<'a> {
    pub fn of(cluster: &Cluster, existing: &Existing, info: Option<&'a ClusterInfo>) -> Self {
        let status = cluster.status.as_ref();
        Self {
            wanted: cluster.spec.replicas,
            current: existing.stateful_set.as_ref().and_then(|set| set.spec.as_ref()?.replicas),
            retiring: status.and_then(|status| status.retiring),
            hands_over: status.is_some_and(|status| status.retiring_is_member == Some(true)),
            is_founded: status.is_some_and(|status| status.cluster_id.is_some()),
            members: info.map(|info| &*info.members).filter(|members| !members.is_empty()),
            pods: existing.pods.iter().map(|pod| pod.ordinal).collect(),
            claims: existing.claims.iter().map(|claim| (claim.ordinal, claim.is_bound())).collect(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub replicas: i32,
    pub step: Option<Removal>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removal {
    Begin(i32),
    Retire(i32),
    AwaitPod(i32),
    DeleteClaim(i32),
    End(i32),
}

pub fn plan(seen: &Seen) -> Plan {
    let above = |ordinals: &mut dyn Iterator<Item = i32>| ordinals.max().map_or(0, |highest| highest + 1);
    let Some(members) = seen.members else {
        // Kept volumes may all be needed for a majority.
        let kept =
            above(&mut seen.claims.iter().filter(|(_, is_bound)| *is_bound).map(|&(ordinal, _)| ordinal));
        let running = seen.current.filter(|&current| seen.is_founded && current >= kept.min(seen.wanted));
        return Plan { replicas: running.unwrap_or(seen.wanted.max(kept)), step: None };
    };
    // No member is ever left without a pod.
    let needed = above(&mut members.iter().filter_map(|member| pod::ordinal(&member.name)));
    let Some(leaving) = seen.retiring else {
        let replicas = seen.wanted.max(needed).max(seen.current.unwrap_or(0));
        return Plan { replicas, step: (replicas > seen.wanted).then_some(Removal::Begin(replicas - 1)) };
    };
    let step = if needed > leaving + 1 {
        Removal::End(leaving)
    } else if needed > leaving {
        Removal::Retire(leaving)
    } else if seen.pods.contains(&leaving) || seen.current.is_some_and(|current| current > leaving) {
        Removal::AwaitPod(leaving)
    } else if seen
        .claims
        .iter()
        .any(|&(ordinal, is_bound)| ordinal == leaving && (seen.hands_over || !is_bound))
    {
        Removal::DeleteClaim(leaving)
    } else {
        Removal::End(leaving)
    };
    Plan { replicas: needed.max(leaving), step: Some(step) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(count: i32) -> Vec<Member> {
        (0..count).map(|ordinal| Member { name: format!("shop-{ordinal}"), ..Member::default() }).collect()
    }

    /// Kubernetes and brokers that do as they are told, one thing for each pass.
    #[derive(Clone, Debug, PartialEq)]
    struct World {
        members: i32,
        set: i32,
        pods: i32,
        claims: i32,
        retiring: Option<i32>,
    }

    impl World {
        fn of(size: i32) -> Self {
            Self { members: size, set: size, pods: size, claims: size, retiring: None }
        }

        /// With `dies`, the operator writes the StatefulSet and gets no further.
        fn pass(&mut self, wanted: i32, dies: bool) {
            let plan = plan(&Seen {
                wanted,
                current: Some(self.set),
                retiring: self.retiring,
                hands_over: true,
                is_founded: true,
                members: Some(&members(self.members)),
                pods: (0..self.pods).collect(),
                claims: (0..self.claims).map(|ordinal| (ordinal, true)).collect(),
            });
            self.pods = self.set;
            self.claims = self.claims.max(self.pods);
            self.set = plan.replicas;
            match plan.step.filter(|_| !dies) {
                Some(Removal::Begin(ordinal)) => self.retiring = Some(ordinal),
                Some(Removal::Retire(ordinal)) => self.members = ordinal,
                Some(Removal::DeleteClaim(ordinal)) => self.claims = ordinal,
                Some(Removal::End(_)) => self.retiring = None,
                None if self.retiring.is_none() => self.members = self.members.max(self.pods.min(self.set)),
                None | Some(Removal::AwaitPod(_)) => {}
            }
            assert!(self.members <= self.set, "a member lost its pod: {self:?}");
            assert!(self.pods <= self.claims && self.members <= self.claims, "a claim in use went: {self:?}");
        }
    }

    #[test]
    fn any_resize_ends_well_wherever_the_operator_dies_and_whenever_the_spec_changes_again() {
        let sizes = [1, 3, 5];
        for (from, first, last) in
            sizes.into_iter().flat_map(|a| sizes.into_iter().flat_map(move |b| sizes.map(|c| (a, b, c))))
        {
            for (change_at, die_every) in (0..25).flat_map(|at| [2, 3, 100].map(|every| (at, every))) {
                let mut world = World::of(from);
                for pass in 1..120 {
                    world.pass(if pass <= change_at { first } else { last }, pass % die_every == 0);
                }
                assert_eq!(world, World::of(last), "{from}, {first}, then {last} at pass {change_at}");
            }
        }
    }

    #[test]
    fn the_volume_of_a_broker_that_handed_nothing_over_is_kept() {
        let members = members(2);
        let step = |hands_over, is_bound| {
            let (members, claims) = (Some(&members[..]), vec![(2, is_bound)]);
            plan(&Seen { wanted: 1, retiring: Some(2), hands_over, members, claims, ..Seen::default() }).step
        };
        assert_eq!(step(false, true), Some(Removal::End(2)));
        assert_eq!([step(true, true), step(false, false)], [Some(Removal::DeleteClaim(2)); 2]);
    }

    #[test]
    fn brokers_that_do_not_answer_are_neither_added_nor_removed() {
        for wanted in [1, 5] {
            let seen = Seen { wanted, current: Some(3), is_founded: true, ..Seen::default() };
            assert_eq!(plan(&seen), Plan { replicas: 3, step: None });
        }
    }

    #[test]
    fn a_cluster_made_again_starts_a_broker_for_each_kept_volume() {
        let seen = Seen { wanted: 1, claims: vec![(0, true), (2, true), (4, false)], ..Seen::default() };
        assert_eq!(plan(&seen).replicas, 3);
    }
}
