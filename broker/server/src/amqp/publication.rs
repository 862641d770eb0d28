//! A single publish from outside any connection.

use std::time::{Duration, Instant};

use leveret_amqp::ReplyCode;
use leveret_cluster::{Event, Mailbox};

use super::envelope::{Envelope, Sender, check_size};
use super::exception::Result;
use super::flights::{Flights, Outcome};
use super::link::{ChannelKey, Viewpoint};
use super::outbox::Outbox;
use super::throttle::Throttle;
use super::traffic::Tally;
use super::{Counter, Exception};
use crate::broker::Broker;

const PATIENCE: Duration = Duration::from_secs(30);
/// Rather than wait longer for a quota, with its body in memory, a publish is refused.
const QUOTA_PATIENCE: Duration = Duration::from_secs(1);

pub struct Publication<'a> {
    pub user: &'a str,
    pub vhost: &'a str,
    pub exchange: &'a [u8],
    pub routing_key: &'a [u8],
    /// Encoded.
    pub properties: &'a [u8],
    pub body: &'a [u8],
}

/// Returns whether the message was routed, once a confirm would be due.
pub async fn publish(broker: &Broker, publication: Publication<'_>) -> Result<bool> {
    if let Some(reason) = broker.alarms.blocked() {
        return Err(Exception::new(ReplyCode::ResourceError, format!("publishers are blocked: {reason}")));
    }
    if publication.routing_key.len() > u8::MAX.into() {
        return Err(Exception::precondition("a routing key has at most 255 bytes"));
    }
    check_size(publication.body.len() as u64, &broker.limits)?;
    obey_quotas(broker, &publication).await?;
    let late = |_| Exception::new(ReplyCode::InternalError, format!("no confirm came within {PATIENCE:?}"));
    tokio::time::timeout(PATIENCE, route_and_confirm(broker, publication)).await.map_err(late)?
}

async fn obey_quotas(broker: &Broker, publication: &Publication<'_>) -> Result {
    let (mut view, mut throttle, now) =
        (Viewpoint::default(), Throttle::default(), tokio::time::Instant::now().into_std());
    view.refresh(&broker.node);
    throttle.follow(broker, &view, publication.vhost, publication.user);
    let refusal = |text| Err(Exception::new(ReplyCode::ResourceError, text));
    if let Some(reason) = throttle.blocked() {
        return refusal(format!("publishers are blocked: {reason}"));
    }
    if let Some((wait, meter)) = throttle.longest_wait(now).filter(|(wait, _)| *wait > QUOTA_PATIENCE) {
        let (name, seconds) = (meter.limit.name(), wait.as_secs() + 1);
        return refusal(format!(
            "'{}' is over its {name} ({}): try again in {seconds} s",
            meter.of, meter.value
        ));
    }
    let admitted = throttle.admit(now);
    throttle.count_bytes(publication.body.len() + publication.properties.len(), now);
    if let Err(until) = admitted {
        tokio::time::sleep_until(until.into()).await;
    }
    Ok(())
}

async fn route_and_confirm(broker: &Broker, publication: Publication<'_>) -> Result<bool> {
    let Publication { user, vhost, exchange, routing_key, properties, body } = publication;
    broker.node.routable().await;
    let (mut view, mut envelope, mut outbox) = (Viewpoint::default(), Envelope::default(), Outbox::default());
    view.refresh(&broker.node);
    let sender = Sender { user, vhost, view: &view, limits: &broker.limits, reply_address: None };
    envelope.set_address(exchange, routing_key);
    envelope.set_properties(properties, sender)?;
    envelope.route(sender)?;
    let (message, queues) = (envelope.message(body), envelope.queues());
    if let Some(address) = envelope.requester() {
        outbox.add_reply(address, &message);
    }
    if !queues.is_empty() {
        outbox.add(queues, (ChannelKey::default(), 1), &message, None, 0);
    }
    let (is_routed, mut tally) = (!outbox.is_empty(), Tally::default());
    tally.received(body.len());
    tally.add(Counter::Routed, queues.len() as u64);
    tally.add(Counter::UnroutableDropped, (!is_routed).into());
    broker.traffic.collect(&mut tally);

    let (mailbox, mut flights, mut events) = (Mailbox::default(), Flights::default(), Vec::new());
    outbox.send(broker, &view, &mailbox, &mut flights, Instant::now());
    let mut is_refused = false;
    while !flights.is_empty() {
        mailbox.wait().await;
        mailbox.take(&mut events);
        for event in events.drain(..) {
            if let Event::Reply { token, reply } = event
                && let Some(flight) = flights.answer(token, &reply)
            {
                flight.outcomes(|_, _, outcome| is_refused |= outcome == Outcome::Refused);
            }
        }
    }
    if is_refused {
        return Err(Exception::precondition("a queue refused the message: it is full or out of reach"));
    }
    Ok(is_routed)
}
