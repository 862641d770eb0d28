//! Every kind of user, against every row of `methods` and `routes`.

use std::net::{IpAddr, Ipv4Addr};

use leveret_tests::*;
use serde_json::json;

use super::{methods, routes};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Anonymous,
    WrongPassword,
    /// With all rights, but in another vhost than the one that is tried.
    OtherVhost,
    /// With those of the rights to configure, write and read whose initials are given.
    Rights(&'static str),
}

#[derive(Debug)]
pub struct User {
    pub name: &'static str,
    pub tags: &'static str,
    pub standing: Standing,
}

const fn user(name: &'static str, tags: &'static str, standing: Standing) -> User {
    User { name, tags, standing }
}

const USERS: [User; 13] = {
    use Standing::*;
    [
        user("anonymous", "", Anonymous),
        user("guesser", "administrator", WrongPassword),
        user("neighbour", "management,policymaker,monitoring", OtherVhost),
        user("reader", "management", Rights("r")),
        user("no-reader", "management", Rights("cw")),
        user("no-writer", "management", Rights("cr")),
        user("no-configurer", "management", Rights("wr")),
        user("impersonator", "impersonator", Rights("cwr")),
        user("manager", "management", Rights("cwr")),
        user("policymaker", "policymaker", Rights("cwr")),
        user("monitor", "monitoring", Rights("cwr")),
        user("administrator", "administrator", Rights("cwr")),
        user("bare-administrator", "administrator", Rights("")),
    ]
};

impl User {
    pub fn password(&self) -> &'static str {
        if self.standing == Standing::WrongPassword { "wrong" } else { "secret" }
    }

    pub fn has_rights(&self, needed: &str) -> bool {
        matches!(self.standing, Standing::Rights(held) if needed.chars().all(|right| held.contains(right)))
    }

    /// An administrator has every tag, and two others include `management`.
    pub fn has_tag(&self, needed: &str) -> bool {
        let opens = |tag| {
            [needed, "administrator"].contains(&tag)
                || needed == "management" && ["policymaker", "monitoring"].contains(&tag)
        };
        self.standing != Standing::WrongPassword && self.tags.split(',').any(opens)
    }
}

/// The rows act on the queue `x` and the exchange `x` in `/`, which are bound to each other.
pub fn restore(client: &Client) {
    client.declare_with("x", Default::default(), json!({})).unwrap();
    let (kind, options, arguments) = (lapin::ExchangeKind::Direct, Default::default(), Default::default());
    succeed(client.channel.exchange_declare("x".into(), kind, options, arguments));
    client.bind("x", "x", "");
    client.bind_exchange("x", "x", "");
}

/// Each row comes from an address of its own, so that the wrong passwords are not slowed.
pub fn source(row: usize) -> IpAddr {
    Ipv4Addr::from_bits(Ipv4Addr::new(127, 1, 0, 1).to_bits() + row as u32).into()
}

fn try_each_user(try_rows: fn(&Broker, &User) -> Vec<String>) {
    let broker = Broker::start();
    let api = broker.api();
    api.set("/api/vhosts/other", json!({}));
    for User { name, tags, standing } in &USERS[1..] {
        api.set(&format!("/api/users/{name}"), json!({"password": "secret", "tags": tags}));
        let held = if let Standing::Rights(held) = standing { held } else { "cwr" };
        let [configure, write, read] =
            ['c', 'w', 'r'].map(|right| if held.contains(right) { ".*" } else { "" });
        let vhost = if *standing == Standing::OtherVhost { "other" } else { "%2F" };
        api.set(
            &format!("/api/permissions/{vhost}/{name}"),
            json!({"configure": configure, "write": write, "read": read}),
        );
    }
    let faults: Vec<_> = USERS.iter().flat_map(|user| try_rows(&broker, user)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_amqp_method_is_open_to_those_with_its_rights_and_to_no_one_else() {
    try_each_user(methods::try_as);
}

#[test]
fn each_http_route_is_open_to_those_with_its_tag_and_rights_and_to_no_one_else() {
    try_each_user(routes::try_as);
}
