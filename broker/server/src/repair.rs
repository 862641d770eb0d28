//! `leveret-broker check` and `repair`, and what a start does about damage.

use std::fmt::Write;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use leveret_cluster::{Dialer, Failure, Fate, NodeFate, Options, Report};
use leveret_log::{Disk, FileDisk, Manner, Salvage};
use leveret_queue::Timestamp;
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

/// Left by a node that damage has stopped, since a start reads too little to meet it again.
const SUSPECT_FILE: &str = "suspect";
/// What that file holds if the node could not do without a queue's replica. A start must not give it up either.
const NEEDED: &str = "a replica that peers cannot refill\n";
/// 1 is for a check that could not be made, and 2 for a wrong command line.
const HARMLESS_DAMAGE: u8 = 3;
const LOSSY_DAMAGE: u8 = 4;
const DIAL_PATIENCE: Duration = Duration::from_secs(3);
const DRY_RUN: Manner = Manner { writes: false, mends: true };

pub fn check(folder: &Path) -> Result<ExitCode> {
    ensure_node_folder(folder)?;
    let (_, report) = examine(folder, Arc::new(FileDisk::open_untouched(folder)?), DRY_RUN, false)?;
    print!("{}", describe(&report));
    if report.flaws.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    println!("\nNothing was changed. {}", advice(&report));
    Ok(if loses_nothing(&report) { HARMLESS_DAMAGE } else { LOSSY_DAMAGE }.into())
}

pub fn repair(folder: &Path) -> Result<()> {
    ensure_node_folder(folder)?;
    let disk = Arc::new(FileDisk::open(folder)?);
    let (salvage, report) = examine(folder, disk, Manner { writes: true, mends: true }, false)?;
    // The report comes first, so that no loss is ever final without having been told.
    print!("{}", describe(&report));
    if report.flaws.is_empty() {
        salvage.abandon()?;
    } else {
        salvage.commit()?;
        println!("\nRepaired. Start the node.");
    }
    clear_suspicion(folder)
}

/// Repairs the folder if that loses nothing which peers do not have, and otherwise fails with the report.
pub(crate) async fn repair_if_harmless(folder: &Path, disk: Arc<dyn Disk>, node: &Options) -> Result<()> {
    let lists_peers = node.peers.addresses.len() > 1;
    // Otherwise each read would hand over the thread's tasks.
    let examine = |manner| block_in_place(|| examine(folder, disk.clone(), manner, lists_peers));
    let (salvage, report) = examine(Manner { writes: true, mends: false })?;
    if !report.is_harmless() {
        salvage.abandon()?;
        let (_, report) = examine(DRY_RUN)?;
        bail!("the data folder is damaged.\n{}\n{}", describe(&report), advice(&report));
    }
    tracing::warn!("repairing the data folder.\n{}", describe(&report));
    if let Some(dialer) = node.dialer.as_deref().filter(|_| !report.queues.is_empty()) {
        await_peers(dialer, &node.peers.addresses).await;
    }
    block_in_place(|| salvage.commit())?;
    clear_suspicion(folder)
}

/// A node that waits here answers no one. So two that are damaged cannot each count on the other.
async fn await_peers(dialer: &dyn Dialer, addresses: &[String]) {
    let mut has_complained = false;
    loop {
        let dial = async |address| matches!(timeout(DIAL_PATIENCE, dialer.dial(address)).await, Ok(Ok(_)));
        let mut answers = FuturesUnordered::from_iter(addresses.iter().map(|address| dial(address.as_str())));
        // The node's own address is among them.
        let mut missing = addresses.len().saturating_sub(1);
        while missing > 0
            && let Some(has_answered) = answers.next().await
        {
            missing -= usize::from(has_answered);
        }
        if missing == 0 {
            return;
        }
        if !std::mem::replace(&mut has_complained, true) {
            tracing::warn!(
                "waiting for all peers before giving up a replica. If they are damaged too, or gone, stop this \
                 node and run `leveret-broker check`"
            );
        }
        sleep(DIAL_PATIENCE / 4).await;
    }
}

/// Has the next start examine the whole folder.
pub(crate) fn raise_suspicion(folder: &Path, failure: &Failure) {
    if let Err(error) = fs::write(folder.join(SUSPECT_FILE), if failure.is_of_queue() { NEEDED } else { "" })
    {
        tracing::warn!(%error, "cannot leave a note of the damage in the data folder");
    }
}

pub(crate) fn is_suspect(folder: &Path) -> bool {
    folder.join(SUSPECT_FILE).exists()
}

fn clear_suspicion(folder: &Path) -> Result<()> {
    let file = folder.join(SUSPECT_FILE);
    match fs::remove_file(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", file.display())),
    }
}

/// Opening a log where there is none would start one.
pub(crate) fn ensure_node_folder(folder: &Path) -> Result<()> {
    ensure!(folder.is_dir(), "{} is no folder: name the node's with --data-dir", folder.display());
    let files = FileDisk::open_untouched(folder)?
        .list()
        .with_context(|| format!("cannot list {}", folder.display()))?;
    ensure!(!files.is_empty(), "{} holds no node's data: name its folder with --data-dir", folder.display());
    Ok(())
}

fn examine(
    folder: &Path,
    disk: Arc<dyn Disk>,
    manner: Manner,
    lists_peers: bool,
) -> Result<(Salvage, Report)> {
    let (mut salvage, groups) = Salvage::open(disk, &Default::default(), manner)?;
    match leveret_cluster::repair(&mut salvage, groups, lists_peers, &mut rand::rng()) {
        Ok(mut report) => {
            if fs::read(folder.join(SUSPECT_FILE)).is_ok_and(|note| note == NEEDED.as_bytes()) {
                let refilled = report.queues.iter_mut().filter(|(_, fate)| *fate == Fate::Refilled);
                refilled.for_each(|(_, fate)| *fate = Fate::Endangered);
            }
            Ok((salvage, report))
        }
        Err(failure) => salvage.abandon().map_err(Into::into).and(Err(failure.into())),
    }
}

fn loses_nothing(report: &Report) -> bool {
    report.is_harmless()
        && !report.may_hide_queues
        && report.queues.iter().all(|(_, it)| *it != Fate::Unplaced)
}

/// The last line, which a Cluster's condition shows without the rest.
fn advice(report: &Report) -> &'static str {
    if loses_nothing(report) {
        return "The data folder is damaged. `leveret-broker repair` mends it, and loses nothing.";
    }
    "The data folder is damaged: `leveret-broker check` lists what is at stake. Put the files back if you can. \
     Otherwise copy the folder, and run `leveret-broker repair`."
}

fn describe(report: &Report) -> String {
    if report.flaws.is_empty() {
        return "No damage was found.\n".to_owned();
    }
    let mut text = "Damage:\n".to_owned();
    let mut say =
        |line: String| writeln!(text, "{}", line.replace(char::is_control, "?")).expect("a string takes all");
    report.flaws.iter().for_each(|flaw| say(format!("  {flaw}")));
    say(if report.queues.is_empty() { "No queue loses anything." } else { "Queues that it touches:" }
        .to_owned());
    report.queues.iter().for_each(|(name, fate)| say(format!("  {name}: {}", describe_fate(*fate))));
    match &report.node {
        NodeFate::Unchanged => {}
        NodeFate::Reborn { has_majority } => {
            say("The node joins again as a new member, and peers refill the catalog and all replicated queues.".into());
            if !has_majority {
                say("Its one peer is no majority: run `leveret-broker survive` there.".into());
            }
        }
        NodeFate::CatalogCut { since, recovered } => {
            say(format!(
                "Changes to vhosts, users, queues, exchanges, bindings and policies {} may be lost.",
                after(*since)
            ));
            recovered
                .iter()
                .for_each(|name| say(format!("  A queue whose name is lost is now '{name}' in vhost '/'")));
        }
    }
    if report.may_hide_queues {
        say(
            "A queue that was declared during the lost stretch, and had no other copy, may be gone or empty."
                .into(),
        );
    }
    text
}

fn describe_fate(fate: Fate) -> String {
    match fate {
        Fate::Refilled => "peers refill it, and nothing is lost".to_owned(),
        Fate::Unplaced => {
            "peers refill it, unless it was declared with one member: then its older messages are lost"
                .to_owned()
        }
        Fate::Endangered => {
            "this replica is given up, but its peers were not all sound: see to them first".to_owned()
        }
        Fate::Stranded => {
            "one peer has all of it, but is no majority until `leveret-broker survive` is run there"
                .to_owned()
        }
        Fate::Rebuilt { kept, lost, doubt_since } => {
            let doubt = |since| {
                format!(
                    "; messages confirmed {} may be lost too, and those acknowledged or refused since may come",
                    after(since)
                )
            };
            format!("no peer has it; kept {kept}, lost {lost}{}", doubt_since.map(doubt).unwrap_or_default())
        }
    }
}

fn after(time: Timestamp) -> String {
    match time.0 {
        0 => "at any time".to_owned(),
        time => {
            format!("from {} on", humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(time)))
        }
    }
}
