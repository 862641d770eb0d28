//! Two connections send any methods in any order, while time passes and the power fails. Whatever they
//! have done, the broker must still serve a third.

use std::time::Duration;

use arbitrary::{Result, Unstructured};
use leveret_amqp::method::*;
use leveret_amqp::{Properties, TableRef};

use crate::client::{CHANNELS, Client, frames, greeting, message};
use crate::machine::{Hardware, Machine, simulate};
use crate::vocabulary::*;

const MOST_STEPS: usize = 200;

pub fn seeds() -> Vec<Vec<u8>> {
    crate::noise(32, 600)
}

pub fn run(input: &[u8]) {
    simulate(async {
        let (mut input, mut hardware) = (Unstructured::new(input), Hardware::new("a"));
        // A second life replays what the first has logged.
        for _ in 0..2 {
            let machine = hardware.boot().await;
            let mut clients = [None, None];
            let wants_restart = converse(&machine, &mut clients, &mut input).await == Ok(true);
            check_service(&machine).await;
            for client in clients.into_iter().flatten() {
                client.hang_up().await;
            }
            hardware = machine.cut_power().await;
            if !wants_restart {
                break;
            }
        }
    });
}

/// Returns whether the input asks for a restart.
async fn converse(
    machine: &Machine,
    clients: &mut [Option<Client>],
    input: &mut Unstructured<'_>,
) -> Result<bool> {
    for _ in 0..MOST_STEPS {
        let Some(&[who, step]) = input.bytes(2).ok() else { break };
        let (place, channel) = (usize::from(who & 7 == 7), CHANNELS[usize::from(who >> 3 & 3 == 3)]);
        if let Some(closed) = clients[place].take_if(|client| !client.is_open) {
            closed.hang_up().await;
        }
        let client = match &mut clients[place] {
            Some(client) => client,
            vacant => vacant.insert(Client::connect(machine, &damaged_greeting(input)?).await),
        };
        match step {
            255 => return Ok(true),
            253.. => client.is_open = false,
            248.. => tokio::time::advance(Duration::from_secs(pick(input, &[1, 5, 70, 4000])?)).await,
            _ => client.write(&request(input, channel, step)?).await,
        }
        // Otherwise the next request is on its way before this one is answered.
        if who >> 5 < 5 {
            client.listen().await;
        }
    }
    Ok(false)
}

fn damaged_greeting(input: &mut Unstructured) -> Result<Vec<u8>> {
    let mut bytes = greeting();
    if input.arbitrary::<u8>()? >= 250 {
        damage(input, &mut bytes)?;
    }
    Ok(bytes)
}

fn damage(input: &mut Unstructured, bytes: &mut [u8]) -> Result<()> {
    let place = input.choose_index(bytes.len())?;
    bytes[place] = input.arbitrary()?;
    Ok(())
}

fn request(input: &mut Unstructured, channel: u16, step: u8) -> Result<Vec<u8>> {
    if step >= 240 {
        let step = input.int_in_range(0..=239)?;
        let mut bytes = request(input, channel, step)?;
        return damage(input, &mut bytes).map(|()| bytes);
    }
    match step % 40 {
        0..12 => publish(input, channel),
        kind @ 12..24 => Ok(frames(channel, of_topology(input, kind - 12)?)),
        kind => Ok(frames(channel, of_delivery(input, kind - 24)?)),
    }
}

/// Flags that are seldom set.
fn flags<const N: usize>(input: &mut Unstructured) -> Result<[bool; N]> {
    let bits = input.arbitrary::<u16>()?;
    Ok(std::array::from_fn(|index| bits >> (3 * index) & 7 == 7))
}

fn publish(input: &mut Unstructured, channel: u16) -> Result<Vec<u8>> {
    let (exchange, routing_key) = (name(input, EXCHANGES)?, name(input, KEYS)?);
    let [mandatory, is_transient, expires, has_id, replies] = flags(input)?;
    let (headers, number) = (table(input, HEADERS)?.to_bytes(), pick(input, NUMBERS)?);
    let digits = number.to_string();
    let properties = Properties {
        delivery_mode: Some(if is_transient { 1 } else { 2 }),
        headers: TableRef::parse(&headers).ok(),
        priority: Some(number as u8),
        expiration: expires.then_some(digits.as_bytes()),
        message_id: has_id.then_some(digits.as_bytes()),
        reply_to: replies.then_some(b"amq.rabbitmq.reply-to"),
        ..Default::default()
    };
    let (len, copies) = pick(input, &[(1, 1), (1, 1), (0, 1), (9, 3), (5000, 1), (1, 70), (70_000, 1)])?;
    let publish = BasicPublish { exchange, routing_key, mandatory, immediate: false };
    Ok(message(channel, publish, &properties, &vec![b'm'; len]).repeat(copies))
}

fn of_topology(input: &mut Unstructured, kind: u8) -> Result<Method<'static>> {
    let [no_wait, first, second, third, passive] = flags(input)?;
    let (queue, exchange) = (name(input, QUEUES)?, name(input, &EXCHANGES[1..])?);
    let (durable, auto_delete, if_unused) = (!first, second, first);
    Ok(match kind {
        0..4 => {
            let arguments = table(input, QUEUE_ARGUMENTS)?;
            QueueDeclare { queue, passive, durable, exclusive: third, auto_delete, no_wait, arguments }.into()
        }
        4 | 5 => {
            let (kind, arguments) = (name(input, EXCHANGE_TYPES)?, table(input, EXCHANGE_ARGUMENTS)?);
            ExchangeDeclare {
                exchange,
                kind,
                passive,
                durable,
                auto_delete,
                internal: third,
                no_wait,
                arguments,
            }
            .into()
        }
        6 => QueuePurge { queue, no_wait }.into(),
        7 if third => ExchangeDelete { exchange, if_unused, no_wait }.into(),
        7 => QueueDelete { queue, if_unused, if_empty: second, no_wait }.into(),
        _ => {
            let (routing_key, arguments) = (name(input, KEYS)?, table(input, BINDING_ARGUMENTS)?);
            let (source, destination) = (exchange, name(input, &EXCHANGES[1..])?);
            match (kind, first) {
                (8, false) => ExchangeBind { destination, source, routing_key, no_wait, arguments }.into(),
                (8, true) => ExchangeUnbind { destination, source, routing_key, no_wait, arguments }.into(),
                (_, false) => QueueBind { queue, exchange, routing_key, no_wait, arguments }.into(),
                (_, true) => QueueUnbind { queue, exchange, routing_key, arguments }.into(),
            }
        }
    })
}

fn of_delivery(input: &mut Unstructured, kind: u8) -> Result<Method<'static>> {
    let [no_wait, exclusive, no_ack] = flags(input)?;
    let (bits, number) = (input.arbitrary::<u8>()?, pick(input, NUMBERS)?);
    let (multiple, requeue, delivery_tag) = (bits & 1 == 1, bits & 2 == 2, number as u64);
    let (queue, consumer_tag) = (name(input, QUEUES)?, KEYS[usize::from(bits >> 6)].as_bytes());
    Ok(match (kind, bits >> 2 & 3) {
        (0..3, _) => {
            let arguments = table(input, CONSUMER_ARGUMENTS)?;
            BasicConsume { queue, consumer_tag, no_local: false, no_ack, exclusive, no_wait, arguments }
                .into()
        }
        (3 | 4, _) => BasicGet { queue, no_ack }.into(),
        (5, _) => BasicCancel { consumer_tag, no_wait }.into(),
        (6 | 7, _) => BasicAck { delivery_tag, multiple }.into(),
        (8 | 9, _) => BasicNack { delivery_tag, multiple, requeue }.into(),
        (10, _) => BasicReject { delivery_tag, requeue }.into(),
        (11 | 12, _) => {
            BasicQos { prefetch_size: 0, prefetch_count: number as u16, global: exclusive }.into()
        }
        (13, 0) => TxSelect {}.into(),
        (13, 1) => TxRollback {}.into(),
        (13, _) => TxCommit {}.into(),
        (14, 0) => BasicRecover { requeue }.into(),
        (14, 1) => BasicRecoverAsync { requeue }.into(),
        (14, _) => ConfirmSelect { no_wait }.into(),
        (_, 0) => ChannelFlow { active: multiple }.into(),
        (_, 1) => ChannelClose::default().into(),
        (_, 2) => ChannelOpen {}.into(),
        _ if requeue => ConnectionClose::default().into(),
        _ => ChannelCloseOk {}.into(),
    })
}

async fn check_service(machine: &Machine) {
    let (mut client, queue) = (Client::connect(machine, &greeting()).await, &b"a witness"[..]);
    client
        .exchange(&frames(1, QueueDeclare { queue, durable: true, ..Default::default() }), QueueDeclareOk::ID)
        .await;
    let publish =
        message(1, BasicPublish { routing_key: queue, ..Default::default() }, &Properties::default(), b"");
    client.exchange(&[publish, frames(1, BasicGet { queue, no_ack: true })].concat(), BasicGetOk::ID).await;
    client.hang_up().await;
}
