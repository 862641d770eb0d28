//! Where a node learns who its peers are and who it is itself. `gate` secures the links to them.

mod gate;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use leveret_cluster::{Node, Peers, Profile};
use tokio::time::{Instant, sleep};

pub use gate::Gate;

use crate::options::ClusterOptions;

const REREAD_INTERVAL: Duration = Duration::from_millis(500);
const ZONE_PATIENCE: Duration = Duration::from_secs(10);

pub fn address(text: &str) -> Result<String> {
    match text.trim().rsplit_once(':') {
        Some((host, port))
            if !host.is_empty() && !host.contains(char::is_whitespace) && port.parse::<u16>().is_ok() =>
        {
            Ok(text.trim().to_owned())
        }
        _ => bail!("{text:?} is no peer address: write HOST:PORT"),
    }
}

pub fn listed(options: &ClusterOptions) -> Result<Peers> {
    options
        .peers_file
        .as_deref()
        .map_or_else(|| Ok(Peers { addresses: options.peers.clone(), cluster: None }), read)
}

fn read(file: &Path) -> Result<Peers> {
    let peers = std::fs::read_to_string(file).map_err(anyhow::Error::from).and_then(|text| parse(&text));
    peers.with_context(|| format!("cannot read the peers from {}", file.display()))
}

fn parse(text: &str) -> Result<Peers> {
    let mut peers = Peers::default();
    let lines =
        text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split('#').next()).map(str::trim);
    for line in lines.filter(|line| !line.is_empty()) {
        match line.strip_prefix("cluster ") {
            Some(id) => {
                peers.cluster = Some(id.trim().parse().with_context(|| format!("{id:?} is no cluster id"))?)
            }
            None => peers.addresses.push(address(line)?),
        }
    }
    // A file that is being rewritten must not read as a cluster of one.
    if peers.addresses.is_empty() {
        bail!("it lists no peer; it must list this node at least");
    }
    Ok(peers)
}

pub async fn follow(node: Node, file: PathBuf, peers: Peers) {
    let mut last = Ok(peers);
    loop {
        sleep(REREAD_INTERVAL).await;
        let now = read(&file).map_err(|error| format!("{error:#}"));
        if std::mem::replace(&mut last, now) != last {
            match &last {
                Ok(peers) => node.set_peers(peers.clone()),
                Err(reason) => tracing::warn!("{reason}; the last list stays in force"),
            }
        }
    }
}

pub async fn profile(options: &ClusterOptions) -> Profile {
    let host = || sysinfo::System::host_name().unwrap_or_else(|_| "leveret".to_owned());
    // Nodes on one host need different names.
    let name = options.node_name.clone().unwrap_or_else(|| match options.cluster_listen {
        Some(address) => format!("{}-{}", host(), address.port()),
        None => host(),
    });
    let zone = match &options.zone_file {
        Some(file) => await_zone(file).await,
        None => options.zone.clone(),
    };
    let address = options.cluster_listen.map(|address| address.to_string()).unwrap_or_default();
    Profile { name, zone: zone.filter(|zone| !["", "-"].contains(&zone.as_str())), address }
}

async fn await_zone(file: &Path) -> Option<String> {
    let deadline = Instant::now() + ZONE_PATIENCE;
    while Instant::now() < deadline {
        match std::fs::read_to_string(file).unwrap_or_default().trim() {
            "" => sleep(Duration::from_millis(100)).await,
            zone => return Some(zone.to_owned()),
        }
    }
    tracing::warn!("{} is still missing or empty: this node starts with no zone", file.display());
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peers_file_reads_the_same_however_it_was_saved() {
        let clean = parse("a:1\nb:2\ncluster 00000000000000ff\n").unwrap();
        assert_eq!(
            (clean.addresses.len(), clean.cluster.unwrap().to_string()),
            (2, "00000000000000ff".to_owned())
        );
        assert_eq!(parse("\u{feff}# nodes\r\n a:1 \r\n\r\nb:2 # last\r\ncluster  ff").unwrap(), clean);
    }

    #[test]
    fn a_bad_peers_file_is_refused_with_the_cause() {
        for (text, cause) in
            [("", "no peer"), ("a", "HOST:PORT"), ("a:1 b:2", "HOST:PORT"), ("a:1\ncluster x", "cluster id")]
        {
            assert!(parse(text).unwrap_err().to_string().contains(cause), "{text:?}");
        }
    }
}
