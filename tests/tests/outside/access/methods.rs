//! The rows for AMQP. A method that the codec knows must have one.

use std::collections::BTreeSet;

use leveret_amqp::method::*;
use leveret_amqp::{DecodeError, PROTOCOL_HEADER};
use leveret_tests::*;

use super::table::{Standing, User, restore, source};

const X: &[u8] = b"x";

#[derive(Clone, Copy, Debug)]
enum Rule {
    /// The initials of the rights.
    Needs(&'static str),
    /// On a new connection it is out of place for anyone, and gets this code.
    Fails(u16),
}

macro_rules! rows {
    ($($rule:expr => $($method:ident $({ $($field:ident: $value:expr),* })?),+;)*) => {
        vec![$($(($rule, $method { $($($field: $value,)*)? ..Default::default() }.into()),)+)*]
    };
}

#[allow(clippy::needless_update)]
fn rows() -> Vec<(Rule, Method<'static>)> {
    use Rule::*;
    rows! {
        Needs("c") => ExchangeDeclare { exchange: X, kind: b"direct" }, ExchangeDelete { exchange: X },
            QueueDeclare { queue: X }, QueueDeclare { exclusive: true }, QueueDelete { queue: X };
        Needs("cwr") => ExchangeDeclare { exchange: b"new", kind: b"direct", arguments: naming_x("alternate-exchange") },
            QueueDeclare { queue: b"new", arguments: naming_x("x-dead-letter-exchange") };
        Needs("wr") => ExchangeBind { destination: X, source: X }, ExchangeUnbind { destination: X, source: X },
            QueueBind { queue: X, exchange: X }, QueueUnbind { queue: X, exchange: X };
        Needs("w") => BasicPublish { exchange: X, routing_key: b"unbound" }, BasicPublish { routing_key: b"absent" };
        Needs("r") => BasicConsume { queue: X }, BasicGet { queue: X }, QueuePurge { queue: X };
        Needs("") => ConnectionClose, ConnectionUpdateSecret, ChannelFlow { active: true }, ChannelClose, AccessRequest,
            ExchangeDeclare { exchange: X, passive: true }, QueueDeclare { queue: X, passive: true },
            BasicQos, BasicCancel, BasicCancelOk, BasicAck { multiple: true }, BasicNack { multiple: true },
            BasicRecover { requeue: true }, BasicRecoverAsync { requeue: true }, ConfirmSelect, TxSelect;
        Fails(406) => BasicReject, TxCommit, TxRollback;
        Fails(504) => ConnectionStart, ConnectionStartOk, ConnectionSecure, ConnectionSecureOk, ConnectionTune,
            ConnectionTuneOk, ConnectionOpen, ConnectionOpenOk, ConnectionCloseOk, ConnectionBlocked,
            ConnectionUnblocked, ConnectionUpdateSecretOk, ChannelOpen;
        Fails(503) => ChannelOpenOk, ChannelFlowOk, ChannelCloseOk, AccessRequestOk, ExchangeDeclareOk,
            ExchangeDeleteOk, ExchangeBindOk, ExchangeUnbindOk, QueueDeclareOk, QueueBindOk, QueuePurgeOk,
            QueueDeleteOk, QueueUnbindOk, BasicQosOk, BasicConsumeOk, BasicReturn, BasicDeliver, BasicGetOk,
            BasicGetEmpty, BasicRecoverOk, ConfirmSelectOk, TxSelectOk, TxCommitOk, TxRollbackOk;
    }
}

fn naming_x(argument: &str) -> leveret_amqp::FieldTable {
    [(argument, "x")].into_iter().collect()
}

#[test]
fn every_method_of_the_codec_has_a_row() {
    let rows: BTreeSet<_> =
        rows().iter().map(|(_, method)| (method.id().class, method.id().method)).collect();
    let is_known = |&(class, method): &(u16, u16)| {
        let payload = [class.to_be_bytes(), method.to_be_bytes()].concat();
        !matches!(Method::parse(&payload), Err(DecodeError::UnknownMethod { .. }))
    };
    let known = (0..256).flat_map(|class| (0..256).map(move |method| (class, method))).filter(is_known);
    assert_eq!(known.collect::<BTreeSet<_>>(), rows);
}

/// Gives what went otherwise than the rows say.
pub fn try_as(broker: &Broker, user: &User) -> Vec<String> {
    let (client, address, mut faults) = (broker.client(), broker.address("amqp"), Vec::new());
    for (row, (rule, method)) in rows().into_iter().enumerate() {
        if matches!(rule, Rule::Needs(_)) {
            restore(&client);
            // A redeclare asks for less.
            client.delete_queue("new");
            succeed(client.channel.exchange_delete("new".into(), Default::default()));
        }
        let expected = match (user.standing, rule) {
            (Standing::Anonymous, _) if method.id() == ConnectionClose::ID => None,
            (Standing::Anonymous, _) => Some(503),
            (Standing::WrongPassword, _) => Some(403),
            (Standing::OtherVhost, _) => Some(530),
            (_, Rule::Fails(code)) => Some(code),
            (_, Rule::Needs(rights)) => (!user.has_rights(rights)).then_some(403),
        };
        let found = refusal_of(Wire::connect_from(source(row), address), user, &method);
        if found.as_ref().map(|closed| closed.code) != expected {
            faults.push(format!("{method:?} as {}: expected {expected:?}, got {found:?}", user.name));
        }
    }
    faults
}

/// Sends the method without waiting to be let in. One who does not log in sends it in place of that.
fn refusal_of(mut wire: Wire, user: &User, method: &Method) -> Option<Closed> {
    let mut frames = Vec::new();
    if user.standing == Standing::Anonymous {
        wire.write(&PROTOCOL_HEADER).unwrap();
    } else {
        let response = format!("\0{}\0{}", user.name, user.password());
        wire.authenticate(&Login { response: response.as_bytes(), ..Login::GUEST });
        ConnectionTuneOk::default().encode(0, &mut frames);
        ConnectionOpen { virtual_host: b"/" }.encode(0, &mut frames);
        ChannelOpen {}.encode(1, &mut frames);
        wire.channel = u16::from(!method.name().starts_with("connection."));
    }
    match method {
        Method::BasicPublish(publish) => frames.extend(wire.frames(publish.clone(), &Default::default(), X)),
        _ => method.encode(wire.channel, &mut frames),
    }
    // Its answer shows that the method has passed.
    TxSelect {}.encode(1, &mut frames);
    wire.write(&frames).unwrap();
    loop {
        let incoming = wire.receive();
        let passed = [TxSelectOk::ID, ConfirmSelectOk::ID, ChannelCloseOk::ID, ConnectionCloseOk::ID];
        if incoming.closed().is_some() || passed.contains(&incoming.method().id()) {
            return incoming.closed();
        }
    }
}
