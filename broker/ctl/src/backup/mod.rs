//! The definitions and the messages of a running cluster, to an `archive` and back (`restore`).

mod archive;
mod restore;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use self::archive::{Entry, Writer};
pub use self::restore::Restore;
use crate::api::{self, Api};
use crate::{private_file, progress};

#[derive(clap::Args)]
pub struct Backup {
    /// The archive, or - for standard output. It holds messages, password hashes and shovels' URIs
    file: PathBuf,
}

#[derive(Deserialize)]
struct Queue {
    vhost: String,
    name: String,
    messages: u64,
}

#[derive(Deserialize)]
struct Page {
    count: u32,
    messages: String,
    next: Option<String>,
}

fn queues(api: &Api) -> Result<Vec<Queue>> {
    Ok(serde_json::from_value(api.get(&["leveret", "backup"])?)?)
}

impl Backup {
    pub fn run(self, api: &Api) -> Result<String> {
        let queues = queues(api)?;
        if self.file != Path::new("-") {
            return private_file::write(&self.file, |file| write(api, &queues, file));
        }
        ensure!(!io::stdout().is_terminal(), "an archive is not for a terminal: redirect it to a file");
        eprint!("{}", write(api, &queues, io::stdout().lock())?);
        Ok(String::new())
    }
}

/// `queues` were listed before the definitions are read, so each is in those unless it has been deleted.
fn write(api: &Api, queues: &[Queue], file: impl Write) -> Result<String> {
    const CANNOT: &str = "cannot write the archive";
    let mut archive = Writer::new(BufWriter::new(file)).context(CANNOT)?;
    archive.add(&Entry::Definitions(api.get(&["definitions"])?.to_string().into_bytes())).context(CANNOT)?;
    let bar = progress::counting("Saving", queues.iter().map(|queue| queue.messages).sum(), "messages");
    // A delayed message that comes due meanwhile can land in a queue that was empty.
    let has_delayed = queues.iter().any(|queue| queue.messages > 0 && queue.name.starts_with("amq.delayed."));
    for Queue { vhost, name, .. } in queues.iter().filter(|queue| queue.messages > 0 || has_delayed) {
        let (mut heading, mut cursor) = (Some(Entry::Queue(vhost.clone(), name.clone())), None::<String>);
        loop {
            let query = Vec::from_iter(cursor.as_deref().map(|at| ("cursor", at)));
            let page: Page = match api.query(&["leveret", "backup", vhost, name], &query) {
                Err(error) if api::is_not_found(&error) => break,
                page => serde_json::from_value(page.with_context(|| format!("cannot read queue {name:?}"))?)?,
            };
            if page.count > 0 {
                heading.take().iter().try_for_each(|entry| archive.add(entry)).context(CANNOT)?;
                archive
                    .add(&Entry::Messages(page.count, BASE64_STANDARD.decode(page.messages)?))
                    .context(CANNOT)?;
            }
            bar.inc(page.count.into());
            cursor = page.next;
            if cursor.is_none() {
                break;
            }
        }
    }
    archive.finish().context(CANNOT)?;
    Ok(format!("Saved the definitions. Queues: {}. Messages: {}.\n", queues.len(), bar.position()))
}
