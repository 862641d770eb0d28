//! All of a publish but its body: checked, and routed. A publisher mostly repeats itself, so what was
//! worked out for one message is kept for the next.

use std::sync::Arc;
use std::time::Duration;

use leveret_amqp::{FieldRef, FieldTable, FieldValue, Properties, TableRef};
use leveret_catalog::{Access, Object, Route, TopicPermissions};
use leveret_queue::{Message, QueueId};

use super::exception::{Result, utf8};
use super::link::Viewpoint;
use super::reply_to::{self, Address};
use super::{Exception, Limits};

/// RabbitMQ's bound on any time in milliseconds: ten years.
const MAX_EXPIRATION_MS: u64 = 315_360_000_000;
/// In `CC` and `BCC` together. Each is routed on the connection's thread.
const MAX_COPIES: usize = 256;

#[derive(Clone, Copy)]
pub struct Sender<'a> {
    pub user: &'a str,
    pub vhost: &'a str,
    pub view: &'a Viewpoint,
    pub limits: &'a Limits,
    /// Of the channel's direct reply-to consumer.
    pub reply_address: Option<Address>,
}

#[derive(Default)]
pub struct Envelope {
    exchange: Vec<u8>,
    routing_key: Vec<u8>,
    properties: Vec<u8>,
    /// The properties as consumers get them, where those differ.
    rewritten: Option<Vec<u8>>,
    /// The keys in the `CC` and `BCC` headers.
    copies: Vec<Vec<u8>>,
    /// The `BCC` header, as a table of its own.
    blind_copies: Vec<u8>,
    persistent: bool,
    priority: u8,
    ttl: Option<Duration>,
    /// The epochs in which each part was last found good. Zero is none.
    exchange_checked: u64,
    key_checked: u64,
    properties_checked: u64,
    routed: u64,
    guard: Option<Arc<TopicPermissions>>,
    route: Route,
    requester: Option<Address>,
}

impl Envelope {
    #[inline]
    pub fn set_address(&mut self, exchange: &[u8], routing_key: &[u8]) {
        if !same(&self.exchange, exchange) {
            exchange.clone_into(&mut self.exchange);
            (self.exchange_checked, self.key_checked, self.routed) = (0, 0, 0);
        }
        if !same(&self.routing_key, routing_key) {
            routing_key.clone_into(&mut self.routing_key);
            (self.key_checked, self.routed) = (0, 0);
        }
    }

    #[inline]
    pub fn set_properties(&mut self, bytes: &[u8], sender: Sender<'_>) -> Result {
        self.check_address(sender)?;
        if self.properties_checked == sender.view.epoch && self.properties == bytes {
            return Ok(());
        }
        self.read_properties(bytes, sender)
    }

    #[inline]
    fn check_address(&mut self, Sender { user, vhost, view, .. }: Sender<'_>) -> Result {
        if self.key_checked != view.epoch {
            if self.exchange_checked != view.epoch {
                let exchange = utf8(&self.exchange)?;
                view.topology.check_publish(user, vhost, exchange)?;
                self.guard = view.topology.topic_guard(user, vhost, exchange).cloned();
            }
            self.permit_key(&self.routing_key)?;
            (self.exchange_checked, self.key_checked) = (view.epoch, view.epoch);
        }
        Ok(())
    }

    fn permit_key(&self, key: &[u8]) -> Result {
        Ok(self.guard.as_ref().map_or(Ok(()), |guard| guard.permit(Access::Write, key))?)
    }

    fn read_properties(&mut self, bytes: &[u8], sender: Sender<'_>) -> Result {
        let mut properties = Properties::parse(bytes)?;
        if let Some(claimed) = properties.user_id {
            check_user_id(claimed, sender)?;
        }
        self.ttl = properties.expiration.map(expiration).transpose()?;
        (self.persistent, self.priority) = (properties.is_persistent(), properties.priority.unwrap_or(0));
        self.blind_copies.clear();
        let had_copies = !std::mem::take(&mut self.copies).is_empty();
        let headers = properties.headers.map(|headers| self.read_copies(headers)).transpose()?.flatten();
        check_properties_size(bytes, &self.copies, sender.limits)?;
        if had_copies || !self.copies.is_empty() {
            self.routed = 0;
        }
        let reply_to = match properties.reply_to {
            Some(reply_to::QUEUE) => Some(
                sender
                    .reply_address
                    .map(Address::name)
                    .ok_or_else(|| Exception::precondition("fast reply consumer does not exist"))?,
            ),
            _ => None,
        };
        self.rewritten = None;
        if headers.is_some() || reply_to.is_some() {
            properties.headers = headers.as_deref().map(TableRef::parse).transpose()?.or(properties.headers);
            properties.reply_to = reply_to.as_deref().map(str::as_bytes).or(properties.reply_to);
            self.rewritten = Some(properties.to_bytes());
        }
        bytes.clone_into(&mut self.properties);
        // The channel's reply address can change within an epoch.
        self.properties_checked = if reply_to.is_some() { 0 } else { sender.view.epoch };
        Ok(())
    }

    /// Gives the headers without `BCC`, if they have it.
    fn read_copies(&mut self, headers: TableRef<'_>) -> Result<Option<Vec<u8>>> {
        let mut is_blind = false;
        for (name, value) in headers.iter().filter(|(name, _)| matches!(*name, b"CC" | b"BCC")) {
            let FieldRef::Array(keys) = value else {
                let (name, kind) = (name.escape_ascii(), FieldValue::from(value).type_name());
                let text = format!("invalid message: {{unacceptable_type_in_header,\"{name}\",{kind}}}");
                return Err(Exception::precondition(text));
            };
            for key in keys.iter().filter_map(|key| key.as_bytes()) {
                if key.len() > u8::MAX.into() || self.copies.len() == MAX_COPIES {
                    let text =
                        format!("CC and BCC take at most {MAX_COPIES} keys, of at most 255 bytes each");
                    return Err(Exception::precondition(text));
                }
                self.copies.push(key.to_vec());
            }
            is_blind |= name == b"BCC";
        }
        Ok(is_blind.then(|| {
            let mut headers = FieldTable::from(headers);
            self.blind_copies =
                FieldTable::from_iter(headers.remove(b"BCC").map(|keys| ("BCC", keys))).to_bytes();
            headers.to_bytes()
        }))
    }

    /// The memory that is taken by them and by what was worked out from them.
    pub fn properties_bytes(&self) -> usize {
        let copies = self.copies.iter().map(|key| size_of_val(key) + key.len()).sum::<usize>();
        self.properties.len() + self.rewritten.as_ref().map_or(0, Vec::len) + self.blind_copies.len() + copies
    }

    pub fn forget_properties(&mut self) {
        if !self.copies.is_empty() {
            self.routed = 0;
        }
        (self.properties, self.rewritten, self.copies, self.blind_copies, self.properties_checked) =
            Default::default();
    }

    /// Returns whether the route is that of the message before.
    #[inline]
    pub fn route(&mut self, sender: Sender<'_>) -> Result<bool> {
        if self.routed == sender.view.epoch {
            return Ok(true);
        }
        self.find_route(sender).map(|()| false)
    }

    fn find_route(&mut self, sender: Sender<'_>) -> Result {
        self.check_address(sender)?;
        let Sender { vhost, view, .. } = sender;
        let mut keys = smallvec::SmallVec::<[&[u8]; 1]>::from_buf([&self.routing_key]);
        // A shovel may write anywhere, so the headers of others must not choose queues for it.
        let is_addressed = sender.user == leveret_catalog::SHOVEL_USER && self.exchange.is_empty();
        for key in self.copies.iter().filter(|_| !is_addressed) {
            self.permit_key(key)?;
            keys.push(key);
        }
        let properties = Properties::parse(&self.properties)?;
        if !view.topology.route(vhost, &self.exchange, &keys, &properties, &mut self.route) {
            return Err(Object::exchange(vhost, utf8(&self.exchange)?).not_found().into());
        }
        // Not from `CC` or `BCC`, since each reply takes a copy of the body.
        self.requester = Address::parse(&self.routing_key).filter(|_| self.exchange.is_empty());
        self.routed = if self.route.is_repeatable() { view.epoch } else { 0 };
        Ok(())
    }

    #[inline]
    pub fn queues(&self) -> &[QueueId] {
        self.route.queues()
    }

    /// The one who waits for this message by direct reply-to.
    #[inline]
    pub fn requester(&self) -> Option<Address> {
        self.requester
    }

    #[inline]
    pub fn message<'a>(&'a self, body: &'a [u8]) -> Message<'a> {
        Message {
            exchange: &self.exchange,
            routing_key: &self.routing_key,
            properties: self.rewritten.as_ref().unwrap_or(&self.properties),
            body,
            persistent: self.persistent,
            priority: self.priority,
            ttl: self.ttl,
            dead_lettered: false,
            blind_copies: &self.blind_copies,
        }
    }
}

/// `memcmp` is slow on the dangling pointer of an empty vector, and the default exchange's name is empty.
#[inline]
fn same(kept: &[u8], given: &[u8]) -> bool {
    kept.len() == given.len() && (given.is_empty() || kept == given)
}

#[inline]
pub fn check_size(body_bytes: u64, limits: &Limits) -> Result<usize> {
    let limit = limits.max_message_bytes;
    if body_bytes > limit.into() {
        let text = format!("message size {body_bytes} is larger than configured max size {limit}");
        return Err(Exception::precondition(text));
    }
    Ok(body_bytes as usize)
}

/// The keys of copies count twice, because `x-death` repeats them.
fn check_properties_size(properties: &[u8], copies: &[Vec<u8>], limits: &Limits) -> Result {
    const KEY_OVERHEAD_BYTES: usize = 5;
    let bytes = properties.len() + copies.iter().map(|key| key.len() + KEY_OVERHEAD_BYTES).sum::<usize>();
    let limit = limits.max_properties_bytes();
    if bytes > limit {
        let text =
            format!("properties size {bytes} is larger than max size {limit}: they must fit one frame");
        return Err(Exception::precondition(text));
    }
    Ok(())
}

fn check_user_id(claimed: &[u8], Sender { user, view, .. }: Sender<'_>) -> Result {
    let tags = || view.topology.user(user).into_iter().flat_map(|user| &user.tags);
    if claimed == user.as_bytes()
        || user == leveret_catalog::SHOVEL_USER
        || tags().any(|tag| tag == "impersonator")
    {
        return Ok(());
    }
    let claimed = String::from_utf8_lossy(claimed);
    Err(Exception::precondition(format!(
        "user_id property set to '{claimed}' but authenticated user was '{user}'"
    )))
}

fn expiration(text: &[u8]) -> Result<Duration> {
    let text = String::from_utf8_lossy(text);
    let why = match text.parse::<i128>() {
        Ok(ms @ ..0) => format!("{{value_negative,{ms}}}"),
        Ok(ms) if ms > MAX_EXPIRATION_MS.into() => format!("{{value_too_large,{ms}}}"),
        Ok(ms) => return Ok(Duration::from_millis(ms as u64)),
        Err(_) => "no_integer".to_owned(),
    };
    Err(Exception::precondition(format!("invalid expiration '{text}': {why}")))
}
