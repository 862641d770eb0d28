//! The SASL mechanisms.

use leveret_amqp::{ReplyCode, TableRef};
use leveret_catalog::Name;

use super::Exception;
use super::exception::Result;
use super::handshake::Arrival;
use crate::access::{Denial, GUEST};
use crate::broker::Broker;

pub fn mechanisms(arrival: &Arrival) -> &'static str {
    if arrival.subject.is_some() { "PLAIN AMQPLAIN EXTERNAL" } else { "PLAIN AMQPLAIN" }
}

/// The user who has proved to be at the other end.
pub async fn authenticate(
    broker: &Broker,
    arrival: &Arrival,
    mechanism: &str,
    response: &[u8],
) -> Result<Name> {
    let (access, peer) = (&broker.access, arrival.peer.ip());
    let by_password = async |given: Option<(&[u8], &[u8])>| {
        let (name, password) = given.unwrap_or_default();
        let name = String::from_utf8_lossy(name).into_owned();
        let check = || access.login(&broker.node.view().topology, &name, password, peer);
        (access.attempts.make(peer, &name, password, check).await, name)
    };
    let (user, claimed) = match (mechanism, &arrival.subject) {
        ("PLAIN", _) => by_password(plain(response)).await,
        ("AMQPLAIN", _) => by_password(amqplain(response)).await,
        ("EXTERNAL", Some(subject)) => {
            let topology = &broker.node.view().topology;
            let user =
                subject.names().filter(|name| *name != GUEST).find_map(|name| topology.user(name)).cloned();
            (user.ok_or(Denial::Wrong), subject.distinguished_name.clone())
        }
        _ => {
            let text = format!("unknown authentication mechanism '{mechanism}'; use {}", mechanisms(arrival));
            return Err(Exception::new(ReplyCode::CommandInvalid, text));
        }
    };
    user.map(|user| user.name.clone()).map_err(|denial| {
        // A name that no user has may be a password in the wrong field.
        let is_safe = mechanism == "EXTERNAL" || broker.node.view().topology.user(&claimed).is_some();
        let user = if is_safe { &claimed } else { "(no such user)" };
        tracing::warn!(peer = %arrival.peer, ?user, mechanism, "a login failed: {denial}");
        let advice = match denial {
            Denial::Wrong => "For details see the broker logfile.".to_owned(),
            Denial::TooMany => format!("There were {denial}."),
        };
        let text = format!("Login was refused using authentication mechanism {mechanism}. {advice}");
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
