//! One cluster from its founding to the verdict.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use leveret_api::Method;

use crate::clients::Clients;
use crate::cluster::Cluster;
use crate::faults::Faults;
use crate::lane::{self, BACKLOG, Kind, LANES, Role};
use crate::network::Network;
use crate::wholeness::PATIENCE;

const PUBLISHERS_OF_A_LANE: usize = 2;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Round<'a> {
    pub network: &'a Network,
    pub broker: &'a Path,
    pub folder: PathBuf,
    pub seed: u64,
    pub rate: u32,
}

impl Round<'_> {
    pub fn run(&self, span: Duration) -> Result<String> {
        let (mut faults, began) = (Faults::new(self.seed), Instant::now());
        let lanes = self.play(PATIENCE, |cluster| {
            let start = Instant::now();
            while start.elapsed() < span {
                faults.episode(cluster)?;
            }
            Ok(())
        })?;
        let (mut confirmed, mut repeated, mut passed_on_twice) = (0, 0, 0);
        for Clients { lane, ledger, .. } in &lanes {
            let ledger = ledger.lock();
            confirmed += ledger.confirmed;
            *if lane.kind == Kind::DeadLetters { &mut passed_on_twice } else { &mut repeated } +=
                ledger.repeats;
        }
        Ok(format!(
            "{} nodes, {} faults in {} s; {confirmed} confirmed, none lost, {repeated} delivered again, \
             {passed_on_twice} dead letters repeated",
            self.size(),
            faults.count,
            began.elapsed().as_secs(),
        ))
    }

    /// Shows that a round can fail, by purging a queue behind the ledger's back.
    pub fn run_with_a_loss(&self) -> Result<String> {
        let purge = |cluster: &mut Cluster| {
            let path = ["queues", "/", BACKLOG, "contents"];
            cluster.until("a purge", |cluster| cluster.nodes[0].call(Method::DELETE, &path, None)).map(drop)
        };
        let Err(error) = self.play(Duration::from_secs(1), purge) else { bail!("a loss went unnoticed") };
        let verdict = format!("{error:#}");
        let about_backlog =
            verdict.lines().find(|line| line.starts_with(BACKLOG) && line.contains("are lost"));
        Ok(format!("a purge was noticed ({})", about_backlog.ok_or(error)?))
    }

    fn size(&self) -> usize {
        if self.seed % 2 == 1 { 5 } else { 3 }
    }

    /// A message counts as lost once none has arrived for `drain_patience`.
    fn play(
        &self,
        drain_patience: Duration,
        harm: impl FnOnce(&mut Cluster) -> Result<()>,
    ) -> Result<Vec<Clients>> {
        if self.folder.exists() {
            fs::remove_dir_all(&self.folder)?;
        }
        fs::create_dir_all(&self.folder)?;
        let lanes = Vec::from_iter(LANES.iter().map(Clients::new));
        let mut cluster = Cluster::start(self.network, self.broker, &self.folder, self.size())?;
        let definitions = lane::definitions();
        cluster.until("the queues to be declared", |cluster| {
            cluster.nodes[0].call(Method::POST, &["definitions", "/"], Some(&definitions))
        })?;
        thread::scope(|scope| {
            let outcome = self.with_traffic(scope, &mut cluster, &lanes, drain_patience, harm);
            if outcome.is_err() {
                let _ = cluster.record_views();
            }
            for clients in &lanes {
                clients.may_publish.store(false, Relaxed);
                clients.may_consume.store(false, Relaxed);
            }
            // That wakes the clients that wait for a node.
            drop(cluster);
            outcome
        })?;
        Ok(lanes)
    }

    fn with_traffic<'s>(
        &self,
        scope: &'s Scope<'s, '_>,
        cluster: &mut Cluster,
        lanes: &'s [Clients],
        drain_patience: Duration,
        harm: impl FnOnce(&mut Cluster) -> Result<()>,
    ) -> Result<()> {
        let rate = f64::from(self.rate) / (lanes.len() * PUBLISHERS_OF_A_LANE) as f64;
        let mut publishers = Vec::new();
        for clients in lanes {
            publishers.extend((0..PUBLISHERS_OF_A_LANE).map(|_| scope.spawn(move || clients.publish(rate))));
            for &(queue, role) in clients.lane.consumers {
                scope.spawn(move || clients.consume(queue, role));
            }
        }
        await_confirms(cluster, lanes)?;
        harm(cluster)?;
        cluster.await_whole()?;
        await_confirms(cluster, lanes)?;
        lanes.iter().for_each(|clients| clients.may_publish.store(false, Relaxed));
        for publisher in publishers {
            publisher.join().map_err(|_| anyhow!("a publisher was answered against the protocol"))?;
        }
        for clients in lanes {
            scope.spawn(move || clients.consume(clients.lane.last_queue, Role::Take));
        }
        drain(cluster, lanes, drain_patience)?;
        let verdict = |clients: &Clients| clients.ledger.lock().verdict().context(clients.lane.name).err();
        let failures = Vec::from_iter(lanes.iter().filter_map(verdict).map(|error| format!("{error:#}")));
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        Ok(())
    }
}

fn await_confirms(cluster: &mut Cluster, lanes: &[Clients]) -> Result<()> {
    let before = Vec::from_iter(lanes.iter().map(|clients| clients.ledger.lock().confirmed));
    cluster.until("more confirms", |_| {
        let stuck =
            lanes.iter().zip(&before).find(|(clients, before)| clients.ledger.lock().confirmed == **before);
        stuck.map_or(Ok(()), |(clients, _)| Err(anyhow!("{} has none", clients.lane.name)))
    })
}

fn drain(cluster: &mut Cluster, lanes: &[Clients], patience: Duration) -> Result<()> {
    cluster.note("draining")?;
    let (mut missing, mut since) = (usize::MAX, Instant::now());
    while missing > 0 && since.elapsed() < patience {
        thread::sleep(POLL_INTERVAL);
        cluster.heal()?;
        let now = lanes.iter().map(|clients| clients.ledger.lock().missing().count()).sum();
        if std::mem::replace(&mut missing, now) != now {
            since = Instant::now();
        }
    }
    Ok(())
}
