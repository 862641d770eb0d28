use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use leveret_api::RefusalKind;
use serde_json::{Value, json};

use super::archive::{self, Entry};
use crate::api::{self, Api};
use crate::{input, progress};

#[derive(clap::Args)]
pub struct Restore {
    /// The archive, or - for standard input, which is kept in TMPDIR while it is checked
    file: PathBuf,
    /// Only check the archive
    #[arg(long)]
    check: bool,
    /// Add to queues that hold messages already
    #[arg(long)]
    append: bool,
    /// Leave out the shovels, which would take messages from other brokers
    #[arg(long)]
    without_shovels: bool,
}

#[derive(Default)]
struct Contents {
    definitions: Vec<u8>,
    queues: HashSet<(String, String)>,
    messages: u64,
}

impl Restore {
    /// Nothing is changed before the whole archive has been checked.
    pub fn run(self, api: impl FnOnce() -> Result<Api>) -> Result<String> {
        let cannot = || format!("cannot read {}", input::name(&self.file));
        let mut file = open(&self.file).with_context(cannot)?;
        let contents = progress::spinning("Checking", || survey(&file)).with_context(cannot)?;
        if self.check {
            return Ok(format!("The archive is sound. Messages: {}.\n", contents.messages));
        }
        let api = api()?;
        let mut used = super::queues(&api)?.into_iter().filter(|queue| queue.messages > 0);
        if !self.append
            && let Some(queue) =
                used.find(|queue| contents.queues.contains(&(queue.vhost.clone(), queue.name.clone())))
        {
            let (name, vhost) = (queue.name, queue.vhost);
            bail!(
                "nothing was restored: queue {name:?} in vhost {vhost:?} is not empty; purge it, or give --append"
            );
        }
        let mut definitions: Value = serde_json::from_slice(&contents.definitions)?;
        let parameters =
            definitions["parameters"].as_array_mut().context("the archive has no definitions")?;
        let shovels: Vec<_> =
            parameters.extract_if(.., |parameter| parameter["component"] == "shovel").collect();
        progress::spinning("Importing", || api.post(&["definitions"], definitions))?;

        let (bar, mut queue) =
            (progress::counting("Restoring", contents.messages, "messages"), Default::default());
        // A length limit does not count unacked messages, so more may have been saved than fit.
        let mut full = Vec::new();
        file.rewind()?;
        let restored = archive::read(BufReader::new(&file), |entry| {
            match entry {
                Entry::Queue(vhost, name) => queue = (vhost, name),
                Entry::Messages(..) if full.last() == Some(&queue) => {}
                Entry::Messages(count, bytes) => {
                    match api.post_bytes(&["leveret", "backup", &queue.0, &queue.1], bytes) {
                        Err(error) if api::is_refusal(&error, RefusalKind::WouldDiscard) => {
                            full.push(queue.clone())
                        }
                        posted => posted.map(|_| bar.inc(count.into()))?,
                    }
                }
                Entry::Definitions(_) => {}
            }
            Ok(())
        });
        restored
            .with_context(|| format!("stopped after {} of {} messages", bar.position(), contents.messages))?;
        let full = Vec::from_iter(full.iter().map(|(vhost, name)| format!("{name:?} in vhost {vhost:?}")));
        ensure!(
            full.is_empty(),
            "no shovel was started, and these queues are full and lack their later messages: {}; \
             give them higher limits, purge what was restored, and restore again",
            full.join(", ")
        );
        // Last, so that what they bring comes behind what was saved.
        if !self.without_shovels && !shovels.is_empty() {
            api.post(&["definitions"], json!({"parameters": shovels}))?;
        }
        Ok(format!("Restored the definitions. Messages: {}.\n", contents.messages))
    }
}

fn open(path: &Path) -> io::Result<File> {
    if path != "-" {
        return File::open(path);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut io::stdin(), &mut copy)?;
    copy.rewind().map(|()| copy)
}

fn survey(file: &File) -> Result<Contents> {
    let mut contents = Contents::default();
    let surveyed = archive::read(BufReader::new(file), |entry| {
        match entry {
            Entry::Definitions(json) => contents.definitions = json,
            Entry::Queue(vhost, name) => drop(contents.queues.insert((vhost, name))),
            Entry::Messages(count, _) => contents.messages += u64::from(count),
        }
        Ok(())
    });
    surveyed.map(|()| contents)
}
