//! What is done to a cluster. Faults come in episodes of one or two, and each episode is healed.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use leveret_api::Method;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;
use serde_json::json;

use crate::cluster::{Cluster, PLACES};
use crate::wholeness::{members_seen_by, patiently};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill,
    KillAll,
    Stop,
    Pause,
    /// One node is cut off until it has noticed.
    Isolate,
    Split,
    OneWay,
    /// Two nodes lose each other, and both keep the rest.
    CutLink,
    Flap,
    Wipe,
    /// A node joins, or one retires if that has happened.
    Resize,
}

use Fault::*;

/// These may come at any time, since healing undoes them.
const PASSING: [Fault; 8] = [Kill, KillAll, Stop, Pause, Split, OneWay, CutLink, Flap];
const OPENING: [Fault; 4] = [Isolate, Wipe, Resize, Resize];

pub struct Faults {
    pub count: usize,
    random: StdRng,
    /// Dealt like cards, so that a short round has many kinds too.
    openings: Vec<Fault>,
    passing: Vec<Fault>,
    retiring: Option<Retirement>,
}

struct Retirement {
    place: usize,
    id: String,
    /// A retired node that is started again joins as a new one, so it cannot just be taken away.
    was_restarted: bool,
}

impl Faults {
    pub fn new(seed: u64) -> Self {
        let random = StdRng::seed_from_u64(seed);
        Self { count: 0, random, openings: Vec::new(), passing: Vec::new(), retiring: None }
    }

    pub fn episode(&mut self, cluster: &mut Cluster) -> Result<()> {
        let kind = self.random.random_range(0..6);
        let first =
            if kind < 3 { deal(&mut self.openings, &OPENING, &mut self.random) } else { self.deal_passing() };
        self.strike(first, cluster)?;
        if kind % 3 != 0 {
            // Soon, so that it meets an election or a copy in mid-course.
            self.wait(if first == Wipe { 5000 } else { 1500 });
            let second = self.deal_passing();
            self.strike(second, cluster)?;
        }
        // Both sides of the 1.5 s after which a link is given up, and of the 3 s lease.
        self.wait(6000);
        if let Some(retirement) = &mut self.retiring {
            cluster.nodes[retirement.place].check()?;
            retirement.was_restarted = !cluster.nodes[retirement.place].is_running();
        }
        cluster.note("heal")?;
        cluster.heal()?;
        self.finish_retirement(cluster)?;
        self.wait(4000);
        Ok(())
    }

    fn deal_passing(&mut self) -> Fault {
        deal(&mut self.passing, &PASSING, &mut self.random)
    }

    /// Short waits are the likelier.
    fn wait(&mut self, most_ms: u64) {
        thread::sleep(Duration::from_millis(most_ms).mul_f64(self.random.random::<f64>().powi(2)));
    }

    fn strike(&mut self, fault: Fault, cluster: &mut Cluster) -> Result<()> {
        // Every group then has all its replicas, so the loss of one leaves an intact majority.
        if OPENING.contains(&fault) {
            cluster.await_whole()?;
        }
        let mut places = cluster.members.clone();
        places.shuffle(&mut self.random);
        let count = match fault {
            KillAll => places.len(),
            Kill | Pause | Split | OneWay | Flap => self.random.random_range(1..=places.len().div_ceil(2)),
            CutLink => 2,
            Stop | Isolate | Wipe | Resize => 1,
        };
        let (some, others) = places.split_at(count);
        self.count += 1;
        if fault != Resize {
            cluster.note(&format!("{fault:?} {some:?}"))?;
        }
        match fault {
            Kill | KillAll => some.iter().try_for_each(|&place| cluster.nodes[place].kill()),
            Stop => cluster.nodes[some[0]].stop(),
            Pause => some.iter().try_for_each(|&place| cluster.nodes[place].signal(Signal::STOP)),
            Isolate => isolate(cluster, some[0], others),
            Split => cluster.separate(some, others),
            OneWay if self.random.random() => cluster.cut(some, others),
            OneWay => cluster.cut(others, some),
            CutLink => cluster.separate(&some[..1], &some[1..]),
            Flap => (0..3).try_for_each(|_| {
                cluster.separate(some, others)?;
                self.wait(2500);
                cluster.mend()?;
                self.wait(1000);
                Ok(())
            }),
            Wipe => cluster.nodes[some[0]].wipe().and_then(|()| cluster.heal()),
            Resize if places.len() > cluster.size => self.retire(cluster, some[0], others[0]),
            Resize => join(cluster),
        }
    }

    fn retire(&mut self, cluster: &mut Cluster, place: usize, witness: usize) -> Result<()> {
        cluster.note(&format!("Retire [{place}]"))?;
        let name = cluster.nodes[place].name.clone();
        let members = cluster.until("the members", |cluster| members_seen_by(&cluster.nodes[witness]))?;
        let id = members.into_iter().find(|member| member.name == name).context("it is no member")?.id;
        cluster.until("a retirement to begin", |cluster| {
            let (node, path) = (&cluster.nodes[witness], ["leveret", "nodes", &name, "retire"]);
            // An attempt whose answer was lost may have been enough.
            if members_seen_by(node)?.iter().any(|member| member.id == id) {
                node.call(Method::POST, &path, Some(&json!({})))?;
            }
            Ok(())
        })?;
        self.retiring = Some(Retirement { place, id, was_restarted: false });
        Ok(())
    }

    fn finish_retirement(&mut self, cluster: &mut Cluster) -> Result<()> {
        let Some(Retirement { place, id, was_restarted }) = self.retiring.take() else { return Ok(()) };
        cluster.until(&format!("node-{place} to retire"), |cluster| {
            cluster.members.iter().filter(|&&other| other != place).try_for_each(|&other| {
                let members = members_seen_by(&cluster.nodes[other])?;
                ensure!(members.iter().all(|member| member.id != id), "node-{other} still lists it");
                Ok(())
            })
        })?;
        if was_restarted {
            cluster.note(&format!("retired [{place}], and it joins again"))?;
            cluster.nodes[place].stop()?;
            return cluster.heal();
        }
        cluster.note(&format!("retired [{place}]"))?;
        cluster.nodes[place].wipe()?;
        cluster.members.retain(|&other| other != place);
        cluster.list_members()
    }
}

fn deal(deck: &mut Vec<Fault>, all: &[Fault], random: &mut StdRng) -> Fault {
    if deck.is_empty() {
        deck.extend(all);
        deck.shuffle(random);
    }
    deck.pop().expect("it was just filled")
}

/// The wait also shows that cuts have an effect.
fn isolate(cluster: &mut Cluster, place: usize, others: &[usize]) -> Result<()> {
    cluster.separate(&[place], others)?;
    let node = &cluster.nodes[place];
    patiently(&format!("{} to notice that it is alone", node.name), || {
        let reachable = members_seen_by(node)?.iter().filter(|member| member.reachable).count();
        ensure!(reachable == 1, "it reaches {reachable} members");
        Ok(())
    })
}

fn join(cluster: &mut Cluster) -> Result<()> {
    let place = (0..PLACES).find(|place| !cluster.members.contains(place)).context("no free place")?;
    cluster.note(&format!("Join [{place}]"))?;
    cluster.members.push(place);
    cluster.list_members()?;
    cluster.heal()
}
