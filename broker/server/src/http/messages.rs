//! Publishing and getting single messages, for people and scripts.

use base64::prelude::{BASE64_STANDARD, Engine};
use leveret_amqp::ReplyCode;
use leveret_cluster::{Event, Mailbox, ReplyTo};
use leveret_queue::{Command, Message, Parcel, Reply, Verdict};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::answer::{json, json_bytes};
use super::{Answer, Problem, Request, properties, queues, table};
use crate::amqp::{self, Publication};

const MAX_MESSAGES: u64 = 10_000;
/// No further message is taken once the answer holds this much.
const FULL_BYTES: usize = 16 << 20;
/// JSON takes six bytes for a control character, so a longer text that has any is sent as base64.
const MAX_ESCAPED_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct Publish {
    routing_key: String,
    payload: String,
    #[serde(default)]
    payload_encoding: Encoding,
    properties: Option<Box<RawValue>>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    #[default]
    #[serde(alias = "auto")]
    String,
    Base64,
}

#[derive(Deserialize)]
struct Get {
    #[serde(deserialize_with = "number")]
    count: Option<u64>,
    ackmode: AckMode,
    #[serde(default)]
    encoding: Encoding,
    #[serde(default, deserialize_with = "number")]
    truncate: Option<u64>,
}

#[derive(Clone, Copy, Deserialize)]
enum AckMode {
    #[serde(rename = "ack_requeue_true")]
    Peek,
    #[serde(rename = "ack_requeue_false")]
    Ack,
    #[serde(rename = "reject_requeue_true")]
    Requeue,
    #[serde(rename = "reject_requeue_false")]
    Reject,
}

pub async fn publish(request: Request) -> Answer {
    let Publish { routing_key, payload, payload_encoding, properties } = request.body()?;
    let body = match payload_encoding {
        Encoding::String => payload.into_bytes(),
        Encoding::Base64 => BASE64_STANDARD
            .decode(payload)
            .map_err(|error| Problem::bad_request(format!("the payload is not base64: {error}")))?,
    };
    let (vhost, exchange) = (request.path("vhost"), request.path("exchange"));
    let publication = Publication {
        user: &request.user.name,
        vhost: &vhost,
        exchange: exchange.as_bytes(),
        routing_key: routing_key.as_bytes(),
        properties: &properties::from_text(properties.as_deref().map_or("null", RawValue::get))?,
        body: &body,
    };
    let routed =
        amqp::publish(&request.broker, publication).await.map_err(|exception| match exception.code {
            ReplyCode::NotFound => Problem::not_found(exception.text),
            ReplyCode::AccessRefused => Problem::not_authorized(exception.text),
            ReplyCode::ResourceError | ReplyCode::InternalError => Problem::unavailable(exception.text),
            _ => Problem::bad_request(exception.text),
        })?;
    json(&json!({"routed": routed}))
}

pub async fn get(request: Request) -> Answer {
    let options: Get = request.body()?;
    let Some(count @ 1..=MAX_MESSAGES) = options.count else {
        return Err(Problem::bad_request(format!("count takes 1 to {MAX_MESSAGES}")));
    };
    let queue = queues::find_to_drain(&request)?;
    let (handle, consumer) = (queues::handle(&request, queue), request.broker.node.consumer_id());
    let (mailbox, mut body, mut taken) = (Mailbox::default(), vec![b'['], 0);
    while taken < count && body.len() < FULL_BYTES {
        let reply_to = ReplyTo { mailbox: mailbox.clone(), token: taken };
        handle.request(Command::Get { consumer, number: taken }, reply_to);
        let (reply, parcel) = timeout(queues::PATIENCE, receive(&mailbox)).await.ok().unzip();
        match (queues::check_reply(queue, reply), parcel.flatten()) {
            (Ok(Reply::Counts(counts)), Some(parcel)) => {
                body.extend((taken > 0).then_some(b','));
                let message = render(&parcel, counts.ready, &options);
                serde_json::to_writer(&mut body, &message).expect("a vector takes any value");
                taken += 1;
            }
            (Ok(_), _) => break,
            (Err(problem), _) => {
                handle.send(Command::Detach { consumer, unsent: 0 });
                return Err(problem);
            }
        }
    }
    let verdict = match options.ackmode {
        // Looking at a message must not bring it nearer to the delivery limit, or delay it.
        AckMode::Peek if queue.settings.delivery_limit.is_some() || queue.settings.retry.is_some() => None,
        AckMode::Peek | AckMode::Requeue => Some(Verdict::Requeue),
        AckMode::Ack => Some(Verdict::Ack),
        AckMode::Reject => Some(Verdict::Reject),
    };
    handle.send_all(verdict.map(|verdict| Command::Settle { consumer, numbers: 0..taken, verdict }));
    // The messages may be settled whatever this says, so the caller gets them in any case.
    let _ = queues::ask(&request, queue, Command::Detach { consumer, unsent: 0 }).await;
    body.push(b']');
    Ok(json_bytes(body))
}

async fn receive(mailbox: &Mailbox) -> (Reply, Option<Parcel>) {
    let (mut events, mut parcel) = (Vec::new(), None);
    loop {
        mailbox.wait().await;
        mailbox.take(&mut events);
        for event in events.drain(..) {
            match event {
                Event::Reply { reply, .. } => return (reply, parcel),
                Event::Parcel(delivered) => parcel = Some(delivered),
                Event::Cancelled(_) => return (Reply::Gone, None),
            }
        }
    }
}

fn render(parcel: &Parcel, remaining: u64, options: &Get) -> Value {
    let message = parcel.batch.get(parcel.picks.iter().next().expect("a parcel is not empty"));
    let mut object = describe(&message, options.encoding, options.truncate);
    object["redelivered"] = parcel.redelivered.into();
    object["message_count"] = remaining.into();
    object
}

pub fn describe(message: &Message, encoding: Encoding, truncate: Option<u64>) -> Value {
    let length = truncate.unwrap_or(u64::MAX).min(message.body.len() as u64) as usize;
    let is_escaped = |byte: &u8| *byte < b' ' && !byte.is_ascii_whitespace();
    let is_bloated = length > MAX_ESCAPED_BYTES && message.body[..length].iter().any(is_escaped);
    let (payload, payload_encoding) = match str::from_utf8(message.body) {
        Ok(text) if encoding == Encoding::String && !is_bloated => {
            (text[..text.floor_char_boundary(length)].to_owned(), "string")
        }
        _ => (BASE64_STANDARD.encode(&message.body[..length]), "base64"),
    };
    let mut object = json!({
        "exchange": table::text(message.exchange),
        "routing_key": table::text(message.routing_key),
        "properties": properties::to_json(message.properties),
        "payload_bytes": message.body.len(),
        "payload_encoding": payload_encoding,
    });
    // The macro would copy it.
    object["payload"] = payload.into();
    object
}

/// RabbitMQ's own pages send numbers as text.
fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    match value.as_u64().or_else(|| value.as_str()?.parse().ok()) {
        None if !value.is_null() => Err(serde::de::Error::custom("count and truncate take whole numbers")),
        number => Ok(number),
    }
}
