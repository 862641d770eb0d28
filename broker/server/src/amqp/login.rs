//! The SASL mechanisms.

use leveret_amqp::{ReplyCode, TableRef};
use leveret_catalog::Name;

use super::Exception;
use super::exception::Result;
use super::handshake::Arrival;
use crate::access::GUEST;
use crate::broker::Broker;

pub fn mechanisms(arrival: &Arrival) -> &'static str {
    if arrival.subject.is_some() { "PLAIN AMQPLAIN EXTERNAL" } else { "PLAIN AMQPLAIN" }
}

/// The user who has proved to be at the other end.
pub fn authenticate(broker: &Broker, arrival: &Arrival, mechanism: &str, response: &[u8]) -> Result<Name> {
    let topology = &broker.node.view().topology;
    let peer = arrival.peer.ip();
    let by_password = |(name, password): (&[u8], &[u8])| {
        let name = String::from_utf8_lossy(name).into_owned();
        (broker.access.login(topology, &name, password, peer), name)
    };
    let (user, claimed) = match (mechanism, &arrival.subject) {
        ("PLAIN", _) => plain(response).map(by_password).unwrap_or_default(),
        ("AMQPLAIN", _) => amqplain(response).map(by_password).unwrap_or_default(),
        ("EXTERNAL", Some(subject)) => {
            let user =
                subject.names().filter(|name| *name != GUEST).find_map(|name| topology.user(name)).cloned();
            (user, subject.distinguished_name.clone())
        }
        _ => {
            let text = format!("unknown authentication mechanism '{mechanism}'; use {}", mechanisms(arrival));
            return Err(Exception::new(ReplyCode::CommandInvalid, text));
        }
    };
    user.map(|user| user.name.clone()).ok_or_else(|| {
        tracing::warn!(peer = %arrival.peer, user = ?claimed, mechanism, "no such user, or wrong credentials");
        let text = format!(
            "Login was refused using authentication mechanism {mechanism}. For details see the broker logfile."
        );
        Exception::new(ReplyCode::AccessRefused, text)
    })
}

/// An identity to act as, which is ignored, then the user and the password.
fn plain(response: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut parts = response.splitn(3, |byte| *byte == 0).skip(1);
    parts.next().zip(parts.next())
}

fn amqplain(response: &[u8]) -> Option<(&[u8], &[u8])> {
    let table = TableRef::parse(response).ok()?;
    table.get(b"LOGIN")?.as_bytes().zip(table.get(b"PASSWORD")?.as_bytes())
}
