//! A namespace for each node, and this process's own as the router between them. Clients live on the
//! router, so they reach every node whatever is cut.

use std::ffi::OsStr;
use std::fs;
use std::net::Ipv4Addr;
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};

use crate::wholeness::patiently;

pub struct Network {
    /// A sleeping process keeps each namespace while its node is down.
    keepers: Vec<Child>,
}

/// In the range that is set aside for tests.
pub fn address(place: usize) -> Ipv4Addr {
    Ipv4Addr::new(198, 18, place as u8, 2)
}

impl Network {
    pub fn build(places: usize) -> Result<Self> {
        let addresses = ip(Command::new("ip"), "-oneline address")?;
        ensure!(
            addresses.is_empty(),
            "this network namespace is in use: run scripts/chaos, which makes a new one"
        );
        // With a check of the reverse path, a cut in one direction would also stop the other.
        for (setting, value) in
            [("ip_forward", "1"), ("conf/all/rp_filter", "0"), ("conf/default/rp_filter", "0")]
        {
            let path = format!("/proc/sys/net/ipv4/{setting}");
            fs::write(&path, value).with_context(|| format!("cannot write {path}"))?;
        }
        let mut network = Self { keepers: Vec::new() };
        (0..places).try_for_each(|place| network.attach(place))?;
        Ok(network)
    }

    fn attach(&mut self, place: usize) -> Result<()> {
        self.keepers.push(Command::new("unshare").args(["--net", "sleep", "infinity"]).spawn()?);
        let keeper = self.keepers[place].id();
        patiently("a new network namespace", || {
            let [ours, theirs] =
                ["self".to_owned(), keeper.to_string()].map(|pid| format!("/proc/{pid}/ns/net"));
            ensure!(fs::read_link(ours)? != fs::read_link(theirs)?, "unshare has made none");
            Ok(())
        })?;
        let (node, router) = (address(place), format!("198.18.{place}.1"));
        for command in [
            format!("link add node{place} type veth peer name uplink netns {keeper}"),
            format!("address add {router}/24 dev node{place}"),
            format!("link set node{place} up"),
        ] {
            ip(Command::new("ip"), &command)?;
        }
        for command in [
            "link set lo up".to_owned(),
            format!("address add {node}/24 dev uplink"),
            "link set uplink up".to_owned(),
            format!("route add default via {router}"),
        ] {
            ip(self.inside(place, "ip"), &command)?;
        }
        Ok(())
    }

    /// A program in a node's namespace. It takes over the process, so signals reach it.
    pub fn inside(&self, place: usize, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net=/proc/{}/ns/net", self.keepers[place].id())).arg(program);
        command
    }

    /// Drops the packets of one direction, and tells no one.
    pub fn cut(&self, link: (usize, usize)) -> Result<()> {
        rule("add", link)
    }

    pub fn mend(&self, link: (usize, usize)) -> Result<()> {
        rule("delete", link)
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for keeper in &mut self.keepers {
            let _ = keeper.kill();
            let _ = keeper.wait();
        }
    }
}

fn rule(verb: &str, (from, to): (usize, usize)) -> Result<()> {
    let rule = format!("rule {verb} from {} to {} priority 1 blackhole", address(from), address(to));
    ip(Command::new("ip"), &rule).map(drop)
}

fn ip(mut program: Command, arguments: &str) -> Result<Vec<u8>> {
    let output = program.args(arguments.split(' ')).output().context("cannot run ip")?;
    ensure!(output.status.success(), "ip {arguments}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}
