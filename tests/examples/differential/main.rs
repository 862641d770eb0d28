//! Sends the same seeded sequences to Leveret and to RabbitMQ, and compares all that comes back.
//!
//! `scripts/differential` says how to run it.

mod peer;
mod steps;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, thread};

use leveret_tests::{Broker, unique};

use self::peer::Peer;
use self::steps::Steps;

const STEPS_PER_SEED: usize = 150;
/// Deliveries and dead letters take their time, so only a difference that lasts is one.
const SETTLING_TIME: Duration = Duration::from_secs(2);

fn main() -> ExitCode {
    let Some((rabbitmq, first, count)) = arguments() else {
        eprintln!("usage: differential RABBITMQ_IP:PORT FIRST_SEED SEEDS");
        return ExitCode::FAILURE;
    };
    let leveret = Broker::start();
    let (mut failed, mut compared, mut wordings) = (0, 0, BTreeSet::new());
    for seed in first..first + count {
        if let Err(story) = compare(seed, [rabbitmq, leveret.address("amqp")], &mut compared, &mut wordings) {
            println!("=== seed {seed}\n{story}");
            failed += 1;
        }
        eprintln!("seed {seed} is done; {failed} differ, in {compared} steps");
    }
    wordings
        .iter()
        .for_each(|(theirs, ours)| println!("=== other words\nRabbitMQ: {theirs}\nLeveret:  {ours}"));
    println!("{failed} of {count} seeds differ, in {compared} steps; {} texts differ", wordings.len());
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn arguments() -> Option<(SocketAddr, u64, u64)> {
    let [address, first, count] = <[String; 3]>::try_from(env::args().skip(1).collect::<Vec<_>>()).ok()?;
    Some((address.parse().ok()?, first.parse().ok()?, count.parse().ok()?))
}

/// Gives the story up to the first difference, if there is one.
fn compare(
    seed: u64,
    addresses: [SocketAddr; 2],
    compared: &mut usize,
    wordings: &mut BTreeSet<(String, String)>,
) -> Result<(), String> {
    let prefix = unique("d") + ".";
    let mut steps = Steps::new(seed, &prefix);
    let mut peers = addresses.map(|address| Peer::connect(address, &prefix));
    let mut story = String::new();
    let mut result = Ok(());
    for _ in 0..STEPS_PER_SEED {
        let step = steps.next(&peers[0]);
        story += &format!("{}: {}\n", step.channel, step.description.replace(&prefix, ""));
        peers.iter_mut().for_each(|peer| peer.perform(&step));
        *compared += 1;
        let agree = settle(&mut peers);
        let [theirs, ours] = peers.each_mut().map(|peer| std::mem::take(&mut peer.heard));
        if !agree {
            let [their_depths, our_depths] = peers.each_ref().map(|peer| &peer.depths);
            result = Err(format!(
                "{story}RabbitMQ: {theirs:#?} {their_depths:?}\nLeveret: {ours:#?} {our_depths:?}"
            ));
            break;
        }
        theirs.iter().for_each(|(_, lines)| story += &format!("    {}\n", lines.join("\n    ")));
        let [their_texts, our_texts] = peers.each_mut().map(|peer| std::mem::take(&mut peer.texts));
        wordings.extend(their_texts.into_iter().zip(our_texts).filter(|(theirs, ours)| theirs != ours));
    }
    peers.into_iter().for_each(Peer::clean_up);
    result
}

/// Looks until both agree, and nothing has moved since the look before.
fn settle(peers: &mut [Peer; 2]) -> bool {
    let (deadline, mut before) = (Instant::now() + SETTLING_TIME, None);
    while Instant::now() < deadline {
        peers.iter_mut().for_each(Peer::look);
        let [theirs, ours] = peers.each_ref().map(|peer| (peer.heard.clone(), peer.depths.clone()));
        if theirs != ours {
            thread::sleep(Duration::from_millis(1));
        } else if before.replace(theirs) == Some(ours) {
            return true;
        }
    }
    false
}
