//! Damage on one node of three loses nothing.

use std::fs;

use leveret_tests::*;

use super::harm::*;
use super::holdings::{bodies, contents, declare, fill};

const SHARED: [&str; 3] = ["quorum-a", "quorum-b", "stream"];
const VICTIM: usize = 2;

/// Each start begins a segment. So the victim has old messages in one, those of its classic queue in the
/// next, and new ones in its newest.
fn cluster(with_classic: bool) -> Cluster {
    let mut cluster = Cluster::stopped(3);
    cluster.nodes[VICTIM].set("--scrub-interval", "100ms");
    cluster.resume();
    SHARED.iter().for_each(|queue| declare(&cluster.nodes[VICTIM], queue));
    fill(&cluster.nodes[VICTIM], &SHARED, "old");
    restart(&mut cluster);
    if with_classic {
        declare(&cluster.nodes[VICTIM], "classic");
        fill(&cluster.nodes[VICTIM], &["classic"], "own");
        restart(&mut cluster);
    }
    fill(&cluster.nodes[VICTIM], &SHARED, "new");
    await_whole(&cluster);
    cluster
}

fn restart(cluster: &mut Cluster) {
    await_whole(cluster);
    cluster.nodes[VICTIM].terminate();
    cluster.nodes[VICTIM].resume();
}

/// Until the victim votes in each queue, and lacks nothing.
#[track_caller]
fn await_whole(cluster: &Cluster) {
    let may_stop =
        |name| cluster.nodes[VICTIM].api().get(&format!("/api/leveret/nodes/{name}/may-stop")).0 == 204;
    eventually("all replicas to be whole", || ["node-0", "node-1"].into_iter().all(may_stop).then_some(()));
}

/// Reads every queue from the victim's disk alone.
fn assert_victim_has_all(mut cluster: Cluster, with_classic: bool) {
    fill(&cluster.nodes[0], &SHARED, "later");
    await_whole(&cluster);
    // With another node away, no confirm comes before the victim has all.
    cluster.nodes[1].terminate();
    fill(&cluster.nodes[0], &SHARED, "last");
    cluster.nodes[0].kill();
    let victim = &mut cluster.nodes[VICTIM];
    victim.kill();
    assert_eq!(victim.offline(&["check"]), (true, "No damage was found.\n".to_owned()));
    assert!(victim.offline(&["survive", "--yes"]).0);
    victim.resume();
    for queue in SHARED {
        assert_eq!(contents(victim, queue), bodies(queue, &["old", "new", "later", "last"]));
    }
    if with_classic {
        assert_eq!(contents(victim, "classic"), bodies("classic", &["own"]));
    }
}

#[test]
fn a_start_repairs_an_older_segment_from_the_peers_and_keeps_its_classic_queue() {
    with_each_harm(|harm| {
        let mut cluster = cluster(true);
        let victim = &mut cluster.nodes[VICTIM];
        victim.kill();
        let spot = locate(victim, "old quorum-b 1");
        harm.inflict(&spot);
        victim.resume();
        eventually("the file to go", || (!spot.0.exists()).then_some(()));
        // The catalog, and with it the queue's name, may have been in that file too.
        assert_mentions(&victim.log(), &[name_of(&spot), "refill"]);
        assert_victim_has_all(cluster, true);
    });
}

#[test]
fn a_start_repairs_the_newest_segment_from_the_peers() {
    with_each_harm(|harm| {
        let mut cluster = cluster(false);
        let victim = &mut cluster.nodes[VICTIM];
        victim.kill();
        let spot = locate(victim, "new quorum-b 1");
        harm.inflict(&spot);
        victim.resume();
        assert_mentions(&victim.log(), &[name_of(&spot), "quorum-b", "peers refill it"]);
        assert_victim_has_all(cluster, false);
    });
}

#[test]
fn a_gap_that_could_hide_a_classic_queue_s_messages_waits_for_an_administrator() {
    with_each_harm(|harm| {
        let mut cluster = cluster(true);
        let victim = &mut cluster.nodes[VICTIM];
        victim.kill();
        let spot = locate(victim, "new quorum-b 1");
        harm.inflict(&spot);
        // A flipped bit is known to lie in a body.
        if harm != Harm::FlippedBit {
            let told = [
                name_of(&spot),
                "'classic' in vhost '/': no peer has it; kept 3, lost 0",
                "leveret-broker repair",
            ];
            assert_mentions(&refusal_to_start(victim), &told);
            assert_mentions(&repair(victim), &["new member"]);
        }
        victim.resume();
        assert_victim_has_all(cluster, true);
    });
}

#[test]
fn a_flipped_bit_in_the_catalog_s_records_makes_the_node_a_new_member_that_keeps_its_classic_queue() {
    let mut cluster = cluster(true);
    let victim = &mut cluster.nodes[VICTIM];
    victim.client().declare_exchange("telltale", "direct", serde_json::json!({})).unwrap();
    victim.kill();
    Harm::FlippedBit.inflict(&locate(victim, "telltale"));
    victim.resume();
    assert_mentions(&victim.log(), &["new member"]);
    assert!(victim.client().has_exchange("telltale"));
    assert_victim_has_all(cluster, true);
}

#[test]
fn a_replica_that_the_queue_cannot_spare_is_not_given_up_by_a_restart() {
    let mut cluster = cluster(false);
    cluster.nodes[1].terminate();
    fill(&cluster.nodes[VICTIM], &SHARED, "later");
    let victim = &mut cluster.nodes[VICTIM];
    Harm::FlippedBit.inflict(&locate(victim, "old quorum-b 1"));
    assert!(!victim.await_exit().success());
    assert_mentions(&refusal_to_start(victim), &["flipped bit", "leveret-broker repair"]);
    assert_mentions(&repair(victim), &["No queue loses anything"]);
    victim.resume();
    assert_eq!(contents(victim, "quorum-b"), bodies("quorum-b", &["old", "new", "later"]));
}

#[test]
fn two_nodes_that_start_damaged_give_up_nothing() {
    let mut cluster = cluster(false);
    // With one node away, the two others have all.
    cluster.nodes[0].terminate();
    fill(&cluster.nodes[VICTIM], &SHARED, "later");
    cluster.nodes[0].resume();
    await_whole(&cluster);
    cluster.nodes.iter_mut().for_each(Broker::kill);
    for node in &mut cluster.nodes[1..] {
        Harm::FlippedBit.inflict(&locate(node, "later quorum-b 1"));
        node.spawn();
    }
    for node in &mut cluster.nodes[1..] {
        eventually("it to hold back", || {
            let log = node.log();
            (log.contains("waiting for all peers") || log.contains("the data folder is damaged"))
                .then_some(())
        });
    }
    for node in &mut cluster.nodes[1..] {
        node.kill();
        assert_mentions(&repair(node), &["No queue loses anything"]);
    }
    cluster.nodes[1..].iter_mut().for_each(Broker::spawn);
    cluster.nodes[1..].iter_mut().for_each(Broker::await_ready);
    assert_eq!(contents(&cluster.nodes[VICTIM], "quorum-b"), bodies("quorum-b", &["old", "new", "later"]));
}

fn scrub_heals(text: &str) {
    with_each_harm(|harm| {
        let mut cluster = cluster(true);
        let victim = &mut cluster.nodes[VICTIM];
        let spot = locate(victim, text);
        harm.inflict(&spot);
        // No client reads, so it is the scrub that finds it.
        eventually("the scrub", || victim.log().contains(name_of(&spot)).then_some(()));
        eventually("the file to be left", || {
            // A running node cannot give up the catalog, but its next start can.
            if victim.log().contains("ERROR the catalog: ") {
                victim.await_exit();
                victim.resume();
                return Some(());
            }
            victim.log().contains("no longer in use").then_some(())
        });
        assert!(!spot.0.exists());
        assert_victim_has_all(cluster, true);
    });
}

#[test]
fn the_scrub_finds_damage_in_an_older_segment_and_the_node_heals() {
    scrub_heals("old quorum-b 1");
}

#[test]
fn the_scrub_finds_damage_in_the_newest_segment_and_the_node_heals() {
    scrub_heals("new quorum-b 1");
}

#[test]
fn head_reserve_and_lock_are_made_again_by_a_start_and_by_a_running_node() {
    with_each_harm(|harm| {
        let mut cluster = cluster(true);
        let victim = &mut cluster.nodes[VICTIM];
        let spots =
            [("head", 14), ("reserve", 1000), ("lock", 0)].map(|(name, at)| (victim.data_dir.join(name), at));
        let is_whole = || {
            spots[..2]
                .iter()
                .zip([32, 16 << 20])
                .all(|((file, _), len)| fs::metadata(file).is_ok_and(|it| it.len() == len))
        };
        victim.kill();
        spots.iter().for_each(|spot| harm.inflict(spot));
        victim.resume();
        assert!(is_whole());
        assert_mentions(&victim.log(), &["head", "No queue loses anything"]);

        spots.iter().for_each(|spot| harm.inflict(spot));
        assert_mentions(&victim.offline(&["repair"]).1, &["in use by another process"]);
        let passes = || victim.metrics().sum("leveret_scrub_passes_total").unwrap();
        let before = passes();
        eventually("the files to be whole", || (is_whole() && passes() >= before + 2.0).then_some(()));
        assert_victim_has_all(cluster, true);
    });
}
