//! A lone node says what damage has cost, and `repair` keeps the rest.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use leveret_tests::*;
use serde_json::json;

use super::harm::*;
use super::holdings::{bodies, contents, declare, fill};

const QUEUES: [&str; 3] = ["classic", "quorum", "stream"];

/// Stopped, with old messages in one segment and new ones in the next.
fn broker() -> Broker {
    let mut broker = Broker::start();
    QUEUES.iter().for_each(|queue| declare(&broker, queue));
    fill(&broker, &QUEUES, "old");
    broker.terminate();
    broker.resume();
    fill(&broker, &QUEUES, "new");
    broker.kill();
    broker
}

fn files(broker: &Broker) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = fs::read_dir(&broker.data_dir).unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|file| !file.ends_with("reserve"))
        .map(|file| (file.clone(), fs::read(file).unwrap()))
        .collect()
}

/// Runs `check`, which must change nothing, and returns its exit code and its report.
fn check(broker: &Broker) -> (i32, String) {
    let before = files(broker);
    let output = broker.command().arg("check").output().unwrap();
    assert!(files(broker) == before, "the check changed the folder");
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn repair_mends_flipped_bits_in_bodies_records_and_head_and_loses_nothing() {
    let mut broker = broker();
    let spots = ["old stream 1", "old quorum 0", "new classic 2"].map(|text| locate(&broker, text));
    // What follows a body is its record.
    let (file, offset) = locate(&broker, "new quorum 0");
    let others = [(file, offset + 40), (broker.data_dir.join("head"), 9)];
    spots.iter().chain(&others).for_each(|spot| Harm::FlippedBit.inflict(spot));
    let (code, report) = check(&broker);
    assert_eq!((code, report.matches("flipped bit").count()), (3, 4), "{report}");
    assert_mentions(
        &refusal_to_start(&mut broker),
        &[name_of(&spots[2]), "leveret-broker repair", "loses nothing"],
    );
    repair(&broker);
    assert_mentions(&repair(&broker), &["No damage"]);
    broker.resume();
    QUEUES.iter().for_each(|queue| assert_eq!(contents(&broker, queue), bodies(queue, &["old", "new"])));
}

#[test]
fn the_scrub_stops_a_node_whose_only_copy_is_garbled_and_repair_drops_just_that_message() {
    for queue in QUEUES {
        let mut broker = broker();
        broker.set("--scrub-interval", "50ms");
        broker.resume();
        eventually("a scrub", || {
            (broker.metrics().sum("leveret_scrub_passes_total") > Some(0.0)).then_some(())
        });
        assert_eq!(broker.metrics().sum("leveret_log_damaged_files_total"), Some(0.0));
        let lost = format!("old {queue} 1");
        let spot = locate(&broker, &lost);
        overwrite(&spot.0, spot.1, b"garbled");
        assert!(!broker.await_exit().success());
        let told = [name_of(&spot), &format!("queue '{queue}'"), "leveret-broker repair"];
        assert_mentions(&broker.log(), &told);
        assert_mentions(&refusal_to_start(&mut broker), &told);
        let (code, report) = check(&broker);
        assert_eq!((code, report.matches("no peer has it").count()), (4, 1), "{report}");
        assert_mentions(&repair(&broker), &["kept 5, lost 1"]);
        broker.resume();
        for queue in QUEUES {
            let mut expected = bodies(queue, &["old", "new"]);
            expected.retain(|body| *body != lost);
            assert_eq!(contents(&broker, queue), expected);
        }
        // A reader that had come to the new messages skips none of them.
        let client = broker.client();
        client.prefetch(10);
        let mut reader =
            client.consume_with("stream", Default::default(), json!({"x-stream-offset": 3})).unwrap();
        let mut read = std::iter::repeat_with(|| reader.receive().body().to_owned());
        assert_eq!(read.find(|body| body.starts_with("new")).unwrap(), "new stream 0");
    }
}

#[test]
fn a_shortened_or_missing_segment_costs_only_what_it_held() {
    for (round, harm) in
        ["old", "new"].into_iter().flat_map(|round| [(round, Harm::Truncated), (round, Harm::Missing)])
    {
        let mut broker = broker();
        let spot = locate(&broker, &format!("{round} quorum 1"));
        harm.inflict(&spot);
        assert_mentions(
            &refusal_to_start(&mut broker),
            &[name_of(&spot), "no peer has it", "leveret-broker repair"],
        );
        assert_eq!(check(&broker).0, 4);
        let report = repair(&broker);
        broker.resume();
        let names = broker.api().get("/api/queues").1;
        let names = names.as_array().unwrap().iter().map(|queue| queue["name"].as_str().unwrap());
        let mut found: Vec<_> = names.flat_map(|name| contents(&broker, name)).collect();
        let mut expected: Vec<_> = QUEUES.iter().flat_map(|queue| bodies(queue, &["old", "new"])).collect();
        let is_before_cut =
            |body: &str| harm == Harm::Truncated && (body.contains("classic") || body.ends_with("quorum 0"));
        expected.retain(|body| !body.starts_with(round) || is_before_cut(body));
        expected.sort();
        found.sort();
        assert_eq!(found, expected, "{harm:?} {round}:\n{report}");
    }
}

#[test]
fn after_a_gap_no_acknowledgement_hits_another_message_and_a_forgotten_queue_gets_a_name() {
    let mut broker = Broker::start();
    declare(&broker, "classic");
    declare(&broker, "quorum");
    let client = broker.client();
    for queue in ["classic", "quorum"] {
        client.send(queue, &["first"]);
    }
    client.send("classic", &["start of the gap"]);
    client.send("quorum", &["in the gap"]);
    declare(&broker, "classic-gone");
    client.delete_queue("classic-gone");
    declare(&broker, "quorum-forgotten");
    client.send("classic", &["end of the gap"]);
    for queue in ["classic", "quorum", "quorum-forgotten"] {
        client.send(queue, &["second", "third"]);
    }
    for queue in ["classic", "quorum"] {
        (0..2).for_each(|_| client.get(queue).ack());
        client.send(queue, &["last"]);
    }
    broker.kill();
    let ((file, start), (_, end)) = (locate(&broker, "start of the gap"), locate(&broker, "end of the gap"));
    overwrite(&file, start, &vec![0; (end - start) as usize]);
    let report = repair(&broker);
    assert_mentions(&report, &["may be lost too", "Changes to vhosts", "is now 'recovered-4'"]);
    broker.resume();
    for queue in ["classic", "quorum"] {
        assert_eq!(contents(&broker, queue), ["first", "second", "third", "last"], "{report}");
    }
    assert_eq!(contents(&broker, "recovered-4"), ["second", "third"]);
    declare(&broker, "quorum-new");
    assert_eq!(contents(&broker, "quorum-new"), [""; 0]);
}

#[test]
fn whichever_sector_of_a_backlog_is_zeroed_the_report_counts_what_is_kept() {
    const MESSAGES: usize = 300;
    const SECTORS: usize = 8;
    let mut broker = Broker::start();
    let body = |queue, number| format!("{queue} {number:03}");
    let client = broker.client();
    for queue in QUEUES {
        declare(&broker, queue);
        (0..MESSAGES).for_each(|number| client.publish("", queue, &body(queue, number)));
    }
    broker.terminate();
    // With a second stop, the snapshots are in one segment, and bodies and index pages in the other.
    broker.resume();
    broker.terminate();
    let (sound, (file, _)) = (files(&broker), locate(&broker, "classic 000"));
    let written = sound[&file].iter().rposition(|byte| *byte != 0).unwrap();
    // Index pages come last, so every other try is near the end.
    for offset in (0..SECTORS).map(|n| if n % 2 == 0 { written * n / SECTORS } else { written - 1500 * n }) {
        broker.wipe();
        fs::create_dir(&broker.data_dir).unwrap();
        sound.iter().for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
        overwrite(&file, offset as u64, &[0; 512]);
        let report = repair(&broker);
        broker.resume();
        for queue in QUEUES.into_iter().filter(|queue| broker.client().has_queue(queue)) {
            let found = contents(&broker, queue);
            let mut all = (0..MESSAGES).map(|number| body(queue, number));
            assert!(found.iter().all(|body| all.any(|it| it == *body)), "at {offset}: {found:?}");
            let verdict = report.lines().find(|line| line.contains(&format!("'{queue}'")));
            let is_told = verdict
                .map_or(found.len() == MESSAGES, |line| line.contains(&format!("kept {},", found.len())));
            assert!(is_told, "at {offset}, {queue} has {}:\n{report}", found.len());
        }
        assert!(
            report.contains("is now 'recovered-") || QUEUES.iter().all(|it| broker.client().has_queue(it))
        );
        broker.kill();
    }
}

#[test]
fn a_folder_that_is_no_node_s_is_left_alone() {
    let broker = Broker::stopped();
    for refusal in ["is no folder", "holds no node's data"] {
        for task in ["check", "repair"] {
            let (is_done, said) = broker.offline(&[task]);
            assert!(!is_done && said.contains(refusal), "{said}");
        }
        fs::create_dir_all(&broker.data_dir).unwrap();
    }
    assert_eq!(files(&broker).len(), 0);
}
