//! `leveret-broker survive` and `rejoin`: the way back after a majority is lost for good.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use leveret_cluster::Survival;
use leveret_log::{FileDisk, Log, Recovered};

use crate::repair::ensure_node_folder;

pub fn survive(folder: &Path, is_meant: bool) -> Result<()> {
    let Survival { given_up_nodes, last_heard, whole, perhaps_behind, elsewhere } =
        edit(folder, |log, found| leveret_cluster::survive_alone(log, found, is_meant))?;
    let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(last_heard.0));
    println!("This node last heard from a majority at {time}. Later declarations and bindings are missing.");
    list("Nodes that are given up", &given_up_nodes);
    list("Whole, since they confirmed nothing without this node", &whole);
    list("May lack the last confirmed messages, and may deliver acknowledged ones again", &perhaps_behind);
    list("Not here, and unavailable until deleted, or until a node that held them rejoins", &elsewhere);
    match is_meant {
        true => {
            println!("\nDone. Start this node, then the others: empty, or after `leveret-broker rejoin`.")
        }
        false => {
            println!("\nNothing was changed. If those nodes cannot come back, run this again with --yes.")
        }
    }
    Ok(())
}

pub fn rejoin(folder: &Path) -> Result<()> {
    edit(folder, |log, found| leveret_cluster::rejoin(log, found, &mut rand::rng()))?;
    println!("Done. When it is started, this node joins as a new member.");
    Ok(())
}

fn edit<T>(
    folder: &Path,
    change: impl FnOnce(&Log, Vec<Recovered>) -> Result<T, leveret_cluster::Failure>,
) -> Result<T> {
    ensure_node_folder(folder)?;
    let (log, mut writer, found) = Log::open(Arc::new(FileDisk::open(folder)?), Default::default())?;
    let outcome = change(&log, found)?;
    writer.flush()?;
    Ok(outcome)
}

fn list(heading: &str, items: &[String]) {
    if !items.is_empty() {
        println!("\n{heading}:");
        items.iter().for_each(|item| println!("  {}", item.replace(char::is_control, "?")));
    }
}
